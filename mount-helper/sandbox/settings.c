#include "mount-helper/sandbox/settings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "mount-helper/sandbox/formats/formats.h"
#include "mount-helper/sandbox/home.h"
#include "mount-helper/sandbox/mounts.h"
#include "policy/build/tools.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "policy/util/scope.h"
#include "policy/util/secret.h"
#include "policy/util/text.h"

/* Far above any real file of settings, or bundle of certificates. */
#define SETTINGS_SIZE_MAX (4 << 20)

/* A larger file is searched for private keys alone, since the full search is slow. */
#define FULL_SEARCH_MAX (64 << 10)

void settings_warn(const struct settings_copy *copy, const char *format, ...)
{
	auto_free char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&line, format, arguments) < 0)
		line = NULL;
	va_end(arguments);
	(void)list_add(copy->warnings, line ? line : "some settings are left out: out of memory");
}

static uint64_t stamp_of(const struct stat *st)
{
	char text[128];

	(void)snprintf(text, sizeof(text), HEDGEFS_VERSION " %jx %jx %jx.%lx",
		       (uintmax_t)st->st_ino, (uintmax_t)st->st_size, (uintmax_t)st->st_ctim.tv_sec,
		       st->st_ctim.tv_nsec);
	return text_hash(text, 0);
}

int settings_read(const char *path, struct settings_source *ret)
{
	auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode) || st.st_size > SETTINGS_SIZE_MAX)
		return S_ISREG(st.st_mode) ? -EFBIG : -ENOENT; /* /dev/null stands for no file */

	auto_free char *text = malloc((size_t)st.st_size + 1);
	ssize_t size = text ? read(fd, text, (size_t)st.st_size) : -1;

	if (size < 0)
		return -errno;
	text[size] = '\0';
	*ret = (struct settings_source){ take_ptr(&text), (size_t)size, stamp_of(&st) };
	return 0;
}

char *settings_expand(const struct settings_copy *copy, const char *value)
{
	if (strncmp(value, "~/", 2) == 0)
		return text_format("%s%s", copy->trusted->locations->home, value + 1);
	return *value == '/' ? strdup(value) : NULL;
}

bool settings_are_restricted(const struct settings_copy *copy, const char *path)
{
	auto_free char *real = realpath(path, NULL);

	return !real || policy_restricts_reading(copy->trusted->policy, real);
}

char *settings_copy_name(const char *path)
{
	return text_format(SETTINGS_FOLDER "/%016" PRIx64, text_hash(path, 0));
}

static int copy_public(const struct settings_copy *copy, const char *path, const char *name)
{
	struct settings_source source = { 0 };
	struct stat st;

	if (stat(path, &st) == 0 &&
	    home_inspect(copy->home, name, stamp_of(&st), NULL) == COPY_CURRENT)
		return 0;

	int result = settings_read(path, &source);
	auto_free char *text = source.text;

	if (!text)
		return result;
	if (strstr(text, "PRIVATE KEY") ||
	    (source.size <= FULL_SEARCH_MAX && secret_variable("", text)))
		return -EKEYREJECTED;
	return home_put_copy(copy->home, name, text, source.stamp);
}

char *settings_bring(const struct settings_copy *copy, const char *path)
{
	if (!trusted_has(copy->trusted, path) || settings_are_restricted(copy, path))
		return NULL;

	auto_free char *name = settings_copy_name(path);
	int result = name ? copy_public(copy, path, name) : -ENOMEM;

	if (result == 0)
		return path_join(copy->plan->private_home, name);
	if (result != -ENOENT)
		settings_warn(copy, "%s, which your settings name, is left out: %s", path,
			      result == -EKEYREJECTED ? "it holds a secret" : strerror(-result));
	return NULL;
}

void settings_strip_logins(char *text)
{
	for (char *at = text; (at = strstr(at, "://"));) {
		const bool is_http = (at - text >= 4 && strncasecmp(at - 4, "http", 4) == 0) ||
				     (at - text >= 5 && strncasecmp(at - 5, "https", 5) == 0);

		at += strlen("://");

		const char *end = memrchr(at, '@', strcspn(at, "/\"'" SETTINGS_BLANKS));

		if (is_http && end)
			memmove(at, end + 1, strlen(end));
	}
}

#define HEADING "Copied by hedgefs from the host's settings, without their secrets."

static const struct {
	const char *heading;
	int (*print_public)(struct settings_filter *filter, char *text, size_t size);
} formats[] = {
	[FORMAT_INI] = { "# " HEADING, ini_print_public },
	[FORMAT_MAVEN] = { "<!-- " HEADING " -->", maven_print_public },
	[FORMAT_PROPERTIES] = { "# " HEADING, properties_print_public },
	[FORMAT_SCRIPT] = { "// " HEADING, script_print_public },
	[FORMAT_YAML] = { "# " HEADING, yaml_print_public },
	[FORMAT_YARNRC] = { "# " HEADING, yarnrc_print_public },
};

int settings_print_public(struct settings_filter *filter, enum tool_format format, char *text,
			  size_t size)
{
	return formats[format].print_public(filter, text, size);
}

struct settings_file {
	const struct tool_row *row;
	const struct tool_place *place; /* NULL if the host has none to give */
	char *own;                      /* its path in the private home */
	char *first_line;               /* or NULL */
};

static int write_file(const struct settings_copy *copy, const struct settings_file *file,
		      uint64_t stamp)
{
	auto_fd int pinned = file->place ? pin_real(file->place->source) : -ENOENT;
	struct settings_source source = { 0 };
	int result = pinned < 0 ? pinned : settings_read(fd_path(pinned).text, &source);
	auto_free char *text = source.text;
	auto_free char *filtered = NULL;
	size_t size;

	if (result < 0 && result != -ENOENT)
		return result;

	FILE *out = open_memstream(&filtered, &size);

	if (!out)
		return -ENOMEM;
	fprintf(out, "%s\n", formats[file->row->format].heading);
	if (file->first_line)
		fprintf(out, "%s\n", file->first_line);

	struct settings_filter filter = { copy, file->place ? file->place->source : NULL,
					  .out = out };

	result = text ? settings_print_public(&filter, file->row->format, text, source.size) : 0;

	const bool is_cut = ferror(out);

	if (fclose(out) != 0 || is_cut || !filtered)
		return -ENOMEM;
	/* A copy that depends on more than the file is never current. */
	return result < 0
		       ? result
		       : home_put_copy(copy->home, file->own, filtered, stamp + filter.is_variable);
}

/* A copy that a command has changed is the workspace's own from then on. */
static int update_file(const struct settings_copy *copy, const struct settings_file *file)
{
	struct stat hosts = { 0 }, own;

	if (file->place && stat(file->place->source, &hosts) < 0)
		return -errno;

	const uint64_t stamp = text_hash(file->first_line ? file->first_line : "",
					 stamp_of(&hosts) + settings_relay_has_proxy(copy));
	const enum home_copy state = home_inspect(copy->home, file->own, stamp, &own);

	if (state == COPY_CHANGED && file->place && hosts.st_mtime > own.st_mtime)
		settings_warn(copy,
			      "%s has changed, but the private home has one of its own; to take "
			      "the host's, remove ~/%s in a run",
			      file->place->path, file->own);
	if (state == COPY_CHANGED)
		return 0;
	if (!file->place && !file->first_line)
		return state == COPY_ABSENT ? 0 : home_remove(copy->home, file->own);

	const int result = state == COPY_CURRENT ? 0 : write_file(copy, file, stamp);

	if (result < 0 && state == COPY_STALE)
		(void)home_remove(copy->home, file->own);
	return result;
}

/* A variable that leads nowhere is dropped, and the tool then looks in the usual place. */
static char *own_path(const struct settings_copy *copy, const struct settings_file *file)
{
	const char *path = file->place ? file->place->path : NULL;
	const struct mount_entry *holder = path ? mount_plan_find(copy->plan, path) : NULL;

	if (!holder || holder->kind == MOUNT_SCRATCH)
		return strdup(tool_usual(file->row));

	char *own = mount_plan_own_path(copy->plan, path);

	if (!own && holder->kind == MOUNT_LINK)
		settings_warn(copy, "%s is left out, since %s is a link; if needed, add --ro %s",
			      path, holder->path, path);
	return own;
}

static const struct tool_place *place_of(const struct policy *policy, size_t row)
{
	const struct tool_place *places;
	size_t count = policy_tool_places(policy, &places);

	for (size_t i = 0; i < count; i++)
		if (places[i].row == row)
			return &places[i];
	return NULL;
}

static char *first_line_of(const struct settings_copy *copy, const struct tool_row *row)
{
	for (size_t i = 0; row->sets && i < copy->plan->count; i++) {
		const struct mount_entry *entry = &copy->plan->items[i];
		const struct tool_row *cache =
			entry->kind == MOUNT_OVERLAY ? &tool_rows[entry->place->row] : NULL;

		if (cache && cache->sets && strcmp(cache->tool, row->tool) == 0)
			return tool_default(row, entry->place->path);
	}
	return NULL;
}

/* An empty version file would stop rustup, long after the host's that stood on it is gone. */
static void clear_mount_points(const struct settings_copy *copy, const char *name)
{
	const struct locations *locations = copy->trusted->locations;
	const char *below = path_below(locations->workspace, locations->home);

	for (const char *end = below; end && *end; end = strchrnul(end + 1, '/')) {
		auto_free char *path =
			text_format("%s/%.*s%s%s", locations->home, (int)(end - below), below,
				    end > below ? "/" : "", name);
		auto_free char *own = path ? mount_plan_own_path(copy->plan, path) : NULL;
		struct stat st;

		if (own && fstatat(copy->home, own, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(st.st_mode) && st.st_size == 0)
			(void)home_remove(copy->home, own);
	}
}

static const char *explain_error(int error)
{
	switch (error) {
	case -EILSEQ:
		return "it is not UTF-8 text";
	case -EBADMSG:
		return "its syntax or its encoding is not valid";
	case -ELIBACC:
		return "to read it, install libexpat and libyaml";
	default:
		return strerror(-error);
	}
}

void settings_install(const struct settings_copy *copy)
{
	for (size_t i = 0; i < tool_row_count; i++) {
		struct settings_file file = { .row = &tool_rows[i] };

		if (file.row->kind == TOOL_VERSION_FILE)
			clear_mount_points(copy, file.row->where);
		if (file.row->kind != TOOL_SETTINGS)
			continue;
		file.place = place_of(copy->trusted->policy, i);

		auto_free char *own = file.own = own_path(copy, &file);
		auto_free char *first_line = first_line_of(copy, file.row);

		file.first_line = first_line;

		int result = own ? update_file(copy, &file) : 0;

		if (result < 0 && file.place)
			settings_warn(copy, "%s is left out: %s", file.place->path,
				      explain_error(result));
	}
}
