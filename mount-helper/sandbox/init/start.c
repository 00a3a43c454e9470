#include "mount-helper/sandbox/init/start.h"

#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "mount-helper/util/command.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

static void *map_whole(int fd, size_t *ret_size)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return NULL;
	*ret_size = (size_t)st.st_size;

	void *bytes = mmap(NULL, *ret_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	return bytes == MAP_FAILED ? NULL : bytes;
}

/* The directory, the arguments, NULL, the environment, NULL. */
static char **read_words(int fd, size_t argument_count)
{
	size_t size = 0, count = 0;
	char *text = map_whole(fd, &size);

	if (!text)
		return NULL;
	for (size_t i = 0; i < size; i++)
		count += text[i] == '\0';

	char **words = calloc(count + 2, sizeof(*words));

	for (size_t i = 0; words && i < count; i++, text += strlen(text) + 1)
		words[i + (i > argument_count)] = text;
	return words;
}

/* A group of its own, under a parent in the same session, is what lets Ctrl-Z stop it. */
static int take_stdio(const int *fds)
{
	if (setpgid(0, 0) < 0)
		return -errno;
	if (fds[START_TERMINAL] >= 0 && tcsetpgrp(fds[START_TERMINAL], getpid()) < 0)
		return -errno;
	for (int fd = START_STDIN; fd <= START_STDERR; fd++)
		if (dup2(fds[fd], fd) < 0)
			return -errno;
	return 0;
}

int scope_sockets(void)
{
	/* Spelt out, since headers before Linux 6.12 lack the last field. */
	const struct {
		uint64_t files, network, scoped;
	} ruleset = { .scoped = 1 /* LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET */ };

	if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) <
	    SCOPE_ABI)
		return 0;

	auto_fd int fd =
		fd_result(syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0));

	return fd < 0 ? fd : fd_result(syscall(SYS_landlock_restrict_self, fd, 0));
}

int load_filter(int fd)
{
	size_t size = 0;
	struct sock_fprog program = { .filter = map_whole(fd, &size) };

	if (!program.filter)
		return -errno;
	program.len = (unsigned short)(size / sizeof(*program.filter));
	return fd_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

static int confine(const int *fds)
{
	sigset_t none;
	int result = take_stdio(fds);

	sigemptyset(&none);
	return result < 0 ? result : fd_result(sigprocmask(SIG_SETMASK, &none, NULL));
}

/* No hard limit can be raised above the sandbox's. */
static void inherit_limit(unsigned resource, struct rlimit wanted)
{
	struct rlimit present;

	if (getrlimit(resource, &present) < 0)
		return;
	wanted.rlim_max = MIN(wanted.rlim_max, present.rlim_max);
	wanted.rlim_cur = MIN(wanted.rlim_cur, wanted.rlim_max);
	(void)setrlimit(resource, &wanted);
}

/* From the run's launcher, which in a session is not the one that made the sandbox. */
static void inherit(const struct start_settings *settings)
{
	umask(settings->umask);
	(void)setpriority(PRIO_PROCESS, 0, settings->priority);
	for (unsigned resource = 0; resource < RLIMIT_NLIMITS; resource++)
		inherit_limit(resource, settings->limits[resource]);
	for (int number = 1; number < SIGRTMIN; number++)
		(void)signal(number, sigismember(&settings->ignored, number) ? SIG_IGN : SIG_DFL);
}

static _Noreturn void give_up(enum init_kind kind, int error, enum exit_code code)
{
	(void)message_tell(INIT_SOCKET_FD, (int)kind, error);
	_exit((int)code);
}

void start_command(const struct start_settings *settings, const int *fds)
{
	size_t argument_count = settings->argument_count;
	char **words = read_words(fds[START_WORDS], argument_count);

	if (!words || !words[0] || !words[1])
		give_up(INIT_NOT_CONFINED, errno, EXIT_RUN_FAILED);

	int result = confine(fds);

	if (result < 0)
		give_up(INIT_NOT_CONFINED, -result, EXIT_RUN_FAILED);
	inherit(settings);
	if (chdir(words[0]) < 0)
		give_up(INIT_NO_DIRECTORY, errno, EXIT_RUN_FAILED);
	environ = words + 1 + argument_count + 1;
	execvp(words[1], words + 1);
	give_up(INIT_NOT_EXECUTED, errno, errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}
