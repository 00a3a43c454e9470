/* The requests that wait for a lock, oldest first. The caller synchronises. */
#pragma once

#include "fs/locks/table.h"

/* The deadline of a request that waits for the lock itself, not just for a late RELEASE. */
#define LOCK_NO_DEADLINE INT64_MAX

struct lock_waiter {
	struct lock_waiter *next;
	struct holder *holder;
	struct lock_range wanted;
	struct lock_caller caller;
	int64_t deadline; /* milliseconds */
	bool interrupted;
	int result;
};

struct lock_queue {
	struct lock_waiter *first;
	size_t count;
};

/* Queues a copy of `waiter`; -EDEADLK or -ENOLCK if it may not wait. */
int lock_queue_add(struct lock_queue *queue, const struct lock_table *table,
		   const struct lock_waiter *waiter);

void lock_queue_interrupt(struct lock_queue *queue, const void *context);
void lock_queue_interrupt_all(struct lock_queue *queue);

/* Tries each waiter once, and returns those that are finished, for lock_waiters_answer(). */
struct lock_waiter *lock_queue_retry(struct lock_queue *queue, const struct lock_table *table,
				     int64_t now);

/* Calls `done` for each, and frees them. It needs no synchronising. */
void lock_waiters_answer(struct lock_waiter *finished);
