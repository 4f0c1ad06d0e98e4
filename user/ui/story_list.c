/* The kept requests that are over a length, and what they have in common. */
#include <inttypes.h>
#include <string.h>

#include "analysis/percent.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "profile/statistics.h"
#include "ui/story.h"
#include "ui/story_parts.h"

#define ROWS 15
#define ROW "%10s  %-12s %8s %8s  "
#define SHARED_ROWS 4
/* Requests came together if this many began within one in so many of the recording's time. */
#define LEAST_TOGETHER 3
#define TOGETHER_PARTS 10

/* For so many of the profile's requests. The caller frees it. */
static char *counted_noun(const rbp_requests *counts, uint64_t count)
{
	enum rbp_request_kind kind = counts->count ? counts->items[0].kind : RBP_WEB_REQUEST;

	RBP_VEC_EACH(endpoint, counts)
		if (endpoint->kind != kind)
			return rbp_format("%s requests and jobs", rbp_count_text(count).text);
	return rbp_format("%s %s%s", rbp_count_text(count).text, rbp_request_noun(kind), rbp_plural(count));
}

static void write_count(const struct rbp_sheet *sheet, const struct rbp_chosen_requests *chosen)
{
	struct rbp_figure limit = rbp_duration_text(chosen->choice.slower_than_ns);
	RBP_CLEANUP(rbp_free) char *all = counted_noun(&chosen->counts, chosen->count);
	RBP_CLEANUP(rbp_free) char *slow = counted_noun(&chosen->counts, chosen->slow_count);
	RBP_CLEANUP(rbp_free) char *text = NULL;

	if (!chosen->slow_count) {
		rbp_sheet_wrap(sheet, 0, "Of the %s counted, none took over %s.", all, limit.text);
		return;
	}
	if (chosen->slow_quality == RBP_COUNT_LOWER_BOUND)
		text = rbp_format("At least %s", slow);
	else
		text = rbp_format("%s%s of %s", chosen->slow_quality == RBP_COUNT_ESTIMATE ? "About " : "",
				  rbp_count_text(chosen->slow_count).text, all);
	rbp_sheet_wrap(sheet, 0, "%s took over %s, and %s of those kept %s stacks.", text, limit.text,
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
	fputc('\n', sheet->out);
	rbp_sheet_styled(sheet, RBP_BOLD, "What the %s have in common", rbp_count_text(chosen->list.count).text);
	fputc('\n', sheet->out);
	for (size_t i = 0; i < RBP_MIN(chosen->shared.count, SHARED_ROWS); i++) {
		const struct rbp_shared_part *shared = &chosen->shared.items[i];
		int used = fprintf(sheet->out, "%3zu of them, %3.0f%% of the time  %-9s ", shared->requests,
				   rbp_percent(shared->part.ns, chosen->total_ns),
				   rbp_story_state_name(shared->part.state, shared->part.dependency));

		rbp_line_row_end(sheet, used, "", chosen->profile, shared->part.line);
	}
	if (!chosen->shared.count)
		rbp_sheet_wrap(sheet, 0, "No line takes %d%% of more than one of them.", RBP_SHARED_PERCENT);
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
