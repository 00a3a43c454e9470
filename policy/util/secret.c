#include "policy/util/secret.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "policy/util/scope.h"

#define DIGITS "0123456789"
#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS
#define NAME_CHARS ALNUM "_-."

/* Joins the words of a command line, so that an option and its value are one text. */
#define WORD_END "\x1e"
#define BLANKS " \t\n" WORD_END

/* A shorter value would be found in a command line by chance. */
#define MIN_KNOWN_VALUE 6

/* A URL's user of this many letters and digits is a token. */
#define MIN_TOKEN_USER 20

#define ONE_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct span {
	const char *start;
	size_t length;
};

/* How surely a name says secret. */
enum certainty {
	NOT_SECRET,
	MAYBE_SECRET,  /* AUTH, PASS: also in names of settings */
	LIKELY_SECRET, /* KEY: also in compilers' flags and in code */
	SURELY_SECRET,
};

/* The patterns are wildcards, and case does not count. */
static bool is_any(struct span word, const char *const *patterns)
{
	char text[128];

	(void)snprintf(text, sizeof(text), "%.*s", (int)word.length, word.start);
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, text, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* Takes the next word off a name in any style: API_KEY, api-key, apiKey, KEY2. */
static struct span next_word(struct span *rest)
{
	const char *end = rest->start + rest->length, *start = rest->start;

	while (start < end && !isalpha((unsigned char)*start))
		start++;

	const char *stop = start;

	while (stop < end && isalpha((unsigned char)*stop) &&
	       !(stop > start && islower((unsigned char)stop[-1]) && isupper((unsigned char)*stop)))
		stop++;
	*rest = (struct span){ stop, (size_t)(end - stop) };
	return (struct span){ start, (size_t)(stop - start) };
}

static struct span last_word(struct span name)
{
	struct span last = { name.start, 0 };

	for (struct span word; (word = next_word(&name)).length > 0;)
		last = word;
	return last;
}

static enum certainty word_certainty(struct span word)
{
	if (is_any(word, ONE_OF("*token", "*secret", "*password", "*passwd", "*passphrase",
				"*apikey", "*accesskey", "*secretkey", "*privatekey", "*privkey",
				"*authkey", "sshpass", "authorization")))
		return SURELY_SECRET;
	if (is_any(word, ONE_OF("key", "keys", "sshkey", "secrets", "passwords", "credential",
				"credentials", "creds", "passcode", "dbpass", "pgpass", "smtppass",
				"storepass", "keypass", "mnemonic")))
		return LIKELY_SECRET;
	if (is_any(word, ONE_OF("auth", "pass", "pwd", "pw", "pat", "jwt", "bearer", "cookie",
				"tokens", "salt")))
		return MAYBE_SECRET;
	return NOT_SECRET;
}

static enum certainty name_certainty(struct span name)
{
	enum certainty most = NOT_SECRET;

	for (struct span word; (word = next_word(&name)).length > 0;) {
		enum certainty certainty = word_certainty(word);

		most = certainty > most ? certainty : most;
	}
	return most;
}

static struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

bool secret_name(const char *name)
{
	return name_certainty(span_of(name)) >= LIKELY_SECRET;
}

static bool is_switch(struct span value)
{
	return is_any(value, ONE_OF("[0-9]", "true", "false", "yes", "no", "on", "off"));
}

static bool is_number(const char *value)
{
	return isdigit((unsigned char)*value) &&
	       !isalpha((unsigned char)value[strspn(value, DIGITS)]);
}

/* GCM_CREDENTIAL_STORE, TOKEN_LIMIT=100, HF_HUB_DISABLE_IMPLICIT_TOKEN=1. */
static bool describes_secret(struct span name, struct span value)
{
	struct span last = last_word(name);

	return is_any(last, ONE_OF("algorithm")) ||
	       (is_any(last, ONE_OF("store", "provider", "backend", "helper", "scheme")) &&
		!is_any(value, ONE_OF("*[0-9]*"))) ||
	       (is_any(last, ONE_OF("limit", "size", "length", "ttl", "timeout")) &&
		is_number(value.start)) ||
	       (is_switch(value) && is_any(name, ONE_OF("*DISABLE_*", "*ENABLE*", "*SKIP_*",
							"*USE_*", "NO_*", "*_NO_*")));
}

/* A name may tell where a secret is kept, or how it is used, without holding it. */
static bool names_secret(struct span name, struct span value)
{
	enum certainty certainty = name_certainty(name);

	if (certainty == NOT_SECRET || value.length == 0 ||
	    is_any(name, ONE_OF("PWD", "GIT_CONFIG_KEY_*", "--no-*", "--*-stdin")))
		return false;

	struct span last = last_word(name);

	if (is_any(last, ONE_OF("file", "path", "dir")) && strchr("/~.", *value.start))
		return false;
	if (describes_secret(name, value))
		return false;
	if (certainty > MAYBE_SECRET)
		return true;
	return !is_switch(value) && !(is_any(last, ONE_OF("tokens")) && is_number(value.start)) &&
	       !is_any(last, ONE_OF("url", "host", "port", "domain", "mode", "type", "method",
				    "provider", "name", "user", "sock"));
}

static size_t token_length(const char *text)
{
	/* Where a prefix could start an ordinary name, a long run of letters and digits follows. */
	static const struct {
		const char *prefix;
		size_t run;
	} kinds[] = {
		{ "ghp_", 4 },
		{ "gho_", 4 },
		{ "ghu_", 4 },
		{ "ghs_", 4 },
		{ "ghr_", 4 },
		{ "github_pat_", 2 },
		{ "glpat-", 1 },
		{ "glrt-", 1 },
		{ "xoxa-", 1 },
		{ "xoxb-", 1 },
		{ "xoxp-", 1 },
		{ "xoxs-", 1 },
		{ "xapp-1-", 1 },
		{ "sk-ant-", 1 },
		{ "sk-proj-", 1 },
		{ "sk-or-v1-", 1 },
		{ "sk-svcacct-", 1 },
		{ "sk-", 20 },
		{ "sk_live_", 4 },
		{ "sk_test_", 4 },
		{ "rk_live_", 4 },
		{ "whsec_", 4 },
		{ "AKIA", 16 },
		{ "ASIA", 16 },
		{ "AIzaSy", 0 },
		{ "ya29.", 1 },
		{ "npm_", 20 },
		{ "hf_", 20 },
		{ "gsk_", 20 },
		{ "xai-", 20 },
		{ "hvs.", 20 },
		{ "pypi-AgE", 1 },
		{ "dckr_pat_", 1 },
		{ "dop_v1_", 4 },
		{ "shpat_", 4 },
		{ "eyJhbGci", 4 },
		{ "eyJ0eXAi", 4 },
		{ "AGE-SECRET-KEY-", 1 },
		{ "discord.com/api/webhooks/", 1 },
		{ "discordapp.com/api/webhooks/", 1 },
		{ "tskey-", 3 },
		{ "hooks.slack.com/services/", 1 },
	};

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		const char *prefix = kinds[i].prefix;
		size_t length = *prefix == *text ? strlen(prefix) : 0;

		if (length > 0 && strncmp(text, prefix, length) == 0 &&
		    strspn(text + length, ALNUM) >= kinds[i].run)
			return strspn(text,
				      prefix[length - 1] == '/' ? NAME_CHARS "/" : NAME_CHARS);
	}
	return 0;
}

static size_t private_key_length(const char *text)
{
	const char *begin = "-----BEGIN ";

	if (strncmp(text, begin, strlen(begin)) != 0 ||
	    !memmem(text, strlen(begin) + strcspn(text + strlen(begin), "-"), "PRIVATE KEY",
		    strlen("PRIVATE KEY")))
		return 0;

	const char *end = strstr(text, "-----END ");

	return end ? (size_t)(end - text) : strcspn(text, WORD_END);
}

/* `user` follows "://". A password may hold a bare slash or at sign, but a port is none. */
static struct span url_password(const char *user)
{
	const char *colon = user + strcspn(user, ":/@[" BLANKS);

	if (*colon == '@' && strspn(user, ALNUM) >= MIN_TOKEN_USER)
		return (struct span){ user, (size_t)(colon - user) };
	if (*colon == '@')
		colon += 1 + strcspn(colon + 1, ":/@[" BLANKS); /* the user is a mail address */
	if (*colon != ':')
		return (struct span){ user, 0 };

	const char *start = colon + 1, *after_port = start + strspn(start, DIGITS);
	const char *at = start + strcspn(start, "@" BLANKS);

	if (*at != '@' || (after_port > start && strchr("/,", *after_port)))
		return (struct span){ user, 0 };
	at = memrchr(at, '@', strcspn(at, "/,'\"" BLANKS));
	return (struct span){ start, (size_t)(at - start) };
}

static bool starts_word(const char *text, const char *at, const char *word_chars)
{
	return at == text || !strchr(word_chars, at[-1]);
}

/* The secret that shows by its shape at `at` in `text`; empty if there is none. */
static struct span shape_at(const char *text, const char *at)
{
	if (strncmp(at, "://", strlen("://")) == 0)
		return url_password(at + strlen("://"));
	/* So npm and yarn name a registry. */
	if (at == text && strncmp(at, "//", strlen("//")) == 0)
		return url_password(at + strlen("//"));
	if (*at == '-')
		return (struct span){ at, private_key_length(at) };
	if (strchr("?&", *at) && is_any((struct span){ at + 1, strcspn(at + 1, "=?&") },
					ONE_OF("sig", "signature", "x-*-signature"))) {
		at += 1 + strcspn(at + 1, "=?&");
		at += *at == '=';
		return (struct span){ at, strspn(at, NAME_CHARS "%+/=") };
	}
	if (!starts_word(text, at, ALNUM))
		return (struct span){ at, 0 };
	if (strncmp(at, "Bearer ", strlen("Bearer ")) == 0) {
		at += strlen("Bearer ");
		return (struct span){ at, strspn(at, NAME_CHARS "+/=~") };
	}
	return (struct span){ at, token_length(at) };
}

static struct span name_at(const char *text, const char *at)
{
	return (struct span){ at, starts_word(text, at, NAME_CHARS) ? strspn(at, NAME_CHARS) : 0 };
}

/* As in a connection string, a header or JSON; not -DMAX_TOKEN=64, nor code that reads one. */
static bool sets_secret(struct span name)
{
	const char *sign = name.start + name.length;

	sign += *sign == '"';
	if (name.length == 0 || (*sign != '=' && *sign != ':'))
		return false;

	const char *start = sign + 1 + strspn(sign + 1, " \"'");
	struct span value = { start, strcspn(start, ";&\"'" BLANKS) };

	if (*sign == ':' && start == sign + 1)
		return false;
	return value.length > 0 && *start != '$' && !is_number(start) && !is_switch(value) &&
	       (word_certainty(last_word(name)) == SURELY_SECRET ||
		is_any(name,
		       ONE_OF("*api[-_]key", "AccountKey", "*AccessKey", "pwd", "*sonar.login")));
}

/* BUNDLE_GEMS__EXAMPLE__COM holds the login for that host. */
static bool is_bundler_login(const char *name)
{
	return is_any(span_of(name), ONE_OF("BUNDLE_*__*")) &&
	       !is_any(span_of(name), ONE_OF("BUNDLE_BUILD__*", "BUNDLE_GEM__*", "BUNDLE_LOCAL__*",
					     "BUNDLE_MIRROR__*", "BUNDLE_PATH__*"));
}

/* curl, git and pip take a proxy's USER:PASSWORD@HOST with no scheme before it. */
static bool is_proxy_login(const char *name, const char *value)
{
	const char *at = strchr(value, '@');

	return at && memchr(value, ':', (size_t)(at - value)) && !strstr(value, "://") &&
	       is_any(span_of(name), ONE_OF("*proxy"));
}

bool secret_variable(const char *name, const char *value)
{
	if (names_secret(span_of(name), span_of(value)) ||
	    is_any(span_of(name),
		   ONE_OF("BW_SESSION", "OP_SESSION_*", "*SONAR[._]LOGIN", "OTEL_EXPORTER_*HEADERS",
			  "KUBE*CONFIG_DATA", "KUBE*CONFIG_B*64")) ||
	    (is_any(span_of(name), ONE_OF("*WEBHOOK", "*WEBHOOK*URL")) &&
	     strncmp(value, "https:", strlen("https:")) == 0) ||
	    is_bundler_login(name) || is_proxy_login(name, value))
		return true;
	for (const char *at = value; *at; at++)
		if (shape_at(value, at).length > 0 || sets_secret(name_at(value, at)))
			return true;
	return false;
}

/* A command line on its way to being masked. */
struct line {
	char *text;
	bool *hidden;                /* for each byte */
	bool in_script;              /* the word follows an option such as -c */
	const char *password_option; /* of the last program named that has a short one, or NULL */
	struct span previous_name;
};

static void hide(const struct line *line, struct span span)
{
	memset(line->hidden + (span.start - line->text), true, span.length);
}

/* As far as a shell would read one word. `quote` is the one that is open, or 0. */
static size_t shell_word_length(const char *start, char quote)
{
	const char *at = start;

	for (; *at && *at != *WORD_END && (quote || !strchr(";&|" BLANKS, *at)); at++)
		if (*at == '\\' && quote != '\'' && at[1])
			at++;
		else if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '\'' || *at == '"'))
			quote = *at;
	return (size_t)(at - start);
}

/* The value that starts at `start`, of a name that starts at `name`. */
static struct span value_at(const struct line *line, const char *name, const char *start)
{
	const char *before = name > line->text ? name - 1 : WORD_END;

	if (start[-1] == *WORD_END || (*before == *WORD_END && !line->in_script))
		return (struct span){ start, strcspn(start, WORD_END) };
	if ((*before == '\'' || *before == '"') && !memchr(name, *before, (size_t)(start - name)))
		return (struct span){ start, strcspn(start, (char[]){ *before, *WORD_END, 0 }) };
	return (struct span){ start, shell_word_length(start, 0) };
}

/* What NAME=value, "NAME": value, NAME: value, --NAME value or `set NAME value` gives the name. */
static struct span value_of(const struct line *line, struct span name)
{
	const char *end = name.start + name.length;
	const char *sign = end + (*end == '"' || *end == '\'');
	const char *next = end + strspn(end, BLANKS);

	sign += strspn(sign, " ");
	if (*sign == '=' || (*sign == ':' && sign[1] && strchr(" \"'", sign[1])) ||
	    (*sign == ':' && is_any(name, ONE_OF("*-*", "authorization", "cookie"))))
		return value_at(line, name.start, sign + 1 + strspn(sign + 1, " "));
	if (next > end && strncmp(next, "--", 2) != 0 &&
	    (*name.start == '-' ||
	     is_any(line->previous_name, ONE_OF("set", "config", "--global")) ||
	     is_any(name, ONE_OF("_auth*", "_password"))))
		return value_at(line, name.start, next);
	return (struct span){ end, 0 };
}

/* A value may be joined to a short option. */
static struct span option_value(const struct line *line, struct span name)
{
	return name.length == 2 || is_any(name, ONE_OF("--*", "-passin", "-passout"))
		       ? value_of(line, name)
		       : value_at(line, name.start, name.start + 2);
}

/* Options whose names do not tell: curl's -u USER:PASSWORD, and -p of some programs. */
static void hide_short_option(struct line *line, struct span name)
{
	if (is_any(name, ONE_OF("mysql*", "mariadb*", "mongo*", "sshpass", "login"))) {
		line->password_option = "-p";
	} else if (is_any(name, ONE_OF("redis-cli", "valkey-cli"))) {
		line->password_option = "-a";
	} else if (is_any(name, ONE_OF("secret")) && is_any(line->previous_name, ONE_OF("gh"))) {
		line->password_option = "-b";
	} else if (line->password_option && (strncmp(name.start, line->password_option, 2) == 0 ||
					     is_any(name, ONE_OF("--body")))) {
		hide(line, option_value(line, name));
	} else if (is_any(name, ONE_OF("-u*", "--user", "--proxy-user", "-passin", "-passout"))) {
		struct span value = option_value(line, name);
		const char *colon = memchr(value.start, ':', value.length);

		if (colon && !is_number(value.start))
			hide(line, (struct span){ colon + 1, (size_t)(value.start + value.length -
								      colon - 1) });
	}
}

static void hide_named(struct line *line, struct span name)
{
	if (name_certainty(name) != NOT_SECRET) {
		struct span value = value_of(line, name);

		if (names_secret(name, value) && !is_switch(value))
			hide(line, value);
	}
	hide_short_option(line, name);
	if (name.start[name.length] == *WORD_END)
		line->in_script = is_any(name, ONE_OF("-c", "-?c", "-??c"));
	line->previous_name = name;
}

static void hide_found(struct line *line)
{
	for (const char *at = line->text; *at; at++) {
		struct span name = name_at(line->text, at);

		hide(line, shape_at(line->text, at));
		if (name.length > 0)
			hide_named(line, name);
	}
}

/* The user's shell has put the value in the place of "$TOKEN", whatever its shape. */
static int hide_variable(const struct line *line, const char *entry)
{
	const char *equals = strchr(entry, '=');
	size_t length = equals ? strlen(equals + 1) : 0;
	const char *at = length >= MIN_KNOWN_VALUE ? strstr(line->text, equals + 1) : NULL;

	if (!at)
		return 0;

	auto_free char *name = strndup(entry, (size_t)(equals - entry));

	if (name && secret_variable(name, equals + 1))
		for (; at; at = strstr(at + length, equals + 1))
			hide(line, (struct span){ at, length });
	return name ? 0 : -ENOMEM;
}

static int append_masked(struct list *list, const char *word, const bool *hidden)
{
	auto_free char *masked = malloc(strlen(word) * strlen("***") + 1);
	char *out = masked;

	if (!masked)
		return -ENOMEM;
	for (size_t i = 0; word[i]; i++)
		if (!hidden[i])
			*out++ = word[i];
		else if (i == 0 || !hidden[i - 1])
			out = stpcpy(out, "***");
	*out = '\0';
	return list_append(list, masked);
}

static int terminate(struct list *list)
{
	char **items = reallocarray(list->items, list->count + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	items[list->count] = NULL;
	list->items = items;
	return 0;
}

int secret_mask_command(char *const *words, char *const *environment, struct list *ret)
{
	size_t size = 1;

	for (char *const *word = words; *word; word++)
		size += strlen(*word) + 1;

	auto_free char *text = calloc(size, 1);
	auto_free bool *hidden = calloc(size, sizeof(*hidden));
	struct line line = { .text = text, .hidden = hidden, .previous_name = span_of("") };
	char *end = text;
	int result = 0;

	if (!text || !hidden)
		return -ENOMEM;
	for (char *const *word = words; *word; word++)
		end = stpcpy(stpcpy(end, *word), WORD_END);
	hide_found(&line);
	for (; result == 0 && *environment; environment++)
		result = hide_variable(&line, *environment);
	for (size_t at = 0; result == 0 && *words; at += strlen(*words++) + 1)
		result = append_masked(ret, *words, hidden + at);
	return result < 0 ? result : terminate(ret);
}
