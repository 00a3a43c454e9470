/* The layer of --ro and --rw. */
#pragma once

#include "fs/backing/backing.h"
#include "mount-helper/load/sources.h"
#include "policy/builder.h"

/* In whatever order they were given, the narrower path wins, and --ro where both name one. */
int flags_expose(const struct sources *sources, const struct backing *backing,
		 struct builder *builder, struct problem *problem);
