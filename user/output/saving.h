/* Saves a recording as it goes, to FILE.partial, so that little is lost whatever ends it. */
#pragma once
#include <pthread.h>

#include "format/partial.h"
#include "output/file.h"

struct rbp_saving {
	const char *beside; /* borrowed: the FILE */
	char *path; /* NULL until something is saved */
	struct rbp_output file;
	struct rbp_partial_writer writer;
	size_t saved_bytes;
	struct rbp_bytes unwritten; /* because no place would take them */
	pthread_t syncer;
	bool is_syncing, has_warned;
};

/* `beside` is the output, or the name that stands in for one that is no file. Warns of leftovers. */
struct rbp_saving rbp_saving_new(const char *beside);
/* When to make the next checkpoint, as a time since the start. */
uint64_t rbp_saving_next_ns(uint64_t elapsed_ns);
/* Never fails: a problem is a warning. */
void rbp_saving_add(struct rbp_saving *saving, struct rbp_checkpoint checkpoint);
/* Removes the file, once the recording is safe elsewhere. */
void rbp_saving_remove(struct rbp_saving *saving);
/* Leaves the file. */
void rbp_saving_close(struct rbp_saving *saving);

/* The newest file that a recording into `path` has left or is writing, if `path` is not newer. The caller frees it. */
char *rbp_saving_find(const char *path);
/* Writes a profile that its output would not take to a directory for temporary files. Returns the path, or NULL. */
char *rbp_saving_rescue(const struct rbp_profile *profile);
