#include "store/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/threads.h"
#include "base/vec.h"
#include "store/disk.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static RBP_VEC(int) claims;

/* Returns a new descriptor. Duplicates share a lock, which lasts until the last of them is closed. */
static int lock(int directory, const char *path)
{
	RBP_LOCK(&mutex);

	RBP_VEC_EACH(claim, &claims)
		if (rbp_disk_is(*claim, path))
			directory = *claim;
	if (flock(directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return -EBUSY;
	int fd = fcntl(directory, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	RBP_VEC_PUSH(&claims, fd);
	return fd;
}

int rbp_claim_take(int *fd, const char *path, bool shared)
{
	if (rbp_disk_is(*fd, path))
		return 0;
	rbp_claim_release(fd);

	RBP_CLEANUP(rbp_close) int directory = rbp_disk_open_directory(path, shared);
	int ret = directory < 0 ? directory : lock(directory, path);

	if (ret < 0)
		return ret;
	*fd = ret;
	return 1;
}

void rbp_claim_release(int *fd)
{
	RBP_LOCK(&mutex);

	for (size_t i = 0; i < claims.count; i++)
		if (claims.items[i] == *fd)
			claims.items[i] = claims.items[--claims.count];
	rbp_close(fd);
}
