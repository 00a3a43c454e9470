#include "mount-helper/sandbox/stdio/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "fs/fd.h"
#include "mount-helper/sandbox/stdio/deliver.h"
#include "policy/base/scope.h"

/* The longest line that a terminal edits. */
#define LINE 4096

/*
 * No event tells of a change of modes, or that a running job was brought to the foreground. Output
 * nearly always follows the first; for the rest we look, less and less often while nothing happens.
 */
#define FIRST_LOOK_MS 10
#define LAST_LOOK_MS 320

/* More than a terminal buffers; it ends the last reading should someone else still write. */
#define MAX_LAST_READS 64

struct keys {
	char bytes[LINE];
	size_t start, end;
};

struct terminal {
	int screen;   /* one of 0, 1 and 2 */
	int keyboard; /* -1 if the terminal cannot be read */
	int master, inner;
	unsigned device;
	bool is_input, is_output;
	bool claimed; /* the command has changed its modes */
	bool raw;     /* we have changed the user's */
	struct termios first_modes, saved_modes;
	struct keys pending; /* read, but not yet passed on */
	struct keys shown;   /* a line that the user's terminal has echoed already */
	int last_key;
	int look_ms;
};

static bool terminal_device(int fd, unsigned *ret)
{
	return isatty(fd) && ioctl(fd, TIOCGDEV, ret) == 0;
}

bool terminal_is(const struct terminal *terminal, int fd)
{
	unsigned device;

	return terminal_device(fd, &device) && device == terminal->device;
}

int terminal_inner(const struct terminal *terminal)
{
	return terminal->inner;
}

/* A terminal that does not control us has no background. */
static bool in_foreground(const struct terminal *terminal)
{
	pid_t group = tcgetpgrp(terminal->screen);

	return group < 0 || group == getpgrp();
}

void terminal_resize(const struct terminal *terminal)
{
	struct winsize size;

	if (ioctl(terminal->screen, TIOCGWINSZ, &size) == 0)
		(void)ioctl(terminal->master, TIOCSWINSZ, &size);
}

/* Opened anew where that is allowed, so as not to block when another reader was quicker. */
static int open_keyboard(int fd)
{
	int own = open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void find_ends(struct terminal *terminal)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		int access = fcntl(fd, F_GETFL) & O_ACCMODE;

		if (!terminal_is(terminal, fd))
			continue;
		if (access != O_RDONLY || terminal->screen < 0)
			terminal->screen = fd;
		if (access != O_WRONLY && terminal->keyboard < 0)
			terminal->keyboard = open_keyboard(fd);
	}
	terminal->is_input = terminal_is(terminal, STDIN_FILENO);
	terminal->is_output = terminal_is(terminal, STDOUT_FILENO);
}

/* In the background the modes are those of someone else's line editor, so the defaults stay. */
static int open_pair(struct terminal *terminal, int dev)
{
	struct termios modes;

	terminal->master = openat(dev, "pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (terminal->master < 0 || unlockpt(terminal->master) < 0)
		return -errno;
	terminal->inner = ioctl(terminal->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (terminal->inner < 0)
		return -errno;
	if (in_foreground(terminal) && tcgetattr(terminal->screen, &modes) == 0)
		(void)tcsetattr(terminal->master, TCSANOW, &modes);
	terminal_resize(terminal);
	return fd_result(tcgetattr(terminal->master, &terminal->first_modes));
}

int terminal_open(int dev, struct terminal **ret)
{
	unsigned device;

	*ret = NULL;
	if (!terminal_device(STDIN_FILENO, &device) && !terminal_device(STDOUT_FILENO, &device) &&
	    !terminal_device(STDERR_FILENO, &device))
		return 0;

	struct terminal *terminal = calloc(1, sizeof(*terminal));

	if (!terminal)
		return -ENOMEM;
	terminal->screen = terminal->keyboard = terminal->master = terminal->inner = -1;
	terminal->last_key = -1;
	terminal->device = device;
	terminal->look_ms = FIRST_LOOK_MS;
	find_ends(terminal);

	int result = open_pair(terminal, dev);

	if (result < 0)
		terminal_close(terminal);
	else
		*ret = terminal;
	return result;
}

static bool same_modes(const struct termios *a, const struct termios *b)
{
	return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
	       memcmp(a->c_cc, b->c_cc, sizeof(a->c_cc)) == 0;
}

static void follow_modes(struct terminal *terminal)
{
	struct termios modes;

	if (!terminal->claimed && tcgetattr(terminal->master, &modes) == 0)
		terminal->claimed = !same_modes(&modes, &terminal->first_modes);
	if (!terminal->claimed || terminal->raw || terminal->keyboard < 0 ||
	    !in_foreground(terminal) || tcgetattr(terminal->screen, &terminal->saved_modes) < 0)
		return;
	modes = terminal->saved_modes;
	cfmakeraw(&modes);
	/* The rest of a pipeline still writes plain newlines. */
	if (!terminal->is_output)
		modes.c_oflag = terminal->saved_modes.c_oflag;
	terminal->raw = tcsetattr(terminal->screen, TCSANOW, &modes) == 0;
}

static bool edits_lines(int fd)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && (modes.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO);
}

/* In a pipeline, keys belong to the pager or password prompt that has changed the user's modes. */
static bool may_read(const struct terminal *terminal)
{
	if (terminal->keyboard < 0 || !in_foreground(terminal))
		return false;
	return terminal->raw ||
	       (terminal->is_input && (terminal->is_output || edits_lines(terminal->screen)));
}

static bool adds_returns(int fd)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && (modes.c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR);
}

/* Whether this byte of output is the inner terminal's echo of what was shown already. */
static bool is_second_echo(struct keys *shown, char byte)
{
	if (shown->start == shown->end)
		return false;
	if (byte == '\r' && shown->bytes[shown->start] == '\n')
		return true;
	if (byte == shown->bytes[shown->start++])
		return true;
	shown->start = shown->end;
	return false;
}

static bool show_output(struct terminal *terminal)
{
	char bytes[LINE];
	ssize_t got = read(terminal->master, bytes, sizeof(bytes));
	size_t kept = 0;

	if (got <= 0)
		return false;

	bool doubled = adds_returns(terminal->screen);

	for (ssize_t i = 0; i < got; i++)
		if (!is_second_echo(&terminal->shown, bytes[i]) &&
		    !(doubled && bytes[i] == '\r' && i + 1 < got && bytes[i + 1] == '\n'))
			bytes[kept++] = bytes[i];
	(void)deliver(terminal->screen, bytes, kept);
	return true;
}

static void expect_echo(struct keys *shown, const char *line, size_t length)
{
	memmove(shown->bytes, shown->bytes + shown->start, shown->end - shown->start);
	shown->end -= shown->start;
	shown->start = 0;
	if (length <= sizeof(shown->bytes) - shown->end) {
		memcpy(shown->bytes + shown->end, line, length);
		shown->end += length;
	}
}

static void read_keys(struct terminal *terminal, short events)
{
	struct keys *keys = &terminal->pending;
	ssize_t got = read(terminal->keyboard, keys->bytes, sizeof(keys->bytes) - 1);

	if (got < 0 && !(events & (POLLHUP | POLLERR)))
		return;
	if (got <= 0 && (events & (POLLHUP | POLLERR)))
		close(take_fd(&terminal->keyboard));
	keys->start = 0;
	keys->end = got > 0 ? (size_t)got : 0;
	terminal->last_key = terminal->raw && got > 0 ? (unsigned char)keys->bytes[got - 1] : -1;
	if (terminal->raw || (got > 0 && !edits_lines(terminal->screen)))
		return;
	if (edits_lines(terminal->master))
		expect_echo(&terminal->shown, keys->bytes, keys->end);
	/* A line without a newline was ended by Ctrl-D. */
	if (got <= 0 || keys->bytes[got - 1] != '\n')
		keys->bytes[keys->end++] = (char)terminal->first_modes.c_cc[VEOF];
}

static void pass_keys(struct terminal *terminal)
{
	struct keys *keys = &terminal->pending;
	ssize_t written =
		write(terminal->master, keys->bytes + keys->start, keys->end - keys->start);

	if (written >= 0)
		keys->start += (size_t)written;
	else if (errno != EAGAIN)
		keys->start = keys->end;
}

int terminal_prepare(struct terminal *terminal, struct pollfd fds[TERMINAL_POLL_COUNT])
{
	bool has_keys = terminal->pending.start < terminal->pending.end;

	follow_modes(terminal);
	fds[0] = (struct pollfd){ terminal->master, has_keys ? POLLIN | POLLOUT : POLLIN, 0 };
	fds[1] = (struct pollfd){ !has_keys && may_read(terminal) ? terminal->keyboard : -1, POLLIN,
				  0 };
	return terminal->raw || terminal->keyboard < 0 ? -1 : terminal->look_ms;
}

void terminal_serve(struct terminal *terminal, const struct pollfd fds[TERMINAL_POLL_COUNT])
{
	if (fds[0].revents || fds[1].revents)
		terminal->look_ms = FIRST_LOOK_MS;
	else if (terminal->look_ms < LAST_LOOK_MS)
		terminal->look_ms *= 2;
	/* Before a prompt shows, or the answer to it would be echoed. */
	follow_modes(terminal);
	if (fds[0].revents & POLLIN)
		(void)show_output(terminal);
	if (fds[1].revents && may_read(terminal))
		read_keys(terminal, fds[1].revents);
	if (terminal->pending.start < terminal->pending.end)
		pass_keys(terminal);
}

void terminal_release(struct terminal *terminal)
{
	for (int i = 0; i < MAX_LAST_READS && show_output(terminal); i++)
		continue;
	if (terminal->raw && in_foreground(terminal))
		(void)tcsetattr(terminal->screen, TCSADRAIN, &terminal->saved_modes);
	terminal->raw = false;
	terminal->last_key = -1;
}

bool terminal_typed(const struct terminal *terminal, int signal)
{
	const struct termios *modes = &terminal->saved_modes;

	return (signal == SIGINT || signal == SIGTSTP) && (modes->c_lflag & ISIG) &&
	       terminal->last_key == modes->c_cc[signal == SIGINT ? VINTR : VSUSP] &&
	       terminal->last_key != _POSIX_VDISABLE;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal)
		return;
	terminal_release(terminal);
	fd_close_scope(&terminal->keyboard);
	fd_close_scope(&terminal->master);
	fd_close_scope(&terminal->inner);
	free(terminal);
}
