#include "ui/json/parts.h"

json_t *rbp_states_json(const int64_t ns[RBP_STATES])
{
	json_t *object = json_object();

	for (int state = 0; state < RBP_STATES; state++)
		rbp_json_set_integer(object, rbp_state_names[state], ns[state]);
	return object;
}

json_t *rbp_place_json(const struct rbp_place *place)
{
	return json_pack("{ss ss si}", "name", place->name, "file", place->file, "line", place->line);
}

json_t *rbp_memory_site_json(const struct rbp_profile *profile, const struct rbp_memory_site *site)
{
	struct rbp_place place = rbp_place_of(profile, site->location);
	json_t *object = rbp_place_json(&place);

	rbp_json_set_text_or_null(object, "class", site->class_name);
	rbp_json_set_text_or_null(object, "endpoint", site->endpoint);
	rbp_json_set_integer(object, "objects", site->objects);
	rbp_json_set_integer(object, "bytes", site->bytes);
	return object;
}
