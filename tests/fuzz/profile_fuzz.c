/* pprof and folded files, and every format that is made from what they hold. */
#include "analysis/diff.h"
#include "format/datadog.h"
#include "format/firefox.h"
#include "format/folded.h"
#include "format/input.h"
#include "format/pprof.h"
#include "format/speedscope.h"
#include "fuzz.h"
#include "merge/merge.h"
#include "merge/overlaps.h"
#include "profile/kept_view.h"
#include "ui/diff_text.h"
#include "ui/html.h"
#include "ui/json/summary.h"
#include "ui/story.h"
#include "ui/story_json.h"
#include "ui/summary.h"

static void write_all(const struct rbp_profile *profile, uint32_t type)
{
	RBP_CLEANUP(rbp_fclose) FILE *out = fopen("/dev/null", "we");

	rbp_folded_write_with_trailer(profile, type, out);
	rbp_speedscope_write(profile, type, out);
	rbp_firefox_write(profile, type, out);
	rbp_html_write(profile, type, out);
	rbp_summary_write_json(profile, type, out);
	rbp_datadog_write(profile, out);
}

static void read_back(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *again = NULL;
	FILE *out = stream_to(&file);
	struct rbp_error err;

	rbp_pprof_write(profile, out);
	fclose(out);
	REQUIRE(rbp_input_parse(&file, "the copy", &again, &err) == 0 && again->type_count == profile->type_count);
}

static void compare(const struct rbp_profile *before, const struct rbp_profile *after)
{
	RBP_CLEANUP(rbp_fclose) FILE *out = fopen("/dev/null", "we");
	RBP_CLEANUP(rbp_diff_clear)
	struct rbp_diff diff = { .sides = { { .name = "before", .profile = before },
					    { .name = "after", .profile = after } } };

	rbp_diff_compare(&diff, true);
	rbp_diff_write(&(struct rbp_sheet){ .out = out, .width = RBP_SHEET_PLAIN_WIDTH }, &diff, true);
}

static void cut_and_merge(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_merge_free) struct rbp_merge *merge = rbp_merge_new();
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sum = NULL;
	struct rbp_interval whole = rbp_profile_interval(profile);
	int64_t middle = whole.start_ns + (whole.end_ns - whole.start_ns) / 2;
	struct rbp_filter halves[] = { { .range = { 0, middle } },
				       { .range = { middle, INT64_MAX } },
				       { .focus = NULL } };
	struct rbp_error err;

	for (size_t i = 0; i < ARRAY_SIZE(halves); i++) {
		struct rbp_profile *copy = rbp_filter_apply(&(struct rbp_filter){ .focus = NULL }, profile);

		if (rbp_merge_add(merge, &copy, &halves[i], "a part", &err))
			return;
	}
	if (rbp_merge_finish(merge, &sum, &err))
		return;
	RBP_CLEANUP(rbp_fclose) FILE *out = fopen("/dev/null", "we");

	rbp_summary_write(sum, sum->type_count - 1, out);
	read_back(sum);
	compare(profile, sum);
}

static void tell_requests(const struct rbp_profile *profile, bool all)
{
	struct rbp_filter filter = { .requests.by_duration = true };
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *slow = rbp_filter_apply(&filter, profile);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *view = rbp_kept_view(slow);
	RBP_CLEANUP(rbp_chosen_requests_clear)
	struct rbp_chosen_requests chosen = rbp_chosen_requests_of(slow, filter.requests, all);
	RBP_CLEANUP(rbp_fclose) FILE *out = fopen("/dev/null", "we");

	rbp_slow_list_write(&chosen, all, out);
	json_decref(rbp_chosen_requests_json(&chosen));
	if (!chosen.list.count)
		return;
	chosen.choice.by_id = true;
	rbp_story_write(&chosen, all, out);
	json_decref(rbp_chosen_requests_json(&chosen));
	write_all(view, view->default_type);
}

static struct rbp_profile *load_copy(void *profile, uint32_t input)
{
	(void)input;
	return rbp_filter_apply(&(struct rbp_filter){ .focus = NULL }, profile);
}

static void set_beside_itself(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_overlaps_free) struct rbp_overlaps *overlaps = rbp_overlaps_new(2, load_copy, profile);

	rbp_overlaps_add(overlaps, 0, profile, true);
	rbp_overlaps_add(overlaps, 1, profile, true);
	rbp_overlaps_choose(overlaps, (struct rbp_interval){ 0, INT64_MAX });
	REQUIRE(rbp_overlaps_verdict(overlaps, 0)->fate == RBP_KEPT ||
		rbp_overlaps_verdict(overlaps, 1)->fate == RBP_KEPT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = bytes_of(data, size);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	struct rbp_error err;

	if (rbp_input_parse(&file, "input", &profile, &err))
		return 0;
	write_all(profile, size % profile->type_count);
	read_back(profile);
	rbp_parts_infer(profile);
	set_beside_itself(profile);
	cut_and_merge(profile);
	tell_requests(profile, size % 2);
	return 0;
}
