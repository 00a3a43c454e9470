#include "fs/locks/ranges.h"

#include <errno.h>
#include <stdlib.h>

static bool overlap(const struct lock_range *a, const struct lock_range *b)
{
	return a->first <= b->last && b->first <= a->last;
}

static bool can_merge(const struct lock_range *a, const struct lock_range *b)
{
	return a->type == b->type && a->handle == b->handle && a->first - 1 <= b->last &&
	       b->first - 1 <= a->last;
}

/* Appends the parts of `range` that lie before and after `hole`. */
static void append_around(struct lock_ranges *list, const struct lock_range *range,
			  const struct lock_range *hole)
{
	if (range->first < hole->first) {
		struct lock_range *before = &list->items[list->count++];

		*before = *range;
		if (before->last >= hole->first)
			before->last = hole->first - 1;
	}
	if (range->last > hole->last) {
		struct lock_range *after = &list->items[list->count++];

		*after = *range;
		if (after->first <= hole->last)
			after->first = hole->last + 1;
	}
}

int lock_ranges_with(const struct lock_ranges *ranges, const struct lock_range *change,
		     struct lock_ranges *ret)
{
	/* A change splits one range at most, and adds itself. */
	struct lock_ranges list = { .items = calloc(ranges->count + 2, sizeof(*list.items)) };
	struct lock_range merged = *change;

	if (!list.items)
		return -ENOLCK;
	for (size_t i = 0; i < ranges->count; i++) {
		const struct lock_range *range = &ranges->items[i];

		if (can_merge(range, change)) {
			merged.first = range->first < merged.first ? range->first : merged.first;
			merged.last = range->last > merged.last ? range->last : merged.last;
		} else {
			append_around(&list, range, change);
		}
	}
	if (change->type != F_UNLCK)
		list.items[list.count++] = merged;
	if (list.count > LOCK_RANGES_MAX) {
		lock_ranges_clear(&list);
		return -ENOLCK;
	}
	*ret = list;
	return 0;
}

void lock_ranges_clear(struct lock_ranges *ranges)
{
	free(ranges->items);
	*ranges = (struct lock_ranges){ 0 };
}

const struct lock_range *lock_ranges_conflict(const struct lock_ranges *ranges,
					      const struct lock_range *wanted)
{
	for (size_t i = 0; i < ranges->count; i++) {
		const struct lock_range *range = &ranges->items[i];

		if (overlap(range, wanted) && (range->type == F_WRLCK || wanted->type == F_WRLCK))
			return range;
	}
	return NULL;
}

struct flock lock_range_to_flock(const struct lock_range *range)
{
	return (struct flock){
		.l_type = range->type,
		.l_whence = SEEK_SET,
		.l_start = range->first,
		.l_len = range->last == INT64_MAX ? 0 : range->last - range->first + 1,
	};
}
