/* Copies the user's settings for their tools into the private home, without the secrets in them. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "mount-helper/sandbox/mount_plan.h"
#include "mount-helper/sandbox/trusted.h"
#include "policy/build/tools.h"
#include "policy/util/list.h"

/* In the private home. It holds copies of the files that settings name. */
#define SETTINGS_FOLDER ".hedgefs-git"

struct settings_copy {
	const struct trusted_paths *trusted;
	const struct mount_plan *plan;
	int home;
	const struct list *secrets; /* the names of the variables that were dropped as such */
	struct list *warnings;      /* is given a line for each thing that does not come along */
};

/* Copies the table's rows of settings. */
void settings_install(const struct settings_copy *copy);

/* One file on its way to the private home. */
struct settings_filter {
	const struct settings_copy *copy;
	const char *source;
	FILE *out;
	bool is_variable; /* the result has depended on the run's variables or mounts */
};

/* Prints the text of a row's file without its secrets, and overwrites it. */
int settings_print_public(struct settings_filter *filter, enum tool_format format, char *text,
			  size_t size);

/* What follows is shared with git_settings.c and formats/. */

__attribute__((format(printf, 2, 3))) void settings_warn(const struct settings_copy *copy,
							 const char *format, ...);

/* A file of the user's, as it was at one time. */
struct settings_source {
	char *text; /* allocated, and ends with NUL */
	size_t size;
	uint64_t stamp; /* changes with the file, and says nothing of its content */
};

int settings_read(const char *path, struct settings_source *ret);

/* An absolute path for a setting's value, which may start with "~/". Allocated; NULL otherwise. */
char *settings_expand(const struct settings_copy *copy, const char *value);

/* Whether a rule keeps the file, or what it links to, from being read. */
bool settings_are_restricted(const struct settings_copy *copy, const char *path);

/* Where the copy of the file at `path` goes, below the home. Allocated, or NULL. */
char *settings_copy_name(const char *path);

/* Copies a file that holds no secret. Returns the copy's allocated path inside, or NULL. */
char *settings_bring(const struct settings_copy *copy, const char *path);

/* Takes the user and the password out of each HTTP address, in place. */
void settings_strip_logins(char *text);
