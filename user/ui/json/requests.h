/* Requests and jobs as JSON. The caller owns each result. */
#pragma once
#include <jansson.h>

#include "analysis/analysis.h"

json_t *rbp_requests_json(const struct rbp_analysis *analysis);
json_t *rbp_capacities_json(const struct rbp_analysis *analysis);
json_t *rbp_slowest_requests_json(const struct rbp_analysis *analysis);
/* One entry of the latter. */
json_t *rbp_kept_request_json(const struct rbp_profile *profile, const struct rbp_kept_request *request,
			      bool may_lack_calls);
