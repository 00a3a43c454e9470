/* Every holder of a mount. The caller synchronises; only `count` may be read without that. */
#pragma once

#include <stdatomic.h>

#include "fs/locks/holder.h"

struct lock_table {
	struct holder *first;
	atomic_size_t count;
};

/* The holder of `key`, or NULL. */
struct holder *lock_table_find(const struct lock_table *table, const struct holder_key *key);

/* Finds or adds the holder, ready to take the lock. Call lock_table_sweep() after, in any case. */
int lock_table_prepare(struct lock_table *table, const struct holder_key *key,
		       const struct lock_request *request, struct holder **ret);

/* Frees each holder that has neither locks nor waiters, and with it its descriptor. */
void lock_table_sweep(struct lock_table *table);

/* Another owner in this mount whose lock keeps `key` from taking `wanted`, or NULL. */
const struct holder *lock_table_blocker(const struct lock_table *table,
					const struct holder_key *key,
					const struct lock_range *wanted);

/* Whether the file through which that lock was taken may be closed, with its RELEASE to come. */
bool lock_table_awaits_release(const struct lock_table *table, const struct holder_key *key,
			       const struct lock_range *wanted, int64_t now);

/* The owner of `key` has closed a writable descriptor of the file. */
void lock_table_flush(struct lock_table *table, const struct holder_key *key, int64_t now);

void lock_table_release(struct lock_table *table, const void *handle);
void lock_table_clear(struct lock_table *table);
