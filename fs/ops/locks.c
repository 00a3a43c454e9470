/* GETLK, SETLK and FLOCK. */
#include "fs/ops/ops.h"

#include <errno.h>
#include <sys/file.h>

#include "fs/locks/locks.h"

static struct lock_request request_of(const struct call *call, enum lock_family family,
				      struct flock range)
{
	const struct handle *handle = call_handle(call);

	return (struct lock_request){
		.family = family,
		.fd = handle ? handle->fd : -1,
		.writable = handle && handle_writes(handle),
		.handle = handle,
		.owner = call->file.lock_owner,
		.range = range,
	};
}

static void op_getlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file,
		     struct flock *range)
{
	const struct call call = call_begin(req, id, file);
	const struct lock_request request = request_of(&call, LOCK_FAMILY_FCNTL, *range);
	struct flock conflict = { .l_type = F_UNLCK };
	int result = request.handle ? locks_test(call.fence->locks, &request, &conflict) : 0;

	if (result < 0)
		fuse_reply_err(req, -result);
	else
		fuse_reply_lock(req, &conflict);
}

static void finish(void *req, int result)
{
	fuse_req_interrupt_func(req, NULL, NULL);
	fuse_reply_err(req, -result);
}

static bool was_interrupted(void *req)
{
	return fuse_req_interrupted(req);
}

static void interrupt(fuse_req_t req, void *locks)
{
	locks_interrupt(locks, req);
}

/* A stub has nothing to lock, and nobody can write it. */
static void set(const struct call *call, const struct lock_request *request)
{
	const struct lock_caller caller = { finish, was_interrupted, call->req };

	fuse_req_interrupt_func(call->req, interrupt, call->fence->locks);

	int result = request->handle ? locks_set(call->fence->locks, request, &caller) : 0;

	if (result != -EINPROGRESS)
		finish(call->req, result);
}

static void op_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file,
		     struct flock *range, int wait)
{
	const struct call call = call_begin(req, id, file);
	struct lock_request request = request_of(&call, LOCK_FAMILY_FCNTL, *range);

	request.wait = wait;
	set(&call, &request);
}

static void op_flock(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file, int operation)
{
	const struct call call = call_begin(req, id, file);
	struct flock range = { .l_type = F_UNLCK };

	if (operation & (LOCK_SH | LOCK_EX))
		range.l_type = operation & LOCK_EX ? F_WRLCK : F_RDLCK;

	struct lock_request request = request_of(&call, LOCK_FAMILY_FLOCK, range);

	request.wait = !(operation & LOCK_NB);
	set(&call, &request);
}

void ops_add_locks(struct fuse_lowlevel_ops *ops)
{
	ops->getlk = op_getlk;
	ops->setlk = op_setlk;
	ops->flock = op_flock;
}
