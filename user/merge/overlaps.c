/*
 * The aim is a set of inputs that share no sample, and that still hold every sample of the inputs that are left out.
 *
 * Each part of an input is a claim on some time of one recording and its processes. Two claims collide if they are of
 * one recording or have a process in common, overlap in time, and neither their filters nor their conversions keep
 * their samples apart. Inputs are taken greedily, by their start, and each that collides with none that is kept so far
 * is kept. Each of the rest must then be covered in full by those that are kept. One that is not is "entangled"; it
 * goes first in the next round, where it may displace smaller inputs. After a few rounds the user is told to choose.
 */
#include "merge/overlaps.h"

#include <string.h>

#include "base/search.h"
#include "profile/filter.h"
#include "profile/fingerprint.h"
#include "profile/statistics.h"
#include "profile/types.h"

#define ROUNDS 4
/* Without the monotonic clock, a period overlaps the one before by as much as the wall clock was set back. */
#define SLACK_SHARE 10
#define MAX_SLACK_NS ((int64_t)RBP_SECOND)

struct claim {
	struct rbp_part part;
	uint32_t input;
	uint32_t processes; /* in `process_sets`: their hashes, sorted */
};

typedef RBP_VEC(const struct claim *) claim_list;

struct input {
	uint32_t first, count; /* of its claims */
	uint32_t samples;
	uint32_t round; /* the last in which it was entangled, plus 1 */
	uint64_t types, used_types; /* bits, by the id of the name */
	bool timed; /* its samples have timestamps, so it can be cut at the range */
	bool period; /* one of an agent's, found in a directory */
	bool narrowed; /* some part is filtered or converted */
	bool mixed; /* its parts differ in selection or form */
	bool contested; /* some claim meets another input's */
	int64_t start_ns, length_ns; /* within the range */
	int64_t spill_ns; /* what it would bring from outside the range */
	struct rbp_verdict verdict;
};

/* Whether another input has any, and whether it has all, of one input's samples. */
struct comparison {
	struct {
		uint32_t own, other, form;
	} key;
	bool any, all;
};

struct rbp_overlaps {
	struct input *inputs;
	uint32_t count;
	RBP_VEC(struct claim) claims;
	struct rbp_pool process_sets, type_names;
	struct rbp_interval range;
	claim_list kept;
	claim_list rivals; /* the kept ones that collide with the claim that is being judged */
	rbp_input_loader *load;
	void *context;
	struct rbp_table comparisons;
	struct keys {
		uint32_t input; /* plus 1 */
		struct rbp_table set;
		bool names_only, read;
	} keys[2]; /* of the two sides of the last comparison */
};

#define EACH_CLAIM(claim, overlaps, input) \
	for (struct claim *claim = (overlaps)->claims.items + (input)->first; \
	     claim < (overlaps)->claims.items + (input)->first + (input)->count; claim++)

struct rbp_overlaps *rbp_overlaps_new(uint32_t count, rbp_input_loader *load, void *context)
{
	struct rbp_overlaps *overlaps = rbp_alloc(1, sizeof(*overlaps));

	*overlaps = (struct rbp_overlaps){ .inputs = rbp_alloc(count, sizeof(struct input)),
					   .count = count,
					   .load = load,
					   .context = context,
					   .comparisons = RBP_TABLE(struct comparison, key) };
	RBP_VEC_RESERVE(&overlaps->claims, count);
	return overlaps;
}

void rbp_overlaps_free(struct rbp_overlaps **pointer)
{
	struct rbp_overlaps *overlaps = *pointer;

	if (!overlaps)
		return;
	free(overlaps->inputs);
	RBP_VEC_FREE(&overlaps->claims);
	RBP_VEC_FREE(&overlaps->kept);
	RBP_VEC_FREE(&overlaps->rivals);
	rbp_pool_clear(&overlaps->process_sets);
	rbp_pool_clear(&overlaps->type_names);
	rbp_table_clear(&overlaps->comparisons);
	rbp_table_clear(&overlaps->keys[0].set);
	rbp_table_clear(&overlaps->keys[1].set);
	rbp_free(pointer);
}

/* Both lists are in the order of their recordings. */
static void add_claims(struct rbp_overlaps *overlaps, uint32_t index, const struct rbp_parts *parts)
{
	struct input *input = &overlaps->inputs[index];
	RBP_CLEANUP(rbp_free) uint64_t *processes = rbp_alloc(parts->members.count, sizeof(*processes));
	uint32_t set = 0;
	size_t at = 0;

	input->first = overlaps->claims.count;
	input->count = parts->list.count;
	RBP_VEC_EACH(part, &parts->list) {
		size_t count = 0;

		for (; at < parts->members.count && parts->members.items[at].recording <= part->recording; at++)
			if (parts->members.items[at].recording == part->recording)
				processes[count++] = parts->members.items[at].process;
		if (part == parts->list.items || part->recording != part[-1].recording)
			set = rbp_pool_add(&overlaps->process_sets, processes, count * sizeof(*processes));
		input->narrowed |= part->selection != RBP_WHOLE || part->form;
		input->mixed |=
			part->selection != parts->list.items[0].selection || part->form != parts->list.items[0].form;
		RBP_VEC_PUSH(&overlaps->claims, { .part = *part, .input = index, .processes = set });
	}
}

void rbp_overlaps_add(struct rbp_overlaps *overlaps, uint32_t index, const struct rbp_profile *profile, bool found)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };
	struct input *input = &overlaps->inputs[index];
	uint32_t used = rbp_used_types(profile);

	rbp_parts_add(&parts, profile);
	add_claims(overlaps, index, &parts);
	input->samples = profile->samples.count;
	input->timed = rbp_filter_can_cut(profile);
	input->period = found && rbp_stats_are_of_agent(profile) && !rbp_stat_find(profile, RBP_STAT_INPUTS);
	for (uint32_t type = 0; type < profile->type_count; type++) {
		const char *name = rbp_profile_text(profile, profile->types[type].name);
		uint64_t bit = 1ULL << rbp_pool_add(&overlaps->type_names, name, strlen(name)) % 64;

		input->types |= bit;
		input->used_types |= used >> type & 1 ? bit : 0;
	}
}

static int64_t length_of(struct rbp_interval time)
{
	return time.start_ns < time.end_ns ? time.end_ns - time.start_ns : 0;
}

/* On the monotonic clock, so that a step of the wall clock makes no overlap. */
static struct rbp_interval on_its_clock(const struct claim *claim, struct rbp_interval time)
{
	return (struct rbp_interval){ time.start_ns - claim->part.offset_ns, time.end_ns - claim->part.offset_ns };
}

static struct rbp_interval time_of(const struct claim *claim)
{
	return on_its_clock(claim, claim->part.time);
}

static bool same_recording(const struct claim *a, const struct claim *b)
{
	return a->part.recording == b->part.recording && a->part.recording & RBP_RECORDING_BIT;
}

static const uint64_t *processes_of(const struct rbp_overlaps *overlaps, const struct claim *claim, size_t *count)
{
	const struct rbp_pool_item *set = rbp_pool_at(&overlaps->process_sets, claim->processes);

	*count = set->size / sizeof(uint64_t);
	return set->bytes;
}

static bool has_process(const struct rbp_overlaps *overlaps, const struct claim *claim, uint64_t process)
{
	size_t count;
	const uint64_t *processes = processes_of(overlaps, claim, &count);

	return process && bsearch(&process, processes, count, sizeof(process), rbp_compare_u64);
}

/* Whether they have a recording or a process in common, at one time. */
static bool meet(const struct rbp_overlaps *overlaps, const struct claim *a, const struct claim *b)
{
	struct rbp_interval common = rbp_interval_common(time_of(a), time_of(b));

	if (common.start_ns >= common.end_ns || a->input == b->input)
		return false;
	if (same_recording(a, b))
		return true;
	int64_t shorter_ns = RBP_MIN(length_of(a->part.time), length_of(b->part.time));
	size_t count;
	const uint64_t *processes = processes_of(overlaps, a, &count);

	if (!a->part.offset_ns && length_of(common) <= RBP_MIN(shorter_ns / SLACK_SHARE, MAX_SLACK_NS))
		return false;
	for (size_t i = 0; i < count; i++)
		if (has_process(overlaps, b, processes[i]))
			return true;
	return false;
}

static const struct keys *keys_of(struct rbp_overlaps *overlaps, int side, uint32_t input, bool names_only)
{
	struct keys *keys = &overlaps->keys[side];

	if (keys->input == input + 1 && keys->names_only == names_only)
		return keys;
	rbp_table_clear(&keys->set);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = overlaps->load(overlaps->context, input);

	*keys = (struct keys){ .input = input + 1,
			       .set = profile ? rbp_sample_keys(profile, names_only) : RBP_SET(uint64_t),
			       .names_only = names_only,
			       .read = profile };
	return keys;
}

/* Whether `form` is `other`, or can be made from it. */
static bool is_made_from(uint32_t form, uint32_t other)
{
	return !other || other == form || other == (form & RBP_FORM_DATADOG);
}

/*
 * Whether a conversion keeps two claims from adding to each other: its digest shows other labels, or it has other
 * sample types.
 */
static bool are_apart(const struct rbp_overlaps *overlaps, const struct claim *own, const struct claim *other)
{
	uint32_t a = own->part.form, b = other->part.form;

	if (own->part.recording == other->part.recording &&
	    rbp_label_digests_are_disjoint(&own->part.labels, &other->part.labels))
		return true;
	if (!(overlaps->inputs[own->input].used_types & overlaps->inputs[other->input].used_types))
		return a || b;
	return (a ^ b) & RBP_FORM_DATADOG || (a & RBP_FORM_TYPE && b & RBP_FORM_TYPE && a != b);
}

/* The samples of two recordings say nothing of each other, nor do those of two forms. */
static bool samples_can_tell(const struct rbp_part *own, const struct rbp_part *other)
{
	return own->selection != RBP_WHOLE && own->recording == other->recording && own->form == other->form;
}

/*
 * Whether any, and whether all, of the samples of `own` passed the filters of `other`. Two different filters may or may
 * not match one sample, so both files are read again, and the keys of their samples compared. A conversion gives
 * different samples one key, so its keys can show that no sample is shared, but not that all are.
 */
static struct comparison compare(struct rbp_overlaps *overlaps, const struct claim *own, const struct claim *other)
{
	uint32_t form = own->part.form;
	struct comparison result = { .key = { .own = own->input, .other = other->input, .form = form } };
	const struct comparison *known = rbp_table_find(&overlaps->comparisons, &result.key);

	result.all = is_made_from(form, other->part.form) &&
		     (other->part.selection == RBP_WHOLE || other->part.selection == own->part.selection);
	result.any = result.all || !are_apart(overlaps, own, other);
	if (result.all || !result.any || !samples_can_tell(&own->part, &other->part))
		return result;
	if (known)
		return *known;
	const struct keys *ours = keys_of(overlaps, 0, own->input, form & RBP_FORM_TYPE);
	const struct keys *theirs = keys_of(overlaps, 1, other->input, form & RBP_FORM_TYPE);
	uint32_t shared = 0;

	RBP_TABLE_EACH(uint64_t, key, &ours->set)
		shared += rbp_table_find(&theirs->set, key) != NULL;
	if (ours->read && theirs->read) {
		result.any = shared;
		result.all = !form && shared == ours->set.count && !overlaps->inputs[other->input].mixed;
	}
	*(struct comparison *)rbp_table_get(&overlaps->comparisons, &result.key, NULL) = result;
	return result;
}

static int compare_claims(const void *left, const void *right)
{
	int64_t a = time_of(*(const struct claim *const *)left).start_ns;
	int64_t b = time_of(*(const struct claim *const *)right).start_ns;

	return (a > b) - (a < b);
}

static void sort_claims(claim_list *claims)
{
	if (claims->count)
		qsort(claims->items, claims->count, sizeof(const struct claim *), compare_claims);
}

/* The kept claims that have samples of this one. */
static void find_rivals(struct rbp_overlaps *overlaps, const struct claim *claim)
{
	overlaps->rivals.count = 0;
	RBP_VEC_EACH(other, &overlaps->kept)
		if (meet(overlaps, claim, *other) && compare(overlaps, claim, *other).any)
			RBP_VEC_PUSH(&overlaps->rivals, *other);
	sort_claims(&overlaps->rivals);
}

/* Whether the rivals have all that the claim has of a process within the range. */
static bool is_covered(struct rbp_overlaps *overlaps, const struct claim *claim, uint64_t process)
{
	struct rbp_interval left = on_its_clock(claim, rbp_interval_common(claim->part.time, overlaps->range));

	RBP_VEC_EACH(rival, &overlaps->rivals) {
		const struct claim *other = *rival;
		uint64_t lacking = overlaps->inputs[claim->input].used_types & ~overlaps->inputs[other->input].types;
		bool saw_process = same_recording(claim, other) || (!lacking && has_process(overlaps, other, process));

		if (time_of(other).start_ns <= left.start_ns && compare(overlaps, claim, other).all && saw_process)
			left.start_ns = RBP_MAX(left.start_ns, time_of(other).end_ns);
	}
	return left.start_ns >= left.end_ns;
}

/* Whether the claim is an agent's period, and a second agent's period has the same process for some of its time. */
static bool is_in_another_agents(const struct rbp_overlaps *overlaps, const struct claim *claim, uint64_t process)
{
	RBP_VEC_EACH(rival, &overlaps->rivals)
		if (overlaps->inputs[(*rival)->input].period && !same_recording(claim, *rival) &&
		    (*rival)->part.selection == RBP_WHOLE && has_process(overlaps, *rival, process))
			return overlaps->inputs[claim->input].period;
	return false;
}

static struct rbp_verdict judge(struct rbp_overlaps *overlaps, const struct input *input)
{
	struct rbp_verdict verdict = { .fate = RBP_KEPT };
	enum rbp_overlap_fate worst = RBP_REPEATED;

	EACH_CLAIM(claim, overlaps, input) {
		size_t count;
		const uint64_t *processes = processes_of(overlaps, claim, &count);

		find_rivals(overlaps, claim);
		if (overlaps->rivals.count && !verdict.fate) {
			const struct claim *other = overlaps->rivals.items[0];
			struct rbp_interval common = rbp_interval_common(time_of(claim), time_of(other));

			verdict = (struct rbp_verdict){ .fate = RBP_REPEATED,
							.other = other->input,
							.time = { common.start_ns + claim->part.offset_ns,
								  common.end_ns + claim->part.offset_ns },
							.same_recording = same_recording(claim, other),
							.converted = claim->part.form || other->part.form };
		}
		for (size_t i = 0; i < RBP_MAX(count, 1) && worst != RBP_ENTANGLED; i++) {
			uint64_t process = count ? processes[i] : 0;

			if (length_of(rbp_interval_common(claim->part.time, overlaps->range)) &&
			    !is_covered(overlaps, claim, process))
				worst = is_in_another_agents(overlaps, claim, process) ? RBP_SECOND_AGENT
										       : RBP_ENTANGLED;
		}
	}
	verdict.fate = verdict.fate ? worst : RBP_KEPT;
	return verdict;
}

/* Cuts the input's claims down to the time that the merge would take of them. */
static void fit_to_range(struct rbp_overlaps *overlaps, struct input *input)
{
	uint32_t kept = 0;

	input->start_ns = INT64_MAX;
	EACH_CLAIM(claim, overlaps, input) {
		struct rbp_interval within = rbp_interval_common(claim->part.time, overlaps->range);

		if (length_of(within))
			input->start_ns = RBP_MIN(input->start_ns, within.start_ns);
		if (input->timed)
			claim->part.time = within;
		rbp_value_add(&input->length_ns, length_of(within));
		rbp_value_add(&input->spill_ns, length_of(claim->part.time) - length_of(within));
		if (length_of(claim->part.time))
			overlaps->claims.items[input->first + kept++] = *claim;
	}
	input->count = input->length_ns ? kept : 0;
}

/* Most inputs meet no other, so only the rest go through the rounds. */
static void find_contested(struct rbp_overlaps *overlaps)
{
	claim_list claims = { 0 };

	for (struct input *input = overlaps->inputs; input < overlaps->inputs + overlaps->count; input++) {
		fit_to_range(overlaps, input);
		EACH_CLAIM(claim, overlaps, input)
			RBP_VEC_PUSH(&claims, claim);
	}
	sort_claims(&claims);
	for (size_t i = 0; i < claims.count; i++) {
		const struct claim *a = claims.items[i];

		for (size_t j = i + 1; j < claims.count && time_of(claims.items[j]).start_ns < time_of(a).end_ns; j++)
			if (meet(overlaps, a, claims.items[j]))
				overlaps->inputs[a->input].contested =
					overlaps->inputs[claims.items[j]->input].contested = true;
	}
	RBP_VEC_FREE(&claims);
}

/* The order in which inputs get to be kept. Of two that start together, the one that may hold the other is first. */
static int compare_inputs(const void *left, const void *right)
{
	const struct input *a = *(struct input *const *)left, *b = *(struct input *const *)right;
	const int64_t keys[][2] = { { b->round, a->round },	    { a->spill_ns, b->spill_ns },
				    { a->start_ns, b->start_ns },   { a->narrowed, b->narrowed },
				    { b->length_ns, a->length_ns }, { b->samples, a->samples } };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return (a > b) - (a < b);
}

/* Returns whether none is entangled. */
static bool run_round(struct rbp_overlaps *overlaps, struct input **order, size_t count, uint32_t round)
{
	bool solved = true;

	qsort(order, count, sizeof(struct input *), compare_inputs);
	overlaps->kept.count = 0;
	for (size_t i = 0; i < count; i++)
		if (!(order[i]->verdict = judge(overlaps, order[i])).fate)
			EACH_CLAIM(claim, overlaps, order[i])
				RBP_VEC_PUSH(&overlaps->kept, claim);
	for (size_t i = 0; i < count; i++) {
		if (order[i]->verdict.fate > RBP_REPEATED)
			order[i]->verdict = judge(overlaps, order[i]);
		if (order[i]->verdict.fate == RBP_ENTANGLED) {
			order[i]->round = round + 1;
			solved = false;
		}
	}
	return solved;
}

bool rbp_overlaps_choose(struct rbp_overlaps *overlaps, struct rbp_interval range)
{
	RBP_CLEANUP(rbp_free) struct input **order = rbp_alloc(overlaps->count, sizeof(struct input *));
	size_t count = 0;

	overlaps->range = range;
	find_contested(overlaps);
	for (uint32_t i = 0; i < overlaps->count; i++)
		if (overlaps->inputs[i].contested)
			order[count++] = &overlaps->inputs[i];
	for (uint32_t round = 0; round < ROUNDS && !run_round(overlaps, order, count, round);)
		round++;
	while (count && !order[count - 1]->verdict.fate)
		count--;
	return !count;
}

const struct rbp_verdict *rbp_overlaps_verdict(const struct rbp_overlaps *overlaps, uint32_t input)
{
	return &overlaps->inputs[input].verdict;
}
