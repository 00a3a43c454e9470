#include "fs/held/release.h"

#include <fcntl.h>
#include <inttypes.h>

#include "fs/backend/permit.h"
#include "fs/git/names.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

#define NEW_DIRECTORY_MODE (S_IFDIR | 0755)

static int fill(const struct permit *permit, const struct held_version *version)
{
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, version->modified };
	auto_fd int fd = backing_create(permit, O_WRONLY, S_IRUSR | S_IWUSR, CREATOR_SELF);

	if (fd < 0)
		return fd;

	int result = backing_write_all(fd, version->data, version->size);

	if (result == 0 && (result = backing_chmod(permit, fd, version->mode & ACCESSPERMS)) == 0)
		result = backing_utimes(permit, fd, times);
	if (result < 0)
		(void)backing_remove(permit, S_IFREG);
	return result;
}

static int make_call(const struct permit *permit, const struct change *change,
		     const struct held_version *version)
{
	struct stat st;

	if (change->kind == CHANGE_REMOVE)
		return backing_remove(permit, change->type);
	if (change->kind == CHANGE_RENAME)
		return backing_rename(permit, 0);
	if (change->kind == CHANGE_CREATE)
		return S_ISDIR(change->type)
			       ? backing_make(permit, version->mode, NULL, CREATOR_SELF)
			       : fill(permit, version);

	auto_fd int pin = backing_pin_permitted(permit, &st);

	if (pin < 0 || !S_ISDIR(st.st_mode))
		return pin < 0 ? pin : -ESTALE;
	return backing_chmod(permit, pin, (st.st_mode & S_ISGID) | (version->mode & ACCESSPERMS));
}

static int check_still(const struct held_target *target, const char *path,
		       const struct held_version *was)
{
	auto_version struct held_version host = { 0 };
	int result = held_version_read(target->host, path, &host);

	return result < 0 || held_digest_same(host.digest, was->digest) ? result : -ESTALE;
}

/* `was`, if given, is looked for only after the journal's step, which may wait for an undo. */
static int change_host(const struct held_target *target, struct change change,
		       const struct held_version *was, const struct held_version *version)
{
	const struct permit permit = { target->host, change.path, change.to, .nameless_fd = -1 };
	struct journal_step step;
	uint32_t turns;

	do {
		turns = journal_turns(target->journal);
		step = journal_before(target->journal, target->host, target->policy, &change,
				      &(struct journal_aliases){ 0 }, turns);
	} while (!step.recording && journal_turns(target->journal) != turns);

	int result = step.error;

	if (result == 0 && was)
		result = check_still(target, change.to ? change.to : change.path, was);
	if (result == 0)
		result = make_call(&permit, &change, version);
	journal_after(target->journal, step, &change, result);
	return result;
}

/* git's config goes by way of its lock, which keeps the person's git out meanwhile. */
static char *temporary_name(const char *path)
{
	if (git_name_of(path_name(path)) == GIT_NAME_CONFIG)
		return text_format("%s.lock", path);
	return text_format("%.*s.hedgefs-%016" PRIx64, (int)(path_name(path) - path), path,
			   text_hash(path, (uint64_t)held_now()));
}

static int replace_file(const struct held_target *target, const char *path,
			const struct held_version *was, const struct held_version *version)
{
	auto_free char *temporary = temporary_name(path);
	struct change change = { .kind = CHANGE_CREATE, .path = temporary, .type = S_IFREG };
	int result = temporary ? change_host(target, change, NULL, version) : -ENOMEM;

	if (result < 0)
		return result;
	change = (struct change){
		CHANGE_RENAME,           temporary, path, S_IFREG, .replaces = was->mode != 0,
		.in_use = was->mode != 0
	};
	result = change_host(target, change, was, version);
	if (result < 0)
		(void)change_host(target,
				  (struct change){ CHANGE_REMOVE, temporary, .type = S_IFREG },
				  NULL, version);
	return result;
}

int held_release(const struct held_target *target, const char *path, const struct held_version *was,
		 const struct held_version *version)
{
	const struct held_version nothing = { 0 };
	const mode_t old = was->mode & S_IFMT;
	const mode_t type = version->mode & S_IFMT;
	struct change change = { .kind = CHANGE_REMOVE, .path = path, .type = old };

	if (old && !S_ISREG(old) && !S_ISDIR(old))
		return -ELOOP;
	if (old && old != type) {
		change.in_use = S_ISREG(old); /* a view may have it open, so it is kept by copy */

		int result = change_host(target, change, was, version);

		if (result < 0)
			return result;
		was = &nothing;
	}
	if (!S_ISDIR(type))
		return type ? replace_file(target, path, was, version) : 0;
	change = (struct change){ was->mode ? CHANGE_METADATA : CHANGE_CREATE, path, .type = type };
	return change_host(target, change, was, version);
}

static int make_parents(struct held_store *store, const struct held_target *target,
			const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_version struct held_version held = { 0 };
	struct stat st;
	int result = parent ? backing_stat(target->host, parent, &st) : -ENOMEM;

	if (result != -ENOENT || (result = make_parents(store, target, parent)) < 0)
		return result;

	const struct held_entry *entry = held_find(store, parent);

	if (!entry || held_record_version(held_folder(store), &entry->record, &held) < 0 ||
	    !S_ISDIR(held.mode))
		held.mode = NEW_DIRECTORY_MODE;
	return held_release(target, parent, &(struct held_version){ 0 }, &held);
}

/* The entry goes with any older one for its path. */
static int drop_path(struct held_store *store, const struct held_entry *entry)
{
	auto_free char *path = strdup(entry->record.path);
	int result = path ? 0 : -ENOMEM;

	for (size_t i = held_count(store); result == 0 && i-- > 0;)
		if (strcmp(held_at(store, i)->record.path, path) == 0)
			result = held_drop(store, held_at(store, i));
	return result;
}

enum accept_pass {
	PASS_VERIFY,
	PASS_APPLY,
};

static int accept_one(struct held_store *store, const struct held_target *target,
		      const struct held_order *order, enum accept_pass pass, const char **ret_path)
{
	const struct held_entry *entry = held_find_id(store, order->id);
	auto_version struct held_version host = { 0 };
	auto_version struct held_version held = { 0 };

	*ret_path = entry ? entry->record.path : NULL;
	if (!entry)
		return -ESTALE;
	if (held_is_being_written(store, entry))
		return -ETXTBSY;

	int result = held_version_read(target->host, *ret_path, &host);

	if (result < 0 ||
	    (result = held_record_version(held_folder(store), &entry->record, &held)) ||
	    (result = held_version_unmask(*ret_path, &host, &held)) < 0)
		return result;
	if (!held_digest_same(held_change_digest(*ret_path, &host, &held), order->change))
		return -ESTALE;
	if (pass == PASS_VERIFY)
		return host.mode && !S_ISREG(host.mode) && !S_ISDIR(host.mode) ? -ELOOP : 0;
	if ((held.mode && (result = make_parents(store, target, *ret_path)) < 0) ||
	    (result = held_release(target, *ret_path, &host, &held)) < 0)
		return result;
	audit_record(target->audit,
		     &(struct audit_event){
			     .op = !held.mode  ? OP_UNLINK
				   : host.mode ? OP_MODIFY
					       : OP_CREATE,
			     .path = *ret_path,
			     .decision.rule = &(struct rule){ "released: accepted",
							      entry->record.reason, "" },
			     .guarded = true,
		     });
	*ret_path = NULL;
	return drop_path(store, entry);
}

int held_accept(struct held_store *store, const struct held_target *target,
		const struct held_order *orders, size_t count, const char **ret_path)
{
	int result = 0;

	for (enum accept_pass pass = PASS_VERIFY; pass <= PASS_APPLY; pass++)
		for (size_t i = 0; result == 0 && i < count; i++)
			result = accept_one(store, target, &orders[i], pass, ret_path);
	if (result == 0)
		held_refresh(store);
	return result;
}

int held_discard(struct held_store *store, const struct held_order *orders, size_t count)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < count; i++) {
		const struct held_entry *entry = held_find_id(store, orders[i].id);

		result = entry ? drop_path(store, entry) : 0;
	}
	held_refresh(store);
	return result;
}
