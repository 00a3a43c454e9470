/* For LD_PRELOAD: only the first thread that reads requests gets a buffer for them. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

int fuse_session_receive_buf(void *session, void *buffer)
{
	static atomic_bool taken;
	static _Thread_local bool has_buffer;
	int (*next)(void *, void *);

	has_buffer = has_buffer || !atomic_exchange(&taken, true);
	if (!has_buffer) {
		(void)fputs("no buffer\n", stderr);
		/* Meanwhile the first thread finds another listening, and sits out. */
		usleep(20000);
		return -ENOMEM;
	}
	*(void **)&next = dlsym(RTLD_NEXT, "fuse_session_receive_buf");
	return next(session, buffer);
}
