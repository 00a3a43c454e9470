#include "fs/fuse/workers.h"

#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "policy/util/deadline.h"
#include "policy/util/fd.h"
#include "policy/util/scope.h"

/* This many slow requests at once hold up the rest. Each worker has a buffer of 1 MiB. */
#define MAX_WORKERS 64

/* A program's next request mostly comes within this time of the reply to its last. */
#define POLL_NS 50000

/* A thread that keeps the core this long is no client between two requests. */
#define CONTENDED_NS 500000

/* Nobody has listened to the kernel for this long: another worker joins. */
#define TICK_MS 2

/* This many requests in a row were waiting already: another worker joins, if a core is spare. */
#define BACKLOG 8

/* A worker that has been idle for this long gives back what a large request made of its buffer. */
#define SHRINK_MS 200
#define SMALL_REQUEST 65536

struct request_buffer {
	struct fuse_buf buf;
	size_t touched; /* 0 while only small requests have used it */
};

struct worker_pool {
	struct fuse_session *session;
	int end_fd;  /* readable once the workers are to end */
	int wake_fd; /* wakes workers_monitor() */
	int cores;
	_Atomic uint64_t *requests;

	int64_t polls_from;         /* belongs to the worker that listens */
	atomic_bool listening;      /* one worker at a time waits for the next request */
	atomic_uint taken;          /* requests so far */
	atomic_bool monitor_sleeps; /* workers_monitor() sleeps until the next request */
	atomic_bool ended;
	atomic_int working;
	atomic_int error;

	pthread_mutex_t lock;
	pthread_cond_t wake;
	unsigned idle;
	size_t worker_count;
	pthread_t workers[MAX_WORKERS];
};

static void end(struct worker_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->ended = true;
	pthread_cond_broadcast(&pool->wake);
	pthread_mutex_unlock(&pool->lock);
	eventfd_write(pool->end_fd, 1);
}

static void *work(void *context);

static int add_worker(struct worker_pool *pool)
{
	int error = 0;

	pthread_mutex_lock(&pool->lock);
	if (pool->idle > 0) {
		pthread_cond_signal(&pool->wake);
	} else if (pool->worker_count < MAX_WORKERS && !pool->ended) {
		error = pthread_create(&pool->workers[pool->worker_count], NULL, work, pool);
		pool->worker_count += error == 0;
	}
	pthread_mutex_unlock(&pool->lock);
	return -error;
}

static void shrink(struct request_buffer *buffer)
{
	size_t page = (size_t)getpagesize();
	size_t start = page - (uintptr_t)buffer->buf.mem % page;

	if (buffer->touched > start + page)
		madvise((char *)buffer->buf.mem + start, (buffer->touched - start) / page * page,
			MADV_DONTNEED);
	buffer->touched = 0;
}

static void wait_for_work(struct worker_pool *pool, struct request_buffer *buffer)
{
	int64_t until = buffer->touched ? deadline_now() + SHRINK_MS : DEADLINE_NEVER;

	pthread_mutex_lock(&pool->lock);
	pool->idle++;
	if (!pool->ended)
		deadline_wait(&pool->wake, &pool->lock, until);
	pool->idle--;
	pthread_mutex_unlock(&pool->lock);
	if (deadline_now() >= until)
		shrink(buffer);
}

/*
 * Returns false once it is time to sleep. Until then nobody has to wake the worker, and whoever
 * wants its core gets it. Only a sleeper can take the core back, though. So polling rests for twice
 * as long as another thread has kept it, which bounds what yielding costs on a busy machine.
 */
static bool keep_polling(struct worker_pool *pool, int64_t since)
{
	const int64_t now = monotonic_ns();

	if (pool->cores == 1 || now > since + POLL_NS || now < pool->polls_from)
		return false;
	sched_yield();

	const int64_t away = monotonic_ns() - now;

	if (away > CONTENDED_NS)
		pool->polls_from = now + 3 * away;
	return true;
}

/* Returns the request's size, 0 at the end, or -errno. *streak counts those found waiting. */
static int receive(struct worker_pool *pool, struct request_buffer *buffer, unsigned *streak)
{
	struct pollfd fds[] = {
		{ .fd = fuse_session_fd(pool->session), .events = POLLIN },
		{ .fd = pool->end_fd, .events = POLLIN },
	};
	const int64_t since = monotonic_ns();

	for (++*streak; !pool->ended; *streak = 0) {
		int result = fuse_session_receive_buf(pool->session, &buffer->buf);

		if (result > SMALL_REQUEST && (size_t)result > buffer->touched)
			buffer->touched = (size_t)result;
		if (result != -EAGAIN && result != -EINTR)
			return result;
		if (!keep_polling(pool, since) &&
		    poll(fds, LENGTH(fds), buffer->touched ? SHRINK_MS : -1) == 0)
			shrink(buffer);
	}
	return 0;
}

static bool is_slow(uint32_t opcode)
{
	return opcode == FUSE_FSYNC || opcode == FUSE_FSYNCDIR || opcode == FUSE_FALLOCATE;
}

static void serve(struct worker_pool *pool, const struct fuse_buf *buffer, unsigned streak)
{
	uint32_t opcode = ((const struct fuse_in_header *)buffer->mem)->opcode;
	int working = ++pool->working;

	pool->taken++;
	pool->requests[opcode < OPCODES ? opcode : 0]++;
	if (pool->monitor_sleeps && atomic_exchange(&pool->monitor_sleeps, false))
		eventfd_write(pool->wake_fd, 1);
	if (is_slow(opcode) || (streak % BACKLOG == BACKLOG - 1 && working < pool->cores / 2))
		add_worker(pool);
	fuse_session_process_buf(pool->session, buffer);
	pool->working--;
}

static void *work(void *context)
{
	struct worker_pool *pool = context;
	struct request_buffer buffer = { 0 };
	unsigned streak = 0;

	while (!pool->ended) {
		if (atomic_exchange(&pool->listening, true)) {
			wait_for_work(pool, &buffer);
			continue;
		}

		int result = receive(pool, &buffer, &streak);

		pool->listening = false;
		if (result > 0) {
			serve(pool, &buffer.buf, streak);
			continue;
		}
		/* A new worker got no buffer, and one that has its own may be idle. */
		if (result == -ENOMEM) {
			pthread_cond_signal(&pool->wake);
			poll(NULL, 0, TICK_MS);
			continue;
		}
		if (result < 0)
			pool->error = result;
		end(pool);
	}
	free(buffer.buf.mem);
	return NULL;
}

static int core_count(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 2;
}

int workers_start(_Atomic uint64_t *requests, struct fuse_session *session,
		  struct worker_pool **ret)
{
	struct worker_pool *pool = malloc(sizeof(*pool));

	if (!pool)
		return -ENOMEM;
	*pool = (struct worker_pool){
		.session = session,
		.requests = requests,
		.end_fd = eventfd(0, EFD_CLOEXEC),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.cores = core_count(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
	};

	int result = pool->end_fd < 0 || pool->wake_fd < 0 ? -errno : add_worker(pool);

	if (result < 0)
		workers_stop(pool);
	else
		*ret = pool;
	return result;
}

/* Returns how long to sleep. While the kernel is quiet and a worker listens, that is for good. */
static int tick(struct worker_pool *pool, unsigned *taken)
{
	unsigned before = *taken;

	*taken = pool->taken;
	if (*taken != before)
		return TICK_MS;
	pool->monitor_sleeps = true;
	if (pool->listening && pool->taken == before)
		return -1;
	pool->monitor_sleeps = false;
	if (!pool->listening)
		add_worker(pool);
	return TICK_MS;
}

int workers_monitor(struct worker_pool *pool, int stop_fd)
{
	enum {
		STOP,
		END,
		WAKE
	};
	struct pollfd fds[] = {
		[STOP] = { .fd = stop_fd, .events = POLLIN },
		[END] = { .fd = pool->end_fd, .events = POLLIN },
		[WAKE] = { .fd = pool->wake_fd, .events = POLLIN },

	};

	eventfd_t wakes;
	unsigned taken = 0;

	for (int timeout = TICK_MS; !fds[STOP].revents && !fds[END].revents;) {
		int ready = poll(fds, LENGTH(fds), timeout);

		if (fds[WAKE].revents)
			eventfd_read(pool->wake_fd, &wakes);

		timeout = ready == 0 ? tick(pool, &taken) : TICK_MS;
	}
	return pool->error;
}

void workers_stop(struct worker_pool *pool)
{
	end(pool);
	for (size_t i = 0; i < pool->worker_count; i++)
		pthread_join(pool->workers[i], NULL);
	fd_close_scope(&pool->end_fd);
	fd_close_scope(&pool->wake_fd);
	free(pool);
}
