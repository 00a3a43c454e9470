#include "tests/fuzz/target.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mount-helper/util/files.h"
#include "policy/util/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	target_try((struct input){ (const char *)data, size });
	return 0;
}

void target_fail(const char *file, int line, const char *property)
{
	(void)fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
	abort();
}

struct input input_take(struct input *input, const char *separator)
{
	const char *found = memmem(input->data, input->size, separator, strlen(separator));
	const struct input part = { input->data,
				    found ? (size_t)(found - input->data) : input->size };
	const size_t used = part.size + (found ? strlen(separator) : 0);

	input->data += used;
	input->size -= used;
	return part;
}

char *input_text(struct input input)
{
	char *text = strndup(input.data, input.size);

	require(text);
	return text;
}

char **input_lines(struct input input, struct list *ret)
{
	while (input.size > 0) {
		auto_free char *line = input_text(input_take(&input, "\n"));

		require(list_append(ret, line) == 0);
	}

	char **lines = calloc(ret->count + 1, sizeof(*lines));

	require(lines);
	for (size_t i = 0; i < ret->count; i++)
		lines[i] = ret->items[i];
	return lines;
}

bool input_holds(struct input input, const char *part)
{
	return memmem(input.data, input.size, part, strlen(part)) != NULL;
}

int input_open(struct input input)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(fd >= 0 && pwrite(fd, input.data, input.size, 0) == (ssize_t)input.size);
	return fd;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *position)
{
	(void)st;
	(void)type;
	(void)position;
	return remove(path);
}

void target_remove(const char *name)
{
	auto_free char *path = path_join(target_folder(), name);

	require(path);
	(void)nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void remove_folder(void)
{
	target_remove("");
}

const char *target_folder(void)
{
	static char folder[PATH_MAX];

	if (*folder)
		return folder;

	const char *parent = getenv("TMPDIR");
	auto_free char *name = text_format("%s/hedgefs-fuzz-XXXXXX", parent ? parent : "/tmp");

	require(name && mkdtemp(name) && realpath(name, folder) && atexit(remove_folder) == 0);
	return folder;
}

void input_save(struct input input, const char *name)
{
	auto_free char *path = path_join(target_folder(), name);
	auto_free char *parent = path ? path_parent(path) : NULL;

	require(parent && files_make_directory(parent) >= 0);

	FILE *file = fopen(path, "we");

	require(file && fwrite(input.data, 1, input.size, file) == input.size && fclose(file) == 0);
}

void target_make_repository(void)
{
	static const char head[] = "ref: refs/heads/main\n";

	input_save((struct input){ head, strlen(head) }, ".git/HEAD");
	input_save((struct input){ "", 0 }, ".git/objects/info/packs");
	input_save((struct input){ "", 0 }, ".git/refs/heads/main");
}

bool same_text(const char *one, const char *other)
{
	return one && other ? strcmp(one, other) == 0 : one == other;
}

static bool steers(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

bool is_inert_line(const char *line)
{
	while (*line && strcmp(line, "\n") != 0) {
		uint32_t point = 0;
		size_t length = text_decode(line, &point);

		if (length == 0 || steers(point))
			return false;
		line += length;
	}
	return true;
}

bool is_clean_relative(const char *path)
{
	auto_free char *framed = text_format("/%s/", path);

	require(framed);
	return !*path || !(strstr(framed, "//") || strstr(framed, "/./") || strstr(framed, "/../"));
}
