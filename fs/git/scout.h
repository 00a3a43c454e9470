/*
 * Finds the targets (see targets.h) of the repositories above each changed path, since nested
 * repositories are not known in advance. What it has learnt lasts a second, and only until a change
 * through the fence could alter it. Any thread may call it.
 */
#pragma once

#include "fs/git/repository.h"

struct git_scout;

enum git_nearness {
	GIT_CLEAR,
	GIT_ABOVE_TARGET,
	GIT_IN_TARGET,
	GIT_UNKNOWN, /* a repository above the path cannot be read */
};

struct git_scout *git_scout_new(void);
void git_scout_free(struct git_scout *scout); /* takes NULL */
void git_scout_forget(struct git_scout *scout);

/* Returns the nearness, or -errno. */
int git_scout_locate(struct git_scout *scout, const struct git_files *files, const char *path);
