/* The syntax of a file of folded stacks, line by line. */
#pragma once
#include "base/file.h"

/*
 * The format has no place for a type, so rbperf ends a file with a trailer: `# rbperf type=cpu unit=nanoseconds 0`.
 * To some tools that is a comment, and to the rest a stack with no value.
 */
#define RBP_FOLDED_TRAILER "# rbperf type="
#define RBP_FOLDED_UNIT " unit="
/*
 * After the unit: the sum of the counts, and the comments of the profile's parts, each without its '#' and with commas
 * for spaces. So no word before the 0 is a number, which flamegraph.pl would take for a second count.
 */
#define RBP_FOLDED_TOTAL " total="
/* In such a file, a name that several pieces of code have is followed by this, a place and ")". */
#define RBP_FOLDED_PLACE " (at "

/* Some bytes of the file. */
struct rbp_substring {
	const char *start, *end;
};

enum rbp_line_kind {
	RBP_LINE_NOTHING, /* blank, or a comment */
	RBP_LINE_TRAILER,
	RBP_LINE_STACK,
	RBP_LINE_STRAY, /* no stack at all, such as a line of a log */
	RBP_LINE_BAD_COUNT, /* a stack, so that leaving it out would change the shares */
};

struct rbp_folded_line {
	enum rbp_line_kind kind;
	size_t number;
	struct rbp_substring text, stack, count;
	struct rbp_substring earlier_count; /* a number just before the count; empty if there is none */
	const char *next;
};

/* Goes on to the next line; from a zeroed one, to the first. Returns false at the end. */
bool rbp_folded_next_line(const struct rbp_bytes *text, struct rbp_folded_line *line);
/* Whether it has two frames or more, and not a sentence's semicolon. */
bool rbp_substring_has_frames(struct rbp_substring text);
/* Whether a name ends in a word that could be taken for a count. */
bool rbp_name_ends_in_count(const char *name);
