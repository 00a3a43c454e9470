/* The way of a change: find its files, verdict, question, journal, system call, log. */
#include "fs/access/check.h"

#include <string.h>

#include "fs/access/own_changes.h"
#include "fs/access/symlinks.h"
#include "fs/backend/close_queue.h"
#include "fs/backend/permit.h"
#include "fs/git/guard.h"
#include "fs/journal/journal.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* No errnos. The change must start again: with no other under way; or with the store locked too. */
#define AGAIN_ALONE (CHECK_AGAIN - 1)
#define AGAIN_HOLDING (CHECK_AGAIN - 2)

enum exclusion {
	EXCLUDE_NONE,
	EXCLUDE_CHANGES,
	EXCLUDE_STORE,
};

/* One try at a change. */
struct change_attempt {
	struct fs_view *view;
	const struct operation *operation;
	struct journal *journal;
	struct change change;
	struct change_files files;
	struct access_check check;
	uint32_t turns;
	pthread_mutex_t *store_lock; /* if it is held */
	bool newly_answered;         /* it took an answer that its open file did not have */
};

static void attempt_clear(struct change_attempt *attempt)
{
	location_clear(&attempt->files.dir);
	location_clear(&attempt->files.at);
	location_clear(&attempt->files.to_dir);
	location_clear(&attempt->files.to);
	link_names_clear(&attempt->files.links);
	fd_close_scope(&attempt->files.pin);
	check_clear(&attempt->check);
	if (attempt->store_lock)
		pthread_mutex_unlock(attempt->store_lock);
}

static int locate_name(struct fs_view *view, struct node *dir, const char *name,
		       struct location *ret_dir, struct location *ret)
{
	if (view_is_external(view, dir, name))
		return -EBUSY;
	if (node_kind(dir) == NODE_BARE)
		return -EROFS;

	int result = tree_locate(view->tree, dir, ret_dir);

	if (result < 0)
		return result;
	return ret_dir->gone ? -ESTALE : location_child(ret_dir, name, ret);
}

/* A name that the backing module will not enter is a mount point, and those are busy. */
static int busy_if_mounted(int result)
{
	return result == -EXDEV ? -EBUSY : result;
}

/* An open file that is no longer at its node's path is judged where it stands now. */
static int follow_open_file(struct fs_view *view, struct change_files *files)
{
	__attribute__((cleanup(link_names_clear))) struct link_names names = { 0 };
	auto_free char *found = NULL;

	files->nameless = files->st.st_nlink == 0;
	if (files->nameless)
		return 0;

	int result = backing_path_of(view->backing, files->pin, &found);

	if (fd_is_shortage(result))
		return result;
	if (result < 0 &&
	    (hardlinks_find(view, files, &names) < 0 || names.count < files->st.st_nlink))
		return -ESTALE; /* it lives on under a name that we cannot judge */
	files->aliased = true;
	location_clear(&files->at);
	return location_at(view->policy, result < 0 ? names.items[0].path : found, &files->at);
}

static int find_open_file(struct fs_view *view, const struct handle *handle,
			  struct change_files *files)
{
	struct stat st = { 0 };

	files->pin = fcntl(handle->fd, F_DUPFD_CLOEXEC, 0);
	if (files->pin < 0 || fstat(files->pin, &files->st) < 0)
		return -errno;

	int result = files->at.gone ? -ENOENT : backing_stat(view->backing, files->at.path, &st);

	if (fd_is_shortage(result) ||
	    (result == 0 && inode_same(inode_of(&st), inode_of(&files->st))))
		return result;
	files->in_store = held_has_file(view->held, &files->st);
	return files->in_store ? 0 : follow_open_file(view, files);
}

static int find_node(struct fs_view *view, const struct operation *operation,
		     struct change_files *files)
{
	int result = tree_locate(view->tree, operation->node, &files->at);

	if (result < 0)
		return result;
	if (operation->handle)
		return find_open_file(view, operation->handle, files);
	if (!files->at.gone) {
		files->pin = view_pin_named(view, &files->at, &files->st);
		if (files->pin == -ENODEV)
			return -EROFS;
		return files->pin < 0 ? files->pin : 0;
	}
	/* fchmod(2) comes with no handle. But a name that the host replaced is looked up again. */
	if (operation->change.kind != CHANGE_METADATA && !(files->at.marks & MARK_REMOVED))
		return -ESTALE;
	files->pin = view_pin(view, &files->at, &files->st);
	return files->pin < 0 ? files->pin : follow_open_file(view, files);
}

static int find_name(struct fs_view *view, const struct operation *operation,
		     struct change_files *files)
{
	int result = locate_name(view, operation->node, operation->name, &files->dir, &files->at);

	if (result < 0 || operation->change.kind == CHANGE_CREATE)
		return result;
	/* For the close queue. A network filesystem, never watched, would rename a pinned file. */
	if (operation->change.kind == CHANGE_REMOVE && files->dir.watched) {
		files->pin = backing_pin(view->backing, files->at.path, &files->st);
		return files->pin < 0 ? busy_if_mounted(files->pin) : 0;
	}
	return busy_if_mounted(backing_stat(view->backing, files->at.path, &files->st));
}

static int find_target(struct fs_view *view, const struct operation *operation,
		       struct change_files *files)
{
	int result = locate_name(view, operation->to_dir, operation->to_name, &files->to_dir,
				 &files->to);

	if (result < 0 || operation->change.kind == CHANGE_LINK)
		return result;
	result = backing_stat(view->backing, files->to.path, &files->to_st);
	return result == -ENOENT ? 0 : busy_if_mounted(result);
}

/* Fills `files`, and completes the change from them. */
static int find_files(struct fs_view *view, const struct operation *operation,
		      struct change_files *files, struct change *change)
{
	const struct stat *loser = change->kind == CHANGE_REMOVE ? &files->st : &files->to_st;
	int result = operation->name ? find_name(view, operation, files)
				     : find_node(view, operation, files);

	if (result == 0 && operation->to_dir)
		result = find_target(view, operation, files);
	if (result < 0)
		return result == -ELOOP || result == -ENOTDIR ? -ESTALE : result;
	change->path = files->at.path;
	change->to = files->to.path;
	if (change->kind != CHANGE_CREATE)
		change->type = files->st.st_mode & S_IFMT;
	if (change->link_text)
		files->link_text = change->link_text =
			symlink_real_text(view, change->path, change->link_text);
	change->replaces = change->kind == CHANGE_RENAME && files->to_st.st_mode;
	change->in_use = S_ISREG(loser->st_mode) && handle_any_open(view->tree, inode_of(loser));
	files->aliased |= has_other_names(&files->st);
	files->same_inode = change->replaces && files->aliased &&
			    inode_same(inode_of(&files->st), inode_of(&files->to_st));
	return 0;
}

/* The caller was given this file for writing, whatever mode it has had since. */
static int reopen_for_writing(const struct permit *permit, struct handle *handle, mode_t mode)
{
	auto_fd int fd = backing_open_writable(permit, handle->fd, handle->flags);

	if (fd == -EACCES && backing_chmod(permit, handle->fd, mode | S_IRUSR | S_IWUSR) == 0) {
		fd = backing_open_writable(permit, handle->fd, handle->flags);
		backing_chmod(permit, handle->fd, mode);
	}

	int result = fd < 0 ? fd : fd_result(dup3(fd, handle->fd, O_CLOEXEC));

	handle->read_only = result < 0;
	return result;
}

static int apply_through_handle(struct change_attempt *attempt, const struct permit *permit)
{
	const struct answers *answers = &attempt->check.requester->answers;
	struct change_files *files = &attempt->files;
	struct handle *handle = attempt->operation->handle;
	auto_mutex held = mutex_hold(&handle->lock);
	unsigned known = handle->grant.client == files->grant.client ? handle->answers.count : 0;
	int result = handle->read_only
			     ? reopen_for_writing(permit, handle, files->st.st_mode & ALLPERMS)
			     : 0;

	if (result < 0)
		return result;
	attempt->newly_answered = answers->count > known;
	handle->grant = files->grant;
	handle->answers = *answers;
	return attempt->operation->apply(permit, files, attempt->operation->context);
}

/*
 * The journal keeps a removed file by a hard link. An unlink may have come between the pin and the
 * journal's step, and the open must not then go through the pin into that only copy. The kernel
 * itself keeps an unlink from overtaking any other kind of change.
 */
static int verify_not_unlinked(const struct change_attempt *attempt)
{
	const struct change_files *files = &attempt->files;
	bool opens = attempt->change.kind == CHANGE_OPEN || attempt->change.kind == CHANGE_TRUNCATE;
	struct stat st = { 0 };

	if (!opens || !attempt->journal || attempt->operation->handle || files->nameless)
		return 0;

	int result = backing_stat(attempt->view->backing, files->at.path, &st);

	if (fd_is_shortage(result) || (result == 0 && st.st_ino == files->st.st_ino))
		return result;
	return fstat(files->pin, &st) == 0 && st.st_nlink > 0 ? -ESTALE : 0;
}

static int apply(struct change_attempt *attempt)
{
	const struct access_check *check = &attempt->check;
	const struct change *change = &attempt->change;
	struct change_files *files = &attempt->files;
	const struct permit permit = {
		.backing = attempt->view->host,
		.path = files->nameless ? NULL : change->path,
		.to = change->to,
		.nameless_fd = files->pin,
	};
	int result = files->needs_copy ? hardlinks_detach(check->gate, &permit, change, files)
				       : verify_not_unlinked(attempt);

	/* The writer may still hold the file that was checked, open or under another name. */
	if (check->install && change->kind == CHANGE_RENAME)
		result = backing_install(&permit, check->install, check->install_size);
	if (result < 0)
		return result;
	if (attempt->operation->handle)
		return apply_through_handle(attempt, &permit);
	return attempt->operation->apply(&permit, files, attempt->operation->context);
}

static int refuse_unsaved(const struct change_attempt *attempt, const struct journal_step *step)
{
	const struct access_check *check = &attempt->check;

	requester_log_refusal(check->requester,
			      check->logged_count ? check->logged[0].op : OP_MODIFY,
			      attempt->change.path, step->refusal);
	return step->error;
}

static int save_and_apply(void *context)
{
	struct change_attempt *attempt = context;
	const uint32_t turns = attempt->turns;
	const struct fs_view *view = attempt->view;
	struct change_files *files = &attempt->files;
	struct journal *journal = files->nameless || files->same_inode ? NULL : attempt->journal;
	auto_bytes struct bytes paths = { 0 };

	for (size_t i = 0; i < files->links.count; i++) {
		const char *path = files->links.items[i].path;

		if (bytes_add(&paths, path, strlen(path) + 1) < 0)
			return -ENOMEM;
	}

	const struct journal_step step =
		journal_before(journal, view->host, view->policy, &attempt->change,
			       &(struct journal_aliases){ paths, files->needs_copy }, turns);

	/* A turn has begun since the files were found, perhaps after an undo. */
	if (!step.recording && journal_turns(attempt->journal) != turns)
		return CHECK_AGAIN;
	files->grant.ticket = step.ticket;
	own_changes_begin(view->own, attempt->change.kind, files);

	int result = step.error ? refuse_unsaved(attempt, &step) : apply(attempt);

	own_changes_end(view->own, attempt->change.kind, files, result >= 0);
	journal_after(journal, step, &attempt->change, result < 0 ? result : 0);
	return result;
}

/* To the kernel each name is an inode of its own, so the others learn of a change only from us. */
static void refresh_other_names(const struct change_attempt *attempt)
{
	const struct operation *operation = attempt->operation;
	const struct change_files *files = &attempt->files;

	if (files->aliased)
		view_drop_inode(attempt->view, inode_of(&files->st),
				operation->name || operation->to_dir ? NULL : operation->node);
	if (has_other_names(&files->to_st))
		view_drop_inode(attempt->view, inode_of(&files->to_st), NULL);
}

static void log_passed(const struct change_attempt *attempt)
{
	const struct access_check *check = &attempt->check;

	/* The open is in the log already, and so is each answer that the open file holds. */
	if (attempt->change.kind == CHANGE_WRITE && !attempt->newly_answered)
		return;
	for (size_t i = 0; i < check->logged_count; i++) {
		struct audit_event event = check_event(&check->logged[i], AUDIT_PASSED);

		/* A rename's permissions come in pairs: the old name, then the new. */
		event.from = i % 2 ? check->logged[i - 1].path : NULL;
		event.outward_link = attempt->files.outward ? attempt->change.link_text : NULL;
		requester_log(check->requester, event);
	}
}

static struct held_author author_of(const struct change_attempt *attempt)
{
	const struct access_check *check = &attempt->check;

	return (struct held_author){ attempt->view->held, check->requester->client->config.run,
				     check->requester->caller.pid,
				     check->hold_reason ? check->hold_reason->text : NULL,
				     attempt->view->backing };
}

/* The journal and the log hear of it when it is settled. Each write comes this way again. */
static int apply_in_store(struct change_attempt *attempt)
{
	const struct access_check *check = &attempt->check;
	const struct change *change = &attempt->change;
	const struct operation *operation = attempt->operation;
	struct held_author author = author_of(attempt);
	const struct overlay_writer writer = held_writer(&author);
	const struct permit permit = { attempt->view->backing, change->path, change->to, -1,
				       &writer };
	int result = hold_prepare(attempt->view, &author, change, &attempt->files);

	if (result == 0)
		result = operation->handle
				 ? apply_through_handle(attempt, &permit)
				 : operation->apply(&permit, &attempt->files, operation->context);
	hold_note_failure(check, change, result);
	if (change->to)
		view_recheck_open_files(attempt->view);
	if (operation->handle)
		return result;
	settle_path(check->gate, &check->requester->client->config, change->path);
	settle_path(check->gate, &check->requester->client->config, change->to);
	return result;
}

static int apply_on_host(struct change_attempt *attempt, enum change_route route)
{
	const struct held_author author = author_of(attempt);

	if (route == ROUTE_HOST)
		return save_and_apply(attempt);
	return held_move_beneath(&author, attempt->change.path, attempt->change.to, save_and_apply,
				 attempt);
}

/* Returns an enum change_route. `entries` is held_generation() from before the files were found. */
static int judge(struct change_attempt *attempt, uint32_t entries)
{
	const struct change *change = &attempt->change;
	struct access_check *check = &attempt->check;
	const struct fs_view *view = attempt->view;
	const bool concerns = hold_concerns(view, change, &attempt->files);

	if (!attempt->store_lock && (concerns || entries != held_generation(view->held)))
		return AGAIN_HOLDING;
	check->may_hold = view->held && view_holds(view) && hold_fits(change, &attempt->files);
	check->is_stored = concerns && !(change->to && S_ISDIR(change->type));
	check_change(check, attempt->operation, change, &attempt->files);
	if (!concerns && !attempt->operation->handle && !attempt->files.nameless)
		hold_if_masked(check, change);
	if (!attempt->store_lock && check->hold_reason)
		return AGAIN_HOLDING;

	int result = check_conclude(check, change->kind);

	return result < 0 ? result : hold_route(check, change, &attempt->files, concerns);
}

static uint64_t current_generation(const struct gate *gate, const struct journal *journal)
{
	return (uint64_t)gate->view->generation << 32 | journal_epoch(journal);
}

static int try_change(struct gate *gate, struct requester *requester,
		      const struct operation *operation, enum exclusion exclusion)
{
	const bool alone = exclusion >= EXCLUDE_CHANGES;
	auto_rwlock held = alone ? fair_lock_own(&gate->changes) : fair_lock_share(&gate->changes);
	const struct client *client = requester_client(requester);
	__attribute__((cleanup(attempt_clear))) struct change_attempt attempt = {
		.view = gate->view,
		.operation = operation,
		.journal = client->config.journal,
		.change = operation->change,
		.files = { .pin = -1, .grant.client = client->id },
		.check = { .gate = gate, .requester = requester },
		.turns = journal_turns(client->config.journal),
		.store_lock = exclusion == EXCLUDE_STORE ? held_lock(gate->view->held) : NULL,
	};
	uint32_t entries = held_generation(gate->view->held);
	uint64_t generation = current_generation(gate, attempt.journal);
	int result = find_files(gate->view, operation, &attempt.files, &attempt.change);

	if (result < 0)
		return result;
	if (!alone && git_guard_needs_quiet(&attempt.change))
		return AGAIN_ALONE;
	result = judge(&attempt, entries);
	if (result < 0 || result == ROUTE_STORE)
		return result < 0 ? result : apply_in_store(&attempt);
	/* Each write to a file with several names must tell the kernel of the others. */
	if (!attempt.check.inspect_writes && !attempt.files.aliased)
		attempt.files.grant.generation = generation;
	result = apply_on_host(&attempt, (enum change_route)result);
	if (alone)
		view_recheck_open_files(gate->view);
	if (result < 0)
		return result;
	refresh_other_names(&attempt);
	log_passed(&attempt);
	if (attempt.change.kind == CHANGE_REMOVE)
		close_queue_offer(gate->removed, &attempt.files.pin, &attempt.files.st);
	return result;
}

int gate_change(struct gate *gate, struct requester *requester, const struct operation *operation)
{
	enum exclusion exclusion = operation->to_dir ? EXCLUDE_CHANGES : EXCLUDE_NONE;
	int result = CHECK_AGAIN;

	if (operation->handle)
		requester_use_handle(requester, operation->handle);
	if (!requester_client(requester)->id)
		return -EIO; /* no journal would save it */
	if (operation->change.kind != CHANGE_REMOVE)
		close_queue_drain(gate->removed);
	while (result == CHECK_AGAIN || result == AGAIN_ALONE || result == AGAIN_HOLDING) {
		if (result != CHECK_AGAIN)
			exclusion = result == AGAIN_ALONE ? EXCLUDE_CHANGES : EXCLUDE_STORE;
		result = try_change(gate, requester, operation, exclusion);
	}
	return result;
}

/* Gives CHECK_AGAIN if the open file's grant no longer holds. */
static int write_as_granted(struct gate *gate, const struct client *client,
			    const struct operation *operation)
{
	struct journal *journal = client->config.journal;
	struct handle *handle = operation->handle;
	auto_rwlock changes = fair_lock_share(&gate->changes);
	auto_mutex held = mutex_hold(&handle->lock);
	const struct write_grant *grant = &handle->grant;

	if (grant->client != client->id || grant->generation != current_generation(gate, journal) ||
	    !journal_before_write(journal, grant->ticket, handle->fd))
		return CHECK_AGAIN;
	own_changes_begin_write(gate->view->own, handle->fd);

	int result = operation->apply(NULL, NULL, operation->context);

	own_changes_end_write(gate->view->own, handle->fd);
	journal_after_write(journal, grant->ticket, handle->fd);
	return result;
}

int gate_write(struct gate *gate, struct requester *requester, const struct operation *operation)
{
	requester->opener = operation->handle->opener;
	close_queue_drain(gate->removed);

	int result = write_as_granted(gate, requester_client(requester), operation);

	return result == CHECK_AGAIN ? gate_change(gate, requester, operation) : result;
}

void gate_finish_removals(struct gate *gate)
{
	close_queue_drain(gate->removed);
}

int gate_set_policy(struct gate *gate, struct policy *policy)
{
	auto_rwlock held = fair_lock_own(&gate->changes);

	return view_set_policy(gate->view, policy);
}

int gate_new(struct fs_view *view, struct git_guard *git, bool log_reads, struct gate **ret)
{
	*ret = malloc(sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	**ret = (struct gate){ .view = view,
			       .git = git,
			       .log_reads = log_reads,
			       .changes = FAIR_LOCK_INITIALIZER,
			       .copying = PTHREAD_MUTEX_INITIALIZER };
	return close_queue_new(&(*ret)->removed);
}

void gate_free(struct gate *gate)
{
	if (gate)
		close_queue_free(gate->removed);
	free(gate);
}
