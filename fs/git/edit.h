/* Judging one version of a config file against the one before it. Text in, verdict out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A hundred times the config of a repository with a hundred branches. */
#define GIT_CONFIG_MAX ((size_t)1024 * 1024)

struct git_text {
	char *data;
	size_t size;
};

enum git_edit_verdict {
	GIT_EDIT_INERT,
	GIT_EDIT_ODD_SYNTAX,
	GIT_EDIT_ADDS,  /* an entry that is not known to be inert */
	GIT_EDIT_DROPS, /* or reorders, such an entry of the user's */
};

struct git_edit {
	struct git_text before;
	struct git_text after;
	bool unfinished; /* `after` is still being written, and may end at any byte */
	bool (*accepts_worktree)(const void *context, const char *value); /* core.worktree */
	bool (*has_relative_hooks)(const void *context); /* by any config of the repository */
	const void *context;
};

/* Returns the verdict, or -ENOMEM. */
int git_edit_judge(const struct git_edit *edit);
