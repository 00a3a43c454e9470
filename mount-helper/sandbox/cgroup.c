#include "mount-helper/sandbox/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "mount-helper/util/say.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* The launcher's pid follows. */
#define PREFIX "hedgefs-"

static const struct controller {
	const char *key, *name;
	const char *limit_files[2], *event_files[2]; /* in versions 1 and 2 */
	const char *event, *consequence;
} controllers[] = {
	{ "memory",
	  "memory",
	  { "memory.limit_in_bytes", "memory.max" },
	  { "memory.oom_control", "memory.events" },
	  "oom_kill ",
	  "a process was killed" },
	{ "tasks",
	  "pids",
	  { "pids.max", "pids.max" },
	  { "pids.events", "pids.events" },
	  "max ",
	  "a process or thread could not start" },
};

struct file_text {
	char text[4096]; /* empty if the file cannot be read */
};

static struct file_text read_in(const char *dir, const char *name)
{
	struct file_text content = { "" };
	auto_free char *path = name ? path_join(dir, name) : strdup(dir);
	auto_fd int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd >= 0 && read(fd, content.text, sizeof(content.text) - 1) < 0)
		content.text[0] = '\0';
	return content;
}

static int write_in(const char *dir, const char *name, uint64_t number)
{
	auto_free char *path = path_join(dir, name);
	auto_fd int fd =
		path ? fd_result(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644)) : -ENOMEM;

	return fd < 0 ? fd : dprintf(fd, "%" PRIu64 "\n", number) < 0 ? -errno : 0;
}

static bool lists(struct file_text words, const char *word)
{
	for (char *rest = words.text; rest;)
		if (strcmp(strsep(&rest, ", \n"), word) == 0)
			return true;
	return false;
}

/* This process's cgroup for the controller; allocated, or NULL. Version 1 has a tree for each. */
static char *own_dir(struct cgroup_host host, const char *controller, bool *ret_is_unified)
{
	struct file_text lines = read_in(host.membership, NULL), names = { "" };
	const char *unified = NULL;

	for (char *rest = lines.text; rest;) {
		char *path = strsep(&rest, "\n");
		const char *named = strsep(&path, ":") ? strsep(&path, ":") : NULL;

		/* A line without its end was cut, and would name another cgroup. */
		if (!path || !rest)
			continue;
		(void)snprintf(names.text, sizeof(names.text), "%s", named);
		*ret_is_unified = !lists(names, controller);
		if (!*ret_is_unified)
			return text_format("%s/%s%s", host.root, controller, path);
		unified = *named ? unified : path;
	}
	return unified ? text_format("%s%s", host.root, unified) : NULL;
}

/*
 * In version 2 a cgroup with processes can give no controller to children, so the sandbox's lies
 * further up. The limits of those that it leaves go along, or a limit could raise them.
 */
static bool climb(char *dir, const char *root, uint64_t limits[CGROUP_RESOURCE_COUNT])
{
	for (;; *strrchr(dir, '/') = '\0') {
		const struct file_text given = read_in(dir, "cgroup.subtree_control");
		bool gives_all = true;

		for (size_t i = 0; i < LENGTH(controllers); i++)
			gives_all &= limits[i] == 0 || lists(given, controllers[i].name);
		if (gives_all || strlen(dir) <= strlen(root) + 1)
			return gives_all;
		for (size_t i = 0; i < LENGTH(controllers); i++) {
			const uint64_t left = strtoull(
				read_in(dir, controllers[i].limit_files[1]).text, NULL, 10);

			if (left != 0 && (limits[i] == 0 || left < limits[i]))
				limits[i] = left;
		}
	}
}

/* A launcher that was killed leaves its cgroup, and only an empty one can be removed. */
static void remove_stale(const char *parent)
{
	DIR *dir = opendir(parent);

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		const long pid = strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0
					 ? strtol(entry->d_name + strlen(PREFIX), NULL, 10)
					 : 0;

		if (pid > 0 && kill((pid_t)pid, 0) < 0 && errno == ESRCH)
			(void)unlinkat(dirfd(dir), entry->d_name, AT_REMOVEDIR);
	}
	if (dir)
		closedir(dir);
}

static int make_group(const char *parent, bool is_unified, enum cgroup_resource resource,
		      uint64_t limit, char **ret_dir)
{
	remove_stale(parent);
	*ret_dir = text_format("%s/" PREFIX "%d", parent, (int)getpid());
	if (!*ret_dir || (mkdir(*ret_dir, 0755) < 0 && errno != EEXIST))
		return -errno;

	int result = write_in(*ret_dir, controllers[resource].limit_files[is_unified], limit);

	/* Or swap would make up the rest. The file is absent where swap is not counted. */
	if (result == 0 && resource == CGROUP_MEMORY)
		(void)write_in(*ret_dir,
			       is_unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
			       is_unified ? 0 : limit);
	return result;
}

static int refuse(enum cgroup_resource resource, const char *dir, int error,
		  struct problem *problem)
{
	return problem_set(
		problem, -ENOTSUP,
		"cannot enforce [sandbox] %s: %s: %s; start hedgefs in a cgroup of your "
		"own, as with 'systemd-run --user --scope hedgefs run', or remove that line",
		controllers[resource].key, dir ? dir : "cgroups",
		error == -ENOTSUP ? "no cgroup here or above hands out the controller"
				  : strerror(-error));
}

int cgroup_enter(struct cgroup *cgroup, struct cgroup_host host, const struct settings *settings,
		 pid_t pid, struct problem *problem)
{
	const uint64_t asked[] = { settings->memory_limit, settings->task_limit };

	for (enum cgroup_resource i = 0; (asked[0] || asked[1]) && i < CGROUP_RESOURCE_COUNT; i++) {
		uint64_t limits[] = { asked[0], asked[1] };
		bool is_unified = false;
		auto_free char *parent = own_dir(host, controllers[i].name, &is_unified);
		const bool is_given = parent && (!is_unified || climb(parent, host.root, limits));

		if (limits[i] == 0)
			continue;

		int result =
			is_given ? make_group(parent, is_unified, i, limits[i], &cgroup->dirs[i])
				 : -ENOTSUP;

		if (result < 0 ||
		    (result = write_in(cgroup->dirs[i], "cgroup.procs", (uint64_t)pid)) < 0)
			return refuse(i, parent, result, problem);
	}
	return 0;
}

static bool was_hit(const char *dir, const struct controller *controller)
{
	for (size_t version = 0; dir && version < LENGTH(controller->event_files); version++) {
		const struct file_text events = read_in(dir, controller->event_files[version]);
		const char *count = strstr(events.text, controller->event);

		if (count && strtoull(count + strlen(controller->event), NULL, 10) > 0)
			return true;
	}
	return false;
}

void cgroup_tell(const struct cgroup *cgroup)
{
	for (size_t i = 0; i < LENGTH(controllers); i++)
		if (was_hit(cgroup->dirs[i], &controllers[i]))
			say("%s at the limit of [sandbox] %s; if needed, raise it",
			    controllers[i].consequence, controllers[i].key);
}

void cgroup_remove(struct cgroup *cgroup)
{
	for (size_t i = 0; i < LENGTH(cgroup->dirs); i++) {
		auto_free char *dir = take_ptr(&cgroup->dirs[i]);

		if (dir)
			(void)rmdir(dir);
	}
}
