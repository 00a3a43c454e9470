#include "fs/git/scene.h"

#include <errno.h>
#include <string.h>

#include "fs/git/names.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"
#include "policy/base/text.h"

char *git_scene_source(const struct git_scene *scene, const char *path)
{
	const char *arrived = scene->from ? path_below(path, scene->to) : NULL;
	const char *swapped = scene->exchange ? path_below(path, scene->from) : NULL;

	if (arrived)
		return path_join(scene->from, arrived);
	return swapped ? path_join(scene->to, swapped) : strdup(path);
}

int git_scene_stat(const struct git_scene *scene, const char *path, struct stat *ret_st)
{
	auto_free char *source = git_scene_source(scene, path);

	return source ? backing_stat(scene->backing, source, ret_st) : -ENOMEM;
}

int git_scene_read(const struct git_scene *scene, const char *path, size_t limit, char **ret_data,
		   size_t *ret_size)
{
	auto_free char *source = git_scene_source(scene, path);

	return source ? backing_read(scene->backing, source, limit, ret_data, ret_size) : -ENOMEM;
}

static bool is_arriving(const struct git_scene *scene, const char *dir, size_t length,
			const char *name)
{
	return scene->to && strncmp(scene->to, dir, length) == 0 &&
	       path_name(scene->to) == scene->to + length + 1 &&
	       git_name_of(path_name(scene->to)) == git_name_of(name);
}

static bool may_hold(const struct git_scene *scene, const char *dir, size_t length,
		     const char *name)
{
	if (is_arriving(scene, dir, length, name))
		return true;

	auto_free char *path = text_format("%.*s/%s", (int)length, dir, name);
	struct stat st;
	int result = path ? git_scene_stat(scene, path, &st) : -ENOMEM;

	return result != -ENOENT && result != -ENOTDIR;
}

bool git_scene_has_shape(const struct git_scene *scene, const char *path, size_t length)
{
	if (!may_hold(scene, path, length, "HEAD"))
		return false;
	return (may_hold(scene, path, length, "objects") &&
		may_hold(scene, path, length, "refs")) ||
	       may_hold(scene, path, length, "commondir");
}
