#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/match/policy.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/secret.h"

static bool matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool is_private_folder(const char *name, mode_t mode)
{
	static const char *const of_programs[] = { ".bin", ".libs", ".pnpm", ".venv", NULL };

	return !(mode & (S_IRGRP | S_IROTH)) || (*name == '.' && !matches(name, of_programs));
}

/* What packages ship is public, whatever it is called. */
static bool is_named_as_credential(const char *path)
{
	static const char *const keys[] = { "*.env", "*.env.*", "*.key",  "*.pem",      "*.p12",
					    "*.pfx", "*.kdbx",  "id_*sa", "id_ed25519", NULL };
	static const char *const data[] = { "*.txt", "*.json", "*.yaml", "*.yml", "*.toml",
					    "*.ini", "*.conf", "*.cfg",  "*.csv", NULL };
	const char *name = path_name(path);

	if (strstr(path, "/node_modules/") || strstr(path, "/site-packages/"))
		return false;
	return matches(name, keys) ||
	       ((!strchr(name, '.') || matches(name, data)) && secret_name(name));
}

static bool is_private(const char *path, mode_t mode)
{
	static const char *const of_programs[] = { ".*-wrapped", ".*.hmac", NULL };
	const char *name = path_name(path);

	if (S_ISDIR(mode))
		return is_private_folder(name, mode);
	if (!S_ISREG(mode) && !S_ISLNK(mode))
		return true;
	if (*name == '.')
		return !matches(name, of_programs);
	/* A link's target is judged in its turn. */
	if (mode & (S_IXUSR | S_IXGRP | S_IXOTH))
		return false;
	return !(mode & (S_IRGRP | S_IROTH)) || is_named_as_credential(path);
}

/* A private folder shows if an exposure lies in it. That opens nothing else there. */
static bool has_private_way(const char *programs, const char *inner, const char *path)
{
	for (size_t i = strlen(programs) + 1; path[i] && path[i] == inner[i]; i++) {
		if (path[i] != '/')
			continue;

		auto_free char *folder = strndup(path, i);
		struct stat st;

		if (!folder || lstat(folder, &st) < 0 || is_private(folder, st.st_mode))
			return true;
	}
	return false;
}

bool programs_withhold(const struct policy *policy, const char *path, mode_t mode)
{
	const struct exposure *exposures;
	size_t count = policy_exposures(policy, &exposures);
	const char *programs = NULL;

	/* Parents come first, so the innermost decides. */
	for (size_t i = 0; i < count; i++) {
		if (path_below(exposures[i].path, path))
			return false;
		if (path_below(path, exposures[i].path))
			programs = exposures[i].programs_only ? exposures[i].path : NULL;
	}
	for (size_t i = 0; programs && i < count; i++) {
		const char *below = path_below(exposures[i].path, programs);

		if (below && *below && has_private_way(programs, exposures[i].path, path))
			return true;
	}
	return programs && is_private(path, mode);
}
