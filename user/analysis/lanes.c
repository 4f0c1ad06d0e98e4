#include "analysis/lanes.h"

#include <string.h>

#include "base/log.h"

/* Keeps sums and differences of a file's times from overflowing. */
#define MAX_NS (INT64_MAX / 4)
#define NO_TIMESTAMP MAX_NS
#define MAX_NESTED 256 /* as in ui/page/lanes.js */

static int64_t bounded(int64_t ns)
{
	return RBP_MIN(RBP_MAX(ns, 0), MAX_NS);
}

static struct rbp_label label_of(const struct rbp_lanes *lanes, uint32_t sample, uint32_t key)
{
	return rbp_profile_label(lanes->profile, rbp_profile_sample_at(lanes->profile, sample)->key.labels, key);
}

static enum rbp_state state_of(const struct rbp_lanes *lanes, uint32_t sample)
{
	return rbp_state_of(&lanes->keys, rbp_profile_sample_at(lanes->profile, sample)->key.labels);
}

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int compare_segments(const void *left, const void *right)
{
	const struct rbp_lane_segment *a = left, *b = right;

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
	const struct rbp_label_keys *keys = &lanes->keys;
	struct rbp_lane_key key = {
		.pid = label_of(lanes, sample, keys->pid).number,
		.thread_id = label_of(lanes, sample, keys->thread_id).number,
		.instance = label_of(lanes, sample, keys->instance).text,
	};
	int64_t end_ns = bounded(label_of(lanes, sample, keys->end_timestamp).number);
	bool is_earliest = end_ns && (!lanes->start_ns || end_ns < lanes->start_ns);

	if (!key.thread_id)
		key.name = label_of(lanes, sample, keys->thread_name).text;
	/* A profile that does not say when it began starts with its first sample. */
	if (is_earliest && lanes->profile->start_ns <= 0)
		lanes->start_ns = end_ns;
	lanes->timed |= end_ns != 0;

	struct rbp_lane *lane = rbp_table_get(&lanes->threads, &key, NULL);
	RBP_VEC_PUSH(&lane->segments, (struct rbp_lane_segment){ .sample = sample, .end_ns = end_ns ?: NO_TIMESTAMP });
}

static bool is_on_cpu(enum rbp_state state)
{
	return state == RBP_RUNNING || state == RBP_GC;
}

/* A tick stands for time between preemptions too; a thread that waits for the GVL wakes now and then to ask for it. */
static bool may_contain(const struct rbp_lanes *lanes, uint32_t outer, uint32_t inner)
{
	enum rbp_state outer_state = state_of(lanes, outer), inner_state = state_of(lanes, inner);
	bool has_same_stack = rbp_profile_sample_at(lanes->profile, outer)->key.stack ==
			      rbp_profile_sample_at(lanes->profile, inner)->key.stack;

	if (is_on_cpu(outer_state))
		return inner_state == RBP_RUNNABLE;
	return outer_state == RBP_GVL_WAIT && has_same_stack && (inner_state == RBP_RUNNABLE || is_on_cpu(inner_state));
}

/*
 * A sample says when it ended and how much time it stands for, but that may be more than it took: it is a tick, one
 * wait in many, or a sum of short waits. Drawn at full length, it would cover what its thread did before. So it is laid
 * backwards from its end into the gaps between earlier segments, until its length is used up or it meets a segment that
 * cannot have happened inside it.
 */
static int64_t start_of(const struct rbp_lanes *lanes, const struct rbp_lane *lane,
			const struct rbp_lane_segment *segment, int64_t length_ns)
{
	int64_t start_ns = segment->end_ns;

	for (const struct rbp_lane_segment *earlier = segment; earlier > lane->segments.items;) {
		earlier--;
		int64_t gap_ns = RBP_MAX(start_ns - earlier->end_ns, 0);

		if (gap_ns >= length_ns)
			break;
		if (segment - earlier > MAX_NESTED || !may_contain(lanes, segment->sample, earlier->sample))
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

	qsort(lane->segments.items, lane->segments.count, sizeof(*lane->segments.items), compare_segments);
	RBP_VEC_EACH(segment, &lane->segments) {
		const int64_t *values = rbp_profile_sample_at(profile, segment->sample)->values;
		int64_t length_ns = length_type < 0 ? 0 : bounded(values[length_type]);

		if (!lanes->timed) {
			segment->start_ns = last_ns;
			segment->end_ns = bounded(last_ns + (length_ns ?: (int64_t)RBP_MS));
		} else if (segment->end_ns == NO_TIMESTAMP) {
			segment->start_ns = segment->end_ns = last_ns;
		} else {
			segment->end_ns = bounded(segment->end_ns - lanes->start_ns);
			segment->start_ns = start_of(lanes, lane, segment, length_ns);
		}
		last_ns = segment->end_ns;
		lane->name = label_of(lanes, segment->sample, lanes->keys.thread_name).text ?: lane->name;
	}
}

/* The blame of a kept request has its holder's name, but no id. */
static bool is_of_kept_request(const struct rbp_lanes *lanes, uint32_t sample)
{
	uint32_t labels = rbp_profile_sample_at(lanes->profile, sample)->key.labels;

	return label_of(lanes, sample, lanes->keys.thread_name).text &&
	       rbp_label_find(lanes->profile, labels, RBP_LABEL_REQUEST_ID);
}

static void add_charges(struct rbp_lanes *lanes, enum rbp_type_id blame)
{
	const struct rbp_profile *profile = lanes->profile;
	int type = rbp_type_index(profile, blame);

	for (uint32_t i = 0; type >= 0 && i < profile->samples.count; i++) {
		int64_t ns = rbp_profile_sample_at(profile, i)->values[type];
		int64_t holder = ns > 0 ? label_of(lanes, i, lanes->keys.thread_id).number : 0;

		/* What has no holder is the remainder of a whole recording, and belongs to no one wait. */
		if (!holder && (ns <= 0 || !is_of_kept_request(lanes, i)))
			continue;
		struct rbp_charge charge = {
			.pid = label_of(lanes, i, lanes->keys.pid).number,
			.holder_id = holder,
			.end_ns = bounded(label_of(lanes, i, lanes->keys.end_timestamp).number) - lanes->start_ns,
			.ns = ns,
			.instance = label_of(lanes, i, lanes->keys.instance).text,
			.type = type,
			.victim = label_of(lanes, i, lanes->keys.victim_thread_name).text,
			.sample = i,
		};
		RBP_VEC_PUSH(&lanes->charges, charge);
	}
}

static int length_type_for(const struct rbp_profile *profile, uint32_t type)
{
	int wall = rbp_type_index(profile, RBP_TYPE_WALL);

	if (wall < 0 && strcmp(rbp_profile_text(profile, profile->types[type].unit), rbp_unit_names[RBP_UNIT_NS]) == 0)
		return (int)type;
	return wall;
}

struct rbp_lanes rbp_lanes_build(const struct rbp_profile *profile, uint32_t type)
{
	struct rbp_lanes lanes = {
		.profile = profile,
		.keys = rbp_label_keys_of(profile),
		.threads = RBP_TABLE(struct rbp_lane, key),
		.start_ns = bounded(profile->start_ns),
	};

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		int64_t value = rbp_profile_sample_at(profile, i)->values[type];

		if (value > 0)
			add_to_lane(&lanes, i);
		lanes.negative_samples += value < 0;
	}
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes.threads)
		place(&lanes, lane, length_type_for(profile, type));
	if (lanes.timed) {
		add_charges(&lanes, RBP_TYPE_GVL_BLAME);
		add_charges(&lanes, RBP_TYPE_LOCK_BLAME);
	}
	if (lanes.charges.count)
		qsort(lanes.charges.items, lanes.charges.count, sizeof(*lanes.charges.items), compare_charges);
	return lanes;
}

void rbp_lanes_clear(struct rbp_lanes *lanes)
{
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes->threads)
		RBP_VEC_FREE(&lane->segments);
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

const struct rbp_charge *rbp_lanes_holders(const struct rbp_lanes *lanes, const struct rbp_lane_segment *wait,
					   size_t *count)
{
	const struct rbp_profile *profile = lanes->profile;
	enum rbp_state state = state_of(lanes, wait->sample);

	*count = 0;
	if (!lanes->charges.count || (state != RBP_LOCK && state != RBP_GVL_WAIT))
		return lanes->charges.items;

	struct rbp_charge key = {
		.pid = label_of(lanes, wait->sample, lanes->keys.pid).number,
		.end_ns = wait->start_ns,
		.instance = label_of(lanes, wait->sample, lanes->keys.instance).text,
		.type = rbp_type_index(profile, state == RBP_LOCK ? RBP_TYPE_LOCK_BLAME : RBP_TYPE_GVL_BLAME),
		.victim = label_of(lanes, wait->sample, lanes->keys.thread_name).text,
	};
	size_t first = first_charge_after(lanes, &key);

	key.end_ns = wait->end_ns;
	*count = first_charge_after(lanes, &key) - first;
	return lanes->charges.items + first;
}
