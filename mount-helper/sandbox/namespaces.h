/* Work in other mount namespaces. There is no way back out of a user namespace, so a child does it.
 */
#pragma once

#include "mount-helper/util/message.h"
#include "policy/util/problem.h"

/*
 * The namespace that holds a workspace's overlays; see caches.h. Its owner also owns those of the
 * views, so that one child can enter both.
 */
struct cache_store {
	int namespace;
	int root;
};

#define NO_CACHE_STORE ((struct cache_store){ -1, -1 })

void cache_store_close(struct cache_store *store);

/*
 * Runs in the child, and leaves the descriptors for the parent in `fds`. It may share the parent's
 * memory, so it frees what it allocates and changes nothing else there.
 */
typedef int namespace_fn(const void *context, int *fds, struct problem *problem);

struct namespace_job {
	namespace_fn *function;
	/* May be NULL. Runs after a success has been reported, and a failure is the exit code. */
	int (*afterwards)(const void *context);
	const void *context;
};

/* Does not wait for the child's end, which is slow: reap *ret_child later, even after a failure. */
int namespace_call(struct namespace_job job, struct message *report, pid_t *ret_child,
		   struct problem *problem);

/* The rest is for such a child. */

/* Whoever made a user namespace has every capability in it, and so over a copy of the mounts. */
int namespace_enter_owner(int mount_namespace);

/*
 * Enters a copy of the host's mounts with the same owner as `sibling`. Returns the copy, which is
 * kept open, since its end takes time that nobody need wait for. `dir` comes along as the working
 * directory: unlike a descriptor, that moves into the copy.
 */
int namespace_copy_host(int sibling, int dir, struct problem *problem);

int namespace_pivot(int new_root, int old_root);
