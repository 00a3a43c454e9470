/* opencode's patterns: "*" and "?" match a slash too, and a pattern must match the whole path. */
#pragma once

#include "policy/import/sheet.h"

/* Each wildcard that may or may not be a slash doubles the rules that a pattern takes. */
#define CROSSING_CHOICES_MAX 4

/* hedgefs globs that together match the same paths, and also all beneath those. */
struct crossing {
	struct glob globs[2 << CROSSING_CHOICES_MAX];
	size_t count;
	bool open_ended; /* it ends with "*", so the original matches all beneath too */
	bool absolute;
	bool unclean;      /* it has an empty, "." or ".." component, and is read as it was meant */
	bool partial;      /* the globs match only some of the paths, */
	struct glob wider; /* and this one matches all of them, and more */
};

/* False if the text is faulty, which is then the sheet's fault. */
bool crossing_read(struct sheet *sheet, const char *source, struct crossing *ret);
