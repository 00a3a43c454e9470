/*
 * Carries the user's git identity and global ignores into the private home. git itself reads the
 * user's configuration, so includes and their conditions mean what they do outside. Only listed
 * keys are copied: the rest may hold credentials or name programs.
 */
#pragma once

#include <sys/types.h>

#include "mount-helper/sandbox/memfile.h"
#include "mount-helper/sandbox/places.h"
#include "mount-helper/sandbox/reach.h"

struct identity {
	pid_t git;  /* 0 if it was not asked */
	int answer; /* a pipe */
};

/* Starts git, if there is one and the user has configured it. Does not wait. */
void identity_ask(struct identity *identity, const struct reach *reach,
		  const struct places *places);

/* Takes git's answer, writes the files and may add a variable. A failure need not stop the run. */
int identity_install(struct identity *identity, const struct reach *reach,
		     const struct places *places, int home, struct words *environment);

void identity_clear(struct identity *identity);
