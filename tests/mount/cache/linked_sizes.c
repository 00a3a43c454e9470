/* To the kernel each name of a file is an inode of its own, with attributes cached for a day. */
#include "tests/mount/harness/harness.h"

/* The watcher also reports each write, a moment later. It cannot be in time this often. */
#define ROUNDS 300

static void each_write_shows_at_once_under_the_other_name(void **state)
{
	put_file("w/a", "");
	fixture_mount(*state, "");
	must(link("m/a", "m/b"));

	auto_fd int fd = must(open("m/a", O_WRONLY | O_APPEND | O_CLOEXEC));

	for (off_t size = 1; size <= ROUNDS; size++) {
		struct stat st = { 0 };

		must(write(fd, "x", 1));
		must(stat("m/b", &st));
		assert_int_equal(st.st_size, size);
	}
}

/* The watcher hears of a write late, and must not then undo what the reader has learnt. */
static void each_write_can_be_read_at_once_under_the_other_name(void **state)
{
	put_file("w/a", "");
	fixture_mount(*state, "");
	must(link("m/a", "m/b"));

	auto_fd int writer = must(open("m/a", O_WRONLY | O_APPEND | O_CLOEXEC));
	auto_fd int reader = must(open("m/b", O_RDONLY | O_CLOEXEC));

	for (int round = 0; round < 5000; round++) {
		char found[2] = "";

		must(write(writer, "x", 1));
		if (must(read(reader, found, sizeof(found))) != 1 || *found != 'x')
			fail_now("write %d did not show", round);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(each_write_shows_at_once_under_the_other_name),
		fixture_test(each_write_can_be_read_at_once_under_the_other_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
