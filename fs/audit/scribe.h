/* Turns records into lines, and writes them. The caller serialises calls on one scribe. */
#pragma once

#include "fs/audit/fold.h"
#include "fs/audit/keeper.h"

struct scribe {
	char *path;
	void (*complain)(const char *text);
	bool complained;
	struct logfile file;
	struct keeper keeper;
	struct fold fold;
	struct json_object *blank; /* filled in again for line after line; may be NULL */
	char *batch;
	size_t batch_size, batch_room;
};

/* Close the scribe even if this fails. */
int scribe_open(struct scribe *scribe, const struct audit_config *config, struct problem *problem);
void scribe_close(struct scribe *scribe);

/* Adds a line to the batch, unless the record folds. NULL stands for a record that was lost. */
void scribe_add(struct scribe *scribe, const struct record *record, int64_t now);

/* Writes the batch, and the folds whose time is up. Returns when more folds will be due. */
int64_t scribe_flush(struct scribe *scribe, int64_t now);
