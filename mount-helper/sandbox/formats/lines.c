/* The formats that no C library reads: Java's properties, the .yarnrc of yarn 1, and scripts. */
#include <errno.h>
#include <string.h>

#include "mount-helper/sandbox/formats/formats.h"
#include "policy/util/scope.h"
#include "policy/util/secret.h"
#include "policy/util/text.h"

#define SPACES " \t\f"

static bool ends_line(char c)
{
	return c == '\0' || c == '\r' || c == '\n';
}

/*
 * Takes one line of properties off the text, with those that continue it. In place. Java writes
 * "https\://", so the escapes that a value does not need are removed.
 */
static char *next_property(char **rest)
{
	char *const start = *rest + strspn(*rest, SPACES);
	char *out = start, *at = strchr("#!", *start) ? start + strcspn(start, "\r\n") : start;

	while (!ends_line(*at)) {
		if (*at != '\\') {
			*out++ = *at++;
		} else if (ends_line(*++at)) {
			at += at[0] == '\r' && at[1] == '\n' ? 2 : *at != '\0';
			at += strspn(at, SPACES);
		} else {
			if (!strchr(":=#!", *at))
				*out++ = '\\';
			*out++ = *at++;
		}
	}
	*rest = *at ? at + 1 : NULL;
	*out = '\0';
	return start;
}

int properties_print_public(struct settings_filter *filter, char *text, size_t size)
{
	if (strlen(text) != size)
		return -EILSEQ;
	for (char *rest = text; rest;) {
		char *name = next_property(&rest), *end = name + strcspn(name, "=:" SPACES);
		const char *value = end + strspn(end, SPACES);

		value += *value == '=' || *value == ':';
		value += strspn(value, SPACES);
		*end = '\0';

		auto_free char *kept =
			*value && !strchr(name, '\\') && settings_property_is_public(name, value)
				? settings_judge(filter, name, value)
				: NULL;

		if (kept)
			fprintf(filter->out, "%s=%s\n", name, kept);
	}
	return 0;
}

/* Takes a word or a quoted string off the line, and a colon after it. Allocated, or NULL. */
static char *next_word(const char **rest)
{
	const bool is_quoted = **rest == '"';
	const char *start = *rest + is_quoted, *end = start;

	while (*end && !strchr(is_quoted ? "\"" : "\"" SPACES, *end))
		end += *end == '\\' && end[1] ? 2 : 1;
	if (is_quoted ? *end != '"' : end == start || *start == '#' || end[-1] == '\\')
		return NULL;
	*rest = end + is_quoted + (is_quoted && end[1] == ':');
	*rest += strspn(*rest, SPACES);
	return strndup(start, (size_t)(end - start) - (!is_quoted && end[-1] == ':'));
}

static void print_yarn_setting(struct settings_filter *filter, const char *line)
{
	auto_free char *name = next_word(&line);
	auto_free char *value = name ? next_word(&line) : NULL;

	if (!value || strcmp(name, "yarn-path") == 0 || secret_variable("", name))
		return;

	const char *colon = strrchr(name, ':');
	auto_free char *kept = settings_judge(filter, colon ? colon + 1 : name, value);

	/* In quotes, a switch or a number would be a string. */
	if (kept && *kept &&
	    (strcmp(kept, "true") == 0 || strcmp(kept, "false") == 0 ||
	     !kept[strspn(kept, "0123456789")]))
		fprintf(filter->out, "\"%s\" %s\n", name, kept);
	else if (kept)
		fprintf(filter->out, "\"%s\" \"%s\"\n", name, kept);
}

int yarnrc_print_public(struct settings_filter *filter, char *text, size_t size)
{
	if (strlen(text) != size)
		return -EILSEQ;
	settings_strip_logins(text);
	for (char *rest = settings_skip_bom(text); rest;)
		print_yarn_setting(filter, strsep(&rest, "\r\n"));
	/* Else yarn notes its last check here, and the copy no longer follows the host's. */
	fputs("disable-self-update-check true\n", filter->out);
	return 0;
}

/* No part can be taken out of a program, so any word that tells of a secret keeps all of it out. */
int script_print_public(struct settings_filter *filter, char *text, size_t size)
{
	/* The whole text is judged as a name, whose last word must not excuse it as "url" would. */
	auto_free char *words = text_format("%s value", text);
	const char *reason = NULL;

	if (!words)
		return -ENOMEM;
	if (strlen(text) != size)
		return -EILSEQ;
	if (secret_variable(words, text))
		reason = "it may hold a secret";
	else if (strstr(text, "apply from") || strstr(text, "apply(from"))
		reason = "it needs another script";
	settings_strip_logins(text);
	if (reason) {
		settings_warn(filter->copy, "%s is left out, since %s; if needed, add --ro %s",
			      filter->source, reason, filter->source);
		fprintf(filter->out, "// It is left out, since %s.\n", reason);
	} else {
		fputs(settings_skip_bom(text), filter->out);
	}
	return 0;
}
