#include "analysis/request_notes.h"

#include <string.h>

#include "analysis/endpoint_rows.h"
#include "analysis/percent.h"
#include "analysis/wording.h"
#include "profile/statistics.h"

#define NOTABLE_UNKNOWN_QUEUE_PERCENT 5
#define NOTABLE_UNCOUNTED_PERCENT 25 /* of an endpoint's busy time, and of the recording's length */
#define ESTIMATE_NOTE "Counts with ~ are estimates from a sample, to keep to the cost limit; --overhead raises it."

struct blind_spot {
	const char *reason, *note;
};

/* By the values of RBP_STAT_PROCESS_REQUESTS_UNSEEN. */
static const struct blind_spot blind_spots[] = {
	{ "no_probe", "Without probes, jobs that never wait may be missed, so their counts are a lower bound." },
	{ "probe_paused", "The probe for jobs was hit too often to stay in, so their counts are a lower bound." },
	{ "no_socket_hook",
	  "This kernel shows no sockets, so short requests may be missed: counts are a lower bound." },
	{ "unix_socket",
	  "This kernel shows no unix sockets, so short requests on one may be missed: counts are a lower bound." },
	{ "mn_threads",
	  "Requests and jobs on M:N threads are not counted; run Ruby without RUBY_MN_THREADS to count them." },
};

/* By the values of RBP_STAT_PROCESS_CALLS_UNSEEN. */
static const struct blind_spot hidden_calls[] = {
	{ "no_probe", "Without probes, SQLite's statements are not counted." },
	{ "probe_paused", "SQLite's probes were hit too often to stay in, so its counts are a lower bound." },
	{ "no_socket_hook", "This kernel shows no sockets, so calls to dependencies over them are not counted." },
	{ "unix_socket", "This kernel shows no unix sockets, so calls to dependencies over one are not counted." },
};

static bool has_role(const struct rbp_responsible *responsible, enum rbp_server_frame_role role)
{
	for (uint32_t stack = 1; stack < responsible->profile->stacks.count; stack++)
		if (rbp_server_frame_of(responsible, stack)->role == role)
			return true;
	return false;
}

static void add_hidden_calls(rbp_notes *notes, const struct rbp_profile *profile)
{
	for (size_t i = 0; i < ARRAY_SIZE(hidden_calls); i++) {
		bool applies = false;

		RBP_STAT_EACH(stat, profile, RBP_STAT_PROCESS_CALLS_UNSEEN)
			applies |= strcmp(stat->text, hidden_calls[i].reason) == 0;
		if (applies)
			rbp_note_add(notes, "%s", hidden_calls[i].note);
	}
}

static bool has_estimated_calls(const struct rbp_analysis *analysis)
{
	RBP_VEC_EACH(row, &analysis->calls)
		if (row->key.quality == RBP_COUNT_ESTIMATE)
			return true;
	return false;
}

static void add_qualities(rbp_notes *notes, const struct rbp_analysis *analysis)
{
	bool has_estimate = has_estimated_calls(analysis);

	RBP_VEC_EACH(requests, &analysis->requests)
		has_estimate |= requests->quality == RBP_COUNT_ESTIMATE;
	if (has_estimate)
		rbp_note_add(notes, ESTIMATE_NOTE);
	if (rbp_load_of(&analysis->requests, RBP_CALL).count)
		rbp_note_add(notes,
			     "Short calls of an --endpoint-frame may be missed, so their counts are a lower bound.");
}

static void add_unknown_queues(rbp_notes *notes, const struct rbp_analysis *analysis)
{
	for (enum rbp_request_kind kind = RBP_WEB_REQUEST; kind <= RBP_JOB; kind++) {
		struct rbp_load load = rbp_load_of(&analysis->requests, kind);
		double percent = rbp_percent(load.count - load.queue_count, load.count);

		if (percent >= NOTABLE_UNKNOWN_QUEUE_PERCENT)
			rbp_note_add(notes, "Not measured: the time in a queue of %.0f%% of the %ss.", percent,
				     rbp_request_noun(kind));
	}
}

/* The samples have the time of the requests that were running at either end of the recording, and the counts do not. */
static void add_uncounted_time(rbp_notes *notes, const struct rbp_analysis *analysis)
{
	RBP_CLEANUP(rbp_endpoint_rows_free) rbp_endpoint_rows rows = rbp_endpoint_rows_of(analysis);

	RBP_VEC_EACH(row, &rows) {
		int64_t ns = row->most_ns - (row->requests ? row->time.total_ns : 0);

		if (rbp_percent(ns, RBP_MAX(row->most_ns, analysis->profile->duration_ns)) < NOTABLE_UNCOUNTED_PERCENT)
			continue;
		RBP_CLEANUP(rbp_free) char *name = rbp_name_text(rbp_profile_text(analysis->profile, row->name));

		rbp_note_add(notes,
			     "%s of %s is not counted: it ran past an end of the recording, or on other threads.",
			     rbp_duration_text(ns).text, name);
		return;
	}
}

void rbp_request_notes_add(rbp_notes *notes, const struct rbp_analysis *analysis)
{
	const struct rbp_profile *profile = analysis->profile;
	const struct rbp_responsible *responsible = &analysis->responsible;
	bool has_framework = has_role(responsible, RBP_DISPATCH);

	if (!analysis->by_rbperf)
		return;
	if (!rbp_request_types(profile) && !analysis->filter &&
	    (has_framework || has_role(responsible, RBP_ONE_REQUEST)))
		rbp_note_add(notes, "Requests and jobs are not counted: this was recorded with --no-requests, or by an "
				    "older rbperf.");
	for (size_t i = 0; i < ARRAY_SIZE(blind_spots); i++)
		if (rbp_requests_are_hidden_by(profile, blind_spots[i].reason))
			rbp_note_add(notes, "%s", blind_spots[i].note);
	add_hidden_calls(notes, profile);
	add_qualities(notes, analysis);
	add_unknown_queues(notes, analysis);
	if (!rbp_count_types(profile) || rbp_counts_are_partial(profile))
		return;
	if (has_framework && !rbp_responsible_has_server(responsible, RBP_WEB_REQUEST))
		rbp_note_add(notes, "Requests are not counted or timed, as the server is not Puma, Unicorn, Pitchfork "
				    "or Passenger.");
	else if (!rbp_requests_are_hidden_by(profile, "mn_threads"))
		add_uncounted_time(notes, analysis);
}

rbp_notes rbp_call_notes_of(const struct rbp_analysis *analysis)
{
	rbp_notes notes = rbp_notes_of(analysis->profile);

	add_hidden_calls(&notes, analysis->profile);
	if (has_estimated_calls(analysis))
		rbp_note_add(&notes, ESTIMATE_NOTE);
	return notes;
}
