#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"

int rbp_read_all(int fd, size_t limit, struct rbp_bytes *out)
{
	RBP_CLEANUP(rbp_free) char *data = NULL;
	size_t size = 0, capacity = 0;

	for (;;) {
		if (size == capacity) {
			capacity = RBP_MIN(2 * capacity + 4096, limit + 1);
			data = rbp_realloc(data, capacity + 1, 1);
		}
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, data + size, capacity - size));
		if (got < 0)
			return errno > 0 ? -errno : -EIO;
		if (!got)
			break;
		size += got;
		if (size > limit)
			return -EFBIG;
	}
	data[size] = 0;
	*out = (struct rbp_bytes){ RBP_TAKE(data), size };
	return 0;
}

int rbp_file_read(const char *path, size_t limit, struct rbp_bytes *out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_close) int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return rbp_fail(err, -errno, errno == EACCES ? "rerun as its owner, or with sudo" : "check the path",
				"cannot open %s: %m", path);
	struct stat status;
	bool too_large = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size > limit;
	int ret = too_large ? -EFBIG : rbp_read_all(fd, limit, out);

	if (ret == -EFBIG)
		return rbp_fail(err, ret, "check that it is the file you meant", "%s is larger than the limit of %s",
				path, rbp_size_text(limit).text);
	return ret ? rbp_fail(err, ret, "pass a readable file", "cannot read %s: %s", path, strerror(-ret)) : 0;
}

bool rbp_is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct rbp_fd_path rbp_fd_path(int fd)
{
	struct rbp_fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}
