/* What hedgefs knows of development tools: one table, with a row for each place of each tool. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum tool_kind {
	TOOL_SYSTEM,       /* read-only and whole */
	TOOL_PROGRAMS,     /* read-only like a folder on PATH, without its private files */
	TOOL_DATA,         /* the same for public data, or one file; a variable may list several */
	TOOL_VERSION_FILE, /* a name that is looked for in each folder above the workspace */
	TOOL_INSTALLS,     /* programs, to which a run adds privately */
	TOOL_CACHE,        /* read from the host and written privately; may end in a wildcard */
	TOOL_SETTINGS,     /* copied into the private home without its secrets */
};

enum tool_format {
	FORMAT_INI, /* or TOML */
	FORMAT_MAVEN,
	FORMAT_PROPERTIES,
	FORMAT_SCRIPT,
	FORMAT_YAML,
	FORMAT_YARNRC,
};

/* `where` and `packages` are lists, separated by spaces. Those after `where` may be NULL. */
struct tool_row {
	const char *tool;
	enum tool_kind kind;
	const char *where;    /* $VARIABLE/rest and %tool:setting/rest, then its usual place */
	const char *hides;    /* a name at the top of a cache that stays out */
	const char *packages; /* the folders among installs that have rows of their own */
	const char *replaced; /* a pattern for what changes under one name; see outdated.h */
	const char *touched;  /* one for folders that change whenever the tool fetches a package */
	const char *sets;     /* a variable's default, or a line of settings; see tool_default() */
	enum tool_format format; /* of settings */
	bool is_removable; /* a cache whose tool takes a link in its place, and removes that */
};

extern const struct tool_row tool_rows[];
extern const size_t tool_row_count;

/* The value of "$VARIABLE" or of "%tool:setting", or NULL. */
typedef const char *tool_value_fn(void *context, const char *name);

/* The path is `root_length` bytes of `root`, and then `rest_length` bytes of `rest`. */
struct tool_location {
	const char *root, *rest;
	int root_length, rest_length;
	bool is_moved; /* `root` is a variable's value, and any further items of its list follow */
};

/* False if the row has no place here. `home` may be NULL. */
bool tool_locate(const struct tool_row *row, const char *home, tool_value_fn *value_of,
		 void *context, struct tool_location *ret);

/* Allocated, and not yet clean; NULL when memory runs out. */
char *tool_path(const struct tool_location *location);

/* The row's usual place below the home, or NULL. */
const char *tool_usual(const struct tool_row *row);

/* `sets`, with the path of the tool's cache after a final "=". Allocated, or NULL. */
char *tool_default(const struct tool_row *row, const char *cache);

/* Whether a variable or a setting of this name moves a row of this kind. */
bool tools_moved_by(const char *name, enum tool_kind kind);

/* Whether one of the wildcards in such a list matches. */
bool tool_list_has(const char *list, const char *name);

/* Whether a path below the home has the name of a row of settings. */
bool tools_name_settings(const char *path);

/* Marks a copy of settings that no command has changed, as its time of modification. */
#define TOOL_SETTINGS_TIME 1
