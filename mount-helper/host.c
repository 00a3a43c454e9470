#include "mount-helper/host.h"

#include <errno.h>

#include "mount-helper/place.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

/* The search for links recurses, and holds a descriptor for each level. */
#define LEVELS_IN_WORKSPACE 32

/* In the home directory, editors keep thousands of files under ~/.vscode and its like. */
#define LEVELS_OUTSIDE 2

struct search {
	const struct backing *backing;
	const char *dir;
	unsigned levels;
	int (*found)(void *state, const char *link);
	void *state;
};

static int resolve(void *context, const char *path, char **ret)
{
	const struct host *host = context;

	return place_trace(host->backing, path, NULL, ret);
}

static int read_link(void *context, const char *path, char **ret)
{
	const struct host *host = context;

	return backing_readlink(host->backing, path, ret);
}

static bool exists(void *context, const char *path)
{
	const struct host *host = context;
	auto_free char *real = NULL;
	struct stat st;
	int result = backing_stat(host->backing, path, &st);

	if (result != -ELOOP && (result < 0 || !S_ISLNK(st.st_mode)))
		return result == 0;
	return resolve(context, path, &real) == 0 && backing_stat(host->backing, real, &st) == 0;
}

static backing_entry_fn search_entry;

static int search_directory(struct search *search)
{
	int result = backing_list(search->backing, search->dir, search_entry, search);
	bool nothing_there = result == -ENOENT || result == -ENOTDIR || result == -ENXIO ||
			     result == -ELOOP || result == -EACCES || result == -EXDEV;

	return nothing_there ? 0 : result;
}

static int search_entry(void *context, const char *name, mode_t type, ino_t inode)
{
	struct search below = *(const struct search *)context;

	(void)inode;
	if (!S_ISLNK(type) && (!S_ISDIR(type) || --below.levels == 0))
		return 0;

	auto_free char *path = path_join(below.dir, name);

	if (!path)
		return -ENOMEM;
	below.dir = path;
	return S_ISLNK(type) ? below.found(below.state, path) : search_directory(&below);
}

static int each_link(void *context, const char *path, int (*found)(void *state, const char *link),
		     void *state)
{
	const struct host *host = context;
	bool inside = path_below(path, host->site->workspace);
	struct search search = { host->backing, path, inside ? LEVELS_IN_WORKSPACE : LEVELS_OUTSIDE,
				 found, state };

	return search_directory(&search);
}

int host_open(struct host *host, const struct site *site, dev_t own_device, struct problem *problem)
{
	*host = (struct host){ .site = site };
	host->facts = (struct builder_host){
		.workspace = site->workspace,
		.home = site->home,
		.start_dir = site->start_dir,
		.path_list = getenv("PATH"),
		.resolve = resolve,
		.read_link = read_link,
		.each_link = each_link,
		.exists = exists,
		.context = host,
	};
	return place_open_backing(site->workspace, own_device, &host->backing, problem);
}

void host_close(struct host *host)
{
	backing_free(take_ptr(&host->backing));
}
