/*
 * For each slot, the store's root holds the overlay and links whose text is a record: SLOT.id says
 * which folders it was made of, and SLOT.written when the host last wrote to it.
 * STATE_DIR/caches/SLOT, which no command reaches, holds the kernel's work folder, a layer of
 * whiteouts above the host's, and any mirror of programs.
 */
#include "mount-helper/sandbox/caches.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "mount-helper/sandbox/home.h"
#include "mount-helper/sandbox/installs.h"
#include "mount-helper/sandbox/mounts.h"
#include "mount-helper/sandbox/outdated.h"
#include "mount-helper/util/process.h"
#include "policy/build/tools.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* In the lock file, this byte is held while the store is looked at or changed. */
#define STORE_BYTE 0

struct record {
	char text[96];
};

struct cache_overlay {
	const struct caches *caches;
	struct mount_entry *entry;
	const struct tool_row *row;
	uint64_t hash; /* of its upper layer's path */
	char slot[SLOT_SIZE];
	struct record id;
	bool is_new; /* it is yet to be mounted */
	int error;
};

/* A sandbox that shows an overlay holds its byte shared, and whoever mounts it holds it alone. */
static int lock_byte(int lock, int command, short type, uint64_t hash)
{
	struct flock range = { .l_type = type, .l_start = (off_t)(hash >> 2), .l_len = 1 };

	return fd_result(TEMP_FAILURE_RETRY(fcntl(lock, command, &range)));
}

static struct record record_name(const struct cache_overlay *overlay, const char *suffix)
{
	struct record name;

	(void)snprintf(name.text, sizeof(name.text), "%s.%s", overlay->slot, suffix);
	return name;
}

static bool record_is(const struct cache_overlay *overlay, const char *suffix, const char *text)
{
	struct record found = { "" };

	return readlinkat(overlay->caches->store->root, record_name(overlay, suffix).text,
			  found.text, sizeof(found.text) - 1) > 0 &&
	       strcmp(found.text, text) == 0;
}

/* With no text, removes it. */
static int record_put(const struct cache_overlay *overlay, const char *suffix, const char *text)
{
	const int root = overlay->caches->store->root;

	(void)unlinkat(root, record_name(overlay, suffix).text, 0);
	return text ? fd_result(symlinkat(text, root, record_name(overlay, suffix).text)) : 0;
}

static int open_layer(const struct cache_overlay *overlay, const char *name)
{
	auto_fd int state = fd_result(open(overlay->caches->state_dir, O_PATH | O_CLOEXEC));
	auto_free char *path = text_format("caches/%s%s%s", overlay->slot, *name ? "/" : "", name);

	return state < 0 ? state : path ? home_provide(state, path, true) : -ENOMEM;
}

static int update_mirror(const struct cache_overlay *overlay)
{
	auto_fd int scratch = open_layer(overlay, "");
	auto_fd int mirror = scratch < 0 ? scratch : home_provide(scratch, "mirror", true);

	return mirror < 0 ? mirror
			  : installs_mirror(overlay->caches->policy, overlay->entry->place, mirror,
					    scratch);
}

static int open_whiteouts(const struct cache_overlay *overlay)
{
	auto_fd int layer = open_layer(overlay, "whiteouts");
	const char *name = overlay->row->hides;

	if (layer >= 0 && name && mknodat(layer, name, S_IFCHR, 0) < 0 && errno != EEXIST)
		return -errno;
	return take_fd(&layer);
}

/* The search takes time for each private file, so it waits for a sign, if the row knows one. */
static bool host_has_written(const struct cache_overlay *overlay, int lower)
{
	const char *signs = overlay->row->touched;
	auto_free char *pattern = signs ? path_join(fd_path(lower).text, signs) : NULL;
	struct record times = { "" };
	glob_t found = { 0 };
	uintmax_t sum = 0;
	struct stat st;

	if (pattern && glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (stat(found.gl_pathv[i], &st) == 0)
				sum += (uintmax_t)st.st_ctim.tv_sec << 30 |
				       (uintmax_t)st.st_ctim.tv_nsec;
	globfree(&found);
	if (sum == 0)
		return true;
	(void)snprintf(times.text, sizeof(times.text), "%jx", sum);
	if (record_is(overlay, "written", times.text))
		return false;
	(void)record_put(overlay, "written", times.text);
	return true;
}

static void prefer_newer(const struct cache_overlay *overlay)
{
	auto_fd int lower = pin_real(overlay->entry->place->source);
	auto_fd int upper = pin_below(overlay->caches->home, overlay->entry->own, 0);

	if (host_has_written(overlay, lower))
		outdated_remove(upper, lower, overlay->row->replaced);
}

/*
 * A command that removes the link has cleaned the cache, so what it has put there since becomes the
 * upper layer. That must wait while a sandbox shows the old one.
 */
static int renew_link(const struct cache_overlay *overlay, int lock)
{
	const struct mount_entry *entry = overlay->entry;
	const int home = overlay->caches->home;
	struct stat st;

	if ((fstatat(home, entry->link, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(st.st_mode)) ||
	    lock_byte(lock, F_OFD_SETLK, F_WRLCK, overlay->hash) < 0)
		return 0;
	return home_link_folder(home, entry->link, path_name(entry->own));
}

/* The overlay pins both folders, so no others can have their numbers. */
static bool is_mounted(struct cache_overlay *overlay, const struct stat *lower,
		       const struct stat *upper)
{
	(void)snprintf(overlay->id.text, sizeof(overlay->id.text), "%jx-%jx-%jx",
		       (uintmax_t)lower->st_dev, (uintmax_t)lower->st_ino,
		       (uintmax_t)upper->st_ino);
	return record_is(overlay, "id", overlay->id.text);
}

/* Until the host had this folder, a command's files there went to the overlay around it. */
static void take_from_outer(const struct mount_entry *entry, int home)
{
	const struct mount_entry *outer = entry->parent;
	auto_free char *earlier =
		outer && outer->kind == MOUNT_OVERLAY
			? path_join(outer->own, path_below(entry->path, outer->path))
			: NULL;

	if (earlier)
		(void)home_move(home, earlier, entry->own);
}

/* Every run passes here, so only an overlay that seems new pays for opening its upper layer. */
static int identify(struct cache_overlay *overlay)
{
	const int home = overlay->caches->home;
	struct stat lower, upper;

	if (lstat(overlay->entry->place->source, &lower) < 0)
		return -errno;
	if (!S_ISDIR(lower.st_mode))
		return -ENOTDIR;
	if (fstatat(home, overlay->entry->own, &upper, AT_SYMLINK_NOFOLLOW) == 0 &&
	    is_mounted(overlay, &lower, &upper))
		return 0;
	take_from_outer(overlay->entry, home);

	auto_fd int fd = home_provide(home, overlay->entry->own, true);

	if (fd < 0 || fstat(fd, &upper) < 0)
		return fd < 0 ? fd : -errno;
	overlay->is_new = !is_mounted(overlay, &lower, &upper);
	return 0;
}

static int examine(struct cache_overlay *overlay, int lock)
{
	int result = overlay->entry->link ? renew_link(overlay, lock) : 0;

	if (result == 0)
		result = identify(overlay);
	if (result < 0)
		return result;
	result = lock_byte(lock, F_OFD_SETLK, overlay->is_new ? F_WRLCK : F_RDLCK, overlay->hash);
	if (result == 0 && overlay->is_new)
		result = record_put(overlay, "id", NULL);
	if (result == 0 && overlay->row->replaced)
		prefer_newer(overlay);
	return result == 0 && overlay->row->kind == TOOL_INSTALLS ? update_mirror(overlay) : result;
}

/* The kernel takes layers only from the caller's namespace, so each is opened anew. */
static int make_overlay(const struct cache_overlay *overlay)
{
	auto_fd int lower = overlay->row->kind == TOOL_INSTALLS
				    ? open_layer(overlay, "mirror")
				    : pin_real(overlay->entry->place->source);
	auto_fd int upper = pin_below(AT_FDCWD, overlay->entry->own, 0);
	auto_fd int mask = open_whiteouts(overlay);
	auto_fd int work = open_layer(overlay, "work");
	const int layers[] = { lower, upper, mask, work };

	for (size_t i = 0; i < LENGTH(layers); i++)
		if (layers[i] < 0)
			return layers[i];
	return mounts_new_overlay(mask, lower, upper, work);
}

static int put_overlay(const struct cache_overlay *overlay, int mount_fd)
{
	(void)umount2(overlay->slot, MNT_DETACH);

	auto_fd int point = home_provide(overlay->caches->store->root, overlay->slot, true);
	int result = mounts_attach(mount_fd, point);

	return result < 0 ? result : record_put(overlay, "id", overlay->id.text);
}

struct overlays {
	struct cache_overlay *items;
	size_t count;
};

/* Goes on after a failure, and returns the last. The records tell which have been mounted. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it is a namespace_fn */
static int mount_in_child(const void *context, int *fds, struct problem *problem)
{
	const struct overlays *overlays = context;
	const struct caches *caches = overlays->items->caches;
	auto_free int *mounts = calloc(overlays->count, sizeof(*mounts));
	int error = mounts ? namespace_copy_host(caches->store->namespace, caches->home, problem)
			   : no_memory(problem);

	(void)fds;
	if (!mounts || error < 0)
		return error;
	error = 0;
	for (size_t i = 0; i < overlays->count; i++)
		if (overlays->items[i].is_new)
			mounts[i] = make_overlay(&overlays->items[i]);
	if (setns(caches->store->namespace, CLONE_NEWNS) < 0)
		return problem_set(problem, -errno, "%s", strerror(errno));
	for (size_t i = 0; i < overlays->count; i++) {
		int result =
			overlays->items[i].is_new ? put_overlay(&overlays->items[i], mounts[i]) : 0;

		error = result < 0 ? result : error;
	}
	return problem_set(problem, error, "%s", strerror(-error));
}

static void mount_new(const struct overlays *overlays, int lock)
{
	auto_message struct message report = { 0 };
	struct problem problem;
	pid_t child = 0;
	int result = namespace_call((struct namespace_job){ mount_in_child, NULL, overlays },
				    &report, &child, &problem);

	if (child > 0)
		(void)process_reap(child);
	for (size_t i = 0; i < overlays->count; i++) {
		struct cache_overlay *overlay = &overlays->items[i];

		if (!overlay->is_new)
			continue;
		if (record_is(overlay, "id", overlay->id.text))
			overlay->error = lock_byte(lock, F_OFD_SETLK, F_RDLCK, overlay->hash);
		else
			overlay->error = result < 0 ? result : -EIO;
	}
}

static char *explain_failure(const struct cache_overlay *overlay)
{
	const char *path = overlay->entry->place->path;
	const char *fate = overlay->row->kind == TOOL_CACHE ? "is left out" : "is read-only";

	if (overlay->error == -EAGAIN)
		return text_format("the host's %s %s, since another run still shows an earlier "
				   "folder there; end that run, or use 'hedgefs stop'",
				   path, fate);
	if (overlay->error == -ENOTEMPTY)
		return text_format(
			"the host's %s %s, since it holds large folders beside its programs; "
			"install elsewhere, or add --rw %s",
			path, fate, path);
	if (overlay->error == -EFBIG)
		return text_format(
			"the host's %s %s, since over %d MiB of it cannot be hard-linked; "
			"keep $XDG_STATE_HOME on its filesystem, or add --rw %s",
			path, fate, INSTALLS_COPY_MAX_MIB, path);
	return text_format("the host's %s %s, since no overlay can be mounted on it (%s); that "
			   "takes Linux 5.11, and $XDG_STATE_HOME on a local disk",
			   path, fate, strerror(-overlay->error));
}

static int conclude(struct cache_overlay *overlay, int lock)
{
	if (overlay->error == 0) {
		memcpy(overlay->entry->slot, overlay->slot, SLOT_SIZE);
		return 0;
	}

	auto_free char *note = explain_failure(overlay);

	(void)lock_byte(lock, F_OFD_SETLK, F_UNLCK, overlay->hash);
	return note ? list_append(overlay->caches->notes, note) : -ENOMEM;
}

static int prepare_all(const struct caches *caches, int lock, struct cache_overlay *items)
{
	struct overlays overlays = { items, 0 };
	bool any_new = false;
	int result = 0;

	for (size_t i = 0; i < caches->plan->count; i++) {
		struct mount_entry *entry = &caches->plan->items[i];

		if (entry->kind != MOUNT_OVERLAY)
			continue;

		struct cache_overlay *overlay = &items[overlays.count++];

		*overlay = (struct cache_overlay){ caches, entry, &tool_rows[entry->place->row],
						   .hash = text_hash(entry->own, 0) };
		(void)snprintf(overlay->slot, SLOT_SIZE, "%016" PRIx64, overlay->hash);
		overlay->error = examine(overlay, lock);
		overlay->is_new &= overlay->error == 0;
		any_new |= overlay->is_new;
	}
	if (any_new)
		mount_new(&overlays, lock);
	for (size_t i = 0; i < overlays.count; i++)
		if (conclude(&items[i], lock) < 0)
			result = -ENOMEM;
	return result;
}

int caches_prepare(const struct caches *caches, struct problem *problem)
{
	auto_free struct cache_overlay *items = calloc(caches->plan->count, sizeof(*items));
	auto_free char *path = path_join(caches->state_dir, "caches.lock");
	auto_fd int lock =
		items && path ? fd_result(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) : -ENOMEM;
	int result = lock < 0 ? lock : lock_byte(lock, F_OFD_SETLKW, F_WRLCK, STORE_BYTE);

	if (result == 0 && items)
		result = prepare_all(caches, lock, items);
	if (result == 0)
		result = lock_byte(lock, F_OFD_SETLK, F_UNLCK, STORE_BYTE);
	if (result < 0)
		return problem_set(problem, result, "cannot prepare the caches in %s: %s",
				   caches->state_dir, strerror(-result));
	return take_fd(&lock);
}

/* A remount drops every name that is not in use. */
int caches_refresh(const struct mount_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (*plan->items[i].slot && mount(NULL, plan->items[i].slot, NULL,
						  MS_REMOUNT | MS_NOSUID | MS_NODEV, NULL) < 0)
			return -errno;
	return 0;
}
