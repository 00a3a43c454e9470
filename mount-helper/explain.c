#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "fs/audit/jsonl.h"
#include "fs/fence.h"
#include "mount-helper/base/say.h"
#include "mount-helper/cli/hint.h"
#include "mount-helper/load/rules.h"
#include "policy/base/path.h"
#include "policy/base/scope.h"

/* "write" is what `echo > PATH` needs: modify where the path exists, else create. */
static const char *const op_words[] = { "read", "modify", "create", "unlink", "write" };
static const enum op ops[] = { OP_READ, OP_MODIFY, OP_CREATE, OP_UNLINK };

#define WORD_WRITE LENGTH(ops)

static int find_word(const char *word)
{
	struct nearest nearest = { .typed = word };

	for (size_t i = 0; i < LENGTH(op_words); i++) {
		if (strcmp(word, op_words[i]) == 0)
			return (int)i;
		nearest_offer(&nearest, op_words[i]);
	}
	if (hint_from(&nearest))
		say("there is no operation '%s'; did you mean '%s'?", word, nearest.name);
	else
		say("there is no operation '%s'; use read, write, modify, create or unlink", word);
	return -EINVAL;
}

static enum op op_for(size_t word, const char *path)
{
	struct stat st;

	if (word != WORD_WRITE)
		return ops[word];
	return stat(path, &st) == 0 ? OP_MODIFY : OP_CREATE;
}

static int print_json(enum op op, const struct explanation *explanation)
{
	const struct rule *rule = explanation->decision.rule;
	auto_json struct json_object *object = json_object_new_object();
	bool whole =
		object && jsonl_add_text(object, "op", op_name(op)) &&
		jsonl_add_text(object, "path", explanation->path) &&
		jsonl_add_text(object, "verdict", verdict_name(explanation->decision.verdict)) &&
		jsonl_add_text(object, "rule", rule->origin) &&
		jsonl_add_text(object, "text", rule->text) &&
		jsonl_add_text(object, "remedy", rule->remedy);
	auto_free char *line = whole ? jsonl_print(object) : NULL;

	if (!line)
		return -ENOMEM;
	(void)fputs(line, stdout);
	return 0;
}

static int print_line(const struct explanation *explanation)
{
	const struct decision *decision = &explanation->decision;
	const struct rule *rule = decision->rule;
	bool has_remedy = decision->verdict > VERDICT_ASK && *rule->remedy;

	say_result("%-5s %s  %s: %s%s%s%s", verdict_name(decision->verdict), explanation->path,
		   rule->origin, rule->text, has_remedy ? "  (" : "",
		   has_remedy ? rule->remedy : "", has_remedy ? ")" : "");
	return 0;
}

/* A path that cannot be judged counts as denied. */
static enum verdict explain_path(struct fence *fence, const struct site *site, size_t word,
				 const char *named, bool json)
{
	auto_free char *path = *named == '/' ? strdup(named) : path_join(site->start_dir, named);
	struct explanation explanation = { 0 };
	enum op op = path ? op_for(word, path) : OP_READ;
	int result = !*named ? -ENOENT
		     : path  ? fence_explain(fence, op, path, &explanation)
			     : -ENOMEM;

	if (result == 0)
		result = json ? print_json(op, &explanation) : print_line(&explanation);
	free(explanation.path);
	if (result < 0)
		say("cannot judge '%s': %s", named, strerror(-result));
	return result < 0 ? VERDICT_DENY : explanation.decision.verdict;
}

static int explain_paths(struct policy *policy, const struct site *site, size_t word,
			 const struct options *options)
{
	const struct fence_config config = { .policy = policy, .layout = LAYOUT_RUN };
	enum verdict strictest = VERDICT_ALLOW;
	struct fence *fence = NULL;
	struct problem problem;

	if (fence_new(&config, &fence, &problem) < 0)
		return say_problem(&problem, EXIT_FAILED);
	for (char *const *named = options->operands + 1; *named; named++) {
		enum verdict verdict = explain_path(fence, site, word, *named, options->json);

		if (verdict > strictest)
			strictest = verdict;
	}
	fence_free(fence);
	if (strictest == VERDICT_ASK)
		return EXIT_ASKED;
	return strictest == VERDICT_ALLOW ? EXIT_DONE : EXIT_FAILED;
}

static int run_explain(const struct options *options)
{
	int word = find_word(options->operands[0]);
	auto_site struct site site = { 0 };
	struct policy *policy = NULL;
	struct problem problem;

	if (word < 0)
		return EXIT_USAGE;
	/* Not EXIT_FAILED, which a script would take for a verdict. */
	if (site_find(options->workspace, &site, &problem) < 0 ||
	    rules_load_as_run(&site, options, &policy, &problem) < 0)
		return say_problem(&problem, EXIT_USAGE);

	int code = explain_paths(policy, &site, (size_t)word, options);

	policy_unref(policy);
	return code;
}

const struct command command_explain = {
	.name = "explain",
	.operands = "OP PATH...",
	.min_operands = 2,
	.max_operands = SIZE_MAX,
	.summary = "Say what the rules answer for a path, and which rule decides",
	.details = "OP is read, modify, create, unlink, or write: modify where PATH exists, else "
		   "create. The exit code is 0 if all are allowed, 1 if any is denied or hidden, "
		   "else 3 if any would be asked.",
	.example = "hedgefs explain write src/main.c .git/hooks/pre-commit",
	.takes =
		TAKES_WORKSPACE | TAKES_RULES | TAKES_LOG | TAKES_DAEMON | TAKES_QUIET | TAKES_JSON,
	.run = run_explain,
};
