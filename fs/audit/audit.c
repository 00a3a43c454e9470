/*
 * When a line is written. A refusal or a question goes out before its caller hears the result, and
 * so does a change, except in a burst: then a thread writes the lines in batches.
 */
#include "fs/audit/audit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "fs/audit/deadline.h"
#include "fs/audit/fold.h"
#include "fs/audit/keeper.h"
#include "fs/audit/tally.h"
#include "fs/caller.h"
#include "policy/base/scope.h"

/* More lines than this in one span make a burst, whose lines wait for one span at most. */
#define BURST_LINES 32
#define SPAN_MILLISECONDS 50

/* A batch of this size is written without waiting. */
#define BATCH_BYTES (64U << 10)

/* In a burst a caller's name is reused this long, since /proc costs more than all the rest. */
#define NAME_MILLISECONDS 10
#define NAME_SLOTS 16

struct actor {
	pid_t thread, process;
	struct program_name program;
	int64_t until;
};

struct audit {
	struct audit_config config;
	char *path;
	pthread_mutex_t lock; /* over all below */
	struct logfile file;
	struct keeper keeper;
	bool complained;

	char *batch;
	size_t batch_size, batch_room;
	int64_t batch_due;
	int64_t span_end;
	unsigned span_lines;
	char *modified; /* the path of the batch's last line, if that is an allowed modify */
	pid_t modifier;
	struct fold fold;
	struct actor actors[NAME_SLOTS];

	pthread_t writer;
	pthread_cond_t wake;
	int64_t wakes_at;
	bool has_writer, closing;
};

static void complain_once(struct audit *audit, int error)
{
	struct problem problem;

	if (error >= 0 || audit->complained)
		return;
	audit->complained = true;
	(void)problem_set(&problem, error,
			  "cannot keep the log %s: %s; lines may be missing, the rules still hold",
			  audit->path, strerror(-error));
	audit->config.complain(problem.text);
}

static void add_line(struct audit *audit, struct json_object *object)
{
	auto_free char *line = jsonl_print(object);
	size_t length = line ? strlen(line) : 0;

	if (audit->batch_size + length > audit->batch_room) {
		size_t room = 2 * (audit->batch_size + length);
		char *batch = realloc(audit->batch, room);

		if (batch) {
			audit->batch = batch;
			audit->batch_room = room;
		}
	}
	if (!line || audit->batch_size + length > audit->batch_room) {
		complain_once(audit, -ENOMEM);
		return;
	}
	memcpy(audit->batch + audit->batch_size, line, length);
	audit->batch_size += length;
}

static void release_folds(struct audit *audit, int64_t now)
{
	for (struct json_object *line; (line = fold_release(&audit->fold, now));) {
		add_line(audit, line);
		json_object_put(line);
	}
}

static void write_batch(struct audit *audit)
{
	if (audit->batch_size > 0 && logfile_stale(&audit->file))
		complain_once(audit, keeper_renew(&audit->keeper, &audit->file));
	if (audit->batch_size > 0)
		complain_once(audit, logfile_append(&audit->file, audit->batch, audit->batch_size));
	free(take_ptr(&audit->modified));
	audit->batch_size = 0;
	audit->batch_due = DEADLINE_NEVER;
}

static int64_t next_deadline(const struct audit *audit)
{
	return deadline_first(audit->batch_due, fold_deadline(&audit->fold));
}

static void sleep_until(struct audit *audit, int64_t deadline)
{
	struct timespec until = { .tv_sec = deadline / 1000, .tv_nsec = deadline % 1000 * 1000000 };

	audit->wakes_at = deadline;
	if (deadline == DEADLINE_NEVER)
		pthread_cond_wait(&audit->wake, &audit->lock);
	else
		pthread_cond_clockwait(&audit->wake, &audit->lock, CLOCK_MONOTONIC, &until);
}

static void *run_writer(void *argument)
{
	struct audit *audit = argument;

	pthread_mutex_lock(&audit->lock);
	for (;;) {
		int64_t now = audit->closing ? DEADLINE_NEVER : deadline_now();

		if (now >= next_deadline(audit)) {
			release_folds(audit, now);
			write_batch(audit);
		}
		if (audit->closing)
			break;
		sleep_until(audit, next_deadline(audit));
	}
	pthread_mutex_unlock(&audit->lock);
	return NULL;
}

/* Sees to it that whatever is held back gets written in time. */
static void schedule(struct audit *audit)
{
	int64_t deadline = next_deadline(audit);

	if (deadline >= audit->wakes_at)
		return;
	if (!audit->has_writer)
		audit->has_writer = start_deaf_thread(&audit->writer, run_writer, audit) == 0;
	if (audit->has_writer) {
		audit->wakes_at = deadline;
		pthread_cond_signal(&audit->wake);
		return;
	}
	release_folds(audit, DEADLINE_NEVER);
	write_batch(audit);
}

static bool in_burst(struct audit *audit, int64_t now)
{
	if (now >= audit->span_end) {
		bool goes_on = audit->span_lines > 2 * BURST_LINES &&
			       now < audit->span_end + SPAN_MILLISECONDS;

		audit->span_lines = goes_on ? BURST_LINES : 0;
		audit->span_end = now + SPAN_MILLISECONDS;
	}
	return ++audit->span_lines > BURST_LINES;
}

static const struct actor *actor_of(struct audit *audit, pid_t thread, bool may_reuse, int64_t now)
{
	struct actor *actor = &audit->actors[(unsigned)thread % NAME_SLOTS];

	if (may_reuse && actor->thread == thread && now < actor->until)
		return actor;
	*actor = (struct actor){ .thread = thread, .until = now + NAME_MILLISECONDS };
	if (thread > 0) {
		actor->process = caller_process(thread);
		actor->program = caller_program(actor->process);
	}
	return actor;
}

static void add_event(struct audit *audit, const struct audit_event *event,
		      const struct actor *actor, int64_t now)
{
	struct record_time time = record_now();
	struct record record = {
		.time = time.text,
		.op = event->op,
		.path = event->path,
		.verdict = event->decision.verdict,
		.outcome = event->outcome,
		.rule = event->decision.rule->origin,
		.guarded = event->guarded,
		.from = event->from,
		.link = event->outward_link,
		.pid = actor->process,
		.program = actor->program.text,
	};
	auto_json struct json_object *line = record_encode(&record);

	if (!line || event->outcome != AUDIT_REFUSED ||
	    !fold_absorb(&audit->fold, &record, line, now))
		add_line(audit, line);
}

/* tar sets a file's times, owner and mode in a row, which would give three equal lines. */
static bool same_as_last(struct audit *audit, const struct audit_event *event)
{
	bool plain = event->op == OP_MODIFY && !event->from && !event->outward_link;

	if (plain && audit->modified && audit->modifier == event->pid &&
	    strcmp(audit->modified, event->path) == 0)
		return true;
	free(audit->modified);
	audit->modified = plain ? strdup(event->path) : NULL;
	audit->modifier = event->pid;
	return false;
}

void audit_record(struct audit *audit, const struct audit_event *event)
{
	bool passed = event->outcome == AUDIT_PASSED;
	bool routine = passed && event->decision.verdict == VERDICT_ALLOW;

	if (!audit || (routine && event->op == OP_READ && !audit->config.reads))
		return;
	pthread_mutex_lock(&audit->lock);

	int64_t now = deadline_now();
	bool may_wait = routine && in_burst(audit, now);

	if (audit->config.tally)
		tally_note(audit->config.tally, event);
	if (!may_wait || !same_as_last(audit, event))
		add_event(audit, event, actor_of(audit, event->pid, may_wait, now), now);
	if (may_wait && audit->batch_size < BATCH_BYTES)
		audit->batch_due = deadline_first(audit->batch_due, now + SPAN_MILLISECONDS);
	else
		write_batch(audit);
	schedule(audit);
	pthread_mutex_unlock(&audit->lock);
}

bool audit_wants_reads(const struct audit *audit)
{
	return audit && audit->config.reads;
}

static const char *cause_of(int error)
{
	if (error == -ELOOP)
		return "its path holds a symbolic link, which a fenced program may have planted; "
		       "name the real path";
	if (error == -EMLINK)
		return "it has other hard links; remove it or name another file";
	return error == -EINVAL ? "it is not a regular file; name one" : strerror(-error);
}

static int start(struct audit *audit)
{
	int result = logfile_find(&audit->file, audit->config.path, audit->config.rotate_at);

	audit->path = strdup(audit->config.path);
	if (result < 0 || !audit->path)
		return result < 0 ? result : -ENOMEM;
	result = logfile_renew(&audit->file);
	if (result < 0 && audit->file.fd < 0 && result != -ENOSPC && result != -EDQUOT)
		return result;
	complain_once(audit, result);
	return audit->config.before_confinement ? keeper_start(&audit->keeper, &audit->file) : 0;
}

int audit_open(const struct audit_config *config, struct audit **ret, struct problem *problem)
{
	struct audit *audit = malloc(sizeof(*audit));
	int result = -ENOMEM;

	if (audit) {
		*audit = (struct audit){
			.config = *config,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.wake = PTHREAD_COND_INITIALIZER,
			.batch_due = DEADLINE_NEVER,
			.wakes_at = DEADLINE_NEVER,
		};
		result = start(audit);
	}
	if (result < 0) {
		audit_close(audit);
		return problem_set(problem, result, "cannot open the log %s: %s", config->path,
				   cause_of(result));
	}
	*ret = audit;
	return 0;
}

void audit_close(struct audit *audit)
{
	if (!audit)
		return;
	pthread_mutex_lock(&audit->lock);
	audit->closing = true;
	pthread_cond_signal(&audit->wake);
	pthread_mutex_unlock(&audit->lock);
	if (audit->has_writer)
		pthread_join(audit->writer, NULL);
	else
		run_writer(audit);
	keeper_stop(&audit->keeper);
	logfile_close(&audit->file);
	free(audit->batch);
	free(audit->path);
	free(audit);
}
