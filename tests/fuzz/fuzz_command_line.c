/* The words of a command, a line each, as a turn's title keeps them: without their secrets. */
#include <string.h>

#include "policy/util/secret.h"
#include "tests/fuzz/target.h"

#define VALUE PLANTED "-value"

/* Nothing is added but the stars, and nothing left out without them. */
static void check_word(const char *masked, const char *word)
{
	require(!strstr(masked, VALUE));
	require(strstr(masked, "***") || same_text(masked, word));
	for (; *masked; masked++)
		require(*masked == '*' || ((word = strchr(word, *masked)) && word++));
}

void target_try(struct input input)
{
	char *const environment[] = { (char[]){ "API_TOKEN=" VALUE }, NULL };
	auto_free char *start = input_text(input_take(&input, "===="));
	auto_free char *end = input_text(input);
	auto_free char *text = text_format("%s" VALUE "%s", start, end);
	auto_list struct list words = { 0 };
	auto_list struct list masked = { 0 };

	require(text);

	auto_free char **argv = input_lines((struct input){ text, strlen(text) }, &words);

	require(secret_mask_command(argv, environment, &masked) == 0);
	require(masked.count == words.count && !masked.items[masked.count]);
	for (size_t i = 0; i < words.count; i++)
		check_word(masked.items[i], words.items[i]);
}
