/* Ending a turn: its trailer says what it left at each path that it touched. */
#pragma once

#include "fs/journal/turn.h"

/* Ends a turn in memory, as things stand now. `flags` is a set of enum turn_flag. */
int trailer_add(const struct store *store, struct turn *turn, unsigned flags);

/* Whether an ended turn changed nothing, and so is not worth keeping. */
bool trailer_is_empty(const struct turn *turn);

enum trailer_extent {
	TRAILER_NONE, /* the turn changed nothing, and has been dropped */
	TRAILER_WHOLE,
	TRAILER_PARTIAL, /* some path could not be seen */
};

/*
 * Ends an open turn on disk, unless it has ended. `log_fd` is its locked log. Returns an enum
 * trailer_extent, and the totals of a turn that stays.
 */
int trailer_write(const struct store *store, uint64_t id, int log_fd, unsigned flags,
		  struct turn_totals *ret);
