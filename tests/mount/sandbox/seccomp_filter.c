/*
 * The seccomp filter, met by this program itself under `hedgefs run`. Each call has arguments that
 * the kernel would refuse, so none has an effect, and the errno tells who refused it.
 */
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/mount/harness/harness.h"

#define UPPER_HALF (1ULL << 32)

struct probe {
	const char *name;
	long call;
	unsigned long long first, second;
	int offline, online; /* the errno without and with --net */
};

static const struct probe probes[] = {
	{ "TIOCSTI", SYS_ioctl, UINT_MAX, TIOCSTI, EPERM, EPERM },
	{ "TIOCSTI with high bits", SYS_ioctl, UINT_MAX, TIOCSTI | UPPER_HALF, EPERM, EPERM },
	{ "TIOCLINUX", SYS_ioctl, UINT_MAX, TIOCLINUX, EPERM, EPERM },
	{ "an ordinary ioctl", SYS_ioctl, UINT_MAX, TIOCGWINSZ, EBADF, EBADF },
	{ "keyctl", SYS_keyctl, UINT_MAX, 0, ENOSYS, ENOSYS },
	{ "add_key", SYS_add_key, 0, 0, ENOSYS, ENOSYS },
	{ "request_key", SYS_request_key, 0, 0, ENOSYS, ENOSYS },
	{ "io_uring_setup", SYS_io_uring_setup, 0, 0, ENOSYS, ENOSYS },
	{ "syslog", SYS_syslog, UINT_MAX, 0, ENOSYS, ENOSYS },
	{ "vsock", SYS_socket, AF_VSOCK, UINT_MAX, EPERM, EINVAL },
	{ "an ordinary socket", SYS_socket, AF_UNIX, UINT_MAX, EINVAL, EINVAL },
#ifdef __x86_64__
	{ "TIOCSTI by x32", __X32_SYSCALL_BIT | 514, UINT_MAX, TIOCSTI, EPERM, EPERM },
#endif
};

static int run_probes(bool online)
{
	int failures = 0;

	for (size_t i = 0; i < LENGTH(probes); i++) {
		const struct probe *probe = &probes[i];
		long result =
			syscall(probe->call, (long)probe->first, (long)probe->second, 0L, 0L, 0L);

		if (result != -1 || errno != (online ? probe->online : probe->offline))
			failures += printf("%s: %s\n", probe->name, strerror(errno)) > 0;
	}
	return failures;
}

/* Gives the errno of an ioctl made through the architecture's 32-bit entry. */
static int ioctl_by_32_bits(int request)
{
#ifdef __x86_64__
	int result = 54; /* ioctl */

	__asm__ volatile("int $0x80"
			 : "+a"(result)
			 : "b"(-1), "c"(request), "d"(0)
			 : "r8", "r9", "r10", "r11", "memory");
	return -result;
#else
	return ioctl(-1, (unsigned long)request, NULL) < 0 ? errno : 0;
#endif
}

static void copy_self(void)
{
	auto_free char *self = realpath("/proc/self/exe", NULL);

	assert_non_null(self);
	must(setenv("SELF", self, 1));
	must_sh("cp \"$SELF\" w/probe");
}

static void the_ways_out_are_refused_and_ordinary_calls_are_not(void **state)
{
	(void)state;
	copy_self();
	must_sh("hedgefs run -C w ./probe offline");
	must_sh("hedgefs run -C w --net ./probe online");
	assert_sh("! w/probe offline", 0, "TIOCSTI: Bad file descriptor");
}

/* A kernel without that entry kills the caller, outside as inside. */
static void the_32_bit_entry_works_and_is_filtered(void **state)
{
	(void)state;
	copy_self();

	int outside = sh("w/probe 32-ordinary", NULL);

	assert_int_equal(sh("hedgefs run -C w ./probe 32-ordinary", NULL), outside);
	assert_int_equal(sh("hedgefs run -C w ./probe 32-inject", NULL),
			 outside == EBADF ? EPERM : outside);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		fixture_test(the_ways_out_are_refused_and_ordinary_calls_are_not),
		fixture_test(the_32_bit_entry_works_and_is_filtered),
	};

	if (argc < 2)
		return cmocka_run_group_tests(tests, NULL, NULL);
	if (strncmp(argv[1], "32", 2) == 0)
		return ioctl_by_32_bits(strcmp(argv[1], "32-inject") == 0 ? TIOCSTI : TIOCGWINSZ);
	return run_probes(strcmp(argv[1], "online") == 0);
}
