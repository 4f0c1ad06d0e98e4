#include "proc/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Takes the result of an O_PATH open, which has no effect on a device or a FIFO, and closes it. */
static int reopen_regular(int opened)
{
	RBP_CLEANUP(rbp_close) int handle = opened;
	struct stat status;

	if (handle < 0 || fstat(handle, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;
	int fd = open(rbp_fd_path(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int rbp_open_regular(int directory, const char *path)
{
	return reopen_regular(openat(directory, path, O_PATH | O_CLOEXEC));
}

int rbp_process_open_root(const struct rbp_process *process)
{
	RBP_CLEANUP(rbp_close) int directory = rbp_process_live_directory(process);
	int root = openat(directory, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root < 0 ? -errno : root;
}

int rbp_open_in_root(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return root < 0 ? root : reopen_regular((int)syscall(SYS_openat2, root, path, &how, sizeof(how)));
}

int rbp_process_open_path(const struct rbp_process *process, const char *path)
{
	RBP_CLEANUP(rbp_close) int root = rbp_process_open_root(process);

	return rbp_open_in_root(root, path);
}
