/* Counts a request that has ended, and keeps its stacks if it deserves that. */
#pragma once
#include "features/requests/state.h"

/* For one whose whole life was seen. */
void rbp_request_count(struct requests_target *own, struct open_request *request, const struct rbp_end_record *end);
