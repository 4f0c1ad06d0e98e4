#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "store/disk.h"
#include "store/lock.h"

#define D "[0-9]"
#define START_TIME D D D D D D D D "T" D D D D D D "." D D D "Z"
#define OUR_FILES "rbperf-" START_TIME "@(?(" RBP_PIECE_INFIX "+(" D "))" RBP_PERIOD_SUFFIX "|.partial)"
/* In between, the list is kept up to date by hand: a day has thousands of files. */
#define LIST_EVERY_NS (600 * RBP_SECOND)
#define LOG_EVERY_NS (3600 * RBP_SECOND)

const char *const rbp_removal_names[RBP_REMOVALS] = { "max_age", "max_size", "disk_full" };

struct file {
	char name[56];
	uint64_t size, allocated, written_ns;
};

struct rbp_directory {
	const char *name;
	const struct rbp_directory_options *options;
	int fd; /* locked */
	RBP_VEC(struct file) files; /* oldest first */
	uint64_t bytes, allocated, next_listing_ns;
	uint64_t lost_to_others; /* space that was freed for new periods, but that something else took */
	uint64_t freed_bytes; /* for want of space, since the last write or listing */
	int64_t last_start_ns;
	uint64_t unlogged[RBP_REMOVALS], next_log_ns[RBP_REMOVALS];
};

static int cannot_write(const char *path, int code, struct rbp_error *err)
{
	if (code == -EBUSY)
		return rbp_fail(err, code, "stop it, or give this one another directory",
				"another agent is writing to %s", path);
	return rbp_fail(err, code,
			rbp_disk_is_full(code) ? "free some space, or move the directory to a larger disk"
					       : "choose a directory that the agent can write to",
			"cannot write to %s: %s", path, strerror(-code));
}

int rbp_directory_new(const char *name, const struct rbp_directory_options *options, struct rbp_directory **out,
		      struct rbp_error *err)
{
	RBP_CLEANUP(rbp_directory_free) struct rbp_directory *directory = rbp_alloc(1, sizeof(*directory));

	*directory = (struct rbp_directory){ .name = name, .options = options, .fd = -1 };
	int ret = rbp_directory_lock(&directory->fd, options->path, true);
	if (ret < 0 || eaccess(options->path, W_OK))
		return cannot_write(options->path, ret < 0 ? ret : -errno, err);
	*out = RBP_TAKE(directory);
	return 0;
}

static uint64_t allocated_size(const struct stat *status)
{
	return RBP_MAX(status->st_blocks * S_BLKSIZE, status->st_size);
}

static void note_file(void *context, const char *name, const struct stat *status)
{
	struct rbp_directory *directory = context;
	struct file file = { .size = status->st_size,
			     .allocated = allocated_size(status),
			     .written_ns = status->st_mtim.tv_sec * RBP_SECOND + status->st_mtim.tv_nsec };

	if (fnmatch(OUR_FILES, name, FNM_EXTMATCH))
		return;
	if (rbp_ends_with(name, ".partial")) {
		unlinkat(directory->fd, name, 0);
		return;
	}
	snprintf(file.name, sizeof(file.name), "%s", name);
	RBP_VEC_PUSH(&directory->files, file);
	directory->bytes += file.size;
	directory->allocated += file.allocated;
}

/* Lists the files again if that is due, or if the path now names another directory. */
static int refresh(struct rbp_directory *directory)
{
	int ret = rbp_directory_lock(&directory->fd, directory->options->path, true);

	if (ret < 0 || (!ret && rbp_now_ns() < directory->next_listing_ns))
		return ret;
	if (ret)
		directory->lost_to_others = 0;
	directory->files.count = directory->bytes = directory->allocated = directory->freed_bytes = 0;
	directory->next_listing_ns = rbp_now_ns() + LIST_EVERY_NS;
	rbp_disk_list(directory->fd, note_file, directory);
	return 0;
}

static void forget(struct rbp_directory *directory, size_t index)
{
	struct file *file = &directory->files.items[index];

	directory->bytes -= file->size;
	directory->allocated -= file->allocated;
	memmove(file, file + 1, (--directory->files.count - index) * sizeof(*file));
}

static void remove_file(struct rbp_directory *directory, size_t index, enum rbp_removal reason, uint64_t *removed)
{
	const struct file *file = &directory->files.items[index];
	bool gone = unlinkat(directory->fd, file->name, 0) == 0;

	if (gone && reason == RBP_REMOVED_DISK_FULL) {
		directory->freed_bytes += file->size;
		directory->lost_to_others += file->allocated;
	}
	removed[reason] += gone;
	directory->unlogged[reason] += gone;
	forget(directory, index);
}

/* Whether `file` goes when `name` is written: it has that name, or is a piece of that period. */
static bool is_replaced(const struct file *file, const char *name)
{
	return strncmp(file->name, name, strlen(name) - strlen(RBP_PERIOD_SUFFIX)) == 0;
}

static size_t count_replaced(const struct rbp_directory *directory, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < directory->files.count; i++)
		count += is_replaced(&directory->files.items[i], name);
	return count;
}

/* Removes the oldest until `size` bytes fit in max_size. The files that `name` replaces do not count. */
static void remove_excess(struct rbp_directory *directory, const char *name, uint64_t size, uint64_t *removed)
{
	uint64_t limit = directory->options->max_bytes - size, replaced = 0;

	for (size_t i = 0; i < directory->files.count; i++)
		replaced += is_replaced(&directory->files.items[i], name) ? directory->files.items[i].size : 0;
	for (size_t i = 0; i < directory->files.count && directory->bytes - replaced > limit;) {
		if (is_replaced(&directory->files.items[i], name))
			i++;
		else
			remove_file(directory, i, RBP_REMOVED_SIZE, removed);
	}
}

/*
 * When the clock jumps forward, or the agent was down, every file looks too old. So while there are no more files than
 * max_age has periods, only one goes for each that comes.
 */
static void remove_aged(struct rbp_directory *directory, const char *name, uint64_t duration_ns, uint64_t *removed)
{
	uint64_t max_age_ns = directory->options->max_age_ns;
	uint64_t oldest_ns = rbp_excess(rbp_clock_ns(CLOCK_REALTIME), max_age_ns);
	size_t keep = count_replaced(directory, name);

	keep += RBP_MIN(max_age_ns / duration_ns, rbp_excess(directory->files.count - keep, 1));
	for (size_t i = 0; i < directory->files.count && directory->files.count > keep;) {
		if (directory->files.items[i].written_ns < oldest_ns && !is_replaced(&directory->files.items[i], name))
			remove_file(directory, i, RBP_REMOVED_AGE, removed);
		else
			i++;
	}
}

/*
 * Whether to give up the oldest file, on a full disk, to write `size` bytes. Another program that is filling the disk
 * takes whatever is freed, and must not cost the whole history. It shows either at once, when this write still fails
 * after twice its size was freed, or little by little, when as much has gone that way as is left.
 */
static bool removal_helps(const struct rbp_directory *directory, uint64_t size)
{
	struct statvfs disk;
	uint64_t room = fstatvfs(directory->fd, &disk) ? 0 : disk.f_bavail * disk.f_frsize;
	bool could_fit = directory->files.count && room + directory->allocated >= size;
	bool taken_at_once = directory->freed_bytes >= 2 * size;
	bool taken_slowly = directory->lost_to_others >= directory->allocated + 2 * size;

	return could_fit && !taken_at_once && !taken_slowly;
}

static int check_size(const struct rbp_directory *directory, uint64_t size, struct rbp_error *err)
{
	struct statvfs disk;

	if (size > directory->options->max_bytes)
		return rbp_fail(err, -EFBIG, "raise max_size", "a period of %s is larger than max_size",
				rbp_size_text(size).text);
	if (fstatvfs(directory->fd, &disk) == 0 && disk.f_blocks && size > disk.f_blocks * disk.f_frsize)
		return rbp_fail(err, -EFBIG, "move the directory to a larger disk",
				"a period of %s is larger than the disk of %s", rbp_size_text(size).text,
				directory->options->path);
	return 0;
}

/* The first removal for a reason is logged at once, and the rest in sums. */
static void log_removals(struct rbp_directory *directory, bool last)
{
	for (enum rbp_removal reason = 0; reason < RBP_REMOVALS; reason++) {
		uint64_t count = directory->unlogged[reason];
		const char *name = directory->name, *plural = count == 1 ? "" : "s";

		if (!count || (!last && rbp_now_ns() < directory->next_log_ns[reason]))
			continue;
		if (reason == RBP_REMOVED_DISK_FULL)
			rbp_warn("free some space, or lower max_size to what the disk can hold",
				 "output %s: the disk is full; removed %s old period%s to make room", name,
				 rbp_count_text(count).text, plural);
		else
			rbp_info("Output %s removed %s old period%s, past %s.", name, rbp_count_text(count).text,
				 plural, rbp_removal_names[reason]);
		directory->unlogged[reason] = 0;
		directory->next_log_ns[reason] = rbp_now_ns() + LOG_EVERY_NS;
	}
}

static char *file_name(int64_t start_ns, uint32_t piece)
{
	time_t seconds = start_ns / RBP_SECOND;
	struct tm parts;
	char text[32], middle[24] = "";

	strftime(text, sizeof(text), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	if (piece)
		snprintf(middle, sizeof(middle), RBP_PIECE_INFIX "%03u", piece);
	return rbp_format("rbperf-%s.%03dZ%s" RBP_PERIOD_SUFFIX, text, (int)(start_ns % RBP_SECOND / RBP_MS), middle);
}

static int store(struct rbp_directory *directory, const char *name, const struct rbp_bytes *period, uint64_t *removed)
{
	struct stat status;
	int ret;

	remove_excess(directory, name, period->size, removed);
	while (rbp_disk_is_full(ret = rbp_disk_write(directory->fd, name, period, true)) &&
	       removal_helps(directory, period->size))
		remove_file(directory, 0, RBP_REMOVED_DISK_FULL, removed);
	if (ret)
		return ret;
	directory->freed_bytes = 0;
	for (size_t i = directory->files.count; i--;) {
		const struct file *file = &directory->files.items[i];

		if (!is_replaced(file, name))
			continue;
		if (strcmp(file->name, name) != 0)
			unlinkat(directory->fd, file->name, 0);
		forget(directory, i);
	}
	if (fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		note_file(directory, name, &status);
		directory->lost_to_others = rbp_excess(directory->lost_to_others, allocated_size(&status));
	}
	return 0;
}

/* `duration_ns` is that of a period that has newly come, or else 0. */
static int write_file(struct rbp_directory *directory, const char *name, const struct rbp_bytes *period,
		      uint64_t duration_ns, uint64_t *removed, struct rbp_error *err)
{
	int ret = refresh(directory);

	if (ret)
		return cannot_write(directory->options->path, ret, err);
	if ((ret = check_size(directory, period->size, err)))
		return ret;
	if (duration_ns)
		remove_aged(directory, name, duration_ns, removed);
	ret = store(directory, name, period, removed);
	log_removals(directory, false);
	return ret ? cannot_write(directory->options->path, ret, err) : 0;
}

int rbp_directory_write(struct rbp_directory *directory, const struct rbp_bytes *period, int64_t start_ns,
			uint64_t duration_ns, uint64_t removed[RBP_REMOVALS], struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *name = file_name(start_ns, 0);
	bool again = start_ns == directory->last_start_ns;

	directory->last_start_ns = start_ns;
	return write_file(directory, name, period, again ? 0 : duration_ns, removed, err);
}

int rbp_directory_write_piece(struct rbp_directory *directory, const struct rbp_piece *piece,
			      uint64_t removed[RBP_REMOVALS], struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *name = file_name(piece->period_start_ns, piece->index);

	return write_file(directory, name, &piece->file, 0, removed, err);
}

void rbp_directory_free(struct rbp_directory **directory)
{
	if (!*directory)
		return;
	log_removals(*directory, true);
	rbp_directory_unlock(&(*directory)->fd);
	RBP_VEC_FREE(&(*directory)->files);
	rbp_free(directory);
}
