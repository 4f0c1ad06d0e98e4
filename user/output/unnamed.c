#include "output/unnamed.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

#define PRIVATE 0600

int rbp_unnamed_create(int directory)
{
	return openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE);
}

int rbp_unnamed_link(int fd, int directory, const char *name)
{
	return linkat(AT_FDCWD, rbp_fd_path(fd).text, directory, name, AT_SYMLINK_FOLLOW);
}

int rbp_named_create(int directory, const char *temporary)
{
	return openat(directory, temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, PRIVATE);
}
