/*
 * The path of the user's cgroup, its `cgroup.subtree_control` and its limits, a line each. Only
 * the readers are called, since the rest would make folders wherever the path leads.
 */
#include "mount-helper/sandbox/cgroup.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/fuzz/target.h"

#define ASKED 1000

/* A list too long to be read may give no cgroup, but never another one. */
static void check_own_dir(const char *path, bool in_unified)
{
	auto_free char *membership = path_join(target_folder(), "membership");
	auto_free char *lines =
		in_unified ? text_format("1:name=pids:/%s\n0::/%s\n", path, path)
			   : text_format("3:cpu:/%s\n2:misc,pids:/%s\n0::/\n", path, path);
	auto_free char *wanted = text_format("/root%s/%s", in_unified ? "" : "/pids", path);
	bool is_unified = false;

	require(membership && lines && wanted);
	input_save((struct input){ lines, strlen(lines) }, "membership");

	auto_free char *dir =
		own_dir((struct cgroup_host){ "/root", membership }, "pids", &is_unified);

	if (dir || strlen(lines) < sizeof(struct file_text))
		require(same_text(dir, wanted) && is_unified == in_unified);
}

static void check_climb(struct input input)
{
	static const char all[] = "memory pids\n";
	const struct input given = input_take(&input, "\n");
	auto_free char *limit = input_text(input);
	auto_free char *root = path_join(target_folder(), "root");
	auto_free char *dir = path_join(target_folder(), "root/own");
	uint64_t limits[] = { 0, ASKED };
	const uint64_t own_limit = strtoull(limit, NULL, 10);

	input_save((struct input){ all, strlen(all) }, "root/cgroup.subtree_control");
	input_save(given, "root/own/cgroup.subtree_control");
	input_save(input, "root/own/pids.max");
	require(root && dir && climb(dir, root, limits));
	require(limits[CGROUP_TASKS] > 0 && limits[CGROUP_TASKS] <= ASKED);
	if (same_text(dir, root))
		require(own_limit == 0 || limits[CGROUP_TASKS] <= own_limit);
	else
		require(input_holds(given, "pids"));
}

static void check_events(struct input input)
{
	auto_free char *text = input_text(input);
	auto_free char *hit = text_format("max 1\n%s", text);

	input_save(input, "pids.events");
	require(!was_hit(target_folder(), &controllers[CGROUP_TASKS]) || strstr(text, "max "));
	require(hit);
	input_save((struct input){ hit, strlen(hit) }, "pids.events");
	require(was_hit(target_folder(), &controllers[CGROUP_TASKS]));
}

void target_try(struct input input)
{
	auto_free char *path = input_text(input_take(&input, "\n"));

	check_own_dir(path, false);
	check_own_dir(path, true);
	check_climb(input);
	check_events(input);
}
