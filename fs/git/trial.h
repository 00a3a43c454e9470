/*
 * What the parts of the guard share while they judge one change. Their functions return an
 * enum git_refusal, or -errno.
 */
#pragma once

#include "fs/git/guard.h"
#include "fs/git/place.h"
#include "fs/git/refusals.h"
#include "fs/git/repository.h"

struct git_trial {
	const struct policy *policy;
	struct git_files files; /* these read nothing outside the view */
	struct git_scene now;
	struct git_ruling *ruling;
};

/* Whether the fence serves this path, so that the guard sees every change to it. */
bool git_trial_sees(const struct git_trial *trial, const char *path);

/* Names `path` as what `result` refuses, unless [protect] except lifts the guard from it. */
int git_trial_blame(const struct git_trial *trial, const char *path, int result);

/* Whether this is the workspace's own .git, or the directory, config or hooks that it leads to. */
bool git_trial_owns(const struct git_trial *trial, const char *path, enum git_role role);
