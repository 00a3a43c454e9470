/* opencode's rules for one permission, in order, from any of the forms that its file may have. */
#pragma once

#include "policy/import/document.h"

struct opencode_rule {
	const char *pattern;
	enum verdict verdict;
};

/* The last match wins. Only the first rule can match everything. The caller frees `items`. */
struct opencode_list {
	struct opencode_rule *items;
	size_t count;
};

/* "read", "edit" or "external_directory", with opencode's defaults in front. */
struct opencode_list opencode_list_read(struct sheet *sheet, struct json_object *root,
					const char *permission);
