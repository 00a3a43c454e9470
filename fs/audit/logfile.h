/*
 * The log as a file that many daemons append to. Each write is whole lines under O_APPEND, so
 * writers need no lock; only rotation takes one. The caller serialises calls on one logfile.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct logfile {
	int dir_fd;
	int fd; /* -1 while the file cannot be made */
	char *name;
	uint64_t rotate_at;
	bool torn; /* the file's last line has no end */
};

/* Pins the log's folder. -ELOOP if a component is a link. Close the result even on failure. */
int logfile_find(struct logfile *file, const char *path, uint64_t rotate_at);
void logfile_close(struct logfile *file);

/* Whether the open file is full, removed or missing, so that logfile_renew() is due. */
bool logfile_stale(const struct logfile *file);

/*
 * Opens the file that now has the name, and rotates it if it is full. Gives -ELOOP for a symlink,
 * -EMLINK for a hard link and -EINVAL for what is neither a regular file nor /dev/null.
 */
int logfile_renew(struct logfile *file);

int logfile_append(struct logfile *file, const char *lines, size_t size);
