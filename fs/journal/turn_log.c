#include "fs/journal/turn_log.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <time.h>

#include "fs/journal/trailer.h"
#include "fs/journal/turn.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* Records go on past the limit by this much, so that work which needs no copy goes on. */
#define LOG_ALLOWANCE (1 << 20)
/* An AFTER is at most this much longer than the record that it answers, its text aside. */
#define AFTER_EXCESS 96
/* The log's room on disk grows by this much at least. */
#define LOG_ROOM_STEP 8192
/* A folder and a log. */
#define TURN_OVERHEAD 8192
/* `turns` and `undo` read the head of every turn, so their number is bounded too. */
#define TURNS_MAX 2000
/*
 * Trimming reads every turn. It is due after this many, and an eighth of those that it kept, so its
 * share of a turn's cost is constant. That bounds their number, and the error of `used`.
 */
#define TRIM_PERIOD 64

struct turn_log {
	const struct store *store;
	uint64_t id, keep_from;
	int dir_fd, log_fd;
	_Atomic uint64_t blobs, bytes, linked, limit;
	atomic_bool incomplete;
	_Atomic uint64_t next_trim; /* in `bytes`: spaces the attempts when they cannot help */
	pthread_mutex_t log_lock;   /* for all below */
	struct bytes pending;
	struct bytes owed; /* the orders whose CANCEL could not be written */
	uint32_t records;
	_Atomic uint64_t log_size;
	uint64_t promised, room; /* what the ended log will need, and what the disk has granted */
};

static void turn_log_free(struct turn_log *log)
{
	fd_close_scope(&log->log_fd);
	fd_close_scope(&log->dir_fd);
	bytes_clear(&log->pending);
	bytes_clear(&log->owed);
	pthread_mutex_destroy(&log->log_lock);
	free(log);
}

static bool log_exceeds(uint64_t size, uint64_t limit)
{
	return size > LOG_SIZE_MAX || (size > LOG_ALLOWANCE && size - LOG_ALLOWANCE > limit);
}

/* So a turn can be ended on a disk that it has filled. */
static int set_room_aside(struct turn_log *log)
{
	const uint64_t promised = log->promised + 2 * log->pending.size + AFTER_EXCESS;

	if (log_exceeds(log->log_size + log->pending.size, log->limit))
		return -EFBIG;
	if (promised > log->room) {
		const uint64_t room = promised + promised / 8 + LOG_ROOM_STEP;

		if (fallocate(log->log_fd, FALLOC_FL_KEEP_SIZE, (off_t)log->room,
			      (off_t)(room - log->room)) < 0 &&
		    errno != EOPNOTSUPP)
			return -errno;
		log->room = room;
	}
	log->promised = promised;
	return 0;
}

static int write_pending(struct turn_log *log)
{
	const struct bytes *pending = &log->pending;
	ssize_t written = pwrite(log->log_fd, pending->data, pending->size, (off_t)log->log_size);

	if (written < 0)
		return -errno;
	/* A shorter record must not leave the rest of this one behind it. */
	if (written != (ssize_t)pending->size) {
		log->room = log->log_size;
		return ftruncate(log->log_fd, (off_t)log->log_size) < 0 ? -errno : -ENOSPC;
	}
	log->log_size += pending->size;
	log->records++;
	log->bytes += pending->size;
	log->store->counters->used += pending->size;
	return 0;
}

int turn_log_append(struct turn_log *log, struct turn_record *record)
{
	pthread_mutex_lock(&log->log_lock);
	record->order = store_next_order(log->store);
	record->index = log->records;

	int result = record_pack(record, &log->pending);

	if (result == 0 && record->kind != RECORD_CANCEL)
		result = set_room_aside(log);
	if (result == 0)
		result = write_pending(log);
	log->pending.size = 0;
	pthread_mutex_unlock(&log->log_lock);
	return result;
}

static int append_cancel(struct turn_log *log, uint64_t order)
{
	return turn_log_append(log,
			       &(struct turn_record){ .kind = RECORD_CANCEL, .cancels = order });
}

static void set_incomplete_bit(const struct turn_log *log, bool set)
{
	(void)fchmod(log->log_fd, set ? 0600 | LOG_INCOMPLETE_BIT : 0600);
}

void turn_log_cancel(struct turn_log *log, uint64_t order)
{
	if (append_cancel(log, order) == 0)
		return;
	set_incomplete_bit(log, true);
	pthread_mutex_lock(&log->log_lock);
	if (bytes_add(&log->owed, &order, sizeof(order)) < 0)
		log->incomplete = true;
	pthread_mutex_unlock(&log->log_lock);
}

static void append_owed_cancels(struct turn_log *log)
{
	const uint64_t *orders = (const uint64_t *)log->owed.data;

	for (size_t i = 0; i < log->owed.size / sizeof(*orders); i++)
		if (append_cancel(log, orders[i]) < 0)
			return;
	if (orders && !log->incomplete)
		set_incomplete_bit(log, false);
}

static int start_log(struct turn_log *log, const struct turn_title *title, uint64_t boot)
{
	struct turn_record begin = {
		.kind = RECORD_BEGIN,
		.path = title->command,
		.text = title->reverts,
		.start = { title->kind, store_time(), boot, title->background },
	};

	log->log_fd = openat(log->dir_fd, "log", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (log->log_fd < 0 || TEMP_FAILURE_RETRY(flock(log->log_fd, LOCK_EX)) < 0)
		return -errno;

	int result = bytes_add(&log->pending, LOG_HEADING, sizeof(LOG_HEADING) - 1);

	return result < 0 ? result : turn_log_append(log, &begin);
}

int turn_log_begin(const struct store *store, const struct turn_title *title, struct turn_log **ret)
{
	const uint64_t boot = store_boot();
	struct turn_log *log = malloc(sizeof(*log));

	if (!log)
		return -ENOMEM;
	*log = (struct turn_log){ .store = store,
				  .log_fd = -1,
				  .limit = UINT64_MAX,
				  .log_lock = PTHREAD_MUTEX_INITIALIZER };
	log->dir_fd = store_add_turn(store, boot, &log->id);

	int result = log->dir_fd < 0 ? log->dir_fd : start_log(log, title, boot);

	if (result < 0) {
		if (log->dir_fd >= 0)
			(void)store_drop_turn(store, TURNS_OPEN, log->id);
		turn_log_free(log);
		return result;
	}
	log->keep_from = title->keep_from ? title->keep_from : log->id;
	store->counters->used += TURN_OVERHEAD;
	*ret = log;
	return 0;
}

uint64_t turn_log_id(const struct turn_log *log)
{
	return log->id;
}

int turn_log_folder(const struct turn_log *log)
{
	return log->dir_fd;
}

uint64_t turn_log_new_blob(struct turn_log *log)
{
	return ++log->blobs;
}

void turn_log_set_limit(struct turn_log *log, uint64_t limit)
{
	log->limit = limit;
}

static uint64_t measure_folder(const struct store *store, enum turn_folder folder, uint64_t id)
{
	auto_fd int dir_fd = store_open_turn(store, folder, id);
	auto_ids struct ids blobs = { 0 };
	uint64_t blocks = 0;
	struct stat st;

	if (dir_fd < 0 || ids_list(dir_fd, ".", &blobs) < 0)
		return 0;
	if (fstatat(dir_fd, "log", &st, AT_SYMLINK_NOFOLLOW) == 0)
		blocks += (uint64_t)st.st_blocks;
	for (size_t i = 0; i < blobs.count; i++)
		if (fstatat(dir_fd, number_name(blobs.items[i]).text, &st, AT_SYMLINK_NOFOLLOW) ==
		    0)
			blocks += (uint64_t)st.st_blocks;
	return blocks * 512;
}

static uint64_t measure_closed(const struct store *store, uint64_t id)
{
	auto_turn struct turn turn = { 0 };

	if (turn_skim(store, id, &turn) < 0)
		return measure_folder(store, TURNS_CLOSED, id);
	return turn_end(&turn)->totals.bytes;
}

/* Drops the oldest closed turns before `keep_from` until `limit` bytes are left, and corrects
 * `used`. */
static int trim_journal(const struct store *store, uint64_t limit, uint64_t keep_from)
{
	auto_ids struct ids open = { 0 };
	auto_ids struct ids closed = { 0 };
	uint64_t used = 0;
	int result = ids_list(store->folders[TURNS_OPEN], ".", &open);

	if (result == 0)
		result = ids_list(store->folders[TURNS_CLOSED], ".", &closed);
	if (result < 0)
		return result;
	for (size_t i = 0; i < open.count; i++)
		if (!ids_find(&closed, open.items[i]))
			used += measure_folder(store, TURNS_OPEN, open.items[i]);

	size_t oldest_kept = closed.count;

	for (; oldest_kept > 0; oldest_kept--) {
		uint64_t id = closed.items[oldest_kept - 1];
		uint64_t size = measure_closed(store, id);
		bool fits = used + size <= limit && closed.count - oldest_kept < TURNS_MAX;

		if (!fits && id < keep_from)
			break;
		used += size;
	}
	if (oldest_kept > 0 && store->counters->dropped < closed.items[oldest_kept - 1])
		store->counters->dropped = closed.items[oldest_kept - 1];
	/* Oldest first, so that only a turn which was open meanwhile is followed by a gap. */
	for (size_t i = 0; result == 0 && i < oldest_kept; i++)
		result = store_drop_turn(store, TURNS_CLOSED, closed.items[i]);
	store->counters->used = used;
	store->counters->next_trim = keep_from + TRIM_PERIOD + (closed.count - oldest_kept) / 8;
	return result;
}

/* With room to spare, and never waiting for a reader. `exempt` bytes of what stays do not count. */
static void trim_if_free(const struct store *store, uint64_t limit, uint64_t keep_from,
			 uint64_t exempt)
{
	auto_fd int lock_fd = store_lock(store, LOCK_EX | LOCK_NB);
	uint64_t target = store->counters->used > limit ? limit - limit / 16 : limit;

	if (__builtin_add_overflow(target, exempt, &target))
		target = UINT64_MAX;
	if (lock_fd >= 0 && trim_journal(store, target, keep_from) == 0 &&
	    store->counters->used >= exempt)
		store->counters->used -= exempt;
}

int turn_log_reserve(struct turn_log *log, uint64_t bytes, enum share share)
{
	const struct store *store = log->store;
	const uint64_t limit = log->limit;

	if (share == SHARE_HALF && log_exceeds(2 * log->log_size, limit))
		return -EFBIG;
	if (bytes == 0)
		return 0;

	uint64_t own = atomic_fetch_add(&log->bytes, bytes) + bytes;

	if (own > (share == SHARE_HALF ? limit / 2 : limit)) {
		log->bytes -= bytes;
		return -EFBIG;
	}
	if (atomic_fetch_add(&store->counters->used, bytes) + bytes > limit &&
	    own >= log->next_trim) {
		log->next_trim = own + limit / 16;
		trim_if_free(store, limit - bytes, log->keep_from, log->linked);
		store->counters->used += bytes;
	}
	return 0;
}

void turn_log_release(struct turn_log *log, uint64_t bytes)
{
	struct store_counters *counters = log->store->counters;

	log->bytes -= bytes;
	if (counters->used >= bytes)
		counters->used -= bytes;
}

void turn_log_count_link(struct turn_log *log, uint64_t bytes)
{
	log->linked += bytes;
}

void turn_log_mark_incomplete(struct turn_log *log)
{
	log->incomplete = true;
	set_incomplete_bit(log, true);
}

/* A `git status` must not cost the user a removal that was larger than the limit. */
static void trim_after(const struct store *store, uint64_t keep_from, uint64_t limit,
		       uint64_t linked, const struct turn_totals *totals)
{
	if (store->counters->linked > 0 && totals_is_noise(totals))
		return;
	store->counters->used += atomic_exchange(&store->counters->linked, linked);
	if (store->counters->used > limit || keep_from >= store->counters->next_trim)
		trim_if_free(store, limit, keep_from, linked);
}

/* Files are dated by a clock that lags by up to a tick. An edit from now on must look later. */
static void await_next_tick(void)
{
	struct timespec tick = { 0 };

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	tick.tv_nsec *= 2;
	clock_nanosleep(CLOCK_MONOTONIC, 0, &tick, NULL);
}

int turn_log_finish(struct turn_log *log, unsigned flags, bool closes, struct turn_totals *ret)
{
	const struct store *store = log->store;
	const uint64_t id = log->id, keep_from = log->keep_from;
	const uint64_t limit = log->limit;
	const uint64_t linked = log->linked;

	append_owed_cancels(log);

	int result = trailer_write(log->store, id, log->log_fd, flags, ret);

	if (result == 0 && store->counters->used >= log->bytes + TURN_OVERHEAD)
		store->counters->used -= log->bytes + TURN_OVERHEAD;
	if (result > 0 && closes) {
		int moved = store_close_turn(store, id);

		result = moved < 0 ? moved : result;
	}
	turn_log_free(log);
	if (result > 0)
		trim_after(store, keep_from, limit, linked, ret);
	if (result == TRAILER_PARTIAL)
		await_next_tick();
	return result;
}
