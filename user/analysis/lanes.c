#include "analysis/lanes.h"

#include <string.h>

#include "base/log.h"
#include "profile/processes.h"

/* Keeps sums and differences of a file's times from overflowing. */
#define MAX_NS (INT64_MAX / 4)
#define NO_TIMESTAMP MAX_NS
#define MAX_NESTED 256 /* as in ui/page/lanes.js */

static int64_t bounded(int64_t ns)
{
	return RBP_MIN(RBP_MAX(ns, 0), MAX_NS);
}

static const struct rbp_label *label_of(const struct rbp_profile *profile, uint32_t sample, const char *key)
{
	static const struct rbp_label none;
	const struct rbp_label *label =
		rbp_profile_find_label(profile, rbp_profile_sample_at(profile, sample)->key.labels, key);

	return label ? label : &none;
}

static bool has_state(const struct rbp_profile *profile, uint32_t sample, const char *state)
{
	return strcmp(rbp_profile_text(profile, label_of(profile, sample, "state")->text), state) == 0;
}

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int compare_stretches(const void *left, const void *right)
{
	const struct rbp_stretch *a = left, *b = right;

	return compare_numbers(a->end_ns, b->end_ns) ?: compare_numbers(a->sample, b->sample);
}

static int compare_charges(const void *left, const void *right)
{
	const struct rbp_charge *a = left, *b = right;
	int order = compare_numbers(a->type, b->type) ?: compare_numbers(a->pid, b->pid);

	order = order ?: compare_numbers(a->instance, b->instance);
	order = order ?: compare_numbers(a->victim, b->victim);
	return order ?: compare_numbers(a->end_ns, b->end_ns);
}

static void add_to_lane(struct rbp_lanes *lanes, uint32_t sample)
{
	const struct rbp_profile *profile = lanes->profile;
	struct rbp_lane_key key = { label_of(profile, sample, "pid")->number,
				    label_of(profile, sample, "thread_id")->number, 0,
				    label_of(profile, sample, RBP_LABEL_INSTANCE)->text };
	int64_t end_ns = bounded(label_of(profile, sample, "end_timestamp_ns")->number);

	if (!key.thread_id)
		key.name = label_of(profile, sample, "thread_name")->text;
	if (end_ns && (!lanes->origin_ns || (profile->start_ns <= 0 && end_ns < lanes->origin_ns)))
		lanes->origin_ns = end_ns;
	lanes->timed |= end_ns != 0;

	struct rbp_lane *lane = rbp_table_get(&lanes->threads, &key, NULL);
	RBP_VEC_PUSH(&lane->stretches, (struct rbp_stretch){ .sample = sample, .end_ns = end_ns ?: NO_TIMESTAMP });
}

static bool is_on_cpu(const struct rbp_profile *profile, uint32_t sample)
{
	return has_state(profile, sample, "running") || has_state(profile, sample, "gc");
}

/* A tick stands for time between preemptions too; a thread that waits for the GVL wakes now and then to ask for it. */
static bool may_contain(const struct rbp_profile *profile, uint32_t outer, uint32_t inner)
{
	if (is_on_cpu(profile, outer))
		return has_state(profile, inner, "runnable");
	return has_state(profile, outer, "gvl_wait") &&
	       rbp_profile_sample_at(profile, outer)->key.stack == rbp_profile_sample_at(profile, inner)->key.stack &&
	       (has_state(profile, inner, "runnable") || is_on_cpu(profile, inner));
}

/*
 * A sample may stand for more time than it took: it is a tick, one span in many, or a sum of short waits. So it
 * reaches back no further than the last other thing that its thread did.
 */
static int64_t start_of(const struct rbp_profile *profile, const struct rbp_lane *lane,
			const struct rbp_stretch *stretch, int64_t length_ns)
{
	int64_t start_ns = stretch->end_ns;

	for (const struct rbp_stretch *earlier = stretch; earlier > lane->stretches.items;) {
		earlier--;
		int64_t gap_ns = RBP_MAX(start_ns - earlier->end_ns, 0);

		if (gap_ns >= length_ns)
			break;
		if (stretch - earlier > MAX_NESTED || !may_contain(profile, stretch->sample, earlier->sample))
			return start_ns - gap_ns;
		length_ns -= gap_ns;
		start_ns = RBP_MIN(start_ns, earlier->start_ns);
	}
	return RBP_MAX(start_ns - length_ns, 0);
}

/* `length_type` is the sample type that says how long a sample took, or -1. */
static void place(const struct rbp_lanes *lanes, struct rbp_lane *lane, int length_type)
{
	const struct rbp_profile *profile = lanes->profile;
	int64_t last_ns = 0;

	qsort(lane->stretches.items, lane->stretches.count, sizeof(*lane->stretches.items), compare_stretches);
	RBP_VEC_EACH(stretch, &lane->stretches) {
		const int64_t *values = rbp_profile_sample_at(profile, stretch->sample)->values;
		int64_t length_ns = length_type < 0 ? 0 : bounded(values[length_type]);

		if (!lanes->timed) {
			stretch->start_ns = last_ns;
			stretch->end_ns = bounded(last_ns + (length_ns ?: (int64_t)RBP_MS));
		} else if (stretch->end_ns == NO_TIMESTAMP) {
			stretch->start_ns = stretch->end_ns = last_ns;
		} else {
			stretch->end_ns = bounded(stretch->end_ns - lanes->origin_ns);
			stretch->start_ns = start_of(profile, lane, stretch, length_ns);
		}
		last_ns = stretch->end_ns;
		lane->name = label_of(profile, stretch->sample, "thread_name")->text ?: lane->name;
	}
}

static void add_charges(struct rbp_lanes *lanes, const char *type_name)
{
	const struct rbp_profile *profile = lanes->profile;
	int type = rbp_profile_find_type(profile, type_name);

	for (uint32_t i = 0; type >= 0 && i < profile->samples.count; i++) {
		int64_t ns = rbp_profile_sample_at(profile, i)->values[type];
		int64_t holder = ns > 0 ? label_of(profile, i, "thread_id")->number : 0;

		/* What has no holder is the remainder of a whole recording, and belongs to no one wait. */
		if (!holder)
			continue;
		struct rbp_charge charge = {
			.pid = label_of(profile, i, "pid")->number,
			.holder_id = holder,
			.end_ns = bounded(label_of(profile, i, "end_timestamp_ns")->number) - lanes->origin_ns,
			.ns = ns,
			.instance = label_of(profile, i, RBP_LABEL_INSTANCE)->text,
			.type = type,
			.victim = label_of(profile, i, "victim_thread_name")->text,
			.sample = i,
		};
		RBP_VEC_PUSH(&lanes->charges, charge);
	}
}

static int length_type_for(const struct rbp_profile *profile, uint32_t type)
{
	int wall = rbp_profile_find_type(profile, "wall");

	if (wall < 0 && strcmp(rbp_profile_text(profile, profile->types[type].unit), "nanoseconds") == 0)
		return (int)type;
	return wall;
}

struct rbp_lanes rbp_lanes_build(const struct rbp_profile *profile, uint32_t type)
{
	struct rbp_lanes lanes = { profile, RBP_TABLE(struct rbp_lane, key), .origin_ns = bounded(profile->start_ns) };

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		int64_t value = rbp_profile_sample_at(profile, i)->values[type];

		if (value > 0)
			add_to_lane(&lanes, i);
		lanes.negative_samples += value < 0;
	}
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes.threads)
		place(&lanes, lane, length_type_for(profile, type));
	if (lanes.timed) {
		add_charges(&lanes, "gvl_blame");
		add_charges(&lanes, "lock_blame");
	}
	if (lanes.charges.count)
		qsort(lanes.charges.items, lanes.charges.count, sizeof(*lanes.charges.items), compare_charges);
	return lanes;
}

void rbp_lanes_clear(struct rbp_lanes *lanes)
{
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes->threads)
		RBP_VEC_FREE(&lane->stretches);
	rbp_table_clear(&lanes->threads);
	RBP_VEC_FREE(&lanes->charges);
}

void rbp_lanes_warn_of_negatives(const struct rbp_lanes *lanes)
{
	if (lanes->negative_samples)
		rbp_warn("compare the two profiles with `rbperf diff`",
			 "left out %u samples with negative values, which this format cannot hold",
			 lanes->negative_samples);
}

static size_t first_charge_after(const struct rbp_lanes *lanes, const struct rbp_charge *key)
{
	size_t low = 0, high = lanes->charges.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_charges(&lanes->charges.items[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct rbp_charge *rbp_lanes_holders(const struct rbp_lanes *lanes, const struct rbp_stretch *wait, size_t *count)
{
	const struct rbp_profile *profile = lanes->profile;
	bool lock = has_state(profile, wait->sample, "lock");

	*count = 0;
	if (!lanes->charges.count || (!lock && !has_state(profile, wait->sample, "gvl_wait")))
		return lanes->charges.items;

	struct rbp_charge key = { .pid = label_of(profile, wait->sample, "pid")->number,
				  .end_ns = wait->start_ns,
				  .instance = label_of(profile, wait->sample, RBP_LABEL_INSTANCE)->text,
				  .type = rbp_profile_find_type(profile, lock ? "lock_blame" : "gvl_blame"),
				  .victim = label_of(profile, wait->sample, "thread_name")->text };
	size_t first = first_charge_after(lanes, &key);

	key.end_ns = wait->end_ns;
	*count = first_charge_after(lanes, &key) - first;
	return lanes->charges.items + first;
}
