/* A listening socket for each address and port that the rules open. */
#include <netinet/tcp.h>
#include <string.h>

#include "mount-helper/network/internal.h"
#include "mount-helper/network/sockets.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* A few for each host that can be known at once. */
#define LISTENERS_MAX 4096

struct listener {
	LIST_ENTRY(listener) link;
	struct network_relay *relay;
	struct service service;
	struct event *event; /* owns the socket */
};

struct host_decision service_decide(const struct network_relay *relay,
				    const struct service *service)
{
	static const struct rule removed = { "default", "no [network] rule opens the port", "" };

	if (service->kind == NETWORK_HOST)
		return network_decide(relay->policy, service->host->lookup.name, service->port);

	const struct network_rule *rule = network_find(relay->policy, service->kind, service->port);

	return (struct host_decision){ .decision = { rule ? VERDICT_ALLOW : VERDICT_DENY, false,
						     .rule = rule ? &rule->rule : &removed } };
}

/* A client that stayed in the queue would keep the loop spinning. */
static void turn_away(struct network_relay *relay, int listen_fd)
{
	fd_close_scope(&relay->reserve_fd);
	socket_reset(accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC));
	relay->reserve_fd = dup(STDIN_FILENO);
	report_line(relay, "a connection was refused for want of descriptors; raise 'ulimit -Hn'");
}

static void on_client(int listen_fd, short what, void *context)
{
	const struct listener *listener = context;
	const int fd = fd_result(accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));

	(void)what;
	if (fd >= 0)
		connections_accept(listener->relay, &listener->service, fd);
	else if (fd_is_shortage(fd))
		turn_away(listener->relay, listen_fd);
}

static int listen_at(struct network_relay *relay, const struct service *service,
		     const struct in6_addr *place)
{
	const union socket_address address = socket_address_of(place, service->port);
	struct inside *side = service->kind == NETWORK_PUBLISH ? NULL : relay->inside;
	auto_free struct listener *listener = malloc(sizeof(*listener));
	auto_fd int fd = relay->listener_count < LISTENERS_MAX
				 ? inside_socket(side, address.any.sa_family, SOCK_STREAM)
				 : -EMFILE;
	const int on = 1;

	if (fd < 0 || !listener)
		return fd < 0 ? fd : -ENOMEM;
	(void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	(void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (service->host)
		(void)setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
	if (bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	*listener = (struct listener){ .relay = relay, .service = *service };
	listener->event = loop_watch(relay->loop, fd, on_client, listener);
	if (!listener->event)
		return -ENOMEM;
	LIST_INSERT_HEAD(&relay->listeners, listener, link);
	relay->listener_count++;
	(void)take_fd(&fd);
	(void)take_ptr(&listener);
	return 0;
}

static bool is_open(const struct network_relay *relay, const struct service *service)
{
	for (const struct listener *at = LIST_FIRST(&relay->listeners); at;
	     at = LIST_NEXT(at, link))
		if (at->service.kind == service->kind && at->service.host == service->host &&
		    at->service.port == service->port)
			return true;
	return false;
}

static const char *cause_of(const struct network_relay *relay, int error)
{
	if (error == -EADDRINUSE)
		return "a server in the sandbox has that port on every address; have it listen on "
		       "127.0.0.1";
	if (relay->listener_count == LISTENERS_MAX)
		return "the relay has as many listeners as it may; allow fewer ports";
	return strerror(-error);
}

void listeners_open_host(struct network_relay *relay, struct relayed_host *host)
{
	struct service service = { NETWORK_HOST, host, 0 };

	while ((service.port = network_next_port(relay->policy, host->lookup.name, service.port))) {
		const int result =
			is_open(relay, &service) ? 0 : listen_at(relay, &service, &host->address);

		if (result < 0)
			report_line(relay, "cannot relay %s: %s",
				    endpoint_format(host->lookup.name, service.port).text,
				    cause_of(relay, result));
	}
}

/* Closes those of `host`, which may be NULL, and those that the rules deny. */
void listeners_close_host(struct network_relay *relay, const struct relayed_host *host)
{
	for (struct listener *at = LIST_FIRST(&relay->listeners), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		if (host ? at->service.host != host
			 : service_decide(relay, &at->service).decision.verdict <= VERDICT_ASK)
			continue;

		auto_fd int fd = event_get_fd(at->event);

		event_free(at->event);
		LIST_REMOVE(at, link);
		relay->listener_count--;
		free(at);
	}
}

/* A rules file holds for every run, and only one of them can have the host's port. */
static int open_port(struct network_relay *relay, const struct network_rule *rule,
		     struct problem *problem)
{
	const struct service service = { rule->kind, NULL, rule->port };

	if (is_open(relay, &service) || network_find(relay->policy, rule->kind, rule->port) != rule)
		return 0;

	const int result = listen_at(relay, &service, &loopback_addresses[0]);

	if (result == 0) {
		(void)listen_at(relay, &service, &loopback_addresses[1]);
		return 0;
	}
	(void)problem_set(problem, result, "%s: cannot listen on port %u %s: %s; %s",
			  rule->rule.origin, rule->port,
			  rule->kind == NETWORK_PUBLISH ? "of the host" : "in the sandbox",
			  strerror(-result),
			  result == -EACCES ? "use a port from 1024 on"
					    : "end what has it, or use another port");
	if (!rule->is_option)
		report_line(relay, "%s", problem->text);
	return rule->is_option ? result : 0;
}

int listeners_update(struct network_relay *relay, struct problem *problem)
{
	const struct network_rule *rules;
	const size_t count = network_rules(relay->policy, &rules);
	struct in6_addr address;
	struct relayed_host *host;
	int result = 0;

	listeners_close_host(relay, NULL);
	for (size_t i = 0; result == 0 && i < count; i++) {
		if (rules[i].kind == NETWORK_HOST_PORT || rules[i].kind == NETWORK_PUBLISH)
			result = open_port(relay, &rules[i], problem);
		else if (rules[i].verdict <= VERDICT_ASK &&
			 address_parse(rules[i].host, &address) &&
			 !names_host(relay, rules[i].host))
			report_line(relay, "cannot relay %s: there are too many hosts",
				    rules[i].host);
	}
	TAILQ_FOREACH(host, &relay->hosts, link)
	listeners_open_host(relay, host);
	return result;
}
