/*
 * flock and fcntl locks, taken on the backing file so that the host shares them. They live on
 * descriptors of their own. Functions return -errno, never block, and any thread may call them.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>

struct locks;

enum lock_family {
	LOCK_FAMILY_FCNTL,
	LOCK_FAMILY_FLOCK,
};

struct lock_request {
	enum lock_family family;
	int fd;             /* any descriptor of the backing file, even O_PATH; not kept */
	bool writable;      /* whether the caller's file is open for writing */
	const void *handle; /* identifies the caller's open file */
	uint64_t owner;     /* the kernel's lock owner */
	struct flock range; /* for flock only l_type counts */
};

typedef void locks_done_fn(void *context, int result);

int locks_new(struct locks **ret);
void locks_free(struct locks *locks); /* ends every wait with -EINTR; takes NULL */

/* F_GETLK: the conflicting lock, or l_type F_UNLCK. */
int locks_test(struct locks *locks, const struct lock_request *request, struct flock *ret);

/*
 * Takes or drops a lock. A conflict gives -EAGAIN if `done` is NULL, else -EINPROGRESS; `done` is
 * then called exactly once, from another thread and with no lock held.
 */
int locks_set(struct locks *locks, const struct lock_request *request, locks_done_fn *done,
	      void *context);

/* Ends the wait of `context`, if there is one, with -EINTR. */
void locks_interrupt(struct locks *locks, const void *context);

/* At close(2): drops the owner's fcntl locks on the file. Cheap while nothing is locked. */
void locks_flush(struct locks *locks, int fd, uint64_t owner);

/* At the last close: drops what was locked through `handle`. Cheap while nothing is locked. */
void locks_release(struct locks *locks, const void *handle);
