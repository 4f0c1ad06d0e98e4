#include "output/user_file.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "format/input.h"
#include "output/kinds.h"
#include "proc/launch.h"
#include "profile/parts.h"
#include "profile/statistics.h"

#define ANOTHER_FILE "pass -o with another file"
#define LEAST_ROOM_BYTES (16 << 10)
#define MAX_EMPTY_PROFILE_BYTES (64 << 10)

/* A symbolic link stays, so this is beside the file that it names. */
static char *old_name(const char *path)
{
	RBP_CLEANUP(rbp_free) char *real = realpath(path, NULL);
	struct stat status;

	return rbp_format("%s" RBP_OLD_SUFFIX, real && !lstat(path, &status) && S_ISLNK(status.st_mode) ? real : path);
}

static bool has_content(const char *path, struct stat *status)
{
	return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size;
}

/* NULL unless it is a pprof file. */
static struct rbp_profile *read_pprof(const char *path)
{
	struct rbp_profile *profile = NULL;
	struct rbp_error ignored;

	return rbp_file_is_of_format(path, "pprof") && !rbp_input_read(path, &profile, &ignored) ? profile : NULL;
}

static bool has_no_samples(const char *path, const struct stat *status)
{
	RBP_CLEANUP(rbp_profile_free)
	struct rbp_profile *profile = status->st_size <= MAX_EMPTY_PROFILE_BYTES ? read_pprof(path) : NULL;

	return profile && !profile->samples.count;
}

/* Another user's link or pipe could lead root to any file, or the profile to them. */
static bool is_strangers_link(const char *path)
{
	uid_t user = 0;
	gid_t group;
	struct stat status;

	rbp_invoking_user(&user, &group);
	if (lstat(path, &status) || !(S_ISLNK(status.st_mode) || S_ISFIFO(status.st_mode)))
		return false;
	return status.st_uid != 0 && status.st_uid != user && status.st_uid != geteuid();
}

static int check_previous(const char *path, const char *format, bool *keep, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *old = old_name(path);
	const char *what = strcmp(format, "diff") == 0 ? "text" : format;
	struct stat status;

	if (is_strangers_link(path))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE, "%s is a link or a pipe that belongs to another user",
				path);
	if (stat(path, &status) && errno == ENOENT && lstat(path, &status) == 0)
		return rbp_fail(err, -ENOENT, "pass -o with the file that it is meant to name",
				"%s is a link to nothing", path);
	if (stat(path, &status) == 0 && S_ISBLK(status.st_mode))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE, "%s is a disk, and would be overwritten", path);
	if (!has_content(path, &status))
		return 0;
	if (!rbp_file_is_of_format(path, format))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE ", or remove that one first",
				"%s would be overwritten, and is not in rbperf's %s format", path, what);
	/* An empty profile is not kept, or two failed recordings in a row would push out a good one. */
	*keep = !has_no_samples(path, &status);
	if (*keep && stat(old, &status) == 0 && status.st_size && !rbp_file_is_of_format(old, format))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE ", or move that one first",
				"%s would take the place of %s, which is not in rbperf's %s format", path, old, what);
	return 0;
}

/* Some file systems have no size. Root may use what is reserved. */
static bool is_on_full_disk(int fd)
{
	struct statvfs disk;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || fstatvfs(fd, &disk) || !disk.f_blocks)
		return false;
	return (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < LEAST_ROOM_BYTES;
}

static int check_room(const struct rbp_output *output, struct rbp_error *err)
{
	if (!is_on_full_disk(fileno(output->stream)))
		return 0;
	errno = ENOSPC;
	return rbp_output_failure(output, err);
}

static void give_to_user(const struct rbp_output *output)
{
	uid_t user;
	gid_t group;

	if (output->directory >= 0 && rbp_invoking_user(&user, &group) && fchown(fileno(output->stream), user, group))
		rbp_warn(NULL, "%s will belong to root: %m", output->path);
}

/* A file that replaces one of the same owner gets its group and mode, which that owner chose. */
static void inherit_mode(const struct rbp_output *output)
{
	int fd = fileno(output->stream);
	struct stat previous, own;

	if (output->directory >= 0 && !stat(output->path, &previous) && !fstat(fd, &own) &&
	    previous.st_uid == own.st_uid && !fchown(fd, -1, previous.st_gid))
		fchmod(fd, previous.st_mode & 0666);
}

int rbp_user_file_check_again(struct rbp_output *output, const char *format, struct rbp_error *err)
{
	bool keep = true;
	int ret = rbp_output_descriptor(output->path) < 0 ? check_previous(output->path, format, &keep, err) : 0;

	output->previous = keep ? RBP_PREVIOUS_KEPT : RBP_PREVIOUS_REPLACED;
	return ret;
}

int rbp_user_file_open(struct rbp_output *output, const char *path, const char *format, struct rbp_error *err)
{
	output->path = path;
	int ret = rbp_user_file_check_again(output, format, err);

	if (ret || (ret = rbp_output_open(output, path, err)) || (ret = check_room(output, err)))
		return ret;
	give_to_user(output);
	inherit_mode(output);
	return 0;
}

int rbp_user_file_create(struct rbp_output *output, const char *path, struct rbp_error *err)
{
	int ret = rbp_output_create(output, path, err);

	if (!ret)
		give_to_user(output);
	return ret;
}

static bool directory_has(char *directory, const struct stat *file)
{
	FTS *tree = rbp_allocated(fts_open((char *[]){ directory, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL));
	bool found = false;

	for (FTSENT *entry; !found && (entry = fts_read(tree));)
		found = entry->fts_info == FTS_F && rbp_ends_with(entry->fts_name, ".pb.gz") &&
			rbp_is_same_file(entry->fts_statp, file);
	fts_close(tree);
	return found;
}

static bool is_input(const struct stat *file, char *const *inputs, size_t count)
{
	struct stat input;

	for (size_t i = 0; S_ISREG(file->st_mode) && i < count; i++) {
		if (strcmp(inputs[i], "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input))
			continue;
		if (S_ISDIR(input.st_mode) ? directory_has(inputs[i], file) : rbp_is_same_file(&input, file))
			return true;
	}
	return false;
}

int rbp_user_file_check_inputs(const char *path, char *const *inputs, size_t count, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *old = old_name(path);
	int fd = rbp_output_descriptor(path);
	struct stat status;

	if (fd >= 0 ? fstat(fd, &status) : stat(path, &status))
		return 0;
	if (is_input(&status, inputs, count))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE, "%s is an input, and would be overwritten",
				fd == STDOUT_FILENO ? "standard output" : path);
	if (fd < 0 && stat(old, &status) == 0 && is_input(&status, inputs, count))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE, "%s is an input, and %s would take its place", old, path);
	return 0;
}

static bool is_recording(const struct rbp_profile *profile)
{
	return profile->samples.count && rbp_stat_find(profile, RBP_STAT_FORMAT) &&
	       !rbp_stat_find(profile, RBP_STAT_INPUTS) && !rbp_stat_find(profile, RBP_STAT_COPIES) &&
	       !rbp_stat_find(profile, RBP_STAT_FILTER);
}

int rbp_user_file_check_recording(const char *path, struct rbp_error *err)
{
	struct stat status;
	RBP_CLEANUP(rbp_profile_free)
	struct rbp_profile *profile =
		rbp_output_descriptor(path) < 0 && has_content(path, &status) ? read_pprof(path) : NULL;

	if (profile && is_recording(profile))
		return rbp_fail(err, -EEXIST, ANOTHER_FILE ", or remove that one first",
				"%s is a recording, and would be overwritten", path);
	return 0;
}

void rbp_user_file_note_copy(struct rbp_profile *profile)
{
	if (!is_recording(profile))
		return;
	/* A file of 0.1.0 is known by its statistics, so it needs its identity before they change. */
	rbp_parts_infer(profile);
	rbp_stat_add(profile, RBP_STAT_COPIES, 1);
}
