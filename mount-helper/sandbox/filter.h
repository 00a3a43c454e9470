/* The seccomp filter: it closes the ways out that no namespace covers. */
#pragma once

#include <stdbool.h>

/* Returns a file that holds the program, for every ABI of this architecture. */
int filter_compile(bool network);
