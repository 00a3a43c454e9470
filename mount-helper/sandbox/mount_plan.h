/* What stands where in the sandbox. */
#pragma once

#include "mount-helper/config/rules.h"
#include "policy/match/policy.h"

/* Where the private home is if the real one is exposed, or there is none. */
#define SANDBOX_SPARE_HOME "/dev/.home" /* /dev is the one folder that is never the host's */

/* Stands in for a /tmp that is exposed read-only. */
#define SANDBOX_SPARE_TMP "/dev/shm"

/* Of two entries at one path, the kind named first wins. */
enum mount_kind {
	MOUNT_PROC,
	MOUNT_DEV,
	MOUNT_OVERLAY, /* a cache of the host, with a folder of the private home on top */
	MOUNT_FENCED,  /* a bind of the view */
	MOUNT_HOME,    /* the private home */
	MOUNT_PRIVATE, /* a folder of that, to where a variable has moved it */
	MOUNT_NATIVE,  /* a read-only bind of the host */
	MOUNT_LINK,    /* an exposure that is a symlink */
	MOUNT_SCRATCH, /* an empty tmpfs */
};

#define SLOT_SIZE sizeof("0123456789abcdef")

struct mount_entry {
	enum mount_kind kind;
	char *path;
	char *target; /* of a link */
	char *bare;   /* the outermost read-only directory between the parent and this, or NULL */
	bool is_directory;
	bool is_writable_file;
	bool is_for_saving; /* a scratch folder around such a file, for its next version */
	bool is_system;     /* one of system_paths_find(), however it is served */
	const struct mount_entry *parent; /* the nearest entry above; NULL on the bare root */

	/* Of an overlay; a private folder has `own` alone. */
	const struct tool_place *place;
	char *own;            /* its path in the private home */
	char *link;           /* that of a link to it at the cache's own place, or NULL */
	char slot[SLOT_SIZE]; /* empty until caches_prepare() has it mounted */
};

struct mount_plan {
	struct mount_entry *items; /* parents first */
	size_t count;
	bool has_writable_file;
	const char *home;         /* the value of $HOME */
	const char *private_home; /* the same, unless the real home is exposed */
	bool is_relayed;          /* its network is; the launcher sets this */
};

/*
 * `locations` is borrowed until the plan is cleared. `command` may be NULL. Fails if a writable
 * path is missing.
 */
int mount_plan_make(const struct locations *locations, struct policy *policy,
		    const struct system_paths *system, const char *command, struct mount_plan *ret,
		    struct problem *problem);
void mount_plan_clear(struct mount_plan *plan);

/* The innermost entry that holds `path`, or NULL. */
const struct mount_entry *mount_plan_find(const struct mount_plan *plan, const char *path);

bool mount_plan_has(const struct mount_plan *plan, enum mount_kind kind);

/* Where the private home keeps what stands at `path`; allocated, or NULL if it does not. */
char *mount_plan_own_path(const struct mount_plan *plan, const char *path);

/* Whether `path` lies in a directory that only leads to the workspace, and so is read-only. */
bool mount_plan_is_bare(const struct mount_plan *plan, const char *path);

/* Whether the rules let `path` be changed, if only after a question. In doubt they do. */
bool rules_let_change(struct policy *policy, const char *path);
