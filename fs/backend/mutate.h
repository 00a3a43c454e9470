/*
 * Changing the backing tree. Each function acts on the paths of a permit and on nothing else, so
 * no code can change a path that was not judged. Paths and errors are as in backing.h.
 */
#pragma once

#include "fs/backend/backing.h"

/* Issued by the gate, and by `undo`, which acts for the user. See permit.h. */
struct permit;

struct owner {
	uid_t uid; /* -1 leaves it, as in chown(2) */
	gid_t gid;
};

/* For whom a name is made. As for any program, a default ACL takes the place of the umask. */
struct creator {
	struct owner owner;
	mode_t umask; /* 0 leaves the process's own */
};

#define CREATOR_SELF ((struct creator){ .owner = { (uid_t)-1, (gid_t)-1 } })

/* Creates a regular file that must not exist, and returns it opened with `flags`. */
int backing_create(const struct permit *permit, int flags, mode_t mode, struct creator creator);

/* Makes a directory, FIFO, socket, empty file, or a symlink that holds `link_text`. */
int backing_make(const struct permit *permit, mode_t mode, const char *link_text,
		 struct creator creator);

int backing_remove(const struct permit *permit, mode_t type);
int backing_rename(const struct permit *permit, unsigned flags);
int backing_link(const struct permit *permit);

/* Gives the permit's path to a file from outside the tree, or takes a name for it there. */
int backing_link_in(const struct permit *permit, int dir_fd, const char *name);
int backing_link_out(const struct backing *backing, const char *path, int dir_fd, const char *name);

/*
 * Replaces a regular file by a copy with the same metadata. Its other names keep the old inode.
 * Gives -ESTALE if the file was changed, replaced or removed meanwhile.
 */
int backing_detach(const struct permit *permit);

/* The same, but the new inode holds `data`. */
int backing_install(const struct permit *permit, const void *data, size_t size);

/* Makes `to`, which exists, another name of `path` in one step. */
int backing_relink(const struct permit *permit);

int backing_write_all(int fd, const char *data, size_t size);

/* Copies all of one open file into an empty one, by reflink where possible, keeping holes. */
int backing_copy(int from_fd, int to_fd);

/* Copies user attributes and the ACL. The other kinds grant rights or belong to the system. */
int backing_copy_xattrs(int from_fd, int to_fd);

/* Takes from a new, private file whatever its directory's default ACL gave it. */
void backing_disinherit(int fd);

/* The inode that the functions below act on, as an O_PATH descriptor. */
int backing_pin_permitted(const struct permit *permit, struct stat *ret_st);

/* Opens a pinned regular file for writing. It loses setuid and setgid, even for root. */
int backing_open_writable(const struct permit *permit, int pin, int flags);
int backing_chmod(const struct permit *permit, int pin, mode_t mode);
int backing_chown(const struct permit *permit, int pin, struct owner owner);
int backing_utimes(const struct permit *permit, int pin, const struct timespec times[2]);
int backing_setxattr(const struct permit *permit, int pin, const char *name, const void *value,
		     size_t size, int flags);
int backing_removexattr(const struct permit *permit, int pin, const char *name);
