/* What `git diff` prints of a run's files, on its way into a patch and to a terminal. */
#include "mount-helper/restore/patch.h"

#include <fcntl.h>
#include <string.h>

#include "mount-helper/util/memfile.h"
#include "policy/util/fd.h"
#include "tests/fuzz/target.h"

static struct input printed;

STAND_IN(isatty);
STAND_IN(tempdir_run_git);

int stand_in_isatty(int fd)
{
	return fd == STDOUT_FILENO;
}

int stand_in_tempdir_run_git(const struct tempdir *tempdir, const char *const *argv,
			     const char *input, const char *output)
{
	(void)tempdir;
	(void)argv;
	(void)input;
	input_save(printed, output);
	return 1;
}

static bool names_file(struct input line)
{
	auto_free char *text = input_text(line);

	return strstr(text, "diff --git ") == text || strstr(text, "rename ") == text;
}

static void check_other_lines_stay(FILE *patch)
{
	auto_free char *text = NULL;
	struct input mended = { 0 };

	require(memfile_read(fileno(patch), &text, &mended.size) == 0);
	mended.data = text;
	for (struct input raw = printed; raw.size > 0;) {
		const struct input before = input_take(&raw, "\n");
		const struct input after = input_take(&mended, "\n");

		require(names_file(before) || (before.size == after.size &&
					       memcmp(before.data, after.data, after.size) == 0));
	}
	require(mended.size == 0);
}

static void check_shown(FILE *patch)
{
	FILE *real = stdout;
	auto_free char *shown = NULL;
	size_t size = 0;

	stdout = open_memstream(&shown, &size);
	require(stdout && patch_print(patch) >= 0 && fclose(stdout) == 0);
	stdout = real;
	require(strlen(shown) == size);
	for (char *rest = shown; rest;)
		require(is_inert_line(strsep(&rest, "\t\n")));
}

void target_try(struct input input)
{
	auto_fd int start = open(".", O_PATH | O_CLOEXEC);
	struct problem problem;
	FILE *patch = NULL;

	printed = input;
	target_remove("patch");
	require(setenv("NO_COLOR", "1", 1) == 0);
	require(patch_make(&(struct tempdir){ .path = (char *)target_folder() }, false, &patch,
			   &problem) == 0);
	require(fchdir(start) == 0);
	check_other_lines_stay(patch);
	check_shown(patch);
}
