/* The turn that is being written: its log, its blobs and its share of the limit. Thread-safe. */
#pragma once

#include "fs/undo/record.h"
#include "fs/undo/store.h"

struct draft;

struct draft_title {
	enum turn_kind kind;
	const char *command;
	const char *reverts; /* "ID:PARTS ID:PARTS", or NULL */
};

/* Hold the journal's lock. The ledger is copied, and what it points to stays borrowed. */
int draft_begin(const struct ledger *ledger, const struct draft_title *title, struct draft **ret);

uint64_t draft_id(const struct draft *draft);
int draft_folder(const struct draft *draft);
uint64_t draft_new_blob(struct draft *draft);

/* Gives the record its order and appends it, with one write(2) and no sync. */
int draft_append(struct draft *draft, struct record *record);

/* Accounts for bytes about to be stored, and drops old turns for them. -EFBIG past the limit. */
int draft_reserve(struct draft *draft, uint64_t bytes, uint64_t limit);

/* Marks the turn for good, also on a full disk. */
void draft_mark_incomplete(struct draft *draft);

/* Seals the turn, moves it to the closed shelf if `shelve`, and frees. Returns as seal_on_disk().
 */
int draft_finish(struct draft *draft, unsigned flags, bool shelve);
