#include "mount-helper/sandbox/namespaces.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "mount-helper/sandbox/mounts.h"
#include "policy/util/fd.h"

void cache_store_close(struct cache_store *store)
{
	fd_close_scope(&store->namespace);
	fd_close_scope(&store->root);
	*store = NO_CACHE_STORE;
}

int namespace_enter_owner(int mount_namespace)
{
	auto_fd int users = ioctl(mount_namespace, NS_GET_USERNS);

	return users < 0 ? -errno : fd_result(setns(users, CLONE_NEWUSER));
}

int namespace_copy_host(int sibling, int dir, struct problem *problem)
{
	int copy = namespace_enter_owner(sibling) < 0 || (dir >= 0 && fchdir(dir) < 0) ||
				   unshare(CLONE_NEWNS) < 0 ||
				   mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0
			   ? -1
			   : open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);

	if (copy < 0)
		return problem_set(problem, -errno,
				   "cannot enter the sandbox's namespaces: %s; bubblewrap must not "
				   "be setuid, and no security module may forbid it",
				   strerror(errno));
	return copy;
}

int namespace_pivot(int new_root, int old_root)
{
	int result = mounts_attach(new_root, old_root);

	if (result == 0 && (fchdir(new_root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
			    umount2(".", MNT_DETACH) < 0))
		return -errno;
	return result;
}

static _Noreturn void be_child(struct namespace_job job, int report_fd, struct problem *problem)
{
	struct message report = { .data = problem, .fd_count = MESSAGE_FDS_MAX };

	memset(report.fds, -1, sizeof(report.fds));
	report.value = job.function(job.context, report.fds, problem);
	report.size = report.value < 0 ? strlen(problem->text) + 1 : 0;
	if (message_send(report_fd, &report, 0) < 0)
		_exit(EPIPE);
	_exit(job.afterwards && report.value == 0 ? -job.afterwards(job.context) : 0);
}

/* Copying our memory would take longer than most jobs. One that goes on beside us needs a copy. */
static pid_t start_child(struct namespace_job job, int report_fd, struct problem *problem)
{
	/* NOLINTBEGIN(*.vfork,*.Vfork): the child never returns; see namespace_fn. */
	const pid_t pid = job.afterwards ? fork() : vfork();

	if (pid == 0)
		be_child(job, report_fd, problem);
	/* NOLINTEND(*.vfork,*.Vfork) */
	return fd_result(pid);
}

/* Ctrl-Z would stop the child alone, and leave us waiting for it and the shell for us. */
static pid_t start_unstoppable(struct namespace_job job, int report_fd, struct problem *problem)
{
	sigset_t stops, mask;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	sigprocmask(SIG_BLOCK, &stops, &mask);

	const pid_t pid = start_child(job, report_fd, problem);

	sigprocmask(SIG_SETMASK, &mask, NULL);
	return pid;
}

int namespace_call(struct namespace_job job, struct message *report, pid_t *ret_child,
		   struct problem *problem)
{
	int ends[2] = { -1, -1 };
	int result = message_pair(ends);
	auto_fd int ours = ends[0];
	const pid_t pid = result < 0 ? result : start_unstoppable(job, ends[1], problem);

	fd_close_scope(&ends[1]);
	if (pid < 0)
		return problem_set(problem, pid, "cannot fork: %s", strerror(-pid));
	*ret_child = pid;
	*report = (struct message){ .data = problem, .size = sizeof(*problem) };
	result = message_receive(ours, report);
	if (result < 0)
		return problem_set(problem, result, "cannot set up the sandbox: %s",
				   result == -EPIPE ? "a helper was killed" : strerror(-result));
	return report->value;
}
