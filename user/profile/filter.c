#include "profile/filter.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "profile/copy.h"
#include "profile/kept.h"
#include "profile/parts.h"
#include "profile/states.h"
#include "profile/statistics.h"

#define MAX_KEYS 3

/* The labels that each kind looks at. */
static const struct {
	size_t count;
	enum rbp_label_id ids[MAX_KEYS];
} labels_of[RBP_FILTER_KINDS] = {
	[RBP_FILTER_PID] = { 1, { RBP_LABEL_PID } },
	[RBP_FILTER_THREAD] = { 3, { RBP_LABEL_THREAD_NAME, RBP_LABEL_THREAD_ID, RBP_LABEL_DATADOG_THREAD_NAME } },
	[RBP_FILTER_STATE] = { 1, { RBP_LABEL_STATE } },
	[RBP_FILTER_ENDPOINT] = { 2, { RBP_LABEL_ENDPOINT, RBP_LABEL_DATADOG_ENDPOINT } },
	[RBP_FILTER_SPAN] = { 3, { RBP_LABEL_SPAN_ID, RBP_LABEL_LOCAL_ROOT_SPAN_ID, RBP_LABEL_TRACE_ID } },
	[RBP_FILTER_VICTIM] = { 2, { RBP_LABEL_VICTIM_ENDPOINT, RBP_LABEL_VICTIM_THREAD_NAME } },
	[RBP_FILTER_SERVICE] = { 1, { RBP_LABEL_SERVICE_NAME } },
};

/* One application of a filter to a profile. */
struct run {
	const struct rbp_filter *filter;
	const struct rbp_profile *profile;
	uint32_t keys[RBP_FILTER_KINDS][MAX_KEYS]; /* the strings of labels_of */
	uint32_t timestamp, victim_endpoint, victim_thread; /* the strings of those labels */
	struct rbp_interval whole;
	uint64_t untimed; /* samples that the range left out */
	int wall, gvl_blame, lock_blame;
	uint8_t *named; /* for each string, a bit for each kind that asks for it */
	bool *focused; /* for each stack */
	uint32_t count_types, kept_types, call_types; /* a bit for each */
	bool has_dropped_counts, has_dropped_calls;
	bool applies_to_calls;
	struct rbp_table kept; /* the identities of the kept requests that pass */
};

/* As much as both a kept request and the samples of its root span say of it. */
struct traced {
	int64_t pid, thread_id;
	uint32_t trace_id, endpoint;
};

/* Ids are pasted in either case, with or without leading zeros, and Datadog shows them in decimal. */
static bool same_id(const char *id, const char *wanted)
{
	char decimal[24];

	if (!*id || id[strspn(id, "0123456789abcdef")])
		return false;
	snprintf(decimal, sizeof(decimal), "%llu", strtoull(id + rbp_excess(strlen(id), 16), NULL, 16));
	wanted += strncasecmp(wanted, "0x", 2) == 0 ? 2 : 0;
	return strcasecmp(id + strspn(id, "0"), wanted + strspn(wanted, "0")) == 0 || strcmp(decimal, wanted) == 0;
}

/* A name may also be typed as the summary shows it, with its control characters escaped. */
static bool same_name(const char *name, const char *wanted)
{
	RBP_CLEANUP(rbp_free) char *shown = strchr(wanted, '\\') ? rbp_text_printable(name) : NULL;

	return strcmp(name, wanted) == 0 || (shown && strcmp(shown, wanted) == 0);
}

static bool asks_for(const struct rbp_filter *filter, enum rbp_filter_kind kind, const char *text)
{
	RBP_VEC_EACH(wanted, &filter->values[kind])
		if (kind == RBP_FILTER_SPAN ? same_id(text, *wanted) : same_name(text, *wanted))
			return true;
	return false;
}

static uint8_t *find_names(const struct rbp_filter *filter, const struct rbp_profile *profile)
{
	uint8_t *named = rbp_alloc(profile->strings.entries.count, sizeof(*named));

	for (uint32_t id = 1; id < profile->strings.entries.count; id++)
		for (int kind = 0; kind < RBP_FILTER_KINDS; kind++)
			named[id] |= asks_for(filter, kind, rbp_profile_text(profile, id)) << kind;
	return named;
}

static bool *find_focus(const regex_t *focus, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free) bool *matching = rbp_alloc(profile->functions.count, sizeof(*matching));
	bool *focused = rbp_alloc(profile->stacks.count, sizeof(*focused));

	for (uint32_t id = 1; id < profile->functions.count; id++) {
		const struct rbp_function *function = rbp_profile_function_at(profile, id);

		matching[id] =
			regexec(focus, rbp_profile_text(profile, function->name), 0, NULL, 0) == 0 ||
			(function->file && regexec(focus, rbp_profile_text(profile, function->file), 0, NULL, 0) == 0);
	}
	for (uint32_t id = 1; id < profile->stacks.count; id++)
		focused[id] =
			focused[rbp_profile_stack_at(profile, id)->parent] || matching[rbp_profile_leaf(profile, id)];
	return focused;
}

/* Whether one of these labels has a value that the filter asks for, or it asks for none of this kind. */
static bool matches(const struct run *run, enum rbp_filter_kind kind, uint32_t labels, const uint32_t *keys,
		    size_t count)
{
	if (!run->filter->values[kind].count)
		return true;
	for (size_t i = 0; i < count; i++) {
		struct rbp_label label = rbp_profile_label(run->profile, labels, keys[i]);

		if (run->named[label.text] >> kind & 1)
			return true;
		RBP_VEC_EACH(wanted, &run->filter->values[kind]) {
			char *end;

			if (label.key && !label.text && strtoll(*wanted, &end, 10) == label.number && !*end)
				return true;
		}
	}
	return false;
}

static int64_t value_of(const struct rbp_sample *sample, int type)
{
	return type < 0 ? 0 : sample->values[type];
}

/* Judges blame by the thread that waited. It has neither that thread's stack nor its span, so those never match. */
static bool victim_passes(const struct run *run, const struct rbp_sample *sample)
{
	const struct rbp_filter *filter = run->filter;
	const char *state = rbp_state_names[value_of(sample, run->lock_blame) ? RBP_LOCK : RBP_GVL_WAIT];

	return !filter->focus && !filter->values[RBP_FILTER_SPAN].count &&
	       (!filter->values[RBP_FILTER_STATE].count || asks_for(filter, RBP_FILTER_STATE, state)) &&
	       matches(run, RBP_FILTER_PID, sample->key.labels, run->keys[RBP_FILTER_PID], 1) &&
	       matches(run, RBP_FILTER_SERVICE, sample->key.labels, run->keys[RBP_FILTER_SERVICE], 1) &&
	       matches(run, RBP_FILTER_ENDPOINT, sample->key.labels, &run->victim_endpoint, 1) &&
	       matches(run, RBP_FILTER_THREAD, sample->key.labels, &run->victim_thread, 1);
}

static bool passes_kind(const struct run *run, enum rbp_filter_kind kind, uint32_t labels)
{
	return matches(run, kind, labels, run->keys[kind], labels_of[kind].count);
}

static bool passes(const struct run *run, const struct rbp_sample *sample)
{
	for (int kind = 0; kind < RBP_FILTER_KINDS; kind++)
		if (!passes_kind(run, kind, sample->key.labels))
			return false;
	return !run->focused || run->focused[sample->key.stack];
}

bool rbp_filter_divides_requests(const struct rbp_filter *filter)
{
	return filter->values[RBP_FILTER_STATE].count || filter->values[RBP_FILTER_VICTIM].count || filter->focus;
}

static bool leaves_requests_whole(const struct rbp_filter *filter)
{
	return rbp_filter_chooses_requests(filter) || !rbp_filter_divides_requests(filter);
}

static bool applies_to_counts(const struct rbp_filter *filter)
{
	return leaves_requests_whole(filter) && !filter->values[RBP_FILTER_THREAD].count &&
	       !filter->values[RBP_FILTER_SPAN].count && !filter->range.end_ns;
}

/* A call has no thread's id, and in a request no thread's name either. */
static bool can_tell_threads_of_calls(const struct run *run)
{
	RBP_VEC_EACH(wanted, &run->filter->values[RBP_FILTER_THREAD])
		if (!(*wanted)[strspn(*wanted, "0123456789")])
			return false;
	for (uint32_t i = 0; i < run->profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(run->profile, i);

		if (rbp_sample_has(sample, run->call_types) &&
		    rbp_label_find(run->profile, sample->key.labels, RBP_LABEL_ENDPOINT))
			return false;
	}
	return true;
}

/* Their time has a state, but their count has none, and the one without the other would mislead. */
static bool applies_to_calls(const struct run *run)
{
	const struct rbp_filter *filter = run->filter;

	return !filter->values[RBP_FILTER_STATE].count && !filter->values[RBP_FILTER_SPAN].count &&
	       !filter->values[RBP_FILTER_VICTIM].count && !filter->range.end_ns &&
	       (!filter->values[RBP_FILTER_THREAD].count || can_tell_threads_of_calls(run));
}

static bool is_of_wanted_endpoint(const struct run *run, uint32_t labels)
{
	return passes_kind(run, RBP_FILTER_PID, labels) && passes_kind(run, RBP_FILTER_SERVICE, labels) &&
	       passes_kind(run, RBP_FILTER_ENDPOINT, labels);
}

static struct traced traced_by(const struct rbp_profile *profile, uint32_t labels)
{
	return (struct traced){
		.pid = rbp_label_number(profile, labels, RBP_LABEL_PID),
		.thread_id = rbp_label_number(profile, labels, RBP_LABEL_THREAD_ID),
		.trace_id = rbp_profile_label(profile, labels, rbp_label_key(profile, RBP_LABEL_TRACE_ID)).text,
		.endpoint = rbp_profile_label(profile, labels, rbp_label_key(profile, RBP_LABEL_ENDPOINT)).text,
	};
}

/* A kept request has its trace's id, but not its root span's. The ordinary samples have both. */
static struct rbp_table find_root_spans(const struct run *run)
{
	struct rbp_table roots = RBP_SET(struct traced);
	uint32_t key = rbp_label_key(run->profile, RBP_LABEL_LOCAL_ROOT_SPAN_ID);

	for (uint32_t labels = 0; labels < run->profile->label_sets.entries.count; labels++) {
		if (!(run->named[rbp_profile_label(run->profile, labels, key).text] >> RBP_FILTER_SPAN & 1))
			continue;
		struct traced root = traced_by(run->profile, labels);

		if (root.trace_id)
			rbp_table_get(&roots, &root, NULL);
	}
	return roots;
}

/* A request belongs to the time of its end, so that it is in just one of two ranges that touch. */
static bool ends_in_range(const struct run *run, const struct rbp_kept_request *request)
{
	struct rbp_interval range = run->filter->range;
	int64_t end_ns = request->start_ns;

	rbp_value_add(&end_ns, request->duration_ns);
	if (run->whole.end_ns > run->whole.start_ns)
		end_ns = RBP_MIN(RBP_MAX(end_ns, run->whole.start_ns + 1), run->whole.end_ns);
	return !range.end_ns || (range.start_ns < end_ns && end_ns <= range.end_ns);
}

static bool kept_request_passes(const struct run *run, const struct rbp_sample *sample, const struct rbp_table *roots)
{
	const struct rbp_request_choice *choice = &run->filter->requests;
	uint32_t labels = sample->key.labels;
	struct rbp_kept_request request = rbp_kept_heading(run->profile, sample);
	struct traced traced = traced_by(run->profile, labels);

	return (!choice->by_id || request.id == choice->id) &&
	       (!choice->by_duration || request.duration_ns > choice->slower_than_ns) &&
	       is_of_wanted_endpoint(run, labels) && passes_kind(run, RBP_FILTER_THREAD, labels) &&
	       (passes_kind(run, RBP_FILTER_SPAN, labels) || rbp_table_find(roots, &traced)) &&
	       ends_in_range(run, &request);
}

static void choose_kept_requests(struct run *run)
{
	int type = rbp_type_index(run->profile, RBP_TYPE_KEPT_REQUESTS);

	if (type < 0 || !leaves_requests_whole(run->filter))
		return;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table roots = find_root_spans(run);

	for (uint32_t i = 0; i < run->profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(run->profile, i);

		if (sample->values[type] <= 0 || !kept_request_passes(run, sample, &roots))
			continue;
		struct rbp_kept_identity identity = rbp_kept_identity_of(run->profile, sample->key.labels);

		rbp_table_get(&run->kept, &identity, NULL);
	}
}

static void copy_requests_if_wanted(struct run *run, struct rbp_copier *copier, const struct rbp_sample *sample)
{
	if (rbp_sample_has(sample, run->count_types) && is_of_wanted_endpoint(run, sample->key.labels)) {
		if (applies_to_counts(run->filter))
			rbp_copy_some(copier, sample, run->count_types);
		else
			run->has_dropped_counts = true;
	}
	if (run->kept.count && rbp_sample_has(sample, run->kept_types)) {
		struct rbp_kept_identity identity = rbp_kept_identity_of(run->profile, sample->key.labels);

		if (rbp_table_find(&run->kept, &identity))
			rbp_copy_some(copier, sample, run->kept_types);
	}
}

static void copy_calls_if_wanted(struct run *run, struct rbp_copier *copier, const struct rbp_sample *sample)
{
	if (!is_of_wanted_endpoint(run, sample->key.labels))
		return;
	if (rbp_filter_chooses_requests(run->filter)) {
		/* Those have their own calls among their kept samples. An estimate tells why one may have none. */
		if (run->kept.count && rbp_count_quality_of(run->profile, sample->key.labels) == RBP_COUNT_ESTIMATE)
			rbp_copy_some(copier, sample, run->call_types);
	} else if (!run->applies_to_calls) {
		run->has_dropped_calls = true;
	} else if (passes(run, sample)) {
		rbp_copy_some(copier, sample, run->call_types);
	}
}

/* The share of a value that has accrued by a time. Its differences add up to the value, with no rounding error. */
static int64_t accrued(int64_t value, struct rbp_interval time, int64_t time_ns)
{
	if (time_ns >= time.end_ns || time_ns <= time.start_ns)
		return time_ns >= time.end_ns ? value : 0;
	return (int64_t)((__int128)value * (time_ns - time.start_ns) / (time.end_ns - time.start_ns));
}

static uint32_t ending_at(struct rbp_profile *profile, uint32_t labels, int64_t end_ns)
{
	struct rbp_labels changed = rbp_labels_of(profile, labels);
	uint32_t key = rbp_label_key(profile, RBP_LABEL_END_TIMESTAMP_NS);

	for (size_t i = 0; i < changed.count; i++)
		if (changed.items[i].key == key)
			changed.items[i].number = end_ns;
	return rbp_profile_labels(profile, &changed);
}

static void copy_in_range(struct run *run, struct rbp_copier *copier, const struct rbp_sample *sample, int64_t *values)
{
	struct rbp_interval range = run->filter->range, whole = run->whole;
	int64_t end_ns = rbp_profile_label(run->profile, sample->key.labels, run->timestamp).number;
	int64_t length_ns = RBP_MAX(RBP_MAX(value_of(sample, run->wall), 0),
				    RBP_MAX(value_of(sample, run->gvl_blame), value_of(sample, run->lock_blame)));
	bool any = false;

	run->untimed += end_ns <= 0;
	if (end_ns <= 0)
		return;
	/* A sample's times may reach outside the recording, but what it stands for happened within it. */
	end_ns = whole.end_ns > whole.start_ns ? RBP_MAX(end_ns, whole.start_ns + 1) : end_ns;
	struct rbp_interval time = { RBP_MAX(end_ns - length_ns, whole.start_ns), end_ns };
	for (uint32_t i = 0; i < run->profile->type_count; i++) {
		values[i] = accrued(values[i], time, range.end_ns) - accrued(values[i], time, range.start_ns);
		any |= values[i] != 0;
	}
	if (!any || end_ns <= range.end_ns) {
		rbp_copy_sample(copier, sample->key, values);
		return;
	}
	uint32_t labels = ending_at(copier->to, rbp_copy_labels(copier, sample->key.labels), range.end_ns);
	int64_t *sums = rbp_profile_sample(copier->to, rbp_copy_stack(copier, sample->key.stack), labels);
	for (uint32_t i = 0; i < run->profile->type_count; i++)
		rbp_value_add(&sums[i], values[i]);
}

static void copy_if_wanted(struct run *run, struct rbp_copier *copier, const struct rbp_sample *sample)
{
	bool blame = value_of(sample, run->gvl_blame) || value_of(sample, run->lock_blame);
	int64_t values[RBP_MAX_SAMPLE_TYPES];

	if (rbp_sample_has(sample, run->count_types | run->kept_types)) {
		copy_requests_if_wanted(run, copier, sample);
		return;
	}
	if (rbp_sample_has(sample, run->call_types)) {
		copy_calls_if_wanted(run, copier, sample);
		return;
	}
	if (rbp_filter_chooses_requests(run->filter) ||
	    !(blame && run->filter->blame_by_victim ? victim_passes(run, sample) : passes(run, sample)))
		return;
	memcpy(values, sample->values, run->profile->type_count * sizeof(*values));
	if (run->filter->range.end_ns)
		copy_in_range(run, copier, sample, values);
	else
		rbp_copy_sample(copier, sample->key, values);
}

/* By the key, so that a later release's statistics of a process's heap are among them. */
static bool is_about_live_objects(const struct rbp_stat *stat, void *unused)
{
	(void)unused;
	return stat->id == RBP_STAT_HEAP_SCOPE ||
	       (stat->process.pid && stat->key && rbp_starts_with(stat->key, "heap_"));
}

/* Live objects have no time, so a part of a timeline has neither them nor anything to say of them. */
static void note_cut(const struct run *run, struct rbp_profile *result)
{
	rbp_coverage_cut(result, run->filter->range);
	rbp_stats_drop_if(result, is_about_live_objects, NULL);
	rbp_stat_add(result, RBP_STAT_CUT_INPUTS, 1);
	rbp_stat_add(result, RBP_STAT_UNTIMED_SAMPLES, run->untimed);
}

/* A hash of all the filter but its range, which names the selection in a part. 0 if that keeps every sample. */
static uint64_t hash_of(const struct run *run)
{
	const struct rbp_filter *filter = run->filter;
	uint64_t hash = filter->focus ? rbp_stable_hash(0, filter->pattern ?: "") : 0;

	for (int kind = 0; kind < RBP_FILTER_KINDS; kind++)
		RBP_VEC_EACH(wanted, &filter->values[kind])
			hash = rbp_stable_hash(rbp_stable_hash(hash, rbp_label_name(labels_of[kind].ids[0])), *wanted);
	if (rbp_filter_chooses_requests(filter)) {
		RBP_CLEANUP(rbp_free)
		char *choice = rbp_format("request %" PRId64 " %" PRId64, filter->requests.id,
					  filter->requests.slower_than_ns);

		hash = rbp_stable_hash(hash, choice);
	}
	if ((run->has_dropped_counts || run->has_dropped_calls) && !hash)
		hash = rbp_stable_hash(hash, "uncounted");
	return run->untimed ? rbp_stable_hash(hash, "timed") : hash;
}

struct rbp_profile *rbp_filter_apply(const struct rbp_filter *filter, const struct rbp_profile *profile)
{
	struct rbp_profile *result = rbp_profile_new_like(profile);
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(result, profile);
	RBP_CLEANUP(rbp_free) uint8_t *named = find_names(filter, profile);
	RBP_CLEANUP(rbp_free) bool *focused = filter->focus ? find_focus(filter->focus, profile) : NULL;
	struct run run = { .filter = filter,
			   .profile = profile,
			   .timestamp = rbp_label_key(profile, RBP_LABEL_END_TIMESTAMP_NS),
			   .victim_endpoint = rbp_label_key(profile, RBP_LABEL_VICTIM_ENDPOINT),
			   .victim_thread = rbp_label_key(profile, RBP_LABEL_VICTIM_THREAD_NAME),
			   .whole = rbp_profile_interval(profile),
			   .wall = rbp_type_index(profile, RBP_TYPE_WALL),
			   .gvl_blame = rbp_type_index(profile, RBP_TYPE_GVL_BLAME),
			   .lock_blame = rbp_type_index(profile, RBP_TYPE_LOCK_BLAME),
			   .named = named,
			   .focused = focused,
			   .count_types = rbp_count_types(profile),
			   .kept_types = rbp_kept_types(profile),
			   .call_types = rbp_call_types(profile),
			   .kept = RBP_SET(struct rbp_kept_identity) };

	for (int kind = 0; kind < RBP_FILTER_KINDS; kind++)
		for (size_t i = 0; i < labels_of[kind].count; i++)
			run.keys[kind][i] = rbp_label_key(profile, labels_of[kind].ids[i]);
	rbp_stats_copy(result, profile);
	run.applies_to_calls = applies_to_calls(&run);
	choose_kept_requests(&run);
	for (uint32_t i = 0; i < profile->samples.count; i++)
		copy_if_wanted(&run, &copier, rbp_profile_sample_at(profile, i));
	rbp_table_clear(&run.kept);
	rbp_stat_add(result, RBP_STAT_UNCOUNTED_INPUTS, run.has_dropped_counts);
	rbp_stat_add(result, RBP_STAT_INPUTS_WITHOUT_CALLS, run.has_dropped_calls);
	if (filter->range.end_ns)
		note_cut(&run, result);
	rbp_parts_narrow(result, hash_of(&run), filter->range);
	return result;
}

bool rbp_filter_can_cut(const struct rbp_profile *profile)
{
	uint32_t key = rbp_label_key(profile, RBP_LABEL_END_TIMESTAMP_NS);

	for (uint32_t i = 0; key != RBP_NO_STRING && i < profile->samples.count; i++)
		if (rbp_profile_label(profile, rbp_profile_sample_at(profile, i)->key.labels, key).key)
			return true;
	return false;
}

bool rbp_filter_names_pid(const struct rbp_filter *filter, int64_t pid)
{
	RBP_VEC_EACH(wanted, &filter->values[RBP_FILTER_PID])
		if (strtoll(*wanted, NULL, 10) == pid)
			return true;
	return false;
}

void rbp_filter_clear(struct rbp_filter *filter)
{
	for (int kind = 0; kind < RBP_FILTER_KINDS; kind++)
		RBP_VEC_FREE(&filter->values[kind]);
}
