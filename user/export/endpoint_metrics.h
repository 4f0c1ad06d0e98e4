/*
 * One service's running totals of requests and jobs, by endpoint, for /metrics. Not thread-safe.
 *
 * Applications name their endpoints, so the names have a bound for each service, and one for all together. Half of the
 * latter is kept for services that have few. The requests of a name that finds no room are summed under [other].
 */
#pragma once
#include "export/slice.h"

#define RBP_ENDPOINTS_PER_SERVICE 200
#define RBP_ENDPOINTS_IN_ALL 4000
#define RBP_FEW_ENDPOINTS 20
/* After this long without a sign of life a service is forgotten, and so is an endpoint whose room may be needed. */
#define RBP_METRICS_FORGET_NS (3600 * RBP_SECOND)

enum rbp_endpoint_family {
	RBP_FAMILY_DURATION,
	RBP_FAMILY_QUEUE,
	RBP_FAMILY_STATES,
	RBP_FAMILY_OVERFLOW,
	RBP_ENDPOINT_FAMILIES,
};

/* A zeroed one is empty. */
struct rbp_endpoint_metrics {
	struct rbp_table endpoints;
	uint32_t names; /* the endpoints but for [other] */
	uint64_t overflow; /* the requests whose name found no room */
};

/* What the services of one cut have in common. */
struct rbp_metrics_cut {
	uint64_t at_ns;
	uint32_t names; /* of all services; kept up to date */
	bool lost_requests; /* whose, nobody knows: so every count is a lower bound */
};

/* Adds the service's samples. */
void rbp_endpoint_metrics_add(struct rbp_endpoint_metrics *metrics, const struct rbp_slice *slice,
			      struct rbp_metrics_cut *cut);
void rbp_endpoint_metrics_clear(struct rbp_endpoint_metrics *metrics);

void rbp_endpoint_family_begin(enum rbp_endpoint_family family, FILE *out);
/* The service's series of that family. `service` is its label, as it is written. */
void rbp_endpoint_family_write(enum rbp_endpoint_family family, const struct rbp_endpoint_metrics *metrics,
			       const char *service, FILE *out);
