/* A copy of the byte ranges that one owner has locked, since the kernel does not list them. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each change copies the list; databases hold a few dozen ranges. */
#define LOCK_RANGES_MAX 4096

struct lock_range {
	int64_t first;
	int64_t last;       /* inclusive; INT64_MAX runs to the end of the file */
	short type;         /* F_RDLCK or F_WRLCK; F_UNLCK only as a change */
	bool writable;      /* `handle` is open for writing, so its closes are seen at once */
	pid_t pid;          /* who asked */
	const void *handle; /* the open file through which it was locked last */
};

/* No two overlap. All zeroes is the empty list. */
struct lock_ranges {
	struct lock_range *items;
	size_t count;
};

/* A new list: `ranges` after `change`. -ENOLCK if it would be too long. */
int lock_ranges_with(const struct lock_ranges *ranges, const struct lock_range *change,
		     struct lock_ranges *ret);

void lock_ranges_clear(struct lock_ranges *ranges);

/* A range that keeps another owner from taking `wanted`, or NULL. */
const struct lock_range *lock_ranges_conflict(const struct lock_ranges *ranges,
					      const struct lock_range *wanted);

struct flock lock_range_to_flock(const struct lock_range *range);
