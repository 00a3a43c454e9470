/* READDIRPLUS and FSYNCDIR. Directories are never opened: that saves two requests for each. */
#include "fs/fuse/call.h"

#include "policy/util/path.h"
#include "policy/util/text.h"

/*
 * An entry's position is a hash of its name, so it holds while others come and go, on any backing
 * filesystem, and a reader needs no state in the daemon. Those below are "." and "..".
 */
#define LISTING_FIRST 3
#define LISTING_END INT64_MAX

/* More readers than this, each in the middle of a directory, are served more slowly. */
#define CACHED_LISTINGS 16

struct dir_entry {
	off_t position;
	ino_t inode;
	mode_t type;
	char *name;
};

struct dir_listing {
	const struct node *dir;
	struct dir_entry *entries; /* by position */
	size_t count;
};

struct listing_cache {
	pthread_mutex_t lock;
	struct dir_listing *slots[CACHED_LISTINGS];
	size_t next;
};

struct listing_cache *listing_cache_new(void)
{
	struct listing_cache *listings = calloc(1, sizeof(*listings));

	if (listings)
		pthread_mutex_init(&listings->lock, NULL);
	return listings;
}

static void listing_free(struct dir_listing *listing)
{
	if (!listing)
		return;
	for (size_t i = 0; i < listing->count; i++)
		free(listing->entries[i].name);
	free(listing->entries);
	free(listing);
}

void listing_cache_clear(struct listing_cache *listings)
{
	auto_mutex held = mutex_hold(&listings->lock);

	for (size_t i = 0; i < CACHED_LISTINGS; i++)
		listing_free(take_ptr(&listings->slots[i]));
}

static int add_entry(void *context, const char *name, mode_t type, ino_t inode)
{
	struct dir_listing *listing = context;

	/* The room doubles whenever the count is a power of two. */
	if ((listing->count & (listing->count - 1)) == 0) {
		struct dir_entry *entries =
			reallocarray(listing->entries, 2 * listing->count + 1, sizeof(*entries));

		if (!entries)
			return -ENOMEM;
		listing->entries = entries;
	}

	char *copy = strdup(name);

	if (!copy)
		return -ENOMEM;
	listing->entries[listing->count++] = (struct dir_entry){
		.position = (off_t)(text_hash(name, 0) >> 2) + LISTING_FIRST,
		.inode = inode,
		.type = type,
		.name = copy,
	};
	return 0;
}

static int add_way_to(struct dir_listing *listing, const char *dir, const char *path)
{
	const char *below = path_below(path, dir);

	if (!below || !*below)
		return 0;

	auto_free char *name = strndup(below, strcspn(below, "/"));

	for (size_t i = 0; name && i < listing->count; i++)
		if (strcmp(listing->entries[i].name, name) == 0)
			return 0;
	return name ? add_entry(listing, name, 0, 1) : -ENOMEM;
}

/* The rules say what a bridge holds. The daemon itself may not read it. */
static int list_bridge(const struct fs_view *view, const char *dir, struct dir_listing *listing)
{
	const struct exposure *exposures = NULL;
	size_t count = policy_exposures(view->policy, &exposures);
	int result = add_way_to(listing, dir, view->workspace);

	for (size_t i = 0; i < count && result == 0; i++)
		result = add_way_to(listing, dir, exposures[i].path);
	return result;
}

static int by_position(const void *a, const void *b)
{
	off_t left = ((const struct dir_entry *)a)->position;
	off_t right = ((const struct dir_entry *)b)->position;

	return (left > right) - (left < right);
}

static int read_listing(const struct fs_view *view, const struct location *dir,
			struct dir_listing *listing)
{
	if (node_kind(dir->node) == NODE_BARE)
		return 0;

	int result = cursor_zone(dir->cursor) == ZONE_BRIDGE
			     ? list_bridge(view, dir->path, listing)
			     : backing_list(view->backing, dir->path, add_entry, listing);

	if (listing->count > 1)
		qsort(listing->entries, listing->count, sizeof(*listing->entries), by_position);
	return result;
}

static struct dir_listing *take_cached(struct listing_cache *listings, const struct node *dir)
{
	struct dir_listing *listing = NULL;
	auto_mutex held = mutex_hold(&listings->lock);

	for (size_t i = 0; i < CACHED_LISTINGS && !listing; i++)
		if (listings->slots[i] && listings->slots[i]->dir == dir)
			listing = take_ptr(&listings->slots[i]);
	return listing;
}

/* The caller owns *ret. A reader at the start always gets a new listing. */
static int listing_take(struct fence *fence, const struct location *dir, off_t after,
			struct dir_listing **ret)
{
	struct dir_listing *listing = take_cached(fence->listings, dir->node);

	if (!listing || after < LISTING_FIRST) {
		listing_free(listing);
		listing = calloc(1, sizeof(*listing));

		int result = listing ? read_listing(&fence->view, dir, listing) : -ENOMEM;

		if (result < 0) {
			listing_free(listing);
			return result;
		}
		listing->dir = dir->node;
	}
	*ret = listing;
	return 0;
}

static void listing_put_back(struct listing_cache *listings, struct dir_listing *listing)
{
	pthread_mutex_lock(&listings->lock);
	for (size_t i = 0; i < CACHED_LISTINGS; i++) {
		listings->next = (listings->next + 1) % CACHED_LISTINGS;
		if (!listings->slots[listings->next])
			break;
	}

	struct dir_listing *evicted = listings->slots[listings->next];

	listings->slots[listings->next] = listing;
	pthread_mutex_unlock(&listings->lock);
	listing_free(evicted);
}

/* The index of the first entry beyond a position. */
static size_t listing_seek(const struct dir_listing *listing, off_t after)
{
	size_t low = 0;
	size_t high = listing->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (listing->entries[middle].position <= after)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* One reply in the making. */
struct readdir_page {
	struct call *call;
	struct location dir;
	int dir_fd;
	struct stat dir_st;
	char *buffer;
	size_t used;
	struct node **nodes; /* whose lookups the reply counts */
	size_t node_count;
};

static void page_clear(struct readdir_page *page)
{
	location_clear(&page->dir);
	fd_close_scope(&page->dir_fd);
	free(page->buffer);
	free(page->nodes);
}

static size_t size_of(const struct readdir_page *page, const char *name)
{
	return fuse_add_direntry_plus(page->call->req, NULL, 0, name, NULL, 0);
}

static bool has_room(const struct readdir_page *page, const char *name)
{
	return size_of(page, name) <= page->call->size - page->used;
}

static void add(struct readdir_page *page, const char *name, const struct entry_reply *entry,
		off_t position)
{
	const struct fuse_entry_param param = call_entry_param(page->call, entry);

	page->used += fuse_add_direntry_plus(page->call->req, page->buffer + page->used,
					     page->call->size - page->used, name, &param, position);
	if (entry->node)
		page->nodes[page->node_count++] = entry->node;
}

static int look(const struct readdir_page *page, const struct location *at, const char *name,
		struct name_info *info)
{
	const struct fs_view *view = page->call->view;

	if (!page->dir.watched || mask_kind_of(name) || held_concerns(view->held, at->path))
		return view_probe(view, NULL, &page->dir, at, info);

	int result = backing_stat_in(view->backing, page->dir_fd, &page->dir_st, name, &info->st);

	return view_interpret(view, NULL, &page->dir, at, result, info);
}

static void set_inode(struct entry_reply *entry, struct inode_id inode)
{
	entry->attributes.st_dev = inode.device;
	entry->attributes.st_ino = inode.number;
}

/*
 * Gives -ENOENT for a name that is not listed. An entry without a node has only its name, number
 * and type listed, and is looked up by whoever wants more.
 */
static int describe(const struct readdir_page *page, const struct dir_entry *listed,
		    struct entry_reply *ret)
{
	struct fs_view *view = page->call->view;
	auto_location struct location at = { 0 };
	auto_name_info struct name_info info = NO_NAME_INFO;
	int result = location_child(&page->dir, listed->name, &at);

	if (result < 0)
		return result;
	if (view_is_external(view, page->dir.node, listed->name) ||
	    view_admits(&page->dir, &at, listed->type ? listed->type : S_IFDIR) < 0)
		return -ENOENT;
	*ret = (struct entry_reply){ .attributes = { .st_dev = page->dir_st.st_dev,
						     .st_ino = listed->inode } };
	if (view->layout == LAYOUT_MOUNT && strcmp(at.path, view->workspace) == 0)
		return 0;
	if (tree_is_cached(view->tree, page->dir.node, listed->name, inode_of(&ret->attributes))) {
		ret->attributes.st_mode = S_IFREG;
		return 0;
	}
	result = look(page, &at, listed->name, &info);
	if (result == -ENOENT)
		return result;
	if (result == 0)
		set_inode(ret, inode_of(&info.st));
	/* What such a link is depends on who asks, and the kernel keeps one listing for all. */
	if (info.kind == NODE_STUB || info.kind == NODE_JUDGED_LINK)
		return 0;
	if (result < 0 || view_enter(view, &page->dir, &at, &info, ret) < 0)
		ret->attributes.st_mode = S_ISLNK(listed->type) ? 0 : listed->type;
	return 0;
}

static struct inode_id parent_inode(const struct readdir_page *page)
{
	struct fs_view *view = page->call->view;
	auto_location struct location at = { 0 };
	struct node *parent = NULL;

	free(tree_entry_of(view->tree, page->dir.node, &parent));
	if (!parent || page->dir.node == tree_root(view->tree) ||
	    tree_locate(view->tree, parent, &at) < 0 || at.inode.number == 0)
		return inode_of(&page->dir_st);
	return at.inode;
}

static void add_dots(struct readdir_page *page)
{
	struct entry_reply entry = { .attributes.st_mode = S_IFDIR };

	set_inode(&entry, inode_of(&page->dir_st));
	if (page->call->offset < 1 && has_room(page, "."))
		add(page, ".", &entry, 1);
	if (page->call->offset < 2 && has_room(page, "..")) {
		set_inode(&entry, parent_inode(page));
		add(page, "..", &entry, 2);
	}
}

static int add_listing(struct readdir_page *page)
{
	struct dir_listing *listing = NULL;
	int result = listing_take(page->call->fence, &page->dir, page->call->offset, &listing);

	if (result < 0)
		return view_is_moved(result) ? -ESTALE : result;
	add_dots(page);

	size_t i = listing_seek(listing, page->call->offset);

	for (; i < listing->count && has_room(page, listing->entries[i].name); i++) {
		const struct dir_entry *listed = &listing->entries[i];
		struct entry_reply entry = { 0 };

		result = describe(page, listed, &entry);
		if (result == 0)
			add(page, listed->name, &entry,
			    i + 1 < listing->count ? listed->position : LISTING_END);
		else if (result != -ENOENT)
			break;
	}
	if (i < listing->count)
		listing_put_back(page->call->fence->listings, listing);
	else
		listing_free(listing);
	return result == -ENOENT || page->used > 0 ? 0 : result;
}

static int may_list(struct call *call, const struct location *dir)
{
	if (location_verdict(dir, OP_READ) == VERDICT_HIDE && cursor_crossable(dir->cursor))
		return 0;
	if (location_verdict(dir, OP_READ) != VERDICT_ALLOW &&
	    clients_is_launcher(call->fence->clients, call->requester.caller.pid))
		return -EACCES;
	return gate_read(call->fence->gate, &call->requester, dir);
}

static int fill(struct call *call, struct readdir_page *page)
{
	auto_rwlock held = rwlock_share(&call->view->paths);
	int result = tree_locate(call->view->tree, call->node, &page->dir);

	if (result < 0 || (result = may_list(call, &page->dir)) < 0)
		return result;
	page->dir_fd = view_pin_named(call->view, &page->dir, &page->dir_st);
	/* This is how getdents(2) says that a directory has been removed. */
	if (page->dir_fd < 0 && page->dir_fd != -ENODEV)
		return page->dir_fd == -ESTALE ? -ENOENT : page->dir_fd;
	/* Nothing else would end this listing, or bring the next run's reading of it to the log. */
	if (!page->dir.watched || call->fence->log_reads)
		tree_note_content(call->view->tree, call->node);
	page->buffer = malloc(call->size);
	page->nodes = calloc(call->size / size_of(page, "") + 1, sizeof(struct node *));
	return page->buffer && page->nodes ? add_listing(page) : -ENOMEM;
}

static int serve_readdir(struct call *call)
{
	__attribute__((cleanup(page_clear))) struct readdir_page page = { .call = call,
									  .dir_fd = -1 };
	int result = call->offset == LISTING_END ? 0 : fill(call, &page);

	if (result < 0)
		return result;
	/* An answer covers this listing, and the kernel would keep it for the next. */
	if (call->requester.answers.count > 0)
		notifier_drop_content(call->view->notifier, call->node);
	if (fuse_reply_buf(call->req, page.buffer, page.used) < 0)
		for (size_t i = 0; i < page.node_count; i++)
			tree_forget(call->view->tree, page.nodes[i], 1);
	return 0;
}

static void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
			   struct fuse_file_info *file)
{
	struct call call = { .serve = serve_readdir, .size = size, .offset = offset };

	(void)file;
	call_serve(&call, req, id, NULL);
}

/* The kernel then opens every directory by itself, with its listing cached. */
static void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	(void)id;
	(void)file;
	fuse_reply_err(req, ENOSYS);
}

static int open_directory(const struct call *call)
{
	auto_rwlock held = rwlock_share(&call->view->paths);
	auto_location struct location at = { 0 };
	struct stat st;
	int result = tree_locate(call->view->tree, call->node, &at);

	if (result < 0)
		return result;
	if (at.gone || node_kind(call->node) == NODE_BARE || cursor_zone(at.cursor) < ZONE_EXPOSED)
		return -ENODEV;
	return backing_open(call->view->backing, at.path, &st);
}

static int serve_fsyncdir(struct call *call)
{
	auto_fd int fd = open_directory(call);

	if (fd < 0)
		return call_reply_done(call, fd == -ENODEV ? 0 : fd);
	return call_reply_done(call, fd_result(fsync(fd)));
}

static void op_fsyncdir(fuse_req_t req, fuse_ino_t id, int data_only, struct fuse_file_info *file)
{
	(void)data_only;
	(void)file;
	call_serve(&(struct call){ .serve = serve_fsyncdir }, req, id, NULL);
}

void ops_add_directories(struct fuse_lowlevel_ops *ops)
{
	ops->opendir = op_opendir;
	ops->readdirplus = op_readdirplus;
	ops->fsyncdir = op_fsyncdir;
}
