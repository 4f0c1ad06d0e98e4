#include "output/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "output/unnamed.h"

int rbp_output_failure(const struct rbp_output *output, struct rbp_error *err)
{
	int code = errno ? errno : EIO;
	const char *fix = "pass -o with a file in a directory that exists and that you can write to";

	if (code == ENOSPC || code == EDQUOT)
		fix = "free some space, or pass -o with a file on another disk";
	return rbp_fail(err, -code, fix, "cannot write %s: %s", output->path, strerror(code));
}

static void choose_temporary_name(struct rbp_output *output)
{
	output->temporary = rbp_format(".rbperf-%d-%llx", getpid(), (unsigned long long)rbp_now_ns());
}

static int open_unnamed(struct rbp_output *output, const char *path)
{
	RBP_CLEANUP(rbp_free) char *directory = rbp_format("%s", path);

	if (!*path || rbp_ends_with(path, "/")) {
		errno = ENOENT;
		return -1;
	}
	output->name = rbp_format("%s", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
	output->directory = open(dirname(directory), O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (output->directory < 0)
		return -1;

	int fd = rbp_unnamed_create(output->directory);
	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	choose_temporary_name(output);
	return rbp_named_create(output->directory, output->temporary);
}

int rbp_output_descriptor(const char *path)
{
	uint64_t fd;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	bool numbered = rbp_starts_with(path, "/dev/fd/") || rbp_starts_with(path, "/proc/self/fd/");

	return numbered && !rbp_integer_parse(strrchr(path, '/') + 1, 0, INT_MAX, &fd) ? (int)fd : -1;
}

int rbp_output_create(struct rbp_output *output, const char *path, struct rbp_error *err)
{
	int fd = open_unnamed(output, path);

	output->path = path;
	output->previous = RBP_PREVIOUS_NONE;
	output->stream = fd < 0 ? NULL : fdopen(fd, "w");
	return output->stream ? 0 : rbp_output_failure(output, err);
}

int rbp_output_open(struct rbp_output *output, const char *path, struct rbp_error *err)
{
	struct stat old;
	int fd = rbp_output_descriptor(path);
	bool exists = fd >= 0 || stat(path, &old) == 0;

	output->path = path;
	if (!exists && errno != ENOENT)
		return rbp_output_failure(output, err);
	if (fd >= 0) {
		fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	} else if (exists && !S_ISREG(old.st_mode)) {
		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else {
		/* A symbolic link stays, and the file it names is replaced. */
		char resolved[PATH_MAX];

		fd = open_unnamed(output, realpath(path, resolved) ? resolved : path);
	}
	output->stream = fd < 0 ? NULL : fdopen(fd, "w");
	return output->stream ? 0 : rbp_output_failure(output, err);
}

/* Gives the old file its suffix: by a second link where the file system has those, so that its name is never missing.
 */
static int keep_previous(const struct rbp_output *output)
{
	RBP_CLEANUP(rbp_free) char *old = rbp_format("%s" RBP_OLD_SUFFIX, output->name);
	RBP_CLEANUP(rbp_free) char *second = rbp_format("%s" RBP_OLD_SUFFIX, output->temporary);
	int directory = output->directory;
	struct stat status;

	if (fstatat(directory, output->name, &status, 0) || !status.st_size)
		return 0;
	if (linkat(directory, output->name, directory, second, 0))
		return renameat(directory, output->name, directory, old);
	int ret = renameat(directory, second, directory, old), code = errno;

	unlinkat(directory, second, 0);
	errno = code;
	return ret;
}

/* Fails if the name is taken. It takes two ways, since NFS has no RENAME_NOREPLACE and FAT has no links. */
static int take_free_name(struct rbp_output *output, struct rbp_error *err)
{
	int directory = output->directory;

	if (linkat(directory, output->temporary, directory, output->name, 0) == 0)
		unlinkat(directory, output->temporary, 0);
	else if (renameat2(directory, output->temporary, directory, output->name, RENAME_NOREPLACE))
		return rbp_output_failure(output, err);
	rbp_free(&output->temporary);
	return 0;
}

int rbp_output_link(struct rbp_output *output, struct rbp_error *err)
{
	if (!output->temporary) {
		choose_temporary_name(output);
		if (rbp_unnamed_link(fileno(output->stream), output->directory, output->temporary))
			return rbp_output_failure(output, err);
	}
	if (output->previous == RBP_PREVIOUS_NONE)
		return take_free_name(output, err);
	/* It fails when the path is a mount point. */
	if ((output->previous == RBP_PREVIOUS_KEPT && keep_previous(output)) ||
	    renameat(output->directory, output->temporary, output->directory, output->name))
		return rbp_fail(err, -errno, "pass -o with another file", "cannot replace %s: %m", output->path);
	rbp_free(&output->temporary);
	return 0;
}

int rbp_output_commit(struct rbp_output *output, struct rbp_error *err)
{
	if (fflush(output->stream) || ferror(output->stream))
		return rbp_output_failure(output, err);
	if (output->directory < 0)
		return 0;
	return fsync(fileno(output->stream)) ? rbp_output_failure(output, err) : rbp_output_link(output, err);
}

void rbp_output_close(struct rbp_output *output)
{
	rbp_fclose(&output->stream);
	if (output->temporary)
		unlinkat(output->directory, output->temporary, 0);
	rbp_free(&output->temporary);
	rbp_free(&output->name);
	rbp_close(&output->directory);
}
