#include "features/memory/heap/survivors.h"

#include <math.h>

#include "features/memory/abi/allocator.h"
#include "features/memory/vm/sizes.h"
#include "profile/names.h"
#include "ruby/heap/pages.h"

#define MAX_SAMPLE_BYTES 0x1p47
#define CAP_STEP 0.9
#define MAX_CAP_STEPS 64

struct survivor {
	uint64_t id;
	double weight;
	uint64_t bytes;
	uint32_t born, round; /* the collections that had finished marking; the last update that found it */
	uint32_t stack, class_name, vm_type, thread_name, endpoint;
	struct rbp_attribution attribution;
	struct rbp_class_group group;
	bool after_gc, measured, is_fixed;
};

struct survivors rbp_survivors_new(void)
{
	return (struct survivors){ .objects = RBP_TABLE(struct survivor, id) };
}

void rbp_survivors_add(struct survivors *survivors, const struct rbp_allocation *allocation)
{
	*(struct survivor *)rbp_table_get(&survivors->objects, &allocation->time_ns, NULL) =
		(struct survivor){ .id = allocation->time_ns,
				   .weight = allocation->weight,
				   .bytes = RBP_SMALLEST_SLOT << allocation->group.size,
				   .group = allocation->group,
				   .after_gc = allocation->after_gc,
				   .born = rbp_gc_epoch(&allocation->gc),
				   .stack = allocation->stack,
				   .class_name = allocation->class_name,
				   .vm_type = allocation->vm_type,
				   .attribution = allocation->attribution };
}

void rbp_survivors_reweigh(struct survivors *survivors, uint64_t id, double weight)
{
	struct survivor *survivor = rbp_table_find(&survivors->objects, &id);

	if (survivor)
		survivor->weight = weight;
}

/* NULL if its record was lost, or has yet to be read. */
static struct survivor *find(const struct survivors *survivors, const struct rbp_tracked *item)
{
	return rbp_table_find(&survivors->objects, &item->id);
}

/* Of those up to `last_id`, keeps what this round has found. */
static void prune(struct survivors *survivors, uint64_t last_id)
{
	for (uint32_t i = survivors->objects.count; i--;) {
		const struct survivor *survivor = rbp_table_at(&survivors->objects, i);
		uint64_t id = survivor->id;

		if (survivor->round != survivors->round && id <= last_id)
			rbp_table_remove(&survivors->objects, &id);
	}
}

void rbp_survivors_forget(struct survivors *survivors, uint64_t last_id)
{
	survivors->round++;
	prune(survivors, last_id);
}

void rbp_survivors_update(struct survivors *survivors, const struct rbp_tracker *tracker)
{
	survivors->round++;
	for (uint32_t i = 0; i < tracker->count; i++) {
		struct survivor *survivor = find(survivors, &tracker->items[i]);

		if (survivor)
			survivor->round = survivors->round;
	}
	prune(survivors, tracker->last_id);
}

/* The size counts only if no collection that could free or move the object has come since the tracker was read. */
static void measure(struct survivor *survivor, const struct rbp_tracked *item, const struct rbp_tracker *tracker,
		    const struct rbp_ruby *ruby)
{
	uint64_t bytes = rbp_object_bytes(ruby, item->object);
	struct rbp_collections now;

	if (!bytes || !rbp_collections_read(ruby, &now) || now.major != tracker->seen.major ||
	    now.compactions != tracker->seen.compactions || (!item->old && now.minor != tracker->seen.minor))
		return;
	survivor->bytes = bytes;
	survivor->measured = true;
}

/* A buffer grows by doubling, so half of it may be untouched. */
static void measure_process(struct survivors *survivors, const struct rbp_ruby *ruby)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes status = { 0 };

	if (rbp_process_file(&ruby->process, "status", &status))
		return;
	uint64_t mapped = 1024 * rbp_bytes_number(&status, "\nVmData:");
	uint64_t touched = 1024 * (rbp_bytes_number(&status, "\nRssAnon:") + rbp_bytes_number(&status, "\nVmSwap:"));

	if (mapped && touched)
		survivors->room_bytes = RBP_MIN(mapped, 2 * touched);
}

void rbp_survivors_measure(struct survivors *survivors, const struct rbp_tracker *tracker, const struct rbp_ruby *ruby,
			   uint32_t again)
{
	survivors->turn = survivors->turn < tracker->count ? survivors->turn : 0;
	for (uint32_t i = 0; i < tracker->count; i++) {
		const struct rbp_tracked *item = &tracker->items[i];
		struct survivor *survivor = item->survived ? find(survivors, item) : NULL;

		if (survivor &&
		    (!survivor->measured || (i + tracker->count - survivors->turn) % tracker->count < again))
			measure(survivor, item, tracker, ruby);
	}
	survivors->turn += again;
	measure_process(survivors, ruby);
}

void rbp_survivors_fix_labels(struct survivors *survivors, struct rbp_account *account,
			      const struct rbp_allocated *allocated, struct rbp_profile *profile)
{
	uint32_t thread_name = rbp_profile_string(profile, rbp_label_name(RBP_LABEL_THREAD_NAME)),
		 endpoint = rbp_profile_string(profile, rbp_label_name(RBP_LABEL_ENDPOINT));

	RBP_TABLE_EACH(struct survivor, survivor, &survivors->objects) {
		if (survivor->is_fixed)
			continue;
		struct rbp_labels labels = { 0 };

		rbp_account_attribution_labels(account, survivor->attribution, profile, &labels);
		for (const struct rbp_label *label = labels.items; label < labels.items + labels.count; label++) {
			survivor->thread_name = label->key == thread_name ? label->text : survivor->thread_name;
			survivor->endpoint = label->key == endpoint ? label->text : survivor->endpoint;
		}
		survivor->weight *= rbp_allocated_scale(allocated, survivor->group, survivor->after_gc);
		survivor->is_fixed = true;
	}
}

static const char *known_text(const struct rbp_profile *profile, uint32_t string)
{
	return string ? rbp_profile_text(profile, string) : RBP_FRAME_UNKNOWN;
}

/* How many objects a sample stands for, if none may stand for more than `most_bytes`. */
static double objects_of(const struct survivor *survivor, const struct rbp_tracked *item, double most_bytes)
{
	double objects = round(ldexp(survivor->weight, item->level));

	return survivor->measured ? fmin(objects, fmax(floor(most_bytes / (double)survivor->bytes), 1)) : objects;
}

/* What the samples of known size stand for, under that cap. */
static double capped_bytes(const struct survivors *survivors, const struct rbp_tracker *tracker, double most_bytes)
{
	double sum = 0;

	for (uint32_t i = 0; i < tracker->count; i++) {
		const struct rbp_tracked *item = &tracker->items[i];
		const struct survivor *survivor = item->survived ? find(survivors, item) : NULL;

		if (survivor && survivor->measured)
			sum += objects_of(survivor, item, most_bytes) * (double)survivor->bytes;
	}
	return sum;
}

/* One huge buffer that happens to be sampled would stand for a thousand. All together must fit in the process. */
static double most_bytes_each(const struct survivors *survivors, const struct rbp_tracker *tracker)
{
	double room = survivors->room_bytes ? (double)survivors->room_bytes : MAX_SAMPLE_BYTES;
	double own = capped_bytes(survivors, tracker, 0);

	/* If the sampled objects alone do not fit, their buffers are mostly untouched, and take no room from others. */
	room += own > room ? own : 0;
	double most = room;

	for (int step = 0; step < MAX_CAP_STEPS && capped_bytes(survivors, tracker, most) > room; step++)
		most *= CAP_STEP;
	return most;
}

void rbp_survivors_write(const struct survivors *survivors, const struct rbp_tracker *tracker, int pid, uint32_t type,
			 const struct rbp_accounting *accounting)
{
	const struct rbp_profile *names = accounting->profile;
	struct rbp_profile *profile = rbp_accounting_sheet(accounting);
	double most_bytes = most_bytes_each(survivors, tracker);

	for (uint32_t i = 0; i < tracker->count; i++) {
		const struct rbp_tracked *item = &tracker->items[i];
		const struct survivor *survivor = item->survived ? find(survivors, item) : NULL;
		double objects = survivor ? objects_of(survivor, item, most_bytes) : 0;
		struct rbp_labels labels = { 0 };

		if (!survivor || objects < 1)
			continue;
		rbp_label_add_number(profile, &labels, RBP_LABEL_PID, pid);
		rbp_label_add_number(
			profile, &labels, RBP_LABEL_GC_AGE,
			RBP_MAX((uint32_t)(tracker->seen.minor + tracker->seen.major) - survivor->born, 1));
		rbp_label_add_number(profile, &labels, RBP_LABEL_BORN_MS,
				     (int64_t)(rbp_excess(item->id, tracker->first_id) / RBP_MS));
		rbp_label_add_text(profile, &labels, RBP_LABEL_ALLOCATION_CLASS,
				   known_text(names, survivor->class_name));
		rbp_label_add_text(profile, &labels, RBP_LABEL_VM_TYPE, known_text(names, survivor->vm_type));
		rbp_label_add_text(profile, &labels, RBP_LABEL_THREAD_NAME,
				   rbp_profile_text(names, survivor->thread_name));
		rbp_label_add_text(profile, &labels, RBP_LABEL_ENDPOINT, rbp_profile_text(names, survivor->endpoint));

		int64_t *values = rbp_profile_sample(profile, survivor->stack, rbp_profile_labels(profile, &labels));
		values[type] += llround(objects);
		values[type + 1] += llround(objects * (double)survivor->bytes);
	}
}

void rbp_survivors_renew(struct survivors *survivors, struct rbp_copier *copier)
{
	RBP_TABLE_EACH(struct survivor, survivor, &survivors->objects) {
		survivor->stack = rbp_copy_stack(copier, survivor->stack);
		survivor->class_name = rbp_copy_string(copier, survivor->class_name);
		survivor->vm_type = rbp_copy_string(copier, survivor->vm_type);
		survivor->thread_name = rbp_copy_string(copier, survivor->thread_name);
		survivor->endpoint = rbp_copy_string(copier, survivor->endpoint);
	}
}
