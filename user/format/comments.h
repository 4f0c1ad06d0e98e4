/*
 * Statistics as text. Every format stores one as the comment `#KEY=VALUE`, or `#process.PID.KEY=VALUE`: pprof leaves
 * comments that start with '#' out of its reports' headers. No other module reads or writes that text.
 */
#pragma once
#include "profile/stat.h"

/* Appends the statistic. Any comment is one: an unknown key, a malformed value or plain prose is kept as it is. */
void rbp_comment_read(struct rbp_stats *stats, const char *comment);
/* The caller frees it. A statistic that was read and not changed gives the comment that it was read from. */
char *rbp_comment_of(const struct rbp_stat *stat);
/* Puts them in the order of their comments, with `heap_growth.2` before `heap_growth.10`. */
void rbp_comments_sort(struct rbp_stats *stats);
