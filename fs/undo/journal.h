/*
 * Recording a turn. The gate calls this around every change, from several threads at once; a
 * rename runs alone. Trouble in the journal never stops a change. A NULL journal records nothing.
 */
#pragma once

#include <stdint.h>

#include "fs/backing/backing.h"
#include "fs/change.h"
#include "policy/policy.h"

struct journal;

/* The strings are copied. */
struct journal_config {
	const char *workspace;
	const char *state_dir; /* the journal is a folder in it */
	char *const *command;  /* of a `run`, ending with NULL; NULL for a mount */
	/* Told at once, and once in a turn, that the turn cannot be saved whole. The text is raw.
	 */
	void (*warn)(void *context, const char *text);
	void *warn_context;
};

/* Touches no file and starts no thread before the first change. */
int journal_new(const struct journal_config *config, struct journal **ret);

/*
 * Ends the turn. No change may be under way, and the backing that the journal was given must
 * still exist. Takes NULL.
 */
void journal_free(struct journal *journal);

/* Carries the journal's own state from before a change to after it. */
struct journal_step {
	struct recording *recording;
};

/* How many turns have begun. Read it before a change is surveyed and judged. */
uint32_t journal_turns(const struct journal *journal);

/*
 * An undo may rearrange the tree between two turns, and the next one waits for it here. So if
 * journal_turns() is no longer `turns`, the step is empty, and the change must be judged again.
 */
struct journal_step journal_before(struct journal *journal, const struct backing *backing,
				   const struct policy *policy, const struct change *change,
				   uint32_t turns);

/* `result` is the change's 0 or -errno. */
void journal_after(struct journal *journal, struct journal_step step, const struct change *change,
		   int result);

/*
 * One atomic load. An open file passes the gate again, as CHANGE_WRITE, at its first write after
 * this number has changed or after any rename; its other writes are not announced.
 */
uint32_t journal_epoch(const struct journal *journal);
