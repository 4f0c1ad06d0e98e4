/* What allocates and what stays alive, from a profile alone. Names are borrowed from the profile. */
#pragma once
#include "analysis/growth.h"
#include "analysis/memory_sites.h"

struct rbp_memory {
	bool has_allocated, has_live;
	struct rbp_memory_totals allocated, live;
	struct rbp_growth growth;
};

struct rbp_memory rbp_memory_analyse(const struct rbp_profile *profile);
void rbp_memory_clear(struct rbp_memory *memory);
