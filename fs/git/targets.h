/*
 * The places outside a git directory from which git takes hooks or config: the targets of
 * core.hooksPath and of includes, and of links among the hooks. They need not exist.
 */
#pragma once

#include "fs/git/paths.h"
#include "fs/git/repository.h"

/* A search starts zeroed but for `files`. */
struct git_targets {
	const struct git_files *files;
	struct list found;       /* absolute and clean; a path through a link comes both ways */
	struct list hooks_paths; /* every value of core.hooksPath, with ~ expanded */
	struct list read;        /* the config files seen */
	bool incomplete;         /* something could not be read for want of permission */
};

/* Adds a config file of the user's or the system's, and what it includes under any condition. */
int git_targets_add_config(struct git_targets *targets, const char *path);

/* Adds the absolute values of core.hooksPath met so far. */
int git_targets_add_shared_hooks(struct git_targets *targets);

/* Adds what a repository's config and hooks lead to. `work_tree` is NULL for a bare one. */
int git_targets_add_repository(struct git_targets *targets, const struct git_repository *repository,
			       const char *work_tree);

/* Adds the repositories that git finds when it starts in `dir` and looks no further up. */
int git_targets_add_directory(struct git_targets *targets, const char *dir);

/* Whether the repository, or a worktree of it, has a relative core.hooksPath. Doubt says yes. */
bool git_has_relative_hooks(const struct git_files *files, const char *git_dir);

void git_targets_clear(struct git_targets *targets);

#define auto_targets __attribute__((cleanup(git_targets_clear)))
