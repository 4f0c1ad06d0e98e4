/*
 * What a profile is made of: stretches of recordings, each with the processes that it has. They are in its comments,
 * and last through filters and merges, so that two files that hold the same samples can be told from two that do not.
 */
#pragma once
#include "profile/coverage.h"
#include "profile/label_digest.h"

#define RBP_MAX_PARTS 10000
/* The count of those past that limit. */
#define RBP_COMMENT_FORGOTTEN "forgotten_parts"

/* The selection of a part that has all that was recorded in its time. */
#define RBP_WHOLE 1

/* Set in the id of a recording. Without it, the id only names the host of an agent that gave its periods none. */
#define RBP_RECORDING_BIT (1ULL << 63)

/* What a conversion has kept of the samples. 0 is all that was recorded; any other lacks some labels. */
#define RBP_FORM_DATADOG 1U /* under Datadog's names */
#define RBP_FORM_TYPE (~RBP_FORM_DATADOG) /* folded: a hash of the name of the one sample type */

struct rbp_member {
	uint64_t recording;
	uint64_t process; /* a hash; 0 stands for all that cannot be told from another host's */
};

/* A zeroed one is empty. */
struct rbp_parts {
	RBP_VEC(struct rbp_part) list;
	RBP_VEC(struct rbp_member) members;
	size_t tidied; /* how many of both there were when they were last joined */
};

/* Says that the profile, with its start and duration, is all of a recording from that time of the monotonic clock. */
void rbp_parts_begin(struct rbp_profile *profile, uint64_t recording, uint64_t monotonic_ns);
/* Gives a file that names no parts some, by what else it holds, so that its copies and selections have the same. */
void rbp_parts_infer(struct rbp_profile *profile);
/* Joins the parts of periods whose comments were put together. */
void rbp_parts_join(struct rbp_profile *profile);
/* For a profile that is made of all of another's time, without its comments. */
void rbp_parts_copy(struct rbp_profile *to, const struct rbp_profile *from);
/* The form of folded stacks of that type. */
uint32_t rbp_form_of_type(const struct rbp_profile *profile, uint32_t type);
/* For a conversion of `from` to that form, which keeps `types` (bits). It lists the processes if there are few enough.
 */
void rbp_parts_convert(struct rbp_profile *to, const struct rbp_profile *from, uint32_t form, uint32_t types,
		       size_t most_processes);
/* After a filter. `how` is a hash of it, or 0 if it only cut at the range. A range that ends at 0 is all time. */
void rbp_parts_narrow(struct rbp_profile *profile, uint64_t how, struct rbp_interval range);

/* Adds the profile's. If they are the first, the members are then in order, by recording and then process. */
void rbp_parts_add(struct rbp_parts *parts, const struct rbp_profile *profile);
/* Whether that deals with this comment. */
bool rbp_parts_take(const char *comment);
/* Makes them the profile's. */
void rbp_parts_write(struct rbp_parts *parts, struct rbp_profile *profile);
void rbp_parts_clear(struct rbp_parts *parts);
