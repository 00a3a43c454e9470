#include "fs/git/place.h"

#include <string.h>

#include "fs/git/names.h"

enum dir_kind {
	DIR_PLAIN,
	DIR_POSSIBLE, /* under modules/: a git directory, or only part of a submodule's name */
	DIR_GIT,
};

/* One pass from the root down. `name` is the component in hand, and the rest describes its parent.
 */
struct descent {
	const struct git_scene *scene;
	const char *path;
	const char *name;
	enum dir_kind by_name;
	enum git_name lists; /* modules or worktrees, if the parent is that of a git directory */
};

static enum dir_kind parent_kind(const struct descent *descent)
{
	size_t length = (size_t)(descent->name - descent->path) - 1;

	if (descent->by_name == DIR_GIT ||
	    git_scene_has_shape(descent->scene, descent->path, length))
		return DIR_GIT;
	return descent->by_name;
}

static bool is_sample(const char *name)
{
	const char *suffix = strrchr(name, '.');

	return suffix && strcmp(suffix, ".sample") == 0;
}

/* `rest` is what follows the component "hooks". */
static enum git_role role_in_hooks(enum dir_kind kind, const char *rest, mode_t type)
{
	if (!*rest)
		return GIT_ROLE_HOOKS;

	const bool direct = !strchr(rest + 1, '/');

	if (direct && is_sample(rest + 1) && !S_ISDIR(type))
		return GIT_ROLE_SAMPLE;
	/* A submodule named tools/hooks has its git directory here. */
	if (kind == DIR_POSSIBLE && (!direct || S_ISDIR(type) || git_name_is_bookkeeping(rest + 1)))
		return GIT_ROLE_NONE;
	return GIT_ROLE_HOOK;
}

/* The role that a component gives the whole path, should its parent be of this kind. */
static enum git_role role_from(enum git_name name, enum dir_kind kind, const char *rest,
			       mode_t type)
{
	if (name == GIT_NAME_HOOKS)
		return role_in_hooks(kind, rest, type);
	if (name == GIT_NAME_OLD_REMOTES && kind == DIR_GIT && *rest && !strchr(rest + 1, '/'))
		return GIT_ROLE_OLD_REMOTE;
	if (*rest ? name == GIT_NAME_REFS : name == GIT_NAME_HEAD || name == GIT_NAME_ROOT_REF)
		return kind == DIR_GIT && S_ISREG(type) ? GIT_ROLE_REF : GIT_ROLE_NONE;
	if (*rest || (kind == DIR_POSSIBLE && S_ISDIR(type)))
		return GIT_ROLE_NONE;
	switch (name) {
	case GIT_NAME_CONFIG:
		return GIT_ROLE_CONFIG;
	case GIT_NAME_CONFIG_LOCK:
		return GIT_ROLE_CONFIG_LOCK;
	case GIT_NAME_COMMONDIR:
		return GIT_ROLE_COMMONDIR;
	case GIT_NAME_GITDIR:
		return S_ISDIR(type) ? GIT_ROLE_NONE : GIT_ROLE_PATH_LIST;
	case GIT_NAME_INDEX:
		return S_ISDIR(type) ? GIT_ROLE_NONE : GIT_ROLE_INDEX;
	case GIT_NAME_MERGE_RR:
		return S_ISDIR(type) ? GIT_ROLE_NONE : GIT_ROLE_CONFLICTS;
	default:
		return GIT_ROLE_NONE;
	}
}

static void note_role(const struct descent *descent, enum git_name name, const char *rest,
		      mode_t type, struct git_place *place)
{
	if (place->role == GIT_ROLE_HOOK || place->role == GIT_ROLE_OLD_REMOTE)
		return;
	if (name == GIT_NAME_DOT_GIT && !*rest)
		place->role = GIT_ROLE_DOT_GIT;
	/* Any directory can be named as an alternate, and git then reads that one's list too. */
	if (name == GIT_NAME_ALTERNATES && !*rest && !S_ISDIR(type))
		place->role = GIT_ROLE_PATH_LIST;
	if (role_from(name, DIR_GIT, rest, type) == GIT_ROLE_NONE)
		return;

	enum dir_kind kind = parent_kind(descent);
	enum git_role role = kind == DIR_PLAIN ? GIT_ROLE_NONE : role_from(name, kind, rest, type);

	/* A sample may hold anything, which a ref may not. */
	if (role != GIT_ROLE_NONE && !(role == GIT_ROLE_SAMPLE && place->role == GIT_ROLE_REF))
		place->role = role;
}

static enum dir_kind kind_by_name(const struct descent *descent, enum git_name name,
				  bool in_modules)
{
	if (name == GIT_NAME_DOT_GIT || descent->lists == GIT_NAME_WORKTREES)
		return DIR_GIT;
	if (descent->lists == GIT_NAME_MODULES)
		return DIR_POSSIBLE;
	/* Beneath these two the names are those of branches. */
	return in_modules && name != GIT_NAME_REFS && name != GIT_NAME_LOGS ? DIR_POSSIBLE
									    : DIR_PLAIN;
}

static void descend(struct descent *descent, enum git_name name, struct git_place *place)
{
	const char *end = strchrnul(descent->name, '/');
	const bool lists = (name == GIT_NAME_MODULES || name == GIT_NAME_WORKTREES) && *end &&
			   parent_kind(descent) != DIR_PLAIN;

	if (descent->lists == GIT_NAME_WORKTREES)
		place->entry_length = (size_t)(end - descent->path);
	descent->by_name = kind_by_name(descent, name, descent->by_name == DIR_POSSIBLE);
	place->is_entry = descent->by_name != DIR_PLAIN && name != GIT_NAME_DOT_GIT;
	descent->lists = lists ? name : GIT_NAME_OTHER;
	descent->name = end + 1;
}

struct git_place git_place_of(const struct git_scene *scene, const char *path, mode_t type)
{
	struct descent descent = { .scene = scene, .path = path, .name = path + 1 };
	struct git_place place = { 0 };

	for (bool last = false; !last;) {
		const char *rest = strchrnul(descent.name, '/');
		enum git_name name = git_name_of(descent.name);

		last = !*rest;
		note_role(&descent, name, rest, type, &place);
		/* Other folders in a git directory are left out: people keep checkouts there. */
		if (S_ISLNK(type) && !place.in_store &&
		    (last || (name != GIT_NAME_OTHER && name != GIT_NAME_DOT_GIT)))
			place.in_store = parent_kind(&descent) != DIR_PLAIN;
		descend(&descent, name, &place);
	}
	return place;
}
