/* Requests are what FUSE costs, and unlike time they can be counted exactly. */
#include <signal.h>

#include "tests/mount/harness/harness.h"

#define REPORT "hedgefs: requests:"
#define MAKE_TREE                                                                                  \
	"cd w; git init -q; for d in $(seq 40); do mkdir d$d; (cd d$d; seq 25 | split -l 1); "     \
	"done;"                                                                                    \
	"find . -name 'x*' -exec touch -d yesterday {} +; git add -A; git commit -qm tree"

enum {
	FILES = 1000
};

static size_t count_reports(void)
{
	auto_free char *output = read_file(FIXTURE_OUTPUT);
	size_t count = 0;

	for (const char *at = output; (at = strstr(at, REPORT)); at++)
		count++;
	return count;
}

/* The requests so far whose name ends in `suffix`; "=" is all of them. */
static long requests(const struct fixture *fixture, const char *suffix)
{
	size_t before = count_reports();
	long sum = 0;

	must(kill(fixture->daemon, SIGUSR1));
	wait_until(count_reports() > before);

	auto_free char *output = read_file(FIXTURE_OUTPUT);
	const char *last = output;

	for (const char *at = output; (at = strstr(at, REPORT)); at++)
		last = at;
	for (const char *at = last; (at = strstr(at, suffix)); at++)
		sum += strtol(at + strlen(suffix), NULL, 10);
	return sum;
}

static void assert_budget(const struct fixture *fixture, const char *script, const char *suffix,
			  long budget)
{
	long before = requests(fixture, suffix);

	must_sh(script);

	long used = requests(fixture, suffix) - before;

	if (used > budget)
		fail_now("%s: %ld requests (%s), and the budget is %ld", script, used, suffix,
			 budget);
}

static void a_repeated_git_status_stays_in_the_kernel(void **state)
{
	static const char status[] = "test -z \"$(git -C m status --porcelain)\"";

	must_sh(MAKE_TREE);
	fixture_mount(*state, "");
	must_sh(status);
	must_sh(status);
	assert_budget(*state, status, "=", FILES / 8);
}

/* How much is saved depends on who wins a race, so the test only waits for the listing itself. */
static void after_many_lookups_a_directory_is_listed_unasked(void **state)
{
	must_sh("mkdir w/d; cd w/d; seq 200 | xargs touch");
	fixture_mount(*state, "");
	must_sh("seq -f m/d/%g 20 | xargs stat >/dev/null");
	wait_until(requests(*state, " READDIRPLUS=") > 0);
}

/* Seventy lookups in a row, and then two in the first of four directories. */
static bool scan_a_new_tree(const struct fixture *fixture)
{
	must_sh("cd w; top=$(mktemp -d XXXXXXXX); cd $top;"
		"deep=$(yes .z/ | head -70 | tr -d '\\n');"
		"mkdir -p a b c d $deep; touch a/1 a/2 b/f c/f d/f;"
		"cd $M/$top; test -d $deep -a -f a/1 -a -f a/2");
	return requests(fixture, " READDIRPLUS=") >= 6;
}

/* A pause in the lookups ends a scan, so it goes on until the daemon has seen one. */
static void listing_ahead_of_a_scan_asks_and_logs_nothing(void **state)
{
	fixture_mount(*state, "[read]\ndeny = b\nask = c\n");
	wait_until(scan_a_new_tree(*state));
	fixture_unmount(*state);
	must_sh("test -z \"$(hedgefs log -C w --denied)\"");
}

static void a_repeated_find_stays_in_the_kernel(void **state)
{
	static const char find[] = "test $(find m/d* -type f -size +0 | wc -l) = 1000";

	must_sh(MAKE_TREE);
	fixture_mount(*state, "");
	assert_budget(*state, find, "=", FILES / 3);
	must_sh(find);
	assert_budget(*state, find, "=", FILES / 20);
}

static void a_file_that_has_not_changed_is_read_once(void **state)
{
	static const char read[] = "test $(cat m/d*/x* | wc -l) = 1000";

	must_sh(MAKE_TREE);
	fixture_mount(*state, "");
	assert_budget(*state, read, " READ=", FILES / 10);
	assert_budget(*state, read, " READ=", FILES / 10);
	assert_budget(*state, read, " READ=", 0);
	assert_budget(*state, read, "=", 2 * FILES + FILES / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_repeated_git_status_stays_in_the_kernel),
		fixture_test(after_many_lookups_a_directory_is_listed_unasked),
		fixture_test(listing_ahead_of_a_scan_asks_and_logs_nothing),
		fixture_test(a_repeated_find_stays_in_the_kernel),
		fixture_test(a_file_that_has_not_changed_is_read_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
