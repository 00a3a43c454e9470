#include "fs/locks/queue.h"

#include <errno.h>
#include <stdlib.h>

/* The longest cycle of waiters that is looked for; the kernel stops at the same length. */
#define CYCLE_MAX 10

static bool can_deadlock(const struct lock_waiter *waiter)
{
	return waiter->holder->key.family == LOCK_FAMILY_FCNTL &&
	       waiter->deadline == LOCK_NO_DEADLINE;
}

static const struct lock_waiter *wait_of_owner(const struct lock_queue *queue, uint64_t owner)
{
	for (const struct lock_waiter *waiter = queue->first; waiter; waiter = waiter->next)
		if (can_deadlock(waiter) && waiter->holder->key.owner == owner)
			return waiter;
	return NULL;
}

/* The kernel finds no deadlocks among open file description locks, which ours are. */
static bool closes_cycle(const struct lock_queue *queue, const struct lock_table *table,
			 const struct lock_waiter *newcomer)
{
	const struct lock_waiter *waiter = newcomer;

	for (int step = 0; waiter && step < CYCLE_MAX; step++) {
		const struct holder *blocker =
			lock_table_blocker(table, &waiter->holder->key, &waiter->wanted);

		if (!blocker)
			return false;
		if (blocker->key.owner == newcomer->holder->key.owner)
			return true;
		waiter = wait_of_owner(queue, blocker->key.owner);
	}
	return false;
}

int lock_queue_add(struct lock_queue *queue, const struct lock_table *table,
		   const struct lock_waiter *waiter)
{
	struct lock_waiter **link = &queue->first;

	if (can_deadlock(waiter) && closes_cycle(queue, table, waiter))
		return -EDEADLK;
	if (queue->count >= LOCKS_WAITERS_MAX)
		return -ENOLCK;
	while (*link)
		link = &(*link)->next;
	*link = malloc(sizeof(**link));
	if (!*link)
		return -ENOLCK;
	**link = *waiter;
	waiter->holder->waiters++;
	queue->count++;
	return 0;
}

/* A try ends soon by itself, and its caller does not expect EINTR. */
void lock_queue_interrupt(struct lock_queue *queue, const void *context)
{
	for (struct lock_waiter *waiter = queue->first; waiter; waiter = waiter->next)
		if (waiter->caller.context == context && waiter->deadline == LOCK_NO_DEADLINE)
			waiter->interrupted = true;
}

void lock_queue_interrupt_all(struct lock_queue *queue)
{
	for (struct lock_waiter *waiter = queue->first; waiter; waiter = waiter->next)
		waiter->interrupted = true;
}

static int retry(const struct lock_waiter *waiter, const struct lock_table *table, int64_t now)
{
	int result = waiter->interrupted ? -EINTR : holder_set(waiter->holder, &waiter->wanted);

	if (result != -EAGAIN || now >= waiter->deadline)
		return result;
	if (waiter->deadline == LOCK_NO_DEADLINE ||
	    lock_table_awaits_release(table, &waiter->holder->key, &waiter->wanted, now))
		return -EINPROGRESS;
	return -EAGAIN;
}

struct lock_waiter *lock_queue_retry(struct lock_queue *queue, const struct lock_table *table,
				     int64_t now)
{
	struct lock_waiter *finished = NULL;
	struct lock_waiter **link = &queue->first;

	while (*link) {
		struct lock_waiter *waiter = *link;

		waiter->result = retry(waiter, table, now);
		if (waiter->result == -EINPROGRESS) {
			link = &waiter->next;
			continue;
		}
		*link = waiter->next;
		waiter->next = finished;
		finished = waiter;
		waiter->holder->waiters--;
		queue->count--;
	}
	return finished;
}

void lock_waiters_answer(struct lock_waiter *finished)
{
	while (finished) {
		struct lock_waiter *next = finished->next;

		finished->caller.done(finished->caller.context, finished->result);
		free(finished);
		finished = next;
	}
}
