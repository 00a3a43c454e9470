#include "mount-helper/load/site.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "fs/fd.h"
#include "mount-helper/base/no_memory.h"
#include "mount-helper/base/place.h"
#include "mount-helper/load/workspace.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"
#include "policy/base/text.h"

/* How much of the workspace's name its folders repeat, for a person to recognise them by. */
#define MAX_LABEL 24

#define STATE_FOLDER "/workspaces"

/* XDG has relative and empty values ignored. */
static const char *path_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value == '/' ? value : NULL;
}

static const char *named_home(void)
{
	const char *home = path_variable("HOME");
	const struct passwd *user = home ? NULL : getpwuid(geteuid());

	return user && *user->pw_dir == '/' ? user->pw_dir : home;
}

static int find_workspace(struct site *site, const char *named, struct problem *problem)
{
	auto_free char *cwd = getcwd(NULL, 0);

	if (!cwd && !named)
		return problem_set(problem, -errno,
				   "cannot tell the current directory: %s; give -C DIR",
				   strerror(errno));

	int result = named ? workspace_named(named, &site->workspace, problem)
			   : workspace_discover(cwd, getenv("PWD"), site->home, &site->workspace,
						problem);

	if (result < 0)
		return result;
	site->start_dir = strdup(cwd && path_below(cwd, site->workspace) ? cwd : site->workspace);
	return site->start_dir ? 0 : no_memory(problem);
}

/* Where one of hedgefs's folders is, by its XDG variable or else below the home directory. */
struct xdg_root {
	const char *variable, *in_home;
};

static const struct xdg_root config_root = { "XDG_CONFIG_HOME", ".config" };
static const struct xdg_root state_root = { "XDG_STATE_HOME", ".local/state" };
static const struct xdg_root runtime_root = { "XDG_RUNTIME_DIR", "" };

/* `leaf` is "" or starts with a slash. NULL without a home directory, or without memory. */
static char *name_in(const struct xdg_root *root, const char *leaf)
{
	const char *base = path_variable(root->variable);
	const char *home = base ? NULL : named_home();

	if (base)
		return text_format("%s/hedgefs%s", base, leaf);
	return home ? text_format("%s/%s/hedgefs%s", home, root->in_home, leaf) : NULL;
}

static int find_root(struct site *site, const struct backing *backing, const struct xdg_root *root,
		     char **ret, struct problem *problem)
{
	auto_free char *named = name_in(root, "");

	if (!named && !named_home())
		return problem_set(problem, -ENOENT, "there is no home directory; set HOME or %s",
				   root->variable);
	if (!named)
		return no_memory(problem);

	int result = place_trace(backing, named, &site->links, ret);

	if (result < 0)
		return problem_set(problem, result, "cannot reach %s: %s; set HOME or %s", named,
				   strerror(-result), root->variable);
	if (path_below(site->workspace, *ret))
		return problem_set(problem, -EINVAL,
				   "%s lies in hedgefs's own folder %s; choose another workspace",
				   site->workspace, *ret);
	return 0;
}

/* After su or sudo the variable may name another user's folder, or one that is gone. */
static bool runtime_variable_is_usable(void)
{
	const char *dir = path_variable("XDG_RUNTIME_DIR");
	struct stat st;

	return dir && stat(dir, &st) == 0 && S_ISDIR(st.st_mode) && st.st_uid == geteuid() &&
	       !(st.st_mode & (S_IWGRP | S_IWOTH)) && access(dir, W_OK | X_OK) == 0;
}

static int find_roots(struct site *site, struct problem *problem)
{
	auto_backing struct backing *backing = NULL;
	int result = place_open_backing(site->workspace, 0, &backing, problem);

	if (result == 0)
		result = find_root(site, backing, &config_root, &site->config_root, problem);
	if (result == 0)
		result = find_root(site, backing, &state_root, &site->state_root, problem);
	if (result < 0)
		return result;
	if (runtime_variable_is_usable())
		return find_root(site, backing, &runtime_root, &site->runtime_root, problem);

	/* Not in /tmp, where another user could take the name first. */
	site->runtime_root = path_join(site->state_root, "run");
	return site->runtime_root ? 0 : no_memory(problem);
}

/* The workspace's own entry in one of hedgefs's folders. */
static char *entry_for(const char *workspace, const char *root, const char *folder)
{
	char label[MAX_LABEL + 1];

	(void)snprintf(label, sizeof(label), "%s", path_name(workspace));
	for (char *c = label; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return text_format("%s%s/%s-%016" PRIx64, root, folder, *label ? label : "root",
			   text_hash(workspace, 0));
}

static int was_workspace(const void *context, const char *dir)
{
	const struct site *site = context;
	auto_free char *state_dir = entry_for(dir, site->state_root, STATE_FOLDER);

	return state_dir ? access(state_dir, F_OK) == 0 : -ENOMEM;
}

static int name_folders(struct site *site, struct problem *problem)
{
	site->state_dir = entry_for(site->workspace, site->state_root, STATE_FOLDER);
	site->trust_record = entry_for(site->workspace, site->state_root, "/trust");
	site->runtime_dir = entry_for(site->workspace, site->runtime_root, "");
	site->user_file = name_in(&config_root, "/rules.ini");
	site->rules_file = path_join(site->workspace, WORKSPACE_RULES_NAME);
	if (!site->user_file || !site->rules_file || !site->state_dir || !site->trust_record ||
	    !site->runtime_dir)
		return no_memory(problem);
	return 0;
}

int site_find(const char *named, struct site *ret, struct problem *problem)
{
	const char *home = named_home();
	auto_site struct site site = { .home = home ? realpath(home, NULL) : NULL };

	/* Going on without a home would leave its credentials unprotected. */
	if (home && !site.home && errno == ENOMEM)
		return no_memory(problem);

	int result = find_workspace(&site, named, problem);

	if (result == 0)
		result = find_roots(&site, problem);
	if (result == 0)
		result = name_folders(&site, problem);
	if (result == 0 && !named)
		result = workspace_refuse_newcomer(site.workspace, site.start_dir, site.home,
						   was_workspace, &site, problem);
	if (result < 0)
		return result;
	*ret = site;
	site = (struct site){ 0 };
	return 0;
}

/* A root must be ours alone. What lies in it is then out of others' reach. */
static int prepare_folder(const char *root, const char *dir, const char *variable,
			  struct problem *problem)
{
	struct stat st;
	int result = place_make_directory(root);

	if (result == 0)
		result = fd_result(lstat(root, &st));
	if (result == 0 && (!S_ISDIR(st.st_mode) || st.st_uid != geteuid()))
		return problem_set(problem, -EPERM,
				   "%s is not a directory of yours; remove it, or set %s", root,
				   variable);
	if (result == 0 && (st.st_mode & (S_IRWXG | S_IRWXO)))
		result = fd_result(chmod(root, S_IRWXU));
	if (result == 0)
		result = place_make_directory(dir);
	if (result < 0)
		return problem_set(problem, result,
				   "cannot create %s: %s; set %s to a folder that you can write",
				   dir, strerror(-result), variable);
	return 0;
}

/* The hash in a folder's name can be made to collide, so the folder records whose it is. */
static int claim_state_dir(const struct site *site, struct problem *problem)
{
	size_t length = strlen(site->workspace);
	auto_free char *marker = path_join(site->state_dir, "workspace");
	auto_free char *owner = malloc(length + 1);

	if (!marker || !owner)
		return no_memory(problem);
	if (symlink(site->workspace, marker) == 0 || errno != EEXIST)
		return 0;
	if (readlink(marker, owner, length + 1) == (ssize_t)length &&
	    memcmp(owner, site->workspace, length) == 0)
		return 0;
	return problem_set(problem, -EEXIST,
			   "%s belongs to another workspace; remove it, or rename this one",
			   site->state_dir);
}

int site_prepare(const struct site *site, struct problem *problem)
{
	int result = prepare_folder(site->state_root, site->state_dir, "XDG_STATE_HOME", problem);

	if (result == 0)
		result = claim_state_dir(site, problem);
	if (result == 0)
		result = prepare_folder(site->runtime_root, site->runtime_dir, "XDG_RUNTIME_DIR",
					problem);
	return result;
}

char *site_log_path(const struct site *site, const char *named)
{
	char *path = NULL;

	if (!named)
		return path_join(site->state_dir, "log.jsonl");
	return place_absolute(named, &path) < 0 ? NULL : path;
}

void site_clear(struct site *site)
{
	free(site->workspace);
	free(site->start_dir);
	free(site->home);
	free(site->config_root);
	free(site->state_root);
	free(site->state_dir);
	free(site->runtime_root);
	free(site->runtime_dir);
	free(site->user_file);
	free(site->rules_file);
	free(site->trust_record);
	list_clear(&site->links);
	*site = (struct site){ 0 };
}
