#include "mount-helper/util/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fs/backend/resolve.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"

struct link_collector {
	const struct backing *backing;
	struct list *links;
};

int files_absolute(const char *named, char **ret)
{
	auto_free char *dir = *named == '/' ? NULL : getcwd(NULL, 0);

	if (*named != '/' && !dir)
		return -errno;
	*ret = dir ? path_join(dir, named) : strdup(named);
	return *ret ? 0 : -ENOMEM;
}

static int note_link(void *context, const char *path)
{
	const struct link_collector *collector = context;
	struct stat st;

	if (backing_stat(collector->backing, path, &st) == 0 && S_ISLNK(st.st_mode) &&
	    list_add(collector->links, path) < 0)
		return -ENOMEM;
	return RESOLVE_SHOWN;
}

/* Most paths hold no link. One call shows it, where a walk takes several for each component. */
static bool is_real(const struct backing *backing, const char *path)
{
	struct stat st;
	int result = *path && path_is_clean(path + 1) ? backing_stat(backing, path, &st) : -EINVAL;

	return result == -ENOENT || (result == 0 && !S_ISLNK(st.st_mode));
}

int files_resolve(const struct backing *backing, const char *path, struct list *links, char **ret)
{
	struct link_collector collector = { backing, links };
	const struct resolve_hooks hooks = { .visit = links ? note_link : NULL,
					     .context = &collector };
	bool dead_end;

	if (!is_real(backing, path))
		return resolve_from(backing, "/", path, &hooks, ret, &dead_end);
	*ret = strdup(path);
	return *ret ? 0 : -ENOMEM;
}

char *files_nearest_directory(const char *path)
{
	char *dir = strdup(path);
	struct stat st;

	while (dir && dir[1] && (lstat(dir, &st) < 0 || !S_ISDIR(st.st_mode))) {
		auto_free char *child = dir;

		dir = path_parent(child);
	}
	return dir;
}

int files_make_directory(const char *path)
{
	if (mkdir(path, S_IRWXU) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT)
		return -errno;

	auto_free char *dir = strdup(path);

	if (!dir)
		return -ENOMEM;
	for (char *slash = dir; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(dir, S_IRWXU) < 0 && errno != EEXIST)
			return -errno;
	}
	return mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? 0 : -errno;
}

int files_open_backing(const char *workspace, dev_t own_device, struct backing **ret,
		       struct problem *problem)
{
	int result = backing_new(workspace, own_device, ret);

	if (result == -ENOSYS)
		return problem_set(problem, result,
				   "openat2 is not available; hedgefs needs Linux 5.6 or later");
	if (result < 0)
		return problem_set(problem, result, "cannot open the workspace %s: %s", workspace,
				   strerror(-result));
	return 0;
}

int files_write(int fd, const char *data, size_t size)
{
	for (ssize_t written; size > 0; data += written, size -= (size_t)written)
		if ((written = write(fd, data, size)) < 0)
			return -errno;
	return 0;
}

int files_list(int dir, struct list *names)
{
	auto_free struct dirent **entries = NULL;
	const int count = fd_result(scandirat(dir, ".", &entries, NULL, NULL));
	int result = count < 0 ? count : 0;

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];

		if (result == 0 && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			result = list_append(names, entry->d_name);
	}
	return result;
}

static int remove_levels(int dir, const char *name, int levels)
{
	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return 0;

	auto_fd int folder =
		fd_result(openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
	auto_list struct list names = { 0 };
	int result = folder < 0 ? folder : levels == 0 ? -ELOOP : files_list(folder, &names);

	for (size_t i = 0; result == 0 && i < names.count; i++)
		result = remove_levels(folder, names.items[i], levels - 1);
	return result < 0 ? result : fd_result(unlinkat(dir, name, AT_REMOVEDIR));
}

int files_remove_tree(int dir, const char *name)
{
	return remove_levels(dir, name, 16);
}
