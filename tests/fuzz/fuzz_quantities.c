/* A size, a duration or a count in a rule. What is accepted has the value that it spells. */
#include <ctype.h>

#include "tests/fuzz/rules_host.h"

/* 0 if the rule is refused. */
static uint64_t value_of(const char *rule, const char *text)
{
	auto_free char *rules = text_format("%s = %s\n", rule, text);
	struct problem problem;

	require(rules);

	auto_policy struct policy *policy =
		rules_load((struct input){ rules, strlen(rules) }, TRUSTED, &problem);
	const struct settings *settings = policy ? policy_settings(policy) : NULL;

	if (!settings)
		return 0;
	if (strstr(rule, "timeout"))
		return settings->ask_timeout;
	if (strstr(rule, "limit"))
		return settings->undo_limit;
	return strstr(rule, "memory") ? settings->memory_limit : settings->task_limit;
}

/* Each unit after the first is `step` times the one before. A long double holds 64 bits. */
static void check(const char *rule, const char *text, const char *units, unsigned step)
{
	const uint64_t value = value_of(rule, text);
	long double spelled = 0;

	if (value == 0)
		return;
	for (text += strspn(text, " \t"); isdigit((unsigned char)*text); text++)
		spelled = 10 * spelled + (*text - '0');
	text += strspn(text, " \t");

	const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : units;

	require(unit);
	for (; unit > units; unit--)
		spelled *= step;
	require(spelled == (long double)value);
}

void target_try(struct input input)
{
	auto_free char *text = input_text(input);

	/* Other lines, comments and quotes are the `rules` target's. */
	text[strcspn(text, "\n\r\v\f#;\"'")] = '\0';
	check("[ask]\ntimeout", text, "smh", 60);
	check("[undo]\nlimit", text, "bkmgt", 1024);
	check("[sandbox]\nmemory", text, "bkmgt", 1024);
	check("[sandbox]\ntasks", text, "", 1);
}
