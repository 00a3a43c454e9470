/* Finding an existing repository's directories as git does. */
#pragma once

#include "fs/git/files.h"

/* Real paths, which need not exist. */
struct git_repository {
	char *git_dir;
	char *common_dir;
};

/* The repository that dir/.git is or points to. Gives -ENOENT if there is none. */
int git_repository_of_checkout(const struct git_files *files, const char *dir,
			       struct git_repository *ret);
int git_repository_at(const struct git_files *files, const char *git_dir,
		      struct git_repository *ret);
void git_repository_clear(struct git_repository *repository);

#define auto_repository __attribute__((cleanup(git_repository_clear)))

/*
 * Whether a link made later could lead a .git file in `dir`, which says `way`, to the workspace's
 * own repository instead. None can stand in that repository, above `dir`, or in a .git above it.
 */
bool git_way_is_loose(const struct git_files *files, const char *dir, const char *way);

/* For DIR/worktrees/NAME the length of DIR, else 0. */
size_t git_worktree_owner_length(const char *git_dir);
