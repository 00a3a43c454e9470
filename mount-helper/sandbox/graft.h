/*
 * Finishes the sandbox's mounts from outside, while only process 1 runs in it. bubblewrap works by
 * path, and a command of a concurrent run can turn any path in the private home into a link. So
 * bubblewrap mounts on a stand-in, and the mounts are moved onto the private home by descriptor.
 */
#pragma once

#include <sys/types.h>

#include "mount-helper/sandbox/places.h"

struct graft {
	const struct places *places;
	int root;            /* of the sandbox */
	int mount_namespace; /* of the sandbox */
	dev_t view_device;
};

/* Forks, so call it before starting any thread. */
int graft_apply(const struct graft *graft, struct problem *problem);

/* Opens `path` below `root` with O_PATH, through no link. `resolve` adds RESOLVE_ flags. */
int pin_below(int root, const char *path, unsigned resolve);
