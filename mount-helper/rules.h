/* Finding and loading the layers of rules. */
#pragma once

#include "mount-helper/command.h"
#include "mount-helper/site.h"

/* What a start adds to the options. */
struct rules_extras {
	struct strings system;   /* further system paths: the sandbox's /etc, /bin and so on */
	const char *mount_point; /* kept out of the view; may be NULL */
};

/* `extras` may be NULL. Prints the policy's notices unless -q is given. */
int rules_load(const struct site *site, const struct options *options,
	       const struct rules_extras *extras, struct policy **ret, struct problem *problem);
