/* Assertions on system calls and files. A failure names the caller's line. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

struct place {
	const char *file;
	int line;
};

#define HERE ((struct place){ __FILE__, __LINE__ })

/* Like fail_msg(), but the compiler and the analyser know that it does not return. */
#define fail_now(...) check_fail(HERE, __VA_ARGS__)
__attribute__((format(printf, 2, 3), noreturn)) void check_fail(struct place place,
								const char *format, ...);

/* The call must not return a negative value. Gives its result: `int fd = must(open(...))`. */
#define must(call) check_succeeded(HERE, #call, (call))
int check_succeeded(struct place place, const char *call, long result);

/* The call must return -1 and set errno to `error`. */
#define assert_errno(call, error) check_failed(HERE, #call, (call), (error))
void check_failed(struct place place, const char *call, long result, int error);

/* Creates or replaces the content of a file, and makes its missing parents. */
#define put_file(path, text) check_put(HERE, (path), (text))
void check_put(struct place place, const char *path, const char *text);

/* Opens for writing with `flags` added (mode 0644), writes and closes. 0, or -1 with errno. */
int write_file(const char *path, int flags, const char *text);

/* The allocated content with a NUL added, or NULL with errno. */
char *read_file(const char *path);
char *read_all(int fd, size_t *ret_size); /* from the current offset; `ret_size` may be NULL */

bool file_is(const char *path, const char *text);
bool file_has(const char *path, const char *part);
bool exists(const char *path); /* a dangling link exists */

#define assert_file(path, text) check_file(HERE, (path), (text))
void check_file(struct place place, const char *path, const char *text);

#define assert_absent(path) check_absent(HERE, (path))
void check_absent(struct place place, const char *path);

/* `names` is the directory's sorted entries, each followed by a space: "a b ". */
#define assert_listing(path, names) check_listing(HERE, (path), (names))
void check_listing(struct place place, const char *path, const char *names);
char *listing(const char *path); /* allocated, or NULL with errno */

/* Generous, for a loaded machine: only a failing test waits this long. */
enum {
	PATIENCE_MS = 60000
};

/* Evaluates the condition every few milliseconds, and fails if it is not true in time. */
#define wait_until(condition)                                                                      \
	for (int64_t deadline_ = clock_ms() + PATIENCE_MS; !(condition);)                          \
	check_patience(HERE, #condition, deadline_)
void check_patience(struct place place, const char *condition, int64_t deadline);

int64_t clock_ms(void);
void pause_briefly(void);
