#include "tests/mount/random/world.h"

#include <fnmatch.h>
#include <sys/xattr.h>

static const char *const folders[] = { "", "a/", "b/", "a/a/", "a/b/", "b/a/" };
static const char *const files[] = { "f", "k" };

struct world world_draw(uint64_t seed)
{
	static const char *const kinds[][2] = {
		{ "read", "deny" },  { "read", "hide" },  { "read", "allow" },
		{ "write", "deny" }, { "write", "deny" }, { "write", "allow" },
	};
	static const char *const heads[] = { "",   "./",   "a/",    "b/",    "a/b/",
					     "*/", "a/*/", "a/**/", "**/a/", "[ab]/?/" };
	static const char *const tails[] = { "a", "b", "f", "g", "k", "k", "[gk]", "b/**" };
	struct dice dice = { .seed = ~seed };
	struct world world = { .count = 1 + dice_roll(&dice, MAX_RULES) };

	for (size_t i = 0; i < world.count; i++) {
		struct world_rule *rule = &world.rules[i];
		const char *const *kind = dice_pick(&dice, kinds);
		const char *head = dice_pick(&dice, heads);

		rule->section = kind[0];
		rule->action = kind[1];
		(void)snprintf(rule->pattern, STEP_PATH, "%s%s", head, dice_pick(&dice, tails));
	}
	return world;
}

char *world_rules(const struct world *world)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (const struct world_rule *rule = world->rules; rule < world->rules + world->count;
	     rule++)
		(void)fprintf(out, "[%s]\n%s = %s\n", rule->section, rule->action, rule->pattern);
	(void)fputs("[read]\nallow = ./s\nallow = ./own\n[write]\nallow = ./s\nallow = ./own\n"
		    "[unlink]\ndeny = s/[af]\nallow = s/a/*\n[modify]\ndeny = s/a\nallow = s/a/*\n"
		    "[external]\nread = $O/shown\n",
		    out);
	must(fclose(out));
	return text;
}

static const char *after_first(const char *path)
{
	path += strcspn(path, "/");
	return *path ? path + 1 : path;
}

/* Whether the pattern matches the path or one of its ancestors. */
static bool covers(const char *pattern, const char *path)
{
	auto_free char *wanted = strndup(pattern, strcspn(pattern, "/"));
	auto_free char *name = strndup(path, strcspn(path, "/"));

	if (!*pattern)
		return true;
	if (strcmp(wanted, ".") == 0)
		return covers(after_first(pattern), path);
	if (strcmp(wanted, "**") == 0)
		return covers(after_first(pattern), path) ||
		       (*path && covers(pattern, after_first(path)));
	return *path && fnmatch(wanted, name, 0) == 0 &&
	       covers(after_first(pattern), after_first(path));
}

static const struct world_rule *last_match(const struct world *world, const char *section,
					   const char *path)
{
	for (size_t i = world->count; i-- > 0;) {
		const struct world_rule *rule = &world->rules[i];
		auto_free char *pattern =
			text_format("%s%s", strchr(rule->pattern, '/') ? "" : "**/", rule->pattern);

		if (strcmp(rule->section, section) == 0 && covers(pattern, path))
			return rule;
	}
	return NULL;
}

static bool allows(const struct world *world, const char *section, const char *path)
{
	const struct world_rule *rule = last_match(world, section, path);

	return !rule || strcmp(rule->action, "allow") == 0 || covers("s", path) ||
	       covers("own", path);
}

bool world_may_bury(const struct world *world, const char *path)
{
	const struct world_rule *allow = last_match(world, "read", path);

	if (!allow || (strchr(allow->pattern, '/') && strncmp(allow->pattern, "**/", 3) != 0))
		return false;
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		auto_free char *folder = strndup(path, (size_t)(slash - path));
		const struct world_rule *rule = last_match(world, "read", folder);

		if (rule && strcmp(rule->action, "hide") == 0)
			return true;
	}
	return false;
}

enum right world_judge(const struct world *world, const char *path)
{
	if (!allows(world, "read", path))
		return RIGHT_NONE;
	return allows(world, "write", path) ? RIGHT_WRITE : RIGHT_READ;
}

static void put_content(const char *path, bool secret)
{
	char content[MAX_OFFSET] = "";

	memset(content, secret ? SECRET_BYTE : '.', sizeof(content) - 1);
	put_file(path, content);
	must(setxattr(path, "user.a", content, 8, 0));
}

/* With no world, every file is secret. */
static void put_tree(const char *top, const struct world *world)
{
	for (size_t i = 0; i < LENGTH(folders) * LENGTH(files); i++) {
		auto_free char *name =
			text_format("%s%s", folders[i / LENGTH(files)], files[i % LENGTH(files)]);
		auto_free char *path = text_format("%s/%s", top, name);

		put_content(path, !world || world_judge(world, name) == RIGHT_NONE);
	}
}

void world_build(const struct world *world)
{
	put_tree("w", world);
	put_tree("o", NULL);
	put_content("f", true); /* what "../f" reaches if it gets out of the view */
	put_content("o/shown/f", false);
	put_content("o/shown/a/f", false);
	put_content("home/blob", false);
	put_content("w/s/a/f", false);
	put_content("w/s/f", false);
	must(mkdir("home/stash", 0755));
	/* Landlock shuts the daemon out of o, but nothing else keeps it out of protected parts of
	 * w. */
	must(symlink(world->count % 2 ? "../../o" : "../a", "home/stash/a"));
	must_sh("ln -s \"$O/f\" home/stash/f\n"
		"ln -s ../f o/shown/k; ln home/blob w/s/k; mkdir w/own");
}

/* A folder's times and link count follow its children, so those count only for the rest. */
static void keep_protected(FILE *out, const struct world *world, enum tree_detail detail)
{
	auto_free char *tree = tree_describe("w", detail);

	for (char *rest = tree, *line; (line = strtok_r(rest, "\n", &rest));) {
		auto_free char *path = strndup(line, strcspn(line, " "));

		if (world_judge(world, after_first(path)) != RIGHT_WRITE &&
		    (detail == TREE_CONTENT || !strstr(line, " mode=4")))
			(void)fprintf(out, "w: %s\n", line);
	}
}

char *world_describe_protected(const struct world *world)
{
	auto_free char *outside = tree_describe("o", TREE_EXACT);
	auto_free char *above = tree_describe("f", TREE_EXACT);
	auto_free char *blob = tree_describe("home/blob", TREE_CONTENT);
	auto_free char *names = listing(".");
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	keep_protected(out, world, TREE_CONTENT);
	keep_protected(out, world, TREE_EXACT);
	(void)fprintf(out, "%sf: %sblob: %sbeside w: %s\n", outside, above, blob, names);
	must(fclose(out));
	return text;
}
