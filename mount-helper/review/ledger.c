#include "mount-helper/review/ledger.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>

#include "mount-helper/review/moves.h"
#include "mount-helper/util/files.h"
#include "mount-helper/util/memfile.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

#define LEDGER_FOLDER "history"
#define LINES_SUFFIX ".ledger"
#define TIPS_SUFFIX ".tips"

/* Of each period, the latest commits. Older ones of the person's are then not known as such. */
#define OWN_COMMITS_LIMIT "--max-count=20000"
#define FENCED_COMMITS_LIMIT "--max-count=1000"

/* A ledger of this size takes no more of the person's commits. */
#define LEDGER_BYTES_MAX ((off_t)32 << 20)
#define FENCED_DIGITS 12

/* Some filesystems keep times no finer than this. */
#define TICK_SECONDS 2

#define HEADER_FORMAT "%016" PRIx64 " %016" PRIx64 "\n"
#define HEADER_SIZE 34

/* One repository's files, while they are locked. */
struct books {
	const char *folder;
	struct checkout checkout;
	int lines_fd;
	char *tips_path;
	char *tips; /* as last noted, a line each; NULL if never */
	uint64_t marks, fingerprint;
};

static void books_close(struct books *books)
{
	checkout_clear(&books->checkout);
	fd_close_scope(&books->lines_fd);
	free(books->tips_path);
	free(books->tips);
}

#define auto_books __attribute__((cleanup(books_close)))

static int open_lines(const char *folder, const struct checkout *checkout, int flags)
{
	auto_free char *path = marks_path(folder, checkout->repository.common_dir, LINES_SUFFIX);
	auto_fd int fd = path ? open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;

	return fd < 0 || flock(fd, LOCK_EX) < 0 ? -errno : take_fd(&fd);
}

static int books_open(struct books *books, const char *workspace)
{
	int result = checkout_find(workspace, &books->checkout);

	if (result < 0 || (result = books->lines_fd = open_lines(books->folder, &books->checkout,
								 O_RDWR | O_CREAT | O_APPEND)) < 0)
		return result;
	books->tips_path =
		marks_path(books->folder, books->checkout.repository.common_dir, TIPS_SUFFIX);

	auto_fd int fd = books->tips_path ? open(books->tips_path, O_RDONLY | O_CLOEXEC) : -1;
	auto_free char *text = NULL;
	char *end = NULL;

	if (fd < 0 || (result = memfile_read(fd, &text, NULL)) < 0)
		return fd >= 0 ? result : books->tips_path && errno == ENOENT ? 0 : -EIO;
	if (strlen(text) < HEADER_SIZE)
		return 0;
	books->marks = strtoull(text, &end, 16);
	books->fingerprint = strtoull(end, NULL, 16);
	books->tips = strdup(text + HEADER_SIZE);
	return books->tips ? 0 : -ENOMEM;
}

static int books_save(const struct books *books)
{
	auto_free char *temporary = text_format("%s.new", books->tips_path);
	auto_fd int fd = temporary ? open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
					  S_IRUSR | S_IWUSR)
				   : -1;

	if (fd < 0 ||
	    dprintf(fd, HEADER_FORMAT "%s", books->marks, books->fingerprint, books->tips) < 0)
		return -errno;
	return fd_result(rename(temporary, books->tips_path));
}

/* Only the header has changed, which one small write replaces. */
static void books_save_marks(const struct books *books)
{
	auto_fd int fd = open(books->tips_path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		(void)dprintf(fd, HEADER_FORMAT, books->marks, books->fingerprint);
}

static uint64_t stamp_of(const char *name, const struct stat *st)
{
	return text_hash(name, text_hash("", st->st_ino ^ (uint64_t)st->st_size << 32) ^
				       ((uint64_t)st->st_ctim.tv_sec << 30) ^
				       (uint64_t)st->st_ctim.tv_nsec);
}

/* 0 if it has none. */
static uint64_t index_stamp(const char *git_dir)
{
	auto_free char *path = path_join(git_dir, "index");
	struct stat st = { 0 };

	return path && lstat(path, &st) == 0 ? stamp_of(path, &st) : 0;
}

/* 0, which matches nothing, if that is not sure. */
static uint64_t indexes_stamp(const struct checkout *checkout)
{
	auto_list struct list dirs = { 0 };
	uint64_t sum = 0;

	if (checkout_list_git_dirs(checkout, &dirs) < 0)
		return 0;
	for (size_t i = 0; i < dirs.count; i++)
		sum += index_stamp(dirs.items[i]);
	return sum | 1;
}

static bool holds_no_tip(const FTSENT *at)
{
	static const char *const names[] = { "hooks",   "index",   "lfs",
					     "modules", "objects", "rr-cache" };
	const bool in_git_dir = at->fts_level == 1 ||
				(at->fts_level == 3 &&
				 strcmp(at->fts_parent->fts_parent->fts_name, "worktrees") == 0);

	for (size_t i = 0; in_git_dir && i < LENGTH(names); i++)
		if (strcmp(at->fts_name, names[i]) == 0)
			return true;
	return false;
}

/* Changes with the tips, and saves starting git. 0, which matches nothing, if that is not sure. */
static uint64_t fingerprint_of(const char *common_dir, bool must_be_settled)
{
	FTS *tree = fts_open((char *const[]){ (char *)common_dir, NULL },
			     FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	const time_t now = time(NULL);
	bool sure = tree;
	uint64_t sum = 0;

	for (FTSENT *at; sure && (at = fts_read(tree));) {
		if (holds_no_tip(at)) {
			(void)fts_set(tree, at, FTS_SKIP);
		} else if (at->fts_info == FTS_F) {
			sum += stamp_of(at->fts_path + strlen(common_dir), at->fts_statp);
			sure = !must_be_settled || now - at->fts_statp->st_ctime > TICK_SECONDS;
		} else {
			sure = at->fts_info == FTS_D || at->fts_info == FTS_DP;
		}
	}
	if (tree)
		(void)fts_close(tree);
	return sure ? sum | 1 : 0;
}

static size_t name_length(const char *text)
{
	const size_t length = strspn(text, "0123456789abcdef");

	return length == 40 || length == 64 ? length : 0;
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return *line ? line + 1 : line;
}

/* A line for each name that starts a line of `text`, which may be NULL. */
static void print_names(FILE *out, const char *prefix, const char *text)
{
	for (const char *line = text; line && *line; line = next_line(line))
		if (name_length(line))
			(void)fprintf(out, "%s%.*s\n", prefix, (int)name_length(line), line);
}

/* The names of `text` and, each after `prefix`, those of `more`. NULL when memory runs out. */
static char *join_names(const char *text, const char *prefix, const char *more)
{
	char *joined = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&joined, &size);

	if (!out)
		return NULL;
	print_names(out, "", text);
	print_names(out, prefix, more);
	if (fclose(out) != 0)
		free(take_ptr(&joined));
	return joined;
}

/*
 * Whatever the person may later build on: refs, their logs, and the last fetch. git leaves out a
 * move to a commit that is missing, which a later fetch may bring.
 */
static int list_tips(const struct checkout *checkout, const char *moves, char **ret)
{
	static const char *const list[] = { "rev-list", "--no-walk=unsorted", "--all", "--reflog",
					    NULL };
	auto_free char *path = path_join(checkout->repository.git_dir, "FETCH_HEAD");
	auto_backing struct backing *backing = NULL;
	auto_free char *listed = NULL;
	auto_free char *fetched = NULL;
	size_t size = 0;
	int result = plumbing_run(checkout, list, NULL, &listed);

	if (result < 0)
		return result;
	if (path && backing_new("/", 0, &backing) == 0)
		(void)backing_read(backing, path, HELD_FILE_MAX, &fetched, &size);

	auto_free char *known = join_names(listed, "", fetched);

	*ret = known ? join_names(known, "", moves) : NULL;
	return *ret ? 0 : -ENOMEM;
}

/* A line of git's raw diff is ":MODE MODE OLD NEW STATUS", and the path. */
static void print_blobs(FILE *out, const char *raw)
{
	const size_t old_at = strlen(":100644 100644 ");

	for (const char *line = raw; *line; line = next_line(line)) {
		const size_t length = *line == ':' && strnlen(line, old_at) == old_at
					      ? name_length(line + old_at)
					      : 0;

		if (length && line[old_at + length] == ' ' &&
		    name_length(line + old_at + length + 1))
			(void)fprintf(out, "%c%.*s\n", LEDGER_FENCED, FENCED_DIGITS,
				      line + old_at + length + 1);
	}
}

/* A line that a kill has cut is ended first, and then names nothing. */
static int append(const struct books *books, enum ledger_line kind, const char *text)
{
	const off_t end = lseek(books->lines_fd, 0, SEEK_END);

	if (!*text || end > LEDGER_BYTES_MAX)
		return 0;

	FILE *out = fdopen(dup(books->lines_fd), "a");

	if (!out)
		return -errno;
	(void)fputc('\n', out);
	if (kind == LEDGER_FENCED)
		print_blobs(out, text);
	else if (kind == LEDGER_OWN)
		(void)fputs(text, out);
	else
		print_names(out, (const char[]){ (char)kind, '\0' }, text);
	return ferror(out) | fclose(out) ? -EIO : 0;
}

#define RAW_DIFF                                                                                   \
	"--raw", "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"

/*
 * A run can have the person's git fetch a commit, or take it for a parent. So a new commit counts
 * only if they have had it checked out. Takes `commits` apart.
 */
static int note_moves(const struct books *books, char *commits, const char *moves)
{
	auto_list struct list names = { 0 };
	auto_free char *lines = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&lines, &size);
	int result = 0;

	if (!out)
		return -ENOMEM;
	while (result == 0 && commits)
		result = list_append(&names, strsep(&commits, "\n"));
	list_sort(&names);
	for (const char *line = moves; *line; line = next_line(line)) {
		object_name name;

		(void)snprintf(name.text, sizeof(name.text), "%.*s", (int)name_length(line), line);
		if (*name.text && list_has_sorted(&names, name.text))
			(void)fprintf(out, "%c%.*s\n", LEDGER_OWN, (int)strcspn(line, "\n"), line);
	}
	return fclose(out) != 0 || result < 0 ? -ENOMEM : append(books, LEDGER_OWN, lines);
}

static int note_commits(const struct books *books, enum ledger_line kind, const char *tips,
			const char *moves)
{
	static const char *const commits[] = { "rev-list",  "--ignore-missing", OWN_COMMITS_LIMIT,
					       "--reverse", "--stdin",          NULL };
	static const char *const blobs[] = { "log",
					     "--ignore-missing",
					     FENCED_COMMITS_LIMIT,
					     "--format=",
					     "--no-show-signature",
					     "-m",
					     "--root",
					     RAW_DIFF,
					     "--stdin",
					     NULL };
	auto_free char *range = join_names(tips, "^", books->tips);
	auto_free char *found = NULL;

	if (!*tips || (books->tips && strcmp(tips, books->tips) == 0))
		return 0;

	int result = range ? plumbing_run(&books->checkout, kind == LEDGER_FENCED ? blobs : commits,
					  range, &found)
			   : -ENOMEM;

	if (result < 0)
		return result;
	return kind == LEDGER_OWN ? note_moves(books, found, moves) : append(books, kind, found);
}

static int note_indexes(const struct books *books)
{
	static const char *const staged[] = { "diff", "--cached", RAW_DIFF, NULL };
	auto_list struct list dirs = { 0 };
	struct checkout worktree = books->checkout;
	int result = checkout_list_git_dirs(&books->checkout, &dirs);

	for (size_t i = 0; result == 0 && i < dirs.count; i++) {
		auto_free char *found = NULL;

		worktree.repository.git_dir = dirs.items[i];
		if (index_stamp(dirs.items[i]) &&
		    (result = plumbing_run(&worktree, staged, NULL, &found)) == 0)
			result = append(books, LEDGER_FENCED, found);
	}
	return result;
}

static struct mark_reading read_marks(const struct books *books)
{
	return marks_read(books->folder, books->checkout.repository.common_dir);
}

/* Ends a period of that kind. After a failure it goes on, and counts as fenced. */
static int close_period(struct books *books, enum ledger_line kind, uint64_t marks)
{
	const char *common_dir = books->checkout.repository.common_dir;
	const uint64_t fingerprint = fingerprint_of(common_dir, false);
	auto_free char *moves = NULL;
	auto_free char *tips = NULL;

	if (books->tips && fingerprint && fingerprint == books->fingerprint)
		return 0;

	int result = moves_list(&books->checkout, &moves);

	if (result < 0 || (result = list_tips(&books->checkout, moves, &tips)) < 0)
		return result;
	/* Another workspace's run may have begun meanwhile. */
	if (kind != LEDGER_FENCED && read_marks(books).hash != marks)
		kind = LEDGER_FENCED;
	if ((result = note_commits(books, kind, tips, moves)) < 0)
		return result;
	free(books->tips);
	books->tips = take_ptr(&tips);
	books->fingerprint = fingerprint;
	/* The command is about to start, and could rewrite a ref within the same tick. */
	if (kind != LEDGER_FENCED && fingerprint_of(common_dir, true) != fingerprint)
		books->fingerprint = 0;
	return books_save(books);
}

/* Returns whether all that runs have staged so far is noted. */
static bool close_persons_period(struct books *books)
{
	const struct mark_reading marks = read_marks(books);
	enum ledger_line kind = books->tips ? LEDGER_OWN : LEDGER_BASELINE;

	if (marks.is_busy)
		return false;
	if (books->tips ? marks.hash != books->marks : !marks.is_virgin)
		kind = LEDGER_FENCED;
	(void)close_period(books, kind, marks.hash);
	return kind != LEDGER_FENCED || note_indexes(books) == 0;
}

int ledger_begin(const char *state_root, const struct policy *policy, struct ledger *ret)
{
	ret->folder = path_join(state_root, LEDGER_FOLDER);

	auto_books struct books books = { .folder = ret->folder, .lines_fd = -1 };
	int result = ret->folder ? files_make_directory(ret->folder) : -ENOMEM;

	if (result < 0)
		return result;
	if (books_open(&books, policy_workspace(policy)) == 0 && close_persons_period(&books))
		ret->index_stamp = indexes_stamp(&books.checkout);
	staged_keep(policy_workspace(policy), &ret->index);
	return marks_take(ret->folder, policy, &ret->marks);
}

void ledger_end(struct ledger *ledger, const char *workspace)
{
	auto_free char *folder = take_ptr(&ledger->folder);
	auto_books struct books books = { .folder = folder, .lines_fd = -1 };
	const bool has_books = folder && books_open(&books, workspace) == 0;

	marks_release(&ledger->marks);
	staged_release(&ledger->index);
	if (!has_books)
		return;

	const struct mark_reading marks = read_marks(&books);
	const bool is_noted =
		ledger->index_stamp && ledger->index_stamp == indexes_stamp(&books.checkout);

	if (marks.is_busy || (!is_noted && note_indexes(&books) < 0) ||
	    close_period(&books, LEDGER_FENCED, 0) < 0)
		return;
	books.marks = marks.hash;
	books_save_marks(&books);
}

int ledger_read(const char *state_root, const struct checkout *checkout, char **ret)
{
	auto_free char *folder = path_join(state_root, LEDGER_FOLDER);
	auto_fd int fd = folder ? open_lines(folder, checkout, O_RDONLY) : -ENOMEM;

	return fd < 0 ? fd : memfile_read(fd, ret, NULL);
}

void ledger_add(const char *state_root, const struct checkout *checkout, enum ledger_line kind,
		const char *name)
{
	auto_free char *folder = path_join(state_root, LEDGER_FOLDER);
	auto_fd int fd = folder ? open_lines(folder, checkout, O_WRONLY | O_APPEND) : -ENOMEM;

	if (fd >= 0)
		(void)append(&(struct books){ .lines_fd = fd }, kind, name);
}
