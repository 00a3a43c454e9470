/* Paths as a person names them: relative, through links, perhaps not there yet. */
#pragma once

#include "fs/backend/backing.h"
#include "policy/util/list.h"
#include "policy/util/problem.h"

#define auto_backing __attribute__((cleanup(files_free_backing)))

static inline void files_free_backing(struct backing **backing)
{
	backing_free(*backing);
}

/* Puts the current directory before a relative path, and resolves nothing. *ret is allocated. */
int files_absolute(const char *named, char **ret);

/* Like resolve_real_path(), and adds each link that it follows to `links`, which may be NULL. */
int files_resolve(const struct backing *backing, const char *path, struct list *links, char **ret);

/* The path itself if it is a directory, else its nearest ancestor that is. Allocated, or NULL. */
char *files_nearest_directory(const char *path);

/* Creates a directory and its missing ancestors, each with mode 0700. */
int files_make_directory(const char *path);

/* backing_new() with a message. */
int files_open_backing(const char *workspace, dev_t own_device, struct backing **ret,
		       struct problem *problem);

/* Writes all of the data, or gives the error that stopped it. */
int files_write(int fd, const char *data, size_t size);

/* Appends the names in a directory, but for "." and "..". `dir` may be O_PATH. */
int files_list(int dir, struct list *names);

/* Removes `name` with all that it holds, down to 16 levels. Follows no link. */
int files_remove_tree(int dir, const char *name);
