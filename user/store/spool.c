/*
 * A spool is a directory with a file for each waiting period, named by its serial number, and a file of counters. A
 * kill can come between any two writes, and must neither have a period sent twice nor lose one unnoticed. So a period
 * is counted as accepted before its file is written, and the next run counts as lost any that has neither file nor
 * fate. remove_entries() has the order at the other end.
 */
#include "store/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/threads.h"
#include "base/units.h"
#include "base/vec.h"
#include "store/disk.h"
#include "store/lock.h"
#include "store/unfinished.h"

/* What a spool whose disk is full may hold in memory. */
#define MAX_UNWRITTEN_BYTES (8 << 20)

struct entry {
	uint64_t number, duration_ms, size;
	char *data; /* NULL when it is in a file */
	struct rbp_ahead ahead;
};

struct rbp_spool {
	pthread_mutex_t mutex;
	char *name, *root, *path;
	int root_lock, directory, counters_file;
	struct rbp_spool_counters counters;
	RBP_VEC(struct entry) entries;
	struct rbp_unfinished unfinished;
	uint64_t bytes, memory_bytes, retries, removed[RBP_REMOVALS];
	uint64_t max_bytes; /* as of the last push */
	bool disk_failing, write_failing, overflowing;
};

struct file_name {
	char text[64];
};

static struct file_name file_name(const struct entry *entry)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%012" PRIu64 "-%" PRIu64 "ms.pb.gz", entry->number, entry->duration_ms);
	return name;
}

static void save_counters(struct rbp_spool *spool)
{
	if (spool->counters_file >= 0 && !rbp_spool_counters_write(spool->counters_file, &spool->counters))
		rbp_debug("cannot write the counters in %s: %m", spool->path);
}

static void adopt_file(void *context, const char *name, const struct stat *status)
{
	struct rbp_spool *spool = context;
	struct entry entry = { .size = status->st_size };

	rbp_unfinished_adopt(&spool->unfinished, spool->directory, name);
	if (sscanf(name, "%" SCNu64 "-%" SCNu64, &entry.number, &entry.duration_ms) != 2 ||
	    strcmp(file_name(&entry).text, name) != 0)
		return;
	if (entry.number <= spool->counters.counted_up_to) {
		unlinkat(spool->directory, name, 0);
		return;
	}
	RBP_VEC_PUSH(&spool->entries, entry);
	spool->bytes += entry.size;
	spool->counters.accepted = RBP_MAX(spool->counters.accepted, entry.number);
}

/* A period that was accepted, and has neither a fate nor a file, was in memory when the last run ended. */
static void reconcile(struct rbp_spool *spool)
{
	struct rbp_spool_counters *counters = &spool->counters;
	uint64_t known = spool->entries.count;

	for (int fate = 0; fate < RBP_FATES; fate++)
		known += counters->fates[fate];
	if (counters->accepted > known)
		rbp_warn(NULL, "output %s: the last run lost %s period%s that it had not written to the spool",
			 spool->name, rbp_count_text(counters->accepted - known).text,
			 counters->accepted - known == 1 ? "" : "s");
	counters->fates[RBP_DROPPED_LOST] += rbp_excess(counters->accepted, known);
	counters->accepted = RBP_MAX(counters->accepted, known);
	if (counters->progress.periods > spool->entries.count)
		counters->progress = (struct rbp_progress){ 0 };
	save_counters(spool);
}

static void close_files(struct rbp_spool *spool)
{
	rbp_close(&spool->counters_file);
	rbp_close(&spool->directory);
}

static int open_files(struct rbp_spool *spool)
{
	int ret = rbp_directory_lock(&spool->root_lock, spool->root, false);

	if (ret < 0)
		return ret;
	spool->directory = rbp_disk_open_directory(spool->path, false);
	if (spool->directory < 0)
		return spool->directory;
	spool->counters_file =
		openat(spool->directory, RBP_COUNTERS_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (spool->counters_file < 0)
		return -errno;
	/* The root's lock is not enough, since a symbolic link can lead here from another root. */
	return flock(spool->counters_file, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK ? -EBUSY : 0;
}

/* Opens the spool's files, unless they are open and have not been removed since. */
static int ensure_open(struct rbp_spool *spool)
{
	struct stat status;

	if (spool->counters_file >= 0 && fstat(spool->counters_file, &status) == 0 && status.st_nlink)
		return 0;
	close_files(spool);
	int ret = open_files(spool);
	if (ret)
		close_files(spool);
	return ret;
}

static void note_write(struct rbp_spool *spool, int ret)
{
	if (ret && spool->path && !spool->disk_failing)
		rbp_warn(rbp_disk_is_full(ret) ? "free some space" : "give the spool another path",
			 "output %s: cannot write to the spool in %s, so periods wait in memory: %s", spool->name,
			 spool->path, ret == -EBUSY ? "another agent is using it" : strerror(-ret));
	spool->disk_failing = ret && spool->path;
}

/* Stores the period last accepted. Its pieces go before it can be sent, so a kill leaves nothing to be sent twice. */
static void store(struct rbp_spool *spool, const struct rbp_bytes *period, uint64_t duration_ns)
{
	struct entry entry = { .number = spool->counters.accepted,
			       .duration_ms = duration_ns / RBP_MS,
			       .size = period->size };
	int ret = spool->path ? ensure_open(spool) : -ENOENT;

	save_counters(spool);
	if (!ret)
		ret = rbp_disk_write(spool->directory, file_name(&entry).text, period, false);
	note_write(spool, ret);
	if (ret) {
		entry.data = rbp_bytes_copy(period->data, period->size).data;
		spool->memory_bytes += entry.size;
	}
	rbp_unfinished_remove(&spool->unfinished, spool->directory);
	RBP_VEC_PUSH(&spool->entries, entry);
	spool->bytes += entry.size;
}

/* Makes a period of the pieces that the last run left, unless that had stored it whole. */
static void recover(struct rbp_spool *spool)
{
	uint64_t number = spool->unfinished.number;
	bool stored = number < spool->counters.accepted ||
		      (spool->entries.count && spool->entries.items[spool->entries.count - 1].number == number);
	RBP_CLEANUP(rbp_pieces_clear) struct rbp_pieces pieces = { 0 };
	uint32_t damaged = stored ? 0 : rbp_unfinished_read(&spool->unfinished, spool->directory, &pieces);

	if (damaged)
		rbp_warn(NULL, "output %s: %u of %u pieces of the last run's unfinished period are damaged or gone",
			 spool->name, damaged, spool->unfinished.count);
	if (pieces.sum) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = rbp_pieces_encode(&pieces);

		spool->counters.accepted = number;
		store(spool, &file, pieces.sum->duration_ns);
	}
	rbp_unfinished_remove(&spool->unfinished, spool->directory);
}

static int open_directory(struct rbp_spool *spool, struct rbp_error *err)
{
	int ret = ensure_open(spool);

	if (rbp_disk_is_full(ret)) {
		rbp_warn("free some space", "output %s: no room for a spool in %s, so periods wait in memory",
			 spool->name, spool->path);
		spool->disk_failing = true;
		return 0;
	}
	if (ret == -EBUSY)
		return rbp_fail(err, ret, "stop it, or give this one another path",
				"another agent is using the spool in %s", spool->root);
	if (!ret && rbp_spool_counters_read(spool->counters_file, spool->path, &spool->counters, err))
		return -EPROTO;
	if (!ret)
		ret = rbp_disk_list(spool->directory, adopt_file, spool);
	if (ret)
		return rbp_fail(err, ret, "set the spool's path to a directory that the agent can write to",
				"cannot keep a spool in %s: %s", spool->path, strerror(-ret));
	recover(spool);
	reconcile(spool);
	return 0;
}

int rbp_spool_open(const char *root, const char *name, struct rbp_spool **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_spool_free) struct rbp_spool *spool = rbp_alloc(1, sizeof(*spool));

	*spool = (struct rbp_spool){ .mutex = PTHREAD_MUTEX_INITIALIZER,
				     .name = rbp_format("%s", name),
				     .root = root ? rbp_format("%s", root) : NULL,
				     .path = root ? rbp_format("%s/%s", root, name) : NULL,
				     .max_bytes = UINT64_MAX,
				     .root_lock = -1,
				     .directory = -1,
				     .counters_file = -1 };
	int ret = root ? open_directory(spool, err) : 0;
	if (!ret)
		*out = RBP_TAKE(spool);
	return ret;
}

bool rbp_spool_is(const struct rbp_spool *spool, const char *root, const char *name)
{
	RBP_CLEANUP(rbp_free) char *path = root ? rbp_format("%s/%s", root, name) : NULL;

	if (!path || !spool->path)
		return !path && !spool->path && strcmp(name, spool->name) == 0;
	return rbp_disk_is(spool->directory, path);
}

void rbp_spool_free(struct rbp_spool **spool)
{
	struct rbp_spool *old = *spool;
	uint64_t lost = 0;

	if (!old)
		return;
	RBP_VEC_EACH(entry, &old->entries) {
		lost += entry->data != NULL;
		free(entry->data);
	}
	if (lost) {
		rbp_warn(old->path ? "free some space for the spool" : "give [spool] a path on a disk to keep them",
			 "output %s: dropped %s period%s that had not been sent", old->name, rbp_count_text(lost).text,
			 lost == 1 ? "" : "s");
		old->counters.fates[RBP_DROPPED_LOST] += lost;
		save_counters(old);
	}
	RBP_VEC_FREE(&old->entries);
	/* The period goes on without this spool, and must not come from it again. */
	rbp_unfinished_remove(&old->unfinished, old->directory);
	close_files(old);
	rbp_directory_unlock(&old->root_lock);
	free(old->name);
	free(old->root);
	free(old->path);
	rbp_free(spool);
}

/*
 * For the oldest periods the counters are saved first: if a kill leaves their files, `counted_up_to` tells the next run
 * to remove them unsent. That cannot describe a period further back, so there the file goes first: after a kill the
 * period counts as lost, and never twice.
 */
static void remove_entries(struct rbp_spool *spool, size_t index, size_t count, enum rbp_fate fate)
{
	struct entry *first = spool->entries.items + index;

	spool->counters.fates[fate] += count;
	if (!index && count) {
		spool->counters.counted_up_to = first[count - 1].number;
		save_counters(spool);
	}
	for (struct entry *entry = first; entry < first + count; entry++) {
		if (entry->data)
			spool->memory_bytes -= entry->size;
		else
			unlinkat(spool->directory, file_name(entry).text, 0);
		spool->bytes -= entry->size;
		free(entry->data);
	}
	spool->entries.count -= count;
	memmove(first, first + count, (spool->entries.count - index) * sizeof(*first));
	if (index)
		save_counters(spool);
}

/* The newest always stays, so that a period above the limit is still tried. */
static void make_room(struct rbp_spool *spool, uint64_t max_bytes)
{
	for (size_t i = spool->counters.progress.periods; i + 1 < spool->entries.count;) {
		bool over_limit = spool->bytes > max_bytes;
		bool too_much_unwritten = spool->path && spool->memory_bytes > MAX_UNWRITTEN_BYTES;

		if (!over_limit && !too_much_unwritten)
			return;
		/* Dropping a file frees no memory. */
		if (!over_limit && !spool->entries.items[i].data) {
			i++;
			continue;
		}
		if (!spool->overflowing)
			rbp_warn("bring the back end up, or raise max_size in [spool]",
				 "output %s: the spool is full, so its oldest periods are being dropped", spool->name);
		spool->overflowing = true;
		remove_entries(spool, i, 1, RBP_DROPPED_OVERFLOW);
	}
}

void rbp_spool_push(struct rbp_spool *spool, const struct rbp_bytes *period, uint64_t duration_ns, uint64_t max_bytes)
{
	RBP_LOCK(&spool->mutex);

	spool->counters.accepted++;
	store(spool, period, duration_ns);
	spool->max_bytes = max_bytes;
	make_room(spool, max_bytes);
}

void rbp_spool_save_piece(struct rbp_spool *spool, const struct rbp_piece *piece)
{
	RBP_LOCK(&spool->mutex);

	if (!spool->path)
		return;
	int ret = ensure_open(spool);

	if (!ret)
		ret = rbp_unfinished_write(&spool->unfinished, spool->directory, spool->counters.accepted + 1, piece);
	note_write(spool, ret);
}

bool rbp_spool_is_shortage(int error)
{
	return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}

void rbp_spool_move(struct rbp_spool *to, struct rbp_spool *from)
{
	from->counters.progress = (struct rbp_progress){ 0 };
	while (from->entries.count) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes period = { 0 };
		int ret = rbp_spool_read(from, 0, &period);
		bool readable = !ret && period.data;

		if (rbp_spool_is_shortage(ret)) {
			rbp_warn("to send them, run an agent with the old spool once more",
				 "output %s: %zu periods stay in %s: %s", from->name, from->entries.count, from->path,
				 strerror(-ret));
			return;
		}
		if (readable)
			rbp_spool_push(to, &period, from->entries.items[0].duration_ms * RBP_MS, UINT64_MAX);
		remove_entries(from, 0, 1, readable ? RBP_DELIVERED : RBP_DROPPED_DAMAGED);
	}
}

struct rbp_progress rbp_spool_take(struct rbp_spool *spool, uint64_t interval_ns, bool flush)
{
	RBP_LOCK(&spool->mutex);
	struct rbp_progress *progress = &spool->counters.progress;
	uint64_t covered_ns = 0;

	/* An interval whose periods do not all fit in the spool would otherwise never be sent. */
	flush |= spool->bytes > spool->max_bytes / 2;
	for (size_t i = 0; i < spool->entries.count && !progress->periods; i++) {
		const struct entry *entry = &spool->entries.items[i];
		uint64_t duration_ns = entry->duration_ms * RBP_MS;
		bool last = i + 1 == spool->entries.count ? flush : entry[1].ahead.sent;

		covered_ns += duration_ns;
		/* Four periods of just under 15 s make a minute. */
		if (covered_ns + duration_ns / 2 >= interval_ns || last || entry->ahead.sent)
			progress->periods = i + 1;
	}
	return *progress;
}

static int read_entry(const struct rbp_spool *spool, const struct entry *entry, struct rbp_bytes *period)
{
	if (!entry->data)
		return rbp_disk_read(spool->directory, file_name(entry).text, period);
	*period = rbp_bytes_copy(entry->data, entry->size);
	return 0;
}

int rbp_spool_read(struct rbp_spool *spool, size_t index, struct rbp_bytes *period)
{
	RBP_LOCK(&spool->mutex);

	return read_entry(spool, &spool->entries.items[index], period);
}

uint64_t rbp_spool_read_later(struct rbp_spool *spool, size_t choice, struct rbp_bytes *period)
{
	RBP_LOCK(&spool->mutex);
	size_t taken = spool->counters.progress.periods, count = spool->entries.count - taken;

	for (size_t i = 0; i < count; i++) {
		const struct entry *entry = &spool->entries.items[taken + (choice + i) % count];

		if (!entry->ahead.sent)
			return read_entry(spool, entry, period) ? 0 : entry->number;
	}
	return 0;
}

void rbp_spool_note_ahead(struct rbp_spool *spool, uint64_t number, struct rbp_ahead ahead)
{
	RBP_LOCK(&spool->mutex);

	RBP_VEC_EACH(entry, &spool->entries)
		if (entry->number == number)
			entry->ahead = ahead;
}

struct rbp_ahead rbp_spool_ahead(struct rbp_spool *spool)
{
	RBP_LOCK(&spool->mutex);

	return spool->entries.items[0].ahead;
}

void rbp_spool_advance(struct rbp_spool *spool, const struct rbp_progress *progress)
{
	RBP_LOCK(&spool->mutex);

	spool->counters.progress = *progress;
	save_counters(spool);
}

void rbp_spool_finish(struct rbp_spool *spool, size_t index, size_t count, enum rbp_fate fate)
{
	RBP_LOCK(&spool->mutex);

	spool->counters.progress = (struct rbp_progress){ .periods = spool->counters.progress.periods - count };
	spool->overflowing &= fate != RBP_DELIVERED;
	remove_entries(spool, index, count, fate);
}

void rbp_spool_count_retry(struct rbp_spool *spool)
{
	RBP_LOCK(&spool->mutex);

	spool->retries++;
}

void rbp_spool_count_write(struct rbp_spool *spool, const uint64_t removed[RBP_REMOVALS], bool failed)
{
	RBP_LOCK(&spool->mutex);

	for (int reason = 0; reason < RBP_REMOVALS; reason++)
		spool->removed[reason] += removed[reason];
	spool->write_failing = failed;
}

struct rbp_spool_counts rbp_spool_counts(struct rbp_spool *spool)
{
	RBP_LOCK(&spool->mutex);
	struct rbp_spool_counts counts = { .counters = spool->counters,
					   .waiting = spool->entries.count,
					   .waiting_bytes = spool->bytes,
					   .retries = spool->retries,
					   .disk_failing = spool->disk_failing,
					   .write_failing = spool->write_failing };

	memcpy(counts.removed, spool->removed, sizeof(counts.removed));
	return counts;
}
