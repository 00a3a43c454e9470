/* One turn, read back from its folder. */
#pragma once

#include "fs/journal/store.h"

/* A log is read whole, so its writer stops here. It is room for some five million paths. */
#define LOG_SIZE_MAX ((uint64_t)1 << 30)

/* A writer sets this mode bit on its log at the first loss, since a full disk takes no record. */
#define LOG_INCOMPLETE_BIT S_IXUSR

struct turn {
	uint64_t id;
	enum turn_folder folder;
	struct bytes log; /* up to the last record that counts; records point into it */
	struct turn_record *records;
	size_t count;
	bool marked_incomplete; /* by LOG_INCOMPLETE_BIT */
	bool has_unseen;        /* trailer_add() could not look at a path that it changed */
};

#define auto_turn __attribute__((cleanup(turn_clear)))

/*
 * Both give -ENOENT for a folder that holds no turn, -EBADMSG for damage, and -EPROTONOSUPPORT for
 * a later release's format. An open turn's log may end anywhere. turn_skim() reads only the BEGIN
 * and END of a closed turn.
 */
int turn_load(const struct store *store, enum turn_folder folder, uint64_t id, struct turn *ret);
int turn_skim(const struct store *store, uint64_t id, struct turn *ret);

/* Adds encoded records in memory. */
int turn_extend(struct turn *turn, const struct bytes *more);

/* Returns the descriptor of an open turn's log, locked; -EWOULDBLOCK while its writer lives. */
int turn_take_over(const struct store *store, uint64_t id);

void turn_clear(struct turn *turn);

static inline const struct turn_record *turn_begin(const struct turn *turn)
{
	return &turn->records[0];
}

/* NULL until the turn has ended. */
static inline const struct turn_record *turn_end(const struct turn *turn)
{
	const struct turn_record *last = &turn->records[turn->count - 1];

	return last->kind == RECORD_END ? last : NULL;
}
