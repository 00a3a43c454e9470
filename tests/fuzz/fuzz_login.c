/* An agent's login file, as a command has written it. Another workspace gets its tokens alone. */
#include "mount-helper/agent/login.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <string.h>

#include "mount-helper/agent/json_file.h"
#include "mount-helper/util/files.h"
#include "policy/util/fd.h"
#include "policy/util/path.h"
#include "tests/fuzz/target.h"

#define FILE_NAME "auth.json"

/* Each workspace's state folder is its private home too. *ret is what the file then holds. */
static int share(const char *workspace, struct json_object **ret)
{
	char *fields[] = { (char[]){ "token" }, (char[]){ "oauth.*" } };
	const struct profile_file file = { .path = (char[]){ FILE_NAME },
					   .fields = { fields, LENGTH(fields) } };
	auto_free char *root = path_join(target_folder(), "state");
	auto_free char *dir = path_join(root, workspace);

	require(dir && files_make_directory(dir) >= 0);

	auto_fd int home = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const int result = login_share(&(struct locations){ .state_root = root, .state_dir = dir },
				       "agent", &file, home);

	return result < 0 ? result : json_file_read(home, FILE_NAME, ret);
}

#define NUMBER "-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?"
#define SCALAR "(\"[-a-zA-Z0-9_ .:/+=@,~]*\"|true|false|" NUMBER ")"

/* It is strict JSON, in which neither an agent nor a shell finds anything to expand. */
static void check_plain(struct json_object *value, struct json_object *original)
{
	static const char plain[] = "^(" SCALAR "|\\[(" SCALAR "(," SCALAR ")*)?])$";
	static regex_t compiled;
	const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

	require(compiled.re_nsub > 0 || regcomp(&compiled, plain, REG_EXTENDED | REG_NOSUB) == 0);
	require(text && regexec(&compiled, text, 0, NULL, 0) == 0);
	require(!json_object_is_type(value, json_type_string) ||
		json_object_equal(value, original));
}

static void check_members(struct json_object *taken, struct json_object *given)
{
	require(json_object_is_type(taken, json_type_object));
	json_object_object_foreach(taken, key, value)
	{
		check_plain(value, json_object_object_get(given, key));
	}
}

void target_try(struct input input)
{
	auto_json struct json_object *given = NULL;
	auto_json struct json_object *taken = NULL;

	target_remove("state");
	input_save(input, "state/one/" FILE_NAME);

	const int result = share("one", &given);

	require(result == 0 || result == -EBADMSG);
	require(share("other", &taken) == 0);
	json_object_object_foreach(taken, key, value)
	{
		require(same_text(key, "token") || same_text(key, "oauth"));
		if (same_text(key, "token"))
			check_plain(value, json_object_object_get(given, key));
		else
			check_members(value, json_object_object_get(given, key));
	}
}
