/*
 * What a launcher and the sandbox's process 1 say to each other. In a session, each run talks in
 * the same way to a subreaper that process 1 forks for it.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include "mount-helper/util/message.h"

/* The descriptor on which either finds its end of the socket. */
#define INIT_SOCKET_FD 3

enum init_kind {
	/* From the sandbox. */
	INIT_READY,         /* from process 1, with the mount and the network namespace */
	INIT_NO_DIRECTORY,  /* errno of entering the starting directory */
	INIT_NOT_CONFINED,  /* errno of a step before the command */
	INIT_NOT_EXECUTED,  /* errno of exec */
	INIT_STOPPED,       /* the signal */
	INIT_NO_CONNECTION, /* before INIT_ENDED, if the command and a connection both failed */
	INIT_ENDED,         /* the wait status; from process 1, no other process is left */
	/* From the launcher. */
	INIT_FILTER,            /* comes first: a seccomp program for the whole sandbox */
	INIT_JOIN,              /* a socket, for a subreaper to answer on */
	INIT_START,             /* a struct start_settings; enum start_fd */
	INIT_SIGNAL_COMMAND,    /* the signal */
	INIT_SIGNAL_FOREGROUND, /* the signal */
	INIT_CONTINUE,
	INIT_DRAIN, /* after INIT_ENDED: outputs that background processes may still write to */
};

struct start_settings {
	size_t argument_count;
	bool saves_files;      /* see saves.h */
	uint32_t architecture; /* as seccomp names it */
	mode_t umask;
	sigset_t ignored;
	int priority;
	struct rlimit limits[RLIMIT_NLIMITS];
};

enum start_fd {
	START_STDIN,
	START_STDOUT,
	START_STDERR,
	START_WORDS,    /* the directory, the arguments and the environment, each ending in NUL */
	START_TERMINAL, /* may be absent */
	START_FD_COUNT,
};
