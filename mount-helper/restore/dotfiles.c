#include "mount-helper/restore/dotfiles.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "fs/backend/keep.h"
#include "fs/backend/permit.h"
#include "fs/journal/pathmap.h"
#include "mount-helper/util/files.h"
#include "policy/build/tools.h"
#include "policy/util/fd.h"
#include "policy/util/list.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"

/* Each is looked at as every run ends. */
#define DOTFILES_MAX 10000
/* In a folder, nothing larger is a setting or a script that someone wrote. */
#define DOTFILE_SIZE_MAX (1 << 20)

/* Folders that hold settings or commands at any depth. */
static const char *const whole_folders[] = {
	".config",        ".ssh", "bin",           ".local/bin",       ".*rc.d",
	".profile.d",     ".vim", ".claude/hooks", ".claude/commands", ".claude/agents",
	".claude/skills",
};

/* Elsewhere in a dot-folder, tools keep their data. Their settings lie at its top. */
static const char *const settings_at_top[] = {
	"config", "config.*", "settings.*", "env",          "*.conf",
	"*.toml", "*rc",      "*.md",       "*.properties", "init.*",
};

/* What programs write by themselves as they run. */
static const char *const volatile_names[] = {
	"*cache*",      "*history*", "*hst",          "*hsts",         "*.log",
	"logs",         "telemetry", ".viminfo",      ".zcompdump*",   "configstore",
	"node_modules", "*.lock",    "*.displaced-*", ".claude.json*",
};

/* Each run writes these afresh from the user's own, or from an agent's profile. */
static const char *const generated[] = { ".config/git/config", ".config/git/ignore", ".hedgefs-git",
					 ".config/opencode/package-lock.json",
					 ".config/opencode/plugins/hedgefs.js" };

#define MATCHES(name, patterns, flags) matches(name, patterns, LENGTH(patterns), flags)

static bool matches(const char *name, const char *const *patterns, size_t count, int flags)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, FNM_PATHNAME | flags) == 0)
			return true;
	return false;
}

static bool counts(const char *name, bool is_folder)
{
	const char *slash = strrchr(name, '/');
	const char *last = slash ? slash + 1 : name;

	if (MATCHES(last, volatile_names, FNM_CASEFOLD) || MATCHES(name, generated, 0))
		return false;
	if (MATCHES(name, whole_folders, FNM_LEADING_DIR))
		return true;
	if (*name != '.' || !slash)
		return *name == '.';
	return !is_folder && MATCHES(last, settings_at_top, 0);
}

struct dotfile_search {
	const struct backing *backing;
	const char *root, *folder;
	struct list folders; /* those met so far */
	size_t seen;
	struct bytes *listing;
};

static int meet(void *context, const char *entry, mode_t type, ino_t inode)
{
	struct dotfile_search *search = context;
	auto_free char *path = path_join(search->folder, entry);
	const char *name = path ? path_below(path, search->root) : NULL;
	struct stat st;

	(void)inode;
	if (!name || !counts(name, S_ISDIR(type)))
		return name ? 0 : -ENOMEM;
	if (++search->seen > DOTFILES_MAX)
		return -E2BIG;
	if (S_ISDIR(type))
		return list_append(&search->folders, path);

	int result = backing_stat(search->backing, path, &st);

	if (result < 0)
		return result == -ENOENT || result == -EACCES ? 0 : result;
	/* A copy of the host's settings counts once a command has changed it. */
	if (S_ISREG(st.st_mode) && st.st_mtime == TOOL_SETTINGS_TIME && tools_name_settings(name))
		return 0;
	/* An empty file sets nothing, and may be a mount point. */
	if (S_ISLNK(st.st_mode) || (S_ISREG(st.st_mode) && st.st_size > 0 &&
				    (st.st_size <= DOTFILE_SIZE_MAX || !strchr(name, '/'))))
		return record_pack(&(struct turn_record){ .kind = RECORD_AFTER,
							  .path = name,
							  .state = state_of(&st) },
				   search->listing);
	return 0;
}

/* Adds an AFTER record for each start-up file or setting. */
static int list_dotfiles(const struct backing *backing, const char *root, struct bytes *listing)
{
	struct dotfile_search search = { backing, root, .listing = listing };
	int result = list_append(&search.folders, root);

	for (size_t i = 0; result == 0 && i < search.folders.count; i++) {
		search.folder = search.folders.items[i];
		result = backing_list(backing, search.folder, meet, &search);
		if (result == -ENOENT || result == -EACCES)
			result = 0;
	}
	list_clear(&search.folders);
	return result;
}

/* What the home is called in its backing. */
#define HOME_ROOT "/~"
#define MIRROR_FOLDER "dotfiles"
/* AFTER records of what home and mirror last agreed on. */
#define AGREED_FILE "dotfiles-agreed"

/* A copy keeps its mode, size and time, so these tell which side has changed. */
struct dotfile_versions {
	struct file_state agreed, home, mirror;
};

struct dotfile_tree {
	const struct backing *backing;
	const char *root;
	/* These are NULL for the home, and before a run. */
	struct journal *journal;
	const struct policy *policy;
};

struct dotfile_sync {
	const char *state_dir, *real_home;
	struct dotfile_tree home, mirror;
	struct pathmap names; /* of struct dotfile_versions */
	struct bytes listing; /* of the home */
	bool is_first, has_news;
};

/* The sandbox repeats a link of the real home with its target resolved. */
static bool repeats_real_link(const struct dotfile_sync *sync, const char *name)
{
	const struct backing *backing = sync->home.backing;
	const char *real_home = sync->real_home;
	auto_free char *real = *real_home ? path_join(real_home, name) : NULL;
	auto_free char *own = path_join(sync->home.root, name);
	auto_free char *real_text = NULL;
	auto_free char *own_text = NULL;

	if (!real || !own || backing_readlink(backing, real, &real_text) < 0 ||
	    backing_readlink(backing, own, &own_text) < 0)
		return false;

	auto_free char *target = realpath(real, NULL);

	return target && strcmp(target, own_text) == 0;
}

/* Puts each state of a listing at `offset` in its versions. Returns whether a TRAILER ended it. */
static int load(struct dotfile_sync *sync, const struct bytes *listing, size_t offset)
{
	struct turn_record record = { 0 };

	for (size_t at = 0; at < listing->size && record.kind != RECORD_TRAILER;) {
		ssize_t size = record_unpack(listing->data + at, listing->size - at, &record);

		if (size < 0)
			break;
		at += (size_t)size;
		if (listing == &sync->listing && S_ISLNK(record.state.mode) &&
		    repeats_real_link(sync, record.path))
			continue;

		char *versions = pathmap_value(pathmap_reach(&sync->names, record.path));

		if (!versions)
			return -ENOMEM;
		memcpy(versions + offset, &record.state, sizeof(record.state));
	}
	return record.kind == RECORD_TRAILER;
}

/* Without a whole list, as in a new state folder, the home is taken as it is. */
static int read_agreed(struct dotfile_sync *sync, int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	auto_bytes struct bytes list = { .data = size < 0 ? NULL : malloc((size_t)size + 1) };

	if (!list.data || (size = pread(fd, list.data, (size_t)size, 0)) < 0)
		return -errno;
	list.size = (size_t)size;

	int whole = load(sync, &list, offsetof(struct dotfile_versions, agreed));

	sync->has_news = sync->is_first = !whole;
	return whole < 0 ? whole : 0;
}

static int write_agreed(const struct dotfile_sync *sync, int fd)
{
	struct pathnode *root = sync->names.root;
	auto_bytes struct bytes list = { 0 };
	int result = 0;

	for (struct pathnode *node = root; result == 0 && node; node = pathmap_next(node, root)) {
		const struct dotfile_versions *versions = pathmap_value(node);
		auto_free char *name = pathmap_path(node, "");
		const struct turn_record record = { .kind = RECORD_AFTER,
						    .path = name,
						    .state = versions->agreed };

		if (versions->agreed.mode)
			result = name ? record_pack(&record, &list) : -ENOMEM;
	}
	if (result == 0)
		result = record_pack(&(struct turn_record){ .kind = RECORD_TRAILER }, &list);
	if (result == 0 && pwrite(fd, list.data, list.size, 0) != (ssize_t)list.size)
		return -ENOSPC;
	return result;
}

static struct journal_step announce(const struct dotfile_tree *tree, const struct change *change)
{
	struct journal_step step = { 0 };

	/* The step is empty if it has begun a turn. */
	for (uint32_t turns = ~journal_turns(tree->journal);
	     !step.recording && !step.error && turns != journal_turns(tree->journal);) {
		turns = journal_turns(tree->journal);
		step = journal_before(tree->journal, tree->backing, tree->policy, change,
				      &(struct journal_aliases){ 0 }, turns);
	}
	return step;
}

/* `kind` is CHANGE_CREATE or CHANGE_REMOVE. */
static int change_folder(const struct dotfile_tree *tree, const char *path, enum change_kind kind)
{
	const struct change change = { .kind = kind, .path = path, .type = S_IFDIR };
	const struct permit permit = { tree->backing, path, NULL, .nameless_fd = -1 };
	const struct journal_step step = announce(tree, &change);
	int result = step.error;

	if (result == 0 && kind == CHANGE_CREATE)
		result = backing_make(&permit, S_IFDIR | S_IRWXU, NULL, CREATOR_SELF);
	else if (result == 0)
		result = backing_remove(&permit, S_IFDIR);
	journal_after(tree->journal, step, &change, result);
	return result;
}

static int make_parents(const struct dotfile_tree *tree, const char *path)
{
	auto_free char *parent = strdup(path);
	struct stat st;

	if (!parent)
		return -ENOMEM;
	for (char *slash = parent + strlen(tree->root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';

		int result = backing_stat(tree->backing, parent, &st);

		if (result == -ENOENT)
			result = change_folder(tree, parent, CHANGE_CREATE);
		if (result < 0 && result != -EEXIST)
			return result;
		*slash = '/';
	}
	return 0;
}

struct folder_list {
	struct list paths;
	const char *listed;
};

static int add_folder(void *context, const char *name, mode_t type, ino_t inode)
{
	struct folder_list *folders = context;
	auto_free char *path = path_join(folders->listed, name);

	(void)inode;
	if (!S_ISDIR(type) || folders->paths.count > DOTFILES_MAX)
		return -ENOTEMPTY;
	return path ? list_append(&folders->paths, path) : -ENOMEM;
}

/* Removes what is at `path` if it is a folder. Gives -ENOTEMPTY if it holds more than folders. */
static int remove_folders(const struct dotfile_tree *tree, const char *path)
{
	struct folder_list folders = { 0 };
	struct stat st;

	if (backing_stat(tree->backing, path, &st) < 0 || !S_ISDIR(st.st_mode))
		return 0;

	int result = list_append(&folders.paths, path);

	for (size_t i = 0; result == 0 && i < folders.paths.count; i++) {
		folders.listed = folders.paths.items[i];
		result = backing_list(tree->backing, folders.listed, add_folder, &folders);
	}
	for (size_t i = folders.paths.count; result == 0 && i-- > 0;)
		result = change_folder(tree, folders.paths.items[i], CHANGE_REMOVE);
	list_clear(&folders.paths);
	return result;
}

static int create_link(const struct permit *permit, int source)
{
	auto_free char *text = NULL;
	int result = backing_pinned_link(source, &text);

	return result < 0 ? result : backing_make(permit, S_IFLNK, text, CREATOR_SELF);
}

static int create_file(const struct permit *permit, int source, mode_t mode)
{
	auto_fd int from = backing_reopen_as_owner(source);
	auto_fd int to = from < 0 ? from : backing_create(permit, O_WRONLY, 0600, CREATOR_SELF);
	int result = to < 0 ? to : backing_copy(from, to);

	return result < 0 ? result : fd_result(fchmod(to, mode & ALLPERMS));
}

static int create_copy(const struct permit *permit, const struct dotfile_tree *from,
		       const char *name)
{
	auto_free char *path = path_join(from->root, name);
	struct stat st = { 0 }, made;
	auto_fd int source = path ? backing_pin(from->backing, path, &st) : -ENOMEM;

	/* One that has gone since it was listed counts as removed the next time. */
	if (source < 0)
		return source == -ENOENT ? 0 : source;

	const struct timespec times[2] = { st.st_atim, st.st_mtim };
	int result = S_ISLNK(st.st_mode) ? create_link(permit, source)
					 : create_file(permit, source, st.st_mode);
	auto_fd int pin = result < 0 ? result : backing_pin_permitted(permit, &made);

	return pin < 0 ? pin : backing_utimes(permit, pin, times);
}

static int replace(const struct permit *permit, const struct dotfile_tree *from, const char *name)
{
	int result = backing_remove(permit, S_IFREG);

	if (result < 0 && result != -ENOENT)
		return result;
	return from ? create_copy(permit, from, name) : 0;
}

/* A NULL `from` removes the name. */
static int copy(const struct dotfile_tree *to, const struct dotfile_tree *from, const char *name)
{
	auto_free char *path = path_join(to->root, name);
	const struct change change = { .kind = CHANGE_TRUNCATE, .path = path, .type = S_IFREG };
	const struct permit permit = { to->backing, path, NULL, .nameless_fd = -1 };
	int result = path ? remove_folders(to, path) : -ENOMEM;

	if (result == 0 && from)
		result = make_parents(to, path);
	if (result < 0)
		return result;

	const struct journal_step step = announce(to, &change);

	result = step.error ? step.error : replace(&permit, from, name);
	journal_after(to->journal, step, &change, result);
	return result;
}

static int copy_to_home(const struct dotfile_sync *sync, const char *name, bool exists)
{
	const struct permit permit = { sync->home.backing, HOME_ROOT "/.gitconfig", NULL,
				       .nameless_fd = -1 };
	int result = copy(&sync->home, exists ? &sync->mirror : NULL, name);

	/* Without it, `git config --global` would write to the file that each run makes anew. */
	if (result == 0 && !exists && strcmp(name, ".gitconfig") == 0)
		(void)backing_make(&permit, S_IFREG | S_IRUSR | S_IWUSR, NULL, CREATOR_SELF);
	return result;
}

/* Where both have changed the home wins, and the journal keeps the other. */
static int reconcile(struct dotfile_sync *sync, struct pathnode *node)
{
	struct dotfile_versions *versions = pathmap_value(node);
	const bool home_wins = sync->is_first || !state_alike(&versions->home, &versions->agreed);
	const struct file_state winner = home_wins ? versions->home : versions->mirror;
	int result = 0;

	if (!state_alike(&versions->home, &versions->mirror)) {
		auto_free char *name = pathmap_path(node, "");

		/* Before a run, the home's changes are left for its end. */
		if (home_wins && !sync->mirror.policy && !sync->is_first)
			return 0;
		if (!name)
			return -ENOMEM;
		result = home_wins ? copy(&sync->mirror, winner.mode ? &sync->home : NULL, name)
				   : copy_to_home(sync, name, winner.mode != 0);
	}
	if (result < 0)
		return result;
	sync->has_news |= !state_alike(&winner, &versions->agreed);
	*versions = (struct dotfile_versions){ winner, winner, winner };
	return 0;
}

/* Removals come first, since a file may have taken a folder's place or the reverse. */
static int reconcile_all(struct dotfile_sync *sync)
{
	struct pathnode *root = sync->names.root;
	int first_error = 0;

	for (int removals = 1; removals >= 0; removals--) {
		for (struct pathnode *node = root; node; node = pathmap_next(node, root)) {
			const struct dotfile_versions *versions = pathmap_value(node);
			bool removed = versions->agreed.mode &&
				       (!versions->home.mode || !versions->mirror.mode);
			int result = removed == removals ? reconcile(sync, node) : 0;

			first_error = first_error < 0 ? first_error : result;
		}
	}
	return first_error;
}

static int compare_and_copy(struct dotfile_sync *sync)
{
	auto_bytes struct bytes mirrored = { 0 };
	auto_free char *path = path_join(sync->state_dir, AGREED_FILE);
	auto_fd int fd = path ? open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600) : -1;

	if (fd < 0 || (mkdir(sync->mirror.root, S_IRWXU) < 0 && errno != EEXIST))
		return -errno;

	int result = read_agreed(sync, fd);

	if (result == 0)
		result = list_dotfiles(sync->mirror.backing, sync->mirror.root, &mirrored);
	if (result == 0)
		result = load(sync, &mirrored, offsetof(struct dotfile_versions, mirror));
	if (result == 0)
		result = load(sync, &sync->listing, offsetof(struct dotfile_versions, home));
	if (result < 0)
		return result;
	result = reconcile_all(sync);

	int written = sync->has_news ? write_agreed(sync, fd) : 0;

	return result < 0 ? result : written;
}

/* The home's own backing holds it by descriptor, since another run may rename its folder. */
static int synchronise(struct dotfiles *dotfiles, struct dotfiles_home place,
		       struct dotfile_tree mirror)
{
	auto_free char *root = path_join(dotfiles->state_dir, MIRROR_FOLDER);
	auto_backing struct backing *home = NULL;
	int result = root ? backing_new_at(place.fd, HOME_ROOT, &home) : -ENOMEM;
	struct dotfile_sync sync = {
		.state_dir = dotfiles->state_dir,
		.real_home = place.real_path,
		.home = { .backing = home, .root = HOME_ROOT },
		.mirror = { mirror.backing ? mirror.backing : home, root, mirror.journal,
			    mirror.policy },
		.names = { .value_size = sizeof(struct dotfile_versions) },
	};
	auto_bytes struct bytes last = dotfiles->listing;

	dotfiles->listing = (struct bytes){ 0 };
	if (result == 0)
		result = list_dotfiles(home, HOME_ROOT, &sync.listing);
	if (result == 0)
		result =
			record_pack(&(struct turn_record){ .kind = RECORD_TRAILER }, &sync.listing);

	const bool is_as_recorded = mirror.policy && result == 0 &&
				    last.size == sync.listing.size &&
				    memcmp(last.data, sync.listing.data, last.size) == 0;

	if (result == 0 && !is_as_recorded)
		result = compare_and_copy(&sync);
	if (result == 0 && mirror.policy && !sync.has_news)
		dotfiles->listing = sync.listing;
	else
		bytes_clear(&sync.listing);
	pathmap_clear(&sync.names);
	return result;
}

/* The mirror differs from what was agreed only after an undo, and each moves the order on. */
int dotfiles_restore(struct dotfiles *dotfiles, struct dotfiles_home home)
{
	const uint64_t order = store_last_order(dotfiles->state_dir);
	int result = 0;

	pthread_mutex_lock(&dotfiles->lock);
	if (!dotfiles->is_restored || dotfiles->order != order)
		result = synchronise(dotfiles, home, (struct dotfile_tree){ 0 });
	dotfiles->is_restored = result == 0;
	dotfiles->order = order;
	pthread_mutex_unlock(&dotfiles->lock);
	return result;
}

int dotfiles_record(struct dotfiles *dotfiles, struct dotfiles_home home, struct journal *journal,
		    const struct backing *backing, const struct policy *policy)
{
	pthread_mutex_lock(&dotfiles->lock);

	int result = synchronise(dotfiles, home,
				 (struct dotfile_tree){ backing, NULL, journal, policy });

	pthread_mutex_unlock(&dotfiles->lock);
	return result;
}
