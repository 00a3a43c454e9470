/*
 * Three passes: take out what must go or move, deepest first; put in what must come, parents
 * first; set modes, children first, since a directory may end up closed to its owner.
 */
#include "mount-helper/restore/restore.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "fs/backend/keep.h"
#include "fs/backend/permit.h"
#include "fs/journal/content.h"
#include "fs/journal/metadata.h"
#include "fs/journal/store.h"
#include "mount-helper/util/say.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* What a turn's folder takes, and the records of one step with a path of ordinary length. */
#define LOG_ROOM_BASE (16 << 10)
#define LOG_ROOM_PER_STEP 600
#define NANOSECONDS 1000000000

void restore_init(struct restorer *restorer, const struct store *store, struct turn_title title)
{
	*restorer = (struct restorer){ .recorder = { .store = store, .savers = &restorer->savers },
				       .savers = SAVER_GROUP_INITIALIZER,
				       .title = title };
}

int restore_begin(struct restorer *restorer)
{
	int result =
		restorer->recorder.log ? 0 : recorder_begin(&restorer->recorder, &restorer->title);

	return restorer->title.kind == TURN_ROLLBACK ? 0 : result;
}

/* Records a change and sets the permit for it. Call conclude() whatever the result. */
static int announce(struct restorer *restorer, enum change_kind kind, const char *path,
		    const char *to, uint64_t mode)
{
	const struct backing *backing = restorer->recorder.store->backing;
	int result = restore_begin(restorer);

	restorer->change = (struct change){ kind, path, to, mode & S_IFMT,
					    .in_use = kind == CHANGE_REMOVE && S_ISREG(mode) &&
						      backing_may_be_written(backing, path) };
	restorer->recording = (struct recording){ 0 };
	restorer->permit = (struct permit){ backing, path, to, .nameless_fd = -1 };
	if (restorer->recorder.log)
		result = recorder_before(&restorer->recorder, &restorer->recording,
					 &restorer->change);
	return restorer->title.kind == TURN_ROLLBACK ? 0 : result;
}

static int conclude(struct restorer *restorer, int result)
{
	if (restorer->recorder.log)
		recorder_after(&restorer->recorder, &restorer->recording, &restorer->change,
			       result >= 0);
	return result;
}

static bool has_room(const struct restorer *restorer, uint64_t bytes)
{
	return store_free_space(restorer->recorder.store) >= bytes + restorer->log_room;
}

/* A closed file with one name is kept by a link, if it is on the journal's filesystem. */
static bool can_keep(const struct restorer *restorer, const char *path, const struct metadata *now)
{
	const struct store *store = restorer->recorder.store;
	struct stat file, journal;

	if (has_room(restorer, now->disk_bytes))
		return true;
	return has_room(restorer, 0) &&
	       (!S_ISREG(now->state.mode) ||
		(now->state.links == 1 && !backing_may_be_written(store->backing, path) &&
		 backing_stat(store->backing, path, &file) == 0 &&
		 fstat(store->fd, &journal) == 0 && file.st_dev == journal.st_dev));
}

static int remove_path(struct restorer *restorer, const char *path, const struct metadata *now)
{
	const struct permit permit = { restorer->recorder.store->backing, path, NULL,
				       .nameless_fd = -1 };
	const mode_t type = now->state.mode & S_IFMT;

	if (!restorer->may_discard || can_keep(restorer, path, now)) {
		int announced = announce(restorer, CHANGE_REMOVE, path, NULL, type);
		int result = conclude(restorer,
				      announced < 0 ? announced : backing_remove(&permit, type));

		/* A quota, or a second mount of the same filesystem, shows only in the attempt. */
		if (!restorer->may_discard || (announced != -ENOSPC && announced != -EDQUOT))
			return result;
	}
	turn_log_mark_incomplete(restorer->recorder.log);
	restorer->discarded++;
	return backing_remove(&permit, type);
}

static int rename_path(struct restorer *restorer, const char *from, const char *to,
		       const struct file_state *now)
{
	int result = announce(restorer, CHANGE_RENAME, from, to, now->mode);

	if (result == 0)
		result = backing_rename(&restorer->permit, RENAME_NOREPLACE);
	/* NFS knows no flags. What a plain rename replaces has been saved. */
	return conclude(restorer,
			result == -EINVAL ? backing_rename(&restorer->permit, 0) : result);
}

/* A default ACL can close a new directory to its own maker. */
static int open_to_owner(const struct permit *permit)
{
	struct stat st = { 0 };
	auto_fd int pin = backing_pin_permitted(permit, &st);

	if (pin < 0 || !S_ISDIR(st.st_mode))
		return pin < 0 ? pin : -ESTALE;
	if ((st.st_mode & S_IRWXU) == S_IRWXU)
		return 0;
	return backing_chmod(permit, pin, (st.st_mode & ALLPERMS) | S_IRWXU);
}

/* Anything but a regular file. It is private to its owner until its mode is set. */
static int make_node(struct restorer *restorer, const char *path, const struct file_state *state,
		     const char *text)
{
	int result = announce(restorer, CHANGE_CREATE, path, NULL, state->mode);

	if (result == 0)
		result = backing_make(&restorer->permit, restorer->change.type | S_IRWXU, text,
				      CREATOR_SELF);
	conclude(restorer, result);
	return result == 0 && S_ISDIR(state->mode) ? open_to_owner(&restorer->permit) : result;
}

/* Concludes an announced creation, and fills the file. */
static int create_copy(struct restorer *restorer, int announced, int from_fd)
{
	auto_fd int fd =
		conclude(restorer, announced < 0 ? announced
						 : backing_create(&restorer->permit, O_WRONLY, 0600,
								  CREATOR_SELF));

	if (fd < 0)
		return fd;
	backing_disinherit(fd);
	/* The two filesystems may not know the same attributes. */
	(void)backing_copy_xattrs(from_fd, fd);
	return backing_copy(from_fd, fd);
}

/* Replaces a file by a copy. backing_detach() would use a name that a kill could leave behind. */
static int detach_file(struct restorer *restorer, const char *path)
{

	const struct metadata file = { .state.mode = S_IFREG };
	struct stat st;
	auto_fd int pin = backing_pin(restorer->recorder.store->backing, path, &st);
	int result = pin < 0 ? pin : remove_path(restorer, path, &file);
	auto_fd int from_fd = result < 0 ? result : backing_reopen_as_owner(pin);

	if (from_fd < 0)
		return from_fd;
	return create_copy(restorer, announce(restorer, CHANGE_CREATE, path, NULL, S_IFREG),
			   from_fd);
}

static bool has_time(const struct file_state *now, const struct file_state *wanted)
{
	return S_ISDIR(now->mode) ||
	       (now->seconds == wanted->seconds && now->nanoseconds == wanted->nanoseconds);
}

/* Mode, owner, the xattrs in `text` and, but for a directory, time. -ESTALE for another type. */
static int set_metadata(const struct permit *permit, const struct file_state *wanted,
			const char *text)
{
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT },
					   { (time_t)wanted->seconds, (long)wanted->nanoseconds } };
	const struct owner owner = { (uid_t)wanted->uid, (gid_t)wanted->gid };
	mode_t mode = wanted->mode & ALLPERMS;
	struct stat st = { 0 };
	auto_fd int pin = backing_pin_permitted(permit, &st);
	const struct file_state now = state_of(&st);

	if (pin < 0 || ((now.mode ^ wanted->mode) & S_IFMT))
		return pin < 0 ? pin : -ESTALE;

	/* Only root can give a file away. Anyone else keeps it, without setuid and setgid. */
	if ((st.st_uid != owner.uid || st.st_gid != owner.gid) &&
	    backing_chown(permit, pin, owner) < 0 && S_ISREG(st.st_mode))
		mode &= ~(mode_t)(S_ISUID | S_ISGID);

	int result = S_ISLNK(st.st_mode) ? 0 : xattrs_restore(permit, pin, text);

	if (result == 0 && !S_ISLNK(st.st_mode))
		result = backing_chmod(permit, pin, mode);
	return result < 0 || has_time(&now, wanted) ? result : backing_utimes(permit, pin, times);
}

static int adjust_path(struct restorer *restorer, const char *path, const struct file_state *wanted,
		       const char *text)
{
	int result = announce(restorer, CHANGE_METADATA, path, NULL, wanted->mode);

	return conclude(restorer,
			result < 0 ? result : set_metadata(&restorer->permit, wanted, text));
}

/* Gives a regular file `time`, in nanoseconds, in place of the state's. */
static int retime_file(struct restorer *restorer, const char *path, const struct file_state *wanted,
		       const char *text, uint64_t time)
{
	struct file_state renewed = *wanted;
	struct stat st;

	renewed.seconds = time / NANOSECONDS;
	renewed.nanoseconds = time % NANOSECONDS;

	int result = adjust_path(restorer, path, &renewed, text);

	/* The filesystem may have rounded it. */
	if (result == 0)
		result = backing_stat(restorer->recorder.store->backing, path, &st);
	if (result < 0)
		return result;

	struct turn_record record = { .kind = RECORD_RETIMED,
				      .retiming = { .seconds = (uint64_t)st.st_mtim.tv_sec,
						    .nanoseconds = (uint64_t)st.st_mtim.tv_nsec,
						    .old_seconds = wanted->seconds,
						    .old_nanoseconds = wanted->nanoseconds } };

	return turn_log_append(restorer->recorder.log, &record);
}

int restore_unlock(void *restorer, const char *path, struct file_state *now)
{
	struct file_state open = *now;

	if ((now->mode & S_IRWXU) == S_IRWXU || geteuid() == 0 || geteuid() != now->uid)
		return 0;
	open.mode |= S_IRWXU;

	int result = adjust_path(restorer, path, &open, NULL);

	if (result == 0)
		*now = open;
	return result;
}

typedef int pass_fn(struct restorer *restorer, struct pathnode *node, const char *path);

static bool must_go(struct pathnode *present)
{
	return present_of(present)->metadata.state.mode && !present_of(present)->wanted;
}

static bool must_leave(struct pathnode *present)
{
	return must_go(present) || image_moves(present);
}

static bool must_be_made(struct pathnode *node)
{
	return wanted_of(node)->state.mode && !wanted_of(node)->present;
}

static bool must_come(struct pathnode *node)
{
	return must_be_made(node) ||
	       (wanted_of(node)->present && image_moves(wanted_of(node)->present));
}

static bool has_other_metadata(struct pathnode *node)
{
	const struct wanted *wanted = wanted_of(node);

	if (!wanted->present)
		return false;

	const struct file_state *now = &present_of(wanted->present)->metadata.state;

	return !state_alike(now, &wanted->state) || now->uid != wanted->state.uid ||
	       now->gid != wanted->state.gid ||
	       (!S_ISLNK(now->mode) &&
		xattrs_differ(present_of(wanted->present)->metadata.text, wanted->text));
}

static bool must_be_adjusted(struct pathnode *node)
{
	return has_other_metadata(node) || must_be_made(node) || wanted_of(node)->new_time;
}

static int count_step(enum restore_step kind, struct pathnode *node, struct pathnode *from,
		      bool print, size_t *steps)
{
	static const char *const verbs[] = { "remove ", "restore", "move   ", "reset  " };
	auto_free char *path = pathmap_path(node, "");
	auto_free char *old_path = from ? pathmap_path(from, "") : strdup("");

	if (!path || !old_path)
		return -ENOMEM;
	if (print)
		say_result("%s %s%s%s", verbs[kind], old_path, from ? " -> " : "",
			   *path ? path : ".");
	steps[kind]++;
	return 0;
}

static bool is_replaced(struct pathnode *present)
{
	struct pathnode *place =
		pathmap_child(present_of(present->parent)->wanted, present->name, present->length);

	return place && must_be_made(place);
}

int restore_count(struct tree_image *image, bool print, size_t *steps)
{
	struct pathnode *root = image->present.root;
	int result = 0;

	for (struct pathnode *node = pathmap_deepest(root); result == 0 && node;
	     node = pathmap_next_up(node, root))
		if (must_go(node) && !is_replaced(node))
			result = count_step(STEP_REMOVE, node, NULL, print, steps);
	root = image->wanted.root;
	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root)) {
		if (must_be_made(node))
			result = count_step(STEP_RESTORE, node, NULL, print, steps);
		else if (must_come(node))
			result =
				count_step(STEP_MOVE, node, wanted_of(node)->present, print, steps);
		else if (has_other_metadata(node))
			result = count_step(STEP_ADJUST, node, NULL, print, steps);
	}
	return result;
}

/* `place` is where the directory stands at this moment: a node of either map. */
static int unlock(struct restorer *restorer, struct pathnode *present, struct pathnode *place)
{
	struct file_state *now = present ? &present_of(present)->metadata.state : NULL;

	if (!now || !S_ISDIR(now->mode) || (now->mode & S_IRWXU) == S_IRWXU)
		return 0;

	auto_free char *path = pathmap_path(place, restorer->image->root);

	return path ? restore_unlock(restorer, path, now) : -ENOMEM;
}

/* The nearest directory that stays put is on the same filesystem, and of the same part. */
static int park(struct restorer *restorer, struct pathnode *node, const char *path)
{
	struct present *present = present_of(node);
	struct pathnode *parent = node->parent;

	while (!present_of(parent)->settled)
		parent = parent->parent;

	auto_free char *parent_path = pathmap_path(parent, restorer->image->root);
	auto_free char *name =
		text_format(".hedgefs-undo-%" PRIx64 "-%zu", store_time(), restorer->done);

	present->parked = parent_path && name ? path_join(parent_path, name) : NULL;

	int result = present->parked ? unlock(restorer, parent, parent) : -ENOMEM;

	if (result == 0)
		result = unlock(restorer, node, node);
	if (result < 0)
		return result;
	return rename_path(restorer, path, present->parked, &present->metadata.state);
}

static int take_out(struct restorer *restorer, struct pathnode *node, const char *path)
{
	int result = unlock(restorer, node->parent, node->parent);

	if (result < 0)
		return result;
	if (must_go(node))
		return remove_path(restorer, path, &present_of(node)->metadata);
	return park(restorer, node, path);
}

/* Names that shared an inode get one again. The content decides, since numbers are reused. */
static bool link_again(struct restorer *restorer, struct pathnode *node, const char *path, int fd)
{
	const struct file_state *saved = &wanted_of(node)->record->state;
	struct pathnode **first =
		pathmap_value(pathmap_reach(&restorer->inodes, number_name(saved->inode).text));

	if (first && !*first)
		*first = node;
	if (!first || *first == node || (saved->links < 2 && wanted_of(*first)->state.links < 2) ||
	    !state_alike(&wanted_of(node)->state, &wanted_of(*first)->state))
		return false;

	auto_free char *other = pathmap_path(*first, restorer->image->root);

	if (!other || !blob_equals(fd, restorer->image->backing, other))
		return false;

	int result = announce(restorer, CHANGE_LINK, other, path, S_IFREG);

	return conclude(restorer, result < 0 ? result : backing_link(&restorer->permit)) == 0;
}

/*
 * A link needs no room, but later edits reach the blob. A rollback's is never wanted again, and
 * that of a turn which is being undone only after a redo.
 */
static bool comes_by_link(const struct restorer *restorer, const struct turn_record *record)
{
	if (restorer->title.kind == TURN_ROLLBACK)
		return record->kind == RECORD_TAKEN;
	return restorer->image->store == restorer->recorder.store &&
	       !has_room(restorer, record->state.stored);
}

static int make_file(struct restorer *restorer, struct pathnode *node, const char *path)
{
	const struct turn_record *record = wanted_of(node)->record;
	auto_fd int dir_fd = image_blob_folder(restorer->image->store, wanted_of(node)->turn);
	auto_fd int fd = dir_fd < 0 ? dir_fd : blob_open(dir_fd, record->state.blob);

	if (fd < 0 || link_again(restorer, node, path, fd))
		return fd < 0 ? fd : 0;

	const bool by_link = comes_by_link(restorer, record);
	int result = announce(restorer, CHANGE_CREATE, path, NULL, S_IFREG);

	if (result == 0 && by_link &&
	    backing_link_in(&restorer->permit, dir_fd, number_name(record->state.blob).text) == 0)
		return conclude(restorer, 0);
	return create_copy(restorer, result, fd);
}

static int put_in(struct restorer *restorer, struct pathnode *node, const char *path)
{
	const struct wanted *wanted = wanted_of(node);
	const struct present *present = present_of(wanted->present);
	int result = unlock(restorer, wanted_of(node->parent)->present, node->parent);

	if (result < 0)
		return result;
	if (present)
		return rename_path(restorer, present->parked, path, &present->metadata.state);
	if (S_ISREG(wanted->state.mode))
		return make_file(restorer, node, path);
	return make_node(restorer, path, &wanted->state, wanted->text);
}

static int adjust(struct restorer *restorer, struct pathnode *node, const char *path)
{
	const struct wanted *wanted = wanted_of(node);
	const struct present *present = present_of(wanted->present);
	/* Its other names may be anywhere, outside the workspace too, and must not change. */
	bool shared = present && S_ISREG(wanted->state.mode) && present->metadata.state.links > 1;
	int result = shared ? detach_file(restorer, path) : 0;

	if (result < 0)
		return result;
	return wanted->new_time
		       ? retime_file(restorer, path, &wanted->state, wanted->text, wanted->new_time)
		       : adjust_path(restorer, path, &wanted->state, wanted->text);
}

static int run_step(struct restorer *restorer, pass_fn *pass, struct pathnode *node)
{

	auto_free char *path = pathmap_path(node, restorer->image->root);
	int result = path ? pass(restorer, node, path) : -ENOMEM;

	if (result < 0) {
		(void)progress_advance(restorer->progress, restorer->total, restorer->total);
		return problem_set(restorer->image->problem, result, "cannot restore %s: %s",
				   path ? path : restorer->image->root, strerror(-result));
	}
	if (restorer->done < restorer->total)
		restorer->done++;
	result = progress_advance(restorer->progress, restorer->done, restorer->total);
	return result < 0 ? problem_set(restorer->image->problem, result, "interrupted") : 0;
}

static void prepare(struct restorer *restorer)
{
	struct pathnode *root = restorer->image->present.root;

	for (struct pathnode *node = root; node; node = pathmap_next(node, root)) {
		present_of(node)->settled =
			!must_leave(node) && (!node->parent || present_of(node->parent)->settled);
		restorer->total += must_leave(node);
	}
	root = restorer->image->wanted.root;
	for (struct pathnode *node = root; node; node = pathmap_next(node, root))
		restorer->total += (size_t)must_come(node) + must_be_adjusted(node);
}

int restore(struct restorer *restorer, struct tree_image *image, struct progress *progress)
{
	struct pathnode *present = image->present.root;
	struct pathnode *wanted = image->wanted.root;
	struct pathnode *node;
	int result = 0;

	restorer->image = image;
	restorer->progress = progress;
	restorer->inodes.value_size = sizeof(struct pathnode *);
	prepare(restorer);
	restorer->log_room = LOG_ROOM_BASE + (uint64_t)restorer->total * LOG_ROOM_PER_STEP;
	store_make_room(restorer->recorder.store, restorer->log_room);
	for (node = pathmap_deepest(present); result == 0 && node;
	     node = pathmap_next_up(node, present))
		result = must_leave(node) ? run_step(restorer, take_out, node) : 0;
	for (node = wanted; result == 0 && node; node = pathmap_next(node, wanted))
		result = must_come(node) ? run_step(restorer, put_in, node) : 0;
	for (node = pathmap_deepest(wanted); result == 0 && node;
	     node = pathmap_next_up(node, wanted))
		result = must_be_adjusted(node) ? run_step(restorer, adjust, node) : 0;
	pathmap_clear(&restorer->inodes);
	return result;
}
