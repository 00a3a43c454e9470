#include "mount-helper/sandbox/graft.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "fs/fd.h"
#include "mount-helper/sandbox/child.h"
#include "mount-helper/sandbox/home.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

int pin_below(int root, const char *path, unsigned resolve)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				      .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | resolve };

	path += path[0] == '/';
	return fd_result(syscall(SYS_openat2, root, *path ? path : ".", &how, sizeof(how)));
}

/* Had the path become a link meanwhile, bubblewrap would have bound its target, unfenced. */
static int check_fenced(const struct graft *graft, const char *path, struct problem *problem)
{
	auto_fd int fd = pin_below(graft->root, path, 0);
	struct statx st;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) < 0 ||
	    makedev(st.stx_dev_major, st.stx_dev_minor) != graft->view_device)
		return problem_set(problem, -ESTALE,
				   "%s changed while the sandbox was set up; try again", path);
	return 0;
}

static int move(int from, int to)
{
	if (from < 0 || to < 0)
		return from < 0 ? from : to;
	return fd_result(
		move_mount(from, "", to, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

static int move_into_home(const struct graft *graft, int home, const struct place *place)
{
	const char *below = path_below(place->path, place->parent->path);

	if (place->kind == PLACE_LINK)
		return home_put_link(home, below, place->target);

	auto_fd int from = pin_below(graft->root, place->path, 0);
	auto_fd int to = home_provide(home, below, place->is_directory);

	return move(from, to);
}

static int graft_home(const struct graft *graft, struct problem *problem)
{
	const struct places *places = graft->places;
	auto_fd int home = pin_below(graft->root, SANDBOX_SPARE_HOME, 0);
	auto_fd int stand_in = pin_below(graft->root, places->private_home, 0);
	int result;

	for (size_t i = 0; home >= 0 && i < places->count; i++) {
		const struct place *place = &places->items[i];

		if (!place->parent || place->parent->kind != PLACE_HOME)
			continue;
		result = move_into_home(graft, home, place);
		if (result < 0)
			return problem_set(problem, result,
					   "cannot place %s in the private home: %s", place->path,
					   strerror(-result));
	}
	result = move(home, stand_in);
	if (result < 0)
		return problem_set(problem, result, "cannot place the private home at %s: %s",
				   places->private_home, strerror(-result));
	return 0;
}

/* They are the host's own nodes, whose mode root could change. Writing to them still works. */
static int seal_devices(struct problem *problem)
{
	static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
					       "/dev/random", "/dev/urandom", "/dev/tty" };
	struct statvfs st;

	for (size_t i = 0; i < LENGTH(devices); i++)
		if (statvfs(devices[i], &st) < 0 ||
		    mount(NULL, devices[i], NULL,
			  MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID |
				  (st.f_flag & ST_NOEXEC ? MS_NOEXEC : 0),
			  NULL) < 0)
			return problem_set(problem, -errno, "cannot make %s read-only: %s",
					   devices[i], strerror(errno));
	return 0;
}

static bool moves_home(const struct places *places)
{
	return strcmp(places->private_home, SANDBOX_SPARE_HOME) != 0;
}

/* Whoever made a user namespace has every capability in it. */
static int work_inside(const struct graft *graft, struct problem *problem)
{
	bool is_root = geteuid() == 0;
	auto_fd int users = ioctl(graft->mount_namespace, NS_GET_USERNS);

	if (users < 0 || setns(users, CLONE_NEWUSER) < 0 ||
	    setns(graft->mount_namespace, CLONE_NEWNS) < 0)
		return problem_set(
			problem, -errno,
			"cannot enter the sandbox to finish it: %s; run 'hedgefs doctor'",
			strerror(errno));

	int result = is_root ? seal_devices(problem) : 0;

	return result == 0 && moves_home(graft->places) ? graft_home(graft, problem) : result;
}

/* In a child, since there is no way back out of a user namespace. */
static int work_in_child(const struct graft *graft, struct problem *problem)
{
	struct problem *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t pid = shared == MAP_FAILED ? -1 : fork();
	int result = 0;

	if (pid == 0)
		_exit(work_inside(graft, shared) < 0);
	if (pid < 0)
		result = problem_set(problem, -errno, "cannot fork: %s", strerror(errno));
	else if (child_wait(pid) != 0)
		result = problem_set(problem, -ECHILD, "%s",
				     shared->text[0] ? shared->text
						     : "the sandbox's set-up was killed");
	if (shared != MAP_FAILED)
		munmap(shared, sizeof(*shared));
	return result;
}

int graft_apply(const struct graft *graft, struct problem *problem)
{
	for (size_t i = 0; i < graft->places->count; i++) {
		const struct place *place = &graft->places->items[i];

		if (place->kind == PLACE_FENCED && check_fenced(graft, place->path, problem) < 0)
			return -ESTALE;
	}
	return geteuid() == 0 || moves_home(graft->places) ? work_in_child(graft, problem) : 0;
}
