/*
 * A filter for each format of settings. Each prints what settings_judge() lets
 * pass, without comments, and may overwrite the text. -EBADMSG means that the text is not valid,
 * and -ELIBACC that the parser's library is missing.
 */
#pragma once

#include <dlfcn.h>
#include <string.h>

#include "mount-helper/sandbox/formats/judge.h"

#define SETTINGS_BLANKS " \t\r\n"

static inline char *settings_skip_bom(char *text)
{
	static const char bom[] = "\xef\xbb\xbf";

	return strncmp(text, bom, strlen(bom)) == 0 ? text + strlen(bom) : text;
}

int ini_print_public(struct settings_filter *filter, char *text, size_t size);
int maven_print_public(struct settings_filter *filter, char *text, size_t size);
int yaml_print_public(struct settings_filter *filter, char *text, size_t size);
int properties_print_public(struct settings_filter *filter, char *text, size_t size);
int yarnrc_print_public(struct settings_filter *filter, char *text, size_t size);
int script_print_public(struct settings_filter *filter, char *text, size_t size);

/* To link a parser would slow every start, so it is loaded when a file of its format is new. */
#define LIBRARY_FUNCTION(name) __typeof__ (&(name))(name)
#define LIBRARY_FIND(library, table, name)                                                         \
	((*(void **)&(table).name = dlsym(library, #name)) != NULL)
