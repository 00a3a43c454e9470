/* Yarn's .yarnrc.yml, read by libyaml. The copy is JSON, which is YAML too. */
#include <errno.h>
#include <json.h>
#include <string.h>
#include <yaml.h>

#include "mount-helper/sandbox/formats/formats.h"
#include "policy/build/tools.h"
#include "policy/util/scope.h"
#include "policy/util/secret.h"

/* Aliases can make a small document endless. */
#define NODES_MAX 10000
#define DEPTH_MAX 16

/* They name files beside the settings, and yarn fails without those. */
#define PROGRAM_KEYS "yarnPath plugins injectEnvironmentFiles"

static struct {
	LIBRARY_FUNCTION(yaml_parser_initialize);
	LIBRARY_FUNCTION(yaml_parser_set_input_string);
	LIBRARY_FUNCTION(yaml_parser_load);
	LIBRARY_FUNCTION(yaml_parser_delete);
	LIBRARY_FUNCTION(yaml_document_get_node);
	LIBRARY_FUNCTION(yaml_document_delete);
} libyaml;

struct yaml_reader {
	struct settings_filter *filter;
	yaml_document_t document;
	size_t nodes, depth;
	int error;
};

static bool load_libyaml(void)
{
	void *library = dlopen("libyaml-0.so.2", RTLD_LAZY);

	return library && LIBRARY_FIND(library, libyaml, yaml_parser_initialize) &&
	       LIBRARY_FIND(library, libyaml, yaml_parser_set_input_string) &&
	       LIBRARY_FIND(library, libyaml, yaml_parser_load) &&
	       LIBRARY_FIND(library, libyaml, yaml_parser_delete) &&
	       LIBRARY_FIND(library, libyaml, yaml_document_get_node) &&
	       LIBRARY_FIND(library, libyaml, yaml_document_delete);
}

/* NULL if the node is left out. `name` is the nearest key above it. */
static json_object *convert(struct yaml_reader *reader, const char *name, int index);

static json_object *made(struct yaml_reader *reader, json_object *object)
{
	if (!object)
		reader->error = -ENOMEM;
	return object;
}

/* Yarn fails over a variable that is not set. */
static bool needs_dropped_variable(const struct settings_copy *copy, const char *value)
{
	for (const char *at = value; (at = strstr(at, "${")); at++) {
		auto_free char *name = strndup(at + 2, strcspn(at + 2, "}"));

		if (!name || list_has(copy->secrets, name))
			return true;
	}
	return false;
}

static json_object *convert_scalar(struct yaml_reader *reader, const char *name, const char *value)
{
	auto_free char *kept = *value ? settings_judge(reader->filter, name, value) : NULL;

	return kept && !needs_dropped_variable(reader->filter->copy, kept)
		       ? made(reader, json_object_new_string(kept))
		       : NULL;
}

static json_object *convert_sequence(struct yaml_reader *reader, const char *name,
				     const yaml_node_t *node)
{
	json_object *array = made(reader, json_object_new_array());

	for (const yaml_node_item_t *item = node->data.sequence.items.start;
	     array && item < node->data.sequence.items.top; item++) {
		json_object *value = convert(reader, name, *item);

		if (value && json_object_array_add(array, value) < 0) {
			json_object_put(value);
			reader->error = -ENOMEM;
		}
	}
	return array;
}

/* A key may be a registry's address, with a login or a token in it. Allocated, or NULL. */
static char *public_key(struct yaml_reader *reader, int index)
{
	const yaml_node_t *key = libyaml.yaml_document_get_node(&reader->document, index);
	auto_free char *name =
		key->type == YAML_SCALAR_NODE ? strdup((const char *)key->data.scalar.value) : NULL;

	if (!name)
		return NULL;
	settings_strip_logins(name);
	return secret_variable("", name) || tool_list_has(PROGRAM_KEYS, name) ? NULL
									      : take_ptr(&name);
}

static json_object *convert_mapping(struct yaml_reader *reader, const yaml_node_t *node)
{
	json_object *object = made(reader, json_object_new_object());

	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     object && pair < node->data.mapping.pairs.top; pair++) {
		auto_free char *name = public_key(reader, pair->key);
		json_object *value = name ? convert(reader, name, pair->value) : NULL;

		if (value && json_object_object_add(object, name, value) < 0) {
			json_object_put(value);
			reader->error = -ENOMEM;
		}
	}
	return object;
}

static json_object *convert(struct yaml_reader *reader, const char *name, int index)
{
	const yaml_node_t *node = libyaml.yaml_document_get_node(&reader->document, index);

	if (++reader->nodes > NODES_MAX || reader->depth == DEPTH_MAX)
		reader->error = -EFBIG;
	if (reader->error < 0)
		return NULL;
	if (node->type == YAML_SCALAR_NODE)
		return convert_scalar(reader, name, (const char *)node->data.scalar.value);
	reader->depth++;

	json_object *value = node->type == YAML_MAPPING_NODE ? convert_mapping(reader, node)
							     : convert_sequence(reader, name, node);

	reader->depth--;
	return value;
}

static int print_document(struct yaml_reader *reader)
{
	const int flags =
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	const yaml_node_t *root = libyaml.yaml_document_get_node(&reader->document, 1);

	if (!root || root->type != YAML_MAPPING_NODE)
		return root ? -EBADMSG : 0;

	json_object *object = convert_mapping(reader, root);
	const char *text = json_object_to_json_string_ext(object, flags);

	if (text)
		fprintf(reader->filter->out, "%s\n", text);
	json_object_put(object);
	return text ? reader->error : -ENOMEM;
}

int yaml_print_public(struct settings_filter *filter, char *text, size_t size)
{
	struct yaml_reader reader = { .filter = filter };
	yaml_parser_t parser;
	int result;

	if (!load_libyaml())
		return -ELIBACC;
	if (!libyaml.yaml_parser_initialize(&parser))
		return -ENOMEM;
	libyaml.yaml_parser_set_input_string(&parser, (unsigned char *)text, size);
	if (libyaml.yaml_parser_load(&parser, &reader.document)) {
		result = print_document(&reader);
		libyaml.yaml_document_delete(&reader.document);
	} else {
		result = parser.error == YAML_MEMORY_ERROR ? -ENOMEM : -EBADMSG;
	}
	libyaml.yaml_parser_delete(&parser);
	return result;
}
