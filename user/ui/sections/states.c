/* Busy and idle time, by state. */
#include <string.h>

#include "analysis/percent.h"
#include "analysis/wording.h"
#include "ui/sections/sections.h"

#define LEAST_PERCENT 0.5

static const char *const state_words[RBP_STATES] = {
	[RBP_RUNNING] = "cpu",	   [RBP_GC] = "gc",	      [RBP_RUNNABLE] = "run queue", [RBP_GVL_WAIT] = "GVL wait",
	[RBP_LOCK] = "lock",	   [RBP_IO] = "io",	      [RBP_SLEEP] = "sleep",	    [RBP_WAIT] = "wait",
	[RBP_STOPPED] = "stopped", [RBP_UNKNOWN] = "unknown",
};

/* "cpu 60%, io 40%", for the caller to free. NULL if there is no time. */
static char *shares_text(const struct rbp_state_times *times)
{
	char *text = NULL;

	for (int state = 0; state < RBP_STATES; state++) {
		double percent = rbp_percent(times->ns[state], times->total_ns);

		if (percent > LEAST_PERCENT)
			rbp_sentence_add(&text, "%s%s %.0f%%", text ? ", " : "", state_words[state], percent);
	}
	return text;
}

void rbp_section_states(const struct rbp_sheet *sheet, const struct rbp_summary *summary,
			const struct rbp_room *room __attribute__((unused)))
{
	const struct rbp_breakdown *breakdown = &summary->analysis.breakdown;
	RBP_CLEANUP(rbp_free) char *busy = shares_text(&breakdown->busy);
	RBP_CLEANUP(rbp_free) char *idle = shares_text(&breakdown->idle);

	if (!busy && !idle)
		return;
	fputc('\n', sheet->out);
	rbp_sheet_styled(sheet, RBP_BOLD, "Busy ");
	rbp_sheet_wrap(sheet, strlen("Busy "), "%s of thread time%s%s",
		       rbp_duration_text(breakdown->busy.total_ns).text, busy ? ": " : "", busy ?: "");
	if (!idle)
		return;
	rbp_sheet_styled(sheet, RBP_BOLD, "Idle ");
	rbp_sheet_wrap(sheet, strlen("Idle "), "%s, set aside (%s); idle throughout: %s of %s threads",
		       rbp_duration_text(breakdown->idle.total_ns).text, idle,
		       rbp_count_text(breakdown->idle_threads).text, rbp_count_text(breakdown->threads).text);
}
