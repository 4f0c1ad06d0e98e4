/* Finds the frames of a stack that say which endpoint it serves: those of a framework, and those that the user chose.
 */
#pragma once
#include "features/context/settings.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/resolver.h"

struct rbp_chosen_frame {
	const char *method; /* borrowed */
	bool found;
};

struct rbp_endpoint_tagger {
	bool frameworks; /* are looked for */
	RBP_VEC(struct rbp_chosen_frame) chosen;
};

struct rbp_endpoint_tagger rbp_endpoint_tagger_new(const struct rbp_context_settings *settings);
/* The feature's tag for this code, or 0. */
uint8_t rbp_endpoint_tag(struct rbp_endpoint_tagger *tagger, const struct rbp_code *code);

struct rbp_endpoint_frames {
	uint8_t entry_points[2]; /* rbp_entry_point_named() of the two outermost that have one */
	bool may_be_cut; /* another may be among the frames that were left out, further out than those */
	uint32_t chosen; /* the name, in the profile, of the outermost that the user chose; or 0 */
};

/* From a stack's tagged frames. Also has the walker look at those of a framework from now on. */
struct rbp_endpoint_frames rbp_endpoint_frames_find(struct rbp_ruby *ruby, const struct rbp_tagged_frame *tagged,
						    size_t count);
