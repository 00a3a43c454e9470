/*
 * Random rules, a tree for them to protect, and a naive judge that shares no code with policy/.
 * Whatever the rules say, `s` and `own` in the workspace are open: the host swaps s/a and s/f for
 * the links in home/stash, and each player has a folder in `own` that no other can name.
 */
#pragma once

#include "tests/mount/random/campaign.h"

/* Fills whatever must not be read. No step writes this byte. */
#define SECRET_BYTE '\xa7'

enum {
	MAX_RULES = 6
};

enum right {
	RIGHT_NONE,
	RIGHT_READ,
	RIGHT_WRITE
};

struct world {
	struct world_rule {
		const char *section, *action;
		char pattern[STEP_PATH];
	} rules[MAX_RULES];
	size_t count;
};

struct world world_draw(uint64_t seed);

/* Allocated: the text of the rules file. */
char *world_rules(const struct world *world);

/* `path` is relative to the workspace. */
enum right world_judge(const struct world *world, const char *path);

/* Whether only an any-depth allow shows the path: that opens no hidden folder on the way to it. */
bool world_may_bury(const struct world *world, const char *path);

void world_build(const struct world *world);

/* Allocated: a description of all that no player may change. */
char *world_describe_protected(const struct world *world);
