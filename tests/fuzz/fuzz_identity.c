/*
 * The link `identity` of a state folder. In it I, B, H and P stand for the workspace's own inode,
 * birth time, handle and hash of the path, which no fuzzer would guess.
 */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "fs/journal/record.h"
#include "mount-helper/config/state_dir.h"
#include "policy/util/path.h"
#include "tests/fuzz/target.h"

#define FOLDER "folder"

enum field {
	INODE,
	BIRTH,
	HANDLE,
	PATH_HASH,
	FIELD_COUNT
};

static const char letters[FIELD_COUNT] = { 'I', 'B', 'H', 'P' };

struct identity {
	char text[PATH_MAX];
};

static struct identity read_identity(const char *link)
{
	struct identity identity = { "" };

	require(readlink(link, identity.text, sizeof(identity.text) - 1) > 0);
	return identity;
}

static struct input field_of(const char *text, enum field field)
{
	struct input rest = { text, strlen(text) };

	for (enum field i = INODE; i < field; i++)
		input_take(&rest, ":");
	return input_take(&rest, ":");
}

static uint64_t number_of(const char *text, enum field field)
{
	auto_free char *digits = input_text(field_of(text, field));

	return strtoull(digits, NULL, 16);
}

static void expand(struct input input, const char *own, struct bytes *text)
{
	for (size_t i = 0; i < input.size; i++) {
		const char *letter = memchr(letters, input.data[i], sizeof(letters));
		const struct input part = letter ? field_of(own, (enum field)(letter - letters))
						 : (struct input){ input.data + i, 1 };

		require(bytes_add(text, part.data, part.size) == 0);
	}
	require(bytes_add(text, "", 1) == 0);
}

static void check_is_own(const char *text, const char *own)
{
	bool has_proof = number_of(text, PATH_HASH) == number_of(own, PATH_HASH);

	for (enum field field = BIRTH; field <= HANDLE; field++) {
		const uint64_t noted = number_of(text, field), real = number_of(own, field);

		require(!noted || !real || noted == real);
		has_proof |= noted && real;
	}
	require(has_proof);
}

void target_try(struct input input)
{
	const char *root = target_folder();
	auto_free char *workspace = path_join(root, "w");
	auto_free char *link = path_join(root, STATE_WORKSPACES "/" FOLDER "/identity");
	auto_free char *name = NULL;
	auto_bytes struct bytes text = { 0 };

	target_remove(STATE_WORKSPACES "/" FOLDER);
	input_save((struct input){ "", 0 }, STATE_WORKSPACES "/.keep");
	input_save((struct input){ "", 0 }, "w/file");
	require(workspace && link && state_dir_claim(root, FOLDER, workspace) == 0);

	const struct identity own = read_identity(link);

	expand(input, own.text, &text);
	if (unlink(link) < 0 || symlink(text.data, link) < 0)
		return; /* no link is empty, or that long */

	const int found = state_dir_find(root, workspace, &name);

	require(found >= 0 && found == same_text(name, FOLDER));
	require(state_dir_claim(root, FOLDER, workspace) == (found ? 0 : -EEXIST));
	if (found)
		check_is_own(text.data, own.text);
	else
		require(!same_text(text.data, own.text) &&
			same_text(read_identity(link).text, text.data));
}
