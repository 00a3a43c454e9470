#include "tests/mount/random/campaign.h"

#include <inttypes.h>

enum {
	SHRINK_MS = 90000
};

struct trial {
	struct fixture *fixture;
	const struct campaign *campaign;
	struct round round;
	struct problem problem;
};

static uint64_t setting(const char *name, uint64_t fallback)
{
	const char *text = getenv(name);
	char *end;
	uint64_t number;

	if (!text)
		return fallback;
	number = strtoull(text, &end, 10);
	if (end == text || *end != '\0')
		fail_now("%s must be a whole number", name);
	return number;
}

static bool fails(struct trial *trial, const struct round *round, unsigned attempts)
{
	for (unsigned i = 0; i < attempts; i++) {
		fixture_reset(trial->fixture);
		if (trial->campaign->play(trial->fixture, round, &trial->problem) < 0)
			return true;
	}
	return false;
}

/* Drops the steps from `start` to `end`, and the idle ones if asked, if the round still fails. */
static bool drop(struct trial *trial, size_t start, size_t end, bool idle_too)
{
	struct round shorter = trial->round;
	auto_free struct step *steps = calloc(shorter.count + 1, sizeof(*steps));

	shorter.steps = steps;
	shorter.count = 0;
	for (size_t i = 0; i < trial->round.count; i++)
		if ((i < start || i >= end) && !(idle_too && trial->round.steps[i].idle))
			steps[shorter.count++] = trial->round.steps[i];
	if (!fails(trial, &shorter, trial->campaign->attempts))
		return false;
	memcpy(trial->round.steps, steps, shorter.count * sizeof(*steps));
	trial->round.count = shorter.count;
	return true;
}

/* From the end backwards, since a step can only matter to later ones. */
static void shrink(struct trial *trial)
{
	int64_t deadline = clock_ms() + SHRINK_MS;

	drop(trial, 0, 0, true);
	for (size_t run = trial->round.count; run > 0;) {
		bool dropped = false;

		for (size_t end = trial->round.count; end > 0 && clock_ms() < deadline;) {
			size_t start = end > run ? end - run : 0;

			dropped |= drop(trial, start, end, false);
			end = start;
		}
		if (run > 1 || !dropped)
			run /= 2;
	}
}

static void play(struct trial *trial, unsigned attempts)
{
	if (!fails(trial, &trial->round, attempts))
		return;
	shrink(trial);
	(void)fprintf(stderr,
		      "%s\nTo repeat it, set HEDGEFS_TEST_SEED=%" PRIu64
		      ", and HEDGEFS_TEST_SCRIPT to a file of:\n",
		      trial->problem.text, trial->round.seed);
	for (size_t i = 0; i < trial->round.count; i++)
		step_print(stderr, &trial->round.steps[i]);
	fail_now("a round failed");
}

void campaign_replay(struct fixture *fixture, const struct campaign *campaign, uint64_t seed,
		     const char *script)
{
	auto_free char *text = strdup(script);
	auto_free struct step *steps = calloc(strlen(script) + 1, sizeof(*steps));
	auto_free size_t *successes = calloc(call_count, sizeof(*successes));
	struct trial trial = { fixture, campaign, { seed, steps, 0, successes }, { "" } };

	for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));)
		if (!step_parse(line, &steps[trial.round.count++]))
			fail_now("step %zu of the script is malformed", trial.round.count);
	play(&trial, campaign->attempts);
}

/* A call that never succeeds tests nothing. */
static void check_coverage(const size_t *successes, uint64_t steps, bool demanded)
{
	size_t total = 0;

	for (size_t i = 0; i < call_count; i++) {
		if (demanded && successes[i] == 0)
			fail_now("%s never succeeded", calls[i].name);
		total += successes[i];
	}
	(void)fprintf(stderr, "# %" PRIu64 " steps, of which %zu succeeded\n", steps, total);
}

static void play_rounds(struct fixture *fixture, const struct campaign *campaign, uint64_t seed)
{
	uint64_t wanted = setting("HEDGEFS_TEST_STEPS", campaign->default_steps);
	auto_free struct step *steps = calloc(campaign->round_steps, sizeof(*steps));
	auto_free size_t *successes = calloc(call_count, sizeof(*successes));
	uint64_t played = 0;

	for (; played < wanted; played += campaign->round_steps, seed++) {
		struct trial trial = {
			fixture, campaign, { seed, steps, campaign->round_steps, successes }, { "" }
		};
		struct dice dice = { .seed = seed };

		for (size_t i = 0; i < campaign->round_steps; i++)
			steps[i] = campaign->draw(&dice);
		play(&trial, 1);
	}
	check_coverage(successes, played, played >= campaign->default_steps);
}

void campaign_run(struct fixture *fixture, const struct campaign *campaign)
{
	uint64_t seed = setting("HEDGEFS_TEST_SEED", 1);
	const char *path = getenv("HEDGEFS_TEST_SCRIPT");
	auto_free char *script = path ? read_file(path) : NULL;

	if (script)
		campaign_replay(fixture, campaign, seed, script);
	else if (path)
		fail_now("cannot read %s; give its absolute path", path);
	else
		play_rounds(fixture, campaign, seed);
}

int campaign_compare(const char *what, const char *wanted, const char *found,
		     struct problem *problem)
{
	size_t line = 0;

	if (strcmp(wanted, found) == 0)
		return 0;
	for (size_t at = 0; wanted[at] == found[at]; at++)
		if (wanted[at] == '\n')
			line = at + 1;
	return problem_set(problem, -1, "%s has\n  %.*s\ninstead of\n  %.*s", what,
			   (int)strcspn(found + line, "\n"), found + line,
			   (int)strcspn(wanted + line, "\n"), wanted + line);
}
