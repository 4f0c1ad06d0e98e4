/* Kept requests as JSON. docs/kept-requests.md lists the keys, which programs rely on. */
#pragma once
#include <jansson.h>

#include "analysis/story_choice.h"

/* The keys that --request or --slower-than adds to the summary's, or replaces. The caller owns the object. */
json_t *rbp_chosen_requests_json(const struct rbp_chosen_requests *chosen);
