/* How the journal's longer jobs talk to a person. */
#pragma once

#include <stddef.h>

struct voice {
	void (*say)(void *context, const char *text);               /* one raw line */
	void (*progress)(void *context, size_t done, size_t total); /* may be NULL */
	void *context;
};
