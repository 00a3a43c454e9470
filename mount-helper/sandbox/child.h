/* The programs that the launcher starts on the host. */
#pragma once

#include <sys/types.h>

/* Enough for bubblewrap's standard three, its tether and its two files. */
#define CHILD_MAX_FDS 6

struct child_plan {
	const char *const *arguments; /* the first is the program's path */
	char *const *environment;
	int fds[CHILD_MAX_FDS]; /* these become 0, 1, 2 and so on; every other is closed */
	int fd_count;
};

/* Starts it in a session of its own, where the terminal's signals do not reach it. */
int child_spawn(const struct child_plan *plan, pid_t *ret);

/* Returns the wait status. */
int child_wait(pid_t pid);
