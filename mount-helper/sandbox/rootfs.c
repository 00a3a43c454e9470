#include "mount-helper/sandbox/rootfs.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "mount-helper/sandbox/caches.h"
#include "mount-helper/sandbox/devices.h"
#include "mount-helper/sandbox/home.h"
#include "mount-helper/sandbox/mounts.h"
#include "mount-helper/sandbox/remedy.h"
#include "mount-helper/util/message.h"
#include "mount-helper/util/mount_api.h"
#include "mount-helper/util/process.h"
#include "policy/build/tools.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"

/* The work of a child that exits when it is done, so nothing here is closed. */
struct assembly {
	const struct rootfs *rootfs;
	const struct mount_plan *plan;
	struct problem *problem;
	int *mounts; /* one for each entry; -1 for a link */
	int *bares;  /* one for each entry; a mount where it has a bare directory */
	struct devices devices;
	int root;
};

static int failed_to(const struct assembly *work, int error, const char *act, const char *path)
{
	if (error >= 0)
		return 0;
	return problem_set(work->problem, error, "cannot %s %s: %s", act, path, strerror(-error));
}

/* The view serves what the kernel cannot bind read-only, if more slowly. */
static int bind_system(const char *path, int host, int view)
{
	int fd = mounts_bind_for_sealing(host, path);

	return fd == -EINVAL ? mounts_bind(view, path) : fd;
}

static int bind_own(const struct mount_entry *entry)
{
	auto_fd int home = fd_result(open(".", O_PATH | O_CLOEXEC)); /* see build() */
	auto_fd int folder = home < 0 ? home : home_provide(home, entry->own, true);

	return folder < 0 ? folder : mounts_bind(folder, ".");
}

/* Without its overlay a cache is the private part alone, and programs are the host's alone. */
static int bind_overlay(const struct mount_entry *entry, int view, int store)
{
	if (*entry->slot)
		return fd_result(
			open_tree(store, entry->slot, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
	return tool_rows[entry->place->row].kind == TOOL_CACHE
		       ? bind_own(entry)
		       : mounts_bind(view, entry->place->source);
}

static int take_from_host(const struct mount_entry *entry, int host, int view, int store)
{
	switch (entry->kind) {
	case MOUNT_OVERLAY:
		return bind_overlay(entry, view, store);
	case MOUNT_PRIVATE:
		return bind_own(entry);
	case MOUNT_FENCED:
		return mounts_bind(view, entry->path);
	case MOUNT_HOME:
		return mounts_bind(AT_FDCWD, "."); /* see build() */
	case MOUNT_NATIVE:
		return bind_system(entry->path, host, view);
	case MOUNT_SCRATCH:
		return mounts_new_tmpfs("1777");
	case MOUNT_DEV:
		return mounts_new_tmpfs("0755");
	default:
		return 0;
	}
}

static int gather_mounts(struct assembly *work)
{
	auto_fd int host = fd_result(open("/", O_PATH | O_CLOEXEC));
	const int view = work->rootfs->binds->view, store = work->rootfs->binds->store;
	/* Only what is attached can be bound. `host` still leads to the root beneath it. */
	int result = failed_to(work, mounts_attach(view, host), "attach", "the view");

	if (result == 0 && store >= 0)
		result = failed_to(work, mounts_attach(store, host), "attach", "the caches");
	if (result == 0)
		result = failed_to(work, devices_bind(host, &work->devices), "bind", "the devices");
	for (size_t i = 0; result == 0 && i < work->plan->count; i++) {
		const struct mount_entry *entry = &work->plan->items[i];

		work->mounts[i] = take_from_host(entry, host, view, store);
		result = failed_to(work, work->mounts[i], "bind", entry->path);
	}
	return result;
}

static bool has_fenced_root(const struct assembly *work)
{
	return mount_plan_find(work->plan, "/") != NULL;
}

/* Takes /proc from bubblewrap's root, and puts a new root in place of that. */
static int replace_root(struct assembly *work)
{
	if (setns(work->rootfs->mount_namespace, CLONE_NEWNS) < 0)
		return -errno;

	auto_fd int old = fd_result(open("/", O_PATH | O_CLOEXEC));

	for (size_t i = 0; i < work->plan->count; i++) {
		const struct mount_entry *entry = &work->plan->items[i];

		if (entry->kind != MOUNT_PROC)
			continue;
		work->mounts[i] = mounts_bind(old, entry->path);
		if (work->mounts[i] < 0)
			return work->mounts[i];
	}
	work->root = has_fenced_root(work) ? work->mounts[0] : mounts_new_tmpfs("0755");
	return namespace_pivot(work->root, old);
}

static int put_entry(const struct assembly *work, const struct mount_entry *entry, int mount_fd)
{
	const struct mount_entry *parent = entry->parent;
	int above = parent ? work->mounts[parent - work->plan->items] : work->root;
	const char *below = path_below(entry->path, parent ? parent->path : "/");
	bool is_hosts = parent && (parent->kind == MOUNT_FENCED || parent->kind == MOUNT_NATIVE);

	if (entry->kind == MOUNT_LINK)
		return home_put_link(above, below, entry->target);

	auto_fd int point = is_hosts ? pin_below(above, below, 0)
				     : home_provide(above, below, entry->is_directory);
	int result = mounts_attach(mount_fd, point);

	if (result == 0 && entry->kind == MOUNT_DEV)
		return devices_put(&work->devices, mount_fd);
	return result == 0 && entry->kind == MOUNT_NATIVE ? mounts_seal(mount_fd, entry->path)
							  : result;
}

static const char *act_in(const struct mount_entry *parent)
{
	return parent && parent->kind == MOUNT_HOME ? "make room in the private home for" : "mount";
}

/* Each becomes a mount before anything stands in it, so that it can be sealed on its own. */
static int bind_bare_in(const struct assembly *work, size_t index)
{
	const struct mount_entry *parent = &work->plan->items[index];
	int result = 0;

	for (size_t i = index + 1; result == 0 && i < work->plan->count; i++) {
		const struct mount_entry *entry = &work->plan->items[i];

		if (!entry->bare || entry->parent != parent)
			continue;

		auto_fd int point = home_provide(work->mounts[index],
						 path_below(entry->bare, parent->path), true);

		work->bares[i] = point < 0 ? point : mounts_bind(point, ".");
		result = failed_to(work, mounts_attach(work->bares[i], point), act_in(parent),
				   entry->bare);
	}
	return result;
}

static int put_entries(const struct assembly *work)
{
	int result = 0;

	for (size_t i = has_fenced_root(work); result == 0 && i < work->plan->count; i++) {
		const struct mount_entry *entry = &work->plan->items[i];

		result = failed_to(work, put_entry(work, entry, work->mounts[i]),
				   act_in(entry->parent), entry->path);
		if (result == 0)
			result = bind_bare_in(work, i);
	}
	return result;
}

/* A write beside the exposed paths must fail, rather than vanish with the sandbox. */
static int seal_bare(const struct assembly *work)
{
	int result = has_fenced_root(work) ? 0 : failed_to(work, mounts_seal_top("/"), "seal", "/");

	for (size_t i = 0; result == 0 && i < work->plan->count; i++) {
		const struct mount_entry *entry = &work->plan->items[i];

		if (entry->bare)
			result = failed_to(work, mounts_seal_alone(work->bares[i], entry->bare),
					   "seal", entry->bare);
	}
	return result;
}

/* Root owns /proc/sys and the host's device nodes, and needs no capability to change them. */
static int seal_against_root(const struct assembly *work)
{
	int result = failed_to(work, mounts_seal_top("/proc"), "seal", "/proc");

	return result < 0 ? result : failed_to(work, devices_seal(), "seal", "the devices");
}

/*
 * The setting is that of the user namespace that we have entered, and holds for those nested in it.
 * To raise it takes a capability there. bubblewrap has an option for this only from 0.8 on.
 */
static int forbid_user_namespaces(const struct assembly *work)
{
	static const char setting[] = "/proc/sys/user/max_user_namespaces";
	auto_fd int fd = fd_result(open(setting, O_WRONLY | O_CLOEXEC));
	int result = failed_to(work, fd < 0 ? fd : fd_result(write(fd, "0", 1)), "set", setting);

	return result < 0 ? remedy_for_namespaces(work->problem, result) : 0;
}

/* The private home goes by descriptor, since another run may change its path at any time. */
static int build(struct assembly *work)
{
	bool is_root = geteuid() == 0;

	if (!work->mounts || !work->bares)
		return problem_set(work->problem, -ENOMEM, "out of memory");

	int result = namespace_copy_host(work->rootfs->mount_namespace,
					 work->rootfs->sandbox->fds[SANDBOX_HOME], work->problem);

	process_raise_file_limit(); /* each entry takes one */
	if (result >= 0)
		result = forbid_user_namespaces(work);
	if (result == 0)
		result = gather_mounts(work);
	if (result == 0)
		result = failed_to(work, replace_root(work), "make", "the sandbox's root");
	if (result == 0)
		result = put_entries(work);
	if (result == 0)
		result = seal_bare(work);
	return result == 0 && is_root ? seal_against_root(work) : result;
}

static int scratch_at(const struct assembly *work, const char *path)
{
	const struct mount_entry *entry = mount_plan_find(work->plan, path);

	return entry && entry->kind == MOUNT_SCRATCH ? work->mounts[entry - work->plan->items] : -1;
}

static int build_in_child(const void *context, int *fds, struct problem *problem)
{
	const struct rootfs *rootfs = context;
	struct assembly work = { rootfs,
				 rootfs->plan,
				 problem,
				 calloc(rootfs->plan->count, sizeof(*work.mounts)),
				 calloc(rootfs->plan->count, sizeof(*work.bares)),
				 .root = -1 };
	int result = build(&work);

	if (result == 0) {
		fds[SANDBOX_TMP] = scratch_at(&work, "/tmp");
		fds[SANDBOX_VAR_TMP] = scratch_at(&work, "/var/tmp");
		fds[SANDBOX_DEV] = pin_below(work.root, "/dev", 0);
		result = failed_to(&work, fds[SANDBOX_DEV], "open", "/dev");
	}
	free(work.mounts);
	free(work.bares);
	return result;
}

struct view_to_keep {
	int sibling;
	const char *mount_point;
};

static int keep_in_child(const void *context, int *fds, struct problem *problem)
{
	const struct view_to_keep *view = context;

	fds[0] = namespace_copy_host(view->sibling, -1, problem);
	if (fds[0] < 0)
		return fds[0];

	auto_fd int host = fd_result(open("/", O_PATH | O_CLOEXEC));
	int result = namespace_pivot(mounts_bind(host, view->mount_point), host);

	return problem_set(problem, result, "cannot keep the view: %s", strerror(-result));
}

static int make_store_in_child(const void *context, int *fds, struct problem *problem)
{
	fds[0] = namespace_copy_host(*(const int *)context, -1, problem);
	if (fds[0] < 0)
		return fds[0];

	auto_fd int host = fd_result(open("/", O_PATH | O_CLOEXEC));

	fds[1] = mounts_new_tmpfs("0700");

	int result = namespace_pivot(fds[1], host);

	return problem_set(problem, result, "cannot make a mount namespace: %s", strerror(-result));
}

static int bind_in_child(const void *context, int *fds, struct problem *problem)
{
	const struct rootfs_sources *sources = context;
	const int view = sources->view_namespace, store = sources->store_namespace;
	int result = namespace_enter_owner(view >= 0 ? view : store);

	if (result == 0 && view >= 0)
		result = fds[0] =
			setns(view, CLONE_NEWNS) < 0 ? -errno : mounts_bind(AT_FDCWD, ".");
	if (result < 0)
		return problem_set(problem, result, "cannot bind the view: %s", strerror(-result));
	if (store < 0)
		return 0;
	result = fd_result(setns(store, CLONE_NEWNS));
	if (result == 0 && view >= 0 && (fds[1] = mounts_bind(AT_FDCWD, ".")) < 0)
		result = fds[1];
	return problem_set(problem, result, "cannot bind the caches: %s", strerror(-result));
}

static int refresh_in_child(const void *context)
{
	return caches_refresh(((const struct rootfs_sources *)context)->plan);
}

int rootfs_make_store(int sibling, struct cache_store *ret, pid_t *ret_child,
		      struct problem *problem)
{
	auto_message struct message report = { 0 };
	int result = namespace_call((struct namespace_job){ make_store_in_child, NULL, &sibling },
				    &report, ret_child, problem);

	if (result == 0)
		*ret = (struct cache_store){ take_fd(&report.fds[0]), take_fd(&report.fds[1]) };
	return result;
}

int rootfs_keep_view(int sibling, const char *mount_point, pid_t *ret_child,
		     struct problem *problem)
{
	const struct view_to_keep view = { sibling, mount_point };
	auto_message struct message report = { 0 };
	int result = namespace_call((struct namespace_job){ keep_in_child, NULL, &view }, &report,
				    ret_child, problem);

	return result < 0 ? result : take_fd(&report.fds[0]);
}

int rootfs_bind(const struct rootfs_sources *sources, struct rootfs_binds *ret, pid_t *ret_child,
		struct problem *problem)
{
	const struct namespace_job job = { bind_in_child,
					   sources->store_namespace < 0 ? NULL : refresh_in_child,
					   sources };
	auto_message struct message report = { 0 };
	int result = namespace_call(job, &report, ret_child, problem);

	if (result == 0)
		*ret = (struct rootfs_binds){ take_fd(&report.fds[0]), take_fd(&report.fds[1]) };
	return result;
}

int rootfs_build(const struct rootfs *rootfs, pid_t *ret_child, struct problem *problem)
{
	auto_message struct message report = { 0 };
	int result = namespace_call((struct namespace_job){ build_in_child, NULL, rootfs }, &report,
				    ret_child, problem);

	for (size_t i = SANDBOX_TMP; result == 0 && i <= SANDBOX_DEV; i++)
		rootfs->sandbox->fds[i] = take_fd(&report.fds[i]);
	return result;
}
