/* The journal's counters, as 0.1.0's `board` and as `counters`. The next turn can be undone. */
#include <fcntl.h>
#include <string.h>

#include "fs/journal/store.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "tests/fuzz/target.h"

#define BOOT 1

/* In `board`, two counters come before tables that no input is long enough to fill. */
#define FIRST_SIZE 16
#define AFTER_TABLES (32 + 4 * 16384)

static void save_board(struct input input)
{
	const size_t first = input.size < FIRST_SIZE ? input.size : FIRST_SIZE;
	auto_free char *path = path_join(target_folder(), "journal/board");

	input_save((struct input){ input.data, first }, "journal/board");

	auto_fd int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;

	require(pwrite(fd, input.data + first, input.size - first, AFTER_TABLES) >= 0);
}

static uint64_t number_at(struct input input, size_t index)
{
	uint64_t number = 0;

	if (input.size >= (index + 1) * sizeof(number))
		memcpy(&number, input.data + index * sizeof(number), sizeof(number));
	return number;
}

static void check_next_turn(const struct store *store)
{
	auto_ids struct ids listed = { 0 };
	uint64_t id = 0;
	auto_fd int turn = store_add_turn(store, BOOT, &id);
	const uint64_t order = store_next_order(store);

	require(turn >= 0 && id > store->counters->dropped);
	require(ids_list(store->folders[TURNS_OPEN], ".", &listed) == 0 && ids_find(&listed, id));
	require(order > 0 && store_next_order(store) > order);
}

void target_try(struct input input)
{
	auto_store struct store *converted = NULL;
	auto_store struct store *current = NULL;

	target_remove("journal");
	save_board(input);
	require(store_open(target_folder(), NULL, "/w", false, &converted) == 0);
	require(faccessat(converted->fd, "board", F_OK, 0) < 0);

	const struct store_counters *counters = converted->counters;

	require(counters->used == number_at(input, 1) && counters->linked == number_at(input, 3));
	require(counters->order == number_at(input, 0) || number_at(input, 0) > INT64_MAX);
	require(counters->dropped == number_at(input, 2) || number_at(input, 2) > UINT32_MAX);
	check_next_turn(converted);

	target_remove("journal");
	input_save(input, "journal/counters");
	require(store_open(target_folder(), NULL, "/w", false, &current) == 0);
	check_next_turn(current);
}
