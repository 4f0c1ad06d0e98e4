/*
 * A kill should lose no more than about ten seconds, however long the period. So a longer period is cut into equal
 * pieces, and each is saved as it ends. At the period's end, their sum replaces them. A pull can ask for a cut at any
 * time, so one piece may be made of several cuts. Nothing here is thread-safe.
 */
#pragma once
#include "store/period.h"

/* When to cut. Times are those of rbp_now_ns(). */
struct rbp_piece_clock {
	uint64_t period_ns; /* 0 for no pieces */
	uint64_t begun_ns; /* the current piece */
	uint64_t before_ns; /* how much of this period came before that piece */
	uint64_t recorded_ns; /* and before the last cut */
};

/* When the current piece should end, or UINT64_MAX if with the period. */
uint64_t rbp_piece_due_ns(const struct rbp_piece_clock *clock);
/* Notes a cut. Returns whether it is an early one that ends a piece. */
bool rbp_piece_clock_cut(struct rbp_piece_clock *clock, uint64_t now, uint64_t duration_ns, bool early);

/* Gzipped. Piece 0 has all of its period so far, and replaces any saved before it; each of the others follows on. */
struct rbp_piece {
	struct rbp_bytes file;
	int64_t period_start_ns;
	uint32_t index;
};

/* The cuts of the current period. A zeroed one has none. */
struct rbp_pieces {
	struct rbp_profile *sum;
	struct rbp_profile *unsaved; /* those since the last piece, if there is one */
	struct rbp_table tickless; /* see tickless.h */
	uint32_t count; /* of the pieces taken */
	size_t compact_bytes; /* of the sum's names and labels, when it was last compacted */
};

void rbp_pieces_add(struct rbp_pieces *pieces, const struct rbp_profile *cut);
/* All the cuts, of which there must be one, as a gzipped period. */
struct rbp_bytes rbp_pieces_encode(struct rbp_pieces *pieces);
/* Makes a piece of what is not in one yet. The caller frees its file. */
struct rbp_piece rbp_pieces_take(struct rbp_pieces *pieces);
/* Makes the next one piece 0. */
void rbp_pieces_rewind(struct rbp_pieces *pieces);
/* Whether the period must end now: the engine's limits on span ids and timestamps start afresh with each cut. */
bool rbp_pieces_are_full(const struct rbp_pieces *pieces);
void rbp_pieces_clear(struct rbp_pieces *pieces);
