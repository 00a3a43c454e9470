#include "policy/import/opencode_list.h"

#include <string.h>

#include "policy/base/scope.h"
#include "policy/syntax/wildcard.h"

struct gathering {
	struct sheet *sheet;
	const char *permission;
	struct opencode_list list;
};

static bool names(const char *key, const char *permission)
{
	return !strchr(key, '[') && wildcard_matches(key, permission);
}

/* Whether `key` names the permission that is being gathered; notes one that is not about files. */
static bool concerns(const struct gathering *gathering, const char *key)
{
	if (!names(key, "read") && !names(key, "edit") && !names(key, "external_directory"))
		sheet_note_skipped(gathering->sheet, "the permission ", key);
	return names(key, gathering->permission);
}

static void add(struct gathering *gathering, const char *pattern, enum verdict verdict)
{
	if (*pattern && !pattern[strspn(pattern, "*")])
		gathering->list.count = 0;
	(void)pool_append(&gathering->sheet->pool, &gathering->list,
			  ((struct opencode_rule){ pattern, verdict }));
}

static void add_action(struct gathering *gathering, const char *pattern, struct json_object *action,
		       const char *where)
{
	static const enum verdict verdicts[] = { VERDICT_ALLOW, VERDICT_ASK, VERDICT_DENY };

	if (!document_expect(gathering->sheet, action, json_type_string, where))
		return;
	for (size_t i = 0; i < LENGTH(verdicts); i++) {
		if (strcmp(json_object_get_string(action), verdict_name(verdicts[i])) == 0) {
			add(gathering, pattern, verdicts[i]);
			return;
		}
	}
	sheet_fail(gathering->sheet, "\"%.100s\" must be allow, ask or deny, not \"%.100s\"", where,
		   json_object_get_string(action));
}

/* An action, or a map of patterns to actions. */
static void add_setting(struct gathering *gathering, const char *key, struct json_object *setting)
{
	struct json_object_iter member;

	if (!json_object_is_type(setting, json_type_object)) {
		add_action(gathering, "*", setting, key);
		return;
	}
	json_object_object_foreachC(setting, member)
		add_action(gathering, member.key, member.val, member.key);
}

static void add_permission(struct gathering *gathering, struct json_object *root)
{
	struct json_object *permission = NULL;
	struct json_object_iter member;

	if (!json_object_object_get_ex(root, "permission", &permission))
		return;
	if (!json_object_is_type(permission, json_type_object)) {
		add_action(gathering, "*", permission, "permission");
		return;
	}
	json_object_object_foreachC(permission, member) if (concerns(gathering, member.key))
		add_setting(gathering, member.key, member.val);
}

/* The newer form: a list of { action, resource, effect }. */
static void add_permissions(struct gathering *gathering, struct json_object *root)
{
	struct sheet *sheet = gathering->sheet;
	struct json_object *list = document_member(sheet, root, "permissions", json_type_array);

	for (size_t i = 0; list && !sheet->fault && i < json_object_array_length(list); i++) {
		struct json_object *item = json_object_array_get_idx(list, i);
		struct json_object *action =
			document_member(sheet, item, "action", json_type_string);
		struct json_object *resource =
			document_member(sheet, item, "resource", json_type_string);
		struct json_object *effect =
			document_member(sheet, item, "effect", json_type_string);

		if (!action || !resource || !effect)
			sheet_fail(sheet, "\"permissions[%zu]\" needs action, resource and effect",
				   i);
		else if (concerns(gathering, json_object_get_string(action)))
			add_action(gathering, json_object_get_string(resource), effect, "effect");
	}
}

/* The oldest form switches whole tools off. Every tool that writes counts as `edit`. */
static void add_tools(struct gathering *gathering, struct json_object *root)
{
	struct json_object *tools =
		document_member(gathering->sheet, root, "tools", json_type_object);
	struct json_object_iter member;

	if (!tools)
		return;
	json_object_object_foreachC(tools, member)
	{
		bool writes = names(member.key, "write") || names(member.key, "patch") ||
			      names(member.key, "multiedit");
		const char *key = writes && !strpbrk(member.key, "*?") ? "edit" : member.key;

		if (concerns(gathering, key) &&
		    document_expect(gathering->sheet, member.val, json_type_boolean, member.key) &&
		    !json_object_get_boolean(member.val))
			add(gathering, "*", VERDICT_DENY);
	}
}

struct opencode_list opencode_list_read(struct sheet *sheet, struct json_object *root,
					const char *permission)
{
	struct gathering gathering = { .sheet = sheet, .permission = permission };

	if (strcmp(permission, "read") == 0) {
		add(&gathering, "*.env", VERDICT_ASK);
		add(&gathering, "*.env.*", VERDICT_ASK);
		add(&gathering, "*.env.example", VERDICT_ALLOW);
	}
	add_tools(&gathering, root);
	add_permission(&gathering, root);
	add_permissions(&gathering, root);
	return gathering.list;
}
