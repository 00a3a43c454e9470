/*
 * A FETCH_HEAD, a log of HEAD, what git prints as a raw diff, and damage to the file of tips, a
 * line "====" between them. The first three appear in a run, and again between two runs.
 */
#include "mount-helper/review/ledger.h"

#include <glob.h>

#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

#define HEX_DIGITS "0123456789abcdef"
#define FIRST_COMMIT "1111111111111111111111111111111111111111\n"

static struct input raw_diff;

static size_t name_length(const char *text)
{
	const size_t length = strspn(text, HEX_DIGITS);

	require(length == 40 || length == 64);
	return length;
}

STAND_IN(plumbing_run);

/* git takes an option or a path from its input too. Here each name is a commit with no parent. */
int stand_in_plumbing_run(const struct checkout *checkout, const char *const *arguments,
			  const char *input, char **ret)
{
	(void)checkout;
	for (const char *line = input; line && *line; line = strchr(line, '\n') + 1) {
		line += *line == '^';
		require(line[name_length(line)] == '\n');
	}
	if (same_text(*arguments, "rev-list"))
		*ret = input ? strndup(input, strcspn(input, "^")) : strdup(FIRST_COMMIT);
	else
		*ret = input_text(raw_diff);
	return *ret ? 0 : -ENOMEM;
}

static const char *check_line(const char *line)
{
	const char *end = line + 1;

	if (*line == '\n')
		return end;
	require(strchr("bof", *line));
	end += *line == LEDGER_FENCED ? strspn(end, HEX_DIGITS) : name_length(end);
	if (*line == LEDGER_OWN && *end == ' ')
		end += 1 + name_length(end + 1);
	require(end > line + 8 && *end == '\n');
	return end + 1;
}

/* Returns how many lines vouch for a commit. */
static size_t check_ledger(const char *state_root)
{
	auto_checkout struct checkout checkout = { 0 };
	auto_free char *lines = NULL;
	size_t count = 0;

	require(checkout_find(target_folder(), &checkout) == 0);
	require(ledger_read(state_root, &checkout, &lines) == 0);
	for (const char *line = lines; *line; line = check_line(line))
		count += *line == LEDGER_BASELINE || *line == LEDGER_OWN;
	return count;
}

static void plant(struct input input)
{
	input_save(input_take(&input, "====\n"), ".git/FETCH_HEAD");
	input_save(input_take(&input, "====\n"), ".git/logs/HEAD");
	raw_diff = input_take(&input, "====\n");
}

static void damage_tips(const char *state_root, struct input input)
{
	auto_free char *pattern = text_format("%s/*/*.tips", state_root);
	glob_t found;

	for (int i = 0; i < 3; i++)
		input_take(&input, "====\n");
	require(pattern && glob(pattern, 0, NULL, &found) == 0);
	input_save(input, path_below(found.gl_pathv[0], target_folder()));
	globfree(&found);
}

/* Whatever the run writes, the ledger vouches for nothing more. */
static void run(const char *state_root, struct input writes)
{
	static struct policy *policy;
	struct ledger ledger = { 0 };

	if (!policy) {
		policy = world_policy(&(struct world){ .workspace = target_folder() });
		target_make_repository();
	}
	require(ledger_begin(state_root, policy, &ledger) == 0);

	const size_t vouching = check_ledger(state_root);

	plant(writes);
	ledger_end(&ledger, target_folder());
	require(check_ledger(state_root) == vouching);
}

void target_try(struct input input)
{
	const struct input nothing = { "", 0 };
	auto_free char *state_root = path_join(target_folder(), "state");

	require(state_root);
	target_remove("state");
	plant(nothing);
	run(state_root, input);
	run(state_root, nothing);
	plant(input);
	run(state_root, nothing);
	damage_tips(state_root, input);
	run(state_root, input);
}
