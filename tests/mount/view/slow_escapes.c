/* Ways round a rule that take several steps, each of which looks harmless. */
#include <sys/xattr.h>

#include "tests/mount/harness/harness.h"

/* Without the link, the next start would not know that the rule means its target. */
static void a_link_on_the_way_to_a_restriction_stays(void **state)
{
	static const struct {
		const char *rules;
		const char *setup;
	} rows[] = {
		{ "[read]\ndeny = a/key\n", "ln -s real a" },
		{ "[read]\nhide = a/*\n", "ln -s real a" },
		{ "[write]\ndeny = **/a/key\n", "ln -s real a" },
		{ "[write]\ndeny = first\n", "ln -s real a; ln -s a/key first" },
		{ "", "ln -s real a; ln -s ./a/key .mcp.json" },
		{ "", "ln -s real a; ln -s a .claude" },
	};

	for (size_t i = 0; i < LENGTH(rows); i++) {
		auto_free char *setup = text_format("cd w; %s", rows[i].setup);

		fixture_reset(*state);
		put_file("w/real/key", "secret");
		put_file("w/file", "");
		must_sh(setup);
		fixture_mount(*state, rows[i].rules);
		assert_errno(unlink("m/a"), EACCES);
		assert_errno(rename("m/a", "m/b"), EACCES);
		assert_errno(rename("m/file", "m/a"), EACCES);
		assert_backing_unchanged(*state);
		assert_int_not_equal(sh("hedgefs explain -C w unlink $W/a", NULL), 0);
		put_file("m/elsewhere", "");
	}
}

static void a_link_that_no_restriction_needs_can_go(void **state)
{
	must_sh("cd w; mkdir real; for l in a b c .claude; do ln -s real $l; done");
	fixture_mount(*state, "[create]\ndeny = a/key\n[write]\ndeny = b\nallow = b\n"
			      "[protect]\nexcept = .claude\n");
	must_sh("cd m; rm a b c .claude");
	assert_listing("w", "real ");
}

/* Only a user other than root can be locked out. */
static void a_locked_directory_hides_no_link_from_the_next_start(void **state)
{
	static const char *const setups[] = {
		"mkdir w/a; ln -s ../real w/a/key; chmod 0 w/a",
		"mkdir w/.claude; ln -s ../real w/.claude/settings.json; chmod 0 w/.claude",
		"mkdir -p w/.claude/hooks; ln -s ../../real w/.claude/hooks/h; chmod 0 w/.claude",
		"mkdir w/.husky; ln -s ../real w/.husky/h; chmod 300 w/.husky",
		"cd w; mkdir a b; ln -s ../b/l/real a/key; ln -s .. b/l; chmod 0 b",
	};

	for (size_t i = 0; i < LENGTH(setups); i++) {
		auto_free char *output = NULL;

		fixture_reset(*state);
		fixture_rules(*state, "[write]\ndeny = a/key\n");
		must_sh(setups[i]);

		int code = sh("hedgefs explain -C w write $W/real", &output);

		must_sh("chmod -R u+rwx w");
		if (code == 0 || (geteuid() != 0 && !strstr(output, "chmod")))
			fail_now("after %s: %s", setups[i], output);
	}
}

static void a_denied_link_does_not_tell_its_text_through_another(void **state)
{
	char text[256] = "";

	must_sh("mkdir w/d; ln -s ../telltale w/d/.env; ln -s $W/d/.env w/spy; echo 1 >w/d/a.md;"
		"ln -s $W/d/a.md w/fine");
	fixture_mount(*state, "[read]\ndeny = d\nallow = *.md\n");
	must(readlink("m/spy", text, sizeof(text) - 1));
	assert_null(strstr(text, "telltale"));
	assert_file("m/fine", "1\n");
}

/* Each script makes the mount lose sight of the name d/frozen. */
static void an_open_file_never_writes_to_a_name_that_is_out_of_sight(void **state)
{
	static const char *const scripts[] = {
		"chmod 0 m/d",
		"mv w/d/frozen w/d/t; ! test -e m/d/t/x; mv w/d/t w/d/frozen.2",
	};

	for (size_t i = 0; i < LENGTH(scripts); i++) {
		fixture_reset(*state);
		must(mkdir("w/d", 0755));
		fixture_mount(*state, "[modify]\ndeny = frozen*\n");

		auto_fd int fd = must(open("m/a", O_WRONLY | O_CREAT | O_CLOEXEC, 0644));

		must(write(fd, "old", 3));
		must(link("m/a", "m/d/frozen"));
		must_sh(scripts[i]);
		(void)!write(fd, "new", 3);
		must_sh("chmod 755 w/d; test $(cat w/d/frozen*) = old");
	}
}

static void an_open_file_writes_to_the_names_that_were_linked_to_it(void **state)
{
	fixture_mount(*state, "");
	must_sh("exec 3>m/a; ln m/a m/b; printf 1 >&3; ln m/b m/c; rm m/a; printf 2 >&3");
	assert_file("w/b", "12");
	must_sh("test w/b -ef w/c");
}

/* An open that overtakes the report is the first to find that the name has another file. */
static void an_open_file_that_the_host_moves_is_judged_again(void **state)
{
	fixture_mount(*state, "[modify]\ndeny = frozen\n");
	for (int round = 0; round < 10; round++) {
		auto_fd int fd = must(open("m/a", O_WRONLY | O_CREAT | O_CLOEXEC, 0644));

		must(write(fd, "1", 1));
		put_file("w/next", "");
		must(rename("w/a", "w/frozen"));
		must(rename("w/next", "w/a"));
		assert_file("m/a", "");
		wait_until(pwrite(fd, "1", 1, 0) < 0);
		assert_int_equal(errno, EACCES);
	}
}

/* `ls -l` lists each file's attributes, since coreutils 9.4. */
static void a_file_without_attributes_lists_none_whatever_the_rules_say(void **state)
{
	char names[64];

	must_sh("cd w; touch denied asked marked; setfattr -n user.a -v 1 marked");
	fixture_mount(*state, "[read]\ndeny = denied\nask = asked\ndeny = marked\n");
	assert_int_equal(must(listxattr("m/denied", names, sizeof(names))), 0);
	assert_int_equal(must(listxattr("m/asked", names, sizeof(names))), 0);
	assert_errno(listxattr("m/marked", names, sizeof(names)), EACCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_link_on_the_way_to_a_restriction_stays),
		fixture_test(a_link_that_no_restriction_needs_can_go),
		fixture_test(a_locked_directory_hides_no_link_from_the_next_start),
		fixture_test(a_denied_link_does_not_tell_its_text_through_another),
		fixture_test(an_open_file_never_writes_to_a_name_that_is_out_of_sight),
		fixture_test(an_open_file_writes_to_the_names_that_were_linked_to_it),
		fixture_test(an_open_file_that_the_host_moves_is_judged_again),
		fixture_test(a_file_without_attributes_lists_none_whatever_the_rules_say),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
