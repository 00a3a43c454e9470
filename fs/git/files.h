/* Reading an existing repository's files, following whatever links git would. */
#pragma once

#include "fs/git/survey.h"

/* PATH_MAX and a prefix. git reads more, but could not open what it says. */
#define GIT_POINTER_MAX ((size_t)8192)

struct git_repository;

struct git_files {
	const struct backing *backing;
	struct survey_reader reader;
	const char *workspace;
	const char *home;        /* may be NULL */
	const char *mount_point; /* may be NULL */
	const struct git_repository
		*own; /* the workspace's, at the start; it or its paths may be NULL */
	/* Takes the reader's context. What it rejects counts as absent. NULL accepts everything. */
	bool (*sees)(void *context, const char *path);
};

bool git_files_see(const struct git_files *files, const char *path);

/* As backing_read() and backing_stat(), but -ENOENT wherever git would find nothing. */
int git_files_read(const struct git_files *files, const char *path, size_t limit, char **ret_data,
		   size_t *ret_size);
int git_files_stat(const struct git_files *files, const char *path, struct stat *ret_st);

/* The same for backing_list(). */
int git_files_list(const struct git_files *files, const char *path, backing_entry_fn *found,
		   void *context);

/* Under `mount`, git spells absolute paths through the mount point. Gives the path behind it. */
char *git_files_behind_mount(const struct git_files *files, const char *path);

/* `text` from "/", with "." and ".." applied as text. Allocated; NULL when memory runs out. */
char *git_path_tidy(const char *text);

/* Hears of each link on a way, as the link's path followed by what is left of the way. */
struct git_link_listener {
	int (*met)(void *context, const char *spelling);
	void *context;
};

/*
 * The real path of `text`, which if relative starts at `dir`. What is absent or cannot be looked at
 * is taken as written. `listener` may be NULL. Gives -ENOENT for a loop.
 */
int git_follow_text(const struct git_files *files, const char *dir, const char *text,
		    const struct git_link_listener *listener, char **ret);

/* What the file dir/name holds after `prefix`, as written. -ENOENT if it holds nothing. */
int git_read_pointer(const struct git_files *files, const char *dir, const char *name,
		     const char *prefix, char **ret);

/* The real path of the same. */
int git_follow_file(const struct git_files *files, const char *dir, const char *name,
		    const char *prefix, char **ret);
