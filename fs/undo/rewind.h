/* Reading turns backwards into an image, and finding what stands in the way. It changes nothing. */
#pragma once

#include "fs/undo/image.h"
#include "fs/undo/overlaps.h"

enum role {
	ROLE_REWOUND,
	ROLE_STAYS,  /* it ran at the same time as a rewound turn, and is to stay */
	ROLE_UNDONE, /* it ran at the same time, and has been undone */
};

struct strand {
	const struct turn *turn; /* loaded whole, and sealed */
	enum role role;
	unsigned parts;
	uint64_t after; /* records up to this order are left out */
};

enum conflict_cause {
	CONFLICT_WITHDRAWN,
	CONFLICT_CHANGED,
	CONFLICT_REMOVED,
	CONFLICT_CREATED,
	CONFLICT_LINK,       /* it has become one */
	CONFLICT_NO_PARENT,  /* it is no longer a directory, and something belongs in it */
	CONFLICT_OVERLAP,    /* `turn` changed it too */
	CONFLICT_STALE_COPY, /* the saved file was written after it was removed */
};

struct conflict {
	enum conflict_cause cause;
	char *path; /* relative */
	uint64_t turn;
};

struct rewind {
	struct image image;
	const struct ledger *ledger; /* that holds the turns; its workspace may not be the root */
	/* A file whose ctime is later than this was touched by no turn. 0 ignores ctimes. */
	uint64_t quiet_since;
	/* Whether [undo] skip covers an absolute path in the ledger's workspace. May be NULL. */
	bool (*skips)(void *context, const char *path);
	void *skips_context;
	struct bytes conflicts;   /* of struct conflict */
	struct overlaps overlaps; /* what the turns that stay did after the record at hand */
};

#define auto_rewind __attribute__((cleanup(rewind_clear)))

/* Starts the image, and takes it back to before the strands, as if every conflict were forced. */
int rewind_replay(struct rewind *rewind, const struct strand *strands, size_t count);

/*
 * Completes the image for restoring: lists the directories that must go, and checks each blob that
 * is needed. Gives -EBADMSG for a damaged one.
 */
int rewind_complete(struct rewind *rewind);

int rewind_add_conflict(struct rewind *rewind, enum conflict_cause cause,
			const struct pathnode *node, uint64_t turn);

/* The conflicts, withdrawn ones among them. */
size_t rewind_conflicts(const struct rewind *rewind, const struct conflict **ret);

void rewind_clear(struct rewind *rewind);
