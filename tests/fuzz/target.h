/* What a fuzz target defines, and what the targets share. docs/testing.md describes them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "policy/util/list.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* Any bytes. They have no final NUL, so that reading past them is seen. */
struct input {
	const char *data;
	size_t size;
};

/* Each target defines this. It returns only if its properties hold. */
void target_try(struct input input);

/* Runs the target; libFuzzer and the replay both enter here. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(property) ((property) ? (void)0 : target_fail(__FILE__, __LINE__, #property))

_Noreturn void target_fail(const char *file, int line, const char *property);

/*
 * Declares stand_in_NAME(), which other files then call in the place of NAME(). meson.build must
 * list it.
 */
#define STAND_IN(name) __typeof__(name) stand_in_##name __asm__("__wrap_" #name)

/* Takes the part before the first `separator`, or all, and leaves the rest in *input. */
struct input input_take(struct input *input, const char *separator);

/* An allocated copy, up to the first NUL. */
char *input_text(struct input input);

/* Appends each line, up to its first NUL. Returns an allocated array of them that ends with NULL.
 */
char **input_lines(struct input input, struct list *ret);

bool input_holds(struct input input, const char *part);

/* A descriptor that reads as the input. */
int input_open(struct input input);

/* The real path of a folder that is empty at first, and is removed when the process exits. */
const char *target_folder(void);

/* Writes the input to this relative path in that folder, with the folders on the way. */
void input_save(struct input input, const char *name);

/* Removes that relative path with all below it, if it is there. */
void target_remove(const char *name);

/* Makes that folder the checkout of a repository with nothing in it. */
void target_make_repository(void);

/* A secret that only its name gives away. */
#define PLANTED "planted"

/* Either may be NULL. */
bool same_text(const char *one, const char *other);

/* Whether it is valid UTF-8, with nothing that steers a terminal but a final newline. */
bool is_inert_line(const char *line);

/* Whether it is "", or names joined by single slashes, none of them "." or "..". */
bool is_clean_relative(const char *path);
