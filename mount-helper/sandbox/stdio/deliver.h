/* Writing to a descriptor that others share, and may have made non-blocking. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* Writes all of it. */
static inline int deliver(int fd, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, bytes + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			(void)poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}
