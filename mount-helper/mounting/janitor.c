#include "mount-helper/mounting/janitor.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "fs/fd.h"
#include "mount-helper/base/process.h"
#include "mount-helper/mounting/fusemount.h"

static _Noreturn void stand_by(int fd, const char *mount_point, dev_t device, bool remove)
{
	struct problem unheard;
	char dismissal;

	if (chdir("/") < 0 || TEMP_FAILURE_RETRY(read(fd, &dismissal, 1)) == 1)
		_exit(0);
	if (fusemount_device(mount_point) == device)
		(void)fusemount_detach(mount_point, DETACH_LAZILY, &unheard);
	if (remove)
		(void)rmdir(mount_point);
	_exit(0);
}

int janitor_start(const char *mount_point, dev_t device, bool remove_mount_point,
		  struct janitor *ret)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];
	pid_t pid = process_fork("hedgefs-janitor", &theirs, 1);

	if (pid < 0)
		return pid;
	if (pid == 0)
		stand_by(theirs, mount_point, device, remove_mount_point);
	*ret = (struct janitor){ pid, take_fd(&ours) };
	return 0;
}

void janitor_dismiss(struct janitor *janitor)
{
	if (janitor->pid == 0 || janitor->fd < 0)
		return;
	(void)send(janitor->fd, "", 1, MSG_NOSIGNAL);
	close(take_fd(&janitor->fd));
}

void janitor_reap(struct janitor *janitor)
{
	janitor_dismiss(janitor);
	if (janitor->pid != 0)
		(void)TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
	janitor->pid = 0;
}
