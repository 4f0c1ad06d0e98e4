/* What one line of a file of folded stacks is. */
#pragma once
#include "base/file.h"

struct rbp_offcpu {
	const char *start, *end;
};

enum rbp_line_kind {
	RBP_LINE_NOTHING, /* blank, or a comment */
	RBP_LINE_MARK,
	RBP_LINE_STACK,
	RBP_LINE_STRAY, /* no stack at all, such as a line of a log */
	RBP_LINE_BAD_COUNT, /* a stack, so that leaving it out would change the shares */
};

struct rbp_folded_line {
	enum rbp_line_kind kind;
	size_t number;
	struct rbp_offcpu text, stack, count;
	struct rbp_offcpu earlier_count; /* a number just before the count; empty if there is none */
	const char *next;
};

/* Goes on to the next line; from a zeroed one, to the first. Returns false at the end. */
bool rbp_folded_next_line(const struct rbp_bytes *text, struct rbp_folded_line *line);
/* Whether it has two frames or more, and not a sentence's semicolon. */
bool rbp_offcpu_has_frames(struct rbp_offcpu text);
/* Whether a name ends in a word that could be taken for a count. */
bool rbp_name_ends_in_count(const char *name);
