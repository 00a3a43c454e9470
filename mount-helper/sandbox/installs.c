#include "mount-helper/sandbox/installs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "fs/backend/mutate.h"
#include "mount-helper/sandbox/home.h"
#include "mount-helper/sandbox/mounts.h"
#include "mount-helper/util/files.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"

/* Names in the folders among the programs, such as go's linux_arm64. Each run looks at them all. */
#define NESTED_MAX 128

#define DRAFT "draft"

struct mirror_job {
	const struct policy *policy;
	const struct tool_place *place;
	int scratch;
	size_t nested;
	off_t copied;
};

struct mirrored_folder {
	const char *path; /* on the host */
	int hosts, mirror;
};

/* Returns 1 if the name is in the mirror, and 0 if it stays out. */
static int mirror_entry(struct mirror_job *job, const struct mirrored_folder *folder,
			const char *name);

static int prune(int mirror, const struct list *kept)
{
	auto_list struct list found = { 0 };
	int result = files_list(mirror, &found);

	for (size_t i = 0; result == 0 && found.count > kept->count && i < found.count; i++)
		if (!list_has(kept, found.items[i]))
			result = files_remove_tree(mirror, found.items[i]);
	return result;
}

static int mirror_folder(struct mirror_job *job, const struct mirrored_folder *folder)
{
	auto_list struct list names = { 0 };
	auto_list struct list kept = { 0 };
	const bool is_top = folder->path == job->place->source;
	int result = files_list(folder->hosts, &names);

	if (!is_top && (job->nested += names.count) > NESTED_MAX)
		return -ENOTEMPTY;
	for (size_t i = 0; result == 0 && i < names.count; i++) {
		if (is_top && tool_list_has(tool_rows[job->place->row].packages, names.items[i]))
			continue;
		result = mirror_entry(job, folder, names.items[i]);
		if (result > 0)
			result = list_append(&kept, names.items[i]);
		else if (result == -ENOENT || result == -EACCES) /* gone, or of no use inside */
			result = 0;
	}
	return result < 0 ? result : prune(folder->mirror, &kept);
}

static int copy_link(int pinned, int scratch)
{
	auto_free char *target = NULL;
	int result = backing_pinned_link(pinned, &target);

	return result < 0 ? result : fd_result(symlinkat(target, scratch, DRAFT));
}

static int copy_file(int pinned, mode_t mode, int scratch)
{
	auto_fd int from = backing_reopen(pinned);
	auto_fd int to = from < 0
				 ? from
				 : fd_result(openat(scratch, DRAFT,
						    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	int result = to < 0 ? to : backing_copy(from, to);

	return result < 0 ? result : fd_result(fchmod(to, mode & ACCESSPERMS));
}

static int count_copy(struct mirror_job *job, const struct stat *st)
{
	job->copied += st->st_size;
	return job->copied > (off_t)INSTALLS_COPY_MAX_MIB << 20 ? -EFBIG : 0;
}

/* Data is never linked, since the host may yet make it private and write to it in place. */
static bool may_link(const struct stat *st)
{
	return S_ISREG(st->st_mode) && (st->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

/* A copy's atime is the ctime of its original, since two releases can have one size and mtime. */
static int make_draft(struct mirror_job *job, int pinned, const struct stat *st)
{
	const struct timespec times[] = { st->st_ctim, st->st_mtim };

	(void)unlinkat(job->scratch, DRAFT, 0);
	if (may_link(st) &&
	    linkat(AT_FDCWD, fd_path(pinned).text, job->scratch, DRAFT, AT_SYMLINK_FOLLOW) == 0)
		return 0;

	int result = count_copy(job, st);

	if (result == 0)
		result = S_ISLNK(st->st_mode) ? copy_link(pinned, job->scratch)
					      : copy_file(pinned, st->st_mode, job->scratch);
	return result < 0 ? result
			  : fd_result(utimensat(job->scratch, DRAFT, times, AT_SYMLINK_NOFOLLOW));
}

/* The name may lead to another file by now, which is then left to the next run. */
static int put_file(struct mirror_job *job, const struct mirrored_folder *folder, const char *name,
		    const struct stat *judged)
{
	auto_fd int pinned = openat(folder->hosts, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (pinned < 0 || fstat(pinned, &st) < 0)
		return -errno;
	if (st.st_mode != judged->st_mode)
		return -ENOENT;

	int result = make_draft(job, pinned, &st);

	if (result == 0 && unlinkat(folder->mirror, name, AT_REMOVEDIR) < 0 && errno == ENOTEMPTY)
		result = files_remove_tree(folder->mirror, name);
	return result < 0 ? result : fd_result(renameat(job->scratch, DRAFT, folder->mirror, name));
}

static int mirror_file(struct mirror_job *job, const struct mirrored_folder *folder,
		       const char *name, const struct stat *hosts)
{
	struct stat own;

	if (fstatat(folder->mirror, name, &own, AT_SYMLINK_NOFOLLOW) < 0)
		return put_file(job, folder, name, hosts);
	if (own.st_dev == hosts->st_dev && own.st_ino == hosts->st_ino)
		return may_link(hosts) ? 0 : put_file(job, folder, name, hosts);
	if (own.st_size == hosts->st_size &&
	    memcmp(&own.st_atim, &hosts->st_ctim, sizeof(own.st_atim)) == 0)
		return count_copy(job, hosts);
	return put_file(job, folder, name, hosts);
}

static int mirror_nested(struct mirror_job *job, const struct mirrored_folder *outer,
			 const char *path)
{
	auto_fd int hosts = pin_below(outer->hosts, path_name(path), 0);
	auto_fd int mirror = hosts < 0 ? hosts : home_provide(outer->mirror, path_name(path), true);

	return mirror < 0 ? mirror
			  : mirror_folder(job, &(struct mirrored_folder){ path, hosts, mirror });
}

static int mirror_entry(struct mirror_job *job, const struct mirrored_folder *folder,
			const char *name)
{
	auto_free char *path = path_join(folder->path, name);
	struct stat st;

	if (!path || fstatat(folder->hosts, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return path ? -errno : -ENOMEM;
	if (programs_withhold(job->policy, path, st.st_mode) ||
	    !(S_ISDIR(st.st_mode) || S_ISREG(st.st_mode) || S_ISLNK(st.st_mode)))
		return 0;

	int result = S_ISDIR(st.st_mode) ? mirror_nested(job, folder, path)
					 : mirror_file(job, folder, name, &st);

	return result < 0 ? result : 1;
}

int installs_mirror(const struct policy *policy, const struct tool_place *place, int mirror,
		    int scratch)
{
	struct mirror_job job = { policy, place, .scratch = scratch };
	auto_fd int hosts = pin_real(place->source);

	return hosts < 0 ? hosts
			 : mirror_folder(&job,
					 &(struct mirrored_folder){ place->source, hosts, mirror });
}
