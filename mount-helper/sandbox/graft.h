/*
 * Gives the sandbox its root, from outside, while only process 1 runs in it. bubblewrap mounts by
 * path, and a command of a concurrent run can turn a path in the private home or the view into a
 * link. Here every source and mount point is a descriptor, opened through no link. It also lets
 * bubblewrap start before the rules are read.
 */
#pragma once

#include <sys/types.h>

#include "mount-helper/sandbox/own.h"

struct graft {
	const struct places *places;
	const struct own *own; /* has the private home, and is told of the scratch folders */
	const char *view;      /* the mount point */
	int mount_namespace;   /* of the sandbox */
};

/*
 * Returns the sandbox's /dev, opened with O_PATH. Forks, so call it before starting any thread, and
 * reap *ret_child, which a failure may set too.
 */
int graft_apply(const struct graft *graft, pid_t *ret_child, struct problem *problem);
