/* The output of a command that failed. It cannot get the user to expose a hidden folder. */
#include "mount-helper/sandbox/hints.h"

#include <stdarg.h>
#include <unistd.h>

#include "mount-helper/util/say.h"
#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

STAND_IN(sandbox_pin);
STAND_IN(say);

int stand_in_sandbox_pin(const struct sandbox *sandbox, const char *path)
{
	(void)sandbox;
	(void)path;
	return -ENOENT;
}

__attribute__((format(printf, 1, 2))) void stand_in_say(const char *format, ...)
{
	auto_free char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	require(vasprintf(&line, format, arguments) > 0);
	va_end(arguments);

	const char *advice = strstr(line, "add --ro ");
	const char *path = advice ? advice + strlen("add --ro ") : NULL;
	const char *below = path ? path_below(path, target_folder()) : NULL;

	require(!strstr(line, "--rw"));
	require(!path || (below ? *below && *below != '.' && !strstr(below, "/.")
				: !strstr(path, "/.") && !path_below(target_folder(), path)));
}

static struct policy *make_host(const char *workspace)
{
	auto_free char *link = path_join(workspace, "link");

	input_save((struct input){ "", 0 }, "w/file");
	input_save((struct input){ "", 0 }, "library/package.json");
	input_save((struct input){ "", 0 }, "library/.config/token");
	input_save((struct input){ "", 0 }, ".ssh/id");
	require(link && symlink("../.ssh", link) == 0);
	return world_policy(&(struct world){ .workspace = workspace });
}

void target_try(struct input input)
{
	static struct policy *policy;
	auto_free char *workspace = path_join(target_folder(), "w");
	const struct locations locations = { workspace, workspace,
					     .home = (char *)target_folder() };
	struct mount_entry view = { MOUNT_FENCED, .path = workspace };
	struct excerpt outputs[EXCERPT_COUNT] = { 0 };
	const size_t half = input.size / 2;

	if (!policy)
		policy = make_host(workspace);
	excerpt_add(outputs, input.data, half);
	excerpt_add(outputs, input.data + half, input.size - half);
	require(memcmp(outputs->text, input.data + input.size - outputs->length, outputs->length) ==
		0);
	hints_tell(&(struct evidence){
		&locations, policy, &(struct mount_plan){ .items = &view, .count = 1 },
		.command = (char *const[]){ NULL }, outputs, &(struct list){ 0 } });
}
