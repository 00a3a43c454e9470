/* The harness runs a thread beside every test, and tests fork. This can fail only under ASan. */
#include "tests/mount/harness/harness.h"

#include "tests/mount/harness/leftovers.h"

/* Enough blocks of each small size to outrun the thread's own cache. */
static _Noreturn void allocate_and_exit(void)
{
	for (size_t size = 16; size <= 1024; size += 16)
		for (int i = 0; i < 300; i++) {
			void *volatile block = malloc(size);

			free(block);
		}
	_exit(0);
}

static void a_child_forked_as_the_watchdog_starts_can_allocate(void **state)
{
	for (int round = 0; round < 100; round++) {
		struct watchdog *watchdog = watchdog_start();
		pid_t child = must(fork());

		if (child == 0)
			allocate_and_exit();

		int code = process_wait(child);

		assert_true(watchdog_stop(watchdog));
		assert_int_equal(code, 0);
		fixture_extend(*state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_child_forked_as_the_watchdog_starts_can_allocate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
