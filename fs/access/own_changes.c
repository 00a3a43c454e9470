#include "fs/access/own_changes.h"

#include <stdatomic.h>

#include "fs/backend/locking.h"
#include "fs/inode/table.h"
#include "policy/util/deadline.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* As many as an inotify queue holds by default. */
#define MAX_EXPECTED 16384

/* A report may never come, as after an overflow, and a later one must not be taken for it. */
#define EXPECTED_MS 2000

/* Files whose last state is remembered. One takes the place of another. */
#define STATES 8192

struct expectation {
	struct table_link link;
	int64_t until;
};

struct own_changes {
	pthread_mutex_t lock;
	struct table expected;
	_Atomic uint64_t states[STATES];
};

struct own_changes *own_changes_new(void)
{
	struct own_changes *own = calloc(1, sizeof(*own));

	if (own)
		pthread_mutex_init(&own->lock, NULL);
	return own;
}

static void forget_all(struct table *expected)
{
	for (struct table_link *link = table_next(expected, NULL), *next; link; link = next) {
		next = table_next(expected, link);
		free(TABLE_MEMBER(link, struct expectation, link));
	}
	table_clear(expected);
	*expected = (struct table){ 0 };
}

void own_changes_free(struct own_changes *own)
{
	if (own)
		forget_all(&own->expected);
	free(own);
}

static uint64_t mix(uint64_t hash, uint64_t part)
{
	hash = (hash ^ part) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static uint64_t key_of(struct inode_id dir, const char *name, enum name_change change)
{
	return text_hash(name, mix(mix(mix(0, dir.number), dir.device), change));
}

static void expect(struct own_changes *own, struct inode_id dir, const char *name,
		   enum name_change change)
{
	struct expectation *expectation = malloc(sizeof(*expectation));

	if (!expectation)
		return;
	expectation->until = deadline_now() + EXPECTED_MS;

	auto_mutex held = mutex_hold(&own->lock);

	if (own->expected.count == MAX_EXPECTED)
		forget_all(&own->expected);
	table_add(&own->expected, &expectation->link, key_of(dir, name, change));
}

bool own_changes_take(struct own_changes *own, struct inode_id dir, const char *name,
		      enum name_change change)
{
	uint64_t key = key_of(dir, name, change);
	auto_mutex held = mutex_hold(&own->lock);

	for (struct table_link *link; (link = table_find(&own->expected, key, NULL));) {
		auto_free struct expectation *found = TABLE_MEMBER(link, struct expectation, link);

		table_remove(&own->expected, link);
		if (deadline_now() < found->until)
			return true;
	}
	return false;
}

static void withdraw(struct own_changes *own, struct inode_id dir, const char *name,
		     enum name_change change)
{
	own_changes_take(own, dir, name, change);
}

static void for_each_report(struct own_changes *own, enum change_kind kind,
			    const struct change_files *files, __typeof__(expect) *act)
{
	const struct location *dir = &files->dir, *to_dir = &files->to_dir;

	if (dir->watched && kind != CHANGE_CREATE)
		act(own, dir->inode, path_name(files->at.path), NAME_LEAVES);
	if (dir->watched && (kind == CHANGE_CREATE || kind == CHANGE_EXCHANGE))
		act(own, dir->inode, path_name(files->at.path), NAME_APPEARS);
	if (to_dir->watched)
		act(own, to_dir->inode, path_name(files->to.path), NAME_APPEARS);
	if (to_dir->watched && kind == CHANGE_EXCHANGE)
		act(own, to_dir->inode, path_name(files->to.path), NAME_LEAVES);
}

void own_changes_begin(struct own_changes *own, enum change_kind kind,
		       const struct change_files *files)
{
	for_each_report(own, kind, files, expect);
}

void own_changes_end(struct own_changes *own, enum change_kind kind,
		     const struct change_files *files, bool is_done)
{
	if (!is_done)
		for_each_report(own, kind, files, withdraw);
	else if (kind == CHANGE_TRUNCATE || kind == CHANGE_WRITE || kind == CHANGE_METADATA)
		own_changes_end_write(own, files->pin);
}

/* Without the change time, which a rename or a link moves too. */
static uint64_t state_of(const struct stat *st)
{
	const uint64_t parts[] = {
		st->st_ino,
		st->st_dev,
		(uint64_t)st->st_size,
		(uint64_t)st->st_mtim.tv_sec,
		(uint64_t)st->st_mtim.tv_nsec << 32 | st->st_mode,
		(uint64_t)st->st_uid << 32 | st->st_gid,
	};
	uint64_t state = 0;

	for (size_t i = 0; i < LENGTH(parts); i++)
		state = mix(state, parts[i]);
	return state;
}

/* A large write takes long enough for the watcher to see the states in between. */
static uint64_t state_while_written(const struct stat *st)
{
	return mix(mix(0, st->st_ino), st->st_dev);
}

static void note_state(struct own_changes *own, int fd, __typeof__(state_of) *state)
{
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0)
		own->states[st.st_ino % STATES] = state(&st);
}

void own_changes_begin_write(struct own_changes *own, int fd)
{
	note_state(own, fd, state_while_written);
}

void own_changes_end_write(struct own_changes *own, int fd)
{
	note_state(own, fd, state_of);
}

bool own_changes_left(const struct own_changes *own, const struct stat *st)
{
	const uint64_t state = own->states[st->st_ino % STATES];

	return state == state_of(st) || state == state_while_written(st);
}
