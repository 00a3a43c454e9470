/* The gate's verdict on a path, without a mount. */
#include "fs/state.h"

#include "fs/fd.h"
#include "fs/gate/gate.h"
#include "fs/resolve.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

/* Removing a link acts on the link. Everything else acts on where it leads. */
static int real_path_for(const struct fence *fence, enum op op, const char *path, char **ret)
{
	const char *name = path_name(path);
	bool plain_name = *name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;

	if ((op != OP_UNLINK && op != OP_UNLINK_OWN) || !plain_name)
		return resolve_real_path(fence->backing, path, ret);

	auto_free char *parent = path_parent(path);
	auto_free char *real_parent = NULL;
	int result = parent ? resolve_real_path(fence->backing, parent, &real_parent) : -ENOMEM;

	if (result < 0)
		return result;
	*ret = path_join(real_parent, name);
	return *ret ? 0 : -ENOMEM;
}

/* Notes how the place compares names, as its node would. Returns the type of what is there. */
static mode_t inspect(const struct fence *fence, struct place *place)
{
	struct stat st = { 0 };
	auto_fd int fd = backing_pin(fence->backing, place->path, &st);

	if (fd >= 0 && S_ISDIR(st.st_mode))
		place->name_case = backing_dir_traits(fd).folds_case ? CASE_FOLDED : CASE_EXACT;
	return fd < 0 ? 0 : st.st_mode & S_IFMT;
}

static int walk_to(const struct fence *fence, const char *path, struct place *ret, mode_t *ret_type)
{
	auto_free char *names = strdup(path);
	int result = names ? place_at(fence->config.policy, "/", ret) : -ENOMEM;
	char *rest = NULL;

	*ret_type = S_IFDIR;
	for (char *name = names; result == 0 && (name = strtok_r(name, "/", &rest)); name = NULL) {
		auto_place struct place dir = *ret;

		*ret = (struct place){ 0 };
		result = place_child(&dir, name, ret);
		ret->name_case = dir.name_case; /* a new directory inherits it */
		if (result == 0)
			*ret_type = inspect(fence, ret);
	}
	return result;
}

int fence_explain(struct fence *fence, enum op op, const char *path, struct explanation *ret)
{
	auto_rwlock held = rwlock_share(&fence->paths);
	auto_free char *real = NULL;
	auto_place struct place place = { 0 };
	mode_t type = 0;
	int result = real_path_for(fence, op, path, &real);

	if (result < 0 || (result = walk_to(fence, real, &place, &type)) < 0 ||
	    (result = gate_predict(fence, op, &place, type, &ret->decision)) < 0)
		return result;
	ret->path = take_ptr(&real);
	return 0;
}
