/*
 * A process that unmounts if the daemon's parent is killed. The daemon cannot do it: Landlock
 * forbids unmounting. The janitor sleeps until then, and reads nothing from anyone.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct janitor {
	pid_t pid; /* 0 if there is none */
	int fd;
};

int janitor_start(const char *mount_point, dev_t device, bool remove_mount_point,
		  struct janitor *ret);

/* Lets it end with nothing done. These two may be repeated, and take a zeroed janitor. */
void janitor_dismiss(struct janitor *janitor);
void janitor_reap(struct janitor *janitor);
