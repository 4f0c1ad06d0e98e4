#include "features/memory/heap/growth.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "profile/class_growth.h"
#include "profile/statistics.h"
#include "ruby/frames/reader.h"

#define MAX_CLASSES 1000
#define LEAST_PAUSE_NS RBP_SECOND

static void end_census(struct growth *growth, bool complete)
{
	growth->ended_ns = rbp_now_ns();
	if (complete) {
		rbp_heap_census_free(&growth->last);
		growth->last_ns = growth->ended_ns;
		growth->first_ns = growth->first ? growth->first_ns : growth->ended_ns;
		growth->counted_at = growth->current->collections ? 0 : growth->current->gc_count;
		*(growth->first ? &growth->last : &growth->first) = RBP_TAKE(growth->current);
	}
	rbp_heap_census_free(&growth->current);
}

bool rbp_growth_is_due(const struct growth *growth, double share)
{
	uint64_t pause_ns = rbp_now_ns() - growth->ended_ns;

	return pause_ns >= LEAST_PAUSE_NS && share * (double)pause_ns >= (double)growth->cost_ns;
}

/* Only a collection makes objects old, or frees old ones. */
static bool is_up_to_date(const struct growth *growth, const struct rbp_ruby *ruby)
{
	struct rbp_gc gc = rbp_ruby_gc(ruby);

	return gc.flags && growth->counted_at && rbp_gc_epoch(&gc) == growth->counted_at;
}

uint64_t rbp_growth_step(struct growth *growth, const struct rbp_ruby *ruby, uint64_t until_ns)
{
	uint64_t now = rbp_now_ns();
	struct rbp_error err;
	int ret = 0;

	if (now > until_ns)
		return 0;
	if (!growth->current && is_up_to_date(growth, ruby)) {
		growth->last_ns = now;
		return 0;
	}
	uint64_t start_ns = rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!growth->current) {
		growth->cost_ns = 0;
		ret = rbp_heap_census_begin(ruby, &growth->current, &err);
	}
	ret = ret ? ret : rbp_heap_census_step(growth->current, ruby, until_ns, &err);
	uint64_t cost_ns = rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

	growth->cost_ns += cost_ns;
	if (ret == -ENOTSUP)
		growth->error = err;
	if (ret <= 0)
		end_census(growth, !ret);
	return cost_ns;
}

uint64_t rbp_growth_finish(struct growth *growth, const struct rbp_ruby *ruby)
{
	if (!growth->first)
		return 0;
	rbp_heap_census_free(&growth->current);
	return rbp_growth_step(growth, ruby, UINT64_MAX);
}

static int by_size(const void *left, const void *right)
{
	int64_t a = llabs(((const struct rbp_class_growth *)left)->objects),
		b = llabs(((const struct rbp_class_growth *)right)->objects);

	return (a < b) - (a > b);
}

/* Only old objects count: the young are mostly garbage, whose amount says how long ago the last collection was. */
static void add_census(struct rbp_class_growth *gains, struct rbp_pool *names, const struct rbp_heap_census *census,
		       int sign)
{
	RBP_VEC_EACH(count, &census->classes) {
		struct rbp_class_growth *gain = &gains[rbp_pool_add(names, count->name, strlen(count->name))];

		gain->class_name = count->name;
		gain->objects += sign * (int64_t)count->old_objects;
		gain->bytes += sign * (int64_t)count->old_bytes;
	}
}

/* Losses too, or a class that comes and goes would seem to grow once periods are summed. */
static void write_classes(const struct growth *growth, int pid, struct rbp_profile *profile)
{
	const struct rbp_heap_census *last = growth->last ? growth->last : growth->first;
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool names = { 0 };
	RBP_CLEANUP(rbp_free)
	struct rbp_class_growth *gains =
		rbp_alloc(growth->first->classes.count + last->classes.count + 1, sizeof(*gains));
	size_t count = 0;

	add_census(gains, &names, growth->first, -1);
	add_census(gains, &names, last, 1);
	qsort(gains, names.entries.count, sizeof(*gains), by_size);
	while (count < MAX_CLASSES && gains[count].objects)
		count++;
	rbp_class_growth_write(profile, &(struct rbp_process_name){ .pid = pid }, gains, count,
			       llabs(gains[count].objects));
}

void rbp_growth_write(const struct growth *growth, int pid, struct rbp_profile *profile)
{
	if (growth->last_ns == growth->first_ns)
		return;
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_HEAP_FIRST_OLD_OBJECTS, growth->first->total.old_objects);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_HEAP_LAST_OLD_OBJECTS,
		     (growth->last ? growth->last : growth->first)->total.old_objects);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_HEAP_GROWTH_NS, growth->last_ns - growth->first_ns);
	write_classes(growth, pid, profile);
}

void rbp_growth_restart(struct growth *growth)
{
	growth->first_ns = growth->last_ns;
	if (!growth->last)
		return;
	rbp_heap_census_free(&growth->first);
	growth->first = RBP_TAKE(growth->last);
}

void rbp_growth_free(struct growth *growth)
{
	rbp_heap_census_free(&growth->first);
	rbp_heap_census_free(&growth->last);
	rbp_heap_census_free(&growth->current);
}
