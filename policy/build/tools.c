#include "policy/build/tools.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

#define XDG_CACHE(rest) "$XDG_CACHE_HOME/" rest " ~/.cache/" rest
#define XDG_CONFIG(rest) "$XDG_CONFIG_HOME/" rest " ~/.config/" rest
#define XDG_DATA(rest) "$XDG_DATA_HOME/" rest " ~/.local/share/" rest
#define XDG_STATE(rest) "$XDG_STATE_HOME/" rest " ~/.local/state/" rest
#define CARGO(rest) "$CARGO_HOME/" rest " ~/.cargo/" rest
#define GRADLE(rest) "$GRADLE_USER_HOME/" rest " ~/.gradle/" rest
#define MISE(rest) "$MISE_DATA_DIR/" rest " " XDG_DATA("mise/" rest)
#define NPM(rest)                                                                                  \
	"$npm_config_cache/" rest " $NPM_CONFIG_CACHE/" rest " %npm:cache/" rest " ~/.npm/" rest
#define PLAYWRIGHT(rest) "$PLAYWRIGHT_BROWSERS_PATH/" rest " " XDG_CACHE("ms-playwright/" rest)
#define PNPM(rest) "$PNPM_HOME/" rest " " XDG_DATA("pnpm/" rest)

#define ROW(name, its_kind, ...)                                                                   \
	{                                                                                          \
		.tool = name, .kind = TOOL_##its_kind, .where = __VA_ARGS__                        \
	}

/*
 * A row names the folder that holds packages, never one that also holds logins, logs or a browser's
 * profiles. The tests try every row, so a new tool needs nothing but its rows.
 */
const struct tool_row tool_rows[] = {
	ROW("asdf", SYSTEM, "$ASDF_DATA_DIR ~/.asdf"),
	ROW("asdf", SYSTEM, "$ASDF_DIR"),
	ROW("asdf", SETTINGS, "$ASDF_CONFIG_FILE ~/.asdfrc"),
	ROW("asdf", DATA, "~/.tool-versions"),
	ROW("asdf", VERSION_FILE, ".tool-versions"),
	ROW("guix", SYSTEM, "/gnu/store"),
	ROW("homebrew", SYSTEM, "/home/linuxbrew/.linuxbrew"),
	ROW("homebrew", SYSTEM, "~/.linuxbrew"),
	ROW("mise", SYSTEM, MISE("installs")),
	ROW("mise", SYSTEM, MISE("plugins")),
	ROW("mise", CACHE, "$MISE_STATE_DIR/trusted-configs " XDG_STATE("mise/trusted-configs")),
	ROW("mise", SETTINGS,
	    "$MISE_GLOBAL_CONFIG_FILE $MISE_CONFIG_DIR/config.toml " XDG_CONFIG(
		    "mise/config.toml")),
	ROW("nix", SYSTEM, "/nix/store"),
	ROW("nix", SYSTEM, "~/.nix-profile"),
	ROW("user", PROGRAMS, "~/.local/bin"),

	ROW("cargo", INSTALLS, CARGO("bin"), .replaced = "*"),
	ROW("cargo", SYSTEM, CARGO("env")),
	ROW("cargo", CACHE, CARGO("registry"), .replaced = "index", .touched = "cache/*"),
	ROW("cargo", CACHE, CARGO("git")),
	ROW("cargo", SETTINGS, CARGO("config.toml")),
	ROW("cargo", SETTINGS, CARGO("config")),
	ROW("rustup", SYSTEM, "$RUSTUP_HOME ~/.rustup"),
	ROW("rustup", VERSION_FILE, "rust-toolchain.toml"),

	ROW("go", SYSTEM, "$GOROOT"),
	ROW("go", INSTALLS, "$GOBIN $GOPATH/bin ~/go/bin", .replaced = "*"),
	ROW("go", CACHE,
	    "$GOMODCACHE %go:GOMODCACHE $GOPATH/pkg/mod %go:GOPATH/pkg/mod ~/go/pkg/mod"),
	ROW("go", CACHE, "$GOCACHE %go:GOCACHE " XDG_CACHE("go-build"), .hides = "log.txt"),
	ROW("go", SETTINGS, "$GOENV " XDG_CONFIG("go/env")),

	ROW("bun", PROGRAMS, "$BUN_INSTALL/bin ~/.bun/bin"),
	ROW("corepack", CACHE, "$COREPACK_HOME " XDG_CACHE("node/corepack")),
	ROW("deno", PROGRAMS, "~/.deno/bin"),
	ROW("fnm", SYSTEM, "$FNM_DIR " XDG_DATA("fnm")),
	ROW("node", VERSION_FILE, ".node-version"),
	ROW("npm", PROGRAMS, "~/.npm-global/bin"),
	ROW("npm", SYSTEM, "~/.npm-global/lib"),
	ROW("npm", CACHE, NPM("_cacache"), .replaced = "index-v*", .touched = "tmp",
	    .is_removable = true),
	ROW("npm", CACHE, NPM("_npx")),
	ROW("npm", SETTINGS, "$npm_config_userconfig $NPM_CONFIG_USERCONFIG ~/.npmrc"),
	ROW("nvm", SYSTEM, "$NVM_DIR/versions ~/.nvm/versions"),
	ROW("nvm", VERSION_FILE, ".nvmrc"),
	ROW("playwright", CACHE, PLAYWRIGHT("[cfw]*-[0-9]*")), /* not mcp-*, which are profiles */
	ROW("pnpm", INSTALLS, "$PNPM_HOME " XDG_DATA("pnpm"),
	    .packages = "store global .tools nodejs package-manager-store", .replaced = "*"),
	ROW("pnpm", CACHE, PNPM("global"), .replaced = "*/node_modules"),
	ROW("pnpm", CACHE, PNPM(".tools")),
	ROW("pnpm", CACHE, PNPM("nodejs")),
	ROW("pnpm", CACHE, PNPM("package-manager-store")),
	/* pnpm leaves a store to which it cannot link, unless it is told: by version 11, by 10. */
	ROW("pnpm", CACHE, "$npm_config_store_dir %npm:store-dir %pnpm:store-dir " PNPM("store"),
	    .replaced = "v11/index.db", .sets = "pnpm_config_store_dir="),
	ROW("pnpm", SETTINGS, XDG_CONFIG("pnpm/rc"), .sets = "store-dir="),
	ROW("pnpm", CACHE, XDG_CACHE("pnpm"), .replaced = "metadata*", .touched = "metadata*/*"),
	ROW("volta", PROGRAMS, "$VOLTA_HOME/bin ~/.volta/bin"),
	ROW("volta", SYSTEM, "$VOLTA_HOME/tools ~/.volta/tools"),
	ROW("yarn", CACHE, "$YARN_CACHE_FOLDER " XDG_CACHE("yarn")),
	ROW("yarn", CACHE, "$YARN_GLOBAL_FOLDER/cache ~/.yarn/berry/cache"),
	ROW("yarn", SETTINGS, "~/.yarnrc", .format = FORMAT_YARNRC),
	ROW("yarn", SETTINGS, "~/.yarnrc.yml", .format = FORMAT_YAML),

	ROW("conda", PROGRAMS, "~/anaconda3/bin"),
	ROW("conda", PROGRAMS, "~/miniconda3/bin"),
	ROW("conda", PROGRAMS, "~/miniforge3/bin"),
	ROW("pip", SYSTEM, "~/.local/lib"),
	ROW("pip", CACHE, "$PIP_CACHE_DIR %pip:cache-dir " XDG_CACHE("pip"), .hides = "log"),
	ROW("pip", SETTINGS, XDG_CONFIG("pip/pip.conf")),
	ROW("pip", SETTINGS, "$PIP_CONFIG_FILE ~/.pip/pip.conf"),
	ROW("pipx", SYSTEM, "~/.local/pipx/venvs"),
	ROW("pipx", SYSTEM, "$PIPX_HOME/venvs " XDG_DATA("pipx/venvs")),
	ROW("pre-commit", CACHE, "$PRE_COMMIT_HOME " XDG_CACHE("pre-commit"),
	    .hides = "pre-commit.log", .replaced = "db.db"),
	ROW("pyenv", SYSTEM, "$PYENV_ROOT ~/.pyenv"),
	ROW("pyenv", VERSION_FILE, ".python-version"),
	ROW("uv", SYSTEM, "$UV_PYTHON_INSTALL_DIR " XDG_DATA("uv/python")),
	ROW("uv", SYSTEM, "$UV_TOOL_DIR " XDG_DATA("uv/tools")),
	/* uv warns each time that it cannot link from its cache. */
	ROW("uv", CACHE, "$UV_CACHE_DIR %uv:cache-dir " XDG_CACHE("uv"), .replaced = "simple-v*",
	    .touched = "archive-v*", .sets = "UV_LINK_MODE=copy"),
	ROW("uv", SETTINGS, "$UV_CONFIG_FILE " XDG_CONFIG("uv/uv.toml")),

	ROW("gradle", CACHE, GRADLE("caches/modules-2"), .replaced = "metadata-*/*.bin"),
	ROW("gradle", CACHE, GRADLE("wrapper/dists")),
	ROW("gradle", SETTINGS, GRADLE("gradle.properties"), .format = FORMAT_PROPERTIES),
	ROW("gradle", SETTINGS, GRADLE("init.gradle"), .format = FORMAT_SCRIPT),
	ROW("gradle", SETTINGS, GRADLE("init.gradle.kts"), .format = FORMAT_SCRIPT),
	ROW("java", SYSTEM, "$JAVA_HOME"),
	ROW("maven", CACHE, "~/.m2/repository", .replaced = "*"),
	ROW("maven", CACHE, "$MAVEN_USER_HOME/wrapper ~/.m2/wrapper"),
	ROW("maven", SETTINGS, "~/.m2/settings.xml", .format = FORMAT_MAVEN),
	ROW("sdkman", SYSTEM, "$SDKMAN_DIR/candidates ~/.sdkman/candidates"),

	ROW("claude", SYSTEM, "~/.local/share/claude/versions"),
	ROW("ghcup", SYSTEM, "~/.ghcup"),
	ROW("opam", SYSTEM, "~/.opam"),
	ROW("rbenv", SYSTEM, "$RBENV_ROOT ~/.rbenv"),
	ROW("rbenv", VERSION_FILE, ".ruby-version"),

	ROW("terminfo", DATA, "$TERMINFO ~/.terminfo"),
	ROW("terminfo", DATA, "$TERMINFO_DIRS"),
	ROW("tls", DATA, "$AWS_CA_BUNDLE"),
	ROW("tls", DATA, "$CARGO_HTTP_CAINFO"),
	ROW("tls", DATA, "$CURL_CA_BUNDLE"),
	ROW("tls", DATA, "$GIT_SSL_CAINFO"),
	ROW("tls", DATA, "$NIX_SSL_CERT_FILE"),
	ROW("tls", DATA, "$NODE_EXTRA_CA_CERTS"),
	ROW("tls", DATA, "$PIP_CERT"),
	ROW("tls", DATA, "$REQUESTS_CA_BUNDLE"),
	ROW("tls", DATA, "$SSL_CERT_DIR"),
	ROW("tls", DATA, "$SSL_CERT_FILE"),
};

const size_t tool_row_count = LENGTH(tool_rows);

static const char *next_word(const char *list)
{
	list += strcspn(list, " ");
	return list + (*list == ' ');
}

static bool is_movable(const char *word)
{
	return *word == '$' || *word == '%';
}

bool tool_locate(const struct tool_row *row, const char *home, tool_value_fn *value_of,
		 void *context, struct tool_location *ret)
{
	for (const char *word = row->where; *word; word = next_word(word)) {
		const char *rest = word + strcspn(word, "/ ");
		const char *root = *word == '~' ? home : "";
		char name[NAME_MAX] = "";

		if (is_movable(word)) {
			root = value_of(context, memcpy(name, word, (size_t)(rest - word)));
			root = root ? root + strspn(root, ":") : NULL;
		}
		if (!root || (is_movable(word) && *root != '/'))
			continue;
		*ret = (struct tool_location){ root, rest,
					       (int)strcspn(root, *word == '$' ? ":" : ""),
					       (int)strcspn(rest, " "), is_movable(word) };
		return true;
	}
	return false;
}

char *tool_path(const struct tool_location *location)
{
	return text_format("%.*s%.*s", location->root_length, location->root, location->rest_length,
			   location->rest);
}

const char *tool_usual(const struct tool_row *row)
{
	const char *usual = strstr(row->where, "~/");

	return usual ? usual + strlen("~/") : NULL;
}

char *tool_default(const struct tool_row *row, const char *cache)
{
	return text_format("%s%s", row->sets, row->sets[strlen(row->sets) - 1] == '=' ? cache : "");
}

bool tools_moved_by(const char *name, enum tool_kind kind)
{
	size_t length = strlen(name);

	for (const struct tool_row *row = tool_rows; row < tool_rows + tool_row_count; row++)
		for (const char *word = row->where; row->kind == kind && is_movable(word);
		     word = next_word(word)) {
			const char *own = word + 1 + strcspn(word, "$:");

			if (strncmp(own, name, length) == 0 && strchr("/ ", own[length]))
				return true;
		}
	return false;
}

bool tool_list_has(const char *list, const char *name)
{
	for (const char *word = list; word && *word; word = next_word(word)) {
		char pattern[NAME_MAX] = "";

		memcpy(pattern, word, strcspn(word, " "));
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

bool tools_name_settings(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	/* A variable may have moved the file, which then often loses its dot. */
	for (const struct tool_row *row = tool_rows; row < tool_rows + tool_row_count; row++)
		if (row->kind == TOOL_SETTINGS && strstr(path_name(row->where), name))
			return true;
	return false;
}
