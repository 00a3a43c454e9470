/* Requests are what FUSE costs, and unlike time they can be counted. */
#include <limits.h>
#include <signal.h>

#include "policy/util/text.h"
#include "tests/mount/harness/harness.h"

#define MAKE_TREE                                                                                  \
	"cd w; git init -q; for d in $(seq 40); do mkdir d$d; (cd d$d; seq 25 | split -l 1); "     \
	"done;"                                                                                    \
	"find . -name 'x*' -exec touch -d yesterday {} +; git add -A; git commit -qm tree"

enum {
	FILES = 1000,
	MOUNTS = 8,
};

struct budget {
	const char *script;
	const char *kind; /* as for requests() */
	long most;
};

/* The requests so far of one kind; "" is all of them. */
static long requests(const char *kind)
{
	auto_free char *script =
		text_format("hedgefs status --json -C w | jq '.views[0].requests | %s%s // 0'",
			    *kind ? "." : "add", kind);
	auto_free char *output = NULL;

	assert_int_equal(sh(script, &output), 0);
	return strtol(output, NULL, 10);
}

static bool keeps_to(const struct budget *budget)
{
	long before = requests(budget->kind);

	must_sh(budget->script);

	long used = requests(budget->kind) - before;

	if (used > budget->most)
		print_message("# %s: %ld requests (%s), and the budget is %ld\n", budget->script,
			      used, budget->kind, budget->most);
	return used <= budget->most;
}

/*
 * The kernel may evict a cached page at any time, even with memory to spare, and then asks again.
 * That only adds requests, so it is enough that one new mount keeps to all the budgets in turn.
 */
static void assert_budgets(struct fixture *fixture, const struct budget *budgets, size_t count)
{
	must_sh(MAKE_TREE);
	for (int mount = 0; mount < MOUNTS; mount++) {
		size_t kept = 0;

		fixture_extend(fixture);
		fixture_mount(fixture, "");
		while (kept < count && keeps_to(&budgets[kept]))
			kept++;
		fixture_unmount(fixture);
		if (kept == count)
			return;
	}
	fail_now("each of %d mounts went over a budget", MOUNTS);
}

static void a_repeated_git_status_stays_in_the_kernel(void **state)
{
	static const char status[] = "test -z \"$(git -C m status --porcelain)\"";
	static const struct budget budgets[] = {
		{ status, "", LONG_MAX },
		{ status, "", LONG_MAX },
		{ status, "", FILES / 8 },
	};

	assert_budgets(*state, budgets, LENGTH(budgets));
}

/* How much is saved depends on who wins a race, so the test only waits for the listing itself. */
static void after_many_lookups_a_directory_is_listed_unasked(void **state)
{
	must_sh("mkdir w/d; cd w/d; seq 200 | xargs touch");
	fixture_mount(*state, "");
	must_sh("seq -f m/d/%g 20 | xargs stat >/dev/null");
	wait_until(requests("READDIRPLUS") > 0);
}

/* Seventy lookups in a row, and then two in the first of four directories. */
static bool scan_a_new_tree(void)
{
	must_sh("cd w; top=$(mktemp -d XXXXXXXX); cd $top;"
		"deep=$(yes .z/ | head -70 | tr -d '\\n');"
		"mkdir -p a b c d $deep; touch a/1 a/2 b/f c/f d/f;"
		"cd $M/$top; test -d $deep -a -f a/1 -a -f a/2");
	return requests("READDIRPLUS") >= 6;
}

/* A pause in the lookups ends a scan, so it goes on until the daemon has seen one. */
static void listing_ahead_of_a_scan_asks_and_logs_nothing(void **state)
{
	fixture_mount(*state, "[read]\ndeny = b\nask = c\n");
	wait_until(scan_a_new_tree());
	fixture_unmount(*state);
	must_sh("test -z \"$(hedgefs log -C w --denied)\"");
}

static void a_repeated_find_stays_in_the_kernel(void **state)
{
	static const char find[] = "test $(find m/d* -type f -size +0 | wc -l) = 1000";
	static const struct budget budgets[] = {
		{ find, "", FILES / 3 },
		{ find, "", LONG_MAX },
		{ find, "", FILES / 20 },
	};

	assert_budgets(*state, budgets, LENGTH(budgets));
}

static void a_file_that_has_not_changed_is_read_once(void **state)
{
	static const char read[] = "test $(cat m/d*/x* | wc -l) = 1000";
	static const struct budget budgets[] = {
		{ read, "READ", FILES / 10 },
		{ read, "READ", FILES / 10 },
		{ read, "READ", 0 },
		{ read, "", 2 * FILES + FILES / 10 },
	};

	assert_budgets(*state, budgets, LENGTH(budgets));
}

static void a_small_file_written_through_the_view_comes_with_its_open(void **state)
{
	static const struct budget budgets[] = {
		{ "for file in m/d1/x*; do echo new >$file; done", "", LONG_MAX },
		{ "test $(find m/d1 -size 4c | wc -l) = 25", "", LONG_MAX },
		{ "test $(cat m/d1/x* | grep -c new) = 25", "READ", 0 },
	};

	assert_budgets(*state, budgets, LENGTH(budgets));
}

/* A listing leaves out what the kernel knows, and these it does not. */
static void a_new_listing_brings_the_attributes_that_have_changed(void **state)
{
	static const struct budget budgets[] = {
		{ "ls -l m/d1 m/d2 >/dev/null", "", LONG_MAX },
		{ "for file in m/d1/x*; do echo new >$file; done; mktemp m/d1/yXXXXXX;"
		  "test $(find m/d1 -size 4c | wc -l) = 25",
		  "GETATTR", 5 },
		{ "for file in w/d2/x*; do echo new >$file; done; mktemp w/d2/yXXXXXX", "",
		  LONG_MAX },
		{ "find m/d2 -size 4c", "GETATTR", 5 },
	};

	assert_budgets(*state, budgets, LENGTH(budgets));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_repeated_git_status_stays_in_the_kernel),
		fixture_test(after_many_lookups_a_directory_is_listed_unasked),
		fixture_test(listing_ahead_of_a_scan_asks_and_logs_nothing),
		fixture_test(a_repeated_find_stays_in_the_kernel),
		fixture_test(a_file_that_has_not_changed_is_read_once),
		fixture_test(a_small_file_written_through_the_view_comes_with_its_open),
		fixture_test(a_new_listing_brings_the_attributes_that_have_changed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
