/* The name that a program gives itself. It changes nothing else that is read from /proc. */
#include "fs/audit/protocol.c" /* NOLINT(bugprone-suspicious-include) */

#include <pthread.h>
#include <sys/prctl.h>

#include "fs/backend/caller.h"
#include "tests/fuzz/target.h"

/* In a second thread, whose id is not that of its process. */
static void *take_name(void *name)
{
	const pid_t thread = gettid();
	const int depth = namespace_depth(thread);

	require(depth > 0 && prctl(PR_SET_NAME, name) == 0);

	const struct program_name program = caller_program(thread);

	require(strncmp(program.text, name, sizeof(program.text) - 1) == 0);
	require(caller_process(thread) == getpid() && caller_parent(thread) == getppid());
	require(namespace_depth(thread) == depth);
	return NULL;
}

void target_try(struct input input)
{
	auto_free char *name = input_text(input);
	pthread_t thread;

	require(pthread_create(&thread, NULL, take_name, name) == 0);
	require(pthread_join(thread, NULL) == 0);
}
