#include "mount-helper/supervisor/lease_table.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "fs/audit/jsonl.h"
#include "fs/backend/locking.h"
#include "mount-helper/supervisor/notices.h"
#include "mount-helper/util/process.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* A launcher that was dismissed may be suspended, or wait for a slow reader of its output. */
#define LAUNCHER_EXIT_MS 2000

#define RULES_RETRY_US 100000

void lease_dismiss(struct lease *lease, int error, const char *reason)
{
	struct problem why;

	if (lease->is_dismissed)
		return;
	lease->is_dismissed = true;
	lease->is_joinable = false;
	(void)problem_set(&why, error, "%s", reason);
	(void)message_send(lease->socket_fd,
			   &(struct message){ CONTROL_DISMISS, error, &why, .size = sizeof(why) },
			   MSG_DONTWAIT);
	(void)shutdown(lease->socket_fd, SHUT_RD);
}

static void on_view_ended(void *context, const struct view *view, int error)
{
	struct leases *leases = context;
	struct problem why;
	auto_mutex held = mutex_hold(&leases->lock);

	(void)problem_set(&why, error, "the view has ended: %s",
			  error < 0 ? strerror(-error) : "it was unmounted or aborted");
	for (struct lease *lease = leases->first; lease; lease = lease->next)
		if (lease->view == view)
			lease_dismiss(lease, error, why.text);
}

struct leases *leases_new(const char *workspace, const char *state_dir)
{
	auto_free struct leases *leases = malloc(sizeof(*leases));

	if (!leases)
		return NULL;
	*leases = (struct leases){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.ended = PTHREAD_COND_INITIALIZER,
		.store = NO_CACHE_STORE,
	};
	if (records_init(&leases->records, workspace, state_dir) == 0)
		leases->views = views_new(&(struct views_config){ state_dir, leases->records.held,
								  on_view_ended, leases });
	if (!leases->views)
		leases_free(take_ptr(&leases));
	return take_ptr(&leases);
}

void leases_free(struct leases *leases)
{
	if (!leases)
		return;
	views_free(leases->views);
	cache_store_close(&leases->store);
	records_clear(&leases->records);
	free(leases);
}

static int open_view(struct lease *lease, int rules_fd, struct problem *problem)
{
	struct view *view = NULL;
	int result = views_open(lease->leases->views, &lease->request, rules_fd, &view, problem);
	auto_mutex held = mutex_hold(&lease->leases->lock);

	lease->view = view;
	return result;
}

/* The journal comes first, since its recovery may change the tree. */
static int on_open(struct lease *lease, struct message *request, struct message *reply)
{
	const int rules_fd = request->fds[OPEN_RULES];

	lease->sandbox.fds[SANDBOX_HOME] = take_fd(&request->fds[OPEN_HOME]);

	int result = records_open(&lease->records, request->fds[OPEN_COMMAND], reply->data);

	if (result < 0 || lease->request.kind == LEASE_REVIEW)
		return result < 0 ? result : OPENED_NO_VIEW;
	result = lease->request.kind == LEASE_JOIN
			 ? lease_join_session(lease, rules_fd, reply->data)
			 : open_view(lease, rules_fd, reply->data);
	if (result == OPENED_VIEW)
		reply->fds[reply->fd_count++] = view_namespace(lease->view);
	while (result == OPENED_SESSION && reply->fd_count < SANDBOX_FD_COUNT) {
		reply->fds[reply->fd_count] = lease->sandbox.fds[reply->fd_count];
		reply->fd_count++;
	}
	return result;
}

static void on_store(struct leases *leases, struct message *request, struct message *reply)
{
	auto_mutex held = mutex_hold(&leases->lock);

	if (leases->store.namespace < 0 && request->fds[0] >= 0 && request->fds[1] >= 0)
		leases->store = (struct cache_store){ take_fd(&request->fds[0]),
						      take_fd(&request->fds[1]) };
	reply->fds[reply->fd_count++] = leases->store.namespace;
	reply->fds[reply->fd_count++] = leases->store.root;
}

static int on_attach(struct lease *lease, struct message *request, struct problem *problem)
{
	const enum lease_kind kind = lease->request.kind;

	lease->prefetch_fd = take_fd(&request->fds[ATTACH_PREFETCH]);
	if (kind == LEASE_RUN || kind == LEASE_SESSION)
		for (size_t i = SANDBOX_TMP; i < SANDBOX_FD_COUNT; i++)
			lease->sandbox.fds[i] = take_fd(&request->fds[i]);
	if (request->value > 0)
		lease->root_pidfd = process_open(request->value);

	const struct client_config config = {
		.root = request->value,
		.launcher = lease->prefetch_fd >= 0 ? lease->launcher : 0,
		.prefetch_fd = lease->prefetch_fd,
		.journal = lease->records.journal,
		.audit = lease->records.audit,
		.summary = lease->records.summary,
		.sandbox_has = kind == LEASE_MOUNT ? NULL : sandbox_has,
		.sandbox_context = &lease->sandbox,
		.run = lease->request.began,
		.on_held = settler_tell_launcher,
		.held_context = &lease->settler,
	};
	int result = fence_attach(view_fence(lease->view), &config, &lease->client);

	if (result < 0)
		return problem_set(problem, result, "cannot use the view: %s", strerror(-result));
	lease->settler.fence = view_fence(lease->view);
	lease->settler.client = lease->client;
	if (kind == LEASE_MOUNT)
		view_start_mount(lease->view);
	return kind == LEASE_SESSION ? lease_name_session(lease, problem) : 0;
}

static void on_rules(struct lease *lease, const struct message *request)
{
	const struct rules_update *update = request->data;

	if (view_update_rules(lease->view, update, request->fds) < 0)
		records_say(&lease->records, "the old rules stay in force: out of memory");
	else if (update->aloud)
		records_say(&lease->records, "the rules were reloaded");
}

/* What was refused before a prompt has nothing to do with the answer to it. */
static void on_hook(struct lease *lease, const struct message *request)
{
	char *label = request->data;

	if (!lease->client || !lease->request.has_hooks)
		return;
	notices_tell(&lease->records, request->kind == CONTROL_NOTICES ? request->fds[0] : -1);
	if (request->kind != CONTROL_PROMPT || request->size != CONTROL_LABEL_SIZE)
		return;

	struct policy *policy = view_policy(lease->view);

	label[CONTROL_LABEL_SIZE - 1] = '\0';
	records_next_turn(&lease->records, policy, label);
	policy_unref(policy);
}

/* Returns false if the lease cannot go on. */
static bool answer(struct lease *lease, struct message *request)
{
	struct problem problem = { "" };
	struct message reply = { .data = &problem };

	if (request->kind == CONTROL_RULES) {
		on_rules(lease, request);
		return true;
	}
	if (request->kind == CONTROL_RELAY)
		return traffic_serve(&lease->records.traffic, take_fd(&request->fds[0])) == 0;
	if (request->kind == CONTROL_PROMPT || request->kind == CONTROL_NOTICES) {
		on_hook(lease, request);
		return true;
	}
	if (request->kind == CONTROL_APPROVE) {
		(void)settler_serve(&lease->settler, request, &problem);
		return true;
	}
	if (request->kind == CONTROL_ACCEPT || request->kind == CONTROL_DISCARD)
		reply.value = settler_serve(&lease->settler, request, &problem);
	else if (request->kind == CONTROL_OPEN)
		reply.value = on_open(lease, request, &reply);
	else if (request->kind == CONTROL_SERVE)
		reply.value =
			view_serve(lease->view, request->data, take_fd(&request->fds[0]), &problem);
	else if (request->kind == CONTROL_STORE)
		on_store(lease->leases, request, &reply);
	else if (request->kind == CONTROL_SHARE)
		view_share(lease->view, take_fd(&request->fds[0]));
	else
		reply.value = on_attach(lease, request, &problem);
	message_close(request);
	reply.kind = reply.value < 0 ? CONTROL_FAILED : CONTROL_DONE;
	reply.size = reply.value < 0 ? strlen(problem.text) + 1 : 0;
	return message_send(lease->socket_fd, &reply, 0) == 0 && reply.value >= 0;
}

/* One that ends in good order shuts down only its own side. */
static bool launcher_is_gone(const struct lease *lease)
{
	return poll(&(struct pollfd){ .fd = lease->socket_fd }, 1, 0) > 0;
}

/* The turn is closed only when no process is left that could add to it. */
static void finish(struct lease *lease)
{
	struct journal_outcome outcome;

	pthread_mutex_lock(&lease->leases->lock);
	lease->is_joinable = false;

	const bool may_ask = !lease->is_dismissed;

	pthread_mutex_unlock(&lease->leases->lock);
	if (lease->request.kind != LEASE_JOIN) {
		process_signal(lease->root_pidfd, SIGKILL);
		process_await(lease->root_pidfd, -1);
	} else if (launcher_is_gone(lease)) {
		/* Else the last changes of a killed run would count as the session's background. */
		process_await(lease->root_pidfd, LAUNCHER_EXIT_MS);
	}
	settler_finish(&lease->settler, may_ask);
	if (lease->client)
		fence_detach(view_fence(lease->view), lease->client);

	struct policy *policy = lease->client ? view_policy(lease->view) : NULL;
	auto_fd int summary = records_close(&lease->records, policy, &outcome);

	policy_unref(policy);
	settler_clear(&lease->settler, outcome.first_turn);
	pthread_mutex_lock(&lease->leases->lock);

	struct view *view = take_ptr(&lease->view);

	pthread_mutex_unlock(&lease->leases->lock);
	view_release(view);
	(void)message_send(lease->socket_fd,
			   &(struct message){ CONTROL_FINISHED, 0, &outcome, sizeof(outcome), 1,
					      .fds = { summary } },
			   MSG_DONTWAIT);
	sandbox_close(&lease->sandbox);
	fd_close_scope(&lease->root_pidfd);
	fd_close_scope(&lease->prefetch_fd);
}

static void enlist(struct lease *lease)
{
	struct leases *leases = lease->leases;
	auto_mutex held = mutex_hold(&leases->lock);

	lease->next = leases->first;
	leases->first = lease;
	if (leases->closed_because)
		lease_dismiss(lease, 0, leases->closed_because);
}

static void delist(struct lease *lease)
{
	auto_mutex held = mutex_hold(&lease->leases->lock);
	struct lease **link = &lease->leases->first;

	while (*link != lease)
		link = &(*link)->next;
	*link = lease->next;
	pthread_cond_broadcast(&lease->leases->ended);
}

static bool receive(struct lease *lease, struct message *request)
{
	struct problem why;
	int result;

	/* Rules whose descriptors were lost are asked for again, until there is room for them. */
	for (const size_t room = request->size;
	     (result = message_receive(lease->socket_fd, request)) == -EMFILE &&
	     request->kind == CONTROL_RULES;
	     request->size = room) {
		(void)usleep(RULES_RETRY_US);
		(void)message_send(lease->socket_fd, &(struct message){ .kind = CONTROL_REFRESH },
				   MSG_DONTWAIT);
	}
	if (result == 0 || result == -EPIPE)
		return result == 0;

	auto_mutex held = mutex_hold(&lease->leases->lock);

	(void)problem_set(&why, result, "the supervisor cannot take the request: %s",
			  strerror(-result));
	lease_dismiss(lease, result, why.text);
	return false;
}

void leases_serve(struct leases *leases, int socket_fd, struct message *open)
{
	struct lease lease = {
		.leases = leases,
		.socket_fd = socket_fd,
		.request = *(const struct open_request *)open->data,
		.launcher = open->value,
		.records = { &leases->records, &lease.request, socket_fd,
			     .sandbox = &lease.sandbox },
		.settler = { &lease.records, PTHREAD_MUTEX_INITIALIZER,
			     .answered = PTHREAD_COND_INITIALIZER },
		.sandbox = NO_SANDBOX,
		.root_pidfd = -1,
		.prefetch_fd = -1,
	};
	auto_fd int launcher_pidfd = process_open(lease.launcher);
	union {
		struct serve_request serve;
		struct rules_update rules;
		char label[CONTROL_LABEL_SIZE];
	} data;
	struct message request;

	lease.sandbox.home = lease.request.sandbox_home;
	enlist(&lease);
	for (bool goes_on = answer(&lease, open); goes_on; message_close(&request)) {
		request = (struct message){ .data = &data, .size = sizeof(data) };
		goes_on = receive(&lease, &request) && answer(&lease, &request);
	}
	finish(&lease);
	if (lease.is_dismissed)
		process_await(launcher_pidfd, LAUNCHER_EXIT_MS);
	delist(&lease);
}

void leases_end_turns(struct leases *leases)
{
	journal_writer_end_turns(leases->records.writer);
}

void leases_dismiss_all(struct leases *leases, const char *reason)
{
	auto_mutex held = mutex_hold(&leases->lock);

	leases->closed_because = reason;
	for (struct lease *lease = leases->first; lease; lease = lease->next)
		lease_dismiss(lease, 0, reason);
}

void leases_describe(struct leases *leases, struct json_object *status)
{
	struct json_object *sessions = json_object_new_array();
	int64_t runs = 0;

	json_object_object_add(status, "views", views_describe(leases->views));

	auto_mutex held = mutex_hold(&leases->lock);

	for (const struct lease *lease = leases->first; lease; lease = lease->next) {
		const enum lease_kind kind = lease->request.kind;

		runs += lease->view && (kind == LEASE_RUN || kind == LEASE_JOIN);
		if (lease->is_joinable && sessions)
			json_object_array_add(sessions,
					      json_object_new_string(lease->request.session));
	}
	(void)jsonl_add_number(status, "runs", runs);
	json_object_object_add(status, "sessions", sessions);
}
