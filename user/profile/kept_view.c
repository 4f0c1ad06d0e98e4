#include "profile/kept_view.h"

#include "profile/copy.h"
#include "profile/kept.h"
#include "profile/states.h"
#include "profile/statistics.h"

struct duration {
	struct rbp_kept_identity identity;
	int64_t ns;
};

struct view {
	struct rbp_profile *profile;
	struct rbp_copier copier;
	struct rbp_table durations;
};

/* Another tool may have taken a type out of the file. */
static void add_value(struct view *view, uint32_t stack, struct rbp_labels *labels, enum rbp_type_id type,
		      int64_t value)
{
	if (rbp_type_index(view->profile, type) >= 0)
		rbp_sample_add(view->profile, stack, labels, type, value);
}

/* A step that stands for time from all over its request gets no timestamp. */
static struct rbp_labels timed_labels(struct view *view, uint32_t step_labels, int64_t ns)
{
	struct rbp_profile *profile = view->profile;
	struct rbp_kept_identity identity = rbp_kept_identity_of(profile, step_labels);
	const struct duration *duration = rbp_table_find(&view->durations, &identity);
	struct rbp_labels labels = rbp_labels_of(profile, step_labels);
	int64_t offset_ns = rbp_label_number(profile, step_labels, RBP_LABEL_STEP_NS), end_ns = identity.start_ns;

	rbp_label_remove(profile, &labels, RBP_LABEL_STEP_NS);
	rbp_label_remove(profile, &labels, RBP_LABEL_STEP_SAMPLES);
	rbp_label_remove(profile, &labels, RBP_LABEL_REQUEST_START_NS);
	if (!duration || offset_ns >= duration->ns)
		return labels;
	rbp_value_add(&offset_ns, ns);
	rbp_value_add(&end_ns, RBP_MIN(offset_ns, duration->ns));
	rbp_label_add_number(profile, &labels, RBP_LABEL_END_TIMESTAMP_NS, end_ns);
	return labels;
}

static enum rbp_state state_of(const struct view *view, uint32_t labels)
{
	return rbp_state_named(rbp_label_text(view->profile, labels, RBP_LABEL_STATE));
}

static void add_step(struct view *view, struct rbp_sample_key key, int64_t ns)
{
	struct rbp_labels labels = timed_labels(view, key.labels, ns);
	enum rbp_state state = state_of(view, key.labels);
	uint32_t ticks = rbp_label_number(view->profile, key.labels, RBP_LABEL_STEP_SAMPLES);

	add_value(view, key.stack, &labels, RBP_TYPE_WALL, ns);
	if (state != RBP_RUNNING && state != RBP_GC)
		return;
	add_value(view, key.stack, &labels, RBP_TYPE_CPU, ns);
	add_value(view, key.stack, &labels, RBP_TYPE_SAMPLES, ticks);
}

static void rename_label(struct view *view, struct rbp_labels *labels, enum rbp_label_id from, enum rbp_label_id to)
{
	uint32_t old_key = rbp_label_key(view->profile, from),
		 new_key = rbp_profile_string(view->profile, rbp_label_name(to));

	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i].key == old_key)
			labels->items[i].key = new_key;
}

/* A kept request's blame has the labels of the victim, and ordinary blame those of the holder. */
static void add_holder(struct view *view, struct rbp_sample_key key, int64_t ns)
{
	struct rbp_labels labels = timed_labels(view, key.labels, ns);
	bool is_lock = state_of(view, key.labels) == RBP_LOCK;

	rbp_label_remove(view->profile, &labels, RBP_LABEL_STATE);
	rbp_label_remove(view->profile, &labels, RBP_LABEL_THREAD_ID);
	rbp_label_remove(view->profile, &labels, RBP_LABEL_TRACE_ID);
	rename_label(view, &labels, RBP_LABEL_ENDPOINT, RBP_LABEL_VICTIM_ENDPOINT);
	rename_label(view, &labels, RBP_LABEL_THREAD_NAME, RBP_LABEL_VICTIM_THREAD_NAME);
	rename_label(view, &labels, RBP_LABEL_HOLDER_ENDPOINT, RBP_LABEL_ENDPOINT);
	rename_label(view, &labels, RBP_LABEL_HOLDER_THREAD_NAME, RBP_LABEL_THREAD_NAME);
	add_value(view, key.stack, &labels, is_lock ? RBP_TYPE_LOCK_BLAME : RBP_TYPE_GVL_BLAME, ns);
}

/* A kept request does not say which states its calls were in, so their time has none. */
static void add_calls(struct view *view, struct rbp_sample_key key, int64_t count)
{
	struct rbp_labels labels = rbp_labels_of(view->profile, key.labels);
	int64_t ns = rbp_label_number(view->profile, key.labels, RBP_LABEL_CALL_NS);

	rbp_label_remove(view->profile, &labels, RBP_LABEL_STEP_NS);
	rbp_label_remove(view->profile, &labels, RBP_LABEL_CALL_NS);
	rbp_label_remove(view->profile, &labels, RBP_LABEL_REQUEST_START_NS);
	add_value(view, key.stack, &labels, RBP_TYPE_CALLS, count);
	add_value(view, key.stack, &labels, RBP_TYPE_CALL_TIME, RBP_MAX(ns, 0));
}

static void add_sample(struct view *view, const struct rbp_sample *sample, uint32_t kept_types)
{
	int64_t ns = rbp_sample_value(view->copier.from, sample, RBP_TYPE_KEPT_WALL);
	int64_t blame_ns = rbp_sample_value(view->copier.from, sample, RBP_TYPE_KEPT_BLAME);
	int64_t calls = rbp_sample_value(view->copier.from, sample, RBP_TYPE_KEPT_CALLS);
	struct rbp_sample_key key = { .stack = rbp_copy_stack(&view->copier, sample->key.stack),
				      .labels = rbp_copy_labels(&view->copier, sample->key.labels) };

	rbp_copy_some(&view->copier, sample, kept_types);
	if (ns > 0)
		add_step(view, key, ns);
	if (blame_ns > 0)
		add_holder(view, key, blame_ns);
	if (calls > 0)
		add_calls(view, key, calls);
}

/* The view of one request lasts as long as that, so that a timeline opens on it. */
static void read_durations(struct view *view, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_kept_free) rbp_kept_requests requests = rbp_kept_read(profile);

	RBP_VEC_EACH(request, &requests) {
		struct rbp_kept_identity identity = { request->id, request->start_ns };
		bool has_time = request->start_ns > 0 && request->duration_ns < INT64_MAX - request->start_ns;

		((struct duration *)rbp_table_get(&view->durations, &identity, NULL))->ns = request->duration_ns;
		if (requests.count == 1 && has_time) {
			view->profile->start_ns = request->start_ns;
			view->profile->duration_ns = request->duration_ns;
		}
	}
}

struct rbp_profile *rbp_kept_view(const struct rbp_profile *profile)
{
	struct view view = { .profile = rbp_profile_new_like(profile),
			     .durations = RBP_TABLE(struct duration, identity) };
	uint32_t kept_types = rbp_kept_types(profile);

	view.copier = rbp_copier_new(view.profile, profile);
	view.profile->source = rbp_copy_string(&view.copier, profile->source);
	read_durations(&view, profile);
	for (uint32_t i = 0; i < profile->samples.count; i++)
		if (rbp_sample_has(rbp_profile_sample_at(profile, i), kept_types))
			add_sample(&view, rbp_profile_sample_at(profile, i), kept_types);
	rbp_stats_copy(view.profile, profile);
	rbp_stats_drop_absent(view.profile);
	rbp_stat_set(view.profile, RBP_STAT_UNCOUNTED_INPUTS, RBP_MAX(rbp_stat_number(profile, RBP_STAT_INPUTS), 1));
	rbp_copier_clear(&view.copier);
	rbp_table_clear(&view.durations);
	return view.profile;
}
