/* Making, removing and moving names: MKNOD, MKDIR, SYMLINK, LINK, UNLINK, RMDIR and RENAME. */
#include "fs/fuse/call.h"

#include <stdio.h>

#include "fs/access/watcher.h"

/* The mark matters only where an [unlink] rule applies, and only there must it outlive FORGET. */
static unsigned own_marks(const struct location *at)
{
	bool matters = location_verdict(at, OP_UNLINK) != location_verdict(at, OP_UNLINK_OWN);

	return MARK_OWN | (matters ? MARK_KEPT : 0);
}

int call_enter_created(struct call *call, const struct location *dir, const struct location *at,
		       struct name_info *info)
{
	int result = view_enter(call->view, dir, at, info, &call->entry);

	if (result < 0)
		return result;
	tree_mark_for(call->view->tree, call->entry.node, own_marks(at),
		      requester_client(&call->requester)->id);
	tree_note_attributes(call->view->tree, call->entry.node, &info->st, ATTR_FROM_CHANGE);
	return 0;
}

static int enter_made(struct call *call, const struct location *dir, const struct location *at,
		      bool *ret_outward)
{
	auto_name_info struct name_info info = NO_NAME_INFO;
	int result = view_probe(call->view, &call->requester, dir, at, &info);

	if (result < 0)
		return result;
	*ret_outward = info.kind == NODE_STUB;
	result = call_enter_created(call, dir, at, &info);
	if (result < 0 || !*ret_outward)
		return result;
	/* The kernel wants a link in reply. The next lookup gets the stub, which has the marks. */
	tree_forget(call->view->tree, take_ptr(&call->entry.node), 1);
	result = view_reveal_link(call->view, at, &info);
	return result < 0 ? result : view_enter(call->view, dir, at, &info, &call->entry);
}

static int apply_make(const struct permit *permit, struct change_files *files, void *context)
{
	struct call *call = context;
	int result = backing_make(permit, call->mode, files->link_text, call_creator(call));

	if (result == 0)
		call->late_error = enter_made(call, &files->dir, &files->at, &files->outward);
	return result;
}

static int reply_made(const struct call *call, int result)
{
	if (result < 0)
		return result;
	/* Any other cause, such as ENOENT, would read as the answer to the call itself. */
	if (fd_is_shortage(call->late_error))
		return call->late_error;
	return call->entry.node ? call_reply_entry(call, &call->entry) : -EIO;
}

static int serve_make(struct call *call)
{
	const struct operation operation = {
		.change = { .kind = CHANGE_CREATE,
			    .type = call->mode & S_IFMT,
			    .link_text = call->text },
		.name = call->name,
		.forbidden = call_forbidden_mode(call->mode),
		.apply = apply_make,
	};

	return reply_made(call, call_change(call, operation));
}

static void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
	(void)device;
	call_serve(&(struct call){ .serve = serve_make, .name = name, .mode = mode }, req, parent,
		   NULL);
}

static void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	op_mknod(req, parent, name, S_IFDIR | (mode & ALLPERMS), 0);
}

static void op_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
{
	struct call call = {
		.serve = serve_make, .name = name, .mode = S_IFLNK | ACCESSPERMS, .text = text
	};

	call_serve(&call, req, parent, NULL);
}

static int apply_link(const struct permit *permit, struct change_files *files, void *context)
{
	struct call *call = context;
	bool outward = false;
	int result = backing_link(permit);

	if (result < 0)
		return result;
	/* Even if the new name gets no node: an open file must know that it has one. */
	tree_mark_for(call->view->tree, call->node, MARK_LINKED | MARK_KEPT, files->grant.client);
	call->late_error = enter_made(call, &files->to_dir, &files->to, &outward);
	if (call->late_error < 0)
		return 0;
	tree_mark_for(call->view->tree, call->entry.node, MARK_LINKED | MARK_KEPT,
		      files->grant.client);
	notifier_drop_attributes(call->view->notifier, call->node);
	return 0;
}

static int serve_link(struct call *call)
{
	const struct operation operation = {
		.change.kind = CHANGE_LINK,
		.apply = apply_link,
	};

	return reply_made(call, call_change(call, operation));
}

static void op_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t to_parent, const char *to_name)
{
	struct call call = { .serve = serve_link, .to_dir = to_parent, .text = to_name };

	call_serve(&call, req, id, NULL);
}

static int apply_remove(const struct permit *permit, struct change_files *files, void *context)
{
	struct call *call = context;
	struct node_tree *tree = call->view->tree;
	auto_nodes struct node_list nodes = { 0 };

	(void)files;
	/* Taken first: the watcher may see the name go, and detach them, before we are back. */
	tree_nodes_named(tree, call->node, call->name, &nodes);

	int result = backing_remove(permit, call->mode);

	if (result < 0)
		return result;
	for (size_t i = 0; i < nodes.count; i++)
		tree_mark(tree, nodes.nodes[i], MARK_REMOVED);
	tree_remove(tree, call->node, call->name);
	return 0;
}

static int serve_remove(struct call *call)
{
	const struct operation operation = {
		.change.kind = CHANGE_REMOVE,
		.name = call->name,
		.apply = apply_remove,
	};

	return call_reply_done(call, call_change(call, operation));
}

static void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct call call = { .serve = serve_remove, .name = name, .mode = S_IFREG };

	call_serve(&call, req, parent, NULL);
}

static void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct call call = { .serve = serve_remove, .name = name, .mode = S_IFDIR };

	call_serve(&call, req, parent, NULL);
}

/* What takes the place of another's file is that file to [unlink] rules, whoever made it. */
static void follow_move(const struct call *call, const struct change_files *files,
			bool replaced_foreign)
{
	struct node_tree *tree = call->view->tree;
	auto_nodes struct node_list nodes = { 0 };

	if (tree_is_own(tree, files->to_dir.node, call->text, files->st.st_ino,
			files->grant.client))
		tree_nodes_named(tree, files->to_dir.node, call->text, &nodes);
	for (size_t i = 0; i < nodes.count; i++) {
		if (replaced_foreign)
			tree_unmark(tree, nodes.nodes[i], MARK_OWN);
		else
			tree_mark_for(tree, nodes.nodes[i], own_marks(&files->to),
				      files->grant.client);
	}
}

/* The kernel believes that it has moved one name over the other, and must look again. */
static void expire_name(struct fs_view *view, struct node *dir, const char *name)
{
	auto_nodes struct node_list nodes = { 0 };

	tree_nodes_named(view->tree, dir, name, &nodes);
	for (size_t i = 0; i < nodes.count; i++)
		notifier_expire(view->notifier, nodes.nodes[i]);
}

static int apply_rename(const struct permit *permit, struct change_files *files, void *context)
{
	struct call *call = context;
	struct fs_view *view = call->view;
	const struct node_move move = { call->node, files->to_dir.node, call->name, call->text,
					call->flags & RENAME_EXCHANGE };
	bool foreign = files->to_st.st_mode && !move.exchange &&
		       !tree_is_own(view->tree, files->to_dir.node, call->text, files->to_st.st_ino,
				    files->grant.client);
	auto_rwlock held = rwlock_own(&view->paths);
	int result = backing_rename(permit, (unsigned)call->flags);

	if (result < 0)
		return result;
	if (files->same_inode) {
		expire_name(view, files->to_dir.node, call->text);
		return 0;
	}
	tree_move(view->tree, &move);
	follow_move(call, files, foreign);
	/* Cached content may have moved under a rule that asks before it is read. */
	if (call->requester.answers.count > 0)
		watcher_sweep(call->fence->watcher);
	return 0;
}

static int serve_rename(struct call *call)
{
	const struct operation operation = {
		.change.kind = call->flags & RENAME_EXCHANGE ? CHANGE_EXCHANGE : CHANGE_RENAME,
		.name = call->name,
		.keeps_target = call->flags & RENAME_NOREPLACE,
		.apply = apply_rename,
	};

	if (call->flags & ~(RENAME_EXCHANGE | RENAME_NOREPLACE))
		return -EINVAL;
	return call_reply_done(call, call_change(call, operation));
}

static void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t to_parent,
		      const char *to_name, unsigned flags)
{
	struct call call = { .serve = serve_rename,
			     .name = name,
			     .to_dir = to_parent,
			     .text = to_name,
			     .flags = (int)flags };

	call_serve(&call, req, parent, NULL);
}

void ops_add_names(struct fuse_lowlevel_ops *ops)
{
	ops->mknod = op_mknod;
	ops->mkdir = op_mkdir;
	ops->symlink = op_symlink;
	ops->link = op_link;
	ops->unlink = op_unlink;
	ops->rmdir = op_rmdir;
	ops->rename = op_rename;
}
