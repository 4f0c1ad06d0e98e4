/*
 * Each checkpoint is appended to FILE.partial. If that file has been removed, or its disk is full, all that was saved
 * is copied to a new file: beside FILE if possible, else in a directory for temporary files. If no place takes it, the
 * checkpoint waits in memory, and goes with the next.
 */
#include "output/saving.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/threads.h"
#include "format/pprof.h"
#include "output/user_file.h"

#define FIRST_NS (2 * RBP_SECOND)
/* With the time that a checkpoint can be late, this keeps a loss under ten seconds. */
#define INTERVAL_NS (9 * RBP_SECOND)
#define MAX_NUMBER 100 /* of the partial recordings beside one file */
#define TEMPORARY_PLACES 4

static char *partial_path(const char *beside, int number)
{
	return number == 1 ? rbp_format("%s" RBP_PARTIAL_SUFFIX, beside)
			   : rbp_format("%s.%d" RBP_PARTIAL_SUFFIX, beside, number);
}

static uint64_t written_ns(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_mtim.tv_sec * RBP_SECOND + status.st_mtim.tv_nsec;
}

char *rbp_saving_find(const char *path)
{
	uint64_t newest_ns = written_ns(path);
	char *newest = NULL;

	for (int number = 1; number <= MAX_NUMBER; number++) {
		RBP_CLEANUP(rbp_free) char *partial = partial_path(path, number);

		if (written_ns(partial) > newest_ns) {
			newest_ns = written_ns(partial);
			free(newest);
			newest = RBP_TAKE(partial);
		}
	}
	return newest;
}

struct rbp_saving rbp_saving_new(const char *beside)
{
	RBP_CLEANUP(rbp_free) char *left = rbp_saving_find(beside);

	if (left)
		rbp_info("%s is of another recording, which did not finish. It stays, and `rbperf report` opens it.",
			 left);
	return (struct rbp_saving){ .beside = beside, .file = RBP_OUTPUT_INIT };
}

uint64_t rbp_saving_next_ns(uint64_t elapsed_ns)
{
	return elapsed_ns + RBP_MIN(RBP_MAX(elapsed_ns, FIRST_NS), INTERVAL_NS);
}

static char *temporary_path(int place)
{
	const char *directories[TEMPORARY_PLACES] = { getenv("TMPDIR") ?: "/var/tmp", "/var/tmp", "/tmp", "/dev/shm" };
	char date[32];
	struct tm local;

	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime_r(&(time_t){ time(NULL) }, &local));
	return rbp_format("%s/rbperf-%s-%d.pb.gz", directories[place], date, getpid());
}

char *rbp_saving_rescue(const struct rbp_profile *profile)
{
	struct rbp_error ignored;

	for (int place = 0; place < TEMPORARY_PLACES; place++) {
		RBP_CLEANUP(rbp_free) char *path = temporary_path(place);
		RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;

		if (rbp_user_file_create(&output, path, &ignored))
			continue;
		rbp_pprof_write(profile, output.stream);
		if (!rbp_output_commit(&output, &ignored))
			return RBP_TAKE(path);
	}
	return NULL;
}

static void *sync_file(void *stream)
{
	fdatasync(fileno(stream));
	return NULL;
}

/* A busy disk can take seconds, in which the events would not be read. */
static void start_sync(struct rbp_saving *saving)
{
	if (saving->is_syncing && pthread_tryjoin_np(saving->syncer, NULL))
		return;
	saving->syncer = rbp_thread_start("sync", sync_file, saving->file.stream);
	saving->is_syncing = true;
}

void rbp_saving_close(struct rbp_saving *saving)
{
	if (saving->is_syncing)
		pthread_join(saving->syncer, NULL);
	saving->is_syncing = false;
	if (saving->path)
		rbp_output_close(&saving->file);
	rbp_free(&saving->path);
	rbp_bytes_free(&saving->unwritten);
}

/* The command that is recorded may clean the directory. */
static bool still_exists(const struct rbp_saving *saving)
{
	struct stat status;

	return saving->path && !fstat(fileno(saving->file.stream), &status) && status.st_nlink;
}

void rbp_saving_remove(struct rbp_saving *saving)
{
	if (still_exists(saving))
		unlinkat(saving->file.directory, saving->file.name, 0);
	rbp_saving_close(saving);
}

/* A second try writes over what a failed one left. */
static int append(const struct rbp_saving *saving, const struct rbp_output *file, struct rbp_error *err)
{
	const struct rbp_bytes *bytes = &saving->unwritten;

	for (size_t done = 0; done < bytes->size;) {
		ssize_t count = pwrite(fileno(file->stream), bytes->data + done, bytes->size - done,
				       (off_t)(saving->saved_bytes + done));

		if (count <= 0)
			return rbp_output_failure(file, err);
		done += count;
	}
	return 0;
}

/* Makes a file with all that there is, and goes on in that. */
static int move_to(struct rbp_saving *saving, char **path, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_output_close) struct rbp_output file = RBP_OUTPUT_INIT;
	size_t size = saving->saved_bytes;
	int ret = rbp_user_file_create(&file, *path, err);

	for (off_t at = 0; !ret && (size_t)at < size;)
		if (sendfile(fileno(file.stream), fileno(saving->file.stream), &at, size - at) <= 0)
			ret = rbp_output_failure(&file, err);
	if (ret || (ret = append(saving, &file, err)) || (ret = rbp_output_link(&file, err)))
		return ret;
	size += saving->unwritten.size;
	rbp_saving_remove(saving);
	saving->saved_bytes = size;
	saving->path = RBP_TAKE(*path);
	saving->file = file;
	file = RBP_OUTPUT_INIT;
	return 0;
}

static int write_in_place(struct rbp_saving *saving, struct rbp_error *err)
{
	int ret = still_exists(saving) ? append(saving, &saving->file, err) : -EEXIST;

	for (int number = 1; ret == -EEXIST && number <= MAX_NUMBER; number++) {
		RBP_CLEANUP(rbp_free) char *path = partial_path(saving->beside, number);

		ret = move_to(saving, &path, err);
	}
	if (!ret) {
		saving->saved_bytes += saving->unwritten.size;
		rbp_bytes_free(&saving->unwritten);
	}
	return ret;
}

static bool write_elsewhere(struct rbp_saving *saving)
{
	struct rbp_error ignored;

	for (int place = 0; place < TEMPORARY_PLACES; place++) {
		RBP_CLEANUP(rbp_free) char *beside = temporary_path(place);
		RBP_CLEANUP(rbp_free) char *path = partial_path(beside, 1);

		if (!move_to(saving, &path, &ignored))
			return true;
	}
	return false;
}

void rbp_saving_add(struct rbp_saving *saving, struct rbp_checkpoint checkpoint)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes earlier = saving->unwritten;
	FILE *out = rbp_bytes_open(&saving->unwritten);
	struct rbp_error err;

	if (earlier.size)
		fwrite(earlier.data, 1, earlier.size, out);
	rbp_partial_write(&saving->writer, checkpoint, out);
	fclose(out);
	if (!write_in_place(saving, &err)) {
		start_sync(saving);
	} else if (write_elsewhere(saving)) {
		rbp_warn(NULL, "%s; until it ends, the recording is saved in %s", err.cause, saving->path);
		start_sync(saving);
	} else if (!saving->has_warned) {
		rbp_warn("free some space there, or in /var/tmp",
			 "%s; until it can be saved, the recording is in memory", err.cause);
		saving->has_warned = true;
	}
}
