/*
 * A thread's rows. A long recording has very many, and adds to most of them seldom. So only the latest are in a hash
 * table; the rest are one sorted run, in which a row takes some ten bytes.
 */
#pragma once
#include "account/accounting.h"

enum row_kind {
	ROW_TIME,
	ROW_GVL_BLAME, /* kept with the victim, whose waiting time it is scaled to */
	ROW_LOCK_BLAME,
	ROW_COLLECTION,
};

#define GC_INFO_KNOWN (1U << 31)

/* A thread at some place and in some state. */
struct place {
	uint32_t stack, thread_label;
	uint16_t state;
	uint16_t pool; /* that it waits for: see pools.h. In blame, the one that the victim waited for */
	uint32_t gc_info; /* with GC_INFO_KNOWN; 0 outside a collection */
	uint32_t context;
};

struct row {
	struct row_key {
		struct place place;
		uint32_t victim; /* a thread label */
		uint32_t victim_context;
		uint8_t kind, group, exact, in_span;
		uint64_t time_ns; /* keeps the rows of a timeline apart */
	} key;
	double weight_ns; /* a whole number */
	uint64_t count;
	uint64_t end_ns; /* on the wall clock, in a timeline */
};

static inline bool row_is_blame(const struct row_key *key)
{
	return key->kind == ROW_GVL_BLAME || key->kind == ROW_LOCK_BLAME;
}

/* Whom the row is kept with: for blame, the victim. */
static inline uint32_t *row_own_thread_label(struct row_key *key)
{
	return row_is_blame(key) ? &key->victim : &key->place.thread_label;
}

/* A zeroed one is empty. */
struct rows {
	struct rbp_table recent;
	RBP_VEC(uint8_t) run;
	size_t run_count;
};

/* Starts as { .rows = ... }. */
struct row_cursor {
	const struct rows *rows;
	size_t offset;
	uint32_t index;
	struct row row;
};

/* Adds to the row with the same key. Keeps the accounting's counts of rows. */
void rbp_rows_add(struct rows *rows, struct rbp_accounting *accounting, const struct row *row);
/* Likewise for a row from other rows, which are about to be cleared. */
void rbp_rows_move(struct rows *rows, struct rbp_accounting *accounting, const struct row *row);
void rbp_rows_clear(struct rows *rows);
/* Moves to the next row, if there is one. A key can come twice, each time with a part of its sums. */
bool rbp_rows_next(struct row_cursor *cursor);
