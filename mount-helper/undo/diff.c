/*
 * The journal holds only what each turn replaced. What a turn left is in the workspace, or else in
 * the later turn that replaced it, so both sides of a patch are images.
 */
#include <errno.h>
#include <inttypes.h>

#include "mount-helper/base/no_memory.h"
#include "mount-helper/base/say.h"
#include "mount-helper/cli/command.h"
#include "mount-helper/undo/archive.h"
#include "mount-helper/undo/patch.h"
#include "mount-helper/undo/scratch.h"
#include "policy/base/scope.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
};

static int choose_latest(const struct archive *archive, struct choice *ret, struct problem *problem)
{
	const struct timeline *timeline = &archive->timeline;

	for (size_t i = timeline->count; i-- > 0;) {
		struct entry *entry = &timeline->entries[i];

		*ret = (struct choice){ .entry = entry };
		if (entry_is_work(entry) && (entry_standing(entry) & PART_FILES))
			return timeline_read(timeline, entry, problem);
	}
	*ret = (struct choice){ 0 };
	say("no turn has changed %s, or all have been undone", archive->site.workspace);
	return 0;
}

static uint64_t seal_order(const struct turn *turn)
{
	size_t at = turn->count - 1;

	while (at > 0 && turn->records[at].kind != RECORD_SEAL)
		at--;
	return turn->records[at].order;
}

/* The order after which the entry's records take part in the side; UINT64_MAX for none. */
static uint64_t cutoff(const struct choice *choice, const struct entry *entry, enum side side)
{
	const struct entry *shown = choice->entry;

	if (entry_is_void(entry) && (entry != shown || choice->by_checkpoint))
		return UINT64_MAX;
	if (choice->by_checkpoint)
		return side == SIDE_BEFORE && entry->id >= shown->id ? 0 : UINT64_MAX;
	if (entry == shown)
		return side == SIDE_BEFORE ? 0 : seal_order(&shown->turn);

	uint64_t end = turn_end(&shown->turn)->order;

	if (entry->error < 0)
		return entry->id > shown->id ? end : UINT64_MAX;
	return turn_end(&entry->turn)->order > end && !shown->open ? end : UINT64_MAX;
}

static int imagine(const struct timeline *timeline, const struct choice *choice, enum side side,
		   struct rewind *rewind)
{
	auto_bytes struct bytes strands = { 0 };

	for (size_t i = 0; i < timeline->count; i++) {
		struct entry *entry = &timeline->entries[i];
		const struct strand strand = { &entry->turn, ROLE_REWOUND, PART_FILES,
					       cutoff(choice, entry, side) };

		if (strand.after == UINT64_MAX)
			continue;

		int result = timeline_read(timeline, entry, rewind->image.problem);

		if (result < 0)
			return result;
		if (bytes_add(&strands, &strand, sizeof(strand)) < 0)
			return no_memory(rewind->image.problem);
	}
	return rewind_replay(rewind, (const struct strand *)strands.data,
			     strands.size / sizeof(struct strand));
}

/* An image of the present names nothing by itself. */
static int name_what_was_seen(const struct image *before, struct image *after)
{
	struct pathnode *root = before->present.root;
	struct pathnode *found;
	int result = 0;

	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root)) {
		auto_free char *path = pathmap_path(node, "");

		result = path ? image_find(after, path, &found) : no_memory(after->problem);
	}
	return result;
}

static void tell_of_turn(const struct entry *entry)
{
	archive_tell_gaps(entry, "not in the patch");
	if (entry->ending.flags & TURN_INCOMPLETE)
		say("turn %" PRIu64 " is incomplete, and so is the patch", entry->id);
	if (entry->ending.git && !(entry->ending.flags & TURN_INDEX_ONLY))
		say("not in the patch: what turn %" PRIu64 " changed in .git", entry->id);
}

static void tell_gaps(const struct timeline *timeline, const struct choice *choice,
		      const struct rewind *after)
{
	const struct conflict *conflicts;
	size_t count = rewind_conflicts(after, &conflicts);

	for (size_t i = 0; i < count; i++)
		if (conflicts[i].turn == choice->entry->id)
			say("%s has changed outside any turn since; the patch shows that too",
			    conflicts[i].path);
	for (size_t i = 0; i < timeline->count; i++) {
		const struct entry *entry = &timeline->entries[i];

		if (entry == choice->entry ||
		    (choice->by_checkpoint && entry > choice->entry && entry_standing(entry)))
			tell_of_turn(entry);
	}
}

static int export_sides(const struct archive *archive, const struct choice *choice,
			struct scratch *scratch, struct problem *problem)
{
	const struct rewind blank = {
		.image = { .backing = archive->backing,
			   .root = archive->site.workspace,
			   .problem = problem },
		.ledger = &archive->ledger,
	};
	auto_rewind struct rewind before = blank;
	auto_rewind struct rewind after = blank;
	int result = timeline_read(&archive->timeline, choice->entry, problem);

	if (result == 0)
		result = imagine(&archive->timeline, choice, SIDE_BEFORE, &before);
	if (result == 0)
		result = imagine(&archive->timeline, choice, SIDE_AFTER, &after);
	if (result == 0 && choice->by_checkpoint)
		result = name_what_was_seen(&before.image, &after.image);
	if (result == 0)
		result = scratch_fill(scratch, archive->ledger.store, &before.image, &after.image);
	if (result == 0)
		tell_gaps(&archive->timeline, choice, &after);
	if (result == 0 && scratch->left_in_git)
		say("not in the patch: %zu files in .git folders, which git apply would refuse",
		    scratch->left_in_git);
	return result;
}

/* Nothing is locked or left in the scratch folder while a pager takes its time. */
static int make_patch(const struct options *options, FILE **ret, struct problem *problem)
{
	auto_archive struct archive archive = { 0 };
	auto_scratch struct scratch scratch = { 0 };
	struct choice choice = { 0 };
	int result = archive_find(&archive, options->workspace, problem);

	if (result == 0)
		result = archive_open(&archive, ARCHIVE_READ, problem);
	if (result == 0)
		result = options->operand_count
				 ? archive_choose(&archive, options->operands[0], &choice, problem)
				 : choose_latest(&archive, &choice, problem);
	if (result < 0 || !choice.entry)
		return result;
	if (!choice.by_checkpoint && entry_is_void(choice.entry) &&
	    (choice.entry->ending.flags & TURN_KILLED))
		return problem_set(problem, -EINVAL,
				   "turn %" PRIu64 " was rolled back, and changed nothing",
				   choice.entry->id);
	result = scratch_open(&scratch, archive.site.state_dir, problem);
	if (result == 0)
		result = export_sides(&archive, &choice, &scratch, problem);
	archive_unlock(&archive);
	return result < 0 ? result : patch_make(scratch.path, options->stat, ret, problem);
}

static int run_diff(const struct options *options)
{
	struct problem problem;
	FILE *patch = NULL;

	if (make_patch(options, &patch, &problem) < 0)
		return say_problem(&problem, EXIT_FAILED);
	if (patch && !patch_print(patch))
		say("the patch is empty: no file differs in content, name or execute bit");
	return EXIT_DONE;
}

const struct command command_diff = {
	.name = "diff",
	.operands = "[TURN]",
	.max_operands = 1,
	.summary = "Show what a turn changed, as a patch that git apply takes",
	.details = "TURN is a number from 'hedgefs turns'; the default is the turn that undo would "
		   "take. A checkpoint's name shows all that has changed since.",
	.example = "hedgefs diff --stat",
	.takes = TAKES_WORKSPACE | TAKES_STAT,
	.run = run_diff,
};
