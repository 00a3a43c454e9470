#include "mount-helper/sandbox/bubblewrap.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "fs/fd.h"
#include "mount-helper/sandbox/child.h"
#include "mount-helper/sandbox/init/tether.h"
#include "mount-helper/sandbox/memfile.h"
#include "mount-helper/sandbox/remedy.h"
#include "policy/base/scope.h"
#include "policy/base/text.h"

#define INIT_PATH SANDBOX_CORNER "/hedgefs-init"

/* The descriptors that follow the tether, as bubblewrap's options spell them. */
#define OPTIONS_FD "4"
#define IMAGE_FD "5"

#define ISOLATION                                                                                  \
	"--unshare-user", "--disable-userns", "--unshare-pid", "--unshare-ipc", "--cap-drop",      \
		"ALL", "--die-with-parent", "--as-pid-1"

static const unsigned char init_image[] = {
#include "mount-helper/sandbox/init_image.inc"
};

int bubblewrap_find(const struct reach *reach, char **ret, struct problem *problem)
{
	int result = reach_find_program(reach, "bwrap", ret);

	if (result == -EPERM)
		return problem_set(problem, result,
				   "the only bwrap in PATH lies where a sandboxed command can "
				   "write; install the package bubblewrap");
	if (result < 0)
		return problem_set(problem, result,
				   "bubblewrap (bwrap) is not in PATH; install the package "
				   "bubblewrap, version 0.8 or later");
	return 0;
}

static void add_fenced(struct words *words, const char *view, const char *path)
{
	auto_free char *source = text_format("%s%s", view, path);

	if (source)
		WORDS_ADD(words, "--bind", source, path);
	else
		words->error = -ENOMEM;
}

static void add_place(struct words *words, const struct place *place, const char *view)
{
	switch (place->kind) {
	case PLACE_PROC:
		WORDS_ADD(words, "--proc", place->path);
		/* Root owns /proc/sys and its like, and needs no capability to write there. */
		if (geteuid() == 0)
			WORDS_ADD(words, "--remount-ro", place->path);
		break;
	case PLACE_DEV:
		WORDS_ADD(words, "--dev", place->path);
		break;
	case PLACE_FENCED:
		add_fenced(words, view, place->path);
		break;
	case PLACE_HOME:
		/* A stand-in: bubblewrap follows links, so it must not work in the private home. */
		WORDS_ADD(words, "--dir", place->path);
		break;
	case PLACE_NATIVE:
		WORDS_ADD(words, "--ro-bind", place->path, place->path);
		break;
	case PLACE_LINK:
		WORDS_ADD(words, "--symlink", place->target, place->path);
		break;
	case PLACE_SCRATCH:
		WORDS_ADD(words, "--perms", "1777", "--tmpfs", place->path);
		break;
	}
}

static int write_options(const struct bubblewrap_plan *plan)
{
	struct words words = { 0 };

	WORDS_ADD(&words, ISOLATION, "--chdir", "/dev");
	if (!plan->network)
		words_add(&words, "--unshare-net");
	for (size_t i = 0; i < plan->places->count; i++)
		add_place(&words, &plan->places->items[i], plan->view);
	WORDS_ADD(&words, "--bind", plan->home_dir, SANDBOX_SPARE_HOME);
	WORDS_ADD(&words, "--perms", "0500", "--file", IMAGE_FD, INIT_PATH);
	/* A write beside the exposed paths must fail, rather than vanish with the sandbox. */
	if (!places_find(plan->places, "/"))
		WORDS_ADD(&words, "--remount-ro", "/");
	return words_finish(&words);
}

/* With no environment: LD_LIBRARY_PATH and its like may name folders of the workspace. */
static int spawn(const struct bubblewrap_plan *plan, int tether, int complaints, pid_t *ret)
{
	auto_fd int options = write_options(plan);
	auto_fd int image = memfile_of(init_image, sizeof(init_image));
	const struct child_plan child = {
		.arguments = (const char *const[]){ plan->program, "--args", OPTIONS_FD, INIT_PATH,
						    NULL },
		.environment = (char *const[]){ NULL },
		.fds = { complaints, complaints, complaints, [TETHER_FD] = tether, options, image },
		.fd_count = CHILD_MAX_FDS,
	};

	if (options < 0 || image < 0)
		return options < 0 ? options : image;
	return child_spawn(&child, ret);
}

static int cannot_start(const char *program, int error, struct problem *problem)
{
	return problem_set(problem, error, "cannot start %s: %s", program, strerror(-error));
}

int bubblewrap_start(const struct bubblewrap_plan *plan, struct bubblewrap *ret,
		     struct problem *problem)
{
	int ends[2] = { -1, -1 };
	int result = fd_result(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	auto_fd int ours = ends[0];
	auto_fd int theirs = ends[1];
	auto_fd int complaints = memfile_new();
	pid_t pid = 0;

	if (result == 0)
		result = complaints < 0 ? complaints : spawn(plan, theirs, complaints, &pid);
	if (result < 0)
		return cannot_start(plan->program, result, problem);
	*ret = (struct bubblewrap){ pid, take_fd(&ours), take_fd(&complaints) };
	return 0;
}

int bubblewrap_blame(const struct bubblewrap *bubblewrap, struct problem *problem)
{
	char said[1024] = "";

	if (pread(bubblewrap->complaints, said, sizeof(said) - 1, 0) <= 0)
		return problem_set(problem, -ECHILD, "the sandbox was ended from outside");
	said[strcspn(said, "\n")] = '\0';
	if (strstr(said, "Unknown option"))
		return problem_set(problem, -ENOTSUP,
				   "bubblewrap is too old (%s); install version 0.8 or later",
				   said);
	return problem_set(problem, -ECHILD, "cannot set up the sandbox (%s); %s", said,
			   remedy_for_namespaces(said));
}

int bubblewrap_try(const char *program, struct problem *problem)
{
	auto_fd int complaints = memfile_new();
	const struct child_plan child = {
		.arguments = (const char *const[]){ program, ISOLATION, "--unshare-net",
						    "--ro-bind", "/", "/", "--proc", "/proc",
						    "--dev", "/dev", "/bin/sh", "-c", ":", NULL },
		.environment = (char *const[]){ NULL },
		.fds = { complaints, complaints, complaints },
		.fd_count = 3,
	};
	struct bubblewrap trial = { .complaints = complaints };
	int result = complaints < 0 ? complaints : child_spawn(&child, &trial.pid);

	if (result < 0)
		return cannot_start(program, result, problem);
	return child_wait(trial.pid) == 0 ? 0 : bubblewrap_blame(&trial, problem);
}

void bubblewrap_stop(struct bubblewrap *bubblewrap)
{
	if (bubblewrap->pid == 0)
		return;
	close(bubblewrap->tether);
	close(bubblewrap->complaints);
	(void)child_wait(bubblewrap->pid);
	bubblewrap->pid = 0;
}
