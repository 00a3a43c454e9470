/* Which directory is the workspace. */
#pragma once

#include "policy/base/problem.h"

#define WORKSPACE_RULES_NAME ".hedgefs.ini"

/* The real path of a directory that the user named. *ret is allocated. */
int workspace_named(const char *named, char **ret, struct problem *problem);

/*
 * The nearest directory at or above `cwd` (real) that holds .hedgefs.ini or .git, else `cwd`.
 * Fails wherever something made inside a fence could have moved the answer away from a rules
 * file. `home` (real) and `shell_cwd` ($PWD) may be NULL.
 */
int workspace_discover(const char *cwd, const char *shell_cwd, const char *home, char **ret,
		       struct problem *problem);
