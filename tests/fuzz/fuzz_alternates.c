/*
 * The `alternates` of the workspace, and of a store that it borrows from, a line "====" between
 * them. A command can write the first, and must get no hint to expose anything but a store.
 */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "mount-helper/sandbox/repository_hints.h"
#include "mount-helper/util/say.h"
#include "policy/util/path.h"
#include "tests/fuzz/target.h"

#define ADVICE "add --ro "

static struct list advised;

STAND_IN(hints_is_absent);
STAND_IN(say);

bool stand_in_hints_is_absent(const struct evidence *evidence, const char *path)
{
	return !path_below(path, evidence->locations->workspace);
}

__attribute__((format(printf, 1, 2))) void stand_in_say(const char *format, ...)
{
	auto_free char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	require(vasprintf(&line, format, arguments) > 0);
	va_end(arguments);

	const char *advice = strstr(line, ADVICE);

	require(advice && list_append(&advised, advice + strlen(ADVICE)) == 0);
}

static void make_host(void)
{
	static const char head[] = "ref: refs/heads/main\n";
	static const char *const files[] = {
		"w/.git/refs/heads/main", "a/objects/pack/file", "b/objects/pack/file",
		"plain/objects/file",     ".ssh/pack/file",
	};
	auto_free char *link = path_join(target_folder(), "w/objects");

	input_save((struct input){ head, strlen(head) }, "w/.git/HEAD");
	for (size_t i = 0; i < LENGTH(files); i++)
		input_save((struct input){ "", 0 }, files[i]);
	require(link && symlink("../.ssh", link) == 0);
}

/* An absolute path may lead to a repository of this machine. */
static bool is_store(const char *path)
{
	const char *below = path_below(path, target_folder());
	char real[PATH_MAX];

	if (below)
		return same_text(below, "a/objects") || same_text(below, "b/objects");
	return realpath(path, real) && same_text(path, real) &&
	       same_text(path_name(path), "objects");
}

void target_try(struct input input)
{
	auto_free char *workspace = path_join(target_folder(), "w");
	auto_free char *text = input_text(input_take(&input, "====\n"));
	auto_free char *own = text_format("../../../a/objects\n%s", text);
	const struct locations locations = { workspace, workspace,
					     .home = (char *)target_folder() };

	require(workspace && own);
	if (access(workspace, F_OK) < 0)
		make_host();
	input_save((struct input){ own, strlen(own) }, "w/.git/objects/info/alternates");
	input_save(input, "a/objects/info/alternates");
	require(repository_hints_tell(&(struct evidence){ .locations = &locations }));
	require(same_text(path_below(advised.items[0], target_folder()), "a/objects"));
	for (size_t i = 0; i < advised.count; i++) {
		require(is_store(advised.items[i]));
		for (size_t j = 0; j < i; j++)
			require(!same_text(advised.items[i], advised.items[j]));
	}
	list_clear(&advised);
}
