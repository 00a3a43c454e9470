/*
 * The point, the root and the source of a mount, a line "====" between them. They are put in a
 * table as the kernel would; the watcher must notice the mount if the view shows its point.
 */
#include "fs/access/watcher.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

#define ESCAPED " \t\n\\"

static void print_field(FILE *table, const char *text)
{
	for (; *text; text++)
		(void)fprintf(table, strchr(ESCAPED, *text) ? "\\%03o" : "%c", *text);
	(void)fputc(' ', table);
}

static uint64_t hash_of(struct policy *policy, struct input table)
{
	struct fs_view view = { .policy = policy, .paths = PTHREAD_RWLOCK_INITIALIZER };
	struct watcher watcher = { .view = &view, .mount_table = fdopen(input_open(table), "r") };

	require(watcher.mount_table);

	const uint64_t hash = hash_mounts(&watcher);

	require(watcher.lost == 0 && fclose(watcher.mount_table) == 0);
	return hash;
}

static bool is_noticed(struct policy *policy, const char *point, struct input rest)
{
	auto_free char *root = input_text(input_take(&rest, "\n====\n"));
	auto_free char *source = input_text(rest);
	auto_free char *text = NULL;
	size_t size = 0;
	FILE *table = open_memstream(&text, &size);

	require(table);
	(void)fputs("36 35 98:0 /", table);
	print_field(table, root);
	print_field(table, point);
	(void)fputs("rw shared:1 - tmpfs ", table);
	print_field(table, source);
	require(fputs("rw\n", table) >= 0 && fclose(table) == 0);
	return hash_of(policy, (struct input){ text, size }) !=
	       hash_of(policy, (struct input){ "", 0 });
}

void target_try(struct input input)
{
	static struct policy *policies[2];

	if (!*policies) {
		policies[0] = world_policy(&(struct world){ .workspace = "/w" });
		policies[1] = world_policy(&(struct world){ .workspace = "/my w" });
	}
	(void)hash_of(*policies, input);

	auto_free char *point = input_text(input_take(&input, "\n====\n"));

	if (*point != '/' || !is_clean_relative(point + 1))
		return;
	for (size_t i = 0; i < LENGTH(policies); i++)
		if (zone_at(policies[i], point) != ZONE_ABSENT)
			require(is_noticed(policies[i], point, input));
		else if (!strpbrk(point, ESCAPED))
			require(!is_noticed(policies[i], point, input));
}
