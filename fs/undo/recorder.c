#include "fs/undo/recorder.h"

#include <errno.h>
#include <string.h>

#include "fs/undo/pathmap.h"
#include "fs/undo/probe.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

/* A rename within a region is one record. Between two, each is restored without the other. */
enum region {
	REGION_OUTSIDE,
	REGION_SKIPPED,
	REGION_FILES,
	REGION_GIT,
};

int recorder_begin(struct recorder *recorder, const struct draft_title *title)
{
	int result = draft_begin(&recorder->ledger, title, &recorder->draft);

	if (result < 0)
		return result;
	result = saver_new(&recorder->ledger, recorder->draft, &recorder->saver);
	if (result < 0)
		(void)recorder_finish(recorder, 0, true);
	return result;
}

int recorder_finish(struct recorder *recorder, unsigned flags, bool shelve)
{
	saver_free(take_ptr(&recorder->saver));
	return draft_finish(take_ptr(&recorder->draft), flags, shelve);
}

static enum region region_of(const char *workspace, const struct policy *policy, const char *path)
{
	const char *below = path_below(path, workspace);

	if (policy && policy_skips_undo(policy, path))
		return REGION_SKIPPED;
	if (!below)
		return REGION_OUTSIDE;
	return part_of(below) == PART_GIT ? REGION_GIT : REGION_FILES;
}

static bool has_second_path(const struct change *change)
{
	return change->kind == CHANGE_RENAME || change->kind == CHANGE_EXCHANGE ||
	       change->kind == CHANGE_LINK;
}

bool recorder_wants(const char *workspace, const struct policy *policy, const struct change *change)
{
	return region_of(workspace, policy, change->path) != REGION_SKIPPED ||
	       (has_second_path(change) &&
		region_of(workspace, policy, change->to) != REGION_SKIPPED);
}

static int save(struct recorder *recorder, const struct recording *recording, const char *path,
		enum keeping keeping, struct claim *claim)
{
	const struct policy *policy = recording->policy;
	uint64_t limit = policy ? policy_settings(policy)->undo_limit : UINT64_MAX;
	enum region region = region_of(recorder->ledger.workspace, policy, path);

	if (region == REGION_SKIPPED || region == REGION_OUTSIDE)
		return 0;
	return saver_save(recorder->saver, path, keeping, limit, claim);
}

static int first_error(int earlier, int later)
{
	return earlier < 0 ? earlier : later;
}

struct listing {
	struct pathmap *names; /* of bool: whether it is a directory */
	struct pathnode *parent;
};

static int add_name(void *context, const char *name, mode_t type, ino_t inode)
{
	const struct listing *listing = context;
	bool *is_dir =
		pathmap_value(pathmap_add(listing->names, listing->parent, name, strlen(name)));

	(void)inode;
	if (is_dir && S_ISDIR(type))
		*is_dir = true;
	return is_dir ? 0 : -ENOMEM;
}

/* Adds the names beneath `top`, if it is a directory. */
static int list_tree(const struct backing *backing, const char *top, struct pathmap *names)
{
	int result = pathmap_reach(names, "") ? 0 : -ENOMEM;

	for (struct pathnode *node = names->root; node; node = pathmap_next(node, names->root)) {
		struct listing listing = { names, node };

		if (node->parent && !*(bool *)pathmap_value(node))
			continue;

		auto_free char *path = pathmap_path(node, top);
		struct stat st;

		if (!path)
			return -ENOMEM;
		if (backing_stat(backing, path, &st) == 0 && S_ISDIR(st.st_mode))
			result = first_error(result,
					     backing_list(backing, path, add_name, &listing));
	}
	return result;
}

/* Children first, so that reading the log backwards meets each directory before its contents. */
static int save_tree(struct recorder *recorder, const struct recording *recording,
		     const struct pathmap *names, const char *top)
{
	int result = 0;

	for (struct pathnode *node = pathmap_deepest(names->root); node;
	     node = pathmap_next_up(node, names->root)) {
		auto_free char *path = pathmap_path(node, top);

		result = first_error(result,
				     path ? save(recorder, recording, path, KEEP_STRUCTURE, NULL)
					  : -ENOMEM);
	}
	return result;
}

/* Every name that either tree holds is saved on both sides, as what it is or as absent. */
static int before_crossing(struct recorder *recorder, struct recording *recording,
			   const struct change *change)
{
	const struct backing *backing = recorder->ledger.backing;
	auto_pathmap struct pathmap names = { .value_size = sizeof(bool) };
	int result = list_tree(backing, change->path, &names);

	if (change->kind == CHANGE_EXCHANGE)
		result = first_error(result, list_tree(backing, change->to, &names));
	recording->crosses = true;
	result = first_error(result, save_tree(recorder, recording, &names, change->path));
	return first_error(result, save_tree(recorder, recording, &names, change->to));
}

static enum keeping keeping_for_removal(const struct change *change)
{
	if (S_ISDIR(change->type))
		return KEEP_STRUCTURE;
	return change->in_use ? KEEP_ALL : KEEP_REMOVED;
}

static int before_move(struct recorder *recorder, struct recording *recording,
		       const struct change *change)
{
	const struct ledger *ledger = &recorder->ledger;
	const bool exchange = change->kind == CHANGE_EXCHANGE;
	auto_probe struct probe from = { 0 };
	auto_probe struct probe to = { 0 };
	struct record move = {
		.kind = exchange ? RECORD_EXCHANGE : RECORD_MOVE,
		.path = path_below(change->path, ledger->workspace),
		.text = path_below(change->to, ledger->workspace),
	};
	int result = first_error(probe_path(ledger->backing, change->path, &from),
				 probe_path(ledger->backing, change->to, &to));

	/* The kernel refuses all of these, or does nothing. */
	if (result < 0 || !from.state.mode || from.state.inode == to.state.inode ||
	    path_below(change->path, change->to) || path_below(change->to, change->path))
		return result == -EACCES ? 0 : result;

	/* A saved file that is renamed into place, as editors and git do, needs no move. */
	bool as_write =
		!exchange && !S_ISDIR(from.state.mode) && saver_has(recorder->saver, change->path);

	if (as_write || (!exchange && to.state.mode))
		result = save(recorder, recording, change->to, keeping_for_removal(change),
			      &recording->claim);
	if (as_write)
		return result;
	move.state = from.state;
	recording->moves_directory = S_ISDIR(from.state.mode) || S_ISDIR(to.state.mode);

	int appended = draft_append(recorder->draft, &move);

	recording->move_order = appended == 0 ? move.order : 0;
	if (appended < 0)
		draft_mark_incomplete(recorder->draft);
	return first_error(result, appended);
}

/* What became of the skipped names would go unrecorded, and yet be moved back with the rest. */
static bool carries_into_skipped(const struct policy *policy, const struct change *change)
{
	if (policy && change->kind == CHANGE_EXCHANGE)
		return policy_skips_more_beneath(policy, change->path, change->to) ||
		       policy_skips_more_beneath(policy, change->to, change->path);
	return policy && S_ISDIR(change->type) &&
	       policy_skips_more_beneath(policy, change->path, change->to);
}

static int before_rename(struct recorder *recorder, struct recording *recording,
			 const struct change *change)
{
	const char *workspace = recorder->ledger.workspace;
	enum region region = region_of(workspace, recording->policy, change->path);
	enum region other = region_of(workspace, recording->policy, change->to);

	if (region < REGION_FILES && other < REGION_FILES)
		return 0;
	if (region != other || carries_into_skipped(recording->policy, change))
		return before_crossing(recorder, recording, change);
	return before_move(recorder, recording, change);
}

static int save_for(struct recorder *recorder, struct recording *recording,
		    const struct change *change)
{
	struct claim *claim = &recording->claim;

	switch (change->kind) {
	case CHANGE_CREATE:
		return save(recorder, recording, change->path,
			    S_ISDIR(change->type) ? KEEP_STRUCTURE : KEEP_ALL, claim);
	case CHANGE_METADATA:
		return save(recorder, recording, change->path, KEEP_METADATA, claim);
	case CHANGE_REMOVE:
		return save(recorder, recording, change->path, keeping_for_removal(change), claim);
	case CHANGE_LINK:
		return save(recorder, recording, change->to, KEEP_ALL, claim);
	case CHANGE_RENAME:
	case CHANGE_EXCHANGE:
		return before_rename(recorder, recording, change);
	default:
		return save(recorder, recording, change->path, KEEP_ALL, claim);
	}
}

int recorder_before(struct recorder *recorder, struct recording *recording,
		    const struct change *change)
{
	int result = save_for(recorder, recording, change);

	if (result < 0 && !recording->claim.lost)
		draft_mark_incomplete(recorder->draft);
	return result;
}

/* Notes one of a change's paths once the change has happened. */
static void after_path(struct recorder *recorder, const struct recording *recording,
		       const char *path, bool forget)
{
	enum region region = region_of(recorder->ledger.workspace, recording->policy, path);

	if (region == REGION_OUTSIDE && saver_list_outside(recorder->saver, path) < 0)
		draft_mark_incomplete(recorder->draft);
	if (region >= REGION_FILES && forget)
		saver_forget(recorder->saver, path);
}

void recorder_after(struct recorder *recorder, struct recording *recording,
		    const struct change *change, bool happened)
{
	struct record cancel = { .kind = RECORD_CANCEL, .cancels = recording->move_order };
	bool forget =
		recording->crosses || (change->kind == CHANGE_REMOVE && S_ISDIR(change->type));

	if (!happened && cancel.cancels && draft_append(recorder->draft, &cancel) < 0)
		draft_mark_incomplete(recorder->draft);
	saver_settle(recorder->saver, &recording->claim, happened);
	if (!happened)
		return;
	if (recording->move_order)
		saver_moved(recorder->saver, change->path, change->to,
			    change->kind == CHANGE_EXCHANGE, recording->moves_directory);
	if (change->kind != CHANGE_LINK)
		after_path(recorder, recording, change->path, forget);
	if (has_second_path(change))
		after_path(recorder, recording, change->to, forget);
}
