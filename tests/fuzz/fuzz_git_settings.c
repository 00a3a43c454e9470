/* The user's git settings. What stands for a line "====" holds secrets, which stay out of the copy.
 */
#include "mount-helper/sandbox/git_settings.h"

#include <fcntl.h>

#include "fs/git/config.h"
#include "policy/util/fd.h"
#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

#define SECRETS                                                                                    \
	"\n\n[credential \"https://example.com\"]\nhelper = !echo " PLANTED "\n"                   \
	"[http \"https://example.com\"]\nextraHeader = X: " PLANTED "\n"                           \
	"[url \"https://me:" PLANTED "@example.com/\"]\ninsteadOf = ex:\n"                         \
	"[github]\ntoken = " PLANTED "\n[http]\nproxy = http://me:" PLANTED "@example.com\n"       \
	"[user]\nname = Kept\n"

STAND_IN(trusted_has);

/* No setting brings a file of the machine. */
bool stand_in_trusted_has(const struct trusted_paths *trusted, const char *path)
{
	(void)trusted;
	return *path == '/' && is_clean_relative(path + 1) && path_below(path, target_folder());
}

static void install(struct settings_source *ret)
{
	static struct policy *policy;
	auto_free char *own = path_join(target_folder(), "own");
	auto_free char *copied = path_join(target_folder(), "own/" SETTINGS_FOLDER "/config");
	const struct locations locations = { .home = (char *)target_folder() };
	auto_list struct list warnings = { 0 };
	struct words environment = { 0 };

	if (!policy)
		policy = world_policy(&(struct world){ 0 });
	target_remove("own");
	require(own && copied && mkdir(own, S_IRWXU) == 0);
	require(unsetenv("GIT_CONFIG_GLOBAL") == 0 && unsetenv("XDG_CONFIG_HOME") == 0);

	auto_fd int home = open(own, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	git_settings_install(&(struct settings_copy){ &(struct trusted_paths){ &locations, policy },
						      &(struct mount_plan){ .private_home = "/h" },
						      home, .warnings = &warnings },
			     &environment);
	free(environment.text);
	require(settings_read(copied, ret) == 0);
}

static bool has_value(const struct git_config *config, const char *value)
{
	for (size_t i = 0; i < config->entry_count; i++)
		if (same_text(config->entries[i].value, value))
			return true;
	return false;
}

/* A name may lose its login or gain a folder, and a value likewise or name a copy. */
static bool comes_from(const struct git_entry *copied, const struct git_entry *entry)
{
	return (same_text(copied->name, entry->name) || strstr(entry->name, "://") ||
		strstr(entry->name, ":./")) &&
	       (same_text(copied->value, entry->value ? entry->value : "true") ||
		(entry->value && strstr(entry->value, "://")) || *copied->value == '/');
}

static void check_adds_nothing(const struct git_config *copy, const struct git_config *source)
{
	for (size_t i = 0, at = 0; i < copy->entry_count; i++, at++) {
		require(strncmp(copy->entries[i].name, "credential.", strlen("credential.")) != 0);
		while (at < source->entry_count &&
		       !comes_from(&copy->entries[i], &source->entries[at]))
			at++;
		require(at < source->entry_count);
	}
}

void target_try(struct input input)
{
	auto_free char *start = input_text(input_take(&input, "====\n"));
	auto_free char *end = input_text(input);
	auto_free char *text = text_format("%s" SECRETS "%s", start, end);
	auto_free char *own_text = text_format("%s\n\n[user]\n%s", start, end);
	auto_config struct git_config source = { 0 };
	auto_config struct git_config copy = { 0 };
	struct settings_source read = { 0 };

	require(text && own_text && git_config_parse(text, strlen(text), &source) == 0);
	input_save((struct input){ text, strlen(text) }, ".gitconfig");
	install(&read);

	auto_free char *copied = read.text;

	require(git_config_parse(copied, read.size, &copy) == 0 && !copy.broken);
	require(!strstr(copied, PLANTED) || strcasestr(own_text, "lant"));
	require(has_value(&copy, "Kept") == has_value(&source, "Kept") || strstr(own_text, "ep"));
	check_adds_nothing(&copy, &source);
}
