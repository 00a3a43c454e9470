/* Reading MERGE_RR, git's list of conflicted files, which each commit goes through. */
#pragma once

#include <stddef.h>

/* Returns an enum git_refusal, or -errno. The last record may stop anywhere. */
int git_rerere_judge(const char *data, size_t size);
