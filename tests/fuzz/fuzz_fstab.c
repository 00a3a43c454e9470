/* The options of a line of /etc/fstab. Each has its own effect and no other, or none is mounted. */
#include "mount-helper/cli/fstab.h"

#include <string.h>

#include "mount-helper/cli/commands.h"
#include "mount-helper/util/say.h"
#include "tests/fuzz/target.h"

static struct input given;
static unsigned mounts, complaints;

/* Appends the value of each option of this name; "" for one that has none. */
static void find_values(const char *name, struct list *ret)
{
	for (struct input rest = given; rest.size > 0;) {
		struct input value = input_take(&rest, ",");
		auto_free char *found = input_text(input_take(&value, "="));
		auto_free char *text = input_text(value);

		require(!same_text(found, name) || list_append(ret, text) == 0);
	}
}

static bool is_given(const char *name)
{
	auto_list struct list values = { 0 };

	find_values(name, &values);
	return values.count > 0;
}

static void check_values(struct strings taken, const char *name)
{
	auto_list struct list values = { 0 };

	find_values(name, &values);
	require(taken.count == values.count);
	for (size_t i = 0; i < taken.count; i++)
		require(*taken.items[i] && same_text(taken.items[i], values.items[i]));
}

static int check_mount(const struct options *options)
{
	check_values(options->rules, "rules");
	check_values(options->presets, "preset");
	check_values(options->read_only, "read");
	check_values(options->writable, "write");
	require(options->mount_read_only == is_given("ro"));
	require(options->mount_no_exec == is_given("noexec"));
	require(options->allow_other == is_given("allow_other"));
	require(options->no_undo == is_given("no_undo"));
	require(options->log_reads == is_given("log_reads") && !options->log == !is_given("log"));
	mounts++;
	return EXIT_DONE;
}

STAND_IN(commands_find);
STAND_IN(say);

const struct command *stand_in_commands_find(const char *name)
{
	static const struct command mount = { .name = "mount", .run = check_mount };

	require(same_text(name, mount.name));
	return &mount;
}

void stand_in_say(const char *format, ...)
{
	(void)format;
	complaints++;
}

void target_try(struct input input)
{
	auto_free char *text = input_text(input);
	char *arguments[] = { (char[]){ "/w" }, (char[]){ "/m" }, (char[]){ "-o" }, text, NULL };

	given = (struct input){ input.data, strlen(text) };
	mounts = complaints = 0;
	require(fstab_mount(arguments) == (mounts ? EXIT_DONE : EXIT_USAGE));
	require(mounts + complaints == 1);
}
