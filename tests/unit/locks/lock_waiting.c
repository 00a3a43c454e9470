/* Requests that are answered later. */
#include "tests/unit/locks/lock_fixture.h"

static void a_wait_ends_when_the_host_unlocks(void **state)
{
	const struct fixture *f = *state;

	for (enum lock_family family = 0; family <= LOCK_FAMILY_FLOCK; family++) {
		struct call call = { 0 };

		assert_int_equal(host_set(f, family, F_WRLCK), 0);
		assert_int_equal(start(f, waiting(by(f, family, 1, F_WRLCK)), &call), -EINPROGRESS);
		assert_int_equal(host_set(f, family, F_UNLCK), 0);
		assert_int_equal(finish(&call), 0);
		assert_int_equal(host_set(f, family, F_RDLCK), -EAGAIN);
	}
}

static void waiters_are_bounded_and_served_in_order(void **state)
{
	const struct fixture *f = *state;
	static struct call calls[LOCKS_WAITERS_MAX + 1];

	assert_int_equal(set(f, by(f, LOCK_FAMILY_FLOCK, 0, F_WRLCK)), 0);
	for (size_t i = 0; i <= LOCKS_WAITERS_MAX; i++)
		assert_int_equal(
			start(f, waiting(by(f, LOCK_FAMILY_FLOCK, i + 1, F_WRLCK)), &calls[i]),
			i < LOCKS_WAITERS_MAX ? -EINPROGRESS : -ENOLCK);
	for (size_t i = 0; i < LOCKS_WAITERS_MAX; i++) {
		locks_release(f->locks, handle(i));
		assert_int_equal(finish(&calls[i]), 0);
	}
}

static void an_interrupt_ends_a_wait_whenever_it_comes(void **state)
{
	const struct fixture *f = *state;
	struct lock_request request = waiting(by(f, LOCK_FAMILY_FCNTL, 1, F_WRLCK));
	struct call early = { .interrupted = true };
	struct call late = { 0 };

	assert_int_equal(host_set(f, LOCK_FAMILY_FCNTL, F_WRLCK), 0);
	assert_int_equal(start(f, request, &early), -EINTR);
	assert_int_equal(start(f, request, &late), -EINPROGRESS);
	locks_interrupt(f->locks, &late);
	assert_int_equal(finish(&late), -EINTR);
	assert_int_equal(count_entries("/proc/self/fd"), f->descriptors + 2);
}

static void freeing_ends_every_wait(void **state)
{
	struct fixture *f = *state;
	struct call call = { 0 };

	assert_int_equal(host_set(f, LOCK_FAMILY_FLOCK, F_WRLCK), 0);
	assert_int_equal(start(f, waiting(by(f, LOCK_FAMILY_FLOCK, 1, F_RDLCK)), &call),
			 -EINPROGRESS);
	locks_free(f->locks);
	f->locks = NULL;
	assert_int_equal(finish(&call), -EINTR);
}

static void a_try_waits_for_a_release_that_may_be_on_its_way(void **state)
{
	const struct fixture *f = *state;
	struct call call = { 0 };

	assert_int_equal(set(f, read_only(by(f, LOCK_FAMILY_FLOCK, 1, F_WRLCK))), 0);
	assert_int_equal(set(f, by(f, LOCK_FAMILY_FLOCK, 2, F_WRLCK)), -EAGAIN);
	assert_int_equal(start(f, by(f, LOCK_FAMILY_FLOCK, 2, F_WRLCK), &call), -EINPROGRESS);
	locks_release(f->locks, handle(1));
	assert_int_equal(finish(&call), 0);

	/* Owner 2's file is writable, so it is known to be open until a FLUSH comes. */
	assert_int_equal(start(f, by(f, LOCK_FAMILY_FLOCK, 3, F_WRLCK), &call), -EAGAIN);
	locks_flush(f->locks, f->pin, 99);
	assert_int_equal(start(f, by(f, LOCK_FAMILY_FLOCK, 3, F_WRLCK), &call), -EINPROGRESS);
	locks_release(f->locks, handle(2));
	assert_int_equal(finish(&call), 0);
}

static void a_cycle_of_waiters_is_refused(void **state)
{
	const struct fixture *f = *state;
	struct call calls[3] = { 0 };

	for (size_t i = 0; i < 3; i++)
		assert_int_equal(set(f, on_byte(f, i, F_WRLCK, (off_t)i)), 0);
	assert_int_equal(start(f, waiting(on_byte(f, 0, F_WRLCK, 1)), &calls[0]), -EINPROGRESS);
	assert_int_equal(start(f, waiting(on_byte(f, 1, F_WRLCK, 2)), &calls[1]), -EINPROGRESS);
	assert_int_equal(start(f, waiting(on_byte(f, 2, F_WRLCK, 0)), &calls[2]), -EDEADLK);
	locks_flush(f->locks, f->pin, 2);
	assert_int_equal(finish(&calls[1]), 0);
	locks_flush(f->locks, f->pin, 1);
	assert_int_equal(finish(&calls[0]), 0);
}

static void no_thread_runs_until_something_waits(void **state)
{
	const struct fixture *f = *state;
	int threads = count_entries("/proc/self/task");

	assert_int_equal(set(f, waiting(on_byte(f, 1, F_WRLCK, 0))), 0);
	assert_int_equal(set(f, on_byte(f, 2, F_WRLCK, 0)), -EAGAIN);
	assert_int_equal(count_entries("/proc/self/task"), threads);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		lock_test(no_thread_runs_until_something_waits),
		lock_test(a_wait_ends_when_the_host_unlocks),
		lock_test(waiters_are_bounded_and_served_in_order),
		lock_test(an_interrupt_ends_a_wait_whenever_it_comes),
		lock_test(freeing_ends_every_wait),
		lock_test(a_try_waits_for_a_release_that_may_be_on_its_way),
		lock_test(a_cycle_of_waiters_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
