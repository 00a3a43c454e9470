/*
 * Gives the sandbox its root, from outside, while only process 1 runs in it. bubblewrap mounts by
 * path, and a command of a concurrent run can turn a path in the private home or the view into a
 * link. Here every source and mount point is a descriptor, opened through no link. It also lets
 * bubblewrap start before the rules are read.
 *
 * Each function works in a child, since there is no way back out of a user namespace. So call them
 * before starting any thread. They do not wait for the child's end, which is slow: reap
 * *ret_child later, even after a failure.
 */
#pragma once

#include <sys/types.h>

#include "mount-helper/sandbox/mount_plan.h"
#include "mount-helper/sandbox/namespaces.h"
#include "mount-helper/sandbox/sandbox.h"

/* Makes an empty one, owned by the same user namespace as `sibling`. */
int rootfs_make_store(int sibling, struct cache_store *ret, pid_t *ret_child,
		      struct problem *problem);

/*
 * Returns a new mount namespace whose root is the view at `mount_point`, owned by the same user
 * namespace as `sibling`. It keeps the view for later runs while no mount of it is on the host.
 */
int rootfs_keep_view(int sibling, const char *mount_point, pid_t *ret_child,
		     struct problem *problem);

/* The two have one owner, and one of them may be absent. */
struct rootfs_sources {
	int view_namespace, store_namespace;
	const struct mount_plan *plan;
};

struct rootfs_binds {
	int view, store;
};

/*
 * Given a view, binds both roots, attached nowhere. The child then goes on to bring the plan's
 * overlays up to date, which mostly waits for the kernel, and exits with 0 or an errno.
 */
int rootfs_bind(const struct rootfs_sources *sources, struct rootfs_binds *ret, pid_t *ret_child,
		struct problem *problem);

struct rootfs {
	const struct mount_plan *plan;
	const struct rootfs_binds *binds;
	int mount_namespace;
	struct sandbox *sandbox; /* has the private home, and gets its /tmp, /var/tmp and /dev */
};

int rootfs_build(const struct rootfs *rootfs, pid_t *ret_child, struct problem *problem);
