/* OPEN, CREATE, FLUSH and RELEASE. */
#include "fs/fuse/call.h"

#include "fs/locks/locks.h"
#include "policy/util/text.h"

/* Whoever opens a file this small nearly always reads all of it. */
#define MAX_PUSHED 32768

/* Not O_APPEND: a mapping writes back through the same descriptor, at offsets of its own. */
static int backing_flags(int flags)
{
	int access = (flags & O_ACCMODE) == O_ACCMODE ? O_RDWR : flags & O_ACCMODE;

	return access | (flags & O_SYNC);
}

/* Takes over `*fd`. `grant` is NULL for a file that is only read. */
static int open_handle(struct call *call, struct node *node, int *fd,
		       const struct write_grant *grant)
{
	const struct client *client = call->requester.client;
	int result = handle_new(call->view->tree, node, *fd, backing_flags(call->file.flags),
				&call->attributes, &call->opened);

	if (result < 0)
		return result;
	take_fd(fd);

	auto_mutex held = mutex_hold(&call->opened->lock);

	call->opened->opener = client ? client->id : 0;
	call->opened->grant =
		grant ? *grant : (struct write_grant){ .client = call->opened->opener };
	call->opened->answers = call->requester.answers;
	return 0;
}

/* /proc/self/fd/N of an unlinked file opens it again. A name that the host took is stale. */
static int open_location(struct fs_view *view, const struct location *at, struct stat *ret_st)
{
	if (!at->gone) {
		int fd = backing_open(view->backing, at->path, ret_st);

		if (!view_is_moved(fd))
			return fd;
		view_reconcile(view, at->node, NULL);
	}
	if (!(at->marks & MARK_REMOVED))
		return -ESTALE;

	auto_fd int pin = view_pin(view, at, ret_st);

	return pin < 0 ? pin : backing_reopen(pin);
}

static int open_for_reading(struct call *call)
{
	struct fs_view *view = call->view;
	uint32_t generation = view->generation;
	auto_rwlock held = rwlock_share(&view->paths);
	auto_location struct location at = { 0 };
	int result = tree_locate(view->tree, call->node, &at);

	if (result < 0 || (result = gate_read(call->fence->gate, &call->requester, &at)) < 0 ||
	    node_kind(call->node) == NODE_STUB)
		return result;

	auto_fd int fd = open_location(view, &at, &call->attributes);

	result = fd < 0 ? fd : open_handle(call, call->node, &fd, NULL);
	if (result == 0)
		call->opened->read_generation = generation;
	return result;
}

static int apply_open(const struct permit *permit, struct change_files *files, void *context)
{
	struct call *call = context;
	int flags = call->file.flags;
	auto_fd int fd =
		backing_open_writable(permit, files->pin, backing_flags(flags) | (flags & O_TRUNC));

	if (fd < 0 || fstat(fd, &call->attributes) < 0)
		return fd < 0 ? fd : -errno;
	call->late_error = open_handle(call, call->node, &fd, &files->grant);
	return 0;
}

static int open_for_changing(struct call *call)
{
	const struct operation operation = {
		.change.kind = call->file.flags & O_TRUNC ? CHANGE_TRUNCATE : CHANGE_OPEN,
		.reads_too = (call->file.flags & O_ACCMODE) != O_WRONLY,
		.apply = apply_open,
	};
	int result = call_change(call, operation);

	return result < 0 ? result : call->late_error;
}

static struct fuse_file_info file_info_of(const struct call *call)
{
	struct fuse_file_info file = call->file;
	int access = file.flags & O_ACCMODE;

	file.fh = (uintptr_t)call->opened;
	/* This saves a copy, and the GETXATTR that the kernel sends before each cached write. */
	file.direct_io = access == O_WRONLY && call->fence->direct_writes;
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 11)
	file.noflush = access == O_RDONLY;
#endif
	return file;
}

/*
 * Handing over a small file with its open saves the READ, and the GETATTR that the kernel
 * sends after one. Returns false if a change may have come between, and the cache must go.
 */
static bool push_content(const struct call *call)
{
	struct fs_view *view = call->view;
	struct node *node = call->node;
	size_t size = (size_t)call->attributes.st_size;
	char data[MAX_PUSHED];
	struct stat st;

	if (handle_writes(call->opened) || size == 0 || size > sizeof(data) ||
	    pread(call->opened->fd, data, size, 0) != (ssize_t)size)
		return false;
	return notifier_store(view->notifier, node, data, size) &&
	       tree_is_open_once(view->tree, node) && fstat(call->opened->fd, &st) == 0 &&
	       st.st_ctim.tv_sec == call->attributes.st_ctim.tv_sec &&
	       st.st_ctim.tv_nsec == call->attributes.st_ctim.tv_nsec;
}

/* The reply to OPEN carries no size, so a stale one must be gone before it. */
static void drop_attributes(const struct call *call)
{
	struct fs_view *view = call->view;
	auto_mutex held = mutex_hold(&view->dropping);

	tree_claim_drop(view->tree, call->node, &call->attributes);
	notifier_drop_attributes(view->notifier, call->node);
}

static int serve_open(struct call *call)
{
	struct fs_view *view = call->view;
	bool changes = call->file.flags & (O_ACCMODE | O_TRUNC);
	int result = changes ? open_for_changing(call) : open_for_reading(call);

	if (result == -ESTALE && !notifier_is_behind(view->notifier))
		notifier_expire(view->notifier, call->node);
	if (result < 0)
		return result;

	struct fuse_file_info file = file_info_of(call);

	if (call->opened) {
		struct freshness fresh = tree_revalidate(view->tree, call->node, &call->attributes);

		if (!fresh.attributes)
			drop_attributes(call);
		file.keep_cache = fresh.content ||
				  (fresh.replaceable && fresh.attributes && push_content(call));
	}
	if (fuse_reply_open(call->req, &file) < 0 && call->opened)
		handle_free(view->tree, call->opened);
	return 0;
}

static void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	call_serve(&(struct call){ .serve = serve_open }, req, id, file);
}

static int enter_created_file(struct call *call, const struct change_files *files, int *fd)
{
	struct name_info info = NO_NAME_INFO;

	if (fstat(*fd, &info.st) < 0)
		return -errno;
	call->attributes = info.st;

	int result = call_enter_created(call, &files->dir, &files->at, &info);

	if (result < 0 || (result = open_handle(call, call->entry.node, fd, &files->grant)) < 0)
		return result;
	call->opened->created_at = text_hash(files->at.path, 0);
	return 0;
}

static int apply_create(const struct permit *permit, struct change_files *files, void *context)
{
	struct call *call = context;
	auto_fd int fd = backing_create(permit, backing_flags(call->file.flags),
					call->mode & ALLPERMS, call_creator(call));

	/* The host made the file after the kernel's lookup. ESTALE has that done again. */
	if (fd == -EEXIST && !(call->file.flags & O_EXCL))
		return -ESTALE;
	if (fd < 0)
		return fd;
	call->late_error = enter_created_file(call, files, &fd);
	return 0;
}

static int serve_create(struct call *call)
{
	const struct operation operation = {
		.change = { .kind = CHANGE_CREATE, .type = S_IFREG },
		.name = call->name,
		.forbidden = call_forbidden_mode(S_IFREG | call->mode),
		.apply = apply_create,
	};
	int result = call_change(call, operation);

	if (result < 0 || call->late_error < 0) {
		call_drop_entry(call, &call->entry);
		return result < 0 ? result : call->late_error;
	}

	const struct fuse_entry_param param = call_entry_param(call, &call->entry);
	const struct fuse_file_info file = file_info_of(call);

	if (fuse_reply_create(call->req, &param, &file) < 0) {
		handle_free(call->view->tree, call->opened);
		call_drop_entry(call, &call->entry);
	}
	return 0;
}

static void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
		      struct fuse_file_info *file)
{
	struct call call = { .serve = serve_create, .name = name, .mode = mode };

	call_serve(&call, req, parent, file);
}

/* RELEASE comes late, and the host cannot execute a program that we still hold for writing. */
static int serve_flush(struct call *call)
{
	struct handle *handle = file_handle(&call->file);
	struct stat st;

	if (handle) {
		locks_flush(call->fence->locks, handle->fd, call->file.lock_owner);
		if (handle_writes(handle) && fstat(handle->fd, &st) == 0 &&
		    (st.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
			handle_make_read_only(handle);
	}
	return call_reply_done(call, 0);
}

static void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	call_serve(&(struct call){ .serve = serve_flush }, req, id, file);
}

static int serve_release(struct call *call)
{
	struct handle *handle = file_handle(&call->file);
	struct stat st;
	const bool may_be_held = handle && handle_writes(handle) &&
				 !held_is_empty(call->view->held) && fstat(handle->fd, &st) == 0;

	if (handle) {
		call->requester.opener = handle->opener;
		locks_release(call->fence->locks, handle);
		handle_free(call->view->tree, handle);
	}
	if (may_be_held)
		gate_closed(call->fence->gate, &call->requester, &st);
	return call_reply_done(call, 0);
}

static void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	call_serve(&(struct call){ .serve = serve_release }, req, id, file);
}

void ops_add_opens(struct fuse_lowlevel_ops *ops)
{
	ops->open = op_open;
	ops->create = op_create;
	ops->flush = op_flush;
	ops->release = op_release;
}
