/*
 * The directory output: a file for each period, and the oldest removed. Other files in it are left alone. It has one
 * writer. Not thread-safe.
 */
#pragma once
#include "store/pieces.h"

/* The files are rbperf-START.pb.gz, and rbperf-START.piece-NNN.pb.gz while a long period is being recorded. */
#define RBP_PERIOD_SUFFIX ".pb.gz"
#define RBP_PIECE_INFIX ".piece-"

struct rbp_directory;

struct rbp_directory_options {
	char *path;
	uint64_t max_bytes, max_age_ns;
};

enum rbp_removal {
	RBP_REMOVED_AGE,
	RBP_REMOVED_SIZE,
	RBP_REMOVED_DISK_FULL,
	RBP_REMOVALS
};

extern const char *const rbp_removal_names[RBP_REMOVALS];

/* Makes the directory, locks it, and checks that it can be written to. `name`, the output's, and `options` are
 * borrowed. */
int rbp_directory_new(const char *name, const struct rbp_directory_options *options, struct rbp_directory **out,
		      struct rbp_error *err);
/*
 * Replaces the file of a period with the same start, and its pieces. Adds the files that it removed to `removed`, even
 * on failure. Trying again is no use after -EBUSY (another agent has the directory) or -EFBIG (the period can never
 * fit).
 */
int rbp_directory_write(struct rbp_directory *directory, const struct rbp_bytes *period, int64_t start_ns,
			uint64_t duration_ns, uint64_t removed[RBP_REMOVALS], struct rbp_error *err);
/* Likewise for a piece of the period being recorded. Piece 0 has the period's own name. */
int rbp_directory_write_piece(struct rbp_directory *directory, const struct rbp_piece *piece,
			      uint64_t removed[RBP_REMOVALS], struct rbp_error *err);
void rbp_directory_free(struct rbp_directory **directory);
