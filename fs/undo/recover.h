/* Finishing what a killed process left in the journal. */
#pragma once

#include "fs/undo/store.h"
#include "fs/undo/voice.h"
#include "policy/base/problem.h"

/* Closes the turns that lost their writer, as things stand now. Hold the exclusive lock. */
int recover(const struct ledger *ledger, const struct voice *voice, struct problem *problem);

/* The same if any turn needs it, taking the lock itself. Trouble is only told. */
void recover_if_needed(const struct ledger *ledger, const struct voice *voice);
