#include "mount-helper/load/rules.h"

#include <errno.h>
#include <sys/stat.h>

#include "mount-helper/base/no_memory.h"
#include "mount-helper/base/say.h"
#include "mount-helper/load/layers.h"
#include "mount-helper/sandbox/places.h"
#include "policy/base/scope.h"

struct rules {
	struct sources sources;
	struct layers layers;
};

/* A path may be exposed before it exists, but more often it is mistyped. */
static void say_missing(const struct list *paths, const char *flag)
{
	struct stat st;

	for (size_t i = 0; i < paths->count; i++)
		if (lstat(paths->items[i], &st) < 0 && errno == ENOENT)
			say("%s %s does not exist yet", flag, paths->items[i]);
}

int rules_open(const struct site *site, const struct options *options,
	       const struct rules_extras *extras, struct rules **ret, struct problem *problem)
{
	struct rules *rules = calloc(1, sizeof(*rules));

	if (!rules)
		return no_memory(problem);
	rules->layers.sources = &rules->sources;

	int result = sources_find(site, options, extras, &rules->sources, problem);

	if (result == 0)
		result = layers_build(&rules->layers, problem);
	if (result < 0) {
		rules_free(rules);
		return result;
	}
	if (!options->quiet) {
		layers_say_notices(&rules->layers);
		say_missing(&rules->sources.read_only, "--ro");
		say_missing(&rules->sources.writable, "--rw");
	}
	*ret = rules;
	return 0;
}

void rules_free(struct rules *rules)
{
	if (!rules)
		return;
	layers_clear(&rules->layers);
	sources_clear(&rules->sources);
	free(rules);
}

struct policy *rules_policy(const struct rules *rules)
{
	return rules->layers.policy;
}

const struct layers *rules_layers(const struct rules *rules)
{
	return &rules->layers;
}

int rules_load(const struct site *site, const struct options *options,
	       const struct rules_extras *extras, struct policy **ret, struct problem *problem)
{
	struct rules *rules = NULL;
	int result = rules_open(site, options, extras, &rules, problem);

	if (result < 0)
		return result;
	*ret = policy_ref(rules_policy(rules));
	rules_free(rules);
	return 0;
}

int rules_load_as_run(const struct site *site, const struct options *options, struct policy **ret,
		      struct problem *problem)
{
	struct system_paths system;

	places_system(&system);

	const struct rules_extras extras = { .system = { system.items, system.count } };
	int result = rules_load(site, options, &extras, ret, problem);

	system_paths_clear(&system);
	return result;
}
