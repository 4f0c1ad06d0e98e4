#include "merge/live_objects.h"

#include <inttypes.h>

#include "profile/copy.h"
#include "profile/heaps.h"
#include "profile/statistics.h"
#include "profile/types.h"

/* One process's live objects at one time. */
struct count {
	struct rbp_process_name name, process; /* they differ if the process has no instance */
	struct rbp_interval counted; /* the recording or period at whose end it was made */
	uint64_t scope;
	bool has_ended;
};

struct scope {
	uint64_t id;
	int64_t start_ns; /* of its latest recording */
};

struct process {
	struct rbp_process_name name;
	int64_t end_ns; /* of its latest count */
	bool has_current_count;
};

/* One input, while it is added. */
struct intake {
	struct rbp_live_objects *all;
	const struct rbp_process_ids *ids;
	const struct rbp_filter *filter; /* may be NULL */
	struct rbp_interval whole;
	bool merged; /* its counts are listed, with their times and scopes */
	struct rbp_held_counts held;
	RBP_VEC(struct scope) scopes;
};

struct rbp_live_objects rbp_live_objects_new(void)
{
	return (struct rbp_live_objects){ .scopes = RBP_TABLE(struct scope, id),
					  .processes = RBP_TABLE(struct process, name) };
}

static void release(struct rbp_held_counts *held)
{
	rbp_profile_free(&held->live);
	rbp_table_clear(&held->counts);
}

void rbp_live_objects_clear(struct rbp_live_objects *all)
{
	RBP_VEC_EACH(held, &all->held)
		release(held);
	RBP_VEC_FREE(&all->held);
	rbp_table_clear(&all->scopes);
	rbp_table_clear(&all->processes);
}

bool rbp_live_objects_take(const struct rbp_stat *stat)
{
	return stat->row->topic == RBP_TOPIC_LIVE_OBJECTS || stat->row->topic == RBP_TOPIC_HEAP_HISTORY;
}

/* A process without an instance gets one for this count, so that its counts at other times stay apart. */
static struct rbp_process_name name_of_count(struct rbp_process_name process, struct rbp_interval counted)
{
	char times[48];

	snprintf(times, sizeof(times), "%" PRId64 " %" PRId64, counted.start_ns, counted.end_ns);
	if (!*process.instance)
		snprintf(process.instance, sizeof(process.instance), RBP_HEAP_INSTANCE "%016" PRIx64,
			 rbp_stable_hash(0, times));
	return process;
}

/* Until the input is held, its counts are under the names that it gives them. */
static struct rbp_process_name key_in_input(const struct intake *intake, struct rbp_process_name name)
{
	return rbp_process_is_heap(&name) ? name : rbp_process_ids_resolve(intake->ids, name);
}

static struct rbp_process_name key_of_sample(const struct intake *intake, const struct rbp_profile *profile,
					     const struct rbp_sample *sample)
{
	struct rbp_process_name name = rbp_process_of(profile, sample->key.labels);

	return rbp_process_is_heap(&name) ? name : rbp_process_ids_of_labels(intake->ids, profile, sample->key.labels);
}

static struct count *count_for(struct intake *intake, struct rbp_process_name key)
{
	bool added;
	struct count *count = rbp_table_get(&intake->held.counts, &key, &added);

	if (added) {
		count->process = rbp_process_ids_resolve(intake->ids, key);
		count->counted = intake->whole;
	}
	return count;
}

static void note_count(struct rbp_live_objects *all, struct rbp_process_name name, int64_t end_ns)
{
	struct process *process = rbp_table_get(&all->processes, &name, NULL);

	process->end_ns = RBP_MAX(process->end_ns, end_ns);
}

static void read_count(struct intake *intake, const struct rbp_stat *stat)
{
	struct count *count = count_for(intake, key_in_input(intake, stat->process));

	count->has_ended |= stat->id == RBP_STAT_PROCESS_HEAP_ENDED;
	if (stat->id == RBP_STAT_PROCESS_HEAP_COUNTED && !stat->malformed) {
		count->counted.start_ns = RBP_MAX(stat->interval->start_ns, 0);
		count->counted.end_ns = RBP_MAX(stat->interval->end_ns, count->counted.start_ns);
		count->scope = stat->number;
	}
}

/*
 * A recording that left a process out found it gone, which outdates its earlier counts as a count of nothing would.
 * Not so if the user asks for that process: they want its last count.
 */
static bool was_found_gone(const struct intake *intake, int64_t pid)
{
	return !intake->merged && !(intake->filter && rbp_filter_names_pid(intake->filter, pid));
}

static void read_statistic(struct intake *intake, const struct rbp_stat *stat)
{
	struct rbp_process_name process = rbp_process_ids_resolve(intake->ids, stat->process);

	if (stat->row->topic == RBP_TOPIC_LIVE_OBJECTS)
		read_count(intake, stat);
	else if (stat->id == RBP_STAT_PROCESS_HEAP_LAST_COUNT)
		note_count(intake->all, process, stat->malformed ? 0 : rbp_stat_capped(stat));
	else if (stat->id == RBP_STAT_PROCESS_HEAP_LEFT_OUT)
		note_count(intake->all, process, was_found_gone(intake, process.pid) ? intake->whole.end_ns : 0);
	else if (stat->id == RBP_STAT_HEAP_SCOPE && !stat->malformed)
		RBP_VEC_PUSH(&intake->scopes, { .id = stat->number, .start_ns = *stat->start_ns });
}

/* For a file that names no scope: its agent's host, or else nothing more than the PID. */
static uint64_t implied_scope(const struct rbp_input_process *entry)
{
	return entry->has_host ? entry->host : rbp_stable_hash(entry->name.pid, rbp_label_name(RBP_LABEL_PID));
}

/*
 * Lists the scopes that this recording has looked at, and gives each count the scope whose later recordings outdate it.
 * For a process that is known to have ended, that is its place: any later recording there comes after its death.
 */
static void find_scopes(struct intake *intake, const struct rbp_profile *input)
{
	const struct rbp_stat *scope = rbp_stat_find(input, RBP_STAT_SCOPE),
			      *place = rbp_stat_find(input, RBP_STAT_PLACE);
	uint64_t scope_id = scope ? scope->number : 0, place_id = place ? place->number : 0;

	RBP_VEC_PUSH(&intake->scopes, { scope_id, intake->whole.start_ns });
	RBP_VEC_PUSH(&intake->scopes, { place_id, intake->whole.start_ns });
	RBP_TABLE_EACH(struct rbp_input_process, entry, &intake->ids->processes) {
		if (entry->has_host || !*entry->name.instance)
			RBP_VEC_PUSH(&intake->scopes, { implied_scope(entry), intake->whole.start_ns });
		if (!scope)
			count_for(intake, entry->name)->scope = implied_scope(entry);
	}
	RBP_TABLE_EACH(struct count, count, &intake->held.counts)
		count->scope = count->has_ended && place ? place_id : scope ? scope_id : count->scope;
}

/* Whoever asks for a process that has died wants its last count, so inputs without it replace nothing. */
static void note_scopes(const struct intake *intake)
{
	const struct rbp_filter *filter = intake->filter;
	bool wanted = !filter || !filter->values[RBP_FILTER_PID].count;

	RBP_TABLE_EACH(struct count, count, &intake->held.counts)
		wanted = wanted || rbp_filter_names_pid(filter, count->process.pid);
	RBP_VEC_EACH(scope, &intake->scopes) {
		struct scope *known =
			wanted && scope->id ? rbp_table_get(&intake->all->scopes, &scope->id, NULL) : NULL;

		if (known)
			known->start_ns = RBP_MAX(known->start_ns, scope->start_ns);
	}
}

static void hold_samples(struct intake *intake, const struct rbp_profile *selected)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(intake->held.live, selected);
	uint32_t types = rbp_live_types(selected);

	for (uint32_t i = 0; i < selected->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(selected, i);

		if (!rbp_sample_has(sample, types) || !rbp_process_of(selected, sample->key.labels).pid)
			continue;
		const struct count *count = count_for(intake, key_of_sample(intake, selected, sample));

		rbp_copy_relabel(&copier, sample->key.labels, RBP_LABEL_PROCESS_INSTANCE,
				 name_of_count(count->process, count->counted).instance);
		rbp_copy_some(&copier, sample, types);
	}
}

static void hold_statistics(struct intake *intake, const struct rbp_profile *selected, bool may_have_ended)
{
	struct rbp_table named = RBP_TABLE(struct count, name);
	struct rbp_profile *live = intake->held.live;

	RBP_STATS_EACH(stat, selected) {
		if (stat->row->topic != RBP_TOPIC_LIVE_OBJECTS || stat->id == RBP_STAT_PROCESS_HEAP_COUNTED)
			continue;
		const struct count *count = count_for(intake, key_in_input(intake, stat->process));
		struct rbp_stat renamed = *stat;

		renamed.process = name_of_count(count->process, count->counted);
		rbp_stat_append(live, &renamed);
	}
	RBP_TABLE_EACH(struct count, count, &intake->held.counts) {
		count->name = name_of_count(count->process, count->counted);
		*(struct count *)rbp_table_get(&named, &count->name, NULL) = *count;
		note_count(intake->all, count->process, count->counted.end_ns);
		rbp_stat_append(live, &(struct rbp_stat){ .id = RBP_STAT_PROCESS_HEAP_COUNTED,
							  .process = count->name,
							  .number = count->scope,
							  .interval = &count->counted });
		if (may_have_ended)
			rbp_stat_put_named(live, &count->name, RBP_STAT_PROCESS_HEAP_MAY_HAVE_ENDED, 1);
	}
	rbp_table_clear(&intake->held.counts);
	intake->held.counts = named;
}

static bool is_current(const struct rbp_live_objects *all, const struct count *count)
{
	const struct scope *scope = rbp_table_find(&all->scopes, &count->scope);
	const struct process *process = rbp_table_find(&all->processes, &count->process);
	bool has_later_recording = scope && scope->start_ns >= rbp_interval_sequel_ns(count->counted);
	bool has_later_count = *count->process.instance && process && process->end_ns > count->counted.end_ns;

	return !has_later_recording && !has_later_count;
}

/* Frees the inputs whose counts are all out of date; but only when the counts have doubled, to keep the time linear. */
static void prune(struct rbp_live_objects *all)
{
	size_t kept = 0;

	if (all->held_counts < 2 * all->counts_after_pruning)
		return;
	all->held_counts = 0;
	RBP_VEC_EACH(held, &all->held) {
		bool any = false;

		RBP_TABLE_EACH(struct count, count, &held->counts)
			any = any || is_current(all, count);
		if (!any) {
			release(held);
			continue;
		}
		all->held_counts += held->counts.count;
		all->held.items[kept++] = *held;
	}
	all->held.count = kept;
	all->counts_after_pruning = all->held_counts;
}

void rbp_live_objects_add(struct rbp_live_objects *all, const struct rbp_process_ids *ids,
			  const struct rbp_profile *input, const struct rbp_profile *selected,
			  const struct rbp_filter *filter)
{
	uint32_t types = rbp_live_types(selected);
	struct intake intake = { .all = all,
				 .ids = ids,
				 .filter = filter,
				 .whole = rbp_profile_interval(selected),
				 .merged = rbp_stat_find(selected, RBP_STAT_INPUTS) };
	/* A merge has only its inputs' counts, and a cut timeline says nothing of any. */
	bool has_own_counts = types && !intake.merged && !rbp_stat_number(selected, RBP_STAT_CUT_INPUTS);

	intake.held = (struct rbp_held_counts){ .live = rbp_profile_new_like(selected),
						.counts = RBP_TABLE(struct count, name) };
	RBP_STATS_EACH(stat, selected)
		if (rbp_live_objects_take(stat))
			read_statistic(&intake, stat);
	for (uint32_t i = 0; has_own_counts && i < input->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(input, i);

		if (rbp_sample_has(sample, types) && rbp_process_of(input, sample->key.labels).pid)
			count_for(&intake, key_of_sample(&intake, input, sample));
	}
	if (has_own_counts)
		find_scopes(&intake, input);
	note_scopes(&intake);
	RBP_VEC_FREE(&intake.scopes);
	if (types)
		hold_samples(&intake, selected);
	hold_statistics(&intake, selected, has_own_counts && rbp_heaps_may_have_ended(input));
	all->held_counts += intake.held.counts.count;
	if (intake.held.counts.count)
		RBP_VEC_PUSH(&all->held, intake.held);
	else
		release(&intake.held);
	prune(all);
}

static bool is_of_current(const struct rbp_profile *live, const struct rbp_sample *sample, void *current)
{
	struct rbp_process_name name = rbp_process_of(live, sample->key.labels);

	return rbp_table_find(current, &name);
}

static void finish_input(struct rbp_live_objects *all, const struct rbp_held_counts *held, struct rbp_profile *sum,
			 struct rbp_stat_sums *stats, struct rbp_table *names)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table current = RBP_PROCESS_SET;

	RBP_TABLE_EACH(struct count, count, &held->counts) {
		if (!is_current(all, count))
			continue;
		rbp_table_get(&current, &count->name, NULL);
		rbp_table_get(names, &count->name, NULL);
		((struct process *)rbp_table_get(&all->processes, &count->process, NULL))->has_current_count = true;
	}
	rbp_profile_copy(sum, held->live, is_of_current, &current);
	RBP_STATS_EACH(stat, held->live)
		if (rbp_table_find(&current, &stat->process))
			rbp_stat_sums_add(stats, stat, 0);
}

void rbp_live_objects_finish(struct rbp_live_objects *all, struct rbp_profile *sum, struct rbp_stat_sums *stats,
			     struct rbp_table *names)
{
	RBP_VEC_EACH(held, &all->held)
		finish_input(all, held, sum, stats, names);
	RBP_TABLE_EACH(struct process, process, &all->processes) {
		rbp_stat_put_named(sum, &process->name, RBP_STAT_PROCESS_HEAP_LAST_COUNT, process->end_ns);
		if (!process->has_current_count)
			rbp_stat_put_named(sum, &process->name, RBP_STAT_PROCESS_HEAP_LEFT_OUT, 1);
	}
	RBP_TABLE_EACH(struct scope, scope, &all->scopes)
		rbp_stat_append(sum, &(struct rbp_stat){ .id = RBP_STAT_HEAP_SCOPE,
							 .number = scope->id,
							 .start_ns = &scope->start_ns });
}
