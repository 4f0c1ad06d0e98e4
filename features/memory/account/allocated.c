#include "features/memory/account/allocated.h"

#include <math.h>
#include <string.h>

#include "profile/names.h"

/* What the samples cannot answer for at this many times their weight is [unsampled]. */
/* A class with fewer checked slots is too uncertain for a count of its own. It would have had four samples. */
#define LEAST_CHECKED (4 * RBP_CHECKED_SLOTS)
#define MAX_GROUPS 4096
/* Up to 3.4, Ractors add to a counter without a lock and so lose some. Samples can tell when it is this much short. */
#define SHORT_COUNT 1.03
#define SHORT_COUNT_IN_WINDOWS 1.2
#define LEAST_TO_TELL 200000
#define NO_ROW UINT32_MAX
#define BUFFERS 0 /* in place of a group */
#define BUFFER_CLASS "(Buffer)"

struct allocated_row {
	struct rbp_allocated_key key;
	double weight, buffer_bytes;
	double saved_weight, saved_bytes; /* as of the last checkpoint */
};

/* The arrays are for ordinary samples, and for those after a collection. */
struct group {
	struct rbp_class_group key;
	double objects, weights[2], scales[2];
	uint64_t slots;
};

/* How one counter's growth is divided. */
struct shares {
	uint64_t all, lost;
	double scale;
	double due; /* to the rows written so far, before rounding */
	uint64_t written;
};

struct rbp_allocation_accounting rbp_allocation_accounting_new(struct rbp_accounting *accounting)
{
	struct rbp_allocation_accounting shared = { .accounting = accounting };

	shared.objects_type = rbp_type_add(accounting->profile, RBP_TYPE_ALLOC_OBJECTS);
	shared.space_type = rbp_type_add(accounting->profile, RBP_TYPE_ALLOC_SPACE);
	return shared;
}

struct rbp_allocated rbp_allocated_new(struct rbp_allocation_accounting *shared, struct rbp_account *account, int pid,
				       bool counter_for_each_size, const struct rbp_alloc_totals *start)
{
	return (struct rbp_allocated){ .shared = shared,
				       .account = account,
				       .pid = pid,
				       .counter_for_each_size = counter_for_each_size,
				       .flushed = *start,
				       .saved = { .totals = *start, .groups = RBP_TABLE(struct group, key) },
				       .rows = RBP_TABLE(struct allocated_row, key),
				       .groups = RBP_TABLE(struct group, key),
				       .scales = RBP_TABLE(struct group, key) };
}

static void clear(struct rbp_allocated *allocated)
{
	allocated->shared->rows -= allocated->rows.count;
	rbp_table_clear(&allocated->rows);
	rbp_table_clear(&allocated->groups);
	memset(allocated->weights, 0, sizeof(allocated->weights));
}

void rbp_allocated_free(struct rbp_allocated *allocated)
{
	clear(allocated);
	rbp_table_clear(&allocated->scales);
	rbp_table_clear(&allocated->saved.groups);
}

static uint32_t counter_of(const struct rbp_allocated *allocated, uint32_t size)
{
	return allocated->counter_for_each_size ? size : 0;
}

/* Once the table is full, all further classes of a size are one. No class has an even key. */
static struct rbp_class_group key_in(const struct rbp_table *groups, struct rbp_class_group key)
{
	if (key.class_key && groups->count >= MAX_GROUPS && !rbp_table_find(groups, &key))
		key.class_key = 2;
	return key;
}

uint32_t rbp_allocated_group(struct rbp_allocated *allocated, struct rbp_class_group group)
{
	group = key_in(&allocated->groups, group);
	const struct group *found = rbp_table_get(&allocated->groups, &group, NULL);

	return rbp_table_index(&allocated->groups, found) + 1;
}

static struct group *group_at(const struct rbp_allocated *allocated, uint32_t number)
{
	return rbp_table_at(&allocated->groups, number - 1);
}

void rbp_allocated_count(struct rbp_allocated *allocated, uint32_t group, double objects, uint32_t slots)
{
	group_at(allocated, group)->objects += objects;
	group_at(allocated, group)->slots += slots;
}

static bool has_room(const struct rbp_allocated *allocated, uint64_t limit)
{
	return rbp_account_may_take(allocated->account, limit, allocated->shared->rows, allocated->rows.count);
}

static struct allocated_row *row_for(struct rbp_allocated *allocated, struct rbp_allocated_key key)
{
	struct rbp_allocation_accounting *shared = allocated->shared;
	struct allocated_row *row = rbp_table_find(&allocated->rows, &key);
	bool added;

	if (row)
		return row;
	if (!has_room(allocated, RBP_MAX_ALLOCATION_ROWS)) {
		shared->figures.samples_cut_short++;
		key.attribution = (struct rbp_attribution){ 0 };
	}
	if (!has_room(allocated, 2ULL * RBP_MAX_ALLOCATION_ROWS) && key.group == BUFFERS)
		key.stack = rbp_profile_push_name(shared->accounting->profile, 0, RBP_FRAME_UNSAMPLED);
	else if (!has_room(allocated, 2ULL * RBP_MAX_ALLOCATION_ROWS))
		return rbp_table_find(&allocated->rows, &key);
	row = rbp_table_get(&allocated->rows, &key, &added);
	shared->rows += added;
	return row;
}

uint32_t rbp_allocated_row(struct rbp_allocated *allocated, struct rbp_allocated_key key,
			   const struct rbp_memory_sample *sample, double weight)
{
	const struct allocated_row *row = row_for(allocated, key);

	if (sample) {
		allocated->shared->figures.samples++;
		allocated->weights[counter_of(allocated, sample->size)].in_windows += sample->in_window ? weight : 0;
		allocated->weights[counter_of(allocated, sample->size)].parallel += sample->parallel ? weight : 0;
	}
	if (row)
		return rbp_table_index(&allocated->rows, row);
	/* So that its objects are left over, and not given to the rest of its group. */
	group_at(allocated, key.group)->weights[key.after_gc] += weight;
	return NO_ROW;
}

void rbp_allocated_weigh(struct rbp_allocated *allocated, uint32_t index, double objects, uint32_t buffer_bytes)
{
	if (index == NO_ROW)
		return;
	struct allocated_row *row = rbp_table_at(&allocated->rows, index);

	row->weight += objects;
	row->buffer_bytes += objects * buffer_bytes;
	group_at(allocated, row->key.group)->weights[row->key.after_gc] += objects;
}

void rbp_allocated_buffer(struct rbp_allocated *allocated, struct rbp_attribution attribution, uint32_t stack,
			  uint64_t weight, const struct rbp_memory_sample *sample)
{
	struct rbp_allocation_figures *figures = &allocated->shared->figures;
	struct rbp_profile *profile = allocated->shared->accounting->profile;
	struct rbp_allocated_key key = { .attribution = attribution,
					 .stack = stack ? stack : rbp_profile_push_name(profile, 0, RBP_FRAME_LOST),
					 .class_name = rbp_profile_string(profile, BUFFER_CLASS),
					 .group = BUFFERS };

	row_for(allocated, key)->buffer_bytes += (double)weight;
	if (!sample)
		return;
	figures->buffer_samples++;
	figures->buffer_bytes_in_windows += sample->in_window ? weight : 0;
	figures->bytes_variance += (double)weight * (double)rbp_excess(weight, sample->bytes);
}

static struct shares shares_of(const struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals,
			       uint32_t counter)
{
	const struct rbp_alloc_totals *flushed = &allocated->flushed;
	uint64_t all = rbp_excess(totals->counts[counter], flushed->counts[counter]);
	double lost = (double)(totals->lost[counter] - flushed->lost[counter]), weight = lost;
	double probed = (double)rbp_excess(all, totals->excess[counter] - flushed->excess[counter]);

	RBP_TABLE_EACH(struct group, group, &allocated->groups)
		weight += counter_of(allocated, group->key.size) == counter ? group->objects : 0;
	if (allocated->weights[counter].parallel > weight / 2 && weight > LEAST_TO_TELL &&
	    weight > probed * (allocated->weights[counter].in_windows > 0 ? SHORT_COUNT_IN_WINDOWS : SHORT_COUNT)) {
		all += (uint64_t)(weight - probed);
		probed = weight;
	}
	double scale = weight > 0 ? fmin(probed / weight, RBP_MAX_SCALE_UP) : 0;

	return (struct shares){ .all = all, .lost = (uint64_t)(lost * scale), .scale = scale };
}

/* A sample after a collection is on whatever ran first, and so has a weight only where there is no other. */
static void set_scales(struct group *group, const struct group *sums, double scale, double most_scale)
{
	bool after_gc = sums->weights[0] < 0.5;

	group->scales[!after_gc] = 0;
	group->scales[after_gc] =
		sums->weights[after_gc] > 0 ? scale * fmin(sums->objects / sums->weights[after_gc], most_scale) : 0;
}

static bool stands_alone(const struct group *group)
{
	return group->slots >= LEAST_CHECKED || !group->key.class_key;
}

static void calibrate(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals,
		      struct shares shares[RBP_SLOT_SIZES])
{
	struct group rest[RBP_SLOT_SIZES] = { 0 };

	for (uint32_t counter = 0; counter < RBP_SLOT_SIZES; counter++)
		shares[counter] = shares_of(allocated, totals, counter);
	RBP_TABLE_EACH(struct group, group, &allocated->groups) {
		if (stands_alone(group))
			continue;
		rest[group->key.size].objects += group->objects;
		rest[group->key.size].weights[0] += group->weights[0];
		rest[group->key.size].weights[1] += group->weights[1];
	}
	RBP_TABLE_EACH(struct group, group, &allocated->groups)
		set_scales(group, stands_alone(group) ? group : &rest[group->key.size],
			   shares[counter_of(allocated, group->key.size)].scale,
			   stands_alone(group) ? INFINITY : RBP_MAX_SCALE_UP);
	rbp_table_clear(&allocated->scales);
	allocated->scales = rbp_table_copy(&allocated->groups);
}

void rbp_allocated_calibrate(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals)
{
	struct shares shares[RBP_SLOT_SIZES];

	calibrate(allocated, totals, shares);
}

double rbp_allocated_scale(const struct rbp_allocated *allocated, struct rbp_class_group key, bool after_gc)
{
	key = key_in(&allocated->scales, key);
	const struct group *group = rbp_table_find(&allocated->scales, &key);

	return group ? group->scales[after_gc] : 1;
}

static void write_sample(const struct rbp_allocated *allocated, const struct rbp_allocated_key *key, uint64_t objects,
			 double bytes)
{
	struct rbp_allocation_accounting *shared = allocated->shared;
	const struct rbp_profile *names = shared->accounting->profile;
	struct rbp_profile *profile = rbp_accounting_sheet(shared->accounting);
	struct rbp_labels labels = { .count = 0 };
	int64_t whole_bytes = llround(fmin(bytes, 0x1p60));

	if (!objects && !whole_bytes)
		return;
	if (key->class_name || key->group)
		rbp_label_add_text(profile, &labels, RBP_LABEL_ALLOCATION_CLASS,
				   key->class_name ? rbp_profile_text(names, key->class_name) : RBP_FRAME_UNKNOWN);
	rbp_label_add_text(profile, &labels, RBP_LABEL_VM_TYPE, rbp_profile_text(names, key->vm_type));
	if (key->attribution.tid)
		rbp_account_attribution_labels(allocated->account, key->attribution, profile, &labels);
	else
		rbp_label_add_number(profile, &labels, RBP_LABEL_PID, allocated->pid);
	int64_t *values = rbp_profile_sample(profile, key->stack, rbp_profile_labels(profile, &labels));

	rbp_value_add(&values[shared->objects_type], (int64_t)objects);
	rbp_value_add(&values[shared->space_type], whole_bytes);
	shared->figures.bytes += whole_bytes;
}

/* Each row takes up the rounding of those before, so that the sum is exact. */
static void write_objects(const struct rbp_allocated *allocated, const struct allocated_row *row,
			  struct shares by_counter[RBP_SLOT_SIZES])
{
	struct rbp_allocation_figures *figures = &allocated->shared->figures;
	const struct group *group = group_at(allocated, row->key.group);
	struct shares *shares = &by_counter[counter_of(allocated, group->key.size)];

	shares->due += fmax(row->weight, 0) * group->scales[row->key.after_gc];
	uint64_t objects = RBP_MIN((uint64_t)llround(shares->due), shares->all - shares->lost) - shares->written;
	if (!objects)
		return;
	shares->written += objects;
	figures->after_gc += row->key.after_gc ? objects : 0;
	figures->unknown_class += row->key.class_name ? 0 : objects;
	write_sample(allocated, &row->key, objects,
		     (double)objects *
			     ((RBP_SMALLEST_SLOT << group->key.size) + fmax(row->buffer_bytes / row->weight, 0)));
}

static void write_rest(const struct rbp_allocated *allocated, const char *frame, uint32_t size, uint64_t objects)
{
	if (!objects)
		return;
	struct rbp_allocated_key key = { .stack = rbp_profile_push_name(allocated->shared->accounting->profile, 0,
									frame) };

	write_sample(allocated, &key, objects, (double)(objects * RBP_SMALLEST_SLOT << size));
}

void rbp_allocated_flush(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals)
{
	struct rbp_allocation_figures *figures = &allocated->shared->figures;
	struct shares shares[RBP_SLOT_SIZES];

	calibrate(allocated, totals, shares);
	RBP_TABLE_EACH(struct allocated_row, row, &allocated->rows) {
		if (row->key.group == BUFFERS)
			write_sample(allocated, &row->key, 0, row->buffer_bytes);
		else
			write_objects(allocated, row, shares);
	}
	RBP_TABLE_EACH(struct group, group, &allocated->groups)
		if (group->scales[true] <= 0)
			figures->first_pages +=
				llround(group->weights[true] * shares[counter_of(allocated, group->key.size)].scale);
	for (uint32_t i = 0; i < RBP_SLOT_SIZES; i++) {
		uint64_t unsampled = shares[i].all - shares[i].lost - shares[i].written;

		write_rest(allocated, RBP_FRAME_LOST, i, shares[i].lost);
		write_rest(allocated, RBP_FRAME_UNSAMPLED, i, unsampled);
		figures->objects += shares[i].all;
		figures->unsampled += unsampled;
		figures->in_windows +=
			RBP_MIN((uint64_t)llround(allocated->weights[i].in_windows * shares[i].scale), shares[i].all);
	}
	allocated->flushed = *totals;
	clear(allocated);
}

/* What the rows and groups have gained since the last checkpoint. Groups keep their numbers. */
static void add_gains(struct rbp_allocated *gains, struct rbp_allocated *allocated)
{
	RBP_TABLE_EACH(struct allocated_row, row, &allocated->rows) {
		if (row->weight == row->saved_weight && row->buffer_bytes == row->saved_bytes)
			continue;
		struct allocated_row *gain = rbp_table_get(&gains->rows, &row->key, NULL);

		gain->weight = row->weight - row->saved_weight;
		gain->buffer_bytes = row->buffer_bytes - row->saved_bytes;
		row->saved_weight = row->weight;
		row->saved_bytes = row->buffer_bytes;
	}
	gains->shared->rows += gains->rows.count;
	gains->groups = rbp_table_copy(&allocated->groups);
	RBP_TABLE_EACH(struct group, saved, &allocated->saved.groups) {
		struct group *gain = rbp_table_find(&gains->groups, &saved->key);

		gain->objects -= saved->objects;
		gain->slots -= saved->slots;
		gain->weights[0] -= saved->weights[0];
		gain->weights[1] -= saved->weights[1];
	}
	for (uint32_t i = 0; i < RBP_SLOT_SIZES; i++) {
		gains->weights[i].in_windows =
			allocated->weights[i].in_windows - allocated->saved.weights[i].in_windows;
		gains->weights[i].parallel = allocated->weights[i].parallel - allocated->saved.weights[i].parallel;
	}
}

void rbp_allocated_checkpoint(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals,
			      struct rbp_allocation_accounting *unsaved)
{
	RBP_CLEANUP(rbp_allocated_free)
	struct rbp_allocated gains = rbp_allocated_new(unsaved, allocated->account, allocated->pid,
						       allocated->counter_for_each_size, &allocated->saved.totals);

	add_gains(&gains, allocated);
	rbp_allocated_flush(&gains, totals);
	rbp_allocated_calibrate(allocated, totals);
	allocated->saved.totals = *totals;
	rbp_table_clear(&allocated->saved.groups);
	allocated->saved.groups = rbp_table_copy(&allocated->groups);
	memcpy(allocated->saved.weights, allocated->weights, sizeof(allocated->weights));
}
