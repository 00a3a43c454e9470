#include "fs/git/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "policy/base/scope.h"

#define PATHS_MAX 4096 /* each change is compared with each target */

int git_paths_add(struct git_paths *paths, const char *path)
{
	for (size_t i = 0; i < paths->count; i++)
		if (strcmp(paths->items[i], path) == 0)
			return 0;
	if (paths->count == PATHS_MAX)
		return -E2BIG;

	char **items = reallocarray(paths->items, paths->count + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	paths->items = items;
	items[paths->count] = strdup(path);
	if (!items[paths->count])
		return -ENOMEM;
	paths->count++;
	return 0;
}

void git_paths_clear(struct git_paths *paths)
{
	while (paths->count > 0)
		free(paths->items[--paths->count]);
	free(take_ptr(&paths->items));
}
