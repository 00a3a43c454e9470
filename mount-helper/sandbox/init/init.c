/*
 * Process 1 of the sandbox. It starts the command, passes signals on, reaps orphans, and ends
 * everything when the command or the launcher is gone. In a session it has no command, and forks a
 * subreaper that does the same for each run. It is a program of its own, carried inside hedgefs, so
 * that it needs only the C library, and so that /proc/1/exe leads to no file of the host.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "mount-helper/sandbox/init/connections.h"
#include "mount-helper/sandbox/init/saves.h"
#include "mount-helper/sandbox/init/start.h"
#include "mount-helper/util/command.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* What a session's processes print after their run. It takes memory, so past the limit it is
 * emptied. */
#define LATE_OUTPUT_PATH "/tmp/hedgefs-background.log"
#define LATE_OUTPUT_LIMIT (1 << 20)

struct init {
	int children;     /* readable when one has changed state */
	pid_t command;    /* 0 until it is started */
	int terminal;     /* or -1 */
	int filter_error; /* 0 once the filter is loaded */
	bool is_scoped, ended;
	int status;
	unsigned long failed_connections; /* before the command */
};

static int announce(void)
{
	auto_fd int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	auto_fd int network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	const struct message ready = { INIT_READY, .fd_count = 2, .fds = { mounts, network } };

	if (mounts < 0 || network < 0 || fcntl(INIT_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0)
		return -errno;
	/* Or the command could trace this process, and so use its socket. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || setsid() < 0)
		return -errno;
	return message_send(INIT_SOCKET_FD, &ready, 0);
}

static int start_job(struct init *init, struct message *start)
{
	const struct start_settings *settings = start->data;
	int ends[2] = { -1, -1 };
	int result = settings->saves_files ? message_pair(ends) : 0;
	auto_fd int ours = ends[0];
	auto_fd int theirs = ends[1];

	if (result < 0)
		return result;
	if (start->fds[START_TERMINAL] >= 0 && ioctl(start->fds[START_TERMINAL], TIOCSCTTY, 0) < 0)
		return -errno;
	init->command = fork();
	if (init->command < 0)
		return -errno;
	if (init->command == 0 && theirs >= 0)
		saves_divert(theirs, settings->architecture);
	if (init->command == 0)
		start_command(settings, start->fds);
	/* The child does the same; whichever is first, the group exists before a signal for it. */
	(void)setpgid(init->command, init->command);
	init->terminal = take_fd(&start->fds[START_TERMINAL]);
	return ours < 0 ? 0 : saves_serve(take_fd(&ours));
}

/* The child goes on with its parent's loop, but on the run's own socket. */
static int fork_subreaper(struct init *init, int socket_fd)
{
	if (fork() != 0)
		return 0;
	if (dup3(socket_fd, INIT_SOCKET_FD, O_CLOEXEC) < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || setsid() < 0)
		_exit(EXIT_RUN_FAILED);
	init->failed_connections = count_failed_connections();
	return message_tell(INIT_SOCKET_FD, INIT_READY, 0);
}

static void reap(struct init *init)
{
	struct signalfd_siginfo info;
	int status;

	if (read(init->children, &info, sizeof(info)) < 0)
		return;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		if (pid != init->command)
			continue;
		if (WIFSTOPPED(status)) {
			(void)message_tell(INIT_SOCKET_FD, INIT_STOPPED, WSTOPSIG(status));
		} else {
			init->ended = true;
			init->status = status;
		}
	}
}

static void pass_signal(const struct init *init, const struct message *order)
{
	pid_t foreground = init->terminal >= 0 ? tcgetpgrp(init->terminal) : -1;

	if (order->kind == INIT_SIGNAL_COMMAND)
		(void)kill(init->command, order->value);
	else if (order->kind == INIT_SIGNAL_FOREGROUND)
		(void)killpg(foreground > 1 ? foreground : init->command, order->value);
	else if (order->kind == INIT_CONTINUE)
		(void)killpg(init->command, SIGCONT);
}

static int obey(struct init *init)
{
	struct start_settings settings = { 0 };
	auto_message struct message order = { .data = &settings, .size = sizeof(settings) };
	int result = message_receive(INIT_SOCKET_FD, &order);

	if (result < 0)
		return result;
	if (order.kind == INIT_FILTER) {
		init->filter_error = load_filter(order.fds[0]);
		return 0;
	}
	/* By any other order the root is in place, and the launcher listens for a failure. */
	if (init->filter_error < 0)
		return init->filter_error;
	if (!init->is_scoped && (result = scope_sockets()) < 0)
		return result;
	init->is_scoped = true;
	if (init->command == 0)
		return order.kind == INIT_JOIN ? fork_subreaper(init, order.fds[0])
					       : start_job(init, &order);
	pass_signal(init, &order);
	return 0;
}

static int serve(struct init *init)
{
	struct pollfd fds[] = { { INIT_SOCKET_FD, POLLIN, 0 }, { init->children, POLLIN, 0 } };
	int result = 0;

	while (result == 0 && !init->ended) {
		if (poll(fds, LENGTH(fds), -1) < 0)
			result = errno == EINTR ? 0 : -errno;
		else if (fds[0].revents)
			result = obey(init);
		else
			reap(init);
	}
	return result;
}

/* All are blocked: a subreaper is not spared as process 1 is, and a child needs SIGTTOU blocked. */
static int watch_children(void)
{
	sigset_t set;

	sigfillset(&set);
	if (sigprocmask(SIG_BLOCK, &set, NULL) < 0)
		return -errno;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return fd_result(signalfd(-1, &set, SFD_CLOEXEC));
}

/* Returns false at the output's end. The file is opened each time, since anyone may remove it. */
static bool keep_output(int output)
{
	char bytes[16384];
	struct stat st;
	ssize_t size = read(output, bytes, sizeof(bytes));

	if (size <= 0)
		return false;

	auto_fd int file =
		open(LATE_OUTPUT_PATH,
		     O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	if (file >= 0 && fstat(file, &st) == 0 &&
	    (st.st_size < LATE_OUTPUT_LIMIT || ftruncate(file, 0) == 0))
		(void)!write(file, bytes, (size_t)size);
	return true;
}

/* A server that was left in the background would die of SIGPIPE at its next line of output. */
static void drain_late_output(struct init *init)
{
	struct pollfd fds[MESSAGE_FDS_MAX + 1] = { [MESSAGE_FDS_MAX] = { init->children, POLLIN,
									 0 } };
	struct message outputs = { 0 };
	size_t open_count = 0;

	/* The foreground group would get SIGHUP as this process ends. */
	if (init->terminal >= 0) {
		(void)tcsetpgrp(init->terminal, getpid());
		close(init->terminal);
	}
	while (outputs.kind != INIT_DRAIN)
		if (message_receive(INIT_SOCKET_FD, &outputs) < 0)
			return;
	for (size_t i = 0; i < MESSAGE_FDS_MAX; i++) {
		fds[i] = (struct pollfd){ outputs.fds[i], POLLIN, 0 };
		open_count += fds[i].fd >= 0;
	}
	for (init->command = 0; open_count > 0 && poll(fds, LENGTH(fds), -1) > 0;) {
		if (fds[MESSAGE_FDS_MAX].revents)
			reap(init);
		for (size_t i = 0; i < MESSAGE_FDS_MAX; i++) {
			if (fds[i].revents && !keep_output(fds[i].fd)) {
				close(take_fd(&fds[i].fd));
				open_count--;
			}
		}
	}
}

static void end_processes(const struct init *init)
{
	if (getpid() == 1) {
		(void)kill(-1, SIGKILL);
		while (wait(NULL) > 0)
			continue;
	} else if (init->command > 0 && !init->ended) {
		(void)killpg(init->command, SIGKILL);
		while (waitpid(-init->command, NULL, 0) > 0)
			continue;
	}
}

int main(void)
{
	if (getpid() != 1)
		return EXIT_RUN_FAILED;

	struct init init = { .children = watch_children(),
			     .terminal = -1,
			     .filter_error = -ENODATA };
	int result = init.children < 0 ? init.children : announce();

	if (result == 0)
		result = serve(&init);
	end_processes(&init);
	if (result < 0) {
		(void)message_tell(INIT_SOCKET_FD, INIT_NOT_CONFINED, -result);
		if (getpid() != 1)
			saves_await();
		return EXIT_RUN_FAILED;
	}
	if (init.status != 0 && count_failed_connections() > init.failed_connections)
		(void)message_tell(INIT_SOCKET_FD, INIT_NO_CONNECTION, 0);
	(void)message_tell(INIT_SOCKET_FD, INIT_ENDED, init.status);
	if (getpid() != 1) {
		drain_late_output(&init);
		saves_await();
	}
	return EXIT_DONE;
}
