#include "analysis/findings/findings.h"

#include "analysis/findings/finder.h"

#define SCHEMA(kind, text, finder, type, state) \
	[kind] = { .name = (text), .flame_type = (type), .flame_state = (state) },
const struct rbp_finding_schema rbp_finding_schemas[RBP_FINDING_KINDS] = { RBP_FINDING_TABLE(SCHEMA) };

#define FINDER(kind, text, finder, ...) [kind] = (finder),
static rbp_finder *const finders[RBP_FINDING_KINDS] = { RBP_FINDING_TABLE(FINDER) };

/* An insertion sort, since qsort may reorder findings that lost equally much, as all leaks do. */
static void sort_by_loss(rbp_findings *findings)
{
	for (size_t i = 1; i < findings->count; i++) {
		struct rbp_finding finding = findings->items[i];
		size_t at = i;

		for (; at && findings->items[at - 1].lost_ns < finding.lost_ns; at--)
			findings->items[at] = findings->items[at - 1];
		findings->items[at] = finding;
	}
}

rbp_findings rbp_findings_of(const struct rbp_analysis *analysis)
{
	rbp_findings findings = { 0 };

	for (size_t kind = 0; kind < RBP_FINDING_KINDS; kind++)
		finders[kind](analysis, &findings);
	sort_by_loss(&findings);
	return findings;
}
