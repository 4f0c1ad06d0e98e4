/* The kept requests that are over a length, and what they have in common. */
#include <inttypes.h>
#include <string.h>

#include "analysis/percent.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "profile/states.h"
#include "profile/statistics.h"
#include "ui/story.h"
#include "ui/story_parts.h"

#define ROWS 15
#define ROW "%10s  %-12s %8s %8s  "
#define SHARED_ROWS 4
#define LEAST_SHARED_PERCENT 5
/* Requests came together if this many began within one in so many of the recording's time. */
#define LEAST_TOGETHER 3
#define TOGETHER_PARTS 10

static void write_count(const struct rbp_sheet *sheet, const struct rbp_chosen_requests *chosen)
{
	static const char *const hedges[RBP_COUNT_QUALITIES] = {
		[RBP_COUNT_EXACT] = "", [RBP_COUNT_ESTIMATE] = "About ", [RBP_COUNT_LOWER_BOUND] = "At least "
	};
	const char *noun = chosen->counts.count ? rbp_request_kind_names[chosen->counts.items[0].kind] : "request";
	struct rbp_figure limit = rbp_duration_text(chosen->choice.slower_than_ns);

	RBP_VEC_EACH(counts, &chosen->counts)
		if (counts->kind != chosen->counts.items[0].kind)
			noun = "requests and job";
	if (!chosen->count)
		rbp_sheet_wrap(sheet, 0, "%s kept %s%s took over %s. How many did in all is not known.",
			       rbp_count_text(chosen->list.count).text, noun, rbp_plural(chosen->list.count),
			       limit.text);
	else if (!chosen->slow_count)
		rbp_sheet_wrap(sheet, 0, "Of %s %s%s that were counted, none took over %s.",
			       rbp_count_text(chosen->count).text, noun, rbp_plural(chosen->count), limit.text);
	else
		rbp_sheet_wrap(sheet, 0, "%s%s of %s %s%s took over %s, and %s of those kept %s stacks.",
			       hedges[chosen->slow_quality], rbp_count_text(chosen->slow_count).text,
			       rbp_count_text(chosen->count).text, noun, rbp_plural(chosen->count), limit.text,
			       rbp_count_text(chosen->list.count).text, chosen->list.count == 1 ? "its" : "their");
}

static void write_request(const struct rbp_sheet *sheet, const struct rbp_profile *profile,
			  const struct rbp_chosen_request *request)
{
	const struct rbp_kept_request *kept = request->kept;
	const struct rbp_phase *longest = rbp_longest_phase(&request->phases);
	RBP_CLEANUP(rbp_free) char *id = rbp_format("%" PRId64, kept->id);
	RBP_CLEANUP(rbp_free) char *time = rbp_story_time_text(kept->start_ns);
	int used = fprintf(sheet->out, ROW, id, strchr(time, ' ') ? strchr(time, ' ') + 1 : time,
			   rbp_duration_text(kept->duration_ns).text,
			   kept->queue_ns < 0 ? "?" : rbp_duration_text(kept->queue_ns).text);
	RBP_CLEANUP(rbp_free)
	char *endpoint = rbp_text_fit(rbp_profile_text(profile, kept->endpoint),
				      RBP_MAX(rbp_excess(sheet->width, used), sheet->width / 2));

	fprintf(sheet->out, "%s\n", endpoint);
	if (longest)
		rbp_story_phase_end(sheet, fprintf(sheet->out, "%12s", ""), profile, longest);
}

static void write_requests(const struct rbp_sheet *sheet, const struct rbp_chosen_requests *chosen, bool all)
{
	size_t shown = all ? chosen->list.count : RBP_MIN(chosen->list.count, ROWS);

	fputc('\n', sheet->out);
	rbp_sheet_styled(sheet, RBP_BOLD, ROW "%s", "id", "began", "length", "queue",
			 "endpoint; below, its largest phase");
	fputc('\n', sheet->out);
	for (size_t i = 0; i < shown; i++)
		write_request(sheet, chosen->profile, &chosen->list.items[i]);
	if (shown < chosen->list.count)
		rbp_sheet_wrap(sheet, 0, "--all has the other %s.", rbp_count_text(chosen->list.count - shown).text);
}

/* Says nothing that would be true of any requests of this profile. */
static void write_likenesses(const struct rbp_sheet *sheet, const struct rbp_chosen_requests *chosen)
{
	const struct rbp_kept_request *first = chosen->list.items[0].kept;
	bool has_one_endpoint = chosen->counts.count > 1, has_one_pid = false;
	int64_t earliest_ns = INT64_MAX, latest_ns = 0;

	RBP_STAT_EACH(server, chosen->profile, RBP_STAT_PROCESS_SERVER)
		has_one_pid |= server->process.pid != first->pid;
	RBP_VEC_EACH(request, &chosen->list) {
		has_one_endpoint &= request->kept->endpoint == first->endpoint;
		has_one_pid &= request->kept->pid == first->pid;
		earliest_ns = RBP_MIN(earliest_ns, RBP_MAX(request->kept->start_ns, 0));
		latest_ns = RBP_MAX(latest_ns, request->kept->start_ns);
	}
	if (has_one_endpoint)
		rbp_sheet_wrap(sheet, 0, "All are of %s.", rbp_profile_text(chosen->profile, first->endpoint));
	if (has_one_pid)
		rbp_sheet_wrap(sheet, 0, "All ran in PID %" PRId64 ".", first->pid);
	if (chosen->list.count >= LEAST_TOGETHER &&
	    latest_ns - earliest_ns < chosen->profile->duration_ns / TOGETHER_PARTS)
		rbp_sheet_wrap(sheet, 0, "All began within %s of one another, in a recording of %s.",
			       rbp_duration_text(latest_ns - earliest_ns).text,
			       rbp_duration_text(chosen->profile->duration_ns).text);
}

static void write_shared(const struct rbp_sheet *sheet, const struct rbp_chosen_requests *chosen)
{
	size_t rows = 0;

	fputc('\n', sheet->out);
	rbp_sheet_styled(sheet, RBP_BOLD, "What the %s have in common", rbp_count_text(chosen->list.count).text);
	fputc('\n', sheet->out);
	RBP_VEC_EACH(shared, &chosen->shared) {
		double percent = rbp_percent(shared->part.ns, chosen->total_ns);

		if (shared->requests < 2 || percent < LEAST_SHARED_PERCENT || rows++ >= SHARED_ROWS)
			continue;
		int used = fprintf(sheet->out, "%4.0f%% of their time, in %3zu: %-8s  ", percent, shared->requests,
				   rbp_state_names[shared->part.state]);

		rbp_story_row_end(sheet, used, "", chosen->profile, shared->part.line);
	}
	if (!rows)
		rbp_sheet_wrap(sheet, 0, "No line that several of them ran has %d%% of their time.",
			       LEAST_SHARED_PERCENT);
	write_likenesses(sheet, chosen);
}

void rbp_slow_list_write(const struct rbp_chosen_requests *chosen, bool all, FILE *out)
{
	struct rbp_sheet sheet = rbp_sheet_for(out);
	RBP_CLEANUP(rbp_free) char *next = NULL;

	write_count(&sheet, chosen);
	if (chosen->list.count) {
		write_requests(&sheet, chosen, all);
		next = rbp_format("--request %" PRId64, chosen->list.items[0].kept->id);
	} else if (chosen->count) {
		rbp_sheet_wrap(&sheet, 0, "The slowest took about %s.", rbp_duration_text(chosen->max_ns).text);
	}
	if (chosen->list.count > 1)
		write_shared(&sheet, chosen);
	rbp_story_ending(&sheet, chosen->profile, next);
}
