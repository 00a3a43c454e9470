/* The command's environment: the launcher's, less what is secret or would lead nowhere. */
#pragma once

#include "mount-helper/sandbox/memfile.h"
#include "mount-helper/sandbox/places.h"

/* Adds each NAME=value. */
void environment_write(const struct site *site, struct policy *policy, const struct places *places,
		       struct words *words);
