/* Settings, read as each format. A token in place of the line "====" stays out of the copy. */
#include <string.h>

#include "mount-helper/sandbox/settings.h"
#include "tests/fuzz/target.h"

static const char *const tokens[] = {
	[FORMAT_INI] = "//example.com/:_authToken=" PLANTED,
	[FORMAT_MAVEN] = "<password>" PLANTED "</password>",
	[FORMAT_PROPERTIES] = "systemProp.password=" PLANTED,
	[FORMAT_SCRIPT] = "password '" PLANTED "'",
	[FORMAT_YAML] = "npmAuthToken: " PLANTED,
	[FORMAT_YARNRC] = "\"//example.com/:_authToken\" " PLANTED,
};

/* Allocated; NULL if the text is refused. */
static char *copy_of(enum tool_format format, char *text)
{
	char home[] = "/h";
	const struct locations locations = { .home = home };
	const struct trusted_paths trusted = { .locations = &locations };
	const struct mount_plan plan = { 0 };
	const struct list secrets = { 0 };
	auto_list struct list warnings = { 0 };
	const struct settings_copy copy = { &trusted, &plan, -1, &secrets, &warnings };
	auto_free char *copied = NULL;
	size_t size = 0;
	struct settings_filter filter = { &copy, "untrusted",
					  .out = open_memstream(&copied, &size) };

	require(text && filter.out);

	int result = settings_print_public(&filter, format, text, strlen(text));

	require(fclose(filter.out) == 0);
	return result == 0 ? take_ptr(&copied) : NULL;
}

void target_try(struct input input)
{
	const bool foreseen = input_holds(input, PLANTED);
	auto_free char *start = input_text(input_take(&input, "====\n"));
	auto_free char *end = input_text(input);

	for (enum tool_format format = 0; format < LENGTH(tokens); format++) {
		auto_free char *text = text_format("%s\n%s\n%s", start, tokens[format], end);
		auto_free char *copied = copy_of(format, text);

		require(foreseen || !copied || !strstr(copied, PLANTED));

		auto_free char *again =
			copied && format == FORMAT_MAVEN ? copy_of(format, copied) : NULL;

		require(again || !copied || format != FORMAT_MAVEN);
	}
}
