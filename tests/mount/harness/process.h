/*
 * Running programs. A script runs under `sh -e` with the fixture's variables ($W, $O, $M, $HOME),
 * and finds the program under test as `hedgefs`. Pass paths as variables, never by formatting.
 */
#pragma once

#include <sys/types.h>

#include "tests/mount/harness/check.h"

/* Gives the exit code, or 128 + a signal. `ret_output` may be NULL; it gets stdout and stderr. */
int sh(const char *script, char **ret_output);

/* The script must exit 0. Its output is shown if it does not. */
#define must_sh(script) process_check(HERE, (script), 0, "")

/* The script must exit with `code`, and its output must hold `part`. */
#define assert_sh(script, code, part) process_check(HERE, (script), (code), (part))
void process_check(struct place place, const char *script, int code, const char *part);

/* Starts argv[0], searched on PATH, reading /dev/null and writing stdout and stderr to `fd`. */
pid_t process_start(const char *const argv[], int fd);

/* The code as sh() gives it, or -1 if the child still runs after PATIENCE_MS. */
int process_wait(pid_t pid);

/* A child of `parent`, zombies included, or 0. */
pid_t process_child(pid_t parent);
pid_t process_child_named(pid_t parent, const char *name);

void process_kill_descendants(pid_t parent);

/* The number of descriptors that a process holds. */
size_t process_fd_count(pid_t pid);
