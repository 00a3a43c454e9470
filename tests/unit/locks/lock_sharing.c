/* Who excludes whom, and when a lock ends. */
#include "tests/unit/locks/lock_fixture.h"

#include <sys/fsuid.h>
#include <sys/stat.h>

#define NOBODY 65534

static void host_and_view_exclude_each_other(void **state)
{
	const struct fixture *f = *state;

	for (enum lock_family family = 0; family <= LOCK_FAMILY_FLOCK; family++) {
		assert_int_equal(host_set(f, family, F_RDLCK), 0);
		assert_int_equal(set(f, by(f, family, 1, F_WRLCK)), -EAGAIN);
		assert_int_equal(set(f, by(f, family, 1, F_RDLCK)), 0);
		assert_int_equal(host_set(f, family, F_UNLCK), 0);
		assert_int_equal(set(f, by(f, family, 1, F_WRLCK)), 0);
		assert_int_equal(host_set(f, family, F_RDLCK), -EAGAIN);
		assert_int_equal(set(f, by(f, family, 2, F_RDLCK)), -EAGAIN);
		assert_int_equal(set(f, by(f, family, 1, F_UNLCK)), 0);
		assert_int_equal(host_set(f, family, F_WRLCK), 0);
	}
	assert_int_equal(count_entries("/proc/self/fd"), f->descriptors + 2);
}

static void a_test_names_the_holder_and_skips_own_locks(void **state)
{
	const struct fixture *f = *state;
	struct lock_request held = on_byte(f, 1, F_WRLCK, 7);
	struct lock_request whole = by(f, LOCK_FAMILY_FCNTL, 2, F_RDLCK);
	struct flock found;

	held.range.l_pid = 4242;
	assert_int_equal(set(f, held), 0);
	assert_int_equal(locks_test(f->locks, &whole, &found), 0);
	assert_true(found.l_type == F_WRLCK && found.l_start == 7 && found.l_len == 1);
	assert_int_equal(found.l_pid, 4242);
	assert_int_equal(locks_test(f->locks, &held, &found), 0);
	assert_int_equal(found.l_type, F_UNLCK);

	locks_flush(f->locks, f->pin, 1);
	assert_int_equal(host_set(f, LOCK_FAMILY_FCNTL, F_WRLCK), 0);
	assert_int_equal(locks_test(f->locks, &whole, &found), 0);
	assert_int_equal(found.l_type, F_WRLCK);
}

static void read_locks_survive_an_upgrade_through_another_descriptor(void **state)
{
	const struct fixture *f = *state;
	struct lock_request upgrade = on_byte(f, 1, F_WRLCK, 0);

	upgrade.handle = handle(2);
	assert_int_equal(set(f, read_only(by(f, LOCK_FAMILY_FCNTL, 1, F_RDLCK))), 0);
	assert_int_equal(set(f, upgrade), 0);
	assert_int_equal(host_sees(f, 0), F_WRLCK);
	assert_int_equal(host_sees(f, 1), F_RDLCK);

	locks_release(f->locks, handle(1));
	assert_int_equal(host_sees(f, 0), F_WRLCK);
	assert_int_equal(host_sees(f, 1), F_UNLCK);
}

static void a_close_drops_only_the_closers_fcntl_locks(void **state)
{
	const struct fixture *f = *state;

	assert_int_equal(set(f, on_byte(f, 1, F_WRLCK, 1)), 0);
	assert_int_equal(set(f, on_byte(f, 2, F_WRLCK, 2)), 0);
	assert_int_equal(set(f, by(f, LOCK_FAMILY_FLOCK, 1, F_WRLCK)), 0);
	locks_flush(f->locks, f->pin, 1);
	assert_int_equal(host_sees(f, 1), F_UNLCK);
	assert_int_equal(host_sees(f, 2), F_WRLCK);
	assert_int_equal(host_set(f, LOCK_FAMILY_FLOCK, F_RDLCK), -EAGAIN);

	locks_release(f->locks, handle(1));
	locks_release(f->locks, handle(2));
	assert_int_equal(host_sees(f, 2), F_UNLCK);
	assert_int_equal(host_set(f, LOCK_FAMILY_FLOCK, F_WRLCK), 0);
	assert_int_equal(count_entries("/proc/self/fd"), f->descriptors + 2);
}

static void a_late_release_spares_a_lock_taken_again(void **state)
{
	const struct fixture *f = *state;
	struct lock_request again = on_byte(f, 1, F_RDLCK, 0);

	again.handle = handle(2);
	assert_int_equal(set(f, read_only(on_byte(f, 1, F_RDLCK, 0))), 0);
	assert_int_equal(set(f, again), 0);
	locks_release(f->locks, handle(1));
	assert_int_equal(host_sees(f, 0), F_RDLCK);
}

static void flock_keeps_no_writable_descriptor(void **state)
{
	const struct fixture *f = *state;
	int next = dup(f->pin);

	close(next);
	assert_int_equal(set(f, by(f, LOCK_FAMILY_FLOCK, 1, F_WRLCK)), 0);
	assert_int_equal(fcntl(next, F_GETFL) & O_ACCMODE, O_RDONLY);
}

static void a_file_that_cannot_be_reopened_is_locked_by_one_owner(void **state)
{
	const struct fixture *f = *state;
	auto_fd int opened = open(fd_path(f->pin).text, O_RDWR);
	struct lock_request first = on_byte(f, 1, F_WRLCK, 0);
	struct lock_request forked;
	int results[2];

	first.fd = opened;
	forked = first;
	forked.owner = 2;
	assert_int_equal(fchmod(opened, 0), 0);
	setfsuid(NOBODY); /* root could open it; for anyone else this does nothing */
	results[0] = set(f, first);
	results[1] = set(f, forked);
	setfsuid(geteuid());
	assert_int_equal(results[0], 0);
	assert_int_equal(results[1], -ENOLCK);
	assert_int_equal(host_sees(f, 0), F_WRLCK);
	locks_flush(f->locks, opened, 1);
	assert_int_equal(host_sees(f, 0), F_UNLCK);
}

static void nonsense_is_refused(void **state)
{
	const struct fixture *f = *state;
	struct lock_request overflowing = on_byte(f, 1, F_WRLCK, INT64_MAX);

	overflowing.range.l_len = 2;
	assert_int_equal(set(f, overflowing), -EINVAL);
	assert_int_equal(set(f, on_byte(f, 1, F_WRLCK, -1)), -EINVAL);
	assert_int_equal(set(f, on_byte(f, 1, 77, 0)), -EINVAL);
	assert_int_equal(set(f, on_byte(f, 1, F_WRLCK, INT64_MAX)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		lock_test(host_and_view_exclude_each_other),
		lock_test(a_test_names_the_holder_and_skips_own_locks),
		lock_test(read_locks_survive_an_upgrade_through_another_descriptor),
		lock_test(a_close_drops_only_the_closers_fcntl_locks),
		lock_test(a_late_release_spares_a_lock_taken_again),
		lock_test(flock_keeps_no_writable_descriptor),
		lock_test(a_file_that_cannot_be_reopened_is_locked_by_one_owner),
		lock_test(nonsense_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
