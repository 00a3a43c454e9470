/*
 * What the relay of a sandbox says to its launcher and to the supervisor. The relay reads what the
 * sandbox sends, so neither trusts its messages to be well formed.
 */
#pragma once

#include "fs/audit/audit.h"
#include "mount-helper/util/message.h"
#include "policy/parse/endpoint.h"

/* The first argument that makes hedgefs a relay. No person types it. */
#define RELAY_ARGUMENT "--relay"

/* The descriptor on which it finds the socket to its launcher. */
#define RELAY_CONTROL_FD 3

enum relay_kind {
	/* From the launcher. The relay ends when that shuts its side down. */
	RELAY_START, /* enum relay_start_fd */
	RELAY_RULES, /* a file from policy_encode() */
	RELAY_AGENT, /* a client of the ssh agent, and a connection to the real one */
	/* To the launcher. */
	RELAY_READY, /* 0; or -errno and a struct problem */
	RELAY_SAY,   /* a struct problem with a line for the user */
	/* To the supervisor. */
	RELAY_EVENT, /* a struct relay_event; with AUDIT_ASKED it is a question */
	/* From the supervisor. */
	RELAY_ANSWER, /* an enum answer, and the question's id as data */
};

enum relay_start_fd {
	RELAY_FD_RULES,
	RELAY_FD_EVENTS, /* the socket to the supervisor */
	RELAY_FD_MOUNTS, /* the sandbox's namespaces; the second is absent under --net */
	RELAY_FD_NETWORK,
	RELAY_FD_COUNT,
};

struct relay_event {
	enum op op;
	enum verdict verdict;
	enum audit_outcome outcome;
	uint8_t guarded;  /* no bool, since any byte may arrive */
	uint64_t id;      /* of a question */
	unsigned timeout; /* likewise */
	struct endpoint_text target;
	char origin[1024], text[512], remedy[256];
};
