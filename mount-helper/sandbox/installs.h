/*
 * The lower layer for a folder of installed programs. An overlay on the host's folder would show a
 * private file from the moment that the host makes it, so it stands on a mirror of the public ones:
 * hard links to the programs, and copies of the rest.
 */
#pragma once

#include "policy/build/tools.h"
#include "policy/match/policy.h"

/* What cannot be linked is copied for each workspace. */
#define INSTALLS_COPY_MAX_MIB 256

/*
 * Brings the folder `mirror` up to date with the place, and makes each new file in `scratch` first.
 * -EFBIG if there is too much to copy, and -ENOTEMPTY if the place's folders hold too many names.
 */
int installs_mirror(const struct policy *policy, const struct tool_place *place, int mirror,
		    int scratch);
