#include "analysis/load.h"

const char *const rbp_count_marks[RBP_COUNT_QUALITIES] = {
	[RBP_COUNT_EXACT] = "",
	[RBP_COUNT_ESTIMATE] = "~",
	[RBP_COUNT_LOWER_BOUND] = ">=",
};

void rbp_load_add(struct rbp_load *load, const struct rbp_endpoint_requests *endpoint)
{
	load->quality = RBP_MAX(load->quality, endpoint->quality);
	rbp_value_add(&load->count, endpoint->count);
	rbp_value_add(&load->total_ns, endpoint->total_ns);
	rbp_value_add(&load->queue_ns, endpoint->queue_ns);
	rbp_value_add(&load->queue_count, endpoint->queue_count);
}

struct rbp_load rbp_load_of(const rbp_requests *requests, enum rbp_request_kind kind)
{
	struct rbp_load load = { .quality = RBP_COUNT_EXACT };

	RBP_VEC_EACH(endpoint, requests)
		if (endpoint->kind == kind)
			rbp_load_add(&load, endpoint);
	return load;
}

struct rbp_figure rbp_marked_count_text(int64_t count, enum rbp_count_quality quality)
{
	struct rbp_figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.28s", rbp_count_marks[quality], rbp_count_text(count).text);
	return figure;
}
