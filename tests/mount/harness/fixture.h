/*
 * A temporary world for one test. The test starts in its root, so relative paths name its parts:
 *
 *   w     $W  the workspace, as the host sees it
 *   m     $M  the mount point: the view
 *   o     $O  a directory outside the workspace
 *   home      $HOME, with the XDG configuration and state folders; `run` is $XDG_RUNTIME_DIR
 *
 * $T is the root. Teardown unmounts the view. It fails the test on any other mount left in the
 * root, a process left running, a daemon that failed, or a sanitizer report.
 */
#pragma once

#include <sys/types.h>

#include "tests/mount/harness/check.h"

struct fixture {
	char *root, *w, *m, *o, *home; /* real and absolute */
	pid_t launcher, daemon;        /* 0 while nothing is mounted */
	char *remembered_w, *remembered_o;
	struct watchdog *watchdog;
};

/* An entry for a CMUnitTest array; the test's `*state` is its struct fixture. */
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)
int fixture_setup(void **state);
int fixture_teardown(void **state);

/* For the next row of a table: unmounts, waits for every process, and empties w, o and home. */
void fixture_reset(struct fixture *fixture);

/* Allocated: `text` with $W, $O, $M and $T replaced. */
char *fixture_expand(const struct fixture *fixture, const char *text);

/* Saves the expanded text as the user's rules, which every subcommand reads and trusts. */
#define FIXTURE_RULES "home/.config/hedgefs/rules.ini"
void fixture_rules(const struct fixture *fixture, const char *rules);

/*
 * Saves `rules` unless NULL, calls fixture_remember(), runs `hedgefs mount -f` with its output in
 * FIXTURE_OUTPUT, and waits until the daemon answers.
 */
#define FIXTURE_OUTPUT "mount.out"
void fixture_mount(struct fixture *fixture, const char *rules);

/* The same with a script that execs the mount on $M: "exec hedgefs mount -f --no-undo w m". */
void fixture_mount_by(struct fixture *fixture, const char *rules, const char *script);

/* Fails unless the launcher ends with 0. Close the view's files and leave it first. */
void fixture_unmount(struct fixture *fixture);

/* Kills the daemon with SIGKILL, and clears up after it. */
void fixture_kill(struct fixture *fixture);

/* Takes the snapshot of w and o that assert_backing_unchanged() compares with. */
void fixture_remember(struct fixture *fixture);

#define assert_backing_unchanged(fixture) fixture_check(HERE, (fixture))
void fixture_check(struct place place, const struct fixture *fixture);

/* A test that hangs has its processes killed after two minutes. This restarts that clock. */
void fixture_extend(const struct fixture *fixture);
