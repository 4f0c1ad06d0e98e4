#include "analysis/sections/waits.h"

rbp_wait_sites rbp_wait_sites_of(const struct rbp_summary *summary)
{
	const struct rbp_tally *waits = &summary->analysis.evidence.of[RBP_CHOSEN_WAIT_TIME];
	RBP_CLEANUP(rbp_shares_free) rbp_shares lines = rbp_tally_rank_pairs(waits, RBP_BY_LINE, RBP_BY_STATE);
	rbp_wait_sites sites = { 0 };

	for (size_t i = 0; i < rbp_summary_rows(summary, lines.count); i++) {
		struct rbp_wait_site site = {
			.place = rbp_place_of(summary->analysis.profile, lines.items[i].key),
			.state = lines.items[i].second_key,
			.ns = lines.items[i].value,
		};

		RBP_VEC_PUSH(&sites, site);
	}
	return sites;
}

void rbp_wait_sites_free(rbp_wait_sites *sites)
{
	RBP_VEC_FREE(sites);
}
