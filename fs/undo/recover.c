#include "fs/undo/recover.h"

#include <sys/file.h>

#include "fs/fd.h"
#include "fs/undo/seal.h"

static int close_abandoned(const struct ledger *ledger, uint64_t id)
{
	auto_fd int log_fd = turn_take_over(ledger->store, id, false);

	if (log_fd == -EWOULDBLOCK)
		return 0;

	int result = log_fd < 0 ? log_fd : seal_on_disk(ledger, id, log_fd, TURN_KILLED);

	return result > 0 ? store_shelve_turn(ledger->store, id) : result;
}

int recover(const struct ledger *ledger, const struct voice *voice, struct problem *problem)
{
	auto_ids struct ids open = { 0 };
	int result = ids_list(ledger->store->shelves[SHELF_OPEN], &open);

	(void)voice;
	for (size_t i = 0; result == 0 && i < open.count; i++) {
		result = close_abandoned(ledger, open.items[i]);
		if (result < 0)
			turn_problem(problem, result, open.items[i]);
	}
	return result;
}

static bool any_abandoned(const struct store *store)
{
	auto_ids struct ids open = { 0 };

	if (ids_list(store->shelves[SHELF_OPEN], &open) < 0)
		return false;
	for (size_t i = 0; i < open.count; i++) {
		auto_fd int log_fd = turn_take_over(store, open.items[i], false);

		if (log_fd >= 0)
			return true;
	}
	return false;
}

void recover_if_needed(const struct ledger *ledger, const struct voice *voice)
{
	struct problem problem = { "cannot list the journal's turns" };
	auto_fd int lock_fd =
		any_abandoned(ledger->store) ? store_lock(ledger->store, LOCK_EX) : -1;

	if (lock_fd >= 0 && recover(ledger, voice, &problem) < 0)
		voice->say(voice->context, problem.text);
}
