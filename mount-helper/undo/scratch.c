#include "mount-helper/undo/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>

#include "fs/backing/mutate.h"
#include "fs/fd.h"
#include "fs/undo/blob.h"
#include "mount-helper/base/no_memory.h"
#include "mount-helper/base/say.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

#define WALK_DESCRIPTORS 32
/* git apply takes no patch of this size, and git would read every hole of a sparse file. */
#define FILE_SIZE_MAX ((uint64_t)1 << 30)

/* A name in both images. */
struct pair {
	struct pathnode *sides[2];
};

struct filler {
	struct scratch *scratch;
	const struct store *store;
	struct image *images[2];
	struct pathmap pairs;
};

static const char *const side_names[] = { "a", "b" };

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st;
	(void)type;
	return place->level > 0 ? remove(path) : 0;
}

static int empty_folder(const char *path)
{
	return fd_result(nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS));
}

static int prepare(struct scratch *scratch)
{
	if (mkdir(scratch->path, 0700) < 0 && errno != EEXIST)
		return -errno;
	scratch->lock_fd = open(scratch->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (scratch->lock_fd < 0 || flock(scratch->lock_fd, LOCK_EX) < 0)
		return -errno;

	int result = empty_folder(scratch->path);

	for (size_t i = 0; result == 0 && i < LENGTH(side_names); i++)
		result = fd_result(mkdirat(scratch->lock_fd, side_names[i], 0700));
	return result;
}

int scratch_open(struct scratch *scratch, const char *state_dir, struct problem *problem)
{
	*scratch = (struct scratch){ .path = path_join(state_dir, "journal/diff"), .lock_fd = -1 };

	int result = scratch->path ? prepare(scratch) : -ENOMEM;

	if (result < 0)
		return problem_set(problem, result, "cannot prepare a folder in %s: %s", state_dir,
				   strerror(-result));
	return 0;
}

void scratch_close(struct scratch *scratch)
{
	if (!scratch->path)
		return;
	if (scratch->lock_fd >= 0)
		(void)empty_folder(scratch->path);
	fd_close_scope(&scratch->lock_fd);
	free(take_ptr(&scratch->path));
}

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

static int open_content(const struct filler *filler, const struct image *image,
			const struct wanted *wanted)
{
	struct stat st;

	if (wanted->state.size >= FILE_SIZE_MAX)
		return -EFBIG;
	if (wanted->present) {
		auto_free char *path = pathmap_path(wanted->present, image->root);

		return path ? backing_open(image->backing, path, &st) : -ENOMEM;
	}

	auto_fd int dir_fd = image_blob_folder(filler->store, wanted->turn);
	int result = dir_fd < 0 ? dir_fd : blob_verify(dir_fd, wanted->record);

	if (result < 0 && result != -ESTALE)
		return turn_problem(image->problem, result, wanted->turn->id);
	return blob_open(dir_fd, wanted->record->state.blob);
}

/* Each parent is a directory in the same image, so no link that we made can be on the way. */
static int make_parents(int dir_fd, char *path)
{
	char *slash = strrchr(path, '/');

	*slash = '\0';

	int result = fd_result(mkdirat(dir_fd, path, 0700));

	if (result == -ENOENT && strchr(path, '/') && make_parents(dir_fd, path) == 0)
		result = fd_result(mkdirat(dir_fd, path, 0700));
	*slash = '/';
	return result == -EEXIST ? 0 : result;
}

static int write_side(int dir_fd, size_t side, struct pathnode *node, int content_fd)
{
	const struct wanted *wanted = wanted_of(node);
	auto_free char *path = pathmap_path(node, side_names[side]);
	int result = path ? make_parents(dir_fd, path) : -ENOMEM;

	if (result < 0)
		return result;
	if (S_ISLNK(wanted->state.mode))
		return fd_result(symlinkat(wanted->text, dir_fd, path));

	auto_fd int fd = openat(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || fchmod(fd, 0600 | (wanted->state.mode & S_IXUSR)) < 0)
		return -errno;
	return backing_copy(content_fd, fd);
}

static bool fits_a_patch(const struct wanted *wanted)
{
	return S_ISREG(wanted->state.mode) || S_ISLNK(wanted->state.mode);
}

static bool is_in_git(const struct pathnode *node)
{
	while (node && strcasecmp(node->name, ".git") != 0)
		node = node->parent;
	return node;
}

static int write_pair(const struct filler *filler, const struct pair *pair, const char *path)
{
	int fds[2] = { -1, -1 };
	int result = strlen(filler->scratch->path) + strlen(path) + sizeof("/a/") > PATH_MAX
			     ? -ENAMETOOLONG
			     : 0;

	for (size_t i = 0; result >= 0 && i < 2; i++)
		if (S_ISREG(wanted_of(pair->sides[i])->state.mode))
			result = fds[i] =
				open_content(filler, filler->images[i], wanted_of(pair->sides[i]));
	for (size_t i = 0; result >= 0 && i < 2; i++)
		if (fits_a_patch(wanted_of(pair->sides[i])))
			result = write_side(filler->scratch->lock_fd, i, pair->sides[i], fds[i]);
	fd_close_scope(&fds[0]);
	fd_close_scope(&fds[1]);
	return result < 0 ? result : 0;
}

static int export_pair(const struct filler *filler, const struct pair *pair)
{
	const struct wanted *a = wanted_of(pair->sides[0]);
	const struct wanted *b = wanted_of(pair->sides[1]);

	if ((!fits_a_patch(a) && !fits_a_patch(b)) ||
	    (has_same_source(a, b) && a->state.mode == b->state.mode))
		return 0;
	if (is_in_git(pair->sides[0])) {
		filler->scratch->left_in_git++;
		return 0;
	}

	auto_free char *path = pathmap_path(pair->sides[0], "");
	int result = path ? write_pair(filler, pair, path) : -ENOMEM;

	if (result == -ENAMETOOLONG || result == -EACCES || result == -EFBIG)
		say("not in the patch: %s (%s)", path, strerror(-result));
	else if (result < 0 && result != -EBADMSG)
		return problem_set(filler->images[0]->problem, result, "cannot compare %s: %s",
				   path ? path : "", strerror(-result));
	return result == -EBADMSG ? result : 0;
}

/* What is in a directory that only one image has, and that no record names, no turn put there. */
static bool is_in_both(const struct filler *filler, size_t side, struct pathnode *present)
{
	auto_free char *path = pathmap_path(present, "");
	struct pathnode *other = path ? pathmap_find(&filler->images[!side]->present, path) : NULL;

	return !other || present_of(other)->wanted;
}

static int add_children(struct filler *filler, struct pathnode *node, struct pathnode *from)
{
	struct pair *parent = pathmap_value(node);
	int result = 0;

	for (struct pathnode *child = from->child; result == 0 && child; child = child->next) {
		struct pair *pair = pathmap_value(
			pathmap_add(&filler->pairs, node, child->name, child->length));

		if (!pair)
			return no_memory(filler->images[0]->problem);
		for (size_t i = 0; result == 0 && i < 2; i++)
			result = image_child(filler->images[i], parent->sides[i], child->name,
					     child->length, &pair->sides[i]);
	}
	return result;
}

/* A directory that has moved differs in all that it holds; any other, in what the images name. */
static int descend(struct filler *filler, struct pathnode *node)
{
	const struct pair *pair = pathmap_value(node);
	bool moved = !has_same_source(wanted_of(pair->sides[0]), wanted_of(pair->sides[1]));
	int result = 0;

	for (size_t i = 0; result == 0 && i < 2; i++) {
		const struct wanted *wanted = wanted_of(pair->sides[i]);

		if (moved && wanted->present && S_ISDIR(wanted->state.mode) &&
		    is_in_both(filler, i, wanted->present)) {
			result = image_list_present(filler->images[i], wanted->present);
			if (result == 0)
				result = add_children(filler, node, wanted->present);
		}
		if (result == 0)
			result = add_children(filler, node, pair->sides[i]);
	}
	return result;
}

int scratch_fill(struct scratch *scratch, const struct store *store, struct image *before,
		 struct image *after)
{
	struct filler filler = {
		scratch, store, { before, after }, { .value_size = sizeof(struct pair) }
	};
	struct pathnode *root = pathmap_reach(&filler.pairs, "");
	int result = 0;

	if (!root)
		return no_memory(before->problem);
	*(struct pair *)pathmap_value(root) =
		(struct pair){ { before->wanted.root, after->wanted.root } };
	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root)) {
		result = export_pair(&filler, pathmap_value(node));
		if (result == 0)
			result = descend(&filler, node);
	}
	pathmap_clear(&filler.pairs);
	return result;
}
