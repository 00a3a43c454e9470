/* The list of locked ranges, against a byte-by-byte model. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>

#include "fs/locks/ranges.h"

/* The model's last cell stands for every byte from there on. */
#define CELLS 24

static int apply(struct lock_ranges *ranges, const struct lock_range *change)
{
	struct lock_ranges changed;
	int result = lock_ranges_with(ranges, change, &changed);

	if (result == 0) {
		lock_ranges_clear(ranges);
		*ranges = changed;
	}
	return result;
}

static void assert_cell(const struct lock_ranges *ranges, int64_t at, const struct lock_range *want)
{
	int found = 0;

	for (size_t i = 0; i < ranges->count; i++) {
		if (at < ranges->items[i].first || at > ranges->items[i].last)
			continue;
		assert_int_equal(ranges->items[i].type, want->type);
		assert_ptr_equal(ranges->items[i].handle, want->handle);
		found++;
	}
	assert_int_equal(found, want->type != F_UNLCK);
}

static void random_changes_agree_with_the_model(void **state)
{
	static const short types[] = { F_RDLCK, F_WRLCK, F_UNLCK };
	static const char handles[2];
	struct lock_range model[CELLS];
	struct lock_ranges ranges = { 0 };
	unsigned seed = 1;

	(void)state;
	for (int i = 0; i < CELLS; i++)
		model[i] = (struct lock_range){ .type = F_UNLCK };
	for (int step = 0; step < 20000; step++) {
		int first = rand_r(&seed) % CELLS;
		int last = first + rand_r(&seed) % (CELLS - first);
		struct lock_range change = { .first = first,
					     .last = last == CELLS - 1 ? INT64_MAX : last };

		change.type = types[rand_r(&seed) % 3];
		change.handle = &handles[rand_r(&seed) % 2];
		assert_int_equal(apply(&ranges, &change), 0);
		for (int i = first; i <= last; i++)
			model[i] = change;
		for (int i = 0; i < CELLS; i++)
			assert_cell(&ranges, i, &model[i]);
		assert_cell(&ranges, INT64_MAX, &model[CELLS - 1]);
	}
	lock_ranges_clear(&ranges);
}

static void a_full_list_takes_only_changes_that_do_not_grow_it(void **state)
{
	struct lock_ranges ranges = { 0 };
	struct lock_range range = { .type = F_WRLCK };

	(void)state;
	for (int64_t i = 0; i <= LOCK_RANGES_MAX; i++) {
		range.first = range.last = 2 * i;
		assert_int_equal(apply(&ranges, &range), i < LOCK_RANGES_MAX ? 0 : -ENOLCK);
	}
	range.first = range.last = 1;
	assert_int_equal(apply(&ranges, &range), 0);
	assert_int_equal(ranges.count, LOCK_RANGES_MAX - 1);
	lock_ranges_clear(&ranges);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_changes_agree_with_the_model),
		cmocka_unit_test(a_full_list_takes_only_changes_that_do_not_grow_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
