#include "store/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/input_limits.h"
#include "output/unnamed.h"
#include "proc/launch.h"

/* Always the same, so that the next write removes one that a kill has left. */
#define TEMPORARY ".rbperf-new"

/* Without the right to, the file stays the agent's, which is no reason to lose it. */
static void give_away(int fd, uid_t user, gid_t group)
{
	if (fchown(fd, user, group))
		rbp_debug("cannot change a file's owner: %m");
}

int rbp_disk_open_directory(const char *path, bool shared)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%s/", path);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	uid_t user;
	gid_t group;

	if (fd >= 0 || errno != ENOENT)
		return fd >= 0 ? fd : -errno;
	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		/* A spool's parents let anyone pass, since a user's own profiles may later be put beside it. */
		bool is_passage = !shared && slash[strspn(slash, "/")];

		*slash = 0;
		if (mkdir(copy, is_passage ? 0711 : 0700) == 0) {
			RBP_CLEANUP(rbp_close) int made = open(copy, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

			if (shared && rbp_invoking_user(&user, &group))
				give_away(made, user, group);
		} else if (errno != EEXIST) {
			return -errno;
		}
		*slash = '/';
	}
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 ? fd : -errno;
}

bool rbp_disk_is(int fd, const char *path)
{
	struct stat held, named;

	return fd >= 0 && fstat(fd, &held) == 0 && stat(path, &named) == 0 && rbp_is_same_file(&held, &named);
}

bool rbp_disk_is_full(int code)
{
	return code == -ENOSPC || code == -EDQUOT;
}

/* `fd` may be the -1 of a failed open. */
static int fill(int directory, int fd, const struct rbp_bytes *bytes, bool durable)
{
	struct stat status;

	if (fd < 0)
		return -errno;
	for (size_t done = 0; done < bytes->size;) {
		ssize_t written = write(fd, bytes->data + done, bytes->size - done);

		if (written < 0)
			return -errno;
		done += written;
	}
	if (durable && fstat(directory, &status) == 0 && status.st_uid && status.st_uid != geteuid())
		give_away(fd, status.st_uid, status.st_gid);
	return durable && fsync(fd) ? -errno : 0;
}

int rbp_disk_write(int directory, const char *name, const struct rbp_bytes *bytes, bool durable)
{
	unlinkat(directory, TEMPORARY, 0);

	RBP_CLEANUP(rbp_close) int fd = rbp_unnamed_create(directory);
	int ret = fill(directory, fd, bytes, durable);

	if (!ret && rbp_unnamed_link(fd, directory, name))
		ret = -errno;
	if (ret == -EEXIST) {
		/* Only a rename can replace a file. */
		ret = rbp_unnamed_link(fd, directory, TEMPORARY) ? -errno : 0;
	} else if (ret == -EOPNOTSUPP || ret == -EPERM) {
		/* Linking a file that was given away takes a capability. */
		rbp_close(&fd);
		fd = rbp_named_create(directory, TEMPORARY);
		ret = fill(directory, fd, bytes, durable);
	} else {
		return ret;
	}
	if (!ret && renameat(directory, TEMPORARY, directory, name))
		ret = -errno;
	if (ret)
		unlinkat(directory, TEMPORARY, 0);
	return ret;
}

int rbp_disk_read(int directory, const char *name, struct rbp_bytes *bytes)
{
	RBP_CLEANUP(rbp_close) int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : rbp_read_all(fd, RBP_INPUT_MAX_BYTES, bytes);
}

int rbp_disk_list(int directory, void (*visit)(void *context, const char *name, const struct stat *status),
		  void *context)
{
	struct dirent **entries;
	struct stat status;
	int count = scandirat(directory, ".", &entries, NULL, alphasort);

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		if (fstatat(directory, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode))
			visit(context, entries[i]->d_name, &status);
		free(entries[i]);
	}
	free(entries);
	return 0;
}
