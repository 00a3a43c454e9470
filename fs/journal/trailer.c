#include "fs/journal/trailer.h"

#include <string.h>

#include "fs/journal/content.h"
#include "fs/journal/metadata.h"
#include "fs/journal/pathmap.h"
#include "fs/journal/stamps.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"

/* Reading takes time, so of an install or a large checkout only a part gets a checksum. */
#define SUMMED_FILES_MAX 256
#define SUMMED_SIZE_MAX (256 << 10)

/* What the turn did to one name. It travels with the name's renames. */
struct name_changes {
	const struct turn_record *first; /* the earliest state saved; NULL if none was */
	const struct turn_record *last;  /* the latest one, or the move that emptied the name */
	const struct turn_record *made;  /* the latest one that found the name absent */
	uint64_t renamed;                /* the order of its latest move */
	unsigned saves;
	bool touched, moved;
	bool shared;      /* an overlapping turn has recorded something that this one left here */
	bool holds_names; /* may be a directory now */
};

struct trailer {
	const struct store *store;
	struct turn *turn;
	int dir_fd;
	struct stamp_list stamps;
	struct pathmap names;
	struct bytes out;
	struct turn_totals totals;
	uint64_t order;
	unsigned summed;
	bool beyond_index;
};

static int emit(struct trailer *trailer, struct turn_record record)
{
	/* The log's own orders must rise even if the counters were lost and the clock went back. */
	uint64_t order = store_next_order(trailer->store);

	trailer->order = record.order = order > trailer->order ? order : trailer->order + 1;
	return record_pack(&record, &trailer->out);
}

static int cancel(struct trailer *trailer, const struct turn_record *record)
{
	trailer->turn->records[record - trailer->turn->records].cancelled = true;
	return emit(trailer,
		    (struct turn_record){ .kind = RECORD_CANCEL, .cancels = record->order });
}

/* A rename runs alone, so only the last record can be one that never took place. */
static bool move_failed(const struct trailer *trailer, const struct turn_record *record)
{
	const struct store *store = trailer->store;
	auto_free char *path = *record->path == '/' ? strdup(record->path)
						    : path_join(store->workspace, record->path);
	auto_metadata struct metadata now = { 0 };

	return path && metadata_read(store->backing, path, &now) == 0 && now.state.mode != 0 &&
	       now.state.inode == record->state.inode;
}

/* Finds the changes that a killed writer announced and never made. */
static int cancel_unmade(struct trailer *trailer)
{
	const struct turn *turn = trailer->turn;
	/* A restorer does one thing at a time, and a rollback gives blobs their names back. */
	bool only_last = turn_kind_restores(turn_begin(turn)->start.kind);
	int result = 0;

	for (size_t i = turn->count; result == 0 && i-- > 0;) {
		const struct turn_record *record = &turn->records[i];
		bool unmoved = record_moves(record) && i == turn->count - 1 &&
			       move_failed(trailer, record);
		bool unremoved = record->kind == RECORD_TAKEN && !record->cancelled &&
				 blob_is_shared(trailer->dir_fd, record->state.blob);

		if (unmoved || unremoved)
			result = cancel(trailer, record);
		if (only_last && !record->cancelled)
			break;
	}
	return result;
}

static bool is_index_or_lock(const char *path)
{
	const char *name = path_name(path);

	return (*path == '/' || path_depth(path) == 2) &&
	       (strcmp(name, "index") == 0 || strcmp(name, "index.lock") == 0);
}

static void count(struct trailer *trailer, const char *path, uint64_t *counter)
{
	if (part_of(path) == PART_GIT) {
		trailer->totals.git++;
		trailer->beyond_index |= !is_index_or_lock(path);
	} else if (*path == '/') {
		trailer->totals.outside++;
	} else {
		++*counter;
	}
}

/* Whether someone else has made the name `found`, since the turn last changed it. */
static bool was_edited(const struct trailer *trailer, const struct name_changes *changes,
		       const struct file_state *found, struct file_state *ret_left)
{
	if (!changes->last)
		return false;
	*ret_left = (struct file_state){ 0 };
	if (record_moves(changes->last))
		return found->mode != 0;
	return stamp_list_outdated(&trailer->stamps,
				   (size_t)(changes->last - trailer->turn->records), found,
				   changes->renamed, ret_left);
}

/* A rewind compares this where the turn left off, so that the edit is a conflict. */
static int note_edit(struct trailer *trailer, const struct name_changes *changes,
		     struct file_state left)
{
	left.stored = changes->last->order;
	return emit(trailer, (struct turn_record){ .kind = RECORD_LEFT,
						   .path = changes->last->path,
						   .state = left });
}

/* A name that the turn meets for the first time, in a directory that it made, is someone else's. */
static int note_if_foreign(struct trailer *trailer, struct pathnode *node)
{
	const struct name_changes *changes = pathmap_value(node);
	const struct name_changes *parent = pathmap_value(node->parent);

	if (changes->touched || !parent || !parent->made || !trailer->stamps.count)
		return 0;

	auto_free char *path = path_join(parent->made->path, node->name);
	const struct turn_record left = { .kind = RECORD_LEFT,
					  .path = path,
					  .state.stored = parent->made->order };

	return path ? emit(trailer, left) : -ENOMEM;
}

static bool existed(const struct name_changes *changes)
{
	return changes->first ? changes->first->state.mode != 0 : changes->moved;
}

static void count_as_removed(struct trailer *trailer, struct pathnode *top, const char *path)
{
	for (struct pathnode *node = top; node; node = pathmap_next(node, top))
		if (existed(pathmap_value(node)))
			count(trailer, path, &trailer->totals.removed);
}

static int follow_move(struct trailer *trailer, const struct turn_record *record)
{
	struct pathnode *from = pathmap_reach(&trailer->names, record->path);
	struct pathnode *to = pathmap_reach(&trailer->names, record->text);
	int result = from && to ? note_if_foreign(trailer, from) : -ENOMEM;

	if (result == 0 && record->kind == RECORD_EXCHANGE)
		result = note_if_foreign(trailer, to);
	if (result < 0)
		return result;

	struct name_changes *arriving = pathmap_value(from);
	struct name_changes *leaving = pathmap_value(to);

	arriving->touched = arriving->moved = true;
	arriving->renamed = record->order;
	pathmap_swap(from, to);
	if (record->kind == RECORD_EXCHANGE) {
		leaving->touched = leaving->moved = true;
		leaving->renamed = record->order;
		return 0;
	}
	count_as_removed(trailer, to, record->text);
	while (to->child)
		pathmap_drop(&trailer->names, to->child);
	*leaving = (struct name_changes){ .touched = true, .saves = 1, .last = record };
	return 0;
}

static int follow(struct trailer *trailer, const struct turn_record *record)
{
	if (record->kind == RECORD_OUTSIDE)
		trailer->totals.outside++;
	if (record->kind == RECORD_LOST)
		trailer->totals.flags |= TURN_INCOMPLETE;
	if (record_moves(record))
		return follow_move(trailer, record);
	if (!record_saves(record))
		return 0;

	const size_t index = (size_t)(record - trailer->turn->records);
	struct pathnode *node = pathmap_reach(&trailer->names, record->path);
	struct name_changes *changes = pathmap_value(node);
	struct file_state left;

	if (!changes)
		return -ENOMEM;

	int result = was_edited(trailer, changes, &record->state, &left)
			     ? note_edit(trailer, changes, left)
			     : 0;

	if (result == 0 && record->state.mode)
		result = note_if_foreign(trailer, node);
	if (!record->state.mode)
		changes->made = record;
	if (!changes->first)
		changes->first = record;
	changes->last = record;
	changes->touched = true;
	changes->saves++;
	changes->shared |= index < trailer->stamps.count && trailer->stamps.items[index].shared;
	return result;
}

/* Equal sizes and times prove nothing: an archive may give every version the same time. */
static bool is_unchanged(const struct trailer *trailer, const struct name_changes *changes,
			 const struct metadata *now, const char *path)
{
	const struct file_state *before = &changes->first->state;

	if (!metadata_matches(now, changes->first) || before->uid != now->state.uid ||
	    before->gid != now->state.gid)
		return false;
	if (!S_ISREG(before->mode))
		return true;
	if (!before->blob)
		return changes->saves == 1;

	auto_fd int fd = blob_open(trailer->dir_fd, before->blob);

	return blob_equals(fd, trailer->store->backing, path);
}

static void count_change(struct trailer *trailer, const struct name_changes *changes, bool exists,
			 bool unchanged, const char *path)
{
	struct turn_totals *totals = &trailer->totals;

	if (existed(changes) != exists)
		count(trailer, path, exists ? &totals->created : &totals->removed);
	else if (exists && changes->first && !unchanged)
		count(trailer, path, &totals->modified);
	if (exists && existed(changes) && changes->moved)
		count(trailer, path, &totals->moved);
	/* Undoing the other turn brings it back, so this one must be kept to remove it again. */
	if (!exists && !existed(changes) && changes->shared)
		count(trailer, path, &totals->removed);
}

static bool has_one_record(const struct name_changes *changes, const struct pathnode *node)
{
	return changes->first && changes->saves == 1 && !changes->moved &&
	       !(changes->shared && !existed(changes)) && !node->child;
}

static bool left_as_found(const struct file_state *left, const struct file_state *before)
{
	return state_alike(left, before) && (!left->mode || left->changed == before->changed);
}

static int note_edited(struct trailer *trailer, struct pathnode *node,
		       const struct file_state *left, const char *name)
{
	const struct name_changes *changes = pathmap_value(node);

	/* The turn only opened the file, or has removed again what it made. */
	if (has_one_record(changes, node) && left_as_found(left, &changes->first->state))
		return cancel(trailer, changes->first);
	count_change(trailer, changes, left->mode != 0, false, name);
	return note_edit(trailer, changes, *left);
}

/* By it a rewind knows a file that was written again with the same content. 0 for none. */
static uint64_t checksum_at(struct trailer *trailer, const char *path,
			    const struct file_state *seen)
{
	if (staged_is_index(path))
		return staged_checksum_at(trailer->store->backing, path);
	if (seen->size > SUMMED_SIZE_MAX || strstr(path, "/.git/objects/") ||
	    strstr(path, "/node_modules/") || trailer->summed >= SUMMED_FILES_MAX)
		return 0;
	trailer->summed++;

	struct stat st;
	auto_fd int fd = backing_open(trailer->store->backing, path, &st);
	uint64_t checksum = 0;

	if (fd < 0 || blob_checksum(fd, &checksum) < 0 || fstat(fd, &st) < 0)
		return 0;
	/* The host may have written to it meanwhile. */
	return state_of(&st).changed == seen->changed ? checksum : 0;
}

static int note_outcome(struct trailer *trailer, struct pathnode *node)
{
	const struct store *store = trailer->store;
	struct name_changes *changes = pathmap_value(node);
	const struct name_changes *parent = pathmap_value(node->parent);
	bool reachable = !parent || parent->holds_names;

	changes->holds_names = reachable;
	if (!changes->touched)
		return 0;

	auto_free char *path = pathmap_path(node, store->workspace);
	auto_metadata struct metadata now = { 0 };

	if (!path)
		return -ENOMEM;

	const char *below = store_name(store, path);
	int result = reachable ? metadata_read(store->backing, path, &now) : 0;
	struct file_state left;

	/* Of what cannot be seen, as in a directory of mode 000, only the ctime tells later. */
	if (result < 0) {
		trailer->turn->has_unseen = true;
		count(trailer, below, &trailer->totals.modified);
		return fd_is_shortage(result) ? result : 0;
	}
	changes->holds_names = S_ISDIR(now.state.mode);
	if (was_edited(trailer, changes, &now.state, &left))
		return note_edited(trailer, node, &left, below);

	bool unchanged = changes->first && is_unchanged(trailer, changes, &now, path);

	count_change(trailer, changes, now.state.mode != 0, unchanged, below);
	if (unchanged && has_one_record(changes, node))
		return cancel(trailer, changes->first);
	if (!reachable)
		return 0;
	if (S_ISREG(now.state.mode))
		now.state.checksum = checksum_at(trailer, path, &now.state);
	return emit(trailer, (struct turn_record){ .kind = RECORD_AFTER,
						   .path = below,
						   .text = now.text,
						   .state = now.state });
}

static uint64_t bytes_on_disk(const struct trailer *trailer)
{
	const uint64_t block = 4096;
	uint64_t bytes = 2 * block + trailer->turn->log.size + trailer->out.size;

	for (size_t i = 0; i < trailer->turn->count; i++) {
		const struct turn_record *record = &trailer->turn->records[i];

		if (record_saves(record) && !record->cancelled)
			bytes += record->state.stored;
	}
	return bytes;
}

static int compose(struct trailer *trailer)
{
	const struct turn *turn = trailer->turn;
	int result = emit(trailer, (struct turn_record){ .kind = RECORD_TRAILER });

	if (result == 0 && (trailer->totals.flags & TURN_KILLED))
		result = cancel_unmade(trailer);
	for (size_t i = 0; result == 0 && i < turn->count; i++)
		if (!turn->records[i].cancelled)
			result = follow(trailer, &turn->records[i]);
	for (struct pathnode *node = trailer->names.root; result == 0 && node;
	     node = pathmap_next(node, trailer->names.root))
		result = note_outcome(trailer, node);
	if (!trailer->beyond_index)
		trailer->totals.flags |= TURN_INDEX_ONLY;
	trailer->totals.time = store_time();
	trailer->totals.bytes = bytes_on_disk(trailer);
	if (result < 0)
		return result;
	return emit(trailer, (struct turn_record){ .kind = RECORD_END, .totals = trailer->totals });
}

/* Nothing is synced, so after a power cut the log may lack changes that reached the disk. */
static bool crossed_a_restart(const struct turn *turn)
{
	uint64_t then = turn_begin(turn)->start.boot;
	uint64_t now = store_boot();

	return then && now && then != now;
}

int trailer_add(const struct store *store, struct turn *turn, unsigned flags)
{
	if (turn_end(turn))
		return 0;
	if (turn->marked_incomplete || ((flags & TURN_KILLED) && crossed_a_restart(turn)))
		flags |= TURN_INCOMPLETE;

	auto_fd int dir_fd = store_open_turn(store, turn->folder, turn->id);
	struct trailer trailer = {
		.store = store,
		.turn = turn,
		.dir_fd = dir_fd,
		.names = { .value_size = sizeof(struct name_changes) },
		.totals = { .flags = flags },
		.order = turn->records[turn->count - 1].order,
	};
	int result = dir_fd < 0 ? 0 : stamp_list_read(dir_fd, &trailer.stamps);

	if (result == 0)
		result = fd_is_shortage(dir_fd) ? dir_fd : compose(&trailer);
	free(trailer.stamps.items);
	pathmap_clear(&trailer.names);
	if (result == 0)
		result = turn_extend(turn, &trailer.out);
	bytes_clear(&trailer.out);
	return result;
}

bool trailer_is_empty(const struct turn *turn)
{
	const struct turn_totals *totals = &turn_end(turn)->totals;

	/* An undo that had nothing to restore still marks its turns as undone. */
	if (*turn_begin(turn)->text && !(totals->flags & TURN_KILLED))
		return false;
	return !(totals->flags & TURN_INCOMPLETE) && !totals->created && !totals->modified &&
	       !totals->removed && !totals->moved && !totals->git && !totals->outside;
}

/* Truncating frees the room that was set aside, so only a torn record is cut off beforehand. */
static int write_from(int log_fd, const struct bytes *log, size_t at)
{
	if (lseek(log_fd, 0, SEEK_END) != (off_t)at && ftruncate(log_fd, (off_t)at) < 0)
		return -errno;
	while (at < log->size) {
		ssize_t written = pwrite(log_fd, log->data + at, log->size - at, (off_t)at);

		if (written < 0)
			return -errno;
		at += (size_t)written;
	}
	return fd_result(ftruncate(log_fd, (off_t)at));
}

/* A killed writer may also have made a blob and no record of it. */
static void remove_unused_files(const struct store *store, const struct turn *turn, bool killed)
{
	auto_fd int dir_fd = store_open_turn(store, turn->folder, turn->id);
	auto_ids struct ids blobs = { 0 };

	if (dir_fd < 0 || (killed && ids_list(dir_fd, ".", &blobs) < 0))
		return;
	(void)unlinkat(dir_fd, STAMPS_FILE, 0);

	auto_free bool *used = calloc(blobs.count + 1, sizeof(*used));

	for (size_t i = 0; used && i < turn->count; i++) {
		const struct turn_record *record = &turn->records[i];

		if (!record_saves(record) || !record->state.blob)
			continue;
		if (record->cancelled)
			blob_remove(dir_fd, record->state.blob);

		const uint64_t *found = ids_find(&blobs, record->state.blob);

		if (found)
			used[found - blobs.items] = true;
	}
	for (size_t i = 0; used && i < blobs.count; i++)
		if (!used[i])
			blob_remove(dir_fd, blobs.items[i]);
}

int trailer_write(const struct store *store, uint64_t id, int log_fd, unsigned flags,
		  struct turn_totals *ret)
{
	auto_turn struct turn turn = { 0 };
	int result = turn_load(store, TURNS_OPEN, id, &turn);
	size_t recorded = turn.log.size;

	if (result == 0)
		result = trailer_add(store, &turn, flags);
	if (result == -ENOENT || (result == 0 && trailer_is_empty(&turn)))
		return store_drop_turn(store, TURNS_OPEN, id);
	if (result == 0)
		result = write_from(log_fd, &turn.log, recorded);
	if (result < 0)
		return result;
	remove_unused_files(store, &turn, flags & TURN_KILLED);
	*ret = turn_end(&turn)->totals;
	return turn.has_unseen ? TRAILER_PARTIAL : TRAILER_WHOLE;
}
