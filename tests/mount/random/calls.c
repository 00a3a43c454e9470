/* The system calls that a random sequence is made of. */
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "tests/mount/harness/harness.h"
#include "tests/mount/random/step.h"

/* Times below this were set by a step; later ones come from the clock. */
enum {
	SET_TIMES = MAX_OFFSET
};

static const struct choice open_flags[] = {
	{ "read", O_RDONLY },
	{ "write", O_WRONLY },
	{ "both", O_RDWR },
	{ "both,create", O_RDWR | O_CREAT },
	{ "both,create,excl", O_RDWR | O_CREAT | O_EXCL },
	{ "both,append,create", O_RDWR | O_APPEND | O_CREAT },
	{ "both,truncate", O_RDWR | O_TRUNC },
	{ "read,truncate", O_RDONLY | O_TRUNC },
	{ "both,nofollow", O_RDWR | O_NOFOLLOW },
	{ 0 },
};
static const struct choice put_flags[] = { { "truncate", O_TRUNC }, { "append", O_APPEND }, { 0 } };
static const struct choice rename_flags[] = {
	{ "replace", 0 },
	{ "replace", 0 },
	{ "noreplace", RENAME_NOREPLACE },
	{ "exchange", RENAME_EXCHANGE },
	{ 0 },
};
static const struct choice allocate_flags[] = {
	{ "grow", 0 },
	{ "keep", FALLOC_FL_KEEP_SIZE },
	{ "punch", FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE },
	{ 0 },
};
static const struct choice xattr_flags[] = {
	{ "any", 0 },
	{ "create", XATTR_CREATE },
	{ "replace", XATTR_REPLACE },
	{ 0 },
};
static const struct choice follow_flags[] = { { "follow", 0 },
					      { "nofollow", AT_SYMLINK_NOFOLLOW },
					      { 0 } };
/* A folder always stays open to its owner, or the view's cached names would outlast its mode. */
static const struct choice any_modes[] = {
	{ "700", 0700 }, { "755", 0755 }, { "1777", 01777 }, { 0 }
};
static const struct choice file_modes[] = {
	{ "444", 0444 }, { "600", 0600 }, { "644", 0644 }, { 0 }
};

static int chosen(const struct step *step)
{
	return step->call->choices[step->choice].value;
}

/* Letters that differ from step to step, so that a lost write shows. */
static const char *letters(const struct step *step, struct outcome *outcome)
{
	for (unsigned i = 0; i < step->size; i++)
		outcome->data[i] = (char)('a' + (step->size + i / 7) % 26);
	outcome->data[step->size] = '\0';
	return outcome->data;
}

static long gave(struct outcome *outcome, long size)
{
	outcome->size = size < 0 ? 0 : (size_t)size;
	return size;
}

static long gave_number(struct outcome *outcome, long number)
{
	return number < 0 ? -1
			  : gave(outcome,
				 snprintf(outcome->data, sizeof(outcome->data), "%ld", number));
}

static long gave_text(struct outcome *outcome, char *text)
{
	auto_free char *owned = text;

	return owned ? gave(outcome,
			    snprintf(outcome->data, sizeof(outcome->data), "%.999s", owned))
		     : -1;
}

static long gave_status(struct outcome *outcome, int fd, const char *path, int flags)
{
	struct stat st;

	if (fstatat(fd, path, &st, flags) < 0)
		return -1;
	return gave_text(outcome,
			 text_format("mode=%o links=%ju size=%jd mtime=%jd", st.st_mode,
				     (uintmax_t)st.st_nlink,
				     S_ISDIR(st.st_mode) ? 0 : (intmax_t)st.st_size,
				     st.st_mtime < SET_TIMES ? (intmax_t)st.st_mtime : -1));
}

static long close_slot(struct player *player, unsigned slot)
{
	return close(take_fd(&player->slots[slot]));
}

/* Only regular files are kept: the kernel opens folders and FIFOs without the daemon. */
static long open_slot(struct player *player, const struct step *step)
{
	auto_fd int fd = open(step->path, chosen(step) | O_NONBLOCK | O_CLOEXEC, 0644);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	if (S_ISREG(st.st_mode)) {
		close_slot(player, step->slot);
		player->slots[step->slot] = take_fd(&fd);
	}
	return 0;
}

static long get(const struct step *step, struct outcome *outcome)
{
	auto_fd int fd = open(step->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -1 : gave(outcome, read(fd, outcome->data, sizeof(outcome->data)));
}

/* The kernel does the copying, so a page past the end gives EFAULT instead of SIGBUS. */
static long map(int fd, const struct step *step, struct outcome *outcome, bool writing)
{
	size_t length = step->offset + step->size;
	char *bytes = mmap(NULL, length, PROT_READ | (writing ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	struct iovec here = { outcome->data, step->size };
	struct iovec there;
	struct stat st;
	long result = -1;

	if (bytes == MAP_FAILED)
		return -1;
	letters(step, outcome);
	there = (struct iovec){ bytes + step->offset, step->size };
	if (fstat(fd, &st) == 0 && st.st_size < (off_t)length)
		errno = ENXIO;
	else if (!writing)
		result = gave(outcome, process_vm_readv(getpid(), &here, 1, &there, 1, 0));
	else if (process_vm_writev(getpid(), &here, 1, &there, 1, 0) >= 0)
		result = msync(bytes, length, MS_SYNC);
	munmap(bytes, length);
	return result;
}

/* As cp does, it asks the size first: the kernel's may lag behind a write through another name. */
static long copy_to_next_slot(const struct player *player, const struct step *step)
{
	struct stat st;

	if (fstat(player->slots[step->slot], &st) < 0)
		return -1;
	return copy_file_range(player->slots[step->slot], &(off_t){ 0 },
			       player->slots[(step->slot + 1) % SLOTS], &(off_t){ step->offset },
			       step->size, 0);
}

static long place_link(const struct player *player, const struct step *step)
{
	auto_free char *text = fixture_expand(player->fixture, step->other);

	return symlink(text, step->path);
}

static long set_times(const struct step *step)
{
	const struct timespec times[] = { { 0, UTIME_OMIT }, { step->offset, 0 } };

	return utimensat(AT_FDCWD, step->path, times, chosen(step));
}

#define FD (player->slots[step->slot])
#define BUFFER outcome->data, sizeof(outcome->data)
#define RANGE (SLOT | OFFSET | SIZE)

/* Name, weight, fields, choices, and the call. */
#define CALLS(X)                                                                                   \
	X(open, 10, PATH | SLOT, open_flags, open_slot(player, step))                              \
	X(close, 1, SLOT, NULL, close_slot(player, step->slot))                                    \
	X(close_a_dup, 1, SLOT, NULL, close(dup(FD)))                                              \
	X(pwrite, 6, RANGE, NULL,                                                                  \
	  gave_number(outcome, pwrite(FD, letters(step, outcome), step->size, step->offset)))      \
	X(pread, 6, RANGE, NULL,                                                                   \
	  gave(outcome, pread(FD, outcome->data, step->size, step->offset)))                       \
	X(map_write, 3, RANGE, NULL, map(FD, step, outcome, true))                                 \
	X(map_read, 3, RANGE, NULL, map(FD, step, outcome, false))                                 \
	X(copy_to_next, 2, RANGE, NULL, gave_number(outcome, copy_to_next_slot(player, step)))     \
	X(fallocate, 2, RANGE, allocate_flags,                                                     \
	  fallocate(FD, chosen(step), step->offset, step->size))                                   \
	X(ftruncate, 2, SLOT | OFFSET, NULL, ftruncate(FD, step->offset))                          \
	X(seek_end, 1, SLOT, NULL, gave_number(outcome, lseek(FD, 0, SEEK_END)))                   \
	X(fstat, 3, SLOT, NULL, gave_status(outcome, FD, "", AT_EMPTY_PATH))                       \
	X(fchmod, 1, SLOT, file_modes, fchmod(FD, (mode_t)chosen(step)))                           \
	X(fsetxattr, 1, SLOT | SIZE, NULL,                                                         \
	  fsetxattr(FD, "user.a", letters(step, outcome), step->size % 50, 0))                     \
	X(fgetxattr, 1, SLOT, NULL, gave(outcome, fgetxattr(FD, "user.a", BUFFER)))                \
	X(put, 8, PATH | SIZE, put_flags,                                                          \
	  write_file(step->path, O_CREAT | O_NONBLOCK | chosen(step), letters(step, outcome)))     \
	X(get, 6, PATH, NULL, get(step, outcome))                                                  \
	X(truncate, 2, PATH | OFFSET, NULL, truncate(step->path, step->offset))                    \
	X(stat, 5, PATH, follow_flags, gave_status(outcome, AT_FDCWD, step->path, chosen(step)))   \
	X(chmod, 2, PATH, any_modes, chmod(step->path, (mode_t)chosen(step)))                      \
	X(utimes, 2, PATH | OFFSET, follow_flags, set_times(step))                                 \
	X(setxattr, 2, PATH | SIZE, xattr_flags,                                                   \
	  setxattr(step->path, "user.a", letters(step, outcome), step->size % 50, chosen(step)))   \
	X(getxattr, 2, PATH, NULL, gave(outcome, getxattr(step->path, "user.a", BUFFER)))          \
	X(listxattr, 1, PATH, NULL, gave(outcome, listxattr(step->path, BUFFER)))                  \
	X(removexattr, 1, PATH, NULL, removexattr(step->path, "user.a"))                           \
	X(mkdir, 8, PATH, NULL, mkdir(step->path, 0755))                                           \
	X(rmdir, 3, PATH, NULL, rmdir(step->path))                                                 \
	X(readdir, 4, PATH, NULL, gave_text(outcome, listing(step->path)))                         \
	X(mkfifo, 1, PATH, NULL, mkfifo(step->path, 0644))                                         \
	X(symlink, 3, PATH | LINK_TEXT, NULL, place_link(player, step))                            \
	X(readlink, 2, PATH, NULL, gave(outcome, readlink(step->path, BUFFER)))                    \
	X(link, 5, PATH | OTHER_PATH, NULL, link(step->path, step->other))                         \
	X(unlink, 8, PATH, NULL, unlink(step->path))                                               \
	X(rename, 10, PATH | OTHER_PATH, rename_flags,                                             \
	  renameat2(AT_FDCWD, step->path, AT_FDCWD, step->other, (unsigned)chosen(step)))

#define DEFINE(name, weight, fields, choices, call)                                                \
	static long make_##name(struct player *player, const struct step *step,                    \
				struct outcome *outcome)                                           \
	{                                                                                          \
		(void)player;                                                                      \
		(void)outcome;                                                                     \
		return (call);                                                                     \
	}
CALLS(DEFINE)

#define ROW(name, weight, fields, choices, call) { #name, weight, fields, choices, make_##name },
const struct call calls[] = { CALLS(ROW) };
const size_t call_count = LENGTH(calls);

struct player player_new(const struct fixture *fixture)
{
	struct player player = { .fixture = fixture };

	for (unsigned slot = 0; slot < SLOTS; slot++)
		player.slots[slot] = -1;
	return player;
}

void player_close(struct player *player)
{
	for (unsigned slot = 0; slot < SLOTS; slot++)
		close_slot(player, slot);
}

void player_make(struct player *player, const struct step *step, struct outcome *ret)
{
	ret->size = 0;
	ret->error = step->call->make(player, step, ret) < 0 ? errno : 0;
}
