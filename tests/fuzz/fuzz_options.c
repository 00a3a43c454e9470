/* The arguments of hedgefs, a line each, read as those of each subcommand. */
#include "mount-helper/cli/options.h"

#include <errno.h>
#include <string.h>

#include "mount-helper/cli/commands.h"
#include "tests/fuzz/target.h"

/* Whether one of the first `count` words spells the flag, which may be cut short. */
static bool spells(const struct list *words, size_t count, const char *flag)
{
	for (size_t i = 1; i < count; i++) {
		const size_t length = strcspn(words->items[i], "=");

		if (length > strlen("--") && strncmp(words->items[i], flag, length) == 0)
			return true;
	}
	return false;
}

static void check_opens_no_more(const struct options *options, const struct list *words,
				size_t count)
{
	require(!options->net || spells(words, count, "--net"));
	require(!options->ssh_agent || spells(words, count, "--ssh-agent"));
	require(!options->no_undo || spells(words, count, "--no-undo"));
	require(!options->force || spells(words, count, "--force"));
	require(options->writable.count == 0 || spells(words, count, "--rw") ||
		spells(words, count, "--write"));
	for (size_t i = 0; i < options->writable.count; i++)
		require(*options->writable.items[i]);
}

/* The words of a command to run are the last ones, as they were given, and none is a flag. */
static void check_accepted(const struct command *command, const struct options *options,
			   const struct list *words)
{
	const size_t count = options->operand_count;
	const size_t own = words->count - (command->takes & TAKES_COMMAND ? count : 0);

	require(count >= command->min_operands && count <= command->max_operands);
	require(count + options->paths.count < words->count && !options->operands[count]);
	for (size_t i = own; i < words->count; i++)
		require(options->operands[i - own] == words->items[i]);
	require(!options->net || command->takes & TAKES_NET);
	check_opens_no_more(options, words, own);
}

static void try_command(const struct command *command, struct input input)
{
	auto_list struct list words = { 0 };
	auto_options struct options options = { 0 };
	struct problem problem = { "" };

	require(list_append(&words, command->name) == 0);

	auto_free char **argv = input_lines(input, &words);
	const int result = options_parse(command, (int)words.count, argv, &options, &problem);

	if (result == 0)
		check_accepted(command, &options, &words);
	else
		require(result == OPTIONS_HELP || (result == -EINVAL && *problem.text));
}

void target_try(struct input input)
{
	for (size_t i = 0; commands_at(i); i++)
		try_command(commands_at(i), input);
}
