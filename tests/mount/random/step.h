/* One system call of a random sequence: how to draw it, spell it and make it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "tests/mount/random/dice.h"

enum {
	PLAYERS = 4,
	SLOTS = 4,         /* open files per player */
	STEP_PATH = 32,    /* holds the longest path that is drawn */
	MAX_OFFSET = 9000, /* offsets and sizes straddle pages */
	MAX_SIZE = 5000,
};

/* The fields of a step that a call reads. */
enum field {
	PATH = 1 << 0,
	OTHER_PATH = 1 << 1,
	LINK_TEXT = 1 << 2, /* in `other`; $W and $O stand for absolute paths */
	SLOT = 1 << 3,
	OFFSET = 1 << 4,
	SIZE = 1 << 5,
};

struct step {
	const struct call *call;
	char path[STEP_PATH], other[STEP_PATH];
	unsigned player, slot, offset, size;
	unsigned choice; /* an index into the call's choices */
	bool idle;       /* set by a play that saw the step do nothing, to speed up shrinking */
};

struct choice {
	const char *name; /* NULL ends a list */
	int value;
};

/* What a call gave back. It holds nothing that differs between two plain directories. */
struct outcome {
	int error;
	size_t size;
	char data[4 * MAX_OFFSET];
};

/* Whoever makes the calls. Paths are relative to the current directory. */
struct player {
	const struct fixture *fixture;
	int slots[SLOTS];
};

struct call {
	const char *name;
	unsigned weight, fields;
	const struct choice *choices;
	long (*make)(struct player *player, const struct step *step, struct outcome *outcome);
};

extern const struct call calls[];
extern const size_t call_count;

struct player player_new(const struct fixture *fixture);
void player_close(struct player *player);
void player_make(struct player *player, const struct step *step, struct outcome *ret);

/*
 * Paths are made of the folders a, b and the files f, g, k, though any name can become anything.
 * A link text has at most two leading "../", then plain names.
 */
struct step step_draw(struct dice *dice);

/* A step is one line: "2 rename a/f b exchange", by player 2. */
void step_print(FILE *out, const struct step *step);
bool step_parse(char *line, struct step *ret);
