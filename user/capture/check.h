/* Checks what the BPF programs send before anything reads it: its size, and each count, length and index in it. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "abi/records.h"

/* One feature's part in that. Either may be NULL. */
struct rbp_record_checks {
	/* For a record of its own; an unknown kind must fail. If it is a walk, the core's part has passed already. */
	bool (*record)(const struct rbp_record *record, size_t size, uint32_t walker_count);
	/* For what it adds to every walk. */
	bool (*walk)(const struct rbp_walk_record *walk);
};

struct rbp_checker {
	const struct rbp_record_checks *features; /* by enum rbp_feature_id; borrowed */
	uint32_t max_frames, walkers;
	uint64_t refused; /* records and threads, in all */
	bool *out_of_step; /* by walker: its last record may have been refused */
};

struct rbp_checker rbp_checker_new(uint32_t max_frames, uint32_t walkers, const struct rbp_record_checks *features);
void rbp_checker_free(struct rbp_checker *checker);

/*
 * May this record of the ring buffer be read? If not, it is counted. A walk can share frames with the one before it,
 * which a malformed record may have been. So after one, each walker's records are refused until it sends a whole stack.
 */
bool rbp_check_record(struct rbp_checker *checker, const void *record, size_t size);
/* Takes all the `size` bytes that the task iterator wrote. Moves the good threads to the front, and counts those. */
size_t rbp_check_threads(struct rbp_checker *checker, struct rbp_thread *threads, size_t size);
