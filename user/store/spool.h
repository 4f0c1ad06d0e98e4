/*
 * The periods that one output has yet to send, oldest first: in files if it has a directory with room, else in memory.
 * Every period pushed meets exactly one fate, even across a kill. Thread-safe, with one thread taking.
 */
#pragma once
#include "store/counters.h"
#include "store/directory.h"
#include "store/pieces.h"

struct rbp_spool;

struct rbp_spool_counts {
	struct rbp_spool_counters counters;
	uint64_t waiting, waiting_bytes, retries;
	bool disk_failing; /* the last period could not be written to the spool */
	uint64_t removed[RBP_REMOVALS];
	bool write_failing; /* to the output's directory */
};

/* A request that the server took before its turn: see export/sender.c. It is known only until the agent ends. */
struct rbp_ahead {
	bool sent, rejected;
	uint32_t checksum;
};

/* `root` is NULL for a spool in memory. Otherwise the spool is root/name, and one agent can hold `root` at a time. */
int rbp_spool_open(const char *root, const char *name, struct rbp_spool **out, struct rbp_error *err);
bool rbp_spool_is(const struct rbp_spool *spool, const char *root, const char *name);
/* What was only in memory is lost. */
void rbp_spool_free(struct rbp_spool **spool);

/* Adds a copy of a gzipped period, and drops the oldest that are not being sent to stay within `max_bytes`. */
void rbp_spool_push(struct rbp_spool *spool, const struct rbp_bytes *period, uint64_t duration_ns, uint64_t max_bytes);
/* Saves a piece of the next period, if there is a disk. After a kill, opening the spool makes a period of those. */
void rbp_spool_save_piece(struct rbp_spool *spool, const struct rbp_piece *piece);
/* For an output that has moved to another spool. Nothing else may be using `from`. */
void rbp_spool_move(struct rbp_spool *to, struct rbp_spool *from);
/*
 * Takes the oldest periods that cover `interval_ns`, or all there are if `flush`, or those that an earlier run was
 * sending. They stay until rbp_spool_finish(). Takes none if there are too few.
 */
struct rbp_progress rbp_spool_take(struct rbp_spool *spool, uint64_t interval_ns, bool flush);
/* `index` counts among the periods taken. */
int rbp_spool_read(struct rbp_spool *spool, size_t index, struct rbp_bytes *period);
/* Whether a read failed for lack of descriptors or memory, which says nothing of the file. */
bool rbp_spool_is_shortage(int error);
/*
 * Reads one of the periods behind those taken that have sent nothing ahead: the first for `choice` 0, and so on round.
 * Returns its number, or 0 if there is none.
 */
uint64_t rbp_spool_read_later(struct rbp_spool *spool, size_t choice, struct rbp_bytes *period);
/* Notes that request. Its period will be taken by itself, so that it makes the same requests again. */
void rbp_spool_note_ahead(struct rbp_spool *spool, uint64_t number, struct rbp_ahead ahead);
/* Of the first period taken. */
struct rbp_ahead rbp_spool_ahead(struct rbp_spool *spool);
/* Records how far the periods taken have been sent. */
void rbp_spool_advance(struct rbp_spool *spool, const struct rbp_progress *progress);
/* Removes `count` of the periods taken, from `index` on. */
void rbp_spool_finish(struct rbp_spool *spool, size_t index, size_t count, enum rbp_fate fate);
void rbp_spool_count_retry(struct rbp_spool *spool);
/* Keeps the figures of a directory output, which a reload makes anew. */
void rbp_spool_count_write(struct rbp_spool *spool, const uint64_t removed[RBP_REMOVALS], bool failed);
struct rbp_spool_counts rbp_spool_counts(struct rbp_spool *spool);
