/*
 * A ledger and the objects of a repository, a line "====" between them. The Nth object's name
 * starts with the digit N, and HEAD is the first. They are asked to vouch for one held file.
 */
#include "mount-helper/review/history.h"
#include "mount-helper/review/ledger.h"
#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

#define CONTENT "held\n"
#define FILE_NAME "settings.json"

static const char *ledger;
static struct input objects[9];

STAND_IN(ledger_read);
STAND_IN(object_read);

int stand_in_ledger_read(const char *state_root, const struct checkout *checkout, char **ret)
{
	(void)state_root;
	(void)checkout;
	return (*ret = strdup(ledger)) ? 0 : -ENOMEM;
}

int stand_in_object_read(struct object_reader *reader, const char *revision, const char *type,
			 struct object *ret)
{
	const char *name =
		same_text(revision, "HEAD") ? "1111111111111111111111111111111111111111" : revision;
	const size_t index = same_text(type, "blob") ? 0 : (size_t)(*name - '1');

	(void)reader;
	object_clear(ret);
	if (index >= LENGTH(objects))
		return -ENOENT;
	(void)snprintf(ret->name.text, sizeof(ret->name.text), "%s", name);
	ret->size = objects[index].size;
	ret->data = calloc(ret->size + 1, 1);
	require(ret->data);
	memcpy(ret->data, objects[index].data, ret->size);
	return 0;
}

static bool is_vouched(const char *lines, bool is_removal)
{
	static struct policy *policy;
	const struct locations locations = { .workspace = (char *)target_folder(),
					     .state_root = (char *)target_folder() };
	auto_free char *path = path_join(target_folder(), ".vscode/" FILE_NAME);
	struct held_change change = { .record.path = path };

	if (!policy) {
		policy = world_policy(&(struct world){ .workspace = target_folder() });
		target_make_repository();
	}
	*(is_removal ? &change.host : &change.held) = (struct held_version){
		.mode = S_IFREG | 0644, .data = (char[]){ CONTENT }, .size = strlen(CONTENT)
	};
	ledger = lines;
	history_choose(&(struct held_changes){ .items = &change, .count = 1 }, &locations, policy);
	return change.is_chosen;
}

static object_name blob_name(size_t digits)
{
	return object_name_of(digits, "blob", CONTENT, strlen(CONTENT));
}

static bool some_tree_has_it(size_t digits)
{
	char entry[sizeof(" " FILE_NAME) + HELD_DIGEST_SIZE] = " " FILE_NAME;
	const object_name name = blob_name(digits);

	for (size_t i = 0; i < digits; i += 2)
		entry[sizeof(" " FILE_NAME) + i / 2] =
			(char)strtol((char[]){ name.text[i], name.text[i + 1], '\0' }, NULL, 16);
	for (size_t i = 0; i < LENGTH(objects); i++)
		if (memmem(objects[i].data, objects[i].size, entry,
			   sizeof(" " FILE_NAME) + digits / 2))
			return true;
	return false;
}

void target_try(struct input input)
{
	auto_free char *lines = input_text(input_take(&input, "====\n"));
	auto_free char *fenced_first =
		text_format("\n%c%.12s\n%c%.12s\n%s", LEDGER_FENCED, blob_name(40).text,
			    LEDGER_FENCED, blob_name(64).text, lines);

	for (size_t i = 0; i < LENGTH(objects); i++)
		objects[i] = input_take(&input, "====\n");
	for (int is_removal = 0; is_removal <= 1; is_removal++) {
		if (!is_vouched(lines, is_removal))
			continue;
		require(strstr(lines, "\nb") || strstr(lines, "\no"));
		require(some_tree_has_it(40) || some_tree_has_it(64));
		require(fenced_first && !is_vouched(fenced_first, is_removal));
	}
}
