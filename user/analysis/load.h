/* All the requests of one kind together, whatever their endpoint. */
#pragma once
#include "base/units.h"
#include "profile/requests.h"

struct rbp_load {
	enum rbp_count_quality quality;
	int64_t count, total_ns;
	int64_t queue_ns, queue_count; /* of those whose time in a queue is known */
};

/* What goes before a count of each quality. */
extern const char *const rbp_count_marks[RBP_COUNT_QUALITIES];

void rbp_load_add(struct rbp_load *load, const struct rbp_endpoint_requests *endpoint);
struct rbp_load rbp_load_of(const rbp_requests *requests, enum rbp_request_kind kind);
/* With its mark, as in "~1,200". */
struct rbp_figure rbp_marked_count_text(int64_t count, enum rbp_count_quality quality);
