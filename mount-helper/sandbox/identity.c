#include "mount-helper/sandbox/identity.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "fs/fd.h"
#include "mount-helper/sandbox/child.h"
#include "mount-helper/sandbox/home.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"
#include "policy/base/text.h"

#define KEYS                                                                                       \
	"^((user|author|committer)\\.(name|email)|core\\.(excludesfile|autocrlf|eol)|"             \
	"init\\.defaultbranch|pull\\.(rebase|ff)|push\\.(default|autosetupremote)|"                \
	"safe\\.directory)$"

#define SPARE_FOLDER ".hedgefs-git"

/* Far above any real list of ignores, and git's answer is shorter still. */
#define MAX_TEXT (256 * 1024)

/* git answers in milliseconds, unless a command has left a FIFO where it reads. */
#define PATIENCE_MS 5000

/* The user's $XDG_CONFIG_HOME/git/NAME. */
static char *config_file(const struct site *site, const char *name)
{
	const char *base = getenv("XDG_CONFIG_HOME");

	if (base && base[0] == '/')
		return text_format("%s/git/%s", base, name);
	return text_format("%s/.config/git/%s", site->home, name);
}

static bool is_configured(const struct site *site)
{
	auto_free char *classic = path_join(site->home, ".gitconfig");
	auto_free char *modern = config_file(site, "config");

	return getenv("GIT_CONFIG_GLOBAL") || (classic && access(classic, R_OK) == 0) ||
	       (modern && access(modern, R_OK) == 0);
}

static bool has_private_home(const struct site *site, const struct places *places)
{
	return site->home && strcmp(places->private_home, site->home) == 0;
}

/* `git config` runs no hook, filter or monitor, and no pager when it writes to a pipe. */
static void ask_in(const char *dir, struct identity *identity, const struct reach *reach)
{
	auto_free char *git = NULL;
	int ends[2];

	if (reach_find_program(reach, "git", &git) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return;

	auto_fd int answer = ends[0];
	auto_fd int output = ends[1];
	auto_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const struct child_plan plan = {
		.arguments = (const char *const[]){ git, "-C", dir, "config", "-z", "--show-scope",
						    "--show-origin", "--get-regexp", KEYS, NULL },
		.environment = environ,
		.fds = { null, output, null },
		.fd_count = 3,
	};
	pid_t pid;

	if (null >= 0 && child_spawn(&plan, &pid) == 0)
		*identity = (struct identity){ pid, take_fd(&answer) };
}

void identity_ask(struct identity *identity, const struct reach *reach, const struct places *places)
{
	if (has_private_home(reach->site, places) && is_configured(reach->site))
		ask_in(reach->site->workspace, identity, reach);
}

/* Reads to the end. The text has room for a final NUL, and gets one. */
static ssize_t read_text(int fd, char *text)
{
	struct pollfd waiting = { fd, POLLIN, 0 };
	ssize_t length = 0;

	for (ssize_t got = 1; got > 0; length += got) {
		if (length == MAX_TEXT)
			return -EFBIG;
		if (poll(&waiting, 1, PATIENCE_MS) <= 0)
			return -ETIMEDOUT;
		got = read(fd, text + length, (size_t)(MAX_TEXT - length));
		if (got < 0)
			return -errno;
	}
	text[length] = '\0';
	return length;
}

/* A key without a value is true. */
static void print_entry(FILE *config, const char *key, const char *value)
{
	const char *dot = strchrnul(key, '.');

	fprintf(config, "[%.*s]\n\t%s = \"", (int)(dot - key), key, *dot ? dot + 1 : "");
	for (const char *c = value ? value : "true"; *c; c++) {
		if (strchr("\"\\\n", *c))
			fputc('\\', config);
		fputc(*c == '\n' ? 'n' : *c, config);
	}
	fputs("\"\n", config);
}

/*
 * Copies the global entries of an answer: scope, origin and "key\nvalue", each ending in NUL.
 * Returns core.excludesFile, or NULL. That names a file to copy, so a command must not choose it.
 */
static const char *copy_entries(const struct reach *reach, char *answer, const char *end,
				FILE *config)
{
	const char *ignores = NULL;

	for (;;) {
		char *fields[3];

		for (size_t i = 0; i < LENGTH(fields); i++, answer += strlen(answer) + 1) {
			if (answer >= end)
				return ignores;
			fields[i] = answer;
		}

		const char *key = strsep(&fields[2], "\n"), *value = fields[2];

		if (strcmp(fields[0], "global") != 0 || !strsep(&fields[1], ":") || !fields[1])
			continue;
		if (strcmp(key, "core.excludesfile") != 0)
			print_entry(config, key, value);
		else if (reach_spares(reach, fields[1]))
			ignores = value;
	}
}

static char *find_ignores(const struct site *site, const char *configured)
{
	if (!configured)
		return config_file(site, "ignore");
	if (strncmp(configured, "~/", 2) == 0)
		return text_format("%s%s", site->home, configured + 1);
	return strdup(configured);
}

/* Leaves `text` empty if there are none. */
static void read_ignores(const struct reach *reach, const char *configured, char *text)
{
	auto_free char *path = find_ignores(reach->site, configured);
	auto_fd int fd = path && reach_spares(reach, path)
				 ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
				 : -1;

	if (fd < 0 || read_text(fd, text) < 0)
		text[0] = '\0';
}

/* git says nothing in a repository that it cannot read, so it is then asked outside any. */
static ssize_t take_answer(struct identity *identity, const struct reach *reach, char *answer)
{
	if (identity->git == 0)
		return 0;

	ssize_t length = read_text(identity->answer, answer);

	identity_clear(identity);
	if (length > 0)
		return length;
	ask_in("/", identity, reach);
	length = identity->git ? read_text(identity->answer, answer) : length;
	identity_clear(identity);
	return length;
}

static bool is_private(const struct places *places, const char *folder, const char *name)
{
	auto_free char *path = text_format("%s/%s", folder, name);
	const struct place *place = path ? places_find(places, path) : NULL;

	return place && place->kind == PLACE_HOME && !strstr(path, "//") && !strstr(path, "/../");
}

/* ~/.gitconfig must exist, or `git config --global` would write to the file that is ours. */
static int put_files(int home, const char *folder, const char *config, const char *ignores)
{
	auto_free char *config_path = path_join(folder, "config");
	auto_free char *ignores_path = path_join(folder, "ignore");
	int result = config_path && ignores_path ? home_put_file(home, config_path, config) : -ENOMEM;

	if (result == 0)
		result = home_put_file(home, ignores_path, ignores);
	if (result == 0 && mknodat(home, ".gitconfig", S_IFREG | 0600, 0) < 0 && errno != EEXIST)
		return -errno;
	return result;
}

/* git's own folder may be exposed, or lie outside the home. git is then told where to look. */
static int hand_over(const struct site *site, const struct places *places, int home,
		     const char *config, const char *ignores, struct words *environment)
{
	auto_free char *usual = config_file(site, "");
	auto_free char *told = text_format("GIT_CONFIG_GLOBAL=%s/" SPARE_FOLDER "/config", site->home);
	auto_free char *longer =
		text_format("%s[core]\n\texcludesFile = ~/" SPARE_FOLDER "/ignore\n", config);

	if (!usual || !told || !longer)
		return -ENOMEM;
	usual[strlen(usual) - 1] = '\0';
	if (is_private(places, usual, "config") && is_private(places, usual, "ignore"))
		return put_files(home, path_below(usual, site->home), config, ignores);
	words_add(environment, told);
	return put_files(home, SPARE_FOLDER, longer, ignores);
}

int identity_install(struct identity *identity, const struct reach *reach,
		     const struct places *places, int home, struct words *environment)
{
	if (!has_private_home(reach->site, places))
		return 0;

	auto_free char *answer = malloc(2 * (MAX_TEXT + 1));
	auto_free char *config = NULL;
	size_t size;
	ssize_t length = answer ? take_answer(identity, reach, answer) : -ENOMEM;
	FILE *stream = length < 0 ? NULL : open_memstream(&config, &size);

	if (!stream)
		return length < 0 ? (int)length : -ENOMEM;

	char *ignores = answer + MAX_TEXT + 1;

	fputs("# Written anew by hedgefs for each run.\n", stream);
	read_ignores(reach, copy_entries(reach, answer, answer + length, stream), ignores);
	if (fclose(stream) != 0)
		return -ENOMEM;
	return hand_over(reach->site, places, home, config, ignores, environment);
}

void identity_clear(struct identity *identity)
{
	if (identity->git == 0)
		return;
	close(identity->answer);
	(void)kill(identity->git, SIGKILL);
	(void)child_wait(identity->git);
	identity->git = 0;
}
