/* The matcher against a naive reference, and the sharing of cursors. */
#include <fnmatch.h>
#include <pthread.h>

#include "tests/unit/policy/world.h"

enum {
	RULESETS = 1500,
	PATHS = 60,
	MAX_RULES = 10,
	MAX_DEPTH = 8
};

/* The workspace is /a/b, /c is writable and /ab is read-only: names that patterns use too. */
static const char *const names[] = { "a", "b", "c", "ab", ".a" };
static const char *const globs[] = { "a",  "b", "c",  "ab", ".a",   "*",
				     "**", "?", "a*", "*b", "[ac]", "[!a]*" };
static const char *const sections[] = { "read", "modify", "create", "unlink", "write" };
static const enum verdict verdicts[] = { VERDICT_ALLOW, VERDICT_ASK, VERDICT_DENY, VERDICT_HIDE };

enum anchor {
	ABSOLUTE,
	RELATIVE,
	ANYWHERE
};

struct names {
	const char *items[MAX_DEPTH + 1]; /* ends with NULL */
};

struct naive_rule {
	size_t section;
	enum verdict verdict;
	enum anchor anchor;
	struct names pattern;
	bool untrusted;
};

struct ruleset {
	struct naive_rule rules[MAX_RULES];
	size_t count;
};

static size_t below(unsigned *seed, size_t bound)
{
	return (size_t)rand_r(seed) % bound;
}

static bool covers(const char *const *pattern, const char *const *path)
{
	if (!*pattern)
		return true;
	if (strcmp(*pattern, "**") == 0)
		return covers(pattern + 1, path) || (*path && covers(pattern, path + 1));
	return *path && fnmatch(*pattern, *path, 0) == 0 && covers(pattern + 1, path + 1);
}

static bool under(const char *const *path, const char *first, const char *second)
{
	return covers((const char *const[]){ first, second, NULL }, path);
}

static bool naive_matches(const struct naive_rule *rule, const char *const *path)
{
	bool inside = under(path, "a", "b");

	if (rule->anchor == ABSOLUTE)
		return covers(rule->pattern.items, path);
	if (inside)
		path += 2;
	if (rule->anchor == RELATIVE)
		return inside && covers(rule->pattern.items, path);
	for (; !covers(rule->pattern.items, path); path++)
		if (!*path)
			return false;
	return true;
}

static enum verdict last_match(const struct ruleset *set, const char *const *path, enum op op,
			       bool with_untrusted)
{
	enum verdict verdict = VERDICT_ALLOW;

	if (op != OP_READ && under(path, "ab", NULL))
		return VERDICT_READ_ONLY;
	for (const struct naive_rule *rule = set->rules; rule < set->rules + set->count; rule++)
		if ((rule->section == op || (rule->section == 4 && op != OP_READ)) &&
		    (with_untrusted || !rule->untrusted) && naive_matches(rule, path))
			verdict = rule->verdict;
	return verdict;
}

static enum verdict naive_verdict(const struct ruleset *set, const char *const *path, enum op op)
{
	enum verdict strictest = VERDICT_ALLOW;

	if (!under(path, "a", "b") && !under(path, "c", NULL) && !under(path, "ab", NULL))
		return op != OP_READ && !path[1] && under(path, "a", NULL) ? VERDICT_READ_ONLY
									   : VERDICT_HIDE;
	for (int i = 0; i < 4; i++) {
		enum verdict verdict = last_match(set, path, i / 2 ? op : OP_READ, i % 2);

		strictest = verdict > strictest ? verdict : strictest;
	}
	return strictest;
}

static void write_rule(FILE *file, const struct naive_rule *rule, unsigned *seed)
{
	const char *const *pattern = rule->pattern.items;
	const char *start = rule->anchor == ABSOLUTE ? "/" : "";

	if (rule->anchor == RELATIVE &&
	    (!pattern[1] || strcmp(pattern[0], "**") == 0 || below(seed, 2)))
		start = "./";
	if (rule->anchor == ANYWHERE && (pattern[1] || below(seed, 2)))
		start = "**/";
	fprintf(file, "[%s]\n%s = %s", sections[rule->section], verdict_name(rule->verdict), start);
	for (; *pattern; pattern++)
		fprintf(file, "%s%s", *pattern, pattern[1] || below(seed, 4) == 0 ? "/" : "");
	fputc('\n', file);
}

static char *random_layer(struct ruleset *set, size_t most, bool untrusted, unsigned *seed)
{
	char *text = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&text, &size);

	fputs(set->count || untrusted ? "" : "[external]\nwrite = /c\nread = /ab\n", file);
	for (size_t left = below(seed, most + 1); left > 0; left--) {
		struct naive_rule *rule = &set->rules[set->count++];

		*rule = (struct naive_rule){ .section = below(seed, 5), .untrusted = untrusted };
		rule->anchor = (enum anchor)below(seed, 3);
		rule->verdict = verdicts[below(seed, rule->section == OP_READ ? 4 : 3)];
		for (size_t i = 1 + below(seed, 4); i-- > 0;)
			rule->pattern.items[i] = globs[below(seed, LENGTH(globs))];
		write_rule(file, rule, seed);
	}
	assert_int_equal(fclose(file), 0);
	return text;
}

static struct names random_path(unsigned *seed)
{
	struct names path = { { "a", "b" } };
	size_t start = below(seed, 3) ? 2 : 0;
	size_t depth = start ? start + below(seed, 6) : 1 + below(seed, 6);

	for (size_t i = start; i <= MAX_DEPTH; i++)
		path.items[i] = i < depth ? names[below(seed, LENGTH(names))] : NULL;
	return path;
}

static struct cursor *walk(struct policy *policy, const char *const *path, enum name_case name_case)
{
	struct cursor *cursor = cursor_root(policy);

	for (; *path; path++) {
		auto_cursor struct cursor *dir = cursor;

		cursor = cursor_step(dir, *path, name_case);
	}
	return cursor;
}

/* What is readable must also be reachable: each directory above it is readable or crossable. */
static bool reachable(struct policy *policy, struct names path)
{
	for (size_t i = MAX_DEPTH; i-- > 0;) {
		if (!path.items[i])
			continue;
		path.items[i] = NULL;

		auto_cursor struct cursor *dir = walk(policy, path.items, CASE_EXACT);

		if (cursor_decide(dir, OP_READ).verdict == VERDICT_DENY && !cursor_crossable(dir))
			return false;
	}
	return true;
}

static void compare(unsigned first_seed, size_t seen[VERDICT_HIDE + 1])
{
	unsigned seed = first_seed;
	struct ruleset set = { 0 };
	auto_free char *user = random_layer(&set, 5, false, &seed);
	auto_free char *cloned = random_layer(&set, 3, true, &seed);
	auto_free char *later = random_layer(&set, 2, false, &seed);
	struct world world = {
		.workspace = "/a/b", .rules = user, .untrusted = cloned, .later = later
	};
	auto_policy struct policy *policy = world_policy(&world);

	for (int i = 0; i < PATHS; i++) {
		struct names path = random_path(&seed);
		auto_cursor struct cursor *cursor =
			walk(policy, path.items, i % 2 ? CASE_EXACT : CASE_FOLDED);

		for (enum op op = OP_READ; op <= OP_UNLINK; op++) {
			enum verdict wanted = naive_verdict(&set, path.items, op);

			seen[wanted]++;
			if (cursor_decide(cursor, op).verdict != wanted)
				fail_msg("seed %u, path %d, %s:\n%s%s%s", first_seed, i,
					 op_name(op), user, cloned, later);
		}
		if (cursor_decide(cursor, OP_READ).verdict == VERDICT_ALLOW &&
		    !reachable(policy, path))
			fail_msg("seed %u: path %d cannot be reached", first_seed, i);
	}
}

static void the_matcher_agrees_with_a_naive_reference(void **state)
{
	size_t seen[VERDICT_HIDE + 1] = { 0 };

	(void)state;
	for (unsigned seed = 1; seed <= RULESETS; seed++)
		compare(seed, seen);
	for (size_t i = 0; i < LENGTH(seen); i++)
		assert_true(seen[i] > RULESETS);
}

static void paths_that_rules_cannot_tell_apart_share_a_cursor(void **state)
{
	struct world world = { .rules = "[write]\ndeny = *.pem\ndeny = src/keep\n" };
	auto_policy struct policy *policy = world_policy(&world);
	auto_cursor struct cursor *dir = cursor_at(policy, "/w/lib");
	auto_cursor struct cursor *child = cursor_step(dir, "x", CASE_EXACT);
	auto_cursor struct cursor *cousin = cursor_at(policy, "/w/src/a/b");
	auto_cursor struct cursor *key = cursor_step(dir, "a.pem", CASE_EXACT);
	auto_cursor struct cursor *other_key = cursor_at(policy, "/w/b.pem");

	(void)state;
	assert_ptr_equal(child, dir);
	assert_ptr_equal(cousin, dir);
	assert_ptr_equal(key, other_key);
	assert_ptr_not_equal(key, dir);
}

static void many_patterns_can_be_under_way_at_once(void **state)
{
	enum {
		COUNT = 300
	};
	auto_free char *rules = strdup("[write]\n");
	struct cursor *held[COUNT];

	(void)state;
	for (int i = 0; i < COUNT; i++) {
		auto_free char *before = rules;

		rules = text_format("%sdeny = **/[a%d]/**/k%d\n", before, i, i);
	}

	struct world world = { .rules = rules };
	struct policy *policy = world_policy(&world);

	for (int i = 0; i < COUNT; i++) {
		auto_free char *path = text_format("/w/a/a/x/k%d", i);

		held[i] = cursor_at(policy, path);
	}
	policy_unref(policy);
	for (int i = 0; i < COUNT; i++) {
		auto_free char *origin = text_format("user:%d", i + 2);

		assert_string_equal(cursor_decide(held[i], OP_CREATE).rule->origin, origin);
		cursor_unref(held[i]);
	}
}

/* Returns NULL on a wrong verdict. Each cursor is dropped at once, so making races with freeing. */
static void *step_often(void *dir)
{
	for (int i = 0; i < 50000; i++) {
		auto_cursor struct cursor *cursor = cursor_step(dir, i % 2 ? "k" : "x", CASE_EXACT);

		if (cursor_decide(cursor, OP_MODIFY).verdict !=
		    (i % 2 ? VERDICT_DENY : VERDICT_ALLOW))
			return NULL;
	}
	return dir;
}

static void threads_share_cursors(void **state)
{
	struct world world = { .rules = "[write]\ndeny = k\n" };
	auto_policy struct policy *policy = world_policy(&world);
	auto_cursor struct cursor *dir = cursor_at(policy, "/w");
	pthread_t threads[4];

	(void)state;
	for (size_t i = 0; i < LENGTH(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, step_often, dir), 0);
	for (size_t i = 0; i < LENGTH(threads); i++) {
		void *result = NULL;

		assert_int_equal(pthread_join(threads[i], &result), 0);
		assert_non_null(result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_matcher_agrees_with_a_naive_reference),
		cmocka_unit_test(paths_that_rules_cannot_tell_apart_share_a_cursor),
		cmocka_unit_test(many_patterns_can_be_under_way_at_once),
		cmocka_unit_test(threads_share_cursors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
