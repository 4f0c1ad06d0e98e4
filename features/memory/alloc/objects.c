#include "features/memory/alloc/objects.h"

#include "features/memory/vm/sizes.h"

#define CONTENTS_PATIENCE_NS (20 * RBP_MS)
#define MAX_OPEN (4 * RBP_OPEN_PAGES) /* the kernel's, and those whose contents were lost */
/* Samples wait this long for a run, which can only start once they have shown the need. */
#define RECENT_NS RBP_SECOND
#define MAX_RECENT (8 * RBP_WEIGHTS_BATCH)
#define FIRST_LOOK 64
#define LATER_LOOKS 256
#define SAMPLES_TO_CALIBRATE 64

struct open_sample {
	uint64_t id;
	struct rbp_allocation allocation;
	struct rbp_memory_sample sample;
	struct rbp_lines lines;
	uint32_t small_limit, buffer_bytes;
	int tid;
	bool was_read; /* from here */
};

struct recent_sample {
	uint64_t id;
	struct rbp_attribution attribution;
	uint32_t row, buffer_bytes;
	/* What it adds to the count of each of these groups, and of its own. */
	uint16_t checked[RBP_CHECKED_SLOTS];
	double checked_weight, own_weight;
	uint32_t group;
	bool after_gc, parallel;
};

void rbp_objects_begin(struct rbp_objects *objects)
{
	objects->class_cache = rbp_class_cache_new();
	objects->open = RBP_TABLE(struct open_sample, id);
	for (int counter = 0; counter < RBP_SLOT_SIZES; counter++)
		objects->recent[counter].until_look = FIRST_LOOK;
}

void rbp_objects_free(struct rbp_objects *objects)
{
	for (int counter = 0; counter < RBP_SLOT_SIZES; counter++) {
		RBP_VEC_FREE(&objects->recent[counter].weighed);
		RBP_VEC_FREE(&objects->recent[counter].details);
	}
	rbp_runs_clear(&objects->runs);
	rbp_table_clear(&objects->open);
	rbp_table_clear(&objects->class_cache.classes);
	rbp_allocated_free(&objects->allocated);
}

static void count_classes(struct rbp_allocated *allocated, const struct recent_sample *sample, double factor,
			  uint32_t slots)
{
	for (int i = 0; i < RBP_CHECKED_SLOTS; i++)
		if (sample->checked[i])
			rbp_allocated_count(allocated, sample->checked[i], factor * sample->checked_weight, slots);
	if (sample->own_weight > 0)
		rbp_allocated_count(allocated, sample->group, factor * sample->own_weight, slots);
}

struct missed_sites {
	struct rbp_allocated *allocated;
	const struct rbp_known_loop *known;
	const struct recent_sample *samples;
};

static void add_missed_site(void *context, size_t turn_index, size_t sample, double weight)
{
	const struct missed_sites *missed = context;
	struct rbp_run_object object = missed->known->objects.items[turn_index];

	object.key.attribution = missed->samples[sample].attribution;
	rbp_allocated_weigh(missed->allocated, rbp_allocated_row(missed->allocated, object.key, NULL, weight), weight,
			    object.buffer_bytes);
}

/* A sample after a collection says nothing of how often its line runs, and keeps its weight. */
static void correct_weights(struct rbp_objects *objects, uint32_t counter)
{
	struct rbp_recent_samples *recent = &objects->recent[counter];
	struct rbp_weighed *weighed = recent->weighed.items;
	const struct recent_sample *samples = recent->details.items;
	size_t count = recent->weighed.count;
	RBP_CLEANUP(rbp_free) struct {
		double first, fitted;
	} *weights = rbp_alloc(count + 1, sizeof(*weights));
	bool parallel = false;

	for (size_t i = 0; i < count; i++) {
		weights[i].first = weighed[i].weight;
		parallel |= samples[i].parallel;
	}
	if (!parallel)
		rbp_weights_fit(weighed, count);
	for (size_t i = 0; i < count; i++) {
		if (weights[i].first > 0)
			count_classes(&objects->allocated, &samples[i], weighed[i].weight / weights[i].first - 1, 0);
		weights[i].fitted = weighed[i].weight;
		weighed[i].weight *= !samples[i].after_gc;
	}
	for (size_t first = 0; !parallel && first < count; first += RBP_WEIGHTS_BATCH)
		rbp_weights_even_out(weighed + first, RBP_MIN(count - first, RBP_WEIGHTS_BATCH));
	for (int i = 0; i < RBP_KNOWN_LOOPS && objects->runs.loops[counter][i].seen_ns; i++) {
		struct missed_sites missed = { .allocated = &objects->allocated,
					       .known = &objects->runs.loops[counter][i],
					       .samples = samples };

		rbp_loop_share(&missed.known->loop, weighed, count, add_missed_site, &missed);
	}
	for (size_t i = 0; i < count; i++) {
		double weight = samples[i].after_gc ? weights[i].fitted : weighed[i].weight;

		rbp_allocated_weigh(&objects->allocated, samples[i].row, weight - weights[i].first,
				    samples[i].buffer_bytes);
		rbp_live_heap_reweigh(objects->heap, samples[i].id, weight);
	}
	RBP_VEC_FREE(&recent->weighed);
	RBP_VEC_FREE(&recent->details);
}

/* In the order of their numbers. On 3.2 one counter has pages of five sizes, which fill at different rates. */
static void add_recent(struct rbp_objects *objects, const struct open_sample *open, const struct recent_sample *sample)
{
	uint32_t counter = rbp_counter_of(objects->allocator, open->sample.size);
	struct rbp_recent_samples *recent = &objects->recent[counter];
	struct rbp_weighed weighed = { .number = open->sample.number,
				       .weight = open->allocation.weight,
				       .site = { open->allocation.stack,
						 open->allocation.group.class_key ? sample->group : 0 } };
	size_t at = recent->weighed.count;

	RBP_VEC_PUSH(&recent->weighed, weighed);
	RBP_VEC_PUSH(&recent->details, *sample);
	for (; at && !sample->parallel && recent->weighed.items[at - 1].number > weighed.number; at--) {
		recent->weighed.items[at] = recent->weighed.items[at - 1];
		recent->details.items[at] = recent->details.items[at - 1];
	}
	recent->weighed.items[at] = weighed;
	recent->details.items[at] = *sample;
	if (!--recent->until_look) {
		recent->until_look = LATER_LOOKS;
		if (!sample->parallel)
			rbp_runs_consider(&objects->runs, objects->runner, objects->engine, objects->target,
					  objects->allocator, counter, open->tid, recent->weighed.items,
					  recent->weighed.count);
	}
	if (recent->weighed.count == MAX_RECENT)
		correct_weights(objects, counter);
}

static void note_contents(struct rbp_objects *objects, struct open_sample *open,
			  const struct rbp_contents_record *contents)
{
	struct rbp_profile *profile = rbp_engine_profile(objects->engine);
	struct rbp_allocation *allocation = &open->allocation;
	uint32_t type = contents->slot.flags & RBP_T_MASK;

	if (!type)
		return;
	rbp_contents_name(&objects->class_cache, profile, objects->target->ruby, contents, allocation);
	allocation->group.class_key =
		rbp_class_key(contents->slot.flags, contents->slot.class, objects->target->ruby->layout.imemo_mask);
	allocation->stack = rbp_lines_choose(profile, &open->lines, RBP_TYPE_BIT(type));
	open->buffer_bytes = rbp_small_buffer_bytes(objects->target->ruby, contents, open->small_limit);
}

/* The page's checked slots give the sample its weight, and each class its part of that. */
static struct recent_sample check_page(struct rbp_objects *objects, struct open_sample *open,
				       const struct rbp_contents_record *contents)
{
	struct rbp_allocation *allocation = &open->allocation;
	struct recent_sample sample = { .id = open->id,
					.attribution = allocation->attribution,
					.buffer_bytes = open->buffer_bytes,
					.checked_weight = (double)open->sample.weight / RBP_CHECKED_SLOTS,
					.group = rbp_allocated_group(&objects->allocated, allocation->group),
					.after_gc = allocation->after_gc,
					.parallel = open->sample.parallel };

	allocation->weight *= !contents->is_read;
	for (int i = 0; contents->is_read && i < RBP_CHECKED_SLOTS; i++) {
		if (!contents->checked[i])
			continue;
		sample.checked[i] = rbp_allocated_group(
			&objects->allocated, (struct rbp_class_group){ contents->checked[i], open->sample.size });
		allocation->weight += sample.checked_weight;
	}
	/* Up to 3.0 an object can be freed at once, and then no checked slot counts its like. */
	sample.own_weight = !contents->is_read || !allocation->group.class_key ? allocation->weight : 0;
	return sample;
}

static void complete(struct rbp_objects *objects, struct open_sample open, const struct rbp_contents_record *contents)
{
	struct rbp_allocation *allocation = &open.allocation;

	rbp_table_remove(&objects->open, &open.id);
	note_contents(objects, &open, contents);
	struct rbp_allocated_key key = {
		.attribution = allocation->attribution,
		.stack = allocation->stack,
		.class_name = allocation->class_name,
		.vm_type = allocation->vm_type,
		.after_gc = allocation->after_gc,
	};

	if (open.sample.kind == RBP_SAMPLE_RUN) {
		key.group =
			allocation->group.class_key ? rbp_allocated_group(&objects->allocated, allocation->group) : 0;
		rbp_runs_add(&objects->runs, open.id, open.sample.number,
			     (struct rbp_run_object){ key, open.buffer_bytes });
		return;
	}
	struct recent_sample sample = check_page(objects, &open, contents);

	key.group = sample.group;
	sample.row = rbp_allocated_row(&objects->allocated, key, &open.sample, allocation->weight);
	rbp_allocated_weigh(&objects->allocated, sample.row, allocation->weight, sample.buffer_bytes);
	count_classes(&objects->allocated, &sample, 1, 1);
	rbp_live_heap_track(objects->heap, allocation);
	objects->uncalibrated++;
	add_recent(objects, &open, &sample);
}

static const struct open_sample *oldest_open(const struct rbp_objects *objects)
{
	const struct open_sample *oldest = rbp_table_at(&objects->open, 0);

	RBP_TABLE_EACH(struct open_sample, open, &objects->open)
		oldest = open->id < oldest->id ? open : oldest;
	return oldest;
}

void rbp_objects_take(struct rbp_objects *objects, const struct rbp_observation *observation,
		      const struct rbp_lines *lines, uint32_t small_limit)
{
	const struct rbp_walk_record *record = observation->record;
	const struct rbp_memory_sample *sample = &record->sample.memory;
	struct open_sample open = {
		.id = record->header.time_ns,
		.allocation = { .object = sample->object,
				.time_ns = record->header.time_ns,
				.group.size = sample->size,
				.after_gc = sample->after_gc,
				.stack = rbp_lines_choose(rbp_engine_profile(objects->engine), lines, RBP_ANY_TYPE),
				.attribution = rbp_account_attribute(objects->target->account, observation),
				.gc = record->gc },
		.sample = *sample,
		.lines = *lines,
		.small_limit = small_limit,
		.tid = (int)record->header.tid,
	};

	/* Until the page is checked, all its free slots are taken to get objects. */
	for (int i = 0; i < RBP_CHECKED_SLOTS; i++)
		open.allocation.weight += sample->checked.offsets[i] ? (double)sample->weight / RBP_CHECKED_SLOTS : 0;
	if (objects->open.count >= MAX_OPEN)
		complete(objects, *oldest_open(objects), &(struct rbp_contents_record){ 0 });
	if (sample->kind == RBP_SAMPLE_PAGE)
		rbp_live_heap_track(objects->heap, &open.allocation);
	/* Without its class, a run's object may have another stack than the rest from its site. */
	if (sample->object)
		*(struct open_sample *)rbp_table_get(&objects->open, &open.id, NULL) = open;
	else if (lines->at == lines->before || !lines->makers.before)
		complete(objects, open, &(struct rbp_contents_record){ 0 });
}

void rbp_objects_take_contents(struct rbp_objects *objects, const struct rbp_contents_record *contents)
{
	const struct open_sample *open = rbp_table_find(&objects->open, &contents->header.time_ns);

	if (open)
		complete(objects, *open, contents);
}

void rbp_objects_poll(struct rbp_objects *objects, const struct rbp_alloc_totals *totals, uint64_t now)
{
	/* The process may end with the page open. */
	RBP_TABLE_EACH(struct open_sample, open, &objects->open) {
		if (open->was_read || open->sample.kind != RBP_SAMPLE_PAGE || now < open->id + CONTENTS_PATIENCE_NS)
			continue;
		struct rbp_contents_record contents =
			rbp_contents_read(objects->target->ruby, &open->allocation, NULL, 0);

		note_contents(objects, open, &contents);
		rbp_live_heap_track(objects->heap, &open->allocation);
		open->was_read = true;
	}
	if (rbp_watchpoint_is_idle(&objects->runner->watchpoint))
		rbp_runs_finish(&objects->runs);
	for (uint32_t counter = 0; counter < RBP_SLOT_SIZES; counter++) {
		const struct rbp_recent_samples *recent = &objects->recent[counter];

		if (recent->details.count >= RBP_WEIGHTS_BATCH && now >= recent->details.items->id + RECENT_NS)
			correct_weights(objects, counter);
	}
	if (objects->heap && objects->uncalibrated >= SAMPLES_TO_CALIBRATE) {
		rbp_allocated_calibrate(&objects->allocated, totals);
		objects->uncalibrated = 0;
	}
}

void rbp_objects_flush(struct rbp_objects *objects)
{
	/* What is left would call for a run whose objects came too late. */
	for (uint32_t counter = 0; counter < RBP_SLOT_SIZES; counter++)
		objects->recent[counter].until_look = LATER_LOOKS;
	while (objects->open.count) {
		const struct open_sample *open = oldest_open(objects);
		struct rbp_contents_record contents =
			rbp_contents_read(objects->target->ruby, &open->allocation, &open->sample.checked,
					  objects->allocator->page_bytes);

		complete(objects, *open, &contents);
	}
	rbp_runs_finish(&objects->runs);
	for (uint32_t counter = 0; counter < RBP_SLOT_SIZES; counter++) {
		correct_weights(objects, counter);
		objects->recent[counter].until_look = FIRST_LOOK;
	}
	rbp_runs_clear(&objects->runs);
}
