#include "fs/access/event_batch.h"

#include <string.h>
#include <unistd.h>

#include "policy/util/scope.h"
#include "policy/util/text.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)

int event_batch_read(int inotify_fd, struct event_batch *ret)
{
	const ssize_t size = read(inotify_fd, ret->events, sizeof(ret->events));

	ret->size = size > 0 ? (size_t)size : 0;
	ret->next = 0;
	memset(ret->mentions, 0, sizeof(ret->mentions));
	return (int)ret->size;
}

/* Notes an event, and returns the mask of those before it since the name last came or went. */
static uint32_t mention(struct event_batch *batch, const struct inotify_event *event,
			const char *name)
{
	const uint64_t hash = text_hash(name, 0) + (uint64_t)event->wd;
	struct event_mention *slot = &batch->mentions[hash % LENGTH(batch->mentions)];
	const bool known = slot->name && slot->watch == event->wd && strcmp(slot->name, name) == 0;
	const uint32_t earlier = known ? slot->mask : 0;

	*slot = (struct event_mention){ name, event->wd, event->mask };
	if (!(event->mask & NAME_EVENTS))
		slot->mask |= earlier;
	return earlier;
}

const struct inotify_event *event_batch_next(struct event_batch *batch, struct event_news *ret)
{
	if (batch->next >= batch->size)
		return NULL;

	const struct inotify_event *event = (const void *)(batch->events + batch->next);
	const uint32_t earlier = event->len > 0 ? mention(batch, event, event->name) : 0;
	const bool comes_or_goes = event->mask & NAME_EVENTS;

	batch->next += sizeof(*event) + event->len;
	*ret = (struct event_news){
		.of_name = !earlier,
		.of_change = comes_or_goes || (event->mask & ~earlier),
		.of_listing =
			(event->mask & IN_IGNORED) || (comes_or_goes && !mention(batch, event, "")),
	};
	return event;
}
