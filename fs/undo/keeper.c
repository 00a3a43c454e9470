#include "fs/undo/keeper.h"

#include <pthread.h>
#include <string.h>

#include "fs/backing/keep.h"
#include "fs/backing/mutate.h"
#include "fs/fd.h"
#include "fs/undo/blob.h"
#include "fs/undo/probe.h"
#include "fs/undo/trie.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

/* About 5 MB of the daemon's memory. Beyond it the keeper forgets and starts again. */
#define REMEMBERED_MAX 32768

enum knowledge {
	KNOWS_NOTHING,
	KNOWS_METADATA,
	KNOWS_ALL,
};

struct keeper {
	const struct ledger *ledger;
	struct board *board;
	struct draft *draft;
	uint32_t token;
	bool company; /* another turn was open when this one began */
	atomic_bool cannot_link;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t settled;
	struct claim *claims;
	struct trie known; /* of enum knowledge */
	struct trie outside;
	uint32_t moves_seen;
};

int keeper_new(const struct ledger *ledger, struct draft *draft, struct keeper **ret)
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
	**ret = (struct keeper){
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

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	trie_clear(&keeper->known);
	trie_clear(&keeper->outside);
	pthread_cond_destroy(&keeper->settled);
	pthread_mutex_destroy(&keeper->lock);
	free(keeper);
}

static const char *relative(const struct keeper *keeper, const char *path)
{
	return path_below(path, keeper->ledger->workspace);
}

static bool is_alone(const struct keeper *keeper)
{
	return !keeper->company && keeper->board->tokens == keeper->token;
}

/* The bell makes the turn that we take the path from announce its open files again. */
static void sign(struct keeper *keeper, const char *path)
{
	uint32_t last = atomic_exchange(board_writer(keeper->board, path), keeper->token);

	if (last != keeper->token && last != 0 && !is_alone(keeper))
		board_ring(keeper->board);
}

/* What an overlapping turn has changed or moved since is saved again, so each can be undone. */
static enum knowledge recall(struct keeper *keeper, const char *path)
{
	uint32_t moves = keeper->board->moves;

	if (moves != keeper->moves_seen || keeper->known.count > REMEMBERED_MAX)
		trie_clear(&keeper->known);
	keeper->moves_seen = moves;

	const enum knowledge *known = trie_value(trie_find(&keeper->known, path));

	if (!known || (!is_alone(keeper) && *board_writer(keeper->board, path) != keeper->token))
		return KNOWS_NOTHING;
	return *known;
}

static bool is_claimed(const struct keeper *keeper, const char *path)
{
	const struct claim *claim = keeper->claims;

	while (claim && strcmp(claim->path, path) != 0)
		claim = claim->next;
	return claim;
}

/* Returns false if there is nothing to save. */
static bool stake(struct keeper *keeper, const char *path, enum keeping keeping,
		  struct claim *claim)
{
	enum knowledge enough = keeping == KEEP_METADATA ? KNOWS_METADATA : KNOWS_ALL;

	pthread_mutex_lock(&keeper->lock);
	while (is_claimed(keeper, path))
		pthread_cond_wait(&keeper->settled, &keeper->lock);

	bool needed = recall(keeper, path) < enough || keeping == KEEP_STRUCTURE;

	if (needed) {
		*claim = (struct claim){ .next = keeper->claims, .path = path };
		keeper->claims = claim;
	}
	pthread_mutex_unlock(&keeper->lock);
	return needed;
}

static void remember(struct keeper *keeper, const char *path, enum knowledge knowledge)
{
	pthread_mutex_lock(&keeper->lock);

	enum knowledge *known = trie_value(trie_reach(&keeper->known, path));

	if (known)
		*known = knowledge;
	pthread_mutex_unlock(&keeper->lock);
	sign(keeper, path);
}

void keeper_settle(struct keeper *keeper, struct claim *claim, bool happened)
{
	if (!claim->path)
		return;
	if (!happened && claim->order) {
		struct record cancel = { .kind = RECORD_CANCEL, .cancels = claim->order };

		if (draft_append(keeper->draft, &cancel) < 0)
			draft_mark_incomplete(keeper->draft);
		if (claim->blob)
			blob_remove(draft_folder(keeper->draft), claim->blob);
		remember(keeper, claim->path, KNOWS_NOTHING);
	}
	pthread_mutex_lock(&keeper->lock);

	struct claim **link = &keeper->claims;

	while (*link != claim)
		link = &(*link)->next;
	*link = claim->next;
	claim->path = NULL;
	pthread_cond_broadcast(&keeper->settled);
	pthread_mutex_unlock(&keeper->lock);
}

static bool take_inode(struct keeper *keeper, const char *path, const struct state *state)
{
	if (state->links != 1 || keeper->cannot_link)
		return false;

	int result = backing_link_out(keeper->ledger->backing, path, draft_folder(keeper->draft),
				      number_name(state->blob).text);

	if (result == -EXDEV)
		keeper->cannot_link = true;
	return result == 0;
}

static int copy_content(struct keeper *keeper, const char *path, struct record *record)
{
	struct stat st;
	auto_fd int pin = backing_pin(keeper->ledger->backing, path, &st);
	auto_fd int fd = pin < 0 ? pin : backing_reopen(pin);

	if (fd == -EACCES && pin >= 0) {
		/* A kill may leave the widened mode behind, so the true one goes first. */
		struct record mode = { .kind = RECORD_METADATA,
				       .path = record->path,
				       .state = state_of(&st) };

		fd = draft_append(keeper->draft, &mode);
		if (fd == 0)
			fd = backing_reopen_as_owner(pin);
	}
	return fd < 0 ? fd : blob_copy(draft_folder(keeper->draft), fd, &record->state);
}

static int write_down(struct keeper *keeper, const char *path, enum keeping keeping, uint64_t limit,
		      struct record *record)
{
	auto_probe struct probe now = { 0 };
	int result = probe_path(keeper->ledger->backing, path, &now);
	mode_t mode = (mode_t)now.state.mode;
	bool content = S_ISREG(mode) && keeping != KEEP_METADATA;

	if (result == 0)
		result = draft_reserve(keeper->draft, content ? now.disk_bytes : 0, limit);
	if (result < 0)
		return result;
	record->kind = keeping == KEEP_METADATA && mode != 0 ? RECORD_METADATA : RECORD_SAVED;
	record->state = now.state;
	if (record->kind == RECORD_SAVED && (S_ISBLK(mode) || S_ISCHR(mode)))
		return -ENODEV;
	if (content) {
		record->state.blob = draft_new_blob(keeper->draft);
		record->state.stored = now.disk_bytes;
		if (keeping == KEEP_REMOVED && take_inode(keeper, path, &record->state))
			record->kind = RECORD_TAKEN;
		else
			result = copy_content(keeper, path, record);
	}
	record->text = now.text;
	if (result == 0)
		result = draft_append(keeper->draft, record);
	record->text = NULL;
	if (result < 0 && content)
		blob_remove(draft_folder(keeper->draft), record->state.blob);
	return result;
}

/* A directory's record says nothing of what is in it, so it never stands for its removal. */
static enum knowledge learnt_from(const struct record *record)
{
	bool partial = record->kind == RECORD_METADATA || S_ISDIR(record->state.mode);

	return partial ? KNOWS_METADATA : KNOWS_ALL;
}

int keeper_save(struct keeper *keeper, const char *path, enum keeping keeping, uint64_t limit,
		struct claim *claim)
{
	struct record record = { .path = relative(keeper, path) };
	struct claim own = { 0 };
	struct claim *held = claim ? claim : &own;

	if (!stake(keeper, record.path, keeping, held))
		return 0;

	int result = write_down(keeper, path, keeping, limit, &record);

	if (result < 0) {
		record = (struct record){ .kind = RECORD_LOST, .path = record.path };
		draft_mark_incomplete(keeper->draft);
		(void)draft_append(keeper->draft, &record);
	}
	remember(keeper, record.path, learnt_from(&record));
	/* Something may yet appear at an absent path, and a taken file may yet keep its name. */
	if (claim && result == 0 && (record.kind == RECORD_TAKEN || record.state.mode == 0)) {
		claim->order = record.order;
		claim->blob = record.state.blob;
	} else {
		keeper_settle(keeper, held, true);
	}
	return result;
}

bool keeper_has(struct keeper *keeper, const char *path)
{
	pthread_mutex_lock(&keeper->lock);

	bool has = recall(keeper, relative(keeper, path)) == KNOWS_ALL;

	pthread_mutex_unlock(&keeper->lock);
	return has;
}

void keeper_forget(struct keeper *keeper, const char *path)
{
	pthread_mutex_lock(&keeper->lock);
	trie_drop(&keeper->known, trie_find(&keeper->known, relative(keeper, path)));
	pthread_mutex_unlock(&keeper->lock);
}

void keeper_moved(struct keeper *keeper, const char *from, const char *to, bool exchange,
		  bool directory)
{
	pthread_mutex_lock(&keeper->lock);

	struct trie_node *source = trie_reach(&keeper->known, relative(keeper, from));
	struct trie_node *target = trie_reach(&keeper->known, relative(keeper, to));

	if (source && target && is_alone(keeper)) {
		trie_swap(source, target);
		trie_drop(&keeper->known, exchange ? NULL : target);
	} else if (source && target) {
		trie_drop(&keeper->known, source);
		trie_drop(&keeper->known, target);
	} else {
		trie_clear(&keeper->known);
	}
	if (directory && keeper->board->moves++ == keeper->moves_seen)
		keeper->moves_seen++;
	pthread_mutex_unlock(&keeper->lock);
	sign(keeper, relative(keeper, from));
	sign(keeper, relative(keeper, to));
	if (directory && !is_alone(keeper))
		board_ring(keeper->board);
}

int keeper_list_outside(struct keeper *keeper, const char *path)
{
	struct record record = { .kind = RECORD_OUTSIDE, .path = path };

	pthread_mutex_lock(&keeper->lock);
	if (keeper->outside.count > REMEMBERED_MAX)
		trie_clear(&keeper->outside);

	bool *listed = trie_value(trie_reach(&keeper->outside, path + 1));
	bool again = listed && *listed;

	if (listed)
		*listed = true;
	pthread_mutex_unlock(&keeper->lock);
	return again ? 0 : draft_append(keeper->draft, &record);
}
