/* The verdicts that sandbox-runtime's files mean. */
#include "tests/unit/import/imported.h"

static void writing_needs_an_allow_and_no_deny(void **state)
{
	static const struct import_case cases[] = {
		{ "{`filesystem`: {}, `network`: {}}",
		  "network",
		  { { "a", "allow deny" }, { "/o/a", "allow deny" } } },
		{ "{`filesystem`: {`denyWrite`: [`.env`, `d`], `allowWrite`: [`.`, `d/x`]}}",
		  NULL,
		  { { "a", "allow allow" },
		    { ".env", "allow deny" },
		    { "s/.env", "allow allow" },
		    { "d/x", "allow deny" },
		    { "/o/a", "allow deny" } } },
		{ "{`filesystem`: {`allowWrite`: [`src/`, `/o`, `~/c`, `../p`]}}",
		  NULL,
		  { { "src/a", "allow allow" },
		    { "d/src/a", "allow deny" },
		    { "/o/a", "allow allow" },
		    { "/h/c/a", "allow allow" },
		    { "/h/p/a", "allow allow" },
		    { "/h/q", "allow deny" } } },
		{ "{`filesystem`: {`allowWrite`: [`~`], `denyWrite`: [`/h/k`]}}",
		  NULL,
		  { { "a", "allow allow" },
		    { "/h/a", "allow allow" },
		    { "/h/k/a", "allow deny" } } },
		{ "{`filesystem`: {`allowWrite`: [`/o/*.log`, `.`], `denyWrite`: [`**/*.key`]}}",
		  "take effect",
		  { { "/o/a.log", "allow allow" },
		    { "/o/d/a.log", "allow deny" },
		    { "/o/a", "allow deny" },
		    { "d/a.key", "allow deny" } } },
	};

	(void)state;
	check_cases("srt", cases, LENGTH(cases));
}

static void the_narrower_read_rule_wins(void **state)
{
	static const struct import_case cases[] = {
		{ "{`filesystem`: {`allowRead`: [`.`, `/o`], `denyRead`: [`~`, `/o`, `s`]}}",
		  NULL,
		  { { "a", "allow deny" },
		    { "s/a", "deny deny" },
		    { "/h/a", "deny deny" },
		    { "/o/a", "allow deny" } } },
		{ "{`filesystem`: {`allowRead`: [`/o/a/b`], `denyRead`: [`/o/a/b/c`, `/o/**`]}}",
		  NULL,
		  { { "/o/a/x", "deny deny" },
		    { "/o/a/b/x", "allow deny" },
		    { "/o/a/b/c", "deny deny" } } },
		{ "{`filesystem`: {`allowRead`: [`d`], `denyRead`: [`**/*.key`]}}",
		  "outranks",
		  { { "d/a.key", "deny deny" }, { "d/a", "allow deny" } } },
		{ "{`filesystem`: {`allowWrite`: [`.`], `denyRead`: [`k`]}}",
		  "also refuses",
		  { { "k", "deny deny" }, { "d/k", "allow allow" } } },
	};

	(void)state;
	check_cases("srt", cases, LENGTH(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writing_needs_an_allow_and_no_deny),
		cmocka_unit_test(the_narrower_read_rule_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
