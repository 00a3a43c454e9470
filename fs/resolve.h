/* Resolving a path by hand, as the kernel would. */
#pragma once

#include "fs/backing/backing.h"

/*
 * Like realpath(3) of an absolute path, but a missing tail is kept, and a dangling link leads to
 * where its target would be. Gives -ELOOP or -EACCES where the kernel would. *ret is allocated.
 */
int resolve_real_path(const struct backing *backing, const char *path, char **ret);
