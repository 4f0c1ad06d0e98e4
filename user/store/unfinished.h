/* The pieces of an unfinished period, as files in a spool's directory. */
#pragma once
#include "store/pieces.h"

/* A zeroed one has none. */
struct rbp_unfinished {
	uint64_t number; /* that the period will have */
	uint32_t count;
};

/* Returns 0 or a negative errno. */
int rbp_unfinished_write(struct rbp_unfinished *unfinished, int directory, uint64_t number,
			 const struct rbp_piece *piece);
/* Notes a file that an earlier run left, if it is a piece. Call it in the order of their names. */
void rbp_unfinished_adopt(struct rbp_unfinished *unfinished, int directory, const char *name);
/* Adds those that can be read to `pieces`, and returns the number of the others. */
uint32_t rbp_unfinished_read(const struct rbp_unfinished *unfinished, int directory, struct rbp_pieces *pieces);
void rbp_unfinished_remove(struct rbp_unfinished *unfinished, int directory);
