#include "fs/backend/permit.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/xattr.h>

#include "fs/backend/open.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"

static bool changes_owner(struct owner owner)
{
	return owner.uid != (uid_t)-1 || owner.gid != (gid_t)-1;
}

/* A name that cannot be given to its creator is taken back, lest it stay the daemon's. */
static int hand_over(int dir_fd, const char *name, int fd, struct owner owner)
{
	struct stat dir_st;
	struct stat st;

	if (fstat(dir_fd, &dir_st) < 0 || fstat(fd, &st) < 0)
		return -errno;
	/* The host has put another file's name here since. */
	if (!S_ISDIR(st.st_mode) && st.st_nlink > 1)
		return -EEXIST;
	if (dir_st.st_mode & S_ISGID)
		owner.gid = (gid_t)-1;

	int result = fd_result(fchownat(fd, "", owner.uid, owner.gid, AT_EMPTY_PATH));

	if (result < 0)
		unlinkat(dir_fd, name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0);
	return result;
}

#define NO_UMASK (-1)

/* Gives this thread alone the creator's umask, if that matters. *ret_own is to be put back. */
static int borrow_umask(struct creator creator, mode_t mode, int *ret_own)
{
	if (!(mode & creator.umask))
		return 0;
	if (unshare(CLONE_FS) < 0)
		return -errno;
	*ret_own = (int)umask(creator.umask);
	return 0;
}

static void restore_umask(const int *own)
{
	if (*own != NO_UMASK)
		umask((mode_t)*own);
}

#define auto_umask __attribute__((cleanup(restore_umask)))

int backing_create(const struct permit *permit, int flags, mode_t mode, struct creator creator)
{
	if (permit->overlay)
		return permit->overlay->make(permit->overlay->context, permit->path, flags,
					     S_IFREG | (mode & ~creator.umask));

	const char *name = path_name(permit->path);
	auto_umask int own = NO_UMASK;
	auto_fd int dir_fd = backing_pin_parent(permit->backing, permit->path);
	int result = dir_fd < 0 ? dir_fd : borrow_umask(creator, mode, &own);

	if (result < 0)
		return result;

	auto_fd int fd = openat(dir_fd, name, flags | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return -errno;
	result = changes_owner(creator.owner) ? hand_over(dir_fd, name, fd, creator.owner) : 0;
	return result < 0 ? result : take_fd(&fd);
}

static int make_in(int dir_fd, const char *name, mode_t mode, const char *link_text)
{
	switch (mode & S_IFMT) {
	case S_IFDIR:
		return fd_result(mkdirat(dir_fd, name, mode & ALLPERMS));
	case S_IFLNK:
		return fd_result(symlinkat(link_text, dir_fd, name));
	case S_IFREG:
	case S_IFIFO:
	case S_IFSOCK:
		return fd_result(mknodat(dir_fd, name, mode, 0));
	default:
		return -EPERM;
	}
}

int backing_make(const struct permit *permit, mode_t mode, const char *link_text,
		 struct creator creator)
{
	if (permit->overlay)
		return permit->overlay->make(permit->overlay->context, permit->path, -1,
					     mode & ~creator.umask);

	const char *name = path_name(permit->path);
	auto_umask int own = NO_UMASK;
	auto_fd int dir_fd = backing_pin_parent(permit->backing, permit->path);
	int result = dir_fd < 0 ? dir_fd : borrow_umask(creator, mode, &own);

	if (result == 0)
		result = make_in(dir_fd, name, mode, link_text);
	if (result < 0 || !changes_owner(creator.owner))
		return result;

	auto_fd int fd = backing_pin_in(permit->backing, dir_fd, name);

	return fd < 0 ? fd : hand_over(dir_fd, name, fd, creator.owner);
}

int backing_remove(const struct permit *permit, mode_t type)
{
	if (permit->overlay)
		return permit->overlay->remove(permit->overlay->context, permit->path);

	auto_fd int dir_fd = backing_pin_parent(permit->backing, permit->path);

	if (dir_fd < 0)
		return dir_fd;
	return fd_result(
		unlinkat(dir_fd, path_name(permit->path), S_ISDIR(type) ? AT_REMOVEDIR : 0));
}

int backing_rename(const struct permit *permit, unsigned flags)
{
	if (permit->overlay)
		return permit->overlay->rename(permit->overlay->context, permit->path, permit->to);

	auto_fd int from_fd = backing_pin_parent(permit->backing, permit->path);
	auto_fd int to_fd = from_fd < 0 ? from_fd : backing_pin_parent(permit->backing, permit->to);

	if (to_fd < 0)
		return to_fd;
	return fd_result(
		renameat2(from_fd, path_name(permit->path), to_fd, path_name(permit->to), flags));
}

static int link_to_path(const struct backing *backing, int dir_fd, const char *name,
			const char *path)
{
	auto_fd int to_fd = backing_pin_parent(backing, path);

	return to_fd < 0 ? to_fd : fd_result(linkat(dir_fd, name, to_fd, path_name(path), 0));
}

int backing_link(const struct permit *permit)
{
	auto_fd int from_fd = backing_pin_parent(permit->backing, permit->path);

	if (from_fd < 0)
		return from_fd;
	return link_to_path(permit->backing, from_fd, path_name(permit->path), permit->to);
}

int backing_link_in(const struct permit *permit, int dir_fd, const char *name)
{
	return link_to_path(permit->backing, dir_fd, name, permit->path);
}

int backing_link_out(const struct backing *backing, const char *path, int dir_fd, const char *name)
{
	auto_fd int from_fd = backing_pin_parent(backing, path);

	return from_fd < 0 ? from_fd : fd_result(linkat(from_fd, path_name(path), dir_fd, name, 0));
}

int backing_pin_permitted(const struct permit *permit, struct stat *ret_st)
{
	if (permit->path)
		return backing_pin(permit->backing, permit->path, ret_st);
	if (fstat(permit->nameless_fd, ret_st) < 0)
		return -errno;
	return fd_result(open(fd_path(permit->nameless_fd).text, O_PATH | O_CLOEXEC));
}

int backing_open_writable(const struct permit *permit, int pin, int flags)
{
	struct stat st;

	(void)permit;
	if (fstat(pin, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode))
		return -ENXIO;

	auto_fd int fd = open(fd_path(pin).text, flags | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	/* The kernel drops these bits at a write unless the writer is root, as we may be. */
	if ((st.st_mode & (S_ISUID | S_ISGID)) && geteuid() == 0 &&
	    fchmod(fd, st.st_mode & (ACCESSPERMS | S_ISVTX)) < 0)
		return -errno;
	return take_fd(&fd);
}

int backing_chmod(const struct permit *permit, int pin, mode_t mode)
{
	(void)permit;
	return fd_result(chmod(fd_path(pin).text, mode));
}

int backing_chown(const struct permit *permit, int pin, struct owner owner)
{
	(void)permit;
	return fd_result(fchownat(pin, "", owner.uid, owner.gid, AT_EMPTY_PATH));
}

int backing_utimes(const struct permit *permit, int pin, const struct timespec times[2])
{
	(void)permit;
	/* Before Linux 5.8 only the slower way through /proc takes an O_PATH descriptor. */
	if (utimensat(pin, "", times, AT_EMPTY_PATH) == 0)
		return 0;
	return errno == EINVAL ? fd_result(utimensat(AT_FDCWD, fd_path(pin).text, times, 0))
			       : -errno;
}

int backing_setxattr(const struct permit *permit, int pin, const char *name, const void *value,
		     size_t size, int flags)
{
	(void)permit;
	return fd_result(setxattr(fd_path(pin).text, name, value, size, flags));
}

int backing_removexattr(const struct permit *permit, int pin, const char *name)
{
	(void)permit;
	return fd_result(removexattr(fd_path(pin).text, name));
}
