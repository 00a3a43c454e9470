/* What a restricted path gives away, and what access(2) says of it. */
#include <sys/mman.h>
#include <sys/xattr.h>

#include "tests/mount/harness/harness.h"

static void a_hidden_name_is_neither_listed_nor_found(void **state)
{
	put_file("w/secret", "secret");
	put_file("w/d/secret/f", "secret");
	put_file("w/d/secretary", "plain");
	must(symlink("secret", "w/alias"));
	fixture_mount(*state, "[read]\nhide = secret\n");
	assert_listing("m", "alias d ");
	assert_listing("m/d", "secretary ");
	assert_absent("m/secret");
	assert_absent("m/d/secret/f");
	assert_errno(open("m/secret", O_PATH), ENOENT);
	assert_false(file_is("m/alias", "secret"));
	assert_file("m/d/secretary", "plain");
}

static void a_hidden_name_cannot_be_taken_over(void **state)
{
	put_file("w/d/secret", "secret");
	put_file("w/p", "plain");
	fixture_mount(*state, "[read]\nhide = secret\n");
	for (int present = 0; present < 2; present++) {
		const char *path = present ? "m/d/secret" : "m/secret";

		assert_errno(write_file(path, O_CREAT | O_TRUNC, "x"), ENOENT);
		assert_errno(mkdir(path, 0755), ENOENT);
		assert_errno(symlink("p", path), ENOENT);
		assert_errno(link("m/p", path), ENOENT);
		assert_errno(rename("m/p", path), ENOENT);
	}
	assert_backing_unchanged(*state);
	must(rename("m/p", "m/d/p"));
}

static void a_folder_that_holds_a_hidden_file_stays(void **state)
{
	put_file("w/a/secret", "secret");
	put_file("w/b/p", "plain");
	fixture_mount(*state, "[read]\nhide = a/secret\n");
	assert_errno(rmdir("m/a"), ENOTEMPTY);
	assert_true(rename("m/a", "m/c") < 0);
	assert_true(rename("m/b", "m/a") < 0);
	assert_true(renameat2(AT_FDCWD, "m/b", AT_FDCWD, "m/a", RENAME_EXCHANGE) < 0);
	assert_backing_unchanged(*state);
	must(rename("m/b", "m/c"));
}

static void an_unreadable_file_is_listed_but_stays_shut(void **state)
{
	must_sh("cp /bin/true w/k; cp /bin/true w/p; setfattr -n user.a -v 1 w/k");
	fixture_mount(*state, "[read]\ndeny = k\n");
	assert_listing("m", "k p ");
	assert_errno(open("m/k", O_RDONLY), EACCES);
	assert_errno(getxattr("m/k", "user.a", NULL, 0), EACCES);
	assert_sh("m/k", 126, "Permission denied");
	must_sh("m/p");
}

static void a_path_descriptor_opens_no_second_way(void **state)
{
	auto_fd int unreadable = -1;
	auto_fd int unwritable = -1;

	put_file("w/secret", "secret");
	put_file("w/k", "kept");
	fixture_mount(*state, "[read]\ndeny = secret\n[write]\ndeny = k\n");
	unreadable = must(open("m/secret", O_PATH));
	unwritable = must(open("m/k", O_RDONLY));
	assert_errno(open(fd_path(unreadable).text, O_RDONLY), EACCES);
	assert_errno(open(fd_path(unwritable).text, O_WRONLY), EACCES);
	assert_errno(truncate(fd_path(unwritable).text, 0), EACCES);
	assert_errno(linkat(AT_FDCWD, fd_path(unwritable).text, AT_FDCWD, "m/x", AT_SYMLINK_FOLLOW),
		     EACCES);
	assert_true(mmap(NULL, 4, PROT_WRITE, MAP_SHARED, unwritable, 0) == MAP_FAILED);
	assert_backing_unchanged(*state);
	assert_file(fd_path(unwritable).text, "kept");
}

static void a_denied_folder_can_be_crossed(void **state)
{
	put_file("w/d/e/open/f", "plain");
	put_file("w/d/e/shut", "secret");
	fixture_mount(*state, "[read]\ndeny = d\nallow = d/e/open\n");
	assert_file("m/d/e/open/f", "plain");
	assert_listing("m/d/e/open", "f ");
	assert_errno(open("m/d/e/shut", O_RDONLY), EACCES);
	assert_sh("ls m/d/e", 2, "Permission denied");
	assert_errno(mkdir("m/d/e/new", 0755), EACCES);
	assert_backing_unchanged(*state);
	must_sh("cd m/d/e; echo x >open/new");
	assert_file("w/d/e/open/new", "x\n");
}

static void a_hidden_folder_can_be_crossed(void **state)
{
	put_file("w/d/open", "plain");
	put_file("w/d/shut", "secret");
	fixture_mount(*state, "[read]\nhide = d\nallow = d/open\n");
	assert_file("m/d/open", "plain");
	assert_absent("m/d/shut");
	assert_sh("ls m/d 2>&1 | grep shut", 1, "");
}

static void access_tells_the_truth(void **state)
{
	static const struct {
		const char *path;
		int mode, error;
	} rows[] = {
		{ "m/p", R_OK | W_OK, 0 },      { "m/p", X_OK, EACCES },
		{ "m/tool", X_OK, 0 },          { "m/kept", R_OK, 0 },
		{ "m/kept", W_OK, EACCES },     { "m/shut", F_OK, 0 },
		{ "m/shut", R_OK, EACCES },     { "m/shut", W_OK, EACCES },
		{ "m/hidden", F_OK, ENOENT },   { "m/out/f", R_OK, 0 },
		{ "m/out/f", W_OK, EROFS },     { "m/out", W_OK, EROFS },
		{ "m/stub", R_OK, 0 },          { "m/stub", W_OK, EACCES },
		{ "m/frozen", R_OK | X_OK, 0 }, { "m/frozen", W_OK, EACCES },
		{ "m", R_OK | W_OK | X_OK, 0 },
	};

	must_sh("touch o/f; cd w; touch p tool kept shut hidden; chmod +x tool; mkdir frozen\n"
		"ln -s \"$O\" out; ln -s \"$HOME\" stub");
	fixture_mount(*state, "[read]\ndeny = shut\nhide = hidden\n"
			      "[write]\ndeny = kept\ndeny = frozen\n[external]\nread = $O\n");
	for (size_t i = 0; i < LENGTH(rows); i++) {
		int error = access(rows[i].path, rows[i].mode) < 0 ? errno : 0;

		if (error != rows[i].error)
			fail_now("access(%s, %d) gave %s", rows[i].path, rows[i].mode,
				 strerror(error));
	}
}

static void access_never_asks(void **state)
{
	put_file("w/asked", "old");
	fixture_mount_by(*state, "[write]\nask = asked\n", "exec hedgefs mount -f --log log w m");
	must(access("m/asked", R_OK));
	(void)!access("m/asked", W_OK);
	must(mkdir("m/marker", 0755));
	fixture_unmount(*state);
	assert_true(file_has("log", "/w/marker"));
	assert_false(file_has("log", "/w/asked"));
}

/* Root ignores modes on a plain disk, so the twin says what is right for either user. */
static void file_modes_still_count(void **state)
{
	static const int modes[] = { R_OK, W_OK, X_OK };

	must_sh("cd w; touch none read; mkdir shut; touch shut/f; chmod 0 none shut; chmod 400 "
		"read");
	fixture_mount(*state, "");
	for (size_t i = 0; i < LENGTH(modes); i++) {
		assert_int_equal(access("m/none", modes[i]), access("w/none", modes[i]));
		assert_int_equal(access("m/read", modes[i]), access("w/read", modes[i]));
		assert_int_equal(access("m/shut", modes[i]), access("w/shut", modes[i]));
	}
	assert_int_equal(file_is("m/none", ""), file_is("w/none", ""));
	assert_int_equal(exists("m/shut/f"), exists("w/shut/f"));
	assert_int_equal(write_file("m/read", 0, ""), write_file("w/read", 0, ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_hidden_name_is_neither_listed_nor_found),
		fixture_test(a_hidden_name_cannot_be_taken_over),
		fixture_test(a_folder_that_holds_a_hidden_file_stays),
		fixture_test(an_unreadable_file_is_listed_but_stays_shut),
		fixture_test(a_path_descriptor_opens_no_second_way),
		fixture_test(a_denied_folder_can_be_crossed),
		fixture_test(a_hidden_folder_can_be_crossed),
		fixture_test(access_tells_the_truth),
		fixture_test(access_never_asks),
		fixture_test(file_modes_still_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
