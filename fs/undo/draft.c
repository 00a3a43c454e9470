#include "fs/undo/draft.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include "fs/fd.h"
#include "fs/undo/seal.h"
#include "fs/undo/trim.h"
#include "policy/base/scope.h"

/* Records go on past the limit by this much, so that a turn can still say what it lost. */
#define LOG_ALLOWANCE (1 << 20)
/* A folder and a log. */
#define TURN_OVERHEAD 8192
/* One turn in this many trims regardless, which bounds their number and the board's error. */
#define TRIM_PERIOD 64

struct draft {
	struct ledger ledger;
	uint64_t id;
	int dir_fd, log_fd;
	_Atomic uint64_t blobs, bytes, limit;
	_Atomic uint64_t next_trim; /* in `bytes`: spaces the attempts when they cannot help */
	pthread_mutex_t log_lock;   /* for the two below */
	struct bytes pending;
	uint64_t log_size;
};

static void draft_free(struct draft *draft)
{
	fd_close_scope(&draft->log_fd);
	fd_close_scope(&draft->dir_fd);
	bytes_clear(&draft->pending);
	pthread_mutex_destroy(&draft->log_lock);
	free(draft);
}

static int write_pending(struct draft *draft)
{
	const struct bytes *pending = &draft->pending;
	uint64_t size = draft->log_size + pending->size;

	if (size > LOG_SIZE_MAX || (size > LOG_ALLOWANCE && size - LOG_ALLOWANCE > draft->limit))
		return -EFBIG;

	ssize_t written =
		pwrite(draft->log_fd, pending->data, pending->size, (off_t)draft->log_size);

	if (written != (ssize_t)pending->size) {
		int error = written < 0 ? -errno : -ENOSPC;

		/* A shorter record must not leave the rest of this one behind it. */
		return ftruncate(draft->log_fd, (off_t)draft->log_size) < 0 ? -errno : error;
	}
	draft->log_size = size;
	draft->bytes += pending->size;
	draft->ledger.store->board->used += pending->size;
	return 0;
}

int draft_append(struct draft *draft, struct record *record)
{
	pthread_mutex_lock(&draft->log_lock);
	record->order = board_next_order(draft->ledger.store->board);

	int result = record_pack(record, &draft->pending);

	if (result == 0)
		result = write_pending(draft);
	draft->pending.size = 0;
	pthread_mutex_unlock(&draft->log_lock);
	return result;
}

static int start_log(struct draft *draft, const struct draft_title *title)
{
	struct record begin = {
		.kind = RECORD_BEGIN,
		.path = title->command,
		.text = title->reverts,
		.beginning = { .kind = title->kind, .time = board_time(), .boot = board_boot() },
	};

	draft->log_fd = openat(draft->dir_fd, "log", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (draft->log_fd < 0 || TEMP_FAILURE_RETRY(flock(draft->log_fd, LOCK_EX)) < 0)
		return -errno;

	int result = bytes_add(&draft->pending, LOG_HEADING, sizeof(LOG_HEADING) - 1);

	return result < 0 ? result : draft_append(draft, &begin);
}

int draft_begin(const struct ledger *ledger, const struct draft_title *title, struct draft **ret)
{
	struct draft *draft = malloc(sizeof(*draft));

	if (!draft)
		return -ENOMEM;
	*draft = (struct draft){ .ledger = *ledger,
				 .log_fd = -1,
				 .limit = UINT64_MAX,
				 .log_lock = PTHREAD_MUTEX_INITIALIZER };
	draft->dir_fd = store_add_turn(ledger->store, &draft->id);

	int result = draft->dir_fd < 0 ? draft->dir_fd : start_log(draft, title);

	if (result < 0) {
		if (draft->dir_fd >= 0)
			(void)store_drop_turn(ledger->store, SHELF_OPEN, draft->id);
		draft_free(draft);
		return result;
	}
	ledger->store->board->used += TURN_OVERHEAD;
	*ret = draft;
	return 0;
}

uint64_t draft_id(const struct draft *draft)
{
	return draft->id;
}

int draft_folder(const struct draft *draft)
{
	return draft->dir_fd;
}

uint64_t draft_new_blob(struct draft *draft)
{
	return ++draft->blobs;
}

int draft_reserve(struct draft *draft, uint64_t bytes, uint64_t limit)
{
	const struct store *store = draft->ledger.store;

	draft->limit = limit;
	if (bytes == 0)
		return 0;

	uint64_t own = atomic_fetch_add(&draft->bytes, bytes) + bytes;

	if (own > limit) {
		draft->bytes -= bytes;
		return -EFBIG;
	}
	if (atomic_fetch_add(&store->board->used, bytes) + bytes > limit &&
	    own >= draft->next_trim) {
		draft->next_trim = own + limit / 16;
		trim_if_free(store, limit - bytes, draft->id);
		store->board->used += bytes;
	}
	return 0;
}

void draft_mark_incomplete(struct draft *draft)
{
	(void)fchmod(draft->log_fd, 0600 | LOG_INCOMPLETE_BIT);
}

int draft_finish(struct draft *draft, unsigned flags, bool shelve)
{
	const struct store *store = draft->ledger.store;
	const uint64_t id = draft->id;
	const uint64_t limit = draft->limit;
	int result = seal_on_disk(&draft->ledger, id, draft->log_fd, flags);

	if (result == 0 && store->board->used >= draft->bytes + TURN_OVERHEAD)
		store->board->used -= draft->bytes + TURN_OVERHEAD;
	if (result > 0 && shelve) {
		int shelved = store_shelve_turn(store, id);

		result = shelved < 0 ? shelved : result;
	}
	draft_free(draft);
	if (result > 0 && (store->board->used > limit || id % TRIM_PERIOD == 0))
		trim_if_free(store, limit, id);
	return result;
}
