/*
 * Statistics as text. Every format stores one as the comment `#KEY=VALUE`, or `#process.PID.KEY=VALUE`: pprof leaves
 * comments that start with '#' out of its reports' headers. No other module reads or writes that text.
 */
#pragma once
#include "profile/profile.h"

/* Appends the statistic. Any comment is one: an unknown key, a malformed value or plain prose is kept as it is. */
void rbp_comment_read(struct rbp_stats *stats, const char *comment);
/* The caller frees it. A statistic that was read and not changed gives the comment that it was read from. */
char *rbp_comment_of(const struct rbp_stat *stat);

/* Reads a file's comments, given as ids of the profile's strings. False if they are past the limits of input. */
bool rbp_comments_read(struct rbp_profile *profile, const uint32_t *strings, size_t count);

/* A profile's comments, for a file that has them in its table of strings. */
struct rbp_comment_list {
	int64_t *strings;
	size_t count;
	struct rbp_pool more_strings; /* those that the profile lacks. Their ids go on from its own */
};

struct rbp_comment_list rbp_comment_list_of(const struct rbp_profile *profile);
void rbp_comment_list_clear(struct rbp_comment_list *list);

/* Puts them in the order of their comments, with `heap_growth.2` before `heap_growth.10`. */
void rbp_comments_sort(struct rbp_stats *stats);
