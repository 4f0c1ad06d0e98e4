/* Where a kept request made its calls, so that its waits for I/O can be given their dependency. */
#pragma once
#include "analysis/app_line.h"
#include "profile/kept.h"

#define RBP_NO_DEPENDENCY RBP_DEPENDENCIES

struct rbp_call_sites {
	const struct rbp_responsible *responsible; /* borrowed */
	struct rbp_table sites;
};

struct rbp_call_sites rbp_call_sites_of(const struct rbp_responsible *responsible,
					const struct rbp_kept_request *request);
void rbp_call_sites_clear(struct rbp_call_sites *sites);
/* That of a wait with this stack. RBP_NO_DEPENDENCY if no call was made there, or calls to several. */
enum rbp_dependency rbp_call_sites_dependency(const struct rbp_call_sites *sites, uint32_t stack);
