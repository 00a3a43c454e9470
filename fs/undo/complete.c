/* The last look at an image before it is restored. */
#include "fs/undo/rewind.h"

#include "fs/fd.h"
#include "fs/undo/blob.h"
#include "policy/base/scope.h"

/* Gives a name its place in the image, with its parents, unless something else belongs there. */
static bool spare(struct image *image, struct pathnode *node)
{
	while (!present_of(node)->wanted) {
		struct pathnode *top = node;

		while (!present_of(top->parent)->wanted)
			top = top->parent;

		struct pathnode *place = pathmap_add(
			&image->wanted, present_of(top->parent)->wanted, top->name, top->length);
		const struct wanted *wanted = wanted_of(place);

		if (!wanted || wanted->present ||
		    (wanted->state.mode &&
		     (!S_ISDIR(wanted->state.mode) || !S_ISDIR(present_of(top)->probe.state.mode))))
			return false;
		image_bind(place, top);
	}
	return true;
}

/* A name that no turn made, in a directory that must go. */
static int meet_stranger(struct rewind *rewind, struct pathnode *node)
{
	const struct present *parent = present_of(node->parent);

	if (!parent->accounted && !parent->wanted)
		return 0;

	auto_free char *path = pathmap_path(node, rewind->ledger->workspace);

	if (path && rewind->skips && rewind->skips(rewind->skips_context, path) &&
	    spare(&rewind->image, node))
		return 0;
	return rewind_add_conflict(rewind, CONFLICT_CREATED, node, 0);
}

static int survey_removals(struct rewind *rewind)
{
	struct pathnode *root = rewind->image.present.root;
	int result = 0;

	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root)) {
		const struct present *present = present_of(node);

		if (present->wanted || !present->probe.state.mode)
			continue;
		if (!present->accounted)
			result = meet_stranger(rewind, node);
		if (result == 0 && !present->wanted && S_ISDIR(present->probe.state.mode))
			result = image_list_present(&rewind->image, node);
	}
	return result;
}

static int verify_blob(struct rewind *rewind, struct pathnode *node)
{
	const struct wanted *wanted = wanted_of(node);
	auto_fd int dir_fd = image_blob_folder(rewind->ledger->store, wanted->turn);
	int result = dir_fd < 0 ? dir_fd : blob_verify(dir_fd, wanted->record);

	if (result == -ESTALE)
		return rewind_add_conflict(rewind, CONFLICT_STALE_COPY, node, wanted->turn->id);
	return result < 0 ? turn_problem(rewind->image.problem, result, wanted->turn->id) : 0;
}

int rewind_complete(struct rewind *rewind)
{
	struct pathnode *root = rewind->image.wanted.root;
	int result = survey_removals(rewind);

	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root))
		if (wanted_of(node)->record && S_ISREG(wanted_of(node)->state.mode))
			result = verify_blob(rewind, node);
	return result;
}
