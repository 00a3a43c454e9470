/* The file of what `diff --held` has shown. Whatever it holds, `accept` gets no other version. */
#include "mount-helper/review/shown.h"

#include <fcntl.h>

#include "mount-helper/util/memfile.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "tests/fuzz/target.h"

#define SHOWN HELD_FOLDER "/shown"

static struct held_change change_of(const char *path, unsigned char version)
{
	return (struct held_change){ .record.path = (char *)path,
				     .held = { .mode = S_IFREG, .digest.bytes = { version } } };
}

static bool is_shown(const struct held_change *change)
{
	auto_list struct list shown = { 0 };

	require(shown_read(target_folder(), &shown) == 0);
	return shown_has(&shown, change);
}

/* Whether the input has, as a whole line, what is written for that change alone. */
static bool has_line_of(struct input input, struct held_change change)
{
	auto_free char *path = path_join(target_folder(), SHOWN);
	auto_free char *text = input_text(input);
	auto_free char *line = NULL;

	change.is_chosen = true;
	input_save((struct input){ "", 0 }, SHOWN);
	require(path && shown_note(target_folder(), &(struct held_changes){ &change, 1, 0 }) == 0);

	auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

	require(memfile_read(fd, &line, NULL) == 0);

	auto_free char *lines = text_format("\n%s\n", text);
	auto_free char *whole = text_format("\n%s", line);

	require(lines && whole);
	return strstr(lines, whole) != NULL;
}

void target_try(struct input input)
{
	struct held_change items[] = { change_of("/w/chosen", 2), change_of("/w/other", 1) };
	const struct held_change earlier = change_of("/w/chosen", 1);
	const struct held_changes changes = { .items = items, .count = LENGTH(items) };
	const bool has_earlier = has_line_of(input, earlier);
	const bool has_other = has_line_of(input, items[1]);

	input_save(input, SHOWN);
	require(is_shown(&earlier) == has_earlier && is_shown(&items[1]) == has_other);
	items[0].is_chosen = true;
	require(shown_note(target_folder(), &changes) == 0);
	require(is_shown(&items[0]) && !is_shown(&earlier) && is_shown(&items[1]) == has_other);
	shown_forget(target_folder(), &changes);
	require(!is_shown(&items[0]) && is_shown(&items[1]) == has_other);
}
