/*
 * Reading git's index, for the names in it. git checks a name when it adds an entry, and never
 * when it reads one back.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* An index is judged in memory. This is about ten million entries. */
#define GIT_INDEX_MAX ((size_t)1 << 30)

/* Tells whether the host may have this path, which is a slash and one component. */
struct git_index_host {
	bool (*has)(const void *context, const char *path);
	const void *context;
};

/*
 * Whether no git, with either hash, reads from these bytes a name that leaves the checkout or
 * enters a .git. They may stop anywhere, as a copy under way does. What lacks the signature is
 * safe.
 */
bool git_index_is_safe(const void *data, size_t size, const struct git_index_host *host);
