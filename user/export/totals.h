/* The running totals of one view, for each service, in bounded memory. Not thread-safe. */
#pragma once
#include "export/views.h"

struct rbp_totals;

/* Past `max_entries` stacks and samples, the largest service's totals start again from its last scrape. */
struct rbp_totals *rbp_totals_new(enum rbp_view_kind view, size_t max_entries);
void rbp_totals_add(struct rbp_totals *totals, const struct rbp_profile *cut, uint64_t cut_ns);
/* Those of one service, or of all for NULL. The caller frees the result, which is NULL before the first cut. */
struct rbp_profile *rbp_totals_scrape(struct rbp_totals *totals, const char *name);
void rbp_totals_free(struct rbp_totals **totals);
