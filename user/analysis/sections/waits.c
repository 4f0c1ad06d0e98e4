#include "analysis/sections/waits.h"

#include <string.h>

#include "analysis/call_lines.h"

/* By file and line, as a block and its method share those. */
static int64_t call_time_at(const struct rbp_profile *profile, const rbp_call_lines *calls, struct rbp_place place)
{
	int64_t ns = 0;

	for (size_t i = 0; i < RBP_MIN(calls->count, RBP_SUMMARY_FIRST_ROWS); i++) {
		struct rbp_place own = rbp_place_of(profile, calls->items[i].line.location);

		if (!calls->items[i].is_idle && own.line == place.line && strcmp(own.file, place.file) == 0)
			rbp_value_add(&ns, calls->items[i].ns);
	}
	return ns;
}

rbp_wait_sites rbp_wait_sites_of(const struct rbp_summary *summary)
{
	const struct rbp_tally *waits = &summary->analysis.evidence.of[RBP_CHOSEN_WAIT_TIME];
	RBP_CLEANUP(rbp_shares_free) rbp_shares lines = rbp_tally_rank_pairs(waits, RBP_BY_LINE, RBP_BY_STATE);
	RBP_CLEANUP(rbp_call_lines_free)
	rbp_call_lines calls = rbp_call_lines_of(&summary->analysis, RBP_ENDPOINTS_TOGETHER);
	rbp_wait_sites sites = { 0 };

	for (size_t i = 0; i < rbp_summary_rows(summary, lines.count); i++) {
		struct rbp_wait_site site = {
			.place = rbp_place_of(summary->analysis.profile, lines.items[i].key),
			.state = lines.items[i].second_key,
			.ns = lines.items[i].value,
		};

		site.is_mostly_calls = site.state == RBP_IO &&
				       call_time_at(summary->analysis.profile, &calls, site.place) > site.ns / 2;
		RBP_VEC_PUSH(&sites, site);
	}
	return sites;
}

void rbp_wait_sites_free(rbp_wait_sites *sites)
{
	RBP_VEC_FREE(sites);
}
