/* A fence from its making to its end, and its connection to the kernel. */
#include "fs/fuse/call.h"

#include <linux/fuse.h>
#include <sys/ioctl.h>

#include "fs/access/replay_queue.h"
#include "fs/access/watcher.h"
#include "fs/git/guard.h"
#include "fs/locks/locks.h"

/* Readahead and RELEASE run in the background; past this many, callers wait. */
#define MAX_BACKGROUND 64

/* From this protocol version (Linux 6.6) a direct write drops the pages that it covers. */
#define COHERENT_DIRECT_WRITES 39

/*
 * No writeback cache: a write must reach the host, and its verdict the writer, before it returns.
 * AUTO_INVAL_DATA drops a file's pages whenever new attributes show that it has changed.
 */
static void op_init(void *context, struct fuse_conn_info *connection)
{
	const unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ATOMIC_O_TRUNC |
				FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_CACHE_SYMLINKS |
				FUSE_CAP_DONT_MASK | FUSE_CAP_FLOCK_LOCKS | FUSE_CAP_IOCTL_DIR |
				FUSE_CAP_POSIX_LOCKS | FUSE_CAP_READDIRPLUS;

	struct fence *fence = context;

	fence->direct_writes = connection->proto_minor >= COHERENT_DIRECT_WRITES;
	connection->want = connection->capable & wanted;
	connection->max_background = MAX_BACKGROUND;
	connection->congestion_threshold = MAX_BACKGROUND;
}

static struct fuse_session *session_new(struct fence *fence)
{
	struct fuse_lowlevel_ops ops = { .init = op_init };
	char name[] = "hedgefs";
	char *argv[] = { name, NULL };
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);

	ops_add_attributes(&ops);
	ops_add_data(&ops);
	ops_add_directories(&ops);
	ops_add_locks(&ops);
	ops_add_lookups(&ops);
	ops_add_names(&ops);
	ops_add_opens(&ops);
	ops_add_xattrs(&ops);
	ops_add_replays(&ops);

	struct fuse_session *session = fuse_session_new(&args, &ops, sizeof(ops), fence);

	fuse_opt_free_args(&args);
	return session;
}

static int session_connect(struct fuse_session *session, int *fuse_fd)
{
	char path[32];

	(void)snprintf(path, sizeof(path), "/dev/fd/%d", *fuse_fd);
	if (fcntl(*fuse_fd, F_SETFL, O_NONBLOCK) < 0)
		return -errno;
	if (fuse_session_mount(session, path) < 0)
		return -EIO;
	take_fd(fuse_fd);
	return 0;
}

static int run(struct fence *fence, struct fuse_session *session, int notify_fd, int stop_fd)
{
	struct worker_pool *pool = NULL;
	int result = locks_new(&fence->locks);

	notifier_start(fence->view.notifier, notify_fd);
	if (result == 0 && (result = watcher_start(fence->watcher)) == 0 &&
	    (result = workers_start(fence->requests, session, &pool)) == 0)
		result = workers_monitor(pool, stop_fd);
	/* In this order: an invalidation may wait for a request, and that for its answer. */
	ask_stop(fence->ask);
	watcher_stop(fence->watcher);
	notifier_stop(fence->view.notifier);
	if (pool)
		workers_stop(pool);
	locks_free(take_ptr(&fence->locks));
	gate_finish_removals(fence->gate);
	return result;
}

struct fence_device fence_device_of(int fuse_fd)
{
	auto_fd int clone = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	uint32_t original = (uint32_t)fuse_fd;
	bool cloned = clone >= 0 && ioctl(clone, FUSE_DEV_IOC_CLONE, &original) == 0;

	return (struct fence_device){ fuse_fd, cloned ? take_fd(&clone) : -1 };
}

int fence_serve(struct fence *fence, struct fence_device device, int stop_fd)
{
	auto_fd int fd = device.fd;
	auto_fd int notify_fd = device.notify_fd;
	struct fuse_session *session = session_new(fence);

	if (!session)
		return -ENOMEM;
	/* The caller's applies: see call_creator(). */
	umask(0);

	int result = session_connect(session, &fd);

	if (result == 0)
		result = run(fence, session, notify_fd < 0 ? device.fd : notify_fd, stop_fd);
	fuse_session_destroy(session);
	return result;
}

static int add_parts(struct fence *fence, const char *state_dir)
{
	struct fs_view *view = &fence->view;
	int result = git_guard_new(view->host, view->workspace, state_dir, &fence->git);

	if (result < 0 || (result = clients_new(fence->ask, &fence->clients)) < 0 ||
	    (result = gate_new(view, fence->git, fence->log_reads, &fence->gate)) < 0)
		return result;
	git_guard_set_secrecy(fence->git, (struct git_secrecy){ masks_keep_secret, view->masks });
	if (view->layout == LAYOUT_MOUNT)
		git_guard_set_mount_point(fence->git, view->mount_point);
	fence->listings = listing_cache_new();
	fence->replays = replay_queue_new(view, fence->clients);
	if (!fence->listings || !fence->replays)
		return -ENOMEM;
	return view->mount_point ? watcher_new(view, fence->git, fence->replays, &fence->watcher)
				 : 0;
}

int fence_new(const struct fence_config *config, struct fence **ret, struct problem *problem)
{
	struct fence *fence = malloc(sizeof(*fence));

	if (!fence)
		return problem_set(problem, -ENOMEM, "out of memory");
	*fence = (struct fence){ .ask = config->ask,
				 .shared = config->shared,
				 .log_reads = config->log_reads };

	int result = fs_view_init(&fence->view, config, problem);

	if (result == 0 && (result = add_parts(fence, config->state_dir)) < 0)
		problem_set(problem, result, "cannot serve %s: %s", fence->view.workspace,
			    strerror(-result));
	if (result < 0)
		fence_free(fence);
	else
		*ret = fence;
	return result;
}

void fence_free(struct fence *fence)
{
	if (!fence)
		return;
	watcher_free(fence->watcher);
	replay_queue_free(fence->replays);
	if (fence->listings)
		listing_cache_clear(fence->listings);
	free(fence->listings);
	gate_free(fence->gate);
	clients_free(fence->clients);
	git_guard_free(fence->git);
	fs_view_clear(&fence->view);
	free(fence);
}

void fence_reload(struct fence *fence, struct policy *policy)
{
	if (gate_set_policy(fence->gate, policy) == 0 && fence->watcher)
		watcher_sweep(fence->watcher);
}

int fence_explain(struct fence *fence, enum explain_to audience, struct explanation *explanation)
{
	return gate_explain(fence->gate, audience, explanation);
}

int fence_attach(struct fence *fence, const struct client_config *config, struct client **ret)
{
	return clients_add(fence->clients, config, ret);
}

void fence_settle(struct fence *fence, const struct client *client, const struct settle_plan *plan)
{
	gate_settle(fence->gate, &client->config, plan);
}

void fence_detach(struct fence *fence, struct client *client)
{
	uint32_t id = client->id;

	clients_remove(fence->clients, client);
	tree_drop_client(fence->view.tree, id);
	/* An open file may outlive its client, and the answers that it was given do not. */
	view_recheck_open_files(&fence->view);
}

int fence_sync(struct fence *fence)
{
	listing_cache_clear(fence->listings);
	return fence->watcher ? watcher_sync(fence->watcher) : 0;
}

bool fence_is_asking(struct fence *fence)
{
	return clients_are_asking(fence->clients);
}

#define NAMED(opcode) [FUSE_##opcode] = #opcode

void fence_count_requests(struct fence *fence,
			  void (*each)(void *context, const char *opcode, uint64_t count),
			  void *context)
{
	static const char *const names[OPCODES] = {
		NAMED(LOOKUP),
		NAMED(FORGET),
		NAMED(GETATTR),
		NAMED(SETATTR),
		NAMED(READLINK),
		NAMED(SYMLINK),
		NAMED(MKNOD),
		NAMED(MKDIR),
		NAMED(UNLINK),
		NAMED(RMDIR),
		NAMED(RENAME),
		NAMED(LINK),
		NAMED(OPEN),
		NAMED(READ),
		NAMED(WRITE),
		NAMED(STATFS),
		NAMED(RELEASE),
		NAMED(FSYNC),
		NAMED(SETXATTR),
		NAMED(GETXATTR),
		NAMED(LISTXATTR),
		NAMED(REMOVEXATTR),
		NAMED(FLUSH),
		NAMED(FSYNCDIR),
		NAMED(GETLK),
		NAMED(SETLK),
		NAMED(SETLKW),
		NAMED(ACCESS),
		NAMED(CREATE),
		NAMED(INTERRUPT),
		NAMED(IOCTL),
		NAMED(BATCH_FORGET),
		NAMED(FALLOCATE),
		NAMED(READDIRPLUS),
		NAMED(RENAME2),
		NAMED(LSEEK),
		NAMED(COPY_FILE_RANGE),
	};
	uint64_t others = 0;

	for (size_t i = 0; i < OPCODES; i++)
		if (!names[i])
			others += fence->requests[i];
		else if (fence->requests[i] > 0)
			each(context, names[i], fence->requests[i]);
	if (others > 0)
		each(context, "OTHER", others);
}
