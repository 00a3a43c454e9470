/* The list of turns that an undo names, in a timeline with runs before and after it. */
#include <string.h>

#include "mount-helper/restore/timeline.h"
#include "tests/fuzz/target.h"

#define TURN_COUNT 14
#define UNDO_ID 12

struct reverted {
	unsigned parts[TURN_COUNT + 1]; /* by id */
	char *list;                     /* the same, as the next undo would write it */
};

static struct reverted read_list(const char *list)
{
	struct turn_record begin = { .kind = RECORD_BEGIN, .path = "", .text = list };
	struct turn_entry entries[TURN_COUNT];
	struct timeline timeline = { .entries = entries, .count = TURN_COUNT };
	struct reverted reverted = { 0 };

	for (uint64_t id = 1; id <= TURN_COUNT; id++)
		entries[id - 1] = (struct turn_entry){
			.id = id,
			.turn = { .records = &begin, .count = 1 },
			.start.kind = id == UNDO_ID ? TURN_UNDO : TURN_RUN,
		};
	timeline_choose(&timeline, NULL, 0, false);
	for (size_t i = 0; i < TURN_COUNT; i++)
		reverted.parts[i + 1] = entries[i].chosen = entries[i].reverted;
	reverted.list = timeline_reverts(&timeline, false);

	auto_free char *title = entry_title(&entries[UNDO_ID - 1]);

	require(reverted.list && title && strstr(title, "undo") == title);
	return reverted;
}

void target_try(struct input input)
{
	auto_free char *text = input_text(input);
	auto_free char *longer = text_format("1:1 %s", text);

	require(longer);

	const struct reverted first = read_list(text), again = read_list(first.list);
	const struct reverted with_oldest = read_list(longer);

	for (size_t id = 1; id <= TURN_COUNT; id++) {
		require(first.parts[id] <= (id < UNDO_ID ? PART_ALL : 0));
		require(again.parts[id] == first.parts[id]);
		require(with_oldest.parts[id] == (first.parts[id] | (id == 1 ? PART_FILES : 0)));
	}
	free(first.list);
	free(again.list);
	free(with_oldest.list);
}
