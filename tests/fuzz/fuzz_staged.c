/*
 * The names that `git ls-files` prints after a run, a line "====", and the index from before it. A
 * protected file that the run has staged is named, whatever the other entries are.
 */
#include "mount-helper/review/staged.h"

#include "mount-helper/review/plumbing.h"
#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

#define STAGED_NAME ".vscode/tasks.json"
#define STAGED_ID "706c616e7465642c20616e64206e6577206f6e65"
#define STAGED_ID_BYTES "planted, and new one"

static const char *listing;

STAND_IN(plumbing_run);

int stand_in_plumbing_run(const struct checkout *checkout, const char *const *arguments,
			  const char *input, char **ret)
{
	(void)checkout;
	(void)arguments;
	(void)input;
	return (*ret = strdup(listing)) ? 0 : -ENOMEM;
}

/* The fields before each name are git's own. */
static char *list_entries(struct input names)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	require(out);
	while (names.size > 0) {
		auto_free char *name = input_text(input_take(&names, "\n"));

		(void)fprintf(out, "100644 %040d 0\t%s\n", 0, name);
	}
	(void)fputs("100644 " STAGED_ID " 0\t" STAGED_NAME "\n", out);
	require(fclose(out) == 0);
	return text;
}

void target_try(struct input input)
{
	static struct policy *policy;
	auto_free char *lines = list_entries(input_take(&input, "====\n"));
	auto_list struct list found = { 0 };
	struct kept_index kept = { 0 };

	if (!policy) {
		policy = world_policy(&(struct world){ .workspace = target_folder() });
		target_make_repository();
	}
	input_save(input, ".git/index");
	staged_keep(target_folder(), &kept);
	target_remove(".git/index");
	input_save((struct input){ "", 0 }, ".git/index");
	listing = lines;
	staged_list(policy, &kept, &(struct held_changes){ 0 }, &found);
	listing = NULL;
	staged_release(&kept);
	require(list_has(&found, STAGED_NAME) || input_holds(input, STAGED_ID_BYTES));
}
