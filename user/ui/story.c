#include "ui/story.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "analysis/dependencies.h"
#include "analysis/percent.h"
#include "analysis/place.h"
#include "analysis/pool_waits.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "profile/names.h"
#include "profile/states.h"
#include "ui/call_table.h"
#include "ui/story_parts.h"

#define ROW "%8s %8s  %-8s  "
#define HOLDER_NAME_WIDTH 40
/*
 * So that a story fits on a screen, a phase gets rows by its share of the request: one, and one more for each of these.
 */
#define PERCENT_FOR_A_PART 10
#define PERCENT_FOR_A_HOLDER 25
#define MOST_PARTS 5
#define MOST_CALLS 6
#define LEAST_PART_PERCENT 2 /* of the request */
#define LEAST_PERCENT 5 /* of its phase, for a part or a holder */

struct teller {
	struct rbp_sheet sheet;
	const struct rbp_profile *profile;
	const struct rbp_chosen_request *request;
	const char *lock_noun;
	bool all;
};

static void write_title(const struct teller *teller)
{
	const struct rbp_kept_request *kept = teller->request->kept;
	RBP_CLEANUP(rbp_free) char *title = rbp_format("%s %" PRId64, rbp_request_noun(kept->kind), kept->id);

	*title = (char)toupper(*title);
	rbp_sheet_wrap(&teller->sheet, 0, "%s: %s", title, rbp_profile_text(teller->profile, kept->endpoint));
}

static void write_duration(const struct teller *teller)
{
	int64_t ns = teller->request->kept->duration_ns;
	RBP_CLEANUP(rbp_free) char *text = rbp_format("Took %s", rbp_duration_text(ns).text);

	if (teller->request->peers) {
		int64_t median_ns = RBP_MAX(rbp_requests_percentile(teller->request->peers, 50), 1);

		rbp_sentence_add(&text, ", %.1f times its endpoint's median of %s", (double)ns / (double)median_ns,
				 rbp_duration_text(median_ns).text);
	}
	rbp_sheet_wrap(&teller->sheet, 0, "%s", text);
}

static void write_origin(const struct teller *teller)
{
	const struct rbp_kept_request *kept = teller->request->kept;
	RBP_CLEANUP(rbp_free) char *time = rbp_story_time_text(kept->start_ns);

	rbp_sheet_wrap(&teller->sheet, 0, "Began %s in PID %" PRId64 "%s%s", time, kept->pid,
		       kept->thread_name ? ", thread " : "", rbp_profile_text(teller->profile, kept->thread_name));
	if (kept->trace_id)
		rbp_sheet_wrap(&teller->sheet, 0, "Trace %s", rbp_profile_text(teller->profile, kept->trace_id));
}

static void write_states(const struct teller *teller)
{
	const int64_t *state_ns = teller->request->phases.state_ns;
	RBP_CLEANUP(rbp_free) char *text = NULL;

	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		if (rbp_percent(state_ns[state], teller->request->kept->duration_ns) >= 1)
			rbp_sentence_add(&text, "%s%s %s", text ? ", " : "", rbp_state_names[state],
					 rbp_duration_text(state_ns[state]).text);
	if (text)
		rbp_sheet_wrap(&teller->sheet, 0, "By state: %s", text);
}

static void write_dependencies(const struct teller *teller)
{
	struct rbp_dependency_totals totals = rbp_dependency_totals_of(teller->request->kept);
	RBP_CLEANUP(rbp_free) char *text = NULL;

	for (enum rbp_dependency dependency = 0; dependency < RBP_DEPENDENCIES; dependency++)
		if (totals.count[dependency])
			rbp_sentence_add(&text, "%s%s to %s%s%s", text ? ", " : "",
					 rbp_count_text(totals.count[dependency]).text,
					 rbp_dependency_names[dependency], totals.ns[dependency] ? " in " : "",
					 totals.ns[dependency] ? rbp_duration_text(totals.ns[dependency]).text : "");
	if (text)
		rbp_sheet_wrap(&teller->sheet, 0, "Calls: %s", text);
	else if (teller->request->may_lack_calls)
		rbp_sheet_wrap(&teller->sheet, 0,
			       "Calls: not known, as only a sample was counted; --overhead raises the cost limit");
}

static void write_queue(const struct teller *teller)
{
	int64_t ns = teller->request->kept->queue_ns;

	fprintf(teller->sheet.out, ROW, "", ns < 0 ? "?" : rbp_duration_text(ns).text, "queue");
	fputs(ns < 0 ? "not known\n" : "before it began\n", teller->sheet.out);
}

/* Whether the row at this index, of a list that has the longest first, is worth its room. */
static bool has_room(const struct teller *teller, const struct rbp_phase *phase, size_t index, int64_t ns,
		     double percent_for_a_row)
{
	double rows = 1 + rbp_percent(phase->ns, teller->request->kept->duration_ns) / percent_for_a_row;

	return teller->all || ((double)index + 1 <= rows && rbp_percent(ns, phase->ns) >= LEAST_PERCENT);
}

static void write_holder(const struct teller *teller, const struct rbp_phase_holder *holder)
{
	const struct rbp_profile *profile = teller->profile;
	const struct rbp_holder_key *key = &holder->key;
	const char *what = key->state == RBP_LOCK ? teller->lock_noun : "GVL";
	RBP_CLEANUP(rbp_free)
	char *name = rbp_text_fit(rbp_profile_text(profile, key->endpoint ?: key->thread_name), HOLDER_NAME_WIDTH);
	RBP_CLEANUP(rbp_free)
	char *lead = rbp_format("%s held by %s%s%s", what, *name && !key->endpoint ? "thread " : "", name,
				*name ? ": " : "");
	int used = fprintf(teller->sheet.out, "%8s   %8s  ", "", rbp_duration_text(holder->ns).text);

	if (strcmp(rbp_place_of(profile, key->line.location).name, RBP_FRAME_UNSEEN_HOLDER) == 0)
		fprintf(teller->sheet.out, "%s held by a thread that was not seen\n", what);
	else
		rbp_line_row_end(&teller->sheet, used, lead, profile, key->line);
}

/* Its own row says all of a phase that is nearly all at its line, or that has no stack. */
static bool has_parts_to_show(const struct rbp_phase *phase)
{
	const struct rbp_phase_part *longest = &phase->parts.items[0];
	bool has_stack = false;

	RBP_VEC_EACH(part, &phase->parts)
		has_stack |= part->has_stack;
	return has_stack && !(longest->has_stack && rbp_is_nearly_all(longest->ns, phase->ns));
}

static void write_parts(const struct teller *teller, const struct rbp_phase *phase)
{
	for (size_t i = 0; i < RBP_MIN(phase->parts.count, MOST_PARTS); i++) {
		const struct rbp_phase_part *part = &phase->parts.items[i];

		if (!has_room(teller, phase, i, part->ns, PERCENT_FOR_A_PART) ||
		    rbp_percent(part->ns, teller->request->kept->duration_ns) < LEAST_PART_PERCENT)
			break;
		int used = fprintf(teller->sheet.out, "%8s   %8s  %-9s ", "", rbp_duration_text(part->ns).text,
				   rbp_story_state_name(part->state, part->dependency));

		rbp_line_row_end(&teller->sheet, used, "", teller->profile, part->line);
	}
}

static void write_phase(const struct teller *teller, const struct rbp_phase *phase)
{
	struct rbp_figure start = phase->start_ns ? rbp_duration_text(phase->start_ns) : (struct rbp_figure){ "0" };
	int used = fprintf(teller->sheet.out, "%8s ", phase->is_scattered ? "" : start.text);

	rbp_story_phase_end(&teller->sheet, used, teller->profile, phase);
	if (has_parts_to_show(phase))
		write_parts(teller, phase);
	for (size_t i = 0; i < phase->holders.count; i++)
		if (has_room(teller, phase, i, phase->holders.items[i].ns, PERCENT_FOR_A_HOLDER))
			write_holder(teller, &phase->holders.items[i]);
}

static void write_basis(const struct teller *teller)
{
	const struct rbp_phases *phases = &teller->request->phases;
	RBP_CLEANUP(rbp_free)
	char *text = rbp_format("This rests on %s sample%s", rbp_count_text(phases->samples).text,
				rbp_plural(phases->samples));

	if (phases->stackless_ns)
		rbp_sentence_add(&text, "; %s (%.0f%%) has no stack.", rbp_duration_text(phases->stackless_ns).text,
				 rbp_percent(phases->stackless_ns, teller->request->kept->duration_ns));
	else
		rbp_sentence_add(&text, ", and all of it has a stack.");
	if (phases->list.count < teller->request->kept->steps.count)
		rbp_sentence_add(&text, " --all has its %s steps.",
				 rbp_count_text(teller->request->kept->steps.count).text);
	fputc('\n', teller->sheet.out);
	rbp_sheet_wrap(&teller->sheet, 0, "%s", text);
}

static void write_calls(const struct teller *teller)
{
	rbp_call_lines shown = teller->request->calls;
	size_t count = shown.count;

	if (!count)
		return;
	shown.count = teller->all ? count : RBP_MIN(count, MOST_CALLS);
	fputc('\n', teller->sheet.out);
	rbp_call_table_write(&teller->sheet, teller->profile, &shown,
			     (struct rbp_call_table_options){ .is_of_one_request = true, .all = teller->all });
	if (shown.count < count)
		rbp_sheet_wrap(&teller->sheet, 0, "--all has the other %s.", rbp_count_text(count - shown.count).text);
}

void rbp_story_write(const struct rbp_chosen_requests *chosen, bool all, FILE *out)
{
	struct teller teller = {
		.sheet = rbp_sheet_for(out), .profile = chosen->profile, .request = &chosen->list.items[0], .all = all
	};

	teller.lock_noun = rbp_locks_are_pools(teller.profile, teller.request->kept) ? "connection" : "lock";
	write_title(&teller);
	write_origin(&teller);
	write_duration(&teller);
	write_states(&teller);
	write_dependencies(&teller);
	fputc('\n', out);
	rbp_sheet_styled(&teller.sheet, RBP_BOLD, ROW "%s", "start", "length", "state", "where");
	fputc('\n', out);
	write_queue(&teller);
	RBP_VEC_EACH(phase, &teller.request->phases.list)
		write_phase(&teller, phase);
	write_calls(&teller);
	write_basis(&teller);
	rbp_story_ending(&teller.sheet, chosen->profile, "-o request.html");
}
