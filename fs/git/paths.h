/* A set of paths. */
#pragma once

#include <stddef.h>

/* Starts zeroed. */
struct git_paths {
	char **items;
	size_t count;
};

/* Copies `path` unless the set has it. Gives -E2BIG at the bound. */
int git_paths_add(struct git_paths *paths, const char *path);
void git_paths_clear(struct git_paths *paths);
