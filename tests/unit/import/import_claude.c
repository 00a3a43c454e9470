/* The verdicts that Claude Code's settings mean. */
#include "tests/unit/import/imported.h"

static void deny_beats_ask_beats_allow(void **state)
{
	static const struct import_case cases[] = {
		{ "{`model`: `m`}", "defaults", { { "a", "allow ask" }, { "/o/a", "hide hide" } } },
		{ "{`permissions`: {`deny`: [`Edit(/s/k)`], `ask`: [`Edit(/s)`], `allow`: [`Edit`, "
		  "`Edit(/s/k)`, `Bash(ls)`]}}",
		  "Bash",
		  { { "a", "allow allow" },
		    { "s/a", "allow ask" },
		    { "s/k", "allow deny" },
		    { "/o/a", "hide hide" } } },
		{ "{`permissions`: {`deny`: [`Read(k)`], `allow`: [`Edit(k)`, `Write(a)`]}}",
		  "ignored",
		  { { "k", "deny deny" }, { "a", "allow ask" } } },
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `ask`: [`Edit(k)`]}}",
		  NULL,
		  { { "a", "allow allow" }, { "k", "allow ask" } } },
		{ "{`permissions`: {`defaultMode`: `dontAsk`, `allow`: [`Edit(/s)`], `ask`: "
		  "[`Edit(k)`]}}",
		  NULL,
		  { { "a", "allow deny" }, { "s/a", "allow allow" }, { "s/k", "allow deny" } } },
		{ "{`permissions`: {`defaultMode`: `plan`, `allow`: [`Edit`]}}",
		  NULL,
		  { { "a", "allow deny" } } },
		{ "{`permissions`: {`defaultMode`: `novel`}}", "novel", { { "a", "allow ask" } } },
		{ "{`permissions`: {`deny`: [`*`]}}", NULL, { { "a", "deny deny" } } },
	};

	(void)state;
	check_cases("claude", cases, LENGTH(cases));
}

static void patterns_anchor_as_in_claude_code(void **state)
{
	static const struct import_case cases[] = {
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `deny`: [`Read(.env)`, "
		  "`Read(./j)`, `Edit(/k)`, `Edit(a/b)`]}}",
		  NULL,
		  { { "d/.env", "deny deny" },
		    { "j", "deny deny" },
		    { "k", "allow deny" },
		    { "d/k", "allow allow" },
		    { "a/b/c", "allow deny" },
		    { "d/a/b", "allow allow" } } },
		{ "{`permissions`: {`allow`: [`Edit(src/**)`, `Edit(*.md)`], `deny`: "
		  "[`Edit(gen/**)`], `additionalDirectories`: [`/o`]}}",
		  NULL,
		  { { "src/a", "allow allow" },
		    { "d/src/a", "allow ask" },
		    { "src/gen/a", "allow deny" },
		    { "d/a.md", "allow allow" },
		    { "/o/a.md", "allow ask" } } },
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `deny`: [`Edit(\\\\[a\\\\])`, "
		  "`Edit([b-c].x)`, `Edit(f (1))`, `Edit({a,b})`]}}",
		  NULL,
		  { { "[a]", "allow deny" },
		    { "a", "allow allow" },
		    { "c.x", "allow deny" },
		    { "f (1)", "allow deny" },
		    { "{a,b}", "allow deny" } } },
		{ "{`permissions`: {`allow`: [`Read(//o/**)`, `Edit(~/p/**)`, `Read(~/q/*.pdf)`], "
		  "`deny`: [`Read(//o/k)`]}}",
		  "expose nothing",
		  { { "/o/a", "allow deny" },
		    { "/o/k", "deny deny" },
		    { "/h/p/a", "allow allow" },
		    { "/h/q/a", "hide hide" } } },
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `additionalDirectories`: "
		  "[`../docs/`, `/o[1]`], `allow`: [`Read(~/**)`]}}",
		  NULL,
		  { { "/h/docs/a", "allow allow" },
		    { "/o[1]/a", "allow allow" },
		    { "/h/a", "allow deny" },
		    { "a", "allow allow" } } },
		{ "{`permissions`: {`allow`: [`Edit(../p/**)`]}}",
		  "left out",
		  { { "/h/p/a", "hide hide" } } },
	};

	(void)state;
	check_cases("claude", cases, LENGTH(cases));
}

static void an_exception_is_no_allow(void **state)
{
	static const struct import_case cases[] = {
		{ "{`permissions`: {`deny`: [`Read(*.env)`, `Read(!sample.env)`]}}",
		  "sample.env",
		  { { "a.env", "deny deny" },
		    { "d/sample.env", "allow ask" },
		    { "a.env/sample.env", "deny deny" } } },
		{ "{`permissions`: {`deny`: [`Edit(*.c)`, `Edit(!a.c)`]}}",
		  NULL,
		  { { "b.c", "allow deny" }, { "a.c", "allow ask" } } },
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `deny`: [`Read(*.k)`, "
		  "`Read(!a.k)`], `ask`: [`Read(a.*)`]}}",
		  NULL,
		  { { "a.k", "ask ask" } } },
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `deny`: [`Read(/a.k)`, "
		  "`Read(s/**)`, `Read(*.j)`, `Read(!a.k)`, `Read(!pub)`]}}",
		  NULL,
		  { { "a.k", "deny deny" },
		    { "s/a.k", "deny deny" },
		    { "pub/a.j", "deny deny" } } },
		{ "{`permissions`: {`defaultMode`: `acceptEdits`, `deny`: [`Read(!a.k)`, "
		  "`Read(*.k)`]}}",
		  NULL,
		  { { "a.k", "deny deny" } } },
		{ "{`permissions`: {`allow`: [`Edit(*.c)`, `Edit(!a.c)`]}}",
		  NULL,
		  { { "b.c", "allow allow" }, { "a.c", "allow ask" } } },
	};

	(void)state;
	check_cases("claude", cases, LENGTH(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(deny_beats_ask_beats_allow),
		cmocka_unit_test(patterns_anchor_as_in_claude_code),
		cmocka_unit_test(an_exception_is_no_allow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
