/* The audit log. Any thread may record; a failure to write never changes a verdict. */
#pragma once

#include "fs/change.h"
#include "policy/verdict.h"

struct audit;

enum audit_outcome {
	AUDIT_PASSED, /* allowed by the rules, an answer or the fallback */
	AUDIT_REFUSED,
	AUDIT_ASKED, /* a question went out; its outcome follows as another event */
};

struct audit_event {
	enum op op;
	const char *path;
	struct decision decision; /* what the rules said */
	enum audit_outcome outcome;
	const char *outward_link; /* the text of a new link that leaves the view, or NULL */
	pid_t pid;
};

/* These take a NULL log and then do nothing. Passed reads are kept only with --log-reads. */
void audit_record(struct audit *audit, const struct audit_event *event);
bool audit_wants_reads(const struct audit *audit);
