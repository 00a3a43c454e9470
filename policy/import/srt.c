/* sandbox-runtime: all is readable and nothing writable, but for four lists of paths. */
#include <string.h>

#include "policy/base/path.h"
#include "policy/base/scope.h"
#include "policy/import/formats.h"

struct read_rule {
	const char *source;
	struct glob glob;
	enum verdict verdict;
	size_t narrowness;
	size_t position;
};

struct read_rules {
	struct read_rule *items;
	size_t count;
};

static struct glob read_path(struct sheet *sheet, const char *text)
{
	enum anchor anchor = glob_take_anchor(&text);

	return glob_make(sheet_space(sheet), anchor, glob_from_gitignore(&sheet->pool, text));
}

/* A wildcard may match something narrower than any allowed path, so such a deny comes last. */
static size_t narrowness(struct sheet *sheet, struct glob glob, enum verdict verdict)
{
	if (verdict == VERDICT_DENY && !glob_is_plain(glob))
		return SIZE_MAX;
	return path_depth(glob_folder_path(sheet_space(sheet), glob));
}

static void collect_reads(struct sheet *sheet, const struct texts *paths, enum verdict verdict,
			  struct read_rules *rules)
{
	for (size_t i = 0; i < paths->count && sheet_accepts(sheet, paths->items[i]); i++) {
		struct glob glob = read_path(sheet, paths->items[i]);
		struct read_rule rule = { paths->items[i], glob, verdict,
					  narrowness(sheet, glob, verdict), rules->count };

		(void)pool_append(&sheet->pool, rules, rule);
	}
}

static int by_precedence(const void *left, const void *right)
{
	const struct read_rule *a = left;
	const struct read_rule *b = right;

	if (a->narrowness != b->narrowness)
		return a->narrowness < b->narrowness ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

/* The narrower path wins. Allows are collected last, so that they win a tie. */
static void import_reads(struct sheet *sheet, struct json_object *filesystem)
{
	auto_texts struct texts denied = document_strings(sheet, filesystem, "denyRead");
	auto_texts struct texts allowed = document_strings(sheet, filesystem, "allowRead");
	struct read_rules rules = { 0 };

	collect_reads(sheet, &denied, VERDICT_DENY, &rules);
	collect_reads(sheet, &allowed, VERDICT_ALLOW, &rules);
	if (rules.count > 0)
		qsort(rules.items, rules.count, sizeof(*rules.items), by_precedence);
	for (size_t i = 0; i < rules.count; i++) {
		const struct read_rule *rule = &rules.items[i];

		sheet_rule(sheet, SIDE_READ, rule->verdict, rule->glob, rule->source);
		if (rule->narrowness == SIZE_MAX && allowed.count > 0)
			sheet_note(sheet, "%.100s: has wildcards, so it outranks every allowRead",
				   rule->source);
	}
	if (denied.count > 0)
		sheet_note(sheet, "denyRead also refuses changes, even within allowWrite");
	free(rules.items);
}

static void import_writes(struct sheet *sheet, struct json_object *filesystem, const char *key,
			  enum verdict verdict)
{
	auto_texts struct texts paths = document_strings(sheet, filesystem, key);

	for (size_t i = 0; i < paths.count && sheet_accepts(sheet, paths.items[i]); i++) {
		struct glob glob = read_path(sheet, paths.items[i]);

		if (!glob_is_plain(glob))
			sheet_note(sheet,
				   "%s %.100s: sandbox-runtime skips wildcards here on Linux; "
				   "now they take effect",
				   key, paths.items[i]);
		if (verdict == VERDICT_ALLOW)
			sheet_expose(sheet, SIDE_WRITE, glob, paths.items[i]);
		sheet_rule(sheet, SIDE_WRITE, verdict, glob, paths.items[i]);
	}
}

void import_srt(struct sheet *sheet, struct json_object *root)
{
	static const char *const sections[] = { "$schema", "filesystem", NULL };
	static const char *const lists[] = { "allowRead", "denyRead", "allowWrite", "denyWrite",
					     NULL };
	struct json_object *filesystem =
		document_member(sheet, root, "filesystem", json_type_object);

	if (!filesystem) {
		sheet_fail(sheet, "\"filesystem\" is missing; is this a sandbox-runtime file?");
		return;
	}
	sheet_expose(sheet, SIDE_READ, GLOB_EVERYTHING, "/");
	import_reads(sheet, filesystem);
	sheet_rule(sheet, SIDE_WRITE, VERDICT_DENY, GLOB_EVERYTHING, "*");
	import_writes(sheet, filesystem, "allowWrite", VERDICT_ALLOW);
	import_writes(sheet, filesystem, "denyWrite", VERDICT_DENY);
	document_note_others(sheet, filesystem, "filesystem.", lists);
	document_note_others(sheet, root, "", sections);
}
