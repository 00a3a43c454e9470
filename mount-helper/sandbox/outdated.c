#include "mount-helper/sandbox/outdated.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "mount-helper/sandbox/mounts.h"
#include "mount-helper/util/files.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

static bool is_before(struct statx_timestamp one, struct statx_timestamp other)
{
	return one.tv_sec != other.tv_sec ? one.tv_sec < other.tv_sec : one.tv_nsec < other.tv_nsec;
}

/* tar and Maven give a new file an old mtime, and a mirror's link gives the host's a new ctime. */
static bool is_outdated(const struct statx *own, const struct statx *hosts)
{
	return is_before(own->stx_ctime, hosts->stx_mtime) ||
	       ((hosts->stx_mask & STATX_BTIME) && is_before(own->stx_ctime, hosts->stx_btime));
}

static bool look_at(int dir, const char *name, struct statx *ret)
{
	return statx(dir, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, ret) == 0;
}

/* SQLite would apply its side files to the host's database. */
static void remove_file(int dir, const char *name)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-journal" };

	for (size_t i = 0; i < LENGTH(suffixes); i++) {
		auto_free char *file = text_format("%s%s", name, suffixes[i]);

		if (file)
			(void)unlinkat(dir, file, 0);
	}
}

/* So the kernel marks a folder that has replaced the host's, whose files do not show in it. */
static bool is_opaque(int dir)
{
	char mark = '\0';

	return getxattr(fd_path(dir).text, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y';
}

static void compare(int private_dir, int hosts_dir, const char *name, const char *rest)
{
	struct statx own, hosts;

	if (!look_at(hosts_dir, name, &hosts))
		return;
	if (S_ISDIR(hosts.stx_mode)) {
		auto_fd int private_inner = pin_below(private_dir, name, 0);
		auto_fd int hosts_inner = pin_below(hosts_dir, name, 0);

		if (!is_opaque(private_inner))
			outdated_remove(private_inner, hosts_inner, *rest ? rest : "*");
	} else if (!*rest && look_at(private_dir, name, &own) && is_outdated(&own, &hosts)) {
		remove_file(private_dir, name);
	}
}

void outdated_remove(int private_dir, int hosts_dir, const char *pattern)
{
	const char *end = strchrnul(pattern, '/');
	auto_free char *first = strndup(pattern, (size_t)(end - pattern));
	auto_list struct list names = { 0 };

	if (!first || files_list(private_dir, &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++)
		if (fnmatch(first, names.items[i], 0) == 0)
			compare(private_dir, hosts_dir, names.items[i], end + (*end == '/'));
}
