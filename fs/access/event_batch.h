/*
 * The inotify events of one read. All of them happened before any is looked at, so one look at a
 * name serves every event about it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/inotify.h>

#define EVENT_BATCH_BYTES 65536

/* What an event tells that no earlier one of its batch has. In doubt each is true. */
struct event_news {
	bool of_name;    /* that something has happened to its name */
	bool of_change;  /* what has, since the name last came or went */
	bool of_listing; /* that its directory has other names */
};

struct event_mention {
	const char *name; /* NULL while the slot is free; empty for the listing */
	int watch;
	uint32_t mask;
};

struct event_batch {
	_Alignas(struct inotify_event) char events[EVENT_BATCH_BYTES];
	size_t size, next;
	struct event_mention mentions[256]; /* one takes the place of another */
};

/* Returns how many bytes of events it took. */
int event_batch_read(int inotify_fd, struct event_batch *ret);

/* NULL after the last. */
const struct inotify_event *event_batch_next(struct event_batch *batch, struct event_news *ret);
