#include "mount-helper/sandbox/home.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "fs/git/guard.h"
#include "mount-helper/sandbox/mounts.h"
#include "mount-helper/util/files.h"
#include "policy/build/tools.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* A concurrent command can undo each step for ever. Honest races are over in two rounds. */
#define MAX_ROUNDS 16

#define FOLDER_PREFIX "home-"
#define RANDOM_DIGITS 32

struct folder_name {
	char text[sizeof(FOLDER_PREFIX) + RANDOM_DIGITS];
};

static char *unused_name(const char *name, const char *purpose)
{
	unsigned noise = 0;

	if (getrandom(&noise, sizeof(noise), 0) < 0)
		return NULL;
	return text_format("%.200s.%s-%08x", name, purpose, noise);
}

/* A link or an empty mount point is removed. Anything that may hold data is renamed. */
static void clear_away(int dir, const char *name, const struct stat *st)
{
	if (S_ISDIR(st->st_mode) ? unlinkat(dir, name, AT_REMOVEDIR) == 0
				 : (!S_ISREG(st->st_mode) || st->st_size == 0) &&
					   (unlinkat(dir, name, 0) == 0 || errno == EISDIR))
		return;

	auto_free char *aside = unused_name(name, "displaced");

	if (aside)
		(void)renameat(dir, name, dir, aside);
}

static int make_usable(int fd, const struct stat *st)
{
	if (!S_ISDIR(st->st_mode) || (st->st_mode & S_IRWXU) == S_IRWXU)
		return 0;

	mode_t mode = (st->st_mode & ALLPERMS) | S_IRWXU;

	/* The first works with a capability, the second where /proc is our own. */
	return fchmodat(fd, ".", mode, 0) == 0 ? 0 : fd_result(chmod(fd_path(fd).text, mode));
}

static int provide(int dir, const char *name, mode_t type)
{
	for (int round = 0; round < MAX_ROUNDS; round++) {
		auto_fd int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat st;

		if (fd < 0 && errno == ENOENT) {
			if ((type == S_IFDIR ? mkdirat(dir, name, 0700)
					     : mknodat(dir, name, S_IFREG | 0600, 0)) < 0 &&
			    errno != EEXIST)
				return -errno;
		} else if (fd < 0 || fstat(fd, &st) < 0) {
			return -errno;
		} else if ((st.st_mode & S_IFMT) == type) {
			return make_usable(fd, &st) < 0 ? -errno : take_fd(&fd);
		} else {
			clear_away(dir, name, &st);
		}
	}
	return -EBUSY;
}

/* Opens the directory that is to hold `path`, and points *ret_name at the last component. */
static int open_parent(int home, const char *path, const char **ret_name)
{
	auto_fd int dir = fd_result(fcntl(home, F_DUPFD_CLOEXEC, 0));

	for (const char *slash; dir >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		auto_free char *name = strndup(path, (size_t)(slash - path));
		auto_fd int outer = take_fd(&dir);

		if (!name)
			return -ENOMEM;
		dir = strcmp(name, "..") == 0 ? -EINVAL : provide(outer, name, S_IFDIR);
	}
	*ret_name = path;
	return dir < 0 ? dir : take_fd(&dir);
}

int home_provide(int home, const char *path, bool is_directory)
{
	auto_fd int found = is_directory ? pin_below(home, path, 0) : -ENOENT;
	struct stat st;

	if (found >= 0 && fstat(found, &st) == 0 && S_ISDIR(st.st_mode) &&
	    (st.st_mode & S_IRWXU) == S_IRWXU)
		return take_fd(&found);

	const char *name = NULL;
	auto_fd int dir = open_parent(home, path, &name);

	return dir < 0 ? dir : provide(dir, name, is_directory ? S_IFDIR : S_IFREG);
}

int home_put_link(int home, const char *path, const char *target)
{
	const char *name = NULL;
	auto_fd int dir = open_parent(home, path, &name);

	for (int round = 0; dir >= 0 && round < MAX_ROUNDS; round++) {
		char text[PATH_MAX] = "";
		struct stat st;

		if (symlinkat(target, dir, name) == 0)
			return 0;
		if (errno != EEXIST)
			return -errno;
		if (readlinkat(dir, name, text, sizeof(text) - 1) > 0 && strcmp(text, target) == 0)
			return 0;
		if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			clear_away(dir, name, &st);
	}
	return dir < 0 ? dir : -EBUSY;
}

int home_move(int home, const char *from, const char *to)
{
	const char *old_name = NULL, *new_name = NULL;
	auto_fd int old_dir = open_parent(home, from, &old_name);
	auto_fd int new_dir = old_dir < 0 ? old_dir : open_parent(home, to, &new_name);

	return new_dir < 0 ? new_dir
			   : fd_result(renameat2(old_dir, old_name, new_dir, new_name,
						 RENAME_NOREPLACE));
}

int home_link_folder(int home, const char *path, const char *beside)
{
	const char *name = NULL;
	auto_fd int dir = open_parent(home, path, &name);
	struct stat st;

	if (dir < 0)
		return dir;
	if (files_remove_tree(dir, beside) < 0 &&
	    fstatat(dir, beside, &st, AT_SYMLINK_NOFOLLOW) == 0)
		clear_away(dir, beside, &st);
	(void)renameat(dir, name, dir, beside);
	return home_put_link(home, path, beside);
}

static struct timespec time_of(uint64_t stamp)
{
	return (struct timespec){ TOOL_SETTINGS_TIME, (long)(stamp % 1000000000) };
}

enum home_copy home_inspect(int home, const char *path, uint64_t stamp, struct stat *ret_st)
{
	struct stat st;

	/* A link on the way can make this tell of another file, which costs a command its copy. */
	if (fstatat(home, path, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (st.st_size == 0 && st.st_mtime != TOOL_SETTINGS_TIME))
		return COPY_ABSENT;
	if (ret_st)
		*ret_st = st;
	if (!S_ISREG(st.st_mode) || st.st_mtime != TOOL_SETTINGS_TIME)
		return COPY_CHANGED;
	return st.st_mtim.tv_nsec == time_of(stamp).tv_nsec ? COPY_CURRENT : COPY_STALE;
}

int home_remove(int home, const char *path)
{
	const char *name = NULL;
	auto_fd int dir = open_parent(home, path, &name);

	return dir < 0 ? dir : fd_result(unlinkat(dir, name, 0));
}

struct new_file {
	const void *data;
	size_t size;
	mode_t mode;
	struct timespec modified;
};

static int install(int dir, const char *draft, const char *name, const struct new_file *file)
{
	auto_fd int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode);
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, file->modified };
	int result = fd < 0 ? -errno : files_write(fd, file->data, file->size);
	struct stat st;

	if (result < 0 || futimens(fd, times) < 0)
		return result < 0 ? result : -errno;
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode))
		clear_away(dir, name, &st);
	return fd_result(renameat(dir, draft, dir, name));
}

static int put(int home, const char *path, const struct new_file *file)
{
	const char *name = NULL;
	auto_fd int dir = open_parent(home, path, &name);

	if (dir < 0)
		return dir;

	/* Undo passes over locks, should another run end just now. */
	auto_free char *unused = unused_name(name, "new");
	auto_free char *draft = unused ? text_format("%s.lock", unused) : NULL;
	int result = draft ? install(dir, draft, name, file) : -ENOMEM;

	if (result < 0 && draft)
		(void)unlinkat(dir, draft, 0);
	return result;
}

int home_put_file(int home, const char *path, const void *data, size_t size, mode_t mode)
{
	return put(home, path, &(struct new_file){ data, size, mode, { .tv_nsec = UTIME_OMIT } });
}

int home_put_copy(int home, const char *path, const char *text, uint64_t stamp)
{
	return put(home, path, &(struct new_file){ text, strlen(text), 0600, time_of(stamp) });
}

static int draw_name(struct folder_name *name)
{
	uint64_t noise[2];

	if (TEMP_FAILURE_RETRY(getrandom(noise, sizeof(noise), 0)) < 0)
		return -errno;
	(void)snprintf(name->text, sizeof(name->text), FOLDER_PREFIX "%016" PRIx64 "%016" PRIx64,
		       noise[0], noise[1]);
	return 0;
}

static int is_home_folder(const struct dirent *entry)
{
	return strncmp(entry->d_name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) == 0 &&
	       strlen(entry->d_name) == strlen(FOLDER_PREFIX) + RANDOM_DIGITS;
}

/* Held for a few system calls, and never across a fork. */
static int lock_state(const char *state_dir)
{
	auto_fd int state = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (state < 0 || TEMP_FAILURE_RETRY(flock(state, LOCK_EX)) < 0)
		return -errno;
	return take_fd(&state);
}

/* Returns how many there are, which is one at most unless the user has restored a copy. */
static int rename_all(int state, struct folder_name *ret_last)
{
	auto_free struct dirent **entries = NULL;
	int count = fd_result(scandirat(state, ".", &entries, is_home_folder, NULL));
	int result = 0;

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];

		if (result == 0)
			result = draw_name(ret_last);
		if (result == 0)
			result = fd_result(renameat(state, entry->d_name, state, ret_last->text));
	}
	return result < 0 ? result : count;
}

static int make_first(int state, struct folder_name *ret)
{
	int result = draw_name(ret);

	return result < 0 ? result : fd_result(mkdirat(state, ret->text, 0700));
}

static int open_rotated(const char *state_dir)
{
	struct folder_name name = { "" };
	auto_fd int state = lock_state(state_dir);
	int result = state < 0 ? state : rename_all(state, &name);

	if (result == 0)
		result = make_first(state, &name);
	/* Nothing tells the copy from the original, and each run would draw one by lot. */
	if (result < 0 || result > 1)
		return result < 0 ? result : -ENOTUNIQ;

	auto_free char *path = text_format("%s/%s/" PRIVATE_HOME_NAME, state_dir, name.text);

	return path ? provide(AT_FDCWD, path, S_IFDIR) : -ENOMEM;
}

int home_open(const char *state_dir, struct problem *problem)
{
	int fd = open_rotated(state_dir);

	if (fd == -ENOTUNIQ)
		return problem_set(problem, fd,
				   "%s holds more than one private home, as after restoring a "
				   "backup; move all but one of its home-* folders away",
				   state_dir);
	if (fd < 0)
		return problem_set(problem, fd, "cannot open the private home in %s: %s", state_dir,
				   strerror(-fd));
	return fd;
}

int home_rotate(const char *state_dir)
{
	struct folder_name name;
	auto_fd int state = lock_state(state_dir);
	int result = state < 0 ? state : rename_all(state, &name);

	return result < 0 && result != -ENOENT ? result : 0;
}

char *home_find(const char *state_dir)
{
	auto_free struct dirent **entries = NULL;
	int count = scandir(state_dir, &entries, is_home_folder, NULL);
	char *path =
		count > 0 ? text_format("%s/%s/" PRIVATE_HOME_NAME, state_dir, entries[0]->d_name)
			  : NULL;

	while (count-- > 0)
		free(entries[count]);
	return path;
}
