/*
 * Saving one path, once in a turn. The saver remembers what it has saved; forgetting is always
 * safe, and costs only a second copy. Any thread may call it, but a move must run alone.
 */
#pragma once

#include "fs/undo/draft.h"

struct saver;

enum keeping {
	KEEP_METADATA,
	KEEP_ALL,
	KEEP_REMOVED,   /* a closed file is about to lose its name: its inode will do as the blob */
	KEEP_STRUCTURE, /* a directory is about to come or go: that is recorded every time */
};

/*
 * A record that is true only if the change succeeds. Others who want its path wait until
 * saver_settle(). It starts zeroed, and must stay at its address until then.
 */
struct claim {
	struct claim *next;
	const char *path;
	uint64_t order, blob;
	bool lost; /* the record says that the path could not be saved */
};

/* Hold the journal's lock. The ledger and the draft are borrowed. */
int saver_new(const struct ledger *ledger, struct draft *draft, struct saver **ret);
void saver_free(struct saver *saver); /* takes NULL */

/*
 * Paths are absolute and in the workspace. With a `claim`, the path must live until that is
 * settled. A path that could not be saved is recorded as lost, and gives the error.
 */
int saver_save(struct saver *saver, const char *path, enum keeping keeping, uint64_t limit,
	       struct claim *claim);
void saver_settle(struct saver *saver, struct claim *claim, bool happened);

/* Whether all of the path's old state is in the log. */
bool saver_has(struct saver *saver, const char *path);

void saver_forget(struct saver *saver, const char *path);

/* Follows a rename that was recorded as a move and has happened. */
void saver_moved(struct saver *saver, const char *from, const char *to, bool exchange,
		 bool directory);

/* Records a path outside the workspace, once. */
int saver_list_outside(struct saver *saver, const char *path);
