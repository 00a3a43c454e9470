/* Rules name real files, so the links in a pattern's literal part are followed when rules load. */
#pragma once

#include "policy/assemble/assembly.h"

/* As many as the kernel follows in one path. */
enum {
	MAX_HOPS = 40
};

/* The links met while resolving a path. Its strings live in the pool. */
struct trail {
	struct hop {
		const char *link; /* only its last component is a link */
		const char *path; /* the whole path, with that link replaced */
	} hops[MAX_HOPS];
	size_t count;
	bool exists;     /* the end does */
	const char *end; /* the real path, or the last spelling if that cannot be found */
};

/* A pooled, clean spelling; links are resolved only if there is a "..". NULL if there is none. */
const char *links_clean(struct builder *builder, const char *path);

void links_trace(struct builder *builder, const char *path, struct trail *ret);

/* The first link of the trail that the fence would let a program make, or NULL. */
const char *links_plantable(struct builder *builder, const struct trail *trail);

/*
 * Makes a restriction cover each spelling of its pattern. Returns what its literal part leads to,
 * or NULL if that does not exist or is spared.
 */
const char *links_cover(struct builder *builder, clause_id clause);

/* Makes a protection cover where `link` leads, if it is a link and is not excepted. */
void links_cover_target(struct builder *builder, clause_id protection, const char *link);

/* Makes a protection cover the targets of the links that lie beneath `place`. */
void links_cover_beneath(struct builder *builder, clause_id protection, const char *place);

/* Carries a widening clause to its target, but through no link that a program could have made. */
void links_widen(struct builder *builder, clause_id clause);
