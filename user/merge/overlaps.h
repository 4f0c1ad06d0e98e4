/* Chooses the inputs of a merge so that no sample counts twice. It keeps only their parts. */
#pragma once
#include "profile/parts.h"

enum rbp_overlap_fate {
	RBP_KEPT, /* or out of the range */
	RBP_REPEATED, /* those that are kept have all its samples */
	RBP_SECOND_AGENT, /* another agent's periods have each of this period's processes, but not for all its time */
	RBP_ENTANGLED, /* those that are kept have some of its samples, and not others */
};

struct rbp_verdict {
	enum rbp_overlap_fate fate;
	/* Unless it is kept: an input that is kept, when they overlap, and whether they are of one recording. */
	uint32_t other;
	struct rbp_interval time;
	bool same_recording;
	bool converted; /* one of the two is a conversion, so the overlap is possible rather than certain */
};

struct rbp_overlaps;

/* Reads an input again, for the caller to own, or gives NULL. Only two selections of one time need that. */
typedef struct rbp_profile *rbp_input_loader(void *context, uint32_t input);

/* For inputs numbered from 0 to before `count`. */
struct rbp_overlaps *rbp_overlaps_new(uint32_t count, rbp_input_loader *load, void *context);
void rbp_overlaps_free(struct rbp_overlaps **overlaps);
/* The profile must have been through rbp_parts_infer(). `found` says that the user named only its directory. */
void rbp_overlaps_add(struct rbp_overlaps *overlaps, uint32_t input, const struct rbp_profile *profile, bool found);
/* Judges all that were added, for a merge of this time, whatever their order. Returns whether each is kept. */
bool rbp_overlaps_choose(struct rbp_overlaps *overlaps, struct rbp_interval range);
const struct rbp_verdict *rbp_overlaps_verdict(const struct rbp_overlaps *overlaps, uint32_t input);
