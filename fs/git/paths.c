#include "fs/git/paths.h"

#include <errno.h>

#define PATHS_MAX 4096 /* each change is compared with each target */

int git_paths_add(struct list *paths, const char *path)
{
	if (list_has(paths, path))
		return 0;
	return paths->count == PATHS_MAX ? -E2BIG : list_append(paths, path);
}
