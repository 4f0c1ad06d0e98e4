/* What differs between the back ends that are pushed to: how a period becomes requests, and what each refuses. */
#pragma once
#include "export/options.h"
#include "export/slice.h"
#include "http/client.h"

struct rbp_http_requests {
	struct rbp_request *items;
	size_t count, capacity;
};

struct rbp_protocol {
	/* Gives the same requests whenever it is given the same period. */
	void (*encode)(const struct rbp_profile *period, const struct rbp_output_options *options,
		       struct rbp_http_requests *requests);
	/* May be NULL. Whether an answer of 2xx refuses part of the request after all, and why. */
	bool (*refuses_part)(const struct rbp_response *response, struct rbp_error *err);
	uint64_t max_age_ns; /* of what the server takes; 0 for any */
};

extern const struct rbp_protocol rbp_pyroscope, rbp_otlp, rbp_datadog;

/* Adds a request for the slice. Returns false, and adds none, if it would be too large and the slice `can_split`. */
typedef bool rbp_slice_encoder(const struct rbp_slice *slice, bool can_split, void *context);

/* Halves a slice of an rbp_groups until every part has been encoded. A part of one sample cannot be split. */
void rbp_split(struct rbp_slice slice, rbp_slice_encoder *encode, void *context);
void rbp_http_requests_clear(struct rbp_http_requests *requests);
