/* One request from the kernel, in a form that can wait for an answer and be served again. */
#pragma once

#include <fuse_lowlevel.h>
#include <string.h>

#include "fs/access/gate.h"
#include "fs/fuse/workers.h"
#include "fs/inode/freshness.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* The parts of one view. Only this folder sees them together. */
struct fence {
	struct fs_view view;
	struct git_guard *git;
	struct gate *gate;
	struct clients *clients;
	struct watcher *watcher; /* NULL if nothing is mounted */
	struct replay_queue *replays;
	struct locks *locks;
	struct listing_cache *listings;
	struct ask *ask;
	bool shared, log_reads;
	bool direct_writes; /* the kernel keeps mappings right across them; set at INIT */
	_Atomic uint64_t requests[OPCODES];
	/* How fast lookups are coming. */
	_Atomic int64_t scan_window_end;
	atomic_uint scan_lookups;
};

struct call {
	struct requester requester; /* first, so that the gate's pointer leads back here */
	struct fence *fence;
	struct fs_view *view;
	fuse_req_t req;
	/* Replies and returns 0, or returns -errno or GATE_PARKED without replying. */
	int (*serve)(struct call *call);

	struct node *node;
	const char *name;
	fuse_ino_t to_dir; /* or 0 */
	const char *text;  /* the new name, or a symlink's text */
	const void *data;
	size_t size;
	off_t offset;
	mode_t mode;
	int flags;
	struct fuse_file_info file; /* zeroed if the request names no open file */
	struct handle *source;      /* of a copy */
	off_t source_offset;
	struct stat attributes;

	struct entry_reply entry; /* of the name that it has made */
	struct handle *opened;    /* the file that it has opened; `attributes` are then its own */
	int late_error; /* the change was made, and the journal and the log must record it */
};

/* Fills in what every call has. `file` may be NULL. */
void call_begin(struct call *call, fuse_req_t req, fuse_ino_t id,
		const struct fuse_file_info *file);

/* Begins and serves a call that has its arguments, and replies with the error if that fails. */
void call_serve(struct call *call, fuse_req_t req, fuse_ino_t id,
		const struct fuse_file_info *file);

/* gate_change(). The call is the context of `apply`, and gives the node and any new name. */
int call_change(struct call *call, struct operation operation);

/* NULL for a stub, a directory, or a request that names no open file. */
static inline struct handle *file_handle(const struct fuse_file_info *file)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands back what it was given. */
	return (struct handle *)(uintptr_t)file->fh;
}

struct creator call_creator(const struct call *call);

struct fuse_entry_param call_entry_param(const struct call *call, const struct entry_reply *entry);

/* Takes back the entry's lookup, for a reply that did not reach the kernel. */
void call_drop_entry(const struct call *call, const struct entry_reply *entry);

int call_reply_entry(const struct call *call, const struct entry_reply *entry);

/* Replies to a call that has no result but success, and passes a failure on. */
int call_reply_done(const struct call *call, int result);

/* Why a file may never have this mode, or NULL. */
const struct rule *call_forbidden_mode(mode_t mode);

/* Gives a name that the call has just created its node, in `entry`. */
int call_enter_created(struct call *call, const struct location *dir, const struct location *at,
		       struct name_info *info);

/* The operations, a family to a file. Each function fills in its part of the table. */
void ops_add_attributes(struct fuse_lowlevel_ops *ops);
void ops_add_data(struct fuse_lowlevel_ops *ops);
void ops_add_directories(struct fuse_lowlevel_ops *ops);
void ops_add_locks(struct fuse_lowlevel_ops *ops);
void ops_add_lookups(struct fuse_lowlevel_ops *ops);
void ops_add_names(struct fuse_lowlevel_ops *ops);
void ops_add_opens(struct fuse_lowlevel_ops *ops);
void ops_add_xattrs(struct fuse_lowlevel_ops *ops);
void ops_add_replays(struct fuse_lowlevel_ops *ops); /* last: it stands in front of the others */

/* Listings that are partly read, so that a large directory is not read again for each page. */
struct listing_cache *listing_cache_new(void); /* free(3) it once it is cleared */
void listing_cache_clear(struct listing_cache *listings);
