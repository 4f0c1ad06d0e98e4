#include "store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/threads.h"
#include "base/vec.h"
#include "store/disk.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static RBP_VEC(int) locks;

/* Returns a new descriptor. Duplicates share a lock, which lasts until the last of them is closed. */
static int lock(int directory, const char *path)
{
	RBP_LOCK(&mutex);

	RBP_VEC_EACH(held, &locks)
		if (rbp_disk_is(*held, path))
			directory = *held;
	if (flock(directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return -EBUSY;
	int fd = fcntl(directory, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	RBP_VEC_PUSH(&locks, fd);
	return fd;
}

int rbp_directory_lock(int *fd, const char *path, bool shared)
{
	if (rbp_disk_is(*fd, path))
		return 0;
	rbp_directory_unlock(fd);

	RBP_CLEANUP(rbp_close) int directory = rbp_disk_open_directory(path, shared);
	int ret = directory < 0 ? directory : lock(directory, path);

	if (ret < 0)
		return ret;
	*fd = ret;
	return 1;
}

void rbp_directory_unlock(int *fd)
{
	RBP_LOCK(&mutex);

	for (size_t i = 0; i < locks.count; i++)
		if (locks.items[i] == *fd)
			locks.items[i] = locks.items[--locks.count];
	rbp_close(fd);
}
