/* Finding an existing repository's directories as git does, following whatever links it would. */
#pragma once

#include "fs/git/survey.h"

/* PATH_MAX and a prefix. git reads more, but could not open what it says. */
#define GIT_POINTER_MAX ((size_t)8192)

struct git_files {
	const struct backing *backing;
	struct survey_reader reader;
	const char *home; /* NULL if there is none */
};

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

/* The real path that the file dir/name holds after `prefix`. -ENOENT if it holds none. */
int git_follow_file(const struct git_files *files, const char *dir, const char *name,
		    const char *prefix, char **ret);

/* The real path of `text`, which if relative starts at `dir`. */
int git_follow_text(const struct git_files *files, const char *dir, const char *text, char **ret);

/* For DIR/worktrees/NAME the length of DIR, else 0. */
size_t git_worktree_owner_length(const char *git_dir);

/* Whether an error means that git, too, would find nothing there. */
bool git_finds_nothing(int error);
