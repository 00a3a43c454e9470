/* Sessions: leases with a name, whose sandbox other runs join. */
#include "mount-helper/supervisor/lease_table.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "fs/backend/locking.h"
#include "policy/util/deadline.h"

/* Needs the lock. */
static struct lease *find_session(const struct leases *leases, const char *name)
{
	for (struct lease *lease = leases->first; lease; lease = lease->next)
		if (lease->is_joinable && strcmp(lease->request.session, name) == 0)
			return lease;
	return NULL;
}

/* Takes hold of the session's view and of its descriptors. */
static int enter_session(struct lease *lease, struct problem *problem)
{
	auto_mutex held = mutex_hold(&lease->leases->lock);
	const struct lease *session = find_session(lease->leases, lease->request.session);

	if (!session)
		return problem_set(problem, -ESRCH, "the session '%s' has ended",
				   lease->request.session);
	if (session->request.network != lease->request.network)
		return problem_set(problem, -EINVAL,
				   "the session '%s' was started %s the network; do the same, or "
				   "run 'hedgefs stop --session %s'",
				   lease->request.session,
				   session->request.network ? "with" : "without",
				   lease->request.session);
	/* What the run leaves in the background would go unrecorded. */
	if (session->request.no_undo && !lease->request.no_undo)
		return problem_set(problem, -EINVAL,
				   "the session '%s' was started with --no-undo; do the same, or "
				   "run 'hedgefs stop --session %s'",
				   lease->request.session, lease->request.session);
	lease->view = view_hold(session->view);
	traffic_join(&lease->records.traffic, &session->records.traffic);
	for (size_t i = SANDBOX_TMP; i < SANDBOX_FD_COUNT; i++) {
		int fd = session->sandbox.fds[i];

		if (fd >= 0 && (lease->sandbox.fds[i] = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
			return problem_set(problem, -errno, "cannot join the session: %s",
					   strerror(errno));
	}
	return 0;
}

/* A rules file may have been saved so lately that the session's launcher has yet to see it. */
static void refresh_session(const struct lease *lease)
{
	const int64_t now = monotonic_ns();

	pthread_mutex_lock(&lease->leases->lock);

	const struct lease *session = find_session(lease->leases, lease->request.session);
	bool asked = session &&
		     message_send(session->socket_fd, &(struct message){ .kind = CONTROL_REFRESH },
				  MSG_DONTWAIT) == 0;

	pthread_mutex_unlock(&lease->leases->lock);
	if (asked)
		view_await_update(lease->view, now);
}

int lease_join_session(struct lease *lease, int rules_fd, struct problem *problem)
{
	const char *name = lease->request.session;
	int result = enter_session(lease, problem);

	if (result < 0)
		return result;
	if (!view_suits(lease->view, &lease->request, rules_fd))
		refresh_session(lease);
	if (!view_suits(lease->view, &lease->request, rules_fd))
		return problem_set(problem, -EINVAL,
				   "the session '%s' has other rules, or the host has new tools; "
				   "use the options and the PATH that started it, or run 'hedgefs "
				   "stop --session %s'",
				   name, name);
	result = fence_sync(view_fence(lease->view));
	if (result < 0)
		return problem_set(problem, result,
				   "cannot bring the session up to date: %s; try again, or run "
				   "'hedgefs stop --session %s'",
				   result == -ESTALE ? "one of its folders was replaced"
						     : strerror(-result),
				   name);
	return OPENED_SESSION;
}

int lease_name_session(struct lease *lease, struct problem *problem)
{
	auto_mutex held = mutex_hold(&lease->leases->lock);

	if (find_session(lease->leases, lease->request.session))
		return problem_set(problem, -EEXIST, "the session exists");
	lease->is_joinable = !lease->is_dismissed;
	return 0;
}

void leases_dismiss_sessions(struct leases *leases, const char *reason)
{
	auto_mutex held = mutex_hold(&leases->lock);

	for (struct lease *lease = leases->first; lease; lease = lease->next)
		if (*lease->request.session)
			lease_dismiss(lease, 0, reason);
}

int leases_stop_session(struct leases *leases, const char *name)
{
	auto_mutex held = mutex_hold(&leases->lock);
	bool is_ending = false;

	if (!find_session(leases, name))
		return -ENOENT;
	for (struct lease *lease = leases->first; lease; lease = lease->next)
		if (strcmp(lease->request.session, name) == 0)
			lease_dismiss(lease, 0, "the session was ended by 'hedgefs stop'");
	do {
		pthread_cond_wait(&leases->ended, &leases->lock);
		is_ending = false;
		for (const struct lease *lease = leases->first; lease; lease = lease->next)
			is_ending |=
				lease->is_dismissed && strcmp(lease->request.session, name) == 0;
	} while (is_ending);
	return 0;
}
