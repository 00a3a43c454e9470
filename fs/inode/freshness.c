#include "fs/inode/freshness.h"

#include <sys/inotify.h>
#include <time.h>

#include "fs/inode/handle.h"
#include "fs/inode/node.h"
#include "fs/inode/quota.h"
#include "policy/util/deadline.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* IN_CLOSE_WRITE stands in for writes through a mapping, which raise no event. */
#define EVENTS                                                                                     \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_ONLYDIR |   \
	 IN_EXCL_UNLINK)

/* Timestamps tick coarsely, so a file this young could change again without showing it. */
#define YOUNG_NS 20000000

/* A write through a mapping moves no time while its page is dirty, which ends within this. */
#define DIRTY_SECONDS 60

void tree_start_watching(struct node_tree *tree)
{
	if (!quota_take(QUOTA_INSTANCES))
		return;
	tree->inotify_fd = fd_result(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
	quota_give_back(QUOTA_INSTANCES, tree->inotify_fd < 0);
}

int tree_inotify_fd(const struct node_tree *tree)
{
	return tree->inotify_fd;
}

void tree_stop_watching(struct node_tree *tree)
{
	quota_give_back(QUOTA_INSTANCES, tree->inotify_fd >= 0);
	quota_give_back(QUOTA_WATCHES, tree->watches);
	fd_close_scope(&tree->inotify_fd);
}

void node_watch(struct node_tree *tree, struct node *node, int dir_fd)
{
	if (tree->inotify_fd < 0 || !quota_take(QUOTA_WATCHES))
		return;
	node->watch = inotify_add_watch(tree->inotify_fd, fd_path(dir_fd).text, EVENTS);
	if (node->watch < 0) {
		quota_give_back(QUOTA_WATCHES, 1);
		return;
	}
	tree->watches++;
	table_add(&tree->by_watch, &node->by_watch, (uint64_t)node->watch);
}

void node_unwatch(struct node_tree *tree, struct node *node)
{
	if (node->watch < 0)
		return;
	table_remove(&tree->by_watch, &node->by_watch);
	/* Two nodes of one directory share a watch. */
	if (!table_find(&tree->by_watch, (uint64_t)node->watch, NULL))
		inotify_rm_watch(tree->inotify_fd, node->watch);
	tree->watches--;
	quota_give_back(QUOTA_WATCHES, 1);
	node->watch = -1;
	node->events++;
}

void node_recheck_until(struct node_tree *tree, struct node *node, int64_t deadline)
{
	if (!node->recheck_until)
		table_add(&tree->unwatched, &node->unwatched, text_hash("", (uintptr_t)node));
	if (node->recheck_until < deadline)
		node->recheck_until = deadline;
}

/* The kernel's timeout starts only when it takes the reply, so as much again is allowed. */
void node_note_reply(struct node_tree *tree, struct node *node, nlink_t names)
{
	bool covered = node->parent && node->parent->watch >= 0 &&
		       (S_ISDIR(node->type) ? node->watch >= 0 : names == 1);

	if (node->parent && (node->marks & MARK_ANCHORED))
		node_recheck_until(tree, node, DEADLINE_NEVER);
	else if (!covered)
		node_recheck_until(tree, node, deadline_now() + UNWATCHED_MS + UNWATCHED_MS);
}

void tree_note_content(struct node_tree *tree, struct node *node)
{
	TREE_LOCKED(tree);
	node->drops_content = true;
	node_recheck_until(tree, node, 1);
}

int tree_take_unwatched(struct node_tree *tree, struct node_list *ret,
			struct node_list *ret_contents)
{
	auto_nodes struct node_list all = { .tree = tree };
	int64_t now = deadline_now();

	TREE_LOCKED(tree);
	ret->tree = ret_contents->tree = tree;
	for (struct table_link *link = NULL; (link = table_next(&tree->unwatched, link));)
		if (node_list_add(&all, TABLE_MEMBER(link, struct node, unwatched)) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < all.count; i++) {
		struct node *node = all.nodes[i];

		if (node->drops_content && node_list_add(ret_contents, node) < 0)
			return -ENOMEM;
		node->drops_content = false;
		if (node->recheck_until < now || !node->attached) {
			table_remove(&tree->unwatched, &node->unwatched);
			node->recheck_until = 0;
		} else if (node_list_add(ret, node) < 0) {
			return -ENOMEM;
		}
	}
	return 0;
}

bool tree_lost_anchor(struct node_tree *tree)
{
	TREE_LOCKED(tree);
	return tree->lost_anchor;
}

int tree_take_event(struct node_tree *tree, int watch, struct node_list *ret)
{
	struct table_link *link = NULL;

	TREE_LOCKED(tree);
	ret->tree = tree;
	while ((link = table_find(&tree->by_watch, (uint64_t)watch, link))) {
		struct node *dir = TABLE_MEMBER(link, struct node, by_watch);

		dir->events++;
		if (node_list_add(ret, dir) < 0)
			return -ENOMEM;
	}
	return 0;
}

void tree_count_event(struct node_tree *tree, struct node *dir)
{
	TREE_LOCKED(tree);
	dir->events++;
}

void tree_count_sync(struct node_tree *tree)
{
	TREE_LOCKED(tree);
	tree->syncs++;
}

void tree_lose_directory(struct node_tree *tree, struct node *dir)
{
	TREE_LOCKED(tree);
	node_unwatch(tree, dir);
	node_reconcile(tree, dir, NULL);
}

struct watch_state tree_watch_state(struct node_tree *tree, const struct node *dir)
{
	TREE_LOCKED(tree);
	return (struct watch_state){ .watched = dir->watch >= 0,
				     .events = dir->events + tree->syncs };
}

unsigned tree_count_lookup(struct node_tree *tree, struct node *dir)
{
	TREE_LOCKED(tree);
	return dir->names_looked_up < UINT8_MAX ? ++dir->names_looked_up : 0;
}

static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

/* Never 0. */
static uint64_t stamp_of(const struct stat *st)
{
	const uint64_t parts[] = {
		st->st_ino,
		(uint64_t)st->st_size,
		(uint64_t)nanoseconds(st->st_mtim),
		(uint64_t)nanoseconds(st->st_ctim),
		(uint64_t)st->st_mode << 32 | st->st_nlink,
		(uint64_t)st->st_uid << 32 | st->st_gid,
	};
	uint64_t stamp = 0;

	for (size_t i = 0; i < LENGTH(parts); i++) {
		stamp = (stamp ^ parts[i]) * 0x9e3779b97f4a7c15;
		stamp ^= stamp >> 32;
	}
	return stamp | 1;
}

void tree_note_write(struct node_tree *tree, struct node *node)
{
	TREE_LOCKED(tree);
	node->written = true;
}

/* Whether the kernel may hold valid ones. While the file is open a write may not have ended. */
static bool has_attributes(const struct node *node)
{
	return node->sent_stamp != 0 && (!node->written || node->handles);
}

void tree_note_attributes(struct node_tree *tree, struct node *node, const struct stat *st,
			  enum attr_source source)
{
	uint64_t stamp = stamp_of(st);

	TREE_LOCKED(tree);
	node->sent_by_change =
		source == ATTR_FROM_CHANGE || (node->sent_by_change && node->sent_stamp == stamp);
	/* That reply may still be on its way when an open finds the same state. */
	if (source == ATTR_FROM_STAT && has_attributes(node) && node->sent_stamp != stamp)
		node->resent = true;
	node->written = false;
	node->sent_stamp = stamp;
	node_note_reply(tree, node, st->st_nlink);
}

bool tree_is_cached(struct node_tree *tree, const struct node *dir, const char *name,
		    struct inode_id inode)
{
	TREE_LOCKED(tree);
	const struct node *node = node_find(tree, dir, name, SLOT_FIRST);

	return node && node->kind == NODE_REAL && S_ISREG(node->type) &&
	       inode_same(node->inode, inode) && node->lookups > 0 && !node->recheck_until &&
	       (!node->dropped_stamp || node->dropped_stamp == node->sent_stamp);
}

bool tree_is_own_state(struct node_tree *tree, const struct node *node, const struct stat *st)
{
	TREE_LOCKED(tree);
	return node->sent_by_change && node->sent_stamp == stamp_of(st);
}

bool tree_claim_drop(struct node_tree *tree, struct node *node, const struct stat *st)
{
	uint64_t stamp = stamp_of(st);

	TREE_LOCKED(tree);
	bool first = node->dropped_stamp != stamp;

	node->dropped_stamp = stamp;
	return first;
}

static bool is_young(const struct stat *st)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	/* A filesystem that keeps whole seconds, or pairs of them, ticks that much slower. */
	if (st->st_ctim.tv_nsec == 0)
		return now.tv_sec - st->st_ctim.tv_sec <= 2;
	return nanoseconds(now) - YOUNG_NS < nanoseconds(st->st_ctim);
}

bool tree_is_open_once(struct node_tree *tree, const struct node *node)
{
	TREE_LOCKED(tree);
	return !node->opened_twice;
}

struct freshness tree_revalidate(struct node_tree *tree, struct node *node, const struct stat *st)
{
	uint64_t stamp = stamp_of(st);
	bool young = is_young(st);
	bool may_be_dirty = time(NULL) - st->st_ctim.tv_sec < DIRTY_SECONDS;

	TREE_LOCKED(tree);
	bool synced_since = node->data_sync && node->data_sync != tree->syncs;
	struct freshness freshness = {
		.attributes = node->sent_stamp == stamp && !node->resent,
		.content = node->data_stamp == stamp && !synced_since,
		.replaceable = !node->opened_twice && !young,
	};

	node->resent = false;
	node->data_stamp = young ? 0 : stamp;
	node->data_sync = may_be_dirty ? tree->syncs : 0;
	return freshness;
}
