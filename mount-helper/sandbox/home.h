/*
 * The private home. Commands of earlier and concurrent runs control all that it holds, so every
 * step here is one name below a descriptor, follows no link, and clears what is in its way.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "policy/util/problem.h"

/*
 * On the host it is STATE_DIR/home-RANDOM/hedgefs-home. The home is not fenced, and a command can
 * read that path in /proc/self/mountinfo and leave it in the workspace for the user's git to
 * follow. So the random part changes as each run starts and ends. Runs hold the home by descriptor.
 */

/* Renames the folder, in case a run was killed, or makes it. Opens the home with O_PATH. */
int home_open(const char *state_dir, struct problem *problem);

/* Renames the folder, if there is one. Call it once the run's processes are gone. */
int home_rotate(const char *state_dir);

/* Its path for the moment, allocated; NULL if there is none. */
char *home_find(const char *state_dir);

/* Each takes a path below the home, and makes the directories that lead to it. */

/* Makes a directory or a regular file unless there is one, and opens it with O_PATH. */
int home_provide(int home, const char *path, bool is_directory);

int home_put_link(int home, const char *path, const char *target);

/* Replaces nothing. */
int home_move(int home, const char *from, const char *to);

/* Moves what is at `path` to the name `beside`, in place of all that was there, and links to it. */
int home_link_folder(int home, const char *path, const char *beside);

/* A copy of a host's file bears, in its time of modification, a stamp of what it was made from. */
enum home_copy {
	COPY_ABSENT,
	COPY_CURRENT,
	COPY_STALE,
	COPY_CHANGED, /* by a command */
};

/* Makes nothing. `ret_st` may be NULL, and is not filled for what is absent. */
enum home_copy home_inspect(int home, const char *path, uint64_t stamp, struct stat *ret_st);

int home_remove(int home, const char *path);

/* These replace the file in one step. */
int home_put_file(int home, const char *path, const void *data, size_t size, mode_t mode);
int home_put_copy(int home, const char *path, const char *text, uint64_t stamp);
