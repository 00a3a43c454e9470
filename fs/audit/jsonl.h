/* JSON Lines that carry raw file names, for the log and for questions. */
#pragma once

#include <json.h>
#include <stdbool.h>
#include <stdint.h>

#define auto_json __attribute__((cleanup(jsonl_put_scope)))

static inline void jsonl_put_scope(struct json_object **object)
{
	json_object_put(*object);
}

/*
 * These return false when memory runs out, and take a NULL object. Keys are string literals.
 * Text that is not UTF-8 is stored with U+FFFD for each stray byte, and exactly under KEY_hex.
 * NULL text adds nothing. A member that exists is overwritten.
 */
bool jsonl_add_text(struct json_object *object, const char *key, const char *raw);
bool jsonl_add_number(struct json_object *object, const char *key, int64_t number);
bool jsonl_add_boolean(struct json_object *object, const char *key, bool value);
bool jsonl_add_flag(struct json_object *object, const char *key, bool flag); /* only if true */

/* One allocated line with its newline, in which nothing can steer a terminal; or NULL. */
char *jsonl_print(struct json_object *object);

/* The object that the line holds and nothing else, with each KEY_hex put back into KEY; or NULL. */
struct json_object *jsonl_parse(const char *line, size_t length);

/* A member that is missing, of another type or holds a NUL gives `otherwise`. */
const char *jsonl_text(const struct json_object *object, const char *key, const char *otherwise);
int64_t jsonl_number(const struct json_object *object, const char *key, int64_t otherwise);
bool jsonl_flag(const struct json_object *object, const char *key);
