/*
 * The inputs may be thousands of periods, so only one is in memory at a time, besides their sum. But whether an input
 * counts, and which part of it, can depend on those that follow: a later one may hold the same samples, or start
 * earlier and so move a --from or --to that is an offset. The first pass therefore learns when and what each input
 * recorded, and merges on the guess that neither happens, which is usual. If the guess proves wrong, that merge is
 * dropped, and a second pass reads the chosen inputs again.
 */
#include "cmd/inputs.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/idle.h"
#include "base/shell.h"
#include "base/units.h"
#include "cmd/input_list.h"
#include "cmd/no_match.h"
#include "cmd/repeats.h"
#include "format/input.h"
#include "merge/merge.h"
#include "profile/copy.h"
#include "profile/names.h"
#include "profile/statistics.h"
#include "store/search.h"

struct input {
	const char *path;
	bool found; /* in a directory */
	bool unreadable;
	struct rbp_profile *held; /* if it cannot be read twice */
	struct rbp_interval recorded;
};

struct loader {
	const struct rbp_selection *selection;
	struct rbp_input_list list;
	RBP_VEC(struct input) inputs; /* one for each file of the list */
	struct rbp_overlaps *overlaps; /* NULL for one input */
	struct rbp_merge *merge; /* NULL once it is known to be wrong */
	struct rbp_habits habits; /* from before the filters */
	struct rbp_interval recorded; /* of all the inputs */
	size_t merged, unreadable, overlapping; /* inputs */
	struct rbp_pool examples; /* values that a filter could have had */
};

static void drop_merge(struct loader *loader)
{
	rbp_merge_free(&loader->merge);
	rbp_habits_clear(&loader->habits);
	rbp_pool_clear(&loader->examples);
	loader->habits = rbp_habits_new();
	loader->merged = 0;
}

static void close_loader(struct loader *loader)
{
	RBP_VEC_EACH(input, &loader->inputs)
		rbp_profile_free(&input->held);
	rbp_input_list_clear(&loader->list);
	RBP_VEC_FREE(&loader->inputs);
	rbp_overlaps_free(&loader->overlaps);
	drop_merge(loader);
	rbp_habits_clear(&loader->habits);
}

/* A pipe cannot be read twice, and a file with stray lines would be warned of again. */
static bool can_be_read_twice(const char *path, const struct rbp_profile *profile)
{
	struct stat status;

	return strcmp(path, "-") != 0 && (stat(path, &status) || S_ISREG(status.st_mode)) &&
	       !rbp_stat_number(profile, RBP_STAT_SKIPPED_LINES);
}

static int parse_input(const struct loader *loader, struct input *input, struct rbp_profile **out,
		       struct rbp_error *err)
{
	if (input->held) {
		*out = rbp_profile_duplicate(input->held);
		return 0;
	}
	int ret = rbp_input_read(input->path, out, err);

	if (ret)
		return ret;
	rbp_parts_infer(*out);
	if (loader->overlaps && !can_be_read_twice(input->path, *out))
		input->held = rbp_profile_duplicate(*out);
	return 0;
}

/* One bad period must not hide the rest, and the agent may remove one at any time. *out then stays NULL. */
static int read_input(struct loader *loader, struct input *input, struct rbp_profile **out, struct rbp_error *err)
{
	int ret = parse_input(loader, input, out, err);

	if (!ret || !input->found || ret == -EACCES || loader->inputs.count == 1)
		return ret;
	input->unreadable = true;
	/* Its period has been finished since the listing, and has its samples. */
	if (ret == -ENOENT && rbp_store_is_piece(input->path))
		return 0;
	rbp_warn(NULL, "left out: %s", err->cause);
	loader->unreadable++;
	return 0;
}

static struct rbp_profile *read_again(void *context, uint32_t index)
{
	struct loader *loader = context;
	struct rbp_profile *profile = NULL;
	struct rbp_error ignored;

	parse_input(loader, &loader->inputs.items[index], &profile, &ignored);
	return profile;
}

static int64_t time_of(const struct loader *loader, struct rbp_time_point moment, int64_t otherwise)
{
	if (moment.kind != RBP_TIME_POINT_OFFSET)
		return moment.kind ? moment.ns : otherwise;
	return loader->recorded.start_ns + RBP_MIN(moment.ns, INT64_MAX - loader->recorded.start_ns);
}

static struct rbp_interval range_of(const struct loader *loader)
{
	return (struct rbp_interval){ .start_ns = time_of(loader, loader->list.from, 0),
				      .end_ns = time_of(loader, loader->list.to, INT64_MAX) };
}

/* Adds what the selection wants of the profile, which it frees. */
static int merge_input(struct loader *loader, const struct input *input, struct rbp_profile **taken,
		       struct rbp_error *err)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = RBP_TAKE(*taken);
	struct rbp_interval range = range_of(loader);
	struct rbp_filter filter = loader->selection->filter;
	struct rbp_interval recorded = rbp_profile_interval(profile);
	bool whole = range.start_ns <= recorded.start_ns && recorded.end_ns <= range.end_ns;
	int64_t within_ns = whole ? 0 : rbp_coverage_within(profile, range);

	if (!whole && !within_ns)
		return 0;
	/* A kept request has a time even where other samples have none. */
	if (!whole && (rbp_filter_chooses_requests(&filter) || rbp_filter_can_cut(profile))) {
		filter.range = range;
	} else if (!whole && loader->inputs.count == 1 && !input->found) {
		return rbp_fail(err, -EINVAL, "record with --timeline, or leave out --from and --to",
				"%s has no timestamps, so a part of its time cannot be chosen",
				rbp_input_name(input->path));
	} else if (!whole) {
		rbp_stat_add(profile, RBP_STAT_UNCUT_INPUTS, 1);
		rbp_stat_add(profile, RBP_STAT_OUT_OF_RANGE_NS, rbp_excess(profile->duration_ns, within_ns));
	}
	rbp_no_match_note(&loader->examples, &filter, profile);
	if (loader->selection->words) {
		RBP_CLEANUP(rbp_responsible_clear) struct rbp_responsible responsible = rbp_responsible_find(profile);

		rbp_habits_learn(&loader->habits, &responsible);
	}
	loader->merged++;
	return rbp_merge_add(loader->merge, &profile, loader->selection->words ? &filter : NULL,
			     rbp_input_name(input->path), err);
}

/* Notes when the input was recorded, and which samples it has. */
static int survey(struct loader *loader, struct input *input, const struct rbp_profile *profile, struct rbp_error *err)
{
	const char *name = rbp_input_name(input->path);
	bool offsets = loader->list.from.kind == RBP_TIME_POINT_OFFSET || loader->list.to.kind == RBP_TIME_POINT_OFFSET;

	input->recorded = rbp_profile_interval(profile);
	if (!input->recorded.start_ns && (loader->list.from.kind || loader->list.to.kind))
		return rbp_fail(err, -EINVAL, "leave out --from and --to", "%s does not say when it was recorded",
				name);
	/* An offset counts from the earliest start. */
	if (offsets && input->recorded.start_ns < loader->recorded.start_ns)
		drop_merge(loader);
	if (!loader->recorded.start_ns || input->recorded.start_ns < loader->recorded.start_ns)
		loader->recorded.start_ns = input->recorded.start_ns;
	loader->recorded.end_ns = RBP_MAX(loader->recorded.end_ns, input->recorded.end_ns);
	if (!loader->overlaps)
		return 0;
	rbp_overlaps_add(loader->overlaps, input - loader->inputs.items, profile, input->found);
	if (rbp_stat_number(profile, RBP_STAT_FORGOTTEN_PARTS))
		rbp_warn(
			"pass the files that it was made from instead",
			"%s is a sum of more than %s separate parts: if other inputs hold its oldest, they count twice",
			name, rbp_count_text(RBP_MAX_PARTS).text);
	return 0;
}

static int first_pass(struct loader *loader, struct rbp_error *err)
{
	RBP_VEC_EACH(input, &loader->inputs) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		int ret = read_input(loader, input, &profile, err);

		if (!ret && profile)
			ret = survey(loader, input, profile, err);
		if (ret)
			return ret;
		if (!profile || !loader->merge)
			continue;
		ret = merge_input(loader, input, &profile, err);
		if (!ret)
			continue;
		if (!loader->overlaps)
			return ret;
		/* The fault may be in an input that turns out to be left out. */
		drop_merge(loader);
	}
	return 0;
}

static bool is_outside(const struct input *input, struct rbp_interval range)
{
	return input->recorded.end_ns < range.start_ns || input->recorded.start_ns > range.end_ns;
}

static int second_pass(struct loader *loader, struct rbp_error *err)
{
	struct rbp_interval range = range_of(loader);

	loader->merge = rbp_merge_new();
	RBP_VEC_EACH(input, &loader->inputs) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		enum rbp_overlap_fate fate = rbp_overlaps_verdict(loader->overlaps, input - loader->inputs.items)->fate;

		loader->overlapping += fate == RBP_SECOND_AGENT;
		if (fate != RBP_KEPT || input->unreadable || is_outside(input, range))
			continue;
		int ret = read_input(loader, input, &profile, err);

		if (ret || (profile && (ret = merge_input(loader, input, &profile, err))))
			return ret;
	}
	return 0;
}

static int explain_repeats(const struct loader *loader, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) const char **names = rbp_alloc(loader->inputs.count, sizeof(*names));

	for (size_t i = 0; i < loader->inputs.count; i++)
		names[i] = rbp_input_name(loader->inputs.items[i].path);
	return rbp_repeats_explain(loader->overlaps, names, loader->inputs.count, err);
}

static int merge_inputs(struct loader *loader, struct rbp_error *err)
{
	RBP_VEC_EACH(file, &loader->list.files)
		RBP_VEC_PUSH(&loader->inputs, (struct input){ .path = file->path, .found = file->found });
	if (loader->inputs.count > 1)
		loader->overlaps = rbp_overlaps_new(loader->inputs.count, read_again, loader);
	int ret = first_pass(loader, err);

	if (ret || !loader->overlaps)
		return ret;
	if (!rbp_overlaps_choose(loader->overlaps, range_of(loader))) {
		drop_merge(loader);
		ret = explain_repeats(loader, err);
	}
	return ret || loader->merge ? ret : second_pass(loader, err);
}

static void note_source(struct rbp_profile *profile, const char *filters, char *const *paths, size_t count)
{
	RBP_CLEANUP(rbp_free) char *words = NULL;

	for (size_t i = 0; i < count; i++)
		rbp_shell_append(&words, paths[i]);
	RBP_CLEANUP(rbp_free)
	char *source = rbp_format("%s%s%s", words ? words : "", filters ? " " : "", filters ? filters : "");
	profile->source = rbp_profile_string(profile, source);
}

/* The summary has notes on these, but most formats have no place for them. */
static void warn_of_range(const struct loader *loader, const struct rbp_profile *sum)
{
	if (!loader->list.from.kind && !loader->list.to.kind)
		return;
	if (rbp_stat_number(sum, RBP_STAT_UNCUT_INPUTS))
		rbp_info("Files without timestamps that are partly in the range count whole: %s of %zu.",
			 rbp_count_text(rbp_stat_number(sum, RBP_STAT_UNCUT_INPUTS)).text, loader->merged);
	if (rbp_stat_number(sum, RBP_STAT_UNTIMED_SAMPLES))
		rbp_warn(NULL, "samples without a timestamp, such as those of memory, are left out by --from and --to");
}

int rbp_inputs_load(const struct rbp_selection *selection, char *const *paths, size_t count, struct rbp_profile **out,
		    struct rbp_error *err)
{
	RBP_CLEANUP(close_loader)
	struct loader loader = { .selection = selection,
				 .list = { .from = selection->from, .to = selection->to },
				 .merge = rbp_merge_new(),
				 .habits = rbp_habits_new() };
	int ret = rbp_input_list_fill(&loader.list, paths, count, err) ?: merge_inputs(&loader, err);

	if (ret)
		return ret;
	if (!loader.merged)
		return rbp_no_match_of_time(selection, loader.recorded, err);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sum = NULL;

	if ((ret = rbp_merge_finish(loader.merge, &sum, err)))
		return ret;
	if (rbp_filter_chooses_requests(&selection->filter) &&
	    (ret = rbp_no_match_check_requests(selection, &loader.examples, sum, err)))
		return ret;
	if (selection->words && !sum->samples.count)
		return rbp_no_match_of_filters(selection, &loader.examples, err);
	rbp_stat_add(sum, RBP_STAT_UNREADABLE_INPUTS, loader.unreadable);
	rbp_stat_add(sum, RBP_STAT_OVERLAPPING_INPUTS, loader.overlapping);
	warn_of_range(&loader, sum);
	note_source(sum, selection->words, paths, count);
	if (selection->words) {
		rbp_stats_note_filter(sum, selection->words, selection->from.kind || selection->to.kind);
		rbp_activities_label(&loader.habits, sum);
	}
	*out = RBP_TAKE(sum);
	return 0;
}
