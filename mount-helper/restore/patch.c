#include "mount-helper/restore/patch.h"

#include <fcntl.h>
#include <string.h>

#include "mount-helper/util/say.h"
#include "policy/util/fd.h"
#include "policy/util/problem.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* git apply takes no patch of this size, and git would read every hole of a sparse file. */
#define FILE_SIZE_MAX ((uint64_t)1 << 30)

/* A name in both images. */
struct node_pair {
	struct pathnode *sides[2];
};

struct pair_walk {
	struct tree_image *const *images;
	struct pathmap pairs;
	struct bytes found; /* of struct difference */
};

static bool is_same_place(const struct pathnode *a, const struct pathnode *b)
{
	while (a && b && strcmp(a->name, b->name) == 0) {
		a = a->parent;
		b = b->parent;
	}
	return !a && !b;
}

static bool has_same_source(const struct wanted *a, const struct wanted *b)
{
	return a->record == b->record && is_same_place(a->present, b->present);
}

bool comparison_has_file(struct pathnode *side)
{
	return S_ISREG(wanted_of(side)->state.mode) || S_ISLNK(wanted_of(side)->state.mode);
}

static int compare(struct pair_walk *walk, const struct node_pair *pair)
{
	const struct wanted *a = wanted_of(pair->sides[0]);
	const struct wanted *b = wanted_of(pair->sides[1]);

	if ((!comparison_has_file(pair->sides[0]) && !comparison_has_file(pair->sides[1])) ||
	    (has_same_source(a, b) && a->state.mode == b->state.mode))
		return 0;

	const struct difference difference = { pathmap_path(pair->sides[0], ""),
					       { pair->sides[0], pair->sides[1] } };

	if (difference.path && bytes_add(&walk->found, &difference, sizeof(difference)) == 0)
		return 0;
	free(difference.path);
	return no_memory(walk->images[0]->problem);
}

/* What no record names, in a directory that only one image has, no turn put there. */
static bool is_in_both(const struct pair_walk *walk, size_t side, struct pathnode *present)
{
	auto_free char *path = pathmap_path(present, "");
	struct pathnode *other = path ? pathmap_find(&walk->images[!side]->present, path) : NULL;

	return !other || present_of(other)->wanted;
}

static int add_children(struct pair_walk *walk, struct pathnode *node, struct pathnode *from)
{
	struct node_pair *parent = pathmap_value(node);
	int result = 0;

	for (struct pathnode *child = from->child; result == 0 && child; child = child->next) {
		struct node_pair *pair =
			pathmap_value(pathmap_add(&walk->pairs, node, child->name, child->length));

		if (!pair)
			return no_memory(walk->images[0]->problem);
		for (size_t i = 0; result == 0 && i < 2; i++)
			result = image_child(walk->images[i], parent->sides[i], child->name,
					     child->length, &pair->sides[i]);
	}
	return result;
}

/* A moved directory differs in all that it holds; any other, in what the images name. */
static int descend(struct pair_walk *walk, struct pathnode *node)
{
	const struct node_pair *pair = pathmap_value(node);
	bool moved = !has_same_source(wanted_of(pair->sides[0]), wanted_of(pair->sides[1]));
	int result = 0;

	for (size_t i = 0; result == 0 && i < 2; i++) {
		const struct wanted *wanted = wanted_of(pair->sides[i]);

		if (moved && wanted->present && S_ISDIR(wanted->state.mode) &&
		    is_in_both(walk, i, wanted->present)) {
			result = image_list_present(walk->images[i], wanted->present);
			if (result == 0)
				result = add_children(walk, node, wanted->present);
		}
		if (result == 0)
			result = add_children(walk, node, pair->sides[i]);
	}
	return result;
}

int comparison_make(struct comparison *comparison)
{
	struct tree_image *const *images = comparison->images;
	struct pair_walk walk = { .images = images,
				  .pairs = { .value_size = sizeof(struct node_pair) } };
	struct pathnode *root = pathmap_reach(&walk.pairs, "");
	int result = 0;

	if (!root)
		return no_memory(images[0]->problem);
	*(struct node_pair *)pathmap_value(root) =
		(struct node_pair){ { images[0]->wanted.root, images[1]->wanted.root } };
	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root)) {
		result = compare(&walk, pathmap_value(node));
		if (result == 0)
			result = descend(&walk, node);
	}
	pathmap_clear(&walk.pairs);
	comparison->differences = (struct difference *)walk.found.data;
	comparison->count = walk.found.size / sizeof(struct difference);
	return result;
}

void comparison_clear(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->count; i++)
		free(comparison->differences[i].path);
	free(comparison->differences);
}

static int open_content(const struct tree_image *image, const struct wanted *wanted)
{
	if (wanted->state.size >= FILE_SIZE_MAX)
		return -EFBIG;

	auto_fd int fd = image_open(image, wanted);
	int result = wanted->present ? 0 : image_verify_blob(fd, wanted->record);

	if (result < 0 && result != -ESTALE)
		return turn_problem(image->problem, result, wanted->turn->id);
	return take_fd(&fd);
}

static int write_side(int dir_fd, size_t side, struct pathnode *node, int content_fd)
{
	const struct wanted *wanted = wanted_of(node);
	auto_free char *path = pathmap_path(node, side == SIDE_BEFORE ? "a" : "b");
	int result = path ? tempdir_make_parents(dir_fd, path) : -ENOMEM;

	if (result < 0)
		return result;
	if (S_ISLNK(wanted->state.mode))
		return fd_result(symlinkat(wanted->text, dir_fd, path));

	auto_fd int fd = openat(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || fchmod(fd, 0600 | (wanted->state.mode & S_IXUSR)) < 0)
		return -errno;
	return backing_copy(content_fd, fd);
}

static int write_sides(const struct tempdir *tempdir, const struct comparison *comparison,
		       const struct difference *difference)
{
	struct pathnode *const *sides = difference->sides;
	int fds[2] = { -1, -1 };
	int result = strlen(tempdir->path) + strlen(difference->path) + sizeof("/a/") > PATH_MAX
			     ? -ENAMETOOLONG
			     : 0;

	for (size_t i = 0; result >= 0 && i < 2; i++)
		if (S_ISREG(wanted_of(sides[i])->state.mode))
			result = fds[i] = open_content(comparison->images[i], wanted_of(sides[i]));
	for (size_t i = 0; result >= 0 && i < 2; i++)
		if (comparison_has_file(sides[i]))
			result = write_side(tempdir->lock_fd, i, sides[i], fds[i]);
	fd_close_scope(&fds[0]);
	fd_close_scope(&fds[1]);
	return result < 0 ? result : 0;
}

int patch_add(const struct tempdir *tempdir, const struct comparison *comparison,
	      const struct difference *difference)
{
	int result = write_sides(tempdir, comparison, difference);

	if (result == -ENAMETOOLONG || result == -EACCES || result == -EFBIG)
		say("not in the patch: %s (%s)", difference->path, strerror(-result));
	else if (result < 0 && result != -EBADMSG)
		return problem_set(comparison->images[0]->problem, result, "cannot compare %s: %s",
				   difference->path, strerror(-result));
	return result == -EBADMSG ? result : 0;
}

#define auto_file __attribute__((cleanup(close_file)))

static void close_file(FILE **file)
{
	if (*file)
		(void)fclose(*file);
}

static bool starts(const char *line, const char *prefix)
{
	return strncmp(line, prefix, strlen(prefix)) == 0;
}

/* Older versions of git apply cannot read a folder's name that ends in a space, unless quoted. */
static void write_heading(const char *names, FILE *out)
{
	const char *quote = *names == '"' || strstr(names, " /") ? "\"" : "";
	const int half = ((int)strlen(names) - 1) / 2;
	const int quotes = *names == '"';
	const char *path = names + quotes + 1;
	const int size = half - 1 - 2 * quotes;

	if (size > 0 && names[half] == ' ' && memcmp(path, path + half + 1, (size_t)size) == 0)
		(void)fprintf(out, "diff --git %sa%.*s%s %sb%.*s%s\n", quote, size, path, quote,
			      quote, size, path, quote);
	else
		(void)fprintf(out, "diff --git %s", names);
}

/*
 * git names each file by its folder. So for a file on one side only, that side's letter stands
 * twice, and a rename's lines have a letter where none belongs.
 */
static void write_mended(char *line, size_t length, FILE *out)
{
	static const char heading[] = "diff --git ";

	if (starts(line, "rename from ") || starts(line, "rename to ")) {
		char *name = strchr(strchr(line, ' ') + 1, ' ') + 1;

		name += *name == '"';
		if (*name != '\0' && name[1] == '/') {
			memmove(name, name + 2, length - (size_t)(name + 2 - line));
			length -= 2;
		}
	}
	if (starts(line, heading) && strlen(line) == length)
		write_heading(line + strlen(heading), out);
	else
		(void)fwrite(line, 1, length, out);
}

static int mend_file(const char *from, const char *to)
{
	auto_file FILE *in = fopen(from, "re");
	auto_file FILE *out = in ? fopen(to, "wxe") : NULL;
	auto_free char *line = NULL;
	size_t room = 0;
	ssize_t length;

	if (!out)
		return -errno;
	while ((length = getline(&line, &room, in)) > 0)
		write_mended(line, (size_t)length, out);
	return feof(in) && fflush(out) == 0 && !ferror(out) ? 0 : -errno;
}

static int make_files(const struct tempdir *tempdir, bool stat)
{
	static const char *const compare[] = { "git",
					       "diff",
					       "--no-index",
					       "--no-prefix",
					       "--binary",
					       "--find-renames",
					       "--no-ext-diff",
					       "--no-textconv",
					       "--no-color",
					       "--",
					       "a",
					       "b",
					       NULL };
	static const char *const sum_up[] = { "git",   "apply", "--stat", "--whitespace=nowarn",
					      "patch", NULL };
	int code = tempdir_run_git(tempdir, compare, NULL, "raw");

	if (code != 0 && code != 1)
		return code;

	int result = mend_file("raw", "patch");

	if (result < 0 || !stat)
		return result;
	return code == 0 ? fd_result(rename("patch", "stat"))
			 : tempdir_run_git(tempdir, sum_up, NULL, "stat");
}

int patch_make(const struct tempdir *tempdir, bool stat, FILE **ret, struct problem *problem)
{
	int result = chdir(tempdir->path) < 0 ? -errno : make_files(tempdir, stat);

	if (result == 0) {
		*ret = fopen(stat ? "stat" : "patch", "re");
		result = *ret ? 0 : -errno;
	}
	if (result == -ENOENT)
		return problem_set(problem, result, "diff needs git; install it");
	if (result > 0)
		return problem_set(problem, -EIO, "git failed with exit code %d", result);
	return result < 0 ? problem_set(problem, result, "cannot make the patch: %s",
					strerror(-result))
			  : 0;
}

/* As text_escape(), but code keeps its tabs and backslashes. The line ends with a NUL. */
static void print_inert(char *line, size_t length)
{
	for (size_t at = 0; at < length; at++) {
		size_t span = strcspn(line + at, "\t\\");
		char stop = line[at + span];

		line[at + span] = '\0';

		auto_free char *inert = text_escape(line + at);

		(void)fputs(inert ? inert : "?", stdout);
		at += span;
		if (stop)
			(void)putchar(stop);
		else if (at < length)
			(void)fputs("\\x00", stdout);
	}
}

static const char *colour_of(const char *line, bool *in_heading)
{
	if (starts(line, "diff --git "))
		*in_heading = true;
	if (starts(line, "@@") || starts(line, "GIT binary patch")) {
		*in_heading = false;
		return "\033[36m";
	}
	if (*in_heading)
		return "\033[1m";
	if (*line == '+' || *line == '-')
		return *line == '+' ? "\033[32m" : "\033[31m";
	return NULL;
}

static void print_for_person(char *line, size_t length, const char *colour)
{
	if (line[length - 1] == '\n')
		line[--length] = '\0';
	(void)fputs(colour ? colour : "", stdout);
	print_inert(line, length);
	(void)puts(colour ? "\033[m" : "");
}

int patch_print(FILE *patch)
{
	const char *no_colour = getenv("NO_COLOR");
	const bool terminal = isatty(STDOUT_FILENO);
	const bool coloured = !no_colour || !*no_colour;
	auto_file FILE *file = patch;
	auto_free char *line = NULL;
	bool in_heading = false;
	size_t room = 0;
	ssize_t length;

	while ((length = getline(&line, &room, file)) > 0)
		if (terminal)
			print_for_person(line, (size_t)length,
					 coloured ? colour_of(line, &in_heading) : NULL);
		else
			(void)fwrite(line, 1, (size_t)length, stdout);
	return feof(file) ? ftell(file) > 0 : -errno;
}
