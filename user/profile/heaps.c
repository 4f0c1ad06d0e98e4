#include "profile/heaps.h"

#include <inttypes.h>
#include <string.h>

#include "profile/copy.h"
#include "profile/types.h"

#define WATCH "#heap_scope."
#define WHOLE_LIFE_SHARE 0.98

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
	bool stands;
};

/* One input, while it is added. */
struct intake {
	struct rbp_heaps *heaps;
	const struct rbp_roster *roster;
	const struct rbp_filter *filter; /* may be NULL */
	struct rbp_interval whole;
	bool merged; /* its counts are listed, with their times and scopes */
	struct rbp_held_heaps held;
	RBP_VEC(struct scope) scopes;
};

struct rbp_heaps rbp_heaps_new(void)
{
	return (struct rbp_heaps){ .scopes = RBP_TABLE(struct scope, id),
				   .processes = RBP_TABLE(struct process, name) };
}

static void release(struct rbp_held_heaps *held)
{
	rbp_profile_free(&held->live);
	rbp_table_clear(&held->counts);
}

void rbp_heaps_clear(struct rbp_heaps *heaps)
{
	RBP_VEC_EACH(held, &heaps->held)
		release(held);
	RBP_VEC_FREE(&heaps->held);
	rbp_table_clear(&heaps->scopes);
	rbp_table_clear(&heaps->processes);
}

bool rbp_comment_is_of_count(const char *comment)
{
	static const char *const keys[] = { "heap_samples",    "heap_collections",   "heap_judged_ms",
					    "heap_watched_ms", "heap_major_age",     "heap_ended",
					    "heap_counted",    "heap_may_have_ended" };

	for (size_t i = 0; rbp_comment_is_of_heap(comment) && i < ARRAY_SIZE(keys); i++)
		if (rbp_comment_of_process(comment, keys[i]))
			return true;
	return false;
}

bool rbp_heaps_take(const char *comment)
{
	return rbp_comment_is_of_count(comment) || rbp_comment_of_process(comment, "heap_left_out") ||
	       rbp_comment_of_process(comment, "heap_last_count") || rbp_starts_with(comment, WATCH);
}

bool rbp_heaps_may_have_ended(const struct rbp_profile *profile)
{
	struct life {
		int64_t pid, wall_ns;
		bool has_heap;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table lives = RBP_TABLE(struct life, pid);
	uint32_t types = rbp_snapshot_types(profile), thread = rbp_profile_find_string(profile, "thread_id");
	uint32_t pid_key = rbp_profile_find_string(profile, "pid"), heaps = 0, brief = 0;
	int wall = rbp_profile_find_type(profile, "wall");

	if (!types || rbp_profile_find_comment(profile, "scope") || rbp_profile_find_comment(profile, "inputs"))
		return false;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		int64_t pid = rbp_profile_label(profile, sample->key.labels, pid_key).number;
		struct life *life = rbp_table_get(&lives, &pid, NULL);

		life->has_heap |= rbp_sample_has(sample, types);
		if (wall >= 0 && rbp_profile_label(profile, sample->key.labels, thread).number == pid)
			rbp_value_add(&life->wall_ns, sample->values[wall]);
	}
	RBP_TABLE_EACH(struct life, life, &lives) {
		heaps += life->has_heap;
		brief += life->has_heap && (double)life->wall_ns < WHOLE_LIFE_SHARE * (double)profile->duration_ns;
	}
	return heaps > 1 && brief;
}

static struct rbp_process_name name_of_count(struct rbp_process_name process, struct rbp_interval counted)
{
	char times[48];

	snprintf(times, sizeof(times), "%" PRId64 " %" PRId64, counted.start_ns, counted.end_ns);
	if (!*process.instance)
		snprintf(process.instance, sizeof(process.instance), RBP_HEAP_INSTANCE "%016" PRIx64,
			 rbp_lasting_hash(0, times));
	return process;
}

/* Until the input is held, its counts are under the names that it gives them. */
static struct rbp_process_name key_in_input(const struct intake *intake, struct rbp_process_name name)
{
	return rbp_process_is_heap(&name) ? name : rbp_roster_resolve(intake->roster, name);
}

static struct rbp_process_name key_of_sample(const struct intake *intake, const struct rbp_profile *profile,
					     const struct rbp_sample *sample)
{
	struct rbp_process_name name = rbp_process_of(profile, sample->key.labels);

	return rbp_process_is_heap(&name) ? name : rbp_roster_find(intake->roster, profile, sample->key.labels);
}

static struct count *count_for(struct intake *intake, struct rbp_process_name key)
{
	bool added;
	struct count *count = rbp_table_get(&intake->held.counts, &key, &added);

	if (added) {
		count->process = rbp_roster_resolve(intake->roster, key);
		count->counted = intake->whole;
	}
	return count;
}

static void note_count(struct rbp_heaps *heaps, struct rbp_process_name name, int64_t end_ns)
{
	struct process *process = rbp_table_get(&heaps->processes, &name, NULL);

	process->end_ns = RBP_MAX(process->end_ns, end_ns);
}

static void read_comment(struct intake *intake, const char *comment)
{
	struct rbp_process_name name;
	const char *value;
	char *end;

	if (rbp_starts_with(comment, WATCH)) {
		uint64_t id = strtoull(comment + strlen(WATCH), &end, 16);

		RBP_VEC_PUSH(&intake->scopes, { id, *end ? strtoll(end + 1, NULL, 10) : 0 });
		return;
	}
	rbp_process_statistic(comment, &name);
	if (!rbp_comment_is_of_count(comment)) {
		bool found_gone =
			!intake->merged && !(intake->filter && rbp_filter_names_pid(intake->filter, name.pid));

		value = rbp_comment_of_process(comment, "heap_last_count");
		note_count(intake->heaps, rbp_roster_resolve(intake->roster, name),
			   value ? strtoll(value, NULL, 10) : found_gone * intake->whole.end_ns);
		return;
	}
	struct count *count = count_for(intake, key_in_input(intake, name));

	count->has_ended |= rbp_comment_of_process(comment, "heap_ended") != NULL;
	if ((value = rbp_comment_of_process(comment, "heap_counted"))) {
		int64_t start_ns = strtoll(value, &end, 10), end_ns = strtoll(end, &end, 10);

		count->counted.start_ns = RBP_MAX(start_ns, 0);
		count->counted.end_ns = RBP_MAX(end_ns, count->counted.start_ns);
		count->scope = strtoull(end, NULL, 16);
	}
}

/* For a file that names no scope: its agent's host, or else nothing more than the PID. */
static uint64_t implied_scope(const struct rbp_roster_entry *entry)
{
	return entry->has_host ? entry->host : rbp_lasting_hash(entry->name.pid, "pid");
}

/* A process that is known to have ended is outlived by whatever is recorded later in its place. */
static void find_scopes(struct intake *intake, const struct rbp_profile *input)
{
	const char *scope = rbp_profile_find_comment(input, "scope"), *place = rbp_profile_find_comment(input, "place");
	uint64_t scope_id = scope ? strtoull(scope, NULL, 16) : 0, place_id = place ? strtoull(place, NULL, 16) : 0;

	RBP_VEC_PUSH(&intake->scopes, { scope_id, intake->whole.start_ns });
	RBP_VEC_PUSH(&intake->scopes, { place_id, intake->whole.start_ns });
	RBP_TABLE_EACH(struct rbp_roster_entry, entry, &intake->roster->processes) {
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
			wanted && scope->id ? rbp_table_get(&intake->heaps->scopes, &scope->id, NULL) : NULL;

		if (known)
			known->start_ns = RBP_MAX(known->start_ns, scope->start_ns);
	}
}

static void hold_samples(struct intake *intake, const struct rbp_profile *part)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(intake->held.live, part);
	uint32_t types = rbp_snapshot_types(part);

	for (uint32_t i = 0; i < part->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(part, i);

		if (!rbp_sample_has(sample, types) || !rbp_process_of(part, sample->key.labels).pid)
			continue;
		const struct count *count = count_for(intake, key_of_sample(intake, part, sample));

		rbp_copy_relabel(&copier, sample->key.labels, RBP_LABEL_INSTANCE,
				 name_of_count(count->process, count->counted).instance);
		rbp_copy_some(&copier, sample, types);
	}
}

static void hold_comments(struct intake *intake, const struct rbp_profile *part, bool may_have_ended)
{
	struct rbp_table named = RBP_TABLE(struct count, name);
	struct rbp_profile *live = intake->held.live;

	RBP_VEC_EACH(comment, &part->comments) {
		struct rbp_process_name name;
		const char *text = rbp_profile_text(part, *comment), *statistic = rbp_process_statistic(text, &name);

		if (!rbp_comment_is_of_count(text) || rbp_statistic_value(statistic, "heap_counted"))
			continue;
		const struct count *count = count_for(intake, key_in_input(intake, name));

		name = name_of_count(count->process, count->counted);
		rbp_profile_comment(live, "%s%s", rbp_process_prefix(&name).text, statistic);
	}
	RBP_TABLE_EACH(struct count, count, &intake->held.counts) {
		count->name = name_of_count(count->process, count->counted);
		struct rbp_process_prefix prefix = rbp_process_prefix(&count->name);

		*(struct count *)rbp_table_get(&named, &count->name, NULL) = *count;
		note_count(intake->heaps, count->process, count->counted.end_ns);
		rbp_profile_comment(live, "%sheap_counted=%" PRId64 " %" PRId64 " %016" PRIx64, prefix.text,
				    count->counted.start_ns, count->counted.end_ns, count->scope);
		if (may_have_ended)
			rbp_profile_comment(live, "%sheap_may_have_ended=1", prefix.text);
	}
	rbp_table_clear(&intake->held.counts);
	intake->held.counts = named;
}

static bool stands(const struct rbp_heaps *heaps, const struct count *count)
{
	const struct scope *scope = rbp_table_find(&heaps->scopes, &count->scope);
	const struct process *process = rbp_table_find(&heaps->processes, &count->process);

	return (!scope || scope->start_ns < rbp_interval_sequel_ns(count->counted)) &&
	       (!*count->process.instance || !process || count->counted.end_ns >= process->end_ns);
}

/* Only when as many have come as were left, so that each count is looked at a few times. */
static void prune(struct rbp_heaps *heaps)
{
	size_t kept = 0;

	if (heaps->held_counts < 2 * heaps->pruned_counts)
		return;
	heaps->held_counts = 0;
	RBP_VEC_EACH(held, &heaps->held) {
		bool any = false;

		RBP_TABLE_EACH(struct count, count, &held->counts)
			any = any || stands(heaps, count);
		if (!any) {
			release(held);
			continue;
		}
		heaps->held_counts += held->counts.count;
		heaps->held.items[kept++] = *held;
	}
	heaps->held.count = kept;
	heaps->pruned_counts = heaps->held_counts;
}

void rbp_heaps_add(struct rbp_heaps *heaps, const struct rbp_roster *roster, const struct rbp_profile *input,
		   const struct rbp_profile *part, const struct rbp_filter *filter)
{
	uint32_t types = rbp_snapshot_types(part);
	struct intake intake = { .heaps = heaps,
				 .roster = roster,
				 .filter = filter,
				 .whole = rbp_profile_interval(part),
				 .merged = rbp_profile_find_comment(part, "inputs") };
	/* A part of a timeline has no live objects, and says nothing of them. */
	bool counts = types && !intake.merged && !rbp_profile_statistic(part, "cut_inputs");

	intake.held = (struct rbp_held_heaps){ rbp_profile_new_like(part), RBP_TABLE(struct count, name) };
	RBP_VEC_EACH(comment, &part->comments)
		if (rbp_heaps_take(rbp_profile_text(part, *comment)))
			read_comment(&intake, rbp_profile_text(part, *comment));
	for (uint32_t i = 0; counts && i < input->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(input, i);

		if (rbp_sample_has(sample, types) && rbp_process_of(input, sample->key.labels).pid)
			count_for(&intake, key_of_sample(&intake, input, sample));
	}
	if (counts)
		find_scopes(&intake, input);
	note_scopes(&intake);
	RBP_VEC_FREE(&intake.scopes);
	if (types)
		hold_samples(&intake, part);
	hold_comments(&intake, part, counts && rbp_heaps_may_have_ended(input));
	heaps->held_counts += intake.held.counts.count;
	if (intake.held.counts.count)
		RBP_VEC_PUSH(&heaps->held, intake.held);
	else
		release(&intake.held);
	prune(heaps);
}

static bool is_of_standing(const struct rbp_profile *live, const struct rbp_sample *sample, void *standing)
{
	struct rbp_process_name name = rbp_process_of(live, sample->key.labels);

	return rbp_table_find(standing, &name);
}

static void finish_input(struct rbp_heaps *heaps, const struct rbp_held_heaps *held, struct rbp_profile *sum,
			 struct rbp_comment_sums *comments, struct rbp_table *names)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table standing = RBP_PROCESS_SET;

	RBP_TABLE_EACH(struct count, count, &held->counts) {
		if (!stands(heaps, count))
			continue;
		rbp_table_get(&standing, &count->name, NULL);
		rbp_table_get(names, &count->name, NULL);
		((struct process *)rbp_table_get(&heaps->processes, &count->process, NULL))->stands = true;
	}
	rbp_profile_copy(sum, held->live, is_of_standing, &standing);
	RBP_VEC_EACH(comment, &held->live->comments) {
		struct rbp_process_name name;
		const char *text = rbp_profile_text(held->live, *comment);

		if (rbp_process_statistic(text, &name) && rbp_table_find(&standing, &name))
			rbp_comment_sums_add(comments, text, 0);
	}
}

void rbp_heaps_finish(struct rbp_heaps *heaps, struct rbp_profile *sum, struct rbp_comment_sums *comments,
		      struct rbp_table *names)
{
	RBP_VEC_EACH(held, &heaps->held)
		finish_input(heaps, held, sum, comments, names);
	RBP_TABLE_EACH(struct process, process, &heaps->processes) {
		struct rbp_process_prefix prefix = rbp_process_prefix(&process->name);

		rbp_profile_comment(sum, "%sheap_last_count=%" PRId64, prefix.text, process->end_ns);
		if (!process->stands)
			rbp_profile_comment(sum, "%sheap_left_out=1", prefix.text);
	}
	RBP_TABLE_EACH(struct scope, scope, &heaps->scopes)
		rbp_profile_comment(sum, WATCH "%016" PRIx64 "=%" PRId64, scope->id, scope->start_ns);
}
