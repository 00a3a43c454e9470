/* The last steps before the command, taken in its own process. */
#pragma once

#include "mount-helper/sandbox/init/protocol.h"

/* The first Landlock ABI that can shut off the abstract sockets of other processes. */
#define SCOPE_ABI 6

/* Becomes the command that INIT_START describes, or tells the launcher why not. */
_Noreturn void start_command(const struct start_settings *settings, const int *fds);

/* Puts this process and all its descendants under the seccomp program in that file. */
int load_filter(int fd);

/*
 * Keeps all descendants from abstract sockets outside, which --net would let them reach. It is done
 * once for a sandbox, so that the runs of a session reach each other's.
 */
int scope_sockets(void);
