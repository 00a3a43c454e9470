#include "mount-helper/undo/rewinder.h"

#include <inttypes.h>
#include <string.h>

#include "fs/undo/recover.h"
#include "fs/undo/restore.h"
#include "mount-helper/base/no_memory.h"
#include "mount-helper/base/say.h"
#include "mount-helper/load/rules.h"
#include "mount-helper/undo/progress.h"
#include "policy/base/scope.h"

/* The rules are read only if [undo] skip is needed, so that broken ones never bar an undo. */
struct skip_rules {
	const struct site *site;
	struct policy *policy;
	bool tried;
};

static bool is_skipped(void *context, const char *path)
{
	struct skip_rules *skip = context;
	const struct options quiet = { .quiet = true };
	struct problem problem;

	if (!skip->tried && rules_load(skip->site, &quiet, NULL, &skip->policy, &problem) < 0)
		say("[undo] skip is not heeded: %s", problem.text);
	skip->tried = true;
	return skip->policy && policy_skips_undo(skip->policy, path);
}

static void tell_conflict(const char *prefix, const struct conflict *conflict)
{
	static const char *const causes[] = {
		[CONFLICT_CHANGED] = "has changed since turn",
		[CONFLICT_REMOVED] = "has been removed since turn",
		[CONFLICT_CREATED] = "has been created since turn",
		[CONFLICT_LINK] = "has become a link since turn",
		[CONFLICT_NO_PARENT] = "is no longer a directory, as it was in turn",
		[CONFLICT_OVERLAP] = "was also changed, at the same time, by turn",
		[CONFLICT_STALE_COPY] = "was damaged, or still being written, once saved by turn",
	};
	const char *path = *conflict->path ? conflict->path : ".";

	if (conflict->turn)
		say("%s: %s %s %" PRIu64, prefix, path, causes[conflict->cause], conflict->turn);
	else
		say("%s: %s was made by no turn, in a directory that must go", prefix, path);
}

static int by_path(const void *left, const void *right)
{
	const struct conflict *a = left;
	const struct conflict *b = right;
	int order = strcmp(a->path, b->path);

	return order ? order : (int)b->cause - (int)a->cause;
}

/* Says each path once, and returns their number. */
static size_t tell_conflicts(struct rewind *rewind, const char *prefix)
{
	const struct conflict *conflicts;
	size_t count = rewind_conflicts(rewind, &conflicts);
	size_t paths = 0;

	if (count > 0)
		qsort(rewind->conflicts.data, count, sizeof(*conflicts), by_path);
	for (size_t i = 0; i < count; i++) {
		if (conflicts[i].cause == CONFLICT_WITHDRAWN ||
		    (i > 0 && strcmp(conflicts[i].path, conflicts[i - 1].path) == 0))
			continue;
		tell_conflict(prefix, &conflicts[i]);
		paths++;
	}
	return paths;
}

static int refuse_incomplete(const struct timeline *timeline, struct problem *problem)
{
	for (size_t i = 0; i < timeline->count; i++) {
		const struct entry *entry = &timeline->entries[i];

		if (entry->chosen && entry->id < timeline->dropped)
			return problem_set(problem, -ENODATA,
					   "later turns up to %" PRIu64
					   " have been dropped for [undo] limit, so "
					   "nothing was changed; --force undoes turn %" PRIu64
					   " without them",
					   timeline->dropped, entry->id);
		if (!entry->chosen || !(entry->ending.flags & TURN_INCOMPLETE))
			continue;
		archive_tell_gaps(entry, "cannot be restored");
		return problem_set(problem, -ENODATA,
				   "turn %" PRIu64
				   " is incomplete, so nothing was changed; --force "
				   "restores the part that was saved",
				   entry->id);
	}
	return 0;
}

static int plan(const struct rewind_job *job, struct rewind *rewind, struct rewind_outcome *outcome)
{
	const struct timeline *timeline = &job->source->timeline;
	struct problem *problem = rewind->image.problem;
	const bool force = job->options->force;
	auto_bytes struct bytes strands = { 0 };
	int result = timeline_strands(timeline, &strands, problem);

	if (result == 0 && !force)
		result = refuse_incomplete(timeline, problem);
	if (result == 0)
		result = rewind_replay(rewind, (const struct strand *)strands.data,
				       strands.size / sizeof(struct strand));
	if (result == 0)
		result = rewind_complete(rewind);
	if (result < 0)
		return result;
	outcome->overwritten = tell_conflicts(rewind, force ? "overriding a conflict" : "conflict");
	if (force || outcome->overwritten == 0)
		return 0;
	return problem_set(problem, -EBUSY,
			   "nothing was changed; --force goes ahead, and keeps what it overwrites");
}

static int count_step(void *context, enum step_kind kind, const char *path, const char *from)
{
	struct rewind_outcome *outcome = context;

	(void)path;
	(void)from;
	outcome->steps[kind]++;
	return 0;
}

static int print_step(void *context, enum step_kind kind, const char *path, const char *from)
{
	static const char *const verbs[] = { "remove ", "restore", "move   ", "reset  " };

	say_result("%s %s%s%s", verbs[kind], from ? from : "", from ? " -> " : "",
		   *path ? path : ".");
	return count_step(context, kind, path, from);
}

static int cannot_record(struct problem *problem, int error)
{
	return problem_set(problem, error, "cannot write to the journal: %s", strerror(-error));
}

static int carry_out(const struct rewind_job *job, struct rewind *rewind, struct hands *hands,
		     struct rewind_outcome *outcome)
{
	struct progress progress = { .verb = "restoring", .interruptible = true };
	const struct voice voice = progress_voice(&progress);
	struct problem *problem = rewind->image.problem;
	int result = hands_begin(hands);

	if (result < 0)
		return cannot_record(problem, result);
	progress_hold_signals();
	result = restore(&rewind->image, job->source->ledger.store, hands, &voice);
	if (result < 0)
		return result;

	uint64_t id = draft_id(hands->recorder.draft);

	result = recorder_finish(&hands->recorder, 0, true);
	outcome->turn = result > 0 ? id : 0;
	return result < 0 ? cannot_record(problem, result) : 0;
}

/* A turn that was begun and did not end well is treated as if it had been killed. */
static void roll_back(struct hands *hands)
{
	struct progress progress = { .verb = "rolling back" };
	const struct voice voice = progress_voice(&progress);
	struct problem problem;

	if (hands->recorder.draft)
		(void)recorder_finish(&hands->recorder, TURN_KILLED, false);
	if (recover(&hands->recorder.ledger, &voice, &problem) < 0)
		say("%s", problem.text);
}

static int rewind_with(const struct rewind_job *job, struct hands *hands, struct skip_rules *skip,
		       struct rewind_outcome *outcome, struct problem *problem)
{
	const struct ledger *target = &job->target->ledger;
	const bool dry_run = job->options->dry_run;
	auto_rewind struct rewind rewind = {
		.image = { .backing = target->backing,
			   .root = target->workspace,
			   .unlock = dry_run ? NULL : restore_unlock,
			   .context = hands,
			   .problem = problem },
		.ledger = &job->source->ledger,
		.quiet_since = job->source->timeline.last_activity,
		.skips = is_skipped,
		.skips_context = skip,
	};
	int result = plan(job, &rewind, outcome);

	if (result < 0)
		return result;
	if (dry_run)
		archive_unlock(job->source);
	if (restore_list(&rewind.image, dry_run ? print_step : count_step, outcome) < 0)
		return no_memory(problem);
	return dry_run ? 0 : carry_out(job, &rewind, hands, outcome);
}

int rewinder_run(const struct rewind_job *job, struct rewind_outcome *ret)
{
	const bool into = job->target != job->source;
	auto_free char *reverts = timeline_reverts(&job->source->timeline);
	struct skip_rules skip = { .site = &job->source->site };
	struct hands hands = {
		.recorder = { .ledger = job->target->ledger },
		.title = { job->kind, into ? job->source->site.workspace : NULL,
			   into ? NULL : reverts },
	};
	struct problem problem;
	int result = reverts ? rewind_with(job, &hands, &skip, ret, &problem) : no_memory(&problem);

	policy_unref(skip.policy);
	if (result == 0)
		return EXIT_DONE;
	say("%s", problem.text);
	if (!job->options->dry_run)
		roll_back(&hands);
	return EXIT_FAILED;
}
