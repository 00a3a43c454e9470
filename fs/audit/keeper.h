/*
 * Renews a log for a daemon that has confined itself. Rotating takes the right to make and remove
 * files in the log's folder, which Landlock grants only with everything beneath it, and that folder
 * may be a home directory. So a small process stays unconfined, and does this one thing.
 */
#pragma once

#include <sys/types.h>

#include "fs/audit/logfile.h"

/* Zeroed while there is none. */
struct keeper {
	pid_t pid;
	int fd;
};

/* Forks, so call it before any thread starts. The keeper ends when its daemon does. */
int keeper_start(struct keeper *keeper, struct logfile *file);
void keeper_stop(struct keeper *keeper);

/* logfile_renew(), done by the keeper if there is one. */
int keeper_renew(const struct keeper *keeper, struct logfile *file);
