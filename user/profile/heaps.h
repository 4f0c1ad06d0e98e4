/*
 * Which counts of live objects stand in a merge. An object that lives through ten periods is in all ten, and a worker
 * that has died has none. So a count gives way to a later one of its process, and to any later recording that would
 * have counted the process had it been alive: one with the same scope.
 */
#pragma once
#include "profile/comments.h"
#include "profile/filter.h"
#include "profile/roster.h"

/* The live objects of one input, until it is known whether they stand. */
struct rbp_held_heaps {
	struct rbp_profile *live;
	struct rbp_table counts;
};

struct rbp_heaps {
	struct rbp_table scopes, processes;
	RBP_VEC(struct rbp_held_heaps) held;
	size_t held_counts, pruned_counts;
};

struct rbp_heaps rbp_heaps_new(void);
void rbp_heaps_clear(struct rbp_heaps *heaps);

/* Whether rbp_heaps_add() deals with this comment. */
bool rbp_heaps_take(const char *comment);
/* Takes the live objects that have a PID from `part`, which is `input` after `filter`. The filter may be NULL. */
void rbp_heaps_add(struct rbp_heaps *heaps, const struct rbp_roster *roster, const struct rbp_profile *input,
		   const struct rbp_profile *part, const struct rbp_filter *filter);
/* Adds those that stand to the sum and their statistics to `comments`, and the names that they have there to `names`.
 */
void rbp_heaps_finish(struct rbp_heaps *heaps, struct rbp_profile *sum, struct rbp_comment_sums *comments,
		      struct rbp_table *names);

/* Whether the comment describes one count, so that a later count replaces it. */
bool rbp_comment_is_of_count(const char *comment);
/* Whether the file does not say which of its processes had ended, and one of several with live objects may have. */
bool rbp_heaps_may_have_ended(const struct rbp_profile *profile);
