/* What a path is to git. A path with none of git's names in it costs no system call. */
#pragma once

#include "fs/git/scene.h"

enum git_role {
	GIT_ROLE_NONE,
	GIT_ROLE_DOT_GIT, /* a git directory, or a pointer to one */
	GIT_ROLE_COMMONDIR,
	GIT_ROLE_CONFIG,
	GIT_ROLE_CONFIG_LOCK,
	GIT_ROLE_PATH_LIST, /* gitdir or alternates: names other places that git visits */
	GIT_ROLE_REF,       /* a regular file that git may follow as a symbolic ref */
	GIT_ROLE_INDEX,     /* or the shared part of a split one */
	GIT_ROLE_CONFLICTS, /* MERGE_RR */
	GIT_ROLE_HOOKS,     /* the folder */
	GIT_ROLE_SAMPLE,
	GIT_ROLE_HOOK, /* anything else beneath that folder */
	GIT_ROLE_OLD_REMOTE,
};

struct git_place {
	enum git_role role;
	size_t entry_length; /* of the path of the worktrees/NAME that it lies in; 0 if none */
	bool is_entry;       /* it stands under modules/ or directly under worktrees/ */
	bool in_store;       /* git may write through this name; told only of a symlink */
};

/* `type` holds the S_IFMT bits of what stands there, or is to. */
struct git_place git_place_of(const struct git_scene *scene, const char *path, mode_t type);
