#include "fs/undo/saver.h"

#include <pthread.h>
#include <string.h>

#include "fs/backing/keep.h"
#include "fs/backing/mutate.h"
#include "fs/fd.h"
#include "fs/undo/blob.h"
#include "fs/undo/pathmap.h"
#include "fs/undo/probe.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

/* About 5 MB of the daemon's memory. Beyond it the saver forgets and starts again. */
#define REMEMBERED_MAX 32768

enum knowledge {
	KNOWS_NOTHING,
	KNOWS_METADATA,
	KNOWS_ALL,
};

struct saver {
	const struct ledger *ledger;
	struct board *board;
	struct draft *draft;
	uint32_t token;
	bool company; /* another turn was open when this one began */
	atomic_bool cannot_link;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t settled;
	struct claim *claims;
	struct pathmap known; /* of enum knowledge */
	struct pathmap outside;
	uint32_t moves_seen;
};

int saver_new(const struct ledger *ledger, struct draft *draft, struct saver **ret)
{
	struct board *board = ledger->store->board;
	uint32_t token = ++board->tokens;
	auto_ids struct ids open = { 0 };
	int result = ids_list(ledger->store->shelves[SHELF_OPEN], &open);

	if (result < 0)
		return result;
	*ret = malloc(sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	**ret = (struct saver){
		.ledger = ledger,
		.board = board,
		.draft = draft,
		.token = token,
		.company = open.count > 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.settled = PTHREAD_COND_INITIALIZER,
		.known = { .value_size = sizeof(enum knowledge) },
		.outside = { .value_size = sizeof(bool) },
		.moves_seen = board->moves,
	};
	return 0;
}

void saver_free(struct saver *saver)
{
	if (!saver)
		return;
	pathmap_clear(&saver->known);
	pathmap_clear(&saver->outside);
	pthread_cond_destroy(&saver->settled);
	pthread_mutex_destroy(&saver->lock);
	free(saver);
}

static const char *relative(const struct saver *saver, const char *path)
{
	return path_below(path, saver->ledger->workspace);
}

static bool is_alone(const struct saver *saver)
{
	return !saver->company && saver->board->tokens == saver->token;
}

/* The bell makes the turn that we take the path from announce its open files again. */
static void sign(struct saver *saver, const char *path)
{
	uint32_t last = atomic_exchange(board_writer(saver->board, path), saver->token);

	if (last != saver->token && last != 0 && !is_alone(saver))
		board_ring(saver->board);
}

/* What an overlapping turn has changed or moved since is saved again, so each can be undone. */
static enum knowledge recall(struct saver *saver, const char *path)
{
	uint32_t moves = saver->board->moves;

	if (moves != saver->moves_seen || saver->known.count > REMEMBERED_MAX)
		pathmap_clear(&saver->known);
	saver->moves_seen = moves;

	const enum knowledge *known = pathmap_value(pathmap_find(&saver->known, path));

	if (!known || (!is_alone(saver) && *board_writer(saver->board, path) != saver->token))
		return KNOWS_NOTHING;
	return *known;
}

static bool is_claimed(const struct saver *saver, const char *path)
{
	const struct claim *claim = saver->claims;

	while (claim && strcmp(claim->path, path) != 0)
		claim = claim->next;
	return claim;
}

/* Returns false if there is nothing to save. */
static bool stake(struct saver *saver, const char *path, enum keeping keeping, struct claim *claim)
{
	enum knowledge enough = keeping == KEEP_METADATA ? KNOWS_METADATA : KNOWS_ALL;

	pthread_mutex_lock(&saver->lock);
	while (is_claimed(saver, path))
		pthread_cond_wait(&saver->settled, &saver->lock);

	bool needed = recall(saver, path) < enough || keeping == KEEP_STRUCTURE;

	if (needed) {
		*claim = (struct claim){ .next = saver->claims, .path = path };
		saver->claims = claim;
	}
	pthread_mutex_unlock(&saver->lock);
	return needed;
}

static void remember(struct saver *saver, const char *path, enum knowledge knowledge)
{
	pthread_mutex_lock(&saver->lock);

	enum knowledge *known = pathmap_value(pathmap_reach(&saver->known, path));

	if (known)
		*known = knowledge;
	pthread_mutex_unlock(&saver->lock);
	sign(saver, path);
}

void saver_settle(struct saver *saver, struct claim *claim, bool happened)
{
	if (!claim->path)
		return;
	if (!happened && claim->order) {
		struct record cancel = { .kind = RECORD_CANCEL, .cancels = claim->order };

		if (draft_append(saver->draft, &cancel) < 0)
			draft_mark_incomplete(saver->draft);
		if (claim->blob)
			blob_remove(draft_folder(saver->draft), claim->blob);
		remember(saver, claim->path, KNOWS_NOTHING);
	}
	pthread_mutex_lock(&saver->lock);

	struct claim **link = &saver->claims;

	while (*link != claim)
		link = &(*link)->next;
	*link = claim->next;
	claim->path = NULL;
	pthread_cond_broadcast(&saver->settled);
	pthread_mutex_unlock(&saver->lock);
}

static bool take_inode(struct saver *saver, const char *path, const struct state *state)
{
	if (state->links != 1 || saver->cannot_link)
		return false;

	int result = backing_link_out(saver->ledger->backing, path, draft_folder(saver->draft),
				      number_name(state->blob).text);

	if (result == -EXDEV)
		saver->cannot_link = true;
	return result == 0;
}

static int copy_content(struct saver *saver, const char *path, struct record *record)
{
	struct stat st;
	auto_fd int pin = backing_pin(saver->ledger->backing, path, &st);
	auto_fd int fd = pin < 0 ? pin : backing_reopen(pin);

	if (fd == -EACCES && pin >= 0) {
		/* A kill may leave the widened mode behind, so the true one goes first. */
		struct record mode = { .kind = RECORD_METADATA,
				       .path = record->path,
				       .state = state_of(&st) };

		fd = draft_append(saver->draft, &mode);
		if (fd == 0)
			fd = backing_reopen_as_owner(pin);
	}
	return fd < 0 ? fd : blob_copy(draft_folder(saver->draft), fd, &record->state);
}

static int write_down(struct saver *saver, const char *path, enum keeping keeping, uint64_t limit,
		      struct record *record)
{
	auto_probe struct probe now = { 0 };
	int result = probe_path(saver->ledger->backing, path, &now);
	mode_t mode = (mode_t)now.state.mode;
	bool content = S_ISREG(mode) && keeping != KEEP_METADATA;

	if (result == 0)
		result = draft_reserve(saver->draft, content ? now.disk_bytes : 0, limit);
	if (result < 0)
		return result;
	record->kind = keeping == KEEP_METADATA && mode != 0 ? RECORD_METADATA : RECORD_SAVED;
	record->state = now.state;
	if (record->kind == RECORD_SAVED && (S_ISBLK(mode) || S_ISCHR(mode)))
		return -ENODEV;
	if (content) {
		record->state.blob = draft_new_blob(saver->draft);
		record->state.stored = now.disk_bytes;
		if (keeping == KEEP_REMOVED && take_inode(saver, path, &record->state))
			record->kind = RECORD_TAKEN;
		else
			result = copy_content(saver, path, record);
	}
	record->text = now.text;
	if (result == 0)
		result = draft_append(saver->draft, record);
	record->text = NULL;
	if (result < 0 && content)
		blob_remove(draft_folder(saver->draft), record->state.blob);
	return result;
}

/* A directory's record says nothing of what is in it, so it never stands for its removal. */
static enum knowledge learnt_from(const struct record *record)
{
	bool partial = record->kind == RECORD_METADATA || S_ISDIR(record->state.mode);

	return partial ? KNOWS_METADATA : KNOWS_ALL;
}

int saver_save(struct saver *saver, const char *path, enum keeping keeping, uint64_t limit,
	       struct claim *claim)
{
	struct record record = { .path = relative(saver, path) };
	struct claim own = { 0 };
	struct claim *held = claim ? claim : &own;

	if (!stake(saver, record.path, keeping, held))
		return 0;

	int result = write_down(saver, path, keeping, limit, &record);

	if (result < 0) {
		record = (struct record){ .kind = RECORD_LOST, .path = record.path };
		if (draft_append(saver->draft, &record) < 0) {
			draft_mark_incomplete(saver->draft);
			record.order = 0;
		}
		held->lost = true;
	}
	remember(saver, record.path, learnt_from(&record));
	/* If the change fails, the path may not be absent, the file not taken, and nothing lost. */
	if (claim && (record.kind == RECORD_TAKEN || record.state.mode == 0)) {
		claim->order = record.order;
		claim->blob = record.state.blob;
	} else {
		saver_settle(saver, held, true);
	}
	return result;
}

bool saver_has(struct saver *saver, const char *path)
{
	pthread_mutex_lock(&saver->lock);

	bool has = recall(saver, relative(saver, path)) == KNOWS_ALL;

	pthread_mutex_unlock(&saver->lock);
	return has;
}

void saver_forget(struct saver *saver, const char *path)
{
	pthread_mutex_lock(&saver->lock);
	pathmap_drop(&saver->known, pathmap_find(&saver->known, relative(saver, path)));
	pthread_mutex_unlock(&saver->lock);
}

void saver_moved(struct saver *saver, const char *from, const char *to, bool exchange,
		 bool directory)
{
	pthread_mutex_lock(&saver->lock);

	struct pathnode *source = pathmap_reach(&saver->known, relative(saver, from));
	struct pathnode *target = pathmap_reach(&saver->known, relative(saver, to));

	if (source && target && is_alone(saver)) {
		pathmap_swap(source, target);
		pathmap_drop(&saver->known, exchange ? NULL : target);
	} else if (source && target) {
		pathmap_drop(&saver->known, source);
		pathmap_drop(&saver->known, target);
	} else {
		pathmap_clear(&saver->known);
	}
	if (directory && saver->board->moves++ == saver->moves_seen)
		saver->moves_seen++;
	pthread_mutex_unlock(&saver->lock);
	sign(saver, relative(saver, from));
	sign(saver, relative(saver, to));
	if (directory && !is_alone(saver))
		board_ring(saver->board);
}

int saver_list_outside(struct saver *saver, const char *path)
{
	struct record record = { .kind = RECORD_OUTSIDE, .path = path };

	pthread_mutex_lock(&saver->lock);
	if (saver->outside.count > REMEMBERED_MAX)
		pathmap_clear(&saver->outside);

	bool *listed = pathmap_value(pathmap_reach(&saver->outside, path + 1));
	bool again = listed && *listed;

	if (listed)
		*listed = true;
	pthread_mutex_unlock(&saver->lock);
	return again ? 0 : draft_append(saver->draft, &record);
}
