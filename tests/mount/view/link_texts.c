/* Which link texts are handed to the kernel as they are. */
#include "tests/mount/harness/harness.h"

static void a_text_that_cannot_climb_out_is_shown_as_written(void **state)
{
	must_sh("cd w; mkdir -p a/b; ln -s ../../a/./b//x a/b/long; ln -s ../b/long a/b/chain");
	fixture_mount(*state, "");
	must_sh("test \"$(readlink m/a/b/long)\" = ../../a/./b//x");
	must_sh("test \"$(readlink m/a/b/chain)\" = ../b/long");
}

/* Both texts climb once, from three levels down. But `top` is the root. */
static void a_climb_after_a_name_is_judged_by_where_it_leads(void **state)
{
	put_file("w/p", "plain");
	put_file("o/f", "outside");
	must_sh("mkdir -p w/a/b; cd w/a/b; ln -s ../.. top; ln -s top/../o/f out\n"
		"ln -s top/a/../p in");
	fixture_mount(*state, "");
	must_sh("test ! -L m/a/b/out; grep -q '^hedgefs: ' m/a/b/out");
	assert_errno(write_file("m/a/b/out", O_TRUNC, "x"), EACCES);
	assert_backing_unchanged(*state);
	assert_file("m/a/b/in", "plain");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_text_that_cannot_climb_out_is_shown_as_written),
		fixture_test(a_climb_after_a_name_is_judged_by_where_it_leads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
