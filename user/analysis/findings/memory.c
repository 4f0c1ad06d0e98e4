/* Findings on memory: time spent collecting garbage, and leaks. */
#include <math.h>

#include "analysis/findings/finder.h"

#define MAX_LEAKS 3

/*
 * A collection falls on whichever endpoint takes the last free slot, so a few can all fall on an ordinary one. What an
 * endpoint lost is therefore taken one standard error lower. A profile that counts no collections has no such measure.
 */
static struct rbp_threshold gc_threshold(int64_t collections)
{
	return (struct rbp_threshold){
		.of_duration = 2,
		.of_all_work = 15,
		.of_endpoint = 15,
		.against_cpu = true,
		.chance = collections > 0 ? 1 / sqrt((double)collections) : 0,
	};
}

void rbp_find_gc_time(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	const struct rbp_tally *losses = &analysis->evidence.of[RBP_GC_TIME];
	int64_t collections = rbp_tally_total(&analysis->evidence.of[RBP_COLLECTION_COUNT]);
	struct rbp_threshold threshold = gc_threshold(collections);

	if (!rbp_losses_are_notable(analysis, losses, 1, &threshold))
		return;
	int64_t lost_ns = rbp_tally_total(losses);
	uint64_t major = rbp_analysis_process_sum(analysis, RBP_STAT_PROCESS_GC_MAJOR);
	struct rbp_finding *finding = rbp_finding_add(findings, RBP_FINDING_GC, lost_ns, "--state gc",
						      "%s collecting garbage", rbp_duration_text(lost_ns).text);

	if (collections)
		rbp_sentence_add(&finding->title, ", in %s collection%s", rbp_count_text(collections).text,
				 rbp_plural(collections));
	if (collections && major)
		rbp_sentence_add(&finding->title, " (%s major)", rbp_count_text(major).text);
	if (!analysis->filter)
		rbp_sentence_add(&finding->title, ": %.0f%% of the time on a CPU",
				 rbp_percent(lost_ns, rbp_cpu_time(&analysis->breakdown.busy)));
	rbp_finding_add_figure(finding, "collections", collections);
	rbp_finding_add_culprits(finding, RBP_ROLE_CAUSE, analysis, losses);
	rbp_finding_add_victims(finding, analysis, losses);
	rbp_finding_add_gvl_victims(finding, analysis, RBP_GC);
}

static void add_leak(const struct rbp_analysis *analysis, rbp_findings *findings, const struct rbp_memory_site *site)
{
	RBP_CLEANUP(rbp_free) char *where = rbp_location_text(analysis->profile, site->location);
	RBP_CLEANUP(rbp_free) char *endpoint = rbp_name_text(site->endpoint);
	RBP_CLEANUP(rbp_free) char *class_name = rbp_name_text(site->class_name);
	struct rbp_finding *finding =
		rbp_finding_add(findings, RBP_FINDING_LEAK, 0, "--type inuse_objects",
				"about %s objects (%s) from all through the recording are still alive",
				rbp_count_text(site->objects).text, rbp_size_text(site->bytes).text);

	if (*endpoint)
		rbp_sentence_add(&where, " for %s", endpoint);
	if (*class_name)
		rbp_sentence_add(&where, "; the commonest class is %s", class_name);
	finding->memory_culprit = site;
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "allocated in %s", where);
	if (!site->past_major)
		rbp_finding_add_detail(finding, RBP_ROLE_DOUBT,
				       "no major collection has run since, so some may be old garbage");
}

void rbp_find_leaks(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	const rbp_memory_sites *growing = &analysis->memory.growth.sites;

	for (size_t i = 0; i < RBP_MIN(growing->count, MAX_LEAKS); i++)
		add_leak(analysis, findings, &growing->items[i]);
}
