/* Sentences on what a profile's figures leave out. The summary, its JSON and the page all show them. */
#pragma once
#include <jansson.h>

#include "profile/profile.h"

json_t *rbp_notes_json(const struct rbp_profile *profile);
/* The same without advice on what else could be recorded. */
json_t *rbp_caveats_json(const struct rbp_profile *profile);
