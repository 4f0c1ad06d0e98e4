#include "features/context/frames.h"

#include <string.h>

#include "features/context/endpoints.h"

/* A tag is rbp_entry_point_named() of the method, with this flag if the user chose it. */
#define TAG_CHOSEN 0x80

struct rbp_endpoint_tagger rbp_endpoint_tagger_new(const struct rbp_context_settings *settings)
{
	struct rbp_endpoint_tagger tagger = { .frameworks = settings->endpoints };

	for (size_t i = 0; i < settings->endpoint_frame_count; i++)
		RBP_VEC_PUSH(&tagger.chosen, { .method = settings->endpoint_frames[i] });
	return tagger;
}

uint8_t rbp_endpoint_tag(struct rbp_endpoint_tagger *tagger, const struct rbp_code *code)
{
	uint8_t tag = 0;

	if (tagger->frameworks && code->is_def)
		tag = rbp_entry_point_named(code->defined_as ? code->defined_as : code->name);
	RBP_VEC_EACH(chosen, &tagger->chosen) {
		if (strcmp(chosen->method, code->name) != 0)
			continue;
		chosen->found = true;
		tag |= TAG_CHOSEN;
	}
	return tag;
}

struct rbp_endpoint_frames rbp_endpoint_frames_find(struct rbp_ruby *ruby, const struct rbp_tagged_frame *tagged,
						    size_t count)
{
	struct rbp_endpoint_frames found = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint8_t tag = tagged[i].tags[RBP_FEATURE_context], entry_point = tag & ~TAG_CHOSEN;

		if ((tag & TAG_CHOSEN) && !found.chosen)
			found.chosen = tagged[i].name;
		if (!entry_point)
			continue;
		rbp_entry_point_set(ruby, entry_point, tagged[i].iseq);
		if (!found.entry_points[0]) {
			found.entry_points[0] = entry_point;
			found.may_be_cut = tagged[i].follows_cut;
		} else if (!found.entry_points[1]) {
			found.entry_points[1] = entry_point;
		}
	}
	return found;
}
