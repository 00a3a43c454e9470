#include "mount-helper/load/sources.h"

#include <errno.h>
#include <string.h>

#include "mount-helper/base/no_memory.h"
#include "mount-helper/base/place.h"
#include "policy/base/scope.h"

static int make_absolute(struct strings named, struct list *list)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < named.count; i++) {
		auto_free char *path = NULL;

		result = place_absolute(named.items[i], &path);
		if (result == 0)
			result = list_append(list, path);
	}
	return result;
}

static int find_named(const struct options *options, struct sources *sources)
{
	int result = make_absolute(options->rules, &sources->files);

	if (result == 0)
		result = make_absolute(options->read_only, &sources->read_only);
	if (result == 0)
		result = make_absolute(options->writable, &sources->writable);
	if (result == 0 && options->log)
		result = place_absolute(options->log, &sources->log);
	return result;
}

int sources_find(const struct site *site, const struct options *options,
		 const struct rules_extras *extras, struct sources *sources,
		 struct problem *problem)
{
	sources->site = site;
	sources->presets = options->presets;
	if (extras)
		sources->extras = *extras;
	sources->program = realpath("/proc/self/exe", NULL);
	if (!sources->program && errno == ENOMEM)
		return no_memory(problem);

	int result = find_named(options, sources);

	if (result < 0)
		return problem_set(problem, result, "cannot make the given paths absolute: %s",
				   strerror(-result));
	return 0;
}

void sources_clear(struct sources *sources)
{
	list_clear(&sources->files);
	list_clear(&sources->read_only);
	list_clear(&sources->writable);
	free(sources->log);
	free(sources->program);
	*sources = (struct sources){ 0 };
}
