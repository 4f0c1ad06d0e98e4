#include "cmd/no_match.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "profile/kept.h"

#define EXAMPLES 5
#define REQUEST_EXAMPLES 3

/* The profile's key for the label of the first filter that has values, or RBP_NO_STRING. */
static uint32_t first_filtered_key(const struct rbp_filter *filter, const struct rbp_profile *profile)
{
	static const enum rbp_label_id labels[RBP_FILTER_KINDS] = {
		[RBP_FILTER_PID] = RBP_LABEL_PID,
		[RBP_FILTER_THREAD] = RBP_LABEL_THREAD_NAME,
		[RBP_FILTER_STATE] = RBP_LABEL_STATE,
		[RBP_FILTER_ENDPOINT] = RBP_LABEL_ENDPOINT,
		[RBP_FILTER_SPAN] = RBP_LABEL_SPAN_ID,
		[RBP_FILTER_VICTIM] = RBP_LABEL_VICTIM_THREAD_NAME,
		[RBP_FILTER_SERVICE] = RBP_LABEL_SERVICE_NAME,
	};

	for (int kind = 0; kind < RBP_FILTER_KINDS; kind++)
		if (filter->values[kind].count)
			return rbp_label_key(profile, labels[kind]);
	return RBP_NO_STRING;
}

static void note_requests(struct rbp_pool *examples, const struct rbp_profile *profile)
{
	if (examples->entries.count >= REQUEST_EXAMPLES)
		return;
	RBP_CLEANUP(rbp_kept_free) rbp_kept_requests requests = rbp_kept_read(profile);

	for (size_t i = 0; i < requests.count && examples->entries.count < REQUEST_EXAMPLES; i++) {
		const struct rbp_kept_request *request = &requests.items[i];
		RBP_CLEANUP(rbp_free)
		char *text =
			rbp_format("%" PRId64 " (%.80s, %s)", request->id, rbp_profile_text(profile, request->endpoint),
				   rbp_duration_text(request->duration_ns).text);

		rbp_pool_add(examples, text, strlen(text));
	}
}

void rbp_no_match_note(struct rbp_pool *examples, const struct rbp_filter *filter, const struct rbp_profile *profile)
{
	uint32_t key = first_filtered_key(filter, profile);

	if (filter->requests.by_id)
		note_requests(examples, profile);
	if (filter->requests.by_id || key == RBP_NO_STRING)
		return;
	for (uint32_t id = 0; id < profile->label_sets.entries.count && examples->entries.count < EXAMPLES; id++) {
		struct rbp_label label = rbp_profile_label(profile, id, key);

		if (!label.key)
			continue;
		RBP_CLEANUP(rbp_free)
		char *text = label.text ? rbp_format("%.80s", rbp_profile_text(profile, label.text))
					: rbp_format("%lld", (long long)label.number);
		rbp_pool_add(examples, text, strlen(text));
	}
}

int rbp_no_match_of_filters(const struct rbp_selection *selection, const struct rbp_pool *examples,
			    struct rbp_error *err)
{
	char fix[sizeof(err->fix)] = "leave out a filter, or check its spelling";

	for (uint32_t i = 0; i < examples->entries.count; i++)
		snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), "%s '%s'", i ? "," : "; there are samples of",
			 (const char *)rbp_pool_at(examples, i)->bytes);
	return rbp_fail(err, -ENODATA, fix, "no samples match %s", selection->words);
}

static int no_such_request(const struct rbp_selection *selection, const struct rbp_pool *examples,
			   struct rbp_error *err)
{
	char fix[sizeof(err->fix)] = "list the kept requests with --slower-than 0";

	for (uint32_t i = 0; i < examples->entries.count; i++)
		snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), "%s %s", i ? "," : "; among them are",
			 (const char *)rbp_pool_at(examples, i)->bytes);
	return rbp_fail(err, -ENODATA, fix,
			"no kept request matches %s: each endpoint keeps only its %d slowest, and %d ordinary ones",
			selection->words, RBP_KEPT_SLOWEST, RBP_KEPT_ORDINARY);
}

int rbp_no_match_check_requests(const struct rbp_selection *selection, const struct rbp_pool *examples,
				const struct rbp_profile *selected, struct rbp_error *err)
{
	const struct rbp_request_choice *choice = &selection->filter.requests;
	RBP_CLEANUP(rbp_kept_free) rbp_kept_requests requests = rbp_kept_read(selected);

	if (!rbp_kept_types(selected))
		return rbp_fail(err, -ENODATA, "record again with this rbperf, and without --no-requests",
				"requests were not recorded, so none can match %s", selection->words);
	if (!selected->samples.count && !examples->entries.count)
		return rbp_fail(err, -ENODATA, "leave out any other filter; or record while requests are being served",
				"no request matches %s", selection->words);
	if (choice->by_id && requests.count > 1)
		return rbp_fail(err, -EINVAL, "add --endpoint, --pid or --from, or pass only the file that has it",
				"%zu kept requests have the id %" PRId64, requests.count, choice->id);
	return choice->by_id && !requests.count ? no_such_request(selection, examples, err) : 0;
}

int rbp_no_match_of_time(const struct rbp_selection *selection, struct rbp_interval recorded, struct rbp_error *err)
{
	char fix[sizeof(err->fix)];

	if (!recorded.end_ns)
		return rbp_fail(err, -ENODATA, "check that it is the directory you meant",
				"none of the files could be read");
	snprintf(fix, sizeof(fix), "choose a time with data, such as from %s to %s (%s)",
		 rbp_time_point_text(recorded.start_ns).text, rbp_time_point_text(recorded.end_ns).text,
		 rbp_duration_text(recorded.end_ns - recorded.start_ns).text);
	return rbp_fail(err, -ENODATA, fix, "no samples match %s", selection->words ?: "");
}
