/* What each kind of change must leave in the turn. Both the daemon and the restorer record so. */
#pragma once

#include "fs/change.h"
#include "fs/undo/saver.h"
#include "policy/policy.h"

struct recorder {
	struct ledger ledger;
	struct draft *draft; /* NULL while no turn is open */
	struct saver *saver;
};

/* One change between recorder_before() and recorder_after(). It must stay at its address. */
struct recording {
	const struct policy *policy; /* NULL skips nothing and sets no limit */
	struct claim claim;
	uint64_t move_order;
	bool moves_directory, crosses;
	/* For the daemon to keep until it knows whether the change happened. */
	int error;
	uint64_t hidden_twin; /* the file's inode, if it has a name in a closed directory */
};

/* Hold the journal's lock. The recorder's ledger is set, and it stays at its address. */
int recorder_begin(struct recorder *recorder, const struct draft_title *title);

/* As draft_finish(). */
int recorder_finish(struct recorder *recorder, unsigned flags, bool shelve);

/* Whether the change would be recorded at all. */
bool recorder_wants(const char *workspace, const struct policy *policy,
		    const struct change *change);

/* An error means that the turn is incomplete if the change goes ahead. */
int recorder_before(struct recorder *recorder, struct recording *recording,
		    const struct change *change);
void recorder_after(struct recorder *recorder, struct recording *recording,
		    const struct change *change, bool happened);
