#include "mount-helper/sandbox/init/tether.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct control {
	alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int) * START_FD_COUNT)];
};

int tether_send(int tether, const struct note *note)
{
	int body[] = { (int)note->kind, note->value };
	struct iovec part = { body, sizeof(body) };
	struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };
	struct control control = { 0 };
	size_t size = sizeof(int) * note->fd_count;

	if (size > 0) {
		struct cmsghdr header = { .cmsg_len = CMSG_LEN(size),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS };

		memcpy(control.bytes, &header, sizeof(header));
		memcpy(control.bytes + CMSG_LEN(0), note->fds, size);
		packet.msg_control = control.bytes;
		packet.msg_controllen = CMSG_SPACE(size);
	}
	if (sendmsg(tether, &packet, MSG_NOSIGNAL) >= 0)
		return 0;
	/* Descriptors in flight count against the limit on open files, all of a user's together. */
	return errno == ETOOMANYREFS ? -EMFILE : -errno;
}

int tether_tell(int tether, enum note_kind kind, int value)
{
	return tether_send(tether, &(struct note){ .kind = kind, .value = value });
}

int tether_receive(int tether, int flags, struct note *ret)
{
	int body[2];
	struct control control;
	struct iovec part = { body, sizeof(body) };
	struct msghdr packet = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = control.bytes,
				 .msg_controllen = sizeof(control.bytes) };
	ssize_t size = recvmsg(tether, &packet, flags | MSG_CMSG_CLOEXEC);

	/* A peer that left with mail unread resets the socket, ahead of its own last words. */
	if (size < 0 && errno == ECONNRESET)
		size = recvmsg(tether, &packet, flags | MSG_CMSG_CLOEXEC);
	if (size != sizeof(body))
		return size < 0 ? -errno : -EPIPE;

	const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);

	*ret = (struct note){ .kind = (enum note_kind)body[0], .value = body[1] };
	if (header) {
		ret->fd_count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(ret->fds, control.bytes + CMSG_LEN(0), sizeof(int) * ret->fd_count);
	}
	return 0;
}

void note_close(const struct note *note)
{
	for (size_t i = 0; i < note->fd_count; i++)
		close(note->fds[i]);
}
