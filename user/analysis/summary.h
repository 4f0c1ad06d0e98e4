/*
 * What a profile comes to, as data. ui/ shows it as text, as JSON and on the page; docs/report.md describes it.
 *
 * The struct has what the whole summary shares. Each section is a struct of its own in sections/, which an output works
 * out from this one when it comes to that section.
 */
#pragma once
#include "analysis/analysis.h"
#include "analysis/findings/findings.h"
#include "analysis/notes.h"

#define RBP_SUMMARY_FIRST_ROWS 20

struct rbp_summary {
	struct rbp_analysis analysis;
	uint32_t type; /* that methods are ranked by */
	const char *type_name, *unit;
	bool is_full; /* lists have every row, instead of the first few */
	rbp_findings findings;
	char *verdict; /* what to say in place of findings, or NULL */
	rbp_notes notes;
	char *next_arguments; /* of the report to look at next */
};

/* Borrows the profile. */
struct rbp_summary *rbp_summary_new(const struct rbp_profile *profile, uint32_t type, bool is_full);
void rbp_summary_free(struct rbp_summary **summary);

/* `rbperf report` of this profile with these arguments; NULL if it has no file to read. The caller frees it. */
char *rbp_summary_command(const struct rbp_summary *summary, const char *arguments);

/* Whether its type is CPU time, as it is unless the user chooses another. */
bool rbp_summary_is_of_cpu(const struct rbp_summary *summary);

/* How many of so many rows a list has. */
static inline size_t rbp_summary_rows(const struct rbp_summary *summary, size_t count)
{
	return summary->is_full ? count : RBP_MIN(count, RBP_SUMMARY_FIRST_ROWS);
}
