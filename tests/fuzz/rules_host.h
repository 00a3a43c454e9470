/* Loads rules for the workspace /w of a made-up host. */
#pragma once

#include "tests/fuzz/target.h"
#include "tests/unit/policy/world.h"

#define RULES_NAME "rules.ini"
#define FROZEN_PATH "/w/.hedgefs.ini"
#define PRIVATE_PATH "/h/state"

static inline int rules_add_layers(struct builder *builder, struct input text, enum trust trust,
				   struct problem *problem)
{
	require(builder_add_preset(builder, "dev", problem) == 0);
	require(builder_expose(builder, "/o", EXPOSE_READ, "--ro", problem) == 0);
	require(builder_guard(builder, FROZEN_PATH, GUARD_FROZEN, "the rules") == 0);
	require(builder_guard(builder, PRIVATE_PATH, GUARD_PRIVATE, "the state") == 0);
	return builder_add_rules(builder, RULES_NAME, text.data, text.size, trust, problem);
}

/* NULL for faulty rules. */
static inline struct policy *rules_load(struct input text, enum trust trust,
					struct problem *problem)
{
	struct world world = { .files = { "/usr", "/w/src/a.c", "/w/in -> src", "/w/out -> /p",
					  "/w/loop -> loop", "/h/.ssh/id", "/h/state", "/o/a",
					  "/p/a" } };
	const struct builder_host host = world_host(&world);
	struct builder *builder = NULL;
	struct policy *policy = NULL;

	require(builder_new(&host, &builder) == 0);
	if (rules_add_layers(builder, text, trust, problem) == 0)
		(void)builder_finish(builder, &policy, problem);
	builder_free(builder);
	return policy;
}
