/* The JSON objects that both findings and the summary's sections have. The caller owns each result. */
#pragma once
#include <jansson.h>

#include "analysis/memory_sites.h"
#include "analysis/place.h"
#include "profile/states.h"

json_t *rbp_states_json(const int64_t ns[RBP_STATES]);
json_t *rbp_place_json(const struct rbp_place *place);
json_t *rbp_memory_site_json(const struct rbp_profile *profile, const struct rbp_memory_site *site);

static inline void rbp_json_set_integer(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

/* A text that is NULL or empty is null. */
static inline void rbp_json_set_text_or_null(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, text && *text ? json_string(text) : json_null());
}
