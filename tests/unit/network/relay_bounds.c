/*
 * The relay's bounds of time and memory, on pairs of sockets. This file has the clock and the
 * resolver, so nothing is waited for and nothing is looked up.
 */
#include "tests/unit/policy/world.h"

#include <netdb.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "mount-helper/network/internal.h"
#include "mount-helper/network/pump.h"
#include "policy/util/fd.h"

#define KIB 1024
#define AGENT_LIST_KEYS 11

static atomic_long seconds = 1;
static sem_t lookup_began, lookup_may_end;
static struct network_relay relay;
static int launchers_fd;
static unsigned lookups_done;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	(void)clock;
	*now = (struct timespec){ seconds, 0 };
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **ret)
{
	static struct sockaddr_in loopback = { .sin_family = AF_INET };
	static struct addrinfo found = { .ai_family = AF_INET,
					 .ai_addr = (struct sockaddr *)&loopback };

	(void)name;
	(void)service;
	(void)hints;
	(void)sem_post(&lookup_began);
	(void)sem_wait(&lookup_may_end);
	*ret = &found;
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void freeaddrinfo(struct addrinfo *list)
{
	(void)list;
}

static void on_lookup(void *context)
{
	lookups_done++;
	connections_on_lookup(context);
}

static void end_lookups(unsigned count)
{
	const unsigned wanted = lookups_done + count;

	for (unsigned i = 0; i < count; i++)
		assert_int_equal(sem_post(&lookup_may_end), 0);
	while (lookups_done < wanted)
		assert_true(loop_step(relay.loop));
}

/* Lets the relay do all that it can. */
static void pass(long time)
{
	seconds += time;
	for (int i = 0; i < 100; i++)
		assert_int_equal(event_base_loop(relay.loop, EVLOOP_NONBLOCK), 0);
}

/* Returns the test's end. */
static int pair_with(int *ret_relays)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends),
			 0);
	*ret_relays = ends[1];
	return ends[0];
}

static bool is_cut(int fd)
{
	const int result = fd_result(recv(fd, &(char){ 0 }, 1, MSG_PEEK));

	return result == 0 || result == -ECONNRESET;
}

static size_t unread(int fd)
{
	int size = 0;

	assert_int_equal(ioctl(fd, FIONREAD, &size), 0);
	return (size_t)size;
}

static void assert_said(const char *part)
{
	struct problem line = { "" };
	struct message message = { .data = &line, .size = sizeof(line) };

	assert_true(unread(launchers_fd) > 0 && message_receive(launchers_fd, &message) == 0);
	if (!strstr(line.text, part))
		fail_msg("it said: %s", line.text);
}

static int connect_to(const char *name, uint16_t port)
{
	int relays = -1;
	const int fd = pair_with(&relays);

	connections_accept(
		&relay, &(struct service){ NETWORK_HOST, names_host(&relay, name), port }, relays);
	return fd;
}

static void a_client_has_a_minute_for_its_first_bytes(void **state)
{
	auto_fd int client = connect_to("silent.test", 443);

	(void)state;
	pass(59);
	assert_int_equal(send(client, "GET", 3, 0), 3);
	pass(0);
	assert_false(is_cut(client));
	pass(2);
	assert_true(is_cut(client));
}

static void reaching_the_server_has_a_minute_of_its_own(void **state)
{
	static const char request[] = "GET / HTTP/1.1\r\nHost: slow.test\r\n\r\n";
	auto_fd int client = connect_to("slow.test", 80);

	(void)state;
	pass(50);
	assert_int_equal(send(client, request, strlen(request), 0), strlen(request));
	pass(0);
	assert_int_equal(sem_wait(&lookup_began), 0);
	pass(59);
	assert_false(is_cut(client));
	pass(2);
	end_lookups(1);
	assert_true(is_cut(client));
	assert_said("cannot reach slow.test:80: Connection timed out");
}

/* Each of the others can wait for one lookup. */
static size_t count_threads(void)
{
	struct stat st;

	assert_int_equal(stat("/proc/self/task", &st), 0);
	return st.st_nlink - 2;
}

static void eight_lookups_run_at_once_and_the_next_queues(void **state)
{
	static struct lookup lookups[9];

	(void)state;
	for (size_t i = 0; i < LENGTH(lookups); i++)
		assert_false(resolver_refresh(relay.resolver, &lookups[i]));
	assert_int_equal(count_threads(), 1 + 8);
	for (size_t i = 0; i < 8; i++)
		assert_int_equal(sem_wait(&lookup_began), 0);
	assert_int_equal(sem_trywait(&lookup_began), -1);
	end_lookups(LENGTH(lookups));
	assert_int_equal(sem_wait(&lookup_began), 0);
	for (size_t i = 0; i < LENGTH(lookups); i++)
		assert_true(resolver_refresh(relay.resolver, &lookups[i]));
}

static void a_lookup_is_kept_for_thirty_seconds(void **state)
{
	static struct lookup lookup;

	(void)state;
	for (int round = 0; round < 2; round++) {
		assert_false(resolver_refresh(relay.resolver, &lookup));
		end_lookups(1);
		assert_int_equal(sem_wait(&lookup_began), 0);
		pass(29);
		assert_true(resolver_refresh(relay.resolver, &lookup));
		pass(1);
	}
}

/* Sends zeros until it has sent `size` or the relay takes no more. Returns how many it sent. */
static size_t flood(int fd, size_t size)
{
	static const char zeros[16 * KIB];
	size_t total = 0;

	for (size_t before = SIZE_MAX; before != total; pass(0)) {
		before = total;
		for (ssize_t sent;
		     (sent = send(fd, zeros, MIN(size - total, sizeof(zeros)), 0)) > 0;)
			total += (size_t)sent;
	}
	return total;
}

static size_t drain(int fd)
{
	char bytes[16 * KIB];
	size_t total = 0;

	for (ssize_t got; pass(0), (got = recv(fd, bytes, sizeof(bytes), 0)) > 0;)
		total += (size_t)got;
	return total;
}

static void on_pump(void *context, enum pump_state state)
{
	(void)context;
	fail_msg("the connection ended in state %d", state);
}

/* The sender's socket holds more than the bound, and the receiver's next to nothing. */
static void a_slow_receiver_makes_the_sender_wait(void **state)
{
	struct inspector inspector = { .state = INSPECT_OVER };
	int relays[2];
	auto_fd int client = pair_with(&relays[0]);
	auto_fd int server = pair_with(&relays[1]);
	const int ours[] = { client, server };
	struct pump *pump = pump_new(relay.loop, relays[0], &inspector, on_pump, NULL);

	(void)state;
	assert_true(pump && pump_connect(pump, relays[1]));
	for (size_t from = 0; from < 2; from++) {
		const size_t to = 1 - from;

		(void)setsockopt(ours[from], SOL_SOCKET, SO_SNDBUF, &(int){ 512 * KIB },
				 sizeof(int));
		(void)setsockopt(relays[to], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));

		const size_t sent = flood(ours[from], SIZE_MAX);

		assert_in_range(sent - unread(relays[from]) - unread(ours[to]), 1, 256 * KIB);
		assert_int_equal(drain(ours[to]), sent);
	}
	pump_free(pump);
}

struct agent_ends {
	int client, agent;
};

static struct agent_ends open_agent(void)
{
	int client = -1, agent = -1;
	const struct agent_ends ends = { pair_with(&client), pair_with(&agent) };

	agent_relay(&relay, client, agent);
	return ends;
}

static void close_agent(struct agent_ends ends)
{
	close(ends.client);
	close(ends.agent);
	pass(0);
}

/* Returns whether it arrived whole. If not, nothing did. */
static bool carries(int from, int to, uint32_t size)
{
	const uint32_t length = htonl(size);

	(void)send(from, &length, sizeof(length), 0);
	(void)send(from, &(char){ AGENT_LIST_KEYS }, 1, 0);
	flood(from, size - 1);

	const size_t arrived = drain(to);

	assert_true(arrived == 0 || arrived == sizeof(length) + size);
	return arrived > 0;
}

static void the_ssh_agent_has_64_clients(void **state)
{
	struct agent_ends links[64 + 1];

	(void)state;
	for (size_t i = 0; i < LENGTH(links); i++) {
		links[i] = open_agent();
		assert_int_equal(carries(links[i].client, links[i].agent, 1), i < 64);
	}
	assert_said("a client of the ssh agent was refused");
	for (size_t i = 0; i < LENGTH(links); i++)
		close_agent(links[i]);
	links[0] = open_agent();
	assert_true(carries(links[0].client, links[0].agent, 1));
	close_agent(links[0]);
}

static void a_message_of_the_ssh_agent_has_256_kib(void **state)
{
	const struct agent_ends replying = open_agent(), asking = open_agent();

	(void)state;
	assert_true(carries(replying.client, replying.agent, 1));
	assert_true(carries(replying.agent, replying.client, 256 * KIB));
	assert_true(carries(replying.client, replying.agent, 1));
	assert_false(carries(replying.agent, replying.client, 256 * KIB + 1));
	assert_true(is_cut(replying.client));
	assert_false(carries(asking.client, asking.agent, 256 * KIB + 1));
	assert_true(is_cut(asking.client));
	close_agent(replying);
	close_agent(asking);
}

/* It lasts as long as the process, like a real one. Nobody reads its few events. */
static int start_relay(void **state)
{
	int control[2], events[2];

	(void)state;
	(void)signal(SIGPIPE, SIG_IGN);
	assert_int_equal(dup2(STDERR_FILENO, RELAY_CONTROL_FD), RELAY_CONTROL_FD);
	assert_true(message_pair(control) == 0 && message_pair(events) == 0);
	assert_int_equal(dup2(control[0], RELAY_CONTROL_FD), RELAY_CONTROL_FD);
	assert_true(sem_init(&lookup_began, 0, 0) == 0 && sem_init(&lookup_may_end, 0, 0) == 0);
	launchers_fd = control[1];
	relay = (struct network_relay){
		event_base_new(),
		world_policy(
			&(struct world){ .rules = "[network]\nallow = *.test\nssh_agent = yes\n" }),
		events[0], .hosts = TAILQ_HEAD_INITIALIZER(relay.hosts)
	};
	return resolver_new(relay.loop, on_lookup, &relay, &relay.resolver);
}

static void on_alarm(int number)
{
	(void)number;
	fail_msg("the relay is stuck");
}

/* By the real clock. A case takes a moment. */
static int set_alarm(void **state)
{
	(void)state;
	(void)alarm(20);
	return sigaction(SIGALRM,
			 &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_NODEFER },
			 NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_client_has_a_minute_for_its_first_bytes, set_alarm),
		cmocka_unit_test_setup(reaching_the_server_has_a_minute_of_its_own, set_alarm),
		cmocka_unit_test_setup(eight_lookups_run_at_once_and_the_next_queues, set_alarm),
		cmocka_unit_test_setup(a_lookup_is_kept_for_thirty_seconds, set_alarm),
		cmocka_unit_test_setup(a_slow_receiver_makes_the_sender_wait, set_alarm),
		cmocka_unit_test_setup(the_ssh_agent_has_64_clients, set_alarm),
		cmocka_unit_test_setup(a_message_of_the_ssh_agent_has_256_kib, set_alarm),
	};

	return cmocka_run_group_tests(tests, start_relay, NULL);
}
