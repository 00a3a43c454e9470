/* INI, TOML and Go's NAME=value are alike enough. What is none of them is left out. */
#include "mount-helper/sandbox/formats/formats.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "policy/util/scope.h"
#include "policy/util/secret.h"

/* The length of the quoted string at `at`, or 1 if it does not end where it must. */
static size_t string_length(const char *at)
{
	const size_t quotes = at[1] == *at && at[2] == *at ? 3 : 1;

	for (const char *end = at + quotes; *end && (quotes == 3 || *end != '\n'); end++)
		if (*end == '\\' && *at == '"' && end[1])
			end++;
		else if (strncmp(end, at, quotes) == 0)
			return (size_t)(end - at) + quotes;
	return 1;
}

/* Takes one heading or entry off the text, with all its lines and without comments. In place. */
static char *next_entry(char **rest)
{
	char *const start = *rest;
	char *out = start, *at = start;
	const bool is_heading = start[strspn(start, " \t")] == '[';

	for (int depth = 0; *at && ((depth > 0 && !is_heading) || !strchr("\r\n", *at));) {
		size_t length = strchr("\"'", *at) ? string_length(at) : 1;

		if (strchr("#;", *at) && (out == start || strchr(SETTINGS_BLANKS, out[-1]))) {
			at += strcspn(at, "\r\n");
			continue;
		}
		depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
		out = (char *)memmove(out, at, length) + length;
		at += length;
	}
	*rest = *at ? at + 1 : NULL;
	while (out > start && strchr(SETTINGS_BLANKS, out[-1]))
		out--;
	*out = '\0';
	return start;
}

/* The last name in a key, as in //host/:_authToken or env.KEY. Allocated. */
static char *last_name(const char *start, const char *end)
{
	while (end > start && strchr("\"'" SETTINGS_BLANKS, end[-1]))
		end--;

	const char *name = end;

	while (name > start && !strchr(":.[\"'" SETTINGS_BLANKS, name[-1]))
		name--;
	return strndup(name, (size_t)(end - name));
}

/* As in [env.DB_PASS], or before the last dot in API_KEY.value. */
static bool is_secret_table(const char *start, const char *end)
{
	auto_free char *names = strndup(start, (size_t)(end - start));

	return !names || secret_name(names) || secret_variable(names, "any");
}

/* npm's keys hold a host's name, whose dots part no tables. */
static bool is_in_secret_table(const char *key, const char *sign)
{
	const char *dot = memrchr(key, '.', (size_t)(sign - key));

	return dot && key + strcspn(key, "/:") >= sign && is_secret_table(key, dot);
}

/* Returns false if the entry is left out. */
static bool print_entry(struct settings_filter *filter, const char *entry, const char *sign)
{
	const char *value = sign + 1 + strspn(sign + 1, SETTINGS_BLANKS);
	const size_t quoted = *value == '"' || *value == '\'';
	auto_free char *name = last_name(entry, sign);
	auto_free char *bare =
		strndup(value + quoted, strlen(value + quoted) - (quoted && value[1]));

	if (!name || !bare || is_in_secret_table(entry, sign) ||
	    settings_leave_out(filter, name, bare, value))
		return false;

	auto_free char *brought = settings_bring_certificates(filter, name, bare);

	if (brought)
		fprintf(filter->out, "%.*s%s%.*s\n", (int)(value + quoted - entry), entry, brought,
			(int)quoted, value);
	else
		fprintf(filter->out, "%s\n", entry);
	return true;
}

int ini_print_public(struct settings_filter *filter, char *text, size_t size)
{
	FILE *const out = filter->out;
	bool in_secret_table = false, continues = false;
	ptrdiff_t left_out = PTRDIFF_MAX; /* its indent; in INI, deeper lines go on with a value */

	if (strlen(text) != size)
		return -EILSEQ;
	settings_strip_logins(text);
	for (char *rest = settings_skip_bom(text); rest;) {
		const char *entry = next_entry(&rest);
		const char *start = entry + strspn(entry, SETTINGS_BLANKS);
		const char *sign = strchr(entry, '=') ? strchr(entry, '=') : strstr(entry, ": ");

		if (*start == '[') {
			/* A stray quote takes in the lines below it. */
			in_secret_table = strpbrk(start, "\r\n") ||
					  is_secret_table(start, strchr(start, '\0'));
			continues = false;
			left_out = PTRDIFF_MAX;
			if (!in_secret_table)
				fprintf(out, "%s\n", entry);
		} else if (sign && start - entry <= left_out) {
			continues = !in_secret_table && print_entry(filter, entry, sign);
			left_out = continues ? PTRDIFF_MAX : start - entry;
		} else if (continues && start > entry && !secret_variable("", start)) {
			fprintf(out, "%s\n", entry);
		}
	}
	return 0;
}
