#include "fs/journal/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <time.h>

#include "fs/journal/migrate.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

#define RESERVE_NAME "reserve"
/* The records of an undo of some five thousand paths. */
#define RESERVE_SIZE_MAX ((uint64_t)2 << 20)
/* It takes no more than one part in this many of the free space. */
#define RESERVE_SHARE 8
/* With less, a later turn tries again. */
#define RESERVE_SIZE_MIN ((uint64_t)32 << 10)

const char *store_name(const struct store *store, const char *path)
{
	const char *below = path_below(path, store->workspace);

	return below ? below : path;
}

struct number_name number_name(uint64_t number)
{
	struct number_name name;

	(void)snprintf(name.text, sizeof(name.text), "%" PRIu64, number);
	return name;
}

uint64_t number_parse(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	return *text != '0' && digits <= 18 && !text[digits] ? strtoull(text, NULL, 10) : 0;
}

static int open_folder(int dir_fd, const char *name, bool create)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	int fd = fd_result(openat(dir_fd, name, flags));

	if (fd != -ENOENT || !create)
		return fd;
	if (mkdirat(dir_fd, name, 0700) < 0 && errno != EEXIST)
		return -errno;
	return fd_result(openat(dir_fd, name, flags));
}

/* Adds the names that start with no dot, each with its NUL. */
static int read_names(int dir_fd, const char *folder, struct bytes *names)
{
	_Alignas(struct dirent64) char chunk[8192];
	auto_fd int fd = open_folder(dir_fd, folder, false);
	int size = fd;

	while (fd >= 0 && (size = fd_result(getdents64(fd, chunk, sizeof(chunk)))) > 0) {
		for (int at = 0; at < size;) {
			const struct dirent64 *found = (const void *)(chunk + at);

			if (found->d_name[0] != '.' && bytes_add_string(names, found->d_name) < 0)
				return -ENOMEM;
			at += found->d_reclen;
		}
	}
	return size;
}

static int compare_ids(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

int ids_list(int dir_fd, const char *folder, struct ids *ret)
{
	auto_bytes struct bytes names = { 0 };
	auto_bytes struct bytes found = { 0 };
	int result = read_names(dir_fd, folder, &names);

	for (const char *name = NULL; result == 0 && (name = bytes_next_string(&names, name));) {
		const uint64_t id = number_parse(name);

		result = id ? bytes_add(&found, &id, sizeof(id)) : 0;
	}
	if (result < 0)
		return result;
	ret->count = found.size / sizeof(uint64_t);
	ret->items = take_ptr(&found.data);
	if (ret->count > 0)
		qsort(ret->items, ret->count, sizeof(uint64_t), compare_ids);
	return 0;
}

const uint64_t *ids_find(const struct ids *ids, uint64_t id)
{
	return ids->count ? bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids) : NULL;
}

void ids_clear(struct ids *ids)
{
	free(ids->items);
	*ids = (struct ids){ 0 };
}

/*
 * Only damage takes a counter this far. Orders that went on from there would wrap, and turns get
 * numbers too long for number_parse(). The clock and the folders of the turns take its place.
 */
static void reset_damaged(struct store_counters *counters)
{
	const uint64_t turn_max = UINT64_C(1) << 56;

	if (counters->order > INT64_MAX)
		counters->order = 0;
	if (counters->dropped > turn_max)
		counters->dropped = 0;
	if (counters->last_closed > turn_max)
		counters->last_closed = counters->boot = 0;
}

static int map_counters(struct store *store)
{
	auto_fd int fd = openat(store->fd, "counters", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct store_counters old = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;

	const bool is_new = st.st_size < (off_t)sizeof(old);
	const bool migrates = is_new && migrate_counters(store->fd, &old);
	/* With its blocks reserved, a full disk cannot turn a store into SIGBUS. */
	int error = is_new ? posix_fallocate(fd, 0, sizeof(old)) : 0;

	if (error != 0)
		return -error;

	void *mapping = mmap(NULL, sizeof(old), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	store->counters = migrates ? memcpy(mapping, &old, sizeof(old)) : mapping;
	reset_damaged(store->counters);
	return 0;
}

int store_open(const char *state_dir, const struct backing *backing, const char *workspace,
	       bool create, struct store **ret)
{
	static const char *const folder_names[] = { "open", "turns" };
	auto_free char *path = path_join(state_dir, "journal");
	auto_store struct store *store = path ? malloc(sizeof(*store)) : NULL;

	if (!store)
		return -ENOMEM;
	*store = (struct store){ .fd = open_folder(AT_FDCWD, path, create),
				 .folders = { -1, -1 },
				 .backing = backing,
				 .workspace = workspace };
	if (store->fd < 0)
		return store->fd;
	for (size_t i = 0; i < LENGTH(folder_names); i++) {
		store->folders[i] = open_folder(store->fd, folder_names[i], true);
		if (store->folders[i] < 0)
			return store->folders[i];
	}

	int result = map_counters(store);

	if (result == 0)
		*ret = take_ptr(&store);
	return result;
}

void store_close(struct store **store)
{
	if (!*store)
		return;
	if ((*store)->counters)
		munmap((*store)->counters, sizeof(struct store_counters));
	fd_close_scope(&(*store)->folders[TURNS_OPEN]);
	fd_close_scope(&(*store)->folders[TURNS_CLOSED]);
	fd_close_scope(&(*store)->fd);
	free(take_ptr(store));
}

int store_list_open(const char *state_dir, struct ids *ret)
{
	auto_free char *path = path_join(state_dir, "journal/open");
	int result = path ? ids_list(AT_FDCWD, path, ret) : -ENOMEM;

	return result == -ENOENT ? 0 : result;
}

uint64_t store_last_order(const char *state_dir)
{
	auto_free char *path = path_join(state_dir, "journal/counters");
	auto_fd int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	struct store_counters counters = { 0 };

	return fd >= 0 && pread(fd, &counters, sizeof(counters), 0) > 0 ? counters.order : 0;
}

uint64_t store_next_order(const struct store *store)
{
	const uint64_t now = store_time();
	uint64_t last = store->counters->order;
	uint64_t next;

	do
		next = now > last ? now : last + 1;
	while (!atomic_compare_exchange_weak(&store->counters->order, &last, next));
	return next;
}

uint64_t store_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t store_boot(void)
{
	auto_fd int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	char id[64] = { 0 };

	return fd >= 0 && read(fd, id, sizeof(id) - 1) > 0 ? text_hash(id, 0) : 0;
}

int store_lock(const struct store *store, int operation)
{
	auto_fd int fd = openat(store->fd, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0)
		return -errno;
	return take_fd(&fd);
}

int store_open_turn(const struct store *store, enum turn_folder folder, uint64_t id)
{
	return open_folder(store->folders[folder], number_name(id).text, false);
}

static int claim_id(const struct store *store, uint64_t id)
{
	struct number_name name = number_name(id);

	if (mkdirat(store->folders[TURNS_OPEN], name.text, 0700) < 0)
		return -errno;
	if (faccessat(store->folders[TURNS_CLOSED], name.text, F_OK, 0) < 0)
		return 0;
	/* Another client began and ended a turn of this number since we looked. */
	unlinkat(store->folders[TURNS_OPEN], name.text, AT_REMOVEDIR);
	return -EEXIST;
}

static void raise_to(_Atomic uint64_t *counter, uint64_t value)
{
	for (uint64_t was = *counter;
	     was < value && !atomic_compare_exchange_weak(counter, &was, value);)
		continue;
}

static int raise_to_last(const struct store *store, enum turn_folder folder,
			 _Atomic uint64_t *counter)
{
	auto_ids struct ids ids = { 0 };
	int result = ids_list(store->folders[folder], ".", &ids);

	raise_to(counter, ids.count ? ids.items[ids.count - 1] : 0);
	return result;
}

/* The closed turns are listed once in a boot, so a turn costs the same however many there are. */
int store_add_turn(const struct store *store, uint64_t boot, uint64_t *ret_id)
{
	struct store_counters *counters = store->counters;
	_Atomic uint64_t id = counters->dropped;
	int result = raise_to_last(store, TURNS_OPEN, &id);

	if (result == 0 && (!boot || counters->boot != boot))
		result = raise_to_last(store, TURNS_CLOSED, &counters->last_closed);
	if (result < 0)
		return result;
	counters->boot = boot;
	raise_to(&id, counters->last_closed);
	do
		result = claim_id(store, ++id);
	while (result == -EEXIST);
	if (result < 0)
		return result;
	*ret_id = id;
	return store_open_turn(store, TURNS_OPEN, id);
}

/* Removing a blob moves the ctime of a file that shares it. That is no sign of an outside edit. */
static void note_activity(const struct store *store)
{
	(void)store_next_order(store);
}

static int remove_name(int dir_fd, const char *name)
{
	return unlinkat(dir_fd, name, 0) < 0 && errno != ENOENT ? -errno : 0;
}

int store_close_turn(const struct store *store, uint64_t id)
{
	struct number_name name = number_name(id);

	note_activity(store);
	raise_to(&store->counters->last_closed, id);
	return fd_result(renameat(store->folders[TURNS_OPEN], name.text,
				  store->folders[TURNS_CLOSED], name.text));
}

/* The log goes first: a folder without one is no turn, however much of the rest is left. */
int store_drop_turn(const struct store *store, enum turn_folder folder, uint64_t id)
{
	auto_bytes struct bytes names = { 0 };
	auto_fd int fd = store_open_turn(store, folder, id);
	int result = fd < 0 ? fd : remove_name(fd, "log");

	if (result == 0)
		result = read_names(fd, ".", &names);
	for (const char *name = NULL; result == 0 && (name = bytes_next_string(&names, name));)
		result = remove_name(fd, name);
	if (result < 0)
		return result;
	note_activity(store);
	return fd_result(unlinkat(store->folders[folder], number_name(id).text, AT_REMOVEDIR));
}

int store_set_checkpoint(const struct store *store, const char *name, uint64_t id)
{
	auto_fd int fd = open_folder(store->fd, "marks", true);
	int result = fd < 0 ? fd : remove_name(fd, ".new");

	if (result < 0)
		return result;
	if (symlinkat(number_name(id).text, fd, ".new") < 0)
		return -errno;
	return fd_result(renameat(fd, ".new", fd, name));
}

int store_get_checkpoint(const struct store *store, const char *name, uint64_t *ret_id)
{
	auto_fd int fd = strchr(name, '/') ? -ENOENT : open_folder(store->fd, "marks", false);
	struct number_name number = { 0 };

	if (fd < 0 || readlinkat(fd, name, number.text, sizeof(number.text) - 1) < 0)
		return fd < 0 ? fd : -errno;
	*ret_id = number_parse(number.text);
	return *ret_id || strcmp(number.text, "0") == 0 ? 0 : -EBADMSG;
}

int store_list_checkpoints(const struct store *store, struct bytes *checkpoints)
{
	auto_bytes struct bytes names = { 0 };
	int result = read_names(store->fd, "marks", &names);

	for (const char *name = NULL; result == 0 && (name = bytes_next_string(&names, name));) {
		struct checkpoint checkpoint = { 0 };

		(void)snprintf(checkpoint.name, sizeof(checkpoint.name), "%s", name);
		if (store_get_checkpoint(store, name, &checkpoint.turn) == 0)
			result = bytes_add(checkpoints, &checkpoint, sizeof(checkpoint));
	}
	return result == -ENOENT ? 0 : result;
}

uint64_t store_free_space(const struct store *store)
{
	struct statvfs disk;

	if (fstatvfs(store->fd, &disk) < 0 || disk.f_blocks == 0)
		return UINT64_MAX;
	return (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

bool store_is_nearly_full(const struct store *store, uint64_t bytes)
{
	return store_free_space(store) < bytes + RESERVE_SIZE_MAX;
}

void store_keep_reserve(const struct store *store)
{
	if (faccessat(store->fd, RESERVE_NAME, F_OK, 0) == 0)
		return;

	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	uint64_t share = store_free_space(store) / RESERVE_SHARE;
	uint64_t size = share < RESERVE_SIZE_MAX ? share : RESERVE_SIZE_MAX;
	auto_fd int fd =
		size < RESERVE_SIZE_MIN ? -1 : openat(store->fd, RESERVE_NAME, flags, 0600);

	if (fd >= 0 && posix_fallocate(fd, 0, (off_t)size) != 0)
		(void)store_release_reserve(store);
}

bool store_release_reserve(const struct store *store)
{
	return unlinkat(store->fd, RESERVE_NAME, 0) == 0;
}

void store_make_room(const struct store *store, uint64_t bytes)
{
	if (store_is_nearly_full(store, bytes))
		(void)store_release_reserve(store);
}
