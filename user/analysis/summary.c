#include "analysis/summary.h"

#include <string.h>

#include "analysis/dependencies.h"
#include "analysis/request_notes.h"
#include "analysis/verdict.h"
#include "base/shell.h"
#include "base/units.h"

#define PAGE_ARGUMENTS "-o rbperf.html"

/* The notes that only a summary has. */
static void add_own_notes(rbp_notes *notes, const struct rbp_analysis *analysis)
{
	const struct rbp_breakdown *breakdown = &analysis->breakdown;
	const struct rbp_group *stackless =
		rbp_table_find(&breakdown->groups, &(struct rbp_group_key){ .kind = RBP_GROUP_STACKLESS });

	rbp_request_notes_add(notes, analysis);
	if (analysis->by_rbperf && !analysis->filter && !analysis->memory.has_live)
		rbp_note_add(notes, "Not measured: retained objects. To look for a leak, record with --heap.");
	if (stackless && stackless->busy.total_ns > breakdown->busy.total_ns / 100)
		rbp_note_add(notes, "Time without a stack, whose endpoint is not known: %s.",
			     rbp_duration_text(stackless->busy.total_ns).text);
}

/* The busiest endpoint, if it mostly waits; else NULL. */
static const struct rbp_group *waiting_endpoint(const struct rbp_breakdown *breakdown)
{
	const struct rbp_group *busiest = NULL;

	RBP_TABLE_EACH(struct rbp_group, group, &breakdown->groups)
		if (group->key.kind == RBP_GROUP_ENDPOINT &&
		    (!busiest || group->busy.total_ns > busiest->busy.total_ns))
			busiest = group;
	return busiest && busiest->busy.ns[RBP_RUNNING] < busiest->busy.total_ns / 2 ? busiest : NULL;
}

static bool mostly_calls(const struct rbp_analysis *analysis, const struct rbp_group *endpoint)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table calls = rbp_dependencies_by_endpoint(&analysis->calls);

	return rbp_dependency_time(rbp_dependencies_find(&calls, endpoint->key.name)) > endpoint->busy.total_ns / 2;
}

static bool needs_no_quotes(const char *word)
{
	return !word[strspn(word, "abcdefghijklmnopqrstuvwxyz_-")];
}

/* A closer look at the worst thing, or the page once the user has begun to narrow things down. */
static char *choose_next(const struct rbp_summary *summary)
{
	const struct rbp_analysis *analysis = &summary->analysis;
	const struct rbp_group *endpoint = waiting_endpoint(&analysis->breakdown);

	if (summary->type != analysis->profile->default_type && needs_no_quotes(summary->type_name))
		return rbp_format("--type %s " PAGE_ARGUMENTS, summary->type_name);
	if (!analysis->filter && summary->findings.count)
		return rbp_format("%s", summary->findings.items[0].arguments);
	if (!analysis->filter && endpoint) {
		char *arguments = mostly_calls(analysis, endpoint)
					  ? rbp_format("--by call --endpoint")
					  : rbp_format("--type %s --endpoint", rbp_sample_type_name(RBP_TYPE_WALL));

		rbp_shell_append(&arguments, endpoint->name);
		return arguments;
	}
	return rbp_format(PAGE_ARGUMENTS);
}

struct rbp_summary *rbp_summary_new(const struct rbp_profile *profile, uint32_t type, bool is_full)
{
	struct rbp_summary *summary = rbp_alloc(1, sizeof(*summary));

	*summary = (struct rbp_summary){
		.analysis = rbp_analysis_new(profile),
		.type = type,
		.type_name = rbp_profile_text(profile, profile->types[type].name),
		.unit = rbp_profile_text(profile, profile->types[type].unit),
		.is_full = is_full,
		.notes = rbp_notes_of(profile),
	};
	add_own_notes(&summary->notes, &summary->analysis);
	summary->findings = rbp_findings_of(&summary->analysis);
	summary->verdict = summary->findings.count ? NULL : rbp_verdict_without_findings(&summary->analysis);
	summary->next_arguments = choose_next(summary);
	return summary;
}

void rbp_summary_free(struct rbp_summary **summary)
{
	if (!*summary)
		return;
	free((*summary)->next_arguments);
	free((*summary)->verdict);
	rbp_notes_free(&(*summary)->notes);
	rbp_findings_free(&(*summary)->findings);
	rbp_analysis_clear(&(*summary)->analysis);
	rbp_free(summary);
}

bool rbp_summary_is_of_cpu(const struct rbp_summary *summary)
{
	return rbp_sample_type_named(summary->type_name) == RBP_TYPE_CPU;
}

char *rbp_summary_command(const struct rbp_summary *summary, const char *arguments)
{
	const struct rbp_profile *profile = summary->analysis.profile;

	if (!profile->source)
		return NULL;
	return rbp_format("rbperf report %s %s", rbp_profile_text(profile, profile->source), arguments);
}
