/* The same random calls on a plain directory and through the fence give the same results. */
#include <sys/param.h>

#include "tests/mount/random/campaign.h"

/* Two levels down, so that no link that is drawn leaves the workspace. */
#define PLAYGROUND "/x/y"

struct side {
	int folder;
	struct player player;
	struct outcome outcome;
};

static void make_on(struct side *side, const struct step *step)
{
	must(fchdir(side->folder));
	player_make(&side->player, step, &side->outcome);
}

static int compare_outcomes(const struct outcome *plain, const struct outcome *view, size_t number,
			    struct problem *problem)
{
	size_t at = 0;

	if (plain->error != view->error)
		return problem_set(problem, -1, "step %zu gave \"%s\" instead of \"%s\"", number,
				   strerror(view->error), strerror(plain->error));
	while (at < plain->size && at < view->size && plain->data[at] == view->data[at])
		at++;
	if (at == plain->size && at == view->size)
		return 0;
	return problem_set(
		problem, -1,
		"step %zu gave %zu bytes \"%.*s\" instead of %zu bytes \"%.*s\"; byte %zu differs",
		number, view->size, (int)MIN(view->size, 60), view->data, plain->size,
		(int)MIN(plain->size, 60), plain->data, at);
}

static int compare_steps(const struct fixture *fixture, const struct round *round,
			 struct problem *problem)
{
	auto_fd int plain_folder = must(open("o" PLAYGROUND, O_PATH | O_CLOEXEC));
	auto_fd int view_folder = must(open("m" PLAYGROUND, O_PATH | O_CLOEXEC));
	struct side plain = { .folder = plain_folder, .player = player_new(fixture) };
	struct side view = { .folder = view_folder, .player = player_new(fixture) };
	int result = 0;

	for (size_t i = 0; i < round->count; i++)
		round->steps[i].idle = true;
	for (size_t i = 0; result == 0 && i < round->count; i++) {
		make_on(&plain, &round->steps[i]);
		make_on(&view, &round->steps[i]);
		round->successes[round->steps[i].call - calls] += view.outcome.error == 0;
		result = compare_outcomes(&plain.outcome, &view.outcome, i + 1, problem);
		round->steps[i].idle = result == 0 && view.outcome.error != 0;
	}
	player_close(&plain.player);
	player_close(&view.player);
	must(chdir(fixture->root));
	return result;
}

static int compare_tree(const char *path, struct problem *problem)
{
	auto_free char *wanted = tree_describe("o", TREE_CONTENT);
	auto_free char *found = tree_describe(path, TREE_CONTENT);

	return campaign_compare(path, wanted, found, problem);
}

static int play(struct fixture *fixture, const struct round *round, struct problem *problem)
{
	must_sh("mkdir -p o" PLAYGROUND " w" PLAYGROUND);
	fixture_mount(fixture, "");
	if (compare_steps(fixture, round, problem) < 0 || compare_tree("w", problem) < 0)
		return -1;
	return compare_tree("m", problem);
}

static const struct campaign campaign = {
	.default_steps = 20000,
	.round_steps = 1000,
	.attempts = 1,
	.draw = step_draw,
	.play = play,
};

static void random_calls_match_a_plain_directory(void **state)
{
	campaign_run(*state, &campaign);
}

static void scripts_that_once_differed_match(void **state)
{
	static const char *const scripts[] = {
		/* An open file without a name must follow changes made through its other name. */
		"0 open f fd=0 both,create\n0 link f g\n0 unlink f\n0 fstat fd=0\n"
		"0 utimes g offset=5 follow\n0 fstat fd=0\n"
		"0 put g size=9 append\n0 pread fd=0 offset=0 size=99\n",
		/* A rename between two names of one file does nothing. */
		"0 put f size=5 append\n0 link f g\n0 rename f g replace\n0 put f size=9 append\n",
	};

	for (size_t i = 0; i < LENGTH(scripts); i++)
		campaign_replay(*state, &campaign, 0, scripts[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(random_calls_match_a_plain_directory),
		fixture_test(scripts_that_once_differed_match),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
