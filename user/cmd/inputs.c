#include "cmd/inputs.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analysis/idle.h"
#include "base/shell.h"
#include "base/units.h"
#include "cmd/repeats.h"
#include "format/input.h"
#include "output/saving.h"
#include "profile/copy.h"
#include "profile/merging.h"
#include "profile/names.h"
#include "profile/statistics.h"
#include "store/counters.h"

#define PERIOD_SUFFIX ".pb.gz"
#define EXAMPLES 5
/* How far a file system's clock may be behind. */
#define CLOCK_SLACK_S 300

struct input {
	char *path;
	bool found; /* in a directory */
	bool unreadable;
	struct rbp_profile *held; /* if it cannot be read twice */
	struct rbp_interval recorded;
};

struct loader {
	const struct rbp_selection *selection;
	struct rbp_moment from, to;
	RBP_VEC(struct input) inputs;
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
	RBP_VEC_EACH(input, &loader->inputs) {
		free(input->path);
		rbp_profile_free(&input->held);
	}
	RBP_VEC_FREE(&loader->inputs);
	rbp_overlaps_free(&loader->overlaps);
	drop_merge(loader);
	rbp_habits_clear(&loader->habits);
}

static bool is_directory(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A period is written after it ends, so one written before the range need not be read. */
static bool is_too_old(const struct loader *loader, const struct stat *status)
{
	return loader->from.kind == RBP_MOMENT_CLOCK && loader->to.kind != RBP_MOMENT_OFFSET &&
	       status->st_mtime + CLOCK_SLACK_S < loader->from.ns / (int64_t)RBP_SECOND;
}

/* An output's spool holds copies of periods that are in the agent's directory too. */
static bool is_spool(const FTSENT *entry)
{
	RBP_CLEANUP(rbp_free) char *ledger = entry->fts_info == FTS_D ? rbp_format("%s/ledger", entry->fts_path) : NULL;

	return ledger && rbp_spool_counters_exist(ledger);
}

static bool is_profile_name(const char *name)
{
	return rbp_ends_with(name, PERIOD_SUFFIX) ||
	       (strstr(name, PERIOD_SUFFIX ".") && rbp_ends_with(name, RBP_PARTIAL_SUFFIX));
}

static int list_directory(struct loader *loader, char *path, struct rbp_error *err)
{
	FTS *tree = rbp_allocated(fts_open((char *[]){ path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_names));
	RBP_CLEANUP(rbp_free) char *newest = NULL;
	size_t before = loader->inputs.count;
	time_t newest_time = 0;
	int ret = 0;

	for (FTSENT *entry; !ret && (entry = fts_read(tree));) {
		bool period = entry->fts_info == FTS_F && is_profile_name(entry->fts_name);

		if (entry->fts_level && (entry->fts_name[0] == '.' || is_spool(entry))) {
			fts_set(tree, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_DNR || entry->fts_errno == EACCES) {
			ret = rbp_fail(err, -EACCES, "rerun as its owner, or with sudo", "cannot read %s: %s",
				       entry->fts_path, strerror(entry->fts_errno));
		} else if (period && !is_too_old(loader, entry->fts_statp)) {
			RBP_VEC_PUSH(&loader->inputs,
				     (struct input){ .path = rbp_format("%s", entry->fts_path), .found = true });
		} else if (period && entry->fts_statp->st_mtime >= newest_time) {
			newest_time = entry->fts_statp->st_mtime;
			free(newest);
			newest = rbp_format("%s", entry->fts_path);
		}
	}
	fts_close(tree);
	if (ret || loader->inputs.count > before)
		return ret;
	if (!newest)
		return rbp_fail(err, -ENOENT,
				"pass a profile, or the directory of `rbperf agent -o` once a period has ended",
				"%s is a directory with no *" PERIOD_SUFFIX " files", path);
	/* It is out of range, but lets the message say when there is data for. */
	RBP_VEC_PUSH(&loader->inputs, (struct input){ .path = RBP_TAKE(newest), .found = true });
	return 0;
}

static void resolve_duration(struct rbp_moment *moment, bool ago)
{
	if (moment->kind == RBP_MOMENT_DURATION && ago)
		*moment = (struct rbp_moment){ RBP_MOMENT_CLOCK, (int64_t)rbp_clock_ns(CLOCK_REALTIME) - moment->ns };
	else if (moment->kind == RBP_MOMENT_DURATION)
		moment->kind = RBP_MOMENT_OFFSET;
}

/* What a recording that did not finish has left stands in for a file that is missing. The caller frees the path. */
static char *file_for(const char *path, bool alone)
{
	bool missing = access(path, F_OK);
	RBP_CLEANUP(rbp_free)
	char *partial = strcmp(path, "-") != 0 && (missing || alone) ? rbp_saving_find(path) : NULL;

	if (partial && missing) {
		rbp_info("Reading %s, since the recording into %s has not finished.", partial, path);
		return RBP_TAKE(partial);
	}
	if (partial) {
		RBP_CLEANUP(rbp_free) char *fix = rbp_format("to see that one, pass %s", partial);

		rbp_warn(fix, "%s is from before a recording that has not finished", path);
	}
	return rbp_format("%s", path);
}

static int list(struct loader *loader, char *const *paths, size_t count, struct rbp_error *err)
{
	bool directories = false;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		directories |= is_directory(paths[i]);
	resolve_duration(&loader->from, directories);
	resolve_duration(&loader->to, directories);
	if (loader->from.kind && loader->from.kind == loader->to.kind && loader->from.ns >= loader->to.ns)
		return rbp_fail(err, -EINVAL,
				directories ? "for a directory, durations count back from now: --from 10m --to 5m"
					    : "swap them",
				"--from is not before --to");
	for (size_t i = 0; i < count && !ret; i++) {
		if (is_directory(paths[i]))
			ret = list_directory(loader, paths[i], err);
		else
			RBP_VEC_PUSH(&loader->inputs, (struct input){ .path = file_for(paths[i], count == 1) });
	}
	return ret;
}

/* A pipe cannot be, and a file with stray lines would be warned of again. */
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
	if (ret == -ENOENT && strstr(input->path, "Z.piece-"))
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

static int64_t time_of(const struct loader *loader, struct rbp_moment moment, int64_t otherwise)
{
	if (moment.kind != RBP_MOMENT_OFFSET)
		return moment.kind ? moment.ns : otherwise;
	return loader->recorded.start_ns + RBP_MIN(moment.ns, INT64_MAX - loader->recorded.start_ns);
}

/* For the message if nothing matches: what the first filter by label could have been. */
static void note_examples(struct loader *loader, const struct rbp_profile *profile)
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
	int kind = 0;

	while (kind < RBP_FILTER_KINDS && !loader->selection->filter.values[kind].count)
		kind++;
	uint32_t key = kind < RBP_FILTER_KINDS ? rbp_label_key(profile, labels[kind]) : RBP_NO_STRING;
	for (uint32_t id = 0; key != RBP_NO_STRING && id < profile->label_sets.entries.count &&
			      loader->examples.entries.count < EXAMPLES;
	     id++) {
		struct rbp_label label = rbp_profile_label(profile, id, key);

		if (!label.key)
			continue;
		RBP_CLEANUP(rbp_free)
		char *text = label.text ? rbp_format("%.80s", rbp_profile_text(profile, label.text))
					: rbp_format("%lld", (long long)label.number);
		rbp_pool_add(&loader->examples, text, strlen(text));
	}
}

static struct rbp_interval range_of(const struct loader *loader)
{
	return (struct rbp_interval){ time_of(loader, loader->from, 0), time_of(loader, loader->to, INT64_MAX) };
}

/* Takes *taken. */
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
	if (!whole && rbp_filter_can_cut(profile)) {
		filter.range = range;
	} else if (!whole && loader->inputs.count == 1 && !input->found) {
		return rbp_fail(err, -EINVAL, "record with --timeline, or leave out --from and --to",
				"%s has no timestamps, so a part of its time cannot be chosen",
				rbp_input_name(input->path));
	} else if (!whole) {
		rbp_stat_add(profile, RBP_STAT_UNCUT_INPUTS, 1);
		rbp_stat_add(profile, RBP_STAT_OUT_OF_RANGE_NS, rbp_excess(profile->duration_ns, within_ns));
	}
	note_examples(loader, profile);
	if (loader->selection->words)
		rbp_habits_learn(&loader->habits, profile);
	loader->merged++;
	return rbp_merge_add(loader->merge, &profile, loader->selection->words ? &filter : NULL,
			     rbp_input_name(input->path), err);
}

static int survey(struct loader *loader, struct input *input, const struct rbp_profile *profile, struct rbp_error *err)
{
	const char *name = rbp_input_name(input->path);
	bool offsets = loader->from.kind == RBP_MOMENT_OFFSET || loader->to.kind == RBP_MOMENT_OFFSET;

	input->recorded = rbp_profile_interval(profile);
	if (!input->recorded.start_ns && (loader->from.kind || loader->to.kind))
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

/* Merges as it surveys, in the hope that the first input is the earliest and that none overlap, as is usual. */
static int first_pass(struct loader *loader, struct rbp_error *err)
{
	RBP_VEC_EACH(input, &loader->inputs) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		int ret = read_input(loader, input, &profile, err);

		if (ret || (profile && (ret = survey(loader, input, profile, err))))
			return ret;
		if (!profile || !loader->merge || !(ret = merge_input(loader, input, &profile, err)))
			continue;
		if (!loader->overlaps)
			return ret;
		/* The fault may be in an input that turns out to be left out. */
		drop_merge(loader);
	}
	return 0;
}

static int second_pass(struct loader *loader, struct rbp_error *err)
{
	struct rbp_interval range = range_of(loader);

	loader->merge = rbp_merge_new();
	RBP_VEC_EACH(input, &loader->inputs) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		enum rbp_overlap_fate fate = rbp_overlaps_verdict(loader->overlaps, input - loader->inputs.items)->fate;

		loader->overlapping += fate == RBP_SECOND_AGENT;
		if (fate != RBP_KEPT || input->unreadable || input->recorded.end_ns < range.start_ns ||
		    input->recorded.start_ns > range.end_ns)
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

/* Holds one input at a time, however many there are. */
static int merge_inputs(struct loader *loader, struct rbp_error *err)
{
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

static int nothing_left(const struct loader *loader, struct rbp_error *err)
{
	const char *words = loader->selection->words;
	char fix[512] = "leave out a filter, or check its spelling";

	if (!loader->recorded.end_ns && !loader->merged)
		return rbp_fail(err, -ENODATA, "check that it is the directory you meant",
				"none of the files could be read");
	if (!loader->merged)
		snprintf(fix, sizeof(fix), "choose a time with data, such as from %s to %s (%s)",
			 rbp_moment_text(loader->recorded.start_ns).text, rbp_moment_text(loader->recorded.end_ns).text,
			 rbp_duration_text(loader->recorded.end_ns - loader->recorded.start_ns).text);
	for (uint32_t i = 0; i < loader->examples.entries.count; i++)
		snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), "%s '%s'", i ? "," : "; there are samples of",
			 (const char *)rbp_pool_at(&loader->examples, i)->bytes);
	return rbp_fail(err, -ENODATA, fix, "no samples match %s", words ? words : "");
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
	if (!loader->from.kind && !loader->to.kind)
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
				 .from = selection->from,
				 .to = selection->to,
				 .merge = rbp_merge_new(),
				 .habits = rbp_habits_new() };
	int ret = list(&loader, paths, count, err) ?: merge_inputs(&loader, err);

	if (ret)
		return ret;
	if (!loader.merged)
		return nothing_left(&loader, err);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sum = NULL;

	if ((ret = rbp_merge_finish(loader.merge, &sum, err)))
		return ret;
	if (selection->words && !sum->samples.count)
		return nothing_left(&loader, err);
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
