/*
 * A merge must not count a sample twice, though users pass a recording beside its own copy, filtered selection or
 * conversion. So each profile says what it is made of, in the statistic `part`. A part is one interval of one
 * recording, with the selection (which filters it has been through) and the form (which conversion). Filters,
 * conversions and merges keep the parts up to date, and merge/overlaps.h compares those of its inputs.
 *
 * Two recordings can also have the same samples, if they watched one process at one time. So the processes of each
 * recording are known too: from the samples' labels, or from the statistic `part_processes` where those cannot tell.
 */
#pragma once
#include "profile/coverage.h"
#include "profile/label_digest.h"

/* Those past this limit are only counted, in RBP_STAT_FORGOTTEN_PARTS. */
#define RBP_MAX_PARTS 10000

/* The selection of a part that has all that was recorded in its time. */
#define RBP_WHOLE 1

/* Set in the id of a recording. Without it, the id only names the host of an agent that gave its periods none. */
#define RBP_RECORDING_BIT (1ULL << 63)

/* What a conversion has kept of the samples. 0 is all that was recorded; any other lacks some labels. */
#define RBP_FORM_DATADOG 1U /* under Datadog's names */
#define RBP_FORM_TYPE (~RBP_FORM_DATADOG) /* folded: a hash of the name of the one sample type */

/* A process of a recording. */
struct rbp_member {
	uint64_t recording;
	uint64_t process; /* a hash; 0 for any process that cannot be told from one on another host */
};

/* A zeroed one is empty. */
struct rbp_parts {
	RBP_VEC(struct rbp_part) list;
	RBP_VEC(struct rbp_member) members;
	size_t count_when_tidied; /* of both lists together */
};

/* Says that the profile, with its start and duration, is all of a recording from that time of the monotonic clock. */
void rbp_parts_begin(struct rbp_profile *profile, uint64_t recording, uint64_t monotonic_ns);
/* Makes up parts for a file that has none, from its contents, so that its copies and selections get the same. */
void rbp_parts_infer(struct rbp_profile *profile);
/* Joins the parts of periods whose statistics were put together. */
void rbp_parts_join(struct rbp_profile *profile);
/* For a profile that is made of all of another's time, without its statistics. */
void rbp_parts_copy(struct rbp_profile *to, const struct rbp_profile *from);
/* The form of folded stacks of that type. */
uint32_t rbp_form_of_type(const struct rbp_profile *profile, uint32_t type);
/*
 * Gives `to` the parts of a conversion of `from` to that form. `types` has a bit for each sample type that it keeps.
 * The processes are listed if there are few enough.
 */
void rbp_parts_convert(struct rbp_profile *to, const struct rbp_profile *from, uint32_t form, uint32_t types,
		       size_t most_processes);
/* After a filter. `how` is a hash of it, or 0 if it only cut at the range. A range that ends at 0 is all time. */
void rbp_parts_narrow(struct rbp_profile *profile, uint64_t how, struct rbp_interval range);

/* Adds the profile's. If they are the first, the members are then in order, by recording and then process. */
void rbp_parts_add(struct rbp_parts *parts, const struct rbp_profile *profile);
/* Makes them the profile's. */
void rbp_parts_write(struct rbp_parts *parts, struct rbp_profile *profile);
void rbp_parts_clear(struct rbp_parts *parts);
