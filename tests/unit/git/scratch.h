/* A test that starts in an empty folder of its own. Its `*state` is the folder's real path. */
#pragma once

#include "tests/mount/harness/harness.h"

static inline int scratch_setup(void **state)
{
	char pattern[] = "/tmp/hedgefs-git-XXXXXX";

	*state = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
	return *state && setenv("T", *state, 1) == 0 ? chdir(*state) : -1;
}

static inline int scratch_teardown(void **state)
{
	free(*state);
	return chdir("/") == 0 ? sh("rm -rf \"$T\"", NULL) : -1;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
