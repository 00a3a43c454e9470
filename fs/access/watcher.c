#include "fs/access/watcher.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "fs/access/event_batch.h"
#include "fs/access/replay_queue.h"
#include "fs/git/guard.h"
#include "fs/inode/freshness.h"
#include "policy/util/deadline.h"
#include "policy/util/fd.h"
#include "policy/util/list.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* Reports gather this long after a batch. A burst, mostly of our own making, then costs little. */
#define PAUSE_MS 10

/* While replays wait, the launchers are reminded this often. */
#define REMIND_MS 200

/* A sync that takes longer than this costs more than a new view. */
#define SYNC_MS 2000

/* Beyond this many changes in the store, every node is looked at again. */
#define ANNOUNCED_MAX 4096

struct watcher {
	struct fs_view *view;
	struct git_guard *git;
	struct replay_queue *replays;
	time_t complete_at; /* all reports before this time have been read */
	time_t missed_at;   /* or 0: from when on some were not replayed */
	int inotify_fd;     /* the tree's; negative if there is none */
	pthread_t thread;
	int wake_fd;
	atomic_bool stopped;
	atomic_bool sweep_wanted;
	FILE *mount_table;
	uint64_t mounts_hash;
	int lost; /* why some change could not be followed, or 0 */

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t synced;
	bool started;
	_Atomic uint64_t syncs_wanted, syncs_done;
	int sync_result;
	struct list announced; /* paths at which the store of held changes has changed */
	struct held_listener listener;
};

static bool shows_the_same(const struct node *node, const struct name_info *info)
{
	const char *text = node_text(node);

	return node_kind(node) == info->kind &&
	       (!text || (info->text && strcmp(text, info->text) == 0));
}

static void recheck_present(struct fs_view *view, struct node *node, const struct name_info *info)
{
	const struct stat *st = shows_the_same(node, info) ? &info->st : NULL;

	/* A file without links is just losing this name, and a report of that will follow. */
	if (view_reconcile(view, node, st) > MATCH_ADOPTED || info->st.st_nlink == 0 ||
	    tree_is_own_state(view->tree, node, &info->st) ||
	    !tree_claim_drop(view->tree, node, &info->st))
		return;
	/* If the lookup's reply is still on its way, only the name's lock waits for it. */
	if (!notifier_drop_attributes(view->notifier, node))
		notifier_expire(view->notifier, node);
}

/*
 * The node was taken before the name was probed, so one that a request has made since is left
 * alone. A name that still shows the same file stays: a process may stand in it.
 */
static void recheck(struct fs_view *view, struct node *node, int probed,
		    const struct name_info *info)
{
	enum node_kind kind = node_kind(node);

	if (kind == NODE_ABSENT) {
		if (probed != -ENOENT && tree_reconcile(view->tree, node, NULL) == MATCH_LOST)
			notifier_expire(view->notifier, node);
	} else if (kind != NODE_REAL && kind != NODE_BARE) {
		return; /* the kernel keeps nothing of these */
	} else if (probed == 0) {
		recheck_present(view, node, info);
	} else if (probed == -ENOENT || probed == -ESTALE) {
		view_reconcile(view, node, NULL);
		notifier_drop_attributes(view->notifier, node);
	} else {
		notifier_expire(view->notifier, node);
	}
}

/* A new hard link, for one, changes the link count of the other names. */
static void recheck_other_names(struct fs_view *view, const struct stat *st)
{
	auto_nodes struct node_list nodes = { 0 };

	tree_nodes_of(view->tree, inode_of(st), &nodes);
	for (size_t i = 0; i < nodes.count; i++)
		if (tree_claim_drop(view->tree, nodes.nodes[i], st))
			notifier_drop_attributes(view->notifier, nodes.nodes[i]);
}

static int recheck_name(struct fs_view *view, struct node *dir_node, const char *name)
{
	auto_nodes struct node_list nodes = { 0 };
	auto_location struct location dir = { 0 };
	auto_location struct location at = { 0 };
	auto_name_info struct name_info info = NO_NAME_INFO;

	if (tree_nodes_named(view->tree, dir_node, name, &nodes) < 0 ||
	    tree_locate(view->tree, dir_node, &dir) < 0)
		return -ENOMEM;
	if (dir.gone)
		return 0;

	int probed = location_child(&dir, name, &at);
	auto_mutex held = mutex_hold(&view->dropping);

	if (probed == 0)
		probed = view_probe(view, NULL, &dir, &at, &info);
	for (size_t i = 0; i < nodes.count; i++)
		recheck(view, nodes.nodes[i], probed, &info);
	if (probed == 0 && has_other_names(&info.st))
		recheck_other_names(view, &info.st);
	return 0;
}

/* A report spells a name one way, and the kernel may have cached it in others. */
static int recheck_spellings(struct fs_view *view, struct node *dir, const char *name)
{
	auto_nodes struct node_list others = { 0 };
	int result = tree_other_spellings(view->tree, dir, name, &others);

	for (size_t i = 0; result == 0 && i < others.count; i++) {
		struct node *parent = NULL;
		auto_free char *spelling = tree_entry_of(view->tree, others.nodes[i], &parent);

		result = spelling ? recheck_name(view, dir, spelling) : -ENOMEM;
	}
	return result < 0 ? result : recheck_name(view, dir, name);
}

static void recheck_node(struct watcher *watcher, struct node *node)
{
	struct fs_view *view = watcher->view;
	auto_rwlock held = rwlock_share(&view->paths);
	struct node *parent = NULL;
	auto_free char *name = tree_entry_of(view->tree, node, &parent);

	if (!parent || node == tree_root(view->tree))
		notifier_drop_attributes(view->notifier, node);
	else if (!name || recheck_name(view, parent, name) < 0)
		watcher->lost = -ENOMEM;
}

static void miss_reports(struct watcher *watcher)
{
	if (!watcher->missed_at)
		watcher->missed_at = watcher->complete_at - 1;
}

/* Before a sweep, which takes the names of the files that are gone. */
static void review(struct watcher *watcher)
{
	struct fs_view *view = watcher->view;
	auto_nodes struct node_list nodes = { 0 };

	if (!watcher->missed_at || !replay_queue_has_room(watcher->replays) ||
	    tree_all_nodes(view->tree, &nodes) < 0)
		return;
	for (size_t i = 0; i < nodes.count && !watcher->stopped; i++) {
		auto_rwlock held = rwlock_share(&view->paths);

		replay_queue_review(watcher->replays, nodes.nodes[i], watcher->missed_at);
	}
	watcher->missed_at = 0;
}

static void sweep_node(struct watcher *watcher, struct node *node)
{
	struct fs_view *view = watcher->view;
	auto_location struct location at = { 0 };

	recheck_node(watcher, node);
	if (S_ISDIR(node_type(node)))
		notifier_drop_listing(view->notifier, node);
	else if (node_kind(node) != NODE_ABSENT && tree_locate(view->tree, node, &at) == 0 &&
		 location_verdict(&at, OP_READ) != VERDICT_ALLOW)
		notifier_drop_content(view->notifier, node);
}

static void sweep(struct watcher *watcher)
{
	auto_nodes struct node_list nodes = { 0 };

	review(watcher);
	tree_count_sync(watcher->view->tree);
	if (tree_all_nodes(watcher->view->tree, &nodes) < 0) {
		watcher->lost = -ENOMEM;
		watcher_sweep(watcher);
	}
	for (size_t i = 0; i < nodes.count && !watcher->stopped; i++)
		sweep_node(watcher, nodes.nodes[i]);
}

static void take_event(struct watcher *watcher, const struct inotify_event *event,
		       struct event_news news)
{
	struct fs_view *view = watcher->view;
	auto_rwlock held = rwlock_share(&view->paths);
	auto_nodes struct node_list dirs = { 0 };

	if (tree_take_event(view->tree, event->wd, &dirs) < 0)
		watcher->lost = -ENOMEM;
	for (size_t i = 0; i < dirs.count; i++) {
		struct node *dir = dirs.nodes[i];

		if (news.of_change && !replay_queue_report(watcher->replays, dir, event))
			miss_reports(watcher);
		if (event->mask & IN_IGNORED) {
			tree_lose_directory(view->tree, dir);
			notifier_expire(view->notifier, dir);
		}
		if (event->len == 0)
			notifier_drop_attributes(view->notifier, dir);
		else if (news.of_name && recheck_spellings(view, dir, event->name) < 0)
			watcher->lost = -ENOMEM;
		if (news.of_listing)
			notifier_drop_listing(view->notifier, dir);
	}
}

/* Returns how many bytes of events it took. */
static int read_batch(struct watcher *watcher)
{
	struct event_batch batch;
	struct event_news news;
	time_t now = time(NULL);
	int size = event_batch_read(watcher->inotify_fd, &batch);

	for (const struct inotify_event *event; (event = event_batch_next(&batch, &news));) {
		/* A request may have found the move first, and taken the name from its node. */
		if (event->mask & (IN_MOVED_FROM | IN_Q_OVERFLOW))
			view_recheck_open_files(watcher->view);
		if (event->mask & IN_Q_OVERFLOW) {
			miss_reports(watcher);
			watcher_sweep(watcher);
		} else {
			take_event(watcher, event, news);
		}
	}
	if (size > 0 && size < EVENT_BATCH_BYTES / 2)
		watcher->complete_at = now;
	return size;
}

static void on_announced(void *context, const char *path)
{
	struct watcher *watcher = context;
	auto_mutex held = mutex_hold(&watcher->lock);

	if (watcher->announced.count >= ANNOUNCED_MAX || list_append(&watcher->announced, path) < 0)
		watcher->sweep_wanted = true;
	eventfd_write(watcher->wake_fd, 1);
}

static bool is_writing(void *context, const struct stat *file)
{
	return handle_any_writing(((struct watcher *)context)->view->tree, inode_of(file));
}

static void take_announced(struct watcher *watcher)
{
	struct fs_view *view = watcher->view;

	pthread_mutex_lock(&watcher->lock);

	auto_list struct list paths = watcher->announced;

	watcher->announced = (struct list){ 0 };
	pthread_mutex_unlock(&watcher->lock);
	for (size_t i = 0; i < paths.count; i++) {
		auto_rwlock held = rwlock_share(&view->paths);
		auto_free char *parent = path_parent(paths.items[i]);
		auto_nodes struct node_list dir = { 0 };

		if (!parent || tree_nodes_at(view->tree, parent, &dir) < 0)
			watcher->lost = -ENOMEM;
		if (dir.count == 0 || !S_ISDIR(node_type(dir.nodes[0])))
			continue;
		tree_count_event(view->tree, dir.nodes[0]);
		if (recheck_name(view, dir.nodes[0], path_name(paths.items[i])) < 0)
			watcher->lost = -ENOMEM;
		notifier_drop_listing(view->notifier, dir.nodes[0]);
	}
}

/* The mount point is a line's fifth field. One that holds an escape is taken to matter. */
static bool mount_matters(struct fs_view *view, const char *line)
{
	for (int field = 0; field < 4; field++)
		line += strcspn(line, " ") + (strchr(line, ' ') != NULL);

	auto_free char *path = strndup(line, strcspn(line, " "));
	auto_rwlock held = rwlock_share(&view->paths);
	auto_cursor struct cursor *cursor =
		path && *path == '/' ? cursor_at(view->policy, path) : NULL;

	return !cursor || strchr(path, '\\') || cursor_zone(cursor) != ZONE_ABSENT;
}

/* Of the mounts in the view. Others come and go, those of other views among them. */
static uint64_t hash_mounts(struct watcher *watcher)
{
	auto_free char *line = NULL;
	size_t room = 0;
	uint64_t hash = 0;

	rewind(watcher->mount_table);
	while (getline(&line, &room, watcher->mount_table) > 0)
		if (mount_matters(watcher->view, line))
			hash = text_hash(line, hash);
	if (!feof(watcher->mount_table))
		watcher->lost = -EIO;
	return hash;
}

static bool mounts_changed(struct watcher *watcher)
{
	struct pollfd table = { .fd = fileno(watcher->mount_table), .events = POLLPRI };
	uint64_t before = watcher->mounts_hash;

	if (poll(&table, 1, 0) != 0)
		watcher->mounts_hash = hash_mounts(watcher);
	return watcher->mounts_hash != before;
}

static int recheck_unwatched(struct watcher *watcher)
{
	struct fs_view *view = watcher->view;
	auto_nodes struct node_list nodes = { 0 };
	auto_nodes struct node_list contents = { 0 };
	int result = tree_take_unwatched(view->tree, &nodes, &contents);

	for (size_t i = 0; i < nodes.count; i++)
		recheck_node(watcher, nodes.nodes[i]);
	for (size_t i = 0; i < contents.count; i++)
		notifier_drop_content(view->notifier, contents.nodes[i]);
	return result;
}

/* Only the events that are queued now are waited for: another run may never stop making more. */
static int catch_up(struct watcher *watcher)
{
	struct fs_view *view = watcher->view;
	int queued = 0;

	tree_count_sync(view->tree);
	if (watcher->inotify_fd >= 0 && ioctl(watcher->inotify_fd, FIONREAD, &queued) < 0)
		return -errno;
	for (int size = 1; queued > 0 && size > 0; queued -= size)
		size = read_batch(watcher);
	take_announced(watcher);

	bool remounted = mounts_changed(watcher);

	if (atomic_exchange(&watcher->sweep_wanted, false) || remounted)
		sweep(watcher);

	int result = recheck_unwatched(watcher);

	if (result < 0 || (result = watcher->lost) < 0)
		return watcher->lost = result;
	if (tree_lost_anchor(view->tree) || !backing_is_in_place(view->backing))
		return -ESTALE;
	return git_guard_refresh(watcher->git);
}

static void serve_syncs(struct watcher *watcher)
{
	uint64_t wanted = watcher->syncs_wanted;

	if (wanted == watcher->syncs_done)
		return;

	int result = catch_up(watcher);

	pthread_mutex_lock(&watcher->lock);
	watcher->syncs_done = wanted;
	watcher->sync_result = result;
	pthread_mutex_unlock(&watcher->lock);
	pthread_cond_broadcast(&watcher->synced);
}

static void *watch(void *context)
{
	struct watcher *watcher = context;
	struct pollfd fds[] = {
		{ .fd = watcher->wake_fd, .events = POLLIN },
		{ .fd = watcher->inotify_fd, .events = POLLIN },
	};
	eventfd_t wakes;
	bool replays_wait = false;

	while (!watcher->stopped) {
		poll(fds, LENGTH(fds), replays_wait ? REMIND_MS : -1);
		eventfd_read(watcher->wake_fd, &wakes);
		serve_syncs(watcher);
		take_announced(watcher);

		int size = fds[1].revents ? read_batch(watcher) : 0;

		if (atomic_exchange(&watcher->sweep_wanted, false))
			sweep(watcher);
		if (size < EVENT_BATCH_BYTES / 2 && !watcher->stopped)
			poll(fds, 1, PAUSE_MS);
		review(watcher);
		replays_wait = replay_queue_dispatch(watcher->replays);
	}
	return NULL;
}

int watcher_new(struct fs_view *view, struct git_guard *git, struct replay_queue *replays,
		struct watcher **ret)
{
	struct watcher *watcher = malloc(sizeof(*watcher));

	if (!watcher)
		return -ENOMEM;
	*watcher = (struct watcher){
		.view = view,
		.git = git,
		.replays = replays,
		.complete_at = time(NULL),
		.inotify_fd = tree_inotify_fd(view->tree),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.mount_table = fopen("/proc/self/mountinfo", "re"),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.synced = PTHREAD_COND_INITIALIZER,
	};
	if (watcher->wake_fd < 0 || !watcher->mount_table) {
		int result = -errno;

		watcher_free(watcher);
		return result;
	}
	watcher->mounts_hash = hash_mounts(watcher);
	watcher->listener = (struct held_listener){ NULL, on_announced, is_writing, watcher };
	if (view->held)
		held_listen(view->held, &watcher->listener);
	*ret = watcher;
	return 0;
}

int watcher_start(struct watcher *watcher)
{
	auto_mutex held = mutex_hold(&watcher->lock);
	int error = pthread_create(&watcher->thread, NULL, watch, watcher);

	watcher->started = error == 0;
	return -error;
}

void watcher_stop(struct watcher *watcher)
{
	pthread_mutex_lock(&watcher->lock);
	watcher->stopped = true;
	pthread_cond_broadcast(&watcher->synced);
	pthread_mutex_unlock(&watcher->lock);
	eventfd_write(watcher->wake_fd, 1);
	if (watcher->started)
		pthread_join(watcher->thread, NULL);
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	if (watcher->view->held)
		held_unlisten(watcher->view->held, &watcher->listener);
	list_clear(&watcher->announced);
	fd_close_scope(&watcher->wake_fd);
	if (watcher->mount_table)
		(void)fclose(watcher->mount_table);
	free(watcher);
}

/* Before the thread has started no request has been served, so the kernel has nothing. */
static int await_catch_up(struct watcher *watcher, int64_t deadline)
{
	auto_mutex held = mutex_hold(&watcher->lock);
	uint64_t mine = ++watcher->syncs_wanted;

	eventfd_write(watcher->wake_fd, 1);
	while (watcher->started && !watcher->stopped && watcher->syncs_done < mine) {
		if (deadline_now() >= deadline)
			return -ETIMEDOUT;
		deadline_wait(&watcher->synced, &watcher->lock, deadline);
	}
	return watcher->stopped ? -ENOTCONN : watcher->sync_result;
}

int watcher_sync(struct watcher *watcher)
{
	int64_t deadline = deadline_now() + SYNC_MS;
	int result = await_catch_up(watcher, deadline);

	return result < 0 ? result : notifier_flush(watcher->view->notifier, deadline);
}

void watcher_sweep(struct watcher *watcher)
{
	watcher->sweep_wanted = true;
	eventfd_write(watcher->wake_fd, 1);
}
