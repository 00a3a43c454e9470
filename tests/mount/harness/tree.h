/* A directory tree as text, so that two states compare with strcmp(). */
#pragma once

#include "tests/mount/harness/check.h"

enum tree_detail {
	TREE_CONTENT, /* names, types, modes, owners, content, link texts and xattrs */
	TREE_EXACT,   /* also inode numbers, link counts and modification times */
};

/* Allocated; a line per entry, sorted. It follows no link. `path` may name a single file. */
char *tree_describe(const char *path, enum tree_detail detail);

/* Shows the first lines that differ. */
#define assert_same_tree(before, after) tree_check(HERE, (before), (after))
void tree_check(struct place place, const char *before, const char *after);
