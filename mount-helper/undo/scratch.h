/* Two folders, `a` and `b`, that hold the files which differ between two images, for git to read.
 */
#pragma once

#include "fs/undo/image.h"

struct scratch {
	char *path;
	int lock_fd; /* one command at a time uses it, and first clears what a killed one left */
	size_t left_in_git;
};

#define auto_scratch __attribute__((cleanup(scratch_close)))

/* `scratch` starts zeroed. */
int scratch_open(struct scratch *scratch, const char *state_dir, struct problem *problem);

/* `store` holds both images' blobs. Says what a patch cannot hold, and leaves that out. */
int scratch_fill(struct scratch *scratch, const struct store *store, struct image *before,
		 struct image *after);

void scratch_close(struct scratch *scratch);
