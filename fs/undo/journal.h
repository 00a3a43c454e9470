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

/* Carries the journal's own state from before a change to after it. */
struct journal_step {
	uint64_t token;
};

struct journal_step journal_before(struct journal *journal, const struct backing *backing,
				   const struct policy *policy, const struct change *change);

/* `result` is the change's 0 or -errno. */
void journal_after(struct journal *journal, struct journal_step step, const struct change *change,
		   int result);

/*
 * One atomic load. An open file passes the gate again, as CHANGE_WRITE, at its first write after
 * this number has changed or after any rename; its other writes are not announced.
 */
uint32_t journal_epoch(const struct journal *journal);
