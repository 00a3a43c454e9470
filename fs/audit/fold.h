/* Folds repeats of a refusal into one later line with a count. The caller serialises calls. */
#pragma once

#include "fs/audit/record.h"

/* A refusal's repeats are gathered for this long after its line. */
#define FOLD_MILLISECONDS 2000

/* Distinct refusals remembered at once. Further ones are logged unfolded. */
#define FOLD_SLOTS 32

struct fold_slot {
	char *key;                  /* NULL while the slot is free */
	struct json_object *latest; /* the last repeat; NULL if there was none */
	int64_t repeats;
	int64_t until;
};

/* Starts zeroed. */
struct fold {
	struct fold_slot slots[FOLD_SLOTS];
};

/* Returns true if the refusal repeats a recent one: the fold has then taken a reference to `line`.
 */
bool fold_absorb(struct fold *fold, const struct record *record, struct json_object *line,
		 int64_t now);

/* When fold_release() will next have a line. */
int64_t fold_deadline(const struct fold *fold);

/*
 * Hands over one line whose time is up, or returns NULL. Called with DEADLINE_NEVER until it
 * returns NULL, it leaves the fold empty.
 */
struct json_object *fold_release(struct fold *fold, int64_t now);
