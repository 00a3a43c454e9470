/*
 * Saving one path, once in a turn. The keeper remembers what it has saved; forgetting is always
 * safe, and costs only a second copy. Any thread may call it, but a move must run alone.
 */
#pragma once

#include "fs/undo/draft.h"

struct keeper;

enum keeping {
	KEEP_METADATA,
	KEEP_ALL,
	KEEP_REMOVED,   /* a closed file is about to lose its name: its inode will do as the blob */
	KEEP_STRUCTURE, /* a directory is about to come or go: that is recorded every time */
};

/*
 * A record that is true only if the change succeeds. Others who want its path wait until
 * keeper_settle(). It starts zeroed, and must stay at its address until then.
 */
struct claim {
	struct claim *next;
	const char *path;
	uint64_t order, blob;
};

/* Hold the journal's lock. The ledger and the draft are borrowed. */
int keeper_new(const struct ledger *ledger, struct draft *draft, struct keeper **ret);
void keeper_free(struct keeper *keeper); /* takes NULL */

/*
 * Paths are absolute and in the workspace. With a `claim`, the path must live until that is
 * settled. A path that could not be saved is recorded as lost, and gives the error.
 */
int keeper_save(struct keeper *keeper, const char *path, enum keeping keeping, uint64_t limit,
		struct claim *claim);
void keeper_settle(struct keeper *keeper, struct claim *claim, bool happened);

/* Whether all of the path's old state is in the log. */
bool keeper_has(struct keeper *keeper, const char *path);

void keeper_forget(struct keeper *keeper, const char *path);

/* Follows a rename that was recorded as a move and has happened. */
void keeper_moved(struct keeper *keeper, const char *from, const char *to, bool exchange,
		  bool directory);

/* Records a path outside the workspace, once. */
int keeper_list_outside(struct keeper *keeper, const char *path);
