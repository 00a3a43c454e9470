/*
 * The private home. Commands of earlier and concurrent runs control all that it holds, so every
 * step here is one name below a descriptor, follows no link, and clears what is in its way.
 */
#pragma once

#include <stdbool.h>

/* Creates the folder on the host if need be, and opens it with O_PATH. */
int home_open(const char *dir);

/* Each takes a path below the home, and makes the directories that lead to it. */

/* Makes a directory or a regular file unless there is one, and opens it with O_PATH. */
int home_provide(int home, const char *path, bool is_directory);

int home_put_link(int home, const char *path, const char *target);

/* Replaces the file in one step, unless it holds `text` already. */
int home_put_file(int home, const char *path, const char *text);
