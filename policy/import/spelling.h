/*
 * Lines of a rules file. Each is read back by the rules' own reader before it is used, so no string
 * from outside can become anything but the one value that it is.
 */
#pragma once

#include "policy/import/glob.h"

/* "key = pattern", or NULL if a rules file cannot hold the pattern. */
const char *spell_rule(struct glob_space space, const char *key, struct glob glob);

/* "key = path" for the glob's folder, or NULL likewise. */
const char *spell_folder(struct glob_space space, const char *key, struct glob glob);

/* A pattern that covers all that `glob` does, and that spell_rule() can write. */
struct glob spell_wider(struct glob_space space, struct glob glob);

/* Any text as comment lines, each with its newline. */
const char *spell_comment(struct pool *pool, const char *text);
