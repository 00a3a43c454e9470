#include "mount-helper/agent/login.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>

#include "mount-helper/agent/json_file.h"
#include "mount-helper/util/files.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"
#include "policy/util/text.h"

/* In the state's root for the store, and in a workspace's for what it last agreed on with that. */
#define LOGINS "logins"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* Those of tokens, dates, scopes and addresses. Agents expand $ and {, and a shell takes others. */
#define VALUE_CHARACTERS KEY_CHARACTERS " .:/+=@,~"

/* So that no workspace can grow another's file, or the store, past what can be read back. */
#define KEY_MAX 64
#define VALUE_MAX 16384
#define FIELDS_MAX 128

/* Steps past them. False if there are none. */
static bool skip_digits(const char **at)
{
	const size_t count = strspn(*at, "0123456789");

	*at += count;
	return count > 0;
}

/* json-c also takes NaN, 01.5 and 1., and writes them back so. An agent could not read that file.
 */
static bool is_json_number(const char *at)
{
	at += *at == '-';
	if (*at == '0')
		at++;
	else if (!skip_digits(&at))
		return false;
	if (*at == '.') {
		at++;
		if (!skip_digits(&at))
			return false;
	}
	if (*at != 'e' && *at != 'E')
		return !*at;
	at += at[1] == '+' || at[1] == '-' ? 2 : 1;
	return skip_digits(&at) && !*at;
}

static bool is_plain_scalar(struct json_object *value)
{
	if (json_object_is_type(value, json_type_string))
		return strspn(json_object_get_string(value), VALUE_CHARACTERS) ==
		       (size_t)json_object_get_string_len(value);
	if (json_object_is_type(value, json_type_double)) {
		const char *text = json_object_get_string(value);

		return text && is_json_number(text);
	}
	return json_object_is_type(value, json_type_boolean) ||
	       json_object_is_type(value, json_type_int);
}

static bool is_plain(struct json_object *value)
{
	const bool is_list = json_object_is_type(value, json_type_array);
	size_t size = 0;

	for (size_t i = 0; is_list && i < json_object_array_length(value); i++)
		if (!is_plain_scalar(json_object_array_get_idx(value, i)))
			return false;
	return (is_list || is_plain_scalar(value)) &&
	       json_object_to_json_string_length(value, JSON_C_TO_STRING_PRETTY, &size) &&
	       size <= VALUE_MAX;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each dot in a line of a profile. */
static int pick(struct json_object *object, const char *prefix, const char *pattern,
		struct json_object *picked)
{
	const char *dot = strchrnul(pattern, '.');
	auto_free char *wanted = strndup(pattern, (size_t)(dot - pattern));

	if (!wanted || !json_object_is_type(object, json_type_object))
		return wanted ? 0 : -ENOMEM;
	json_object_object_foreach(object, key, value)
	{
		if (!*key || key[strspn(key, KEY_CHARACTERS)] || strlen(key) > KEY_MAX ||
		    fnmatch(wanted, key, 0) != 0 || json_object_object_length(picked) >= FIELDS_MAX)
			continue;

		auto_free char *field = text_format("%s%s%s", prefix, key, *dot ? "." : "");

		if (!field || (*dot && pick(value, field, dot + 1, picked) < 0))
			return -ENOMEM;
		if (!*dot && is_plain(value) &&
		    json_object_object_add(picked, field, json_object_get(value)) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* One of the three versions of a login file. */
struct login_copy {
	int folder;
	const char *path;
	struct json_object *whole;
	struct json_object *fields; /* the shared ones, by their dotted names */
};

static int copy_read(struct login_copy *copy, const struct profile_file *file)
{
	int result = json_file_read(copy->folder, copy->path, &copy->whole);

	copy->fields = json_object_new_object();
	if (!copy->fields)
		return -ENOMEM;
	for (size_t i = 0; result == 0 && i < file->fields.count; i++)
		result = pick(copy->whole, "", file->fields.items[i], copy->fields);
	return result;
}

/* hedgefs's own are not synced to the disk. One that a crash has spoilt holds no login. */
static int copy_read_own(struct login_copy *copy, const struct profile_file *file)
{
	int result = copy_read(copy, file);

	if (result != -EBADMSG)
		return result;
	copy->whole = json_object_new_object();
	return copy->whole ? 0 : -ENOMEM;
}

static int copy_update(const struct login_copy *copy, struct json_object *fields)
{
	if (json_object_equal(copy->fields, fields))
		return 0;
	json_object_object_foreach(copy->fields, old, unused)
	{
		(void)unused;
		if (json_assign(copy->whole, old, NULL) < 0)
			return -ENOMEM;
	}
	json_object_object_foreach(fields, field, value)
	{
		if (json_assign(copy->whole, field, value) < 0)
			return -ENOMEM;
	}
	return json_file_write(copy->folder, copy->path, copy->whole);
}

static void copy_clear(struct login_copy *copy)
{
	json_object_put(copy->whole);
	json_object_put(copy->fields);
}

#define auto_copy __attribute__((cleanup(copy_clear)))

/* Whether `a` has text that `b` lacks. A flag or an expiry time alone makes no other login. */
static bool has_other_text(struct json_object *a, struct json_object *b)
{
	json_object_object_foreach(a, field, value)
	{
		if (json_object_is_type(value, json_type_string) &&
		    !json_object_equal(value, json_object_object_get(b, field)))
			return true;
	}
	return false;
}

static int open_logins(const char *parent, const char *agent)
{
	auto_free char *path = text_format("%s/" LOGINS "/%s", parent, agent);
	int result = path ? files_make_directory(path) : -ENOMEM;

	return result < 0 ? result : fd_result(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/* The agreed copy is written last, so the next call finishes what a killed one began. */
int login_share(const struct locations *locations, const char *agent,
		const struct profile_file *file, int home)
{
	auto_fd int store = open_logins(locations->state_root, agent);
	auto_fd int state = open_logins(locations->state_dir, agent);

	if (store < 0 || state < 0)
		return store < 0 ? store : state;
	if (TEMP_FAILURE_RETRY(flock(store, LOCK_EX)) < 0)
		return -errno;

	auto_copy struct login_copy own = { home, .path = file->path };
	auto_copy struct login_copy shared = { store, .path = file->path };
	auto_copy struct login_copy agreed = { state, .path = file->path };
	int result = copy_read(&own, file);

	if (result == 0)
		result = copy_read_own(&shared, file);
	if (result == 0)
		result = copy_read_own(&agreed, file);
	if (result < 0)
		return result;

	const bool gives = json_object_equal(shared.fields, agreed.fields) &&
			   !json_object_equal(own.fields, agreed.fields);
	struct json_object *fields = gives ? own.fields : shared.fields;

	result = copy_update(gives ? &shared : &own, fields);
	if (result == 0)
		result = copy_update(&agreed, fields);
	if (result < 0 || !gives)
		return result;
	return has_other_text(fields, shared.fields) || has_other_text(shared.fields, fields);
}

int login_enter(const struct locations *locations, const char *agent)
{
	auto_fd int state = open_logins(locations->state_dir, agent);

	if (state >= 0 && TEMP_FAILURE_RETRY(flock(state, LOCK_SH)) < 0)
		return -errno;
	return take_fd(&state);
}

/* The shared lock goes even if this fails, so of two that leave at once one is the last. */
bool login_leave(int entered)
{
	return flock(entered, LOCK_EX | LOCK_NB) == 0;
}

/* The agreed copy goes first, or a kill between the two would be taken for a logout. */
int login_withdraw(int entered, const struct profile_file *file, int home)
{
	auto_copy struct login_copy own = { home, .path = file->path };
	auto_copy struct login_copy agreed = { entered, .path = file->path };
	auto_json struct json_object *none = json_object_new_object();
	int result = none ? copy_read(&own, file) : -ENOMEM;

	if (result == 0)
		result = copy_read_own(&agreed, file);
	if (result == 0)
		result = copy_update(&agreed, none);
	return result < 0 ? result : copy_update(&own, none);
}
