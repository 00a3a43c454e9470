/* The log of a repository's HEAD, which a run may have written. */
#include <ctype.h>
#include <string.h>

#include "mount-helper/review/moves.h"
#include "tests/fuzz/target.h"

#define HEX_DIGITS "0123456789abcdef"

/* git wants two names of its hash's length, in either case, and a space after each. */
static bool git_reads(struct input line, size_t digits)
{
	for (size_t i = 0; i < 2 * (digits + 1); i++)
		if (i == line.size ||
		    !(i % (digits + 1) == digits ? line.data[i] == ' '
						 : isxdigit((unsigned char)line.data[i])))
			return false;
	return true;
}

static void check_listed(const char *moves, struct input line, int digits)
{
	if (!git_reads(line, (size_t)digits))
		return;

	auto_free char *move =
		text_format("%.*s %.*s\n", digits, line.data + digits + 1, digits, line.data);

	require(move && strcasestr(moves, move));
}

static void check_form(const char *moves)
{
	for (const char *line = moves; *line; line = strchr(line, '\n') + 1) {
		const size_t digits = strspn(line, HEX_DIGITS);

		require(digits > 0 && line[digits] == ' ');
		require(strspn(line + digits + 1, HEX_DIGITS) == digits);
		require(line[2 * digits + 1] == '\n');
	}
}

void target_try(struct input input)
{
	auto_free char *git_dir = text_format("%s/.git", target_folder());
	const struct checkout checkout = { .repository = { git_dir, git_dir } };
	auto_free char *moves = NULL;

	input_save(input, ".git/logs/HEAD");
	require(git_dir && moves_list(&checkout, &moves) == 0);
	check_form(moves);
	while (input.size > 0) {
		const struct input line = input_take(&input, "\n");

		check_listed(moves, line, 40);
		check_listed(moves, line, 64);
	}
}
