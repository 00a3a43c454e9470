/*
 * Telling the view's own changes from others among the host's reports. The kernel has raised events
 * for the former already. In doubt a change is not our own, which only repeats an event.
 */
#pragma once

#include "fs/access/gate.h"

struct own_changes;

struct own_changes *own_changes_new(void);
void own_changes_free(struct own_changes *own); /* takes NULL */

enum name_change {
	NAME_APPEARS,
	NAME_LEAVES,
};

/* Before and after the system call of a change. */
void own_changes_begin(struct own_changes *own, enum change_kind kind,
		       const struct change_files *files);
void own_changes_end(struct own_changes *own, enum change_kind kind,
		     const struct change_files *files, bool is_done);

/* Whether this change was expected. Each expectation serves once. */
bool own_changes_take(struct own_changes *own, struct inode_id dir, const char *name,
		      enum name_change change);

/* The same for a write that does not pass the whole gate. */
void own_changes_begin_write(struct own_changes *own, int fd);
void own_changes_end_write(struct own_changes *own, int fd);

/* Whether a file is as the view has left it, or is being written by the view. */
bool own_changes_left(const struct own_changes *own, const struct stat *st);
