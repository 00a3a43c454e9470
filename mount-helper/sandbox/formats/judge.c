#include "mount-helper/sandbox/formats/judge.h"

#include <string.h>
#include <unistd.h>

#include "mount-helper/config/state_dir.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/secret.h"

#define CERTIFICATE_KEYS "cafile cainfo cert caFilePath httpsCaFilePath"
#define PROXY_KEYS "proxy http-proxy https-proxy httpProxy httpsProxy systemProp.*.proxyHost"
/* Some servers take a token as the user's name. */
#define LOGIN_KEYS "*[Uu]ser *[Uu]ser[Nn]ame *[Ll]ogin"

/* As in an inline table, or among a command's options. */
static bool holds_secret_within(const char *value)
{
	auto_list struct list masked = { 0 };

	return secret_mask_command((char *const[]){ (char *)value, NULL }, (char *const[]){ NULL },
				   &masked) < 0 ||
	       strcmp(masked.items[0], value) != 0;
}

/* npm's _authToken=${NAME} is no secret, but pnpm and yarn fail over it if NAME is not set. */
static bool is_passed_variable(const struct settings_copy *copy, const char *value)
{
	size_t length = strlen(value);

	if (strncmp(value, "${", 2) != 0 || strchr(value, '}') != value + length - 1)
		return false;

	auto_free char *name = strndup(value + 2, length - 3);

	return name && getenv(name) && !list_has(copy->secrets, name);
}

/* Without the setting, the tool turns to its usual place in the private home. */
static bool moves_cache_away(const struct settings_copy *copy, const char *name, const char *value)
{
	if (*value != '/' ||
	    !(tools_moved_by(name, TOOL_CACHE) || tools_moved_by(name, TOOL_INSTALLS)))
		return false;

	return !mount_plan_find(copy->plan, value) || mount_plan_is_bare(copy->plan, value);
}

/* A file that a command can write, here or in another workspace, must not choose what is copied. */
static bool may_choose(const struct settings_filter *filter, const char *path)
{
	const struct trusted_paths *trusted = filter->copy->trusted;
	auto_free char *real = realpath(path, NULL);
	auto_free char *dir = strdup(filter->source);

	if (!real || !dir || !trusted_has(trusted, filter->source))
		return false;
	for (char *slash; (slash = strrchr(dir, '/')) && slash > dir;) {
		*slash = '\0';
		if (path_below(real, dir) || path_below(trusted->locations->home, dir))
			break;
		if (state_dir_knows(trusted->locations->state_root, dir))
			return false;
	}
	return true;
}

bool settings_relay_has_proxy(const struct settings_copy *copy)
{
	return copy->plan->is_relayed && (getenv("https_proxy") || getenv("HTTPS_PROXY"));
}

bool settings_leave_out(struct settings_filter *filter, const char *name, const char *value,
			const char *written)
{
	const struct settings_copy *copy = filter->copy;

	filter->is_variable |= *value == '/' || *value == '~' || strstr(value, "${");
	return moves_cache_away(copy, name, value) ||
	       (tool_list_has(PROXY_KEYS, name) && settings_relay_has_proxy(copy)) ||
	       (!is_passed_variable(copy, value) &&
		(secret_variable(name, value) || holds_secret_within(written)));
}

char *settings_bring_certificates(const struct settings_filter *filter, const char *name,
				  const char *value)
{
	auto_free char *path =
		tool_list_has(CERTIFICATE_KEYS, name) ? settings_expand(filter->copy, value) : NULL;

	return path && may_choose(filter, path) ? settings_bring(filter->copy, path) : NULL;
}

/* Such as a JDK or a cache, without which the tool fails, where it has a default that works. */
static bool names_absent_path(const struct settings_copy *copy, const char *value)
{
	auto_free char *path = settings_expand(copy, value);
	const struct mount_entry *holder = path ? mount_plan_find(copy->plan, path) : NULL;

	return path && access(path, F_OK) == 0 &&
	       (!holder || holder->kind == MOUNT_HOME || holder->kind == MOUNT_SCRATCH);
}

char *settings_judge(struct settings_filter *filter, const char *name, const char *value)
{
	auto_free char *kept = strdup(value);

	if (!kept)
		return NULL;
	settings_strip_logins(kept);
	if (settings_leave_out(filter, name, kept, kept) || tool_list_has(LOGIN_KEYS, name))
		return NULL;

	char *brought = settings_bring_certificates(filter, name, kept);

	return brought || names_absent_path(filter->copy, kept) ? brought : take_ptr(&kept);
}

bool settings_property_is_public(const char *name, const char *value)
{
	return tool_list_has("http://* https://* true false", value) ||
	       (tool_list_has("org.gradle.* systemProp.* android.* kotlin.* maven.* project.*",
			      name) &&
		!tool_list_has("*org.gradle.project.*", name));
}
