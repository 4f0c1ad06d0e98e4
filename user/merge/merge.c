#include "merge/merge.h"

#include <errno.h>
#include <string.h>

#include "format/comments.h"
#include "merge/live_objects.h"
#include "merge/order.h"
#include "merge/sample_types.h"
#include "profile/class_growth.h"
#include "profile/copy.h"
#include "profile/fingerprint.h"
#include "profile/kept_trim.h"
#include "profile/parts.h"
#include "profile/statistics.h"
#include "profile/types.h"

#define MIXED_FILTERS "(filters that differ between the inputs)"

struct input {
	struct rbp_profile *profile;
	struct rbp_filter filter;
	bool filtered;
	const char *name;
};

/* An agent's periods follow one another, so any time between them was dropped, or not recorded. */
struct agent {
	uint64_t scope;
	struct rbp_agent_time periods;
};

/* Stands for the statistics of one recording or period, or of one of its processes, once they are in the sum. */
struct counted {
	uint64_t source; /* rbp_fingerprint_of_statistics() */
	struct rbp_process_name process;
};

struct rbp_merge {
	struct input first; /* held until a second comes: one input alone is not summed */
	size_t added;
	bool filtered;
	char *filters; /* that the inputs had been through; "" for none */
	bool filtered_by_time;
	struct rbp_profile *sum; /* in which every process that has an instance goes by it */
	uint32_t trimmed_samples; /* how many that had when its kept requests were last trimmed */
	struct rbp_type_union types;
	rbp_intervals intervals;
	struct rbp_stat_sums stats;
	struct rbp_live_objects live_objects;
	struct rbp_growth_sums growth;
	struct rbp_parts parts;
	struct rbp_table processes, agents, counted;
};

struct rbp_merge *rbp_merge_new(void)
{
	struct rbp_merge *merge = rbp_alloc(1, sizeof(*merge));

	merge->sum = rbp_profile_new();
	merge->stats = rbp_stat_sums_new();
	merge->live_objects = rbp_live_objects_new();
	merge->growth = rbp_growth_sums_new();
	merge->processes = RBP_PROCESS_SET;
	merge->agents = RBP_TABLE(struct agent, scope);
	merge->counted = RBP_SET(struct counted);
	return merge;
}

void rbp_merge_free(struct rbp_merge **pointer)
{
	struct rbp_merge *merge = *pointer;

	if (!merge)
		return;
	rbp_profile_free(&merge->first.profile);
	rbp_free(&merge->filters);
	rbp_profile_free(&merge->sum);
	rbp_intervals_free(&merge->intervals);
	rbp_stat_sums_clear(&merge->stats);
	rbp_live_objects_clear(&merge->live_objects);
	rbp_growth_sums_clear(&merge->growth);
	rbp_table_clear(&merge->processes);
	rbp_table_clear(&merge->agents);
	rbp_table_clear(&merge->counted);
	rbp_parts_clear(&merge->parts);
	rbp_free(pointer);
}

static void add_figure(struct rbp_merge *merge, enum rbp_stat_id id, uint64_t number)
{
	rbp_stat_sums_add(&merge->stats, &(struct rbp_stat){ .id = id, .number = number }, 0);
}

/* All but the live objects that have a PID, which live_objects.c takes. */
static void add_samples(struct rbp_merge *merge, const struct rbp_process_ids *ids, const struct rbp_profile *selected)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(merge->sum, selected);
	RBP_CLEANUP(rbp_free) uint32_t *types = rbp_alloc(selected->label_sets.entries.count, sizeof(*types));
	uint32_t live_types = rbp_live_types(selected);
	bool unnamed_heap = false;

	for (uint32_t labels = 0; labels < selected->label_sets.entries.count; labels++) {
		struct rbp_process_name name = rbp_process_ids_of_labels(ids, selected, labels);

		types[labels] = name.pid ? ~live_types : UINT32_MAX;
		if (name.pid)
			rbp_copy_relabel(&copier, labels, RBP_LABEL_PROCESS_INSTANCE, name.instance);
	}
	for (uint32_t i = 0; i < selected->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(selected, i);

		rbp_copy_some(&copier, sample, types[sample->key.labels]);
		unnamed_heap |= rbp_sample_has(sample, types[sample->key.labels] & live_types);
	}
	if (unnamed_heap && !rbp_stat_find(selected, RBP_STAT_INPUTS))
		add_figure(merge, RBP_STAT_HEAPS_WITHOUT_PID, 1);
}

static void add_agent(struct rbp_merge *merge, uint64_t scope, const struct rbp_agent_time *more)
{
	struct rbp_agent_time *sum = &((struct agent *)rbp_table_get(&merge->agents, &scope, NULL))->periods;

	sum->time.start_ns = RBP_MIN(sum->time.start_ns ?: INT64_MAX, RBP_MAX(more->time.start_ns, 1));
	sum->time.end_ns = RBP_MAX(sum->time.end_ns, more->time.end_ns);
	rbp_value_add(&sum->covered_ns, RBP_MAX(more->covered_ns, 0));
}

static void add_filters(struct rbp_merge *merge, const struct rbp_profile *selected)
{
	const char *filters = rbp_stat_text(selected, RBP_STAT_FILTER) ?: "";
	RBP_CLEANUP(rbp_free) char *earlier = merge->filters;
	bool alike = !earlier || strcmp(earlier, filters) == 0;

	merge->filters = rbp_format("%s", alike ? filters : MIXED_FILTERS);
	merge->filtered_by_time = alike && rbp_stats_filtered_by_time(selected);
}

/* What a merge says of each recording or period in it. An input that is itself a merge has said that already. */
static void count_input(struct rbp_merge *merge, const struct rbp_process_ids *ids, const struct rbp_profile *selected)
{
	struct rbp_agent_time period = { .time = rbp_profile_interval(selected), .covered_ns = selected->duration_ns };
	struct rbp_stat unnamed = { .id = RBP_STAT_PROCESS_INPUTS_WITHOUT_INSTANCE, .number = 1 };

	RBP_TABLE_EACH(struct rbp_input_process, entry, &ids->processes) {
		unnamed.process = entry->name;
		if (!*entry->name.instance)
			rbp_stat_sums_add(&merge->stats, &unnamed, 0);
	}
	add_figure(merge, RBP_STAT_INPUTS, 1);
	add_figure(merge, RBP_STAT_LAST_START_NS, period.time.start_ns);
	if (period.time.start_ns && rbp_stats_are_of_agent(selected))
		add_agent(merge, rbp_stat_number(selected, RBP_STAT_SCOPE), &period);
}

/* Sends each statistic where its topic says. Parts and live objects are read from the input by their own modules. */
static void add_statistics(struct rbp_merge *merge, const struct rbp_process_ids *ids,
			   const struct rbp_profile *selected)
{
	RBP_CLEANUP(rbp_stats_clear) struct rbp_stats growth = { 0 };
	struct rbp_interval whole = rbp_profile_interval(selected);

	RBP_STATS_EACH(stat, selected) {
		struct rbp_stat renamed = *stat;
		enum rbp_topic topic = stat->row->topic;

		if (stat->process.pid)
			renamed.process = rbp_process_ids_resolve(ids, stat->process);
		if (topic == RBP_TOPIC_GROWTH)
			rbp_stats_push(&growth, &renamed);
		else if (topic == RBP_TOPIC_AGENTS && !stat->malformed)
			add_agent(merge, stat->number, stat->agent);
		else if (topic == RBP_TOPIC_NONE)
			rbp_stat_sums_add(&merge->stats, &renamed, whole.end_ns);
	}
	rbp_growth_sums_add(&merge->growth, &growth, whole);
	add_filters(merge, selected);
	RBP_TABLE_EACH(struct rbp_input_process, entry, &ids->processes)
		rbp_table_get(&merge->processes, &entry->name, NULL);
	if (!rbp_stat_find(selected, RBP_STAT_INPUTS))
		count_input(merge, ids, selected);
}

/* Whether it is a sum from the recording itself, which no filter changes. */
static bool is_recorded_sum(const struct rbp_stat *stat)
{
	if (stat->row->topic == RBP_TOPIC_GROWTH)
		return true;
	return rbp_stat_adds_up(stat) && !rbp_live_objects_take(stat) && stat->id != RBP_STAT_INPUTS &&
	       stat->id != RBP_STAT_CUT_INPUTS && stat->id != RBP_STAT_UNCOUNTED_INPUTS &&
	       stat->id != RBP_STAT_INPUTS_WITHOUT_CALLS;
}

struct recount {
	struct rbp_table *counted;
	uint32_t earlier; /* how many of those are from earlier inputs */
	uint64_t source;
};

static bool was_counted(const struct rbp_stat *stat, void *context)
{
	const struct recount *recount = context;
	struct counted key = { .source = recount->source, .process = stat->process };

	return is_recorded_sum(stat) &&
	       rbp_table_index(recount->counted, rbp_table_get(recount->counted, &key, NULL)) < recount->earlier;
}

/* Each selection of a recording has the statistics of the whole, so only the first to bring them keeps them. */
static void drop_counted(struct rbp_merge *merge, struct rbp_profile *input)
{
	struct recount recount = { .counted = &merge->counted,
				   .earlier = merge->counted.count,
				   .source = rbp_fingerprint_of_statistics(input) };

	if (recount.source && rbp_stat_find(input, RBP_STAT_FILTER))
		rbp_stats_drop_if(input, was_counted, &recount);
}

/* The copy lacks the stacks and labels that only the dropped requests had. */
static void trim_kept_requests(struct rbp_merge *merge)
{
	if (rbp_kept_trim(merge->sum)) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *untidy = merge->sum;

		merge->sum = rbp_profile_duplicate(untidy);
	}
	merge->trimmed_samples = merge->sum->samples.count;
}

static int add_input(struct rbp_merge *merge, struct input *input, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *whole = RBP_TAKE(input->profile);
	int ret = rbp_type_union_add(&merge->types, merge->sum, whole, input->name, err);

	if (ret)
		return ret;
	drop_counted(merge, whole);
	const struct rbp_filter *filter = input->filtered ? &input->filter : NULL;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *filtered = filter ? rbp_filter_apply(filter, whole) : NULL;
	RBP_CLEANUP(rbp_process_ids_clear) struct rbp_process_ids ids = rbp_process_ids_new(whole);
	const struct rbp_profile *selected = filtered ?: whole;

	rbp_coverage_read(selected, &merge->intervals);
	rbp_parts_add(&merge->parts, selected);
	add_samples(merge, &ids, selected);
	add_statistics(merge, &ids, selected);
	rbp_live_objects_add(&merge->live_objects, &ids, whole, selected, filter);
	/* Only when the sum has doubled, so that many inputs take time in proportion to their number. */
	if (merge->sum->samples.count / 2 > merge->trimmed_samples)
		trim_kept_requests(merge);
	return 0;
}

int rbp_merge_add(struct rbp_merge *merge, struct rbp_profile **profile, const struct rbp_filter *filter,
		  const char *name, struct rbp_error *err)
{
	struct input input = { .profile = RBP_TAKE(*profile), .filtered = filter, .name = name };

	if (filter)
		input.filter = *filter;
	merge->filtered |= input.filtered;
	if (!merge->added++) {
		merge->first = input;
		return 0;
	}
	int ret = merge->first.profile ? add_input(merge, &merge->first, err) : 0;

	if (ret)
		rbp_profile_free(&input.profile);
	return ret ?: add_input(merge, &input, err);
}

static void write_processes(struct rbp_merge *merge)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table repeated = RBP_PROCESS_SET;
	struct rbp_profile *sum = merge->sum;

	RBP_STAT_EACH(stat, sum, RBP_STAT_PROCESS_INPUTS_WITHOUT_INSTANCE)
		if (stat->number > 1)
			rbp_table_get(&repeated, &stat->process, NULL);
	rbp_stat_add(sum, RBP_STAT_AMBIGUOUS_PIDS, rbp_count_ambiguous_pids(&merge->processes, &repeated));
	RBP_TABLE_EACH(struct rbp_process_name, process, &merge->processes)
		if (*process->instance)
			rbp_stat_append(sum, &(struct rbp_stat){ .id = RBP_STAT_PROCESS_INSTANCE,
								 .process = *process,
								 .text = process->instance });
}

static void write_agents(struct rbp_merge *merge)
{
	int64_t missing_ns = 0;

	RBP_TABLE_EACH(struct agent, agent, &merge->agents) {
		const struct rbp_agent_time *periods = &agent->periods;
		int64_t length_ns = RBP_MAX(periods->time.end_ns - periods->time.start_ns, 0);

		rbp_value_add(&missing_ns, RBP_MAX(length_ns - periods->covered_ns, 0));
		rbp_stat_append(merge->sum,
				&(struct rbp_stat){ .id = RBP_STAT_AGENT, .number = agent->scope, .agent = periods });
	}
	rbp_stat_add(merge->sum, RBP_STAT_MISSING_NS, missing_ns);
}

/* How many processes have a PID, and how many counts of live objects with a made-up instance. */
struct sharers {
	int64_t pid;
	uint32_t processes, heaps;
};

static bool is_alone(const struct rbp_table *sharers, const struct rbp_process_name *name)
{
	const struct sharers *found = rbp_table_find(sharers, &name->pid);

	return found && (rbp_process_is_heap(name) ? found->heaps : found->processes) == 1;
}

/* A copy in a fixed order, in which a process that is alone under its PID has no instance, as in a recording. */
static struct rbp_profile *final_copy(const struct rbp_merge *merge, const struct rbp_table *heap_names)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table sharers = RBP_TABLE(struct sharers, pid);
	const struct rbp_profile *sum = merge->sum;
	RBP_CLEANUP(rbp_free) bool *alone = rbp_alloc(sum->label_sets.entries.count, sizeof(*alone));
	struct rbp_profile *copy = rbp_type_union_profile(sum);

	RBP_TABLE_EACH(struct rbp_process_name, process, &merge->processes)
		((struct sharers *)rbp_table_get(&sharers, &process->pid, NULL))->processes++;
	RBP_TABLE_EACH(struct rbp_process_name, heap, heap_names)
		((struct sharers *)rbp_table_get(&sharers, &heap->pid, NULL))->heaps += rbp_process_is_heap(heap);
	for (uint32_t labels = 0; labels < sum->label_sets.entries.count; labels++) {
		struct rbp_process_name name = rbp_process_of(sum, labels);

		alone[labels] = *name.instance && is_alone(&sharers, &name);
	}
	rbp_profile_copy_in_order(copy, sum, RBP_LABEL_PROCESS_INSTANCE, alone);
	RBP_STATS_EACH(stat, sum) {
		struct rbp_stat renamed = *stat;

		if (is_alone(&sharers, &stat->process))
			renamed.process = (struct rbp_process_name){ .pid = stat->process.pid };
		rbp_stat_append(copy, &renamed);
	}
	return copy;
}

static int too_large(const char *what, struct rbp_error *err)
{
	return rbp_fail(err, -ERANGE, "merge fewer of them, or narrow them with --from or a filter",
			"cannot merge these files: the sum of their %s is too large, over the limit of 2^63", what);
}

static int finish_sum(struct rbp_merge *merge, struct rbp_profile **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table heap_names = RBP_PROCESS_SET;
	struct rbp_profile *sum = merge->sum;
	int ret = rbp_type_union_finish(&merge->types, sum, &merge->stats, err);

	if (ret)
		return ret;
	rbp_live_objects_finish(&merge->live_objects, sum, &merge->stats, &heap_names);
	if (merge->processes.count)
		add_figure(merge, RBP_STAT_PROCESSES, merge->processes.count);
	rbp_stat_sums_write(&merge->stats, sum);
	write_processes(merge);
	write_agents(merge);
	if (*merge->filters)
		rbp_stats_note_filter(sum, merge->filters, merge->filtered_by_time);
	int type = rbp_type_over(sum, INT64_MAX - 1);

	if (type >= 0)
		return too_large(rbp_profile_text(sum, sum->types[type].name), err);
	if (!rbp_growth_sums_write(&merge->growth, sum) || merge->stats.overflowed ||
	    (rbp_stat_find(sum, RBP_STAT_FORMAT) && !rbp_stats_fit(sum)))
		return too_large("statistics", err);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *result = final_copy(merge, &heap_names);

	if (!rbp_coverage_write(result, &merge->intervals))
		return too_large("durations", err);
	rbp_parts_write(&merge->parts, result);
	rbp_comments_sort(&result->stats);
	*out = RBP_TAKE(result);
	return 0;
}

int rbp_merge_finish(struct rbp_merge *merge, struct rbp_profile **out, struct rbp_error *err)
{
	struct input *only = &merge->first;

	trim_kept_requests(merge);
	int ret = merge->added == 1 ? 0 : finish_sum(merge, out, err);

	if (merge->added == 1)
		*out = only->filtered ? rbp_filter_apply(&only->filter, only->profile) : RBP_TAKE(only->profile);
	if (!ret && merge->filtered)
		rbp_stats_drop_absent(*out);
	return ret;
}
