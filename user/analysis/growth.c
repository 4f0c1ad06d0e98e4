/*
 * Many live objects are no leak: they may belong to requests in flight, to a cache that was filled once, or be garbage
 * that no major collection has freed yet. A leak differs in that its objects keep coming, and stay. So only survivors
 * count, which are objects that have outlived several collections, and a site grows if it has survivors from every part
 * of the recording. Sampled objects give the sites. The census, which counts all old objects by class, gives the
 * classes that grew, and confirms a site that has too few samples to prove it alone.
 */
#include "analysis/growth.h"

#include <string.h>

#include "profile/class_growth.h"
#include "profile/processes.h"
#include "profile/statistics.h"

#define SURVIVOR_AGE 3 /* in collections */
/* The parts are of time, not of collections: those crowd together in a burst, and get rarer as a heap grows. */
#define PARTS 3
#define LEAST_PART_SHARE 0.1 /* of a site's survivors */
/* Only objects from before the last collection have been judged. That time must be this share of the recording. */
#define LEAST_JUDGED_SHARE 0.25
#define LEAST_COHORTS 4
#define LEAST_OBJECTS 1000
/* Until a major collection, some garbage of every site is kept for old. A leak keeps more of what it allocates. */
#define LEAST_KEPT_SHARE 0.1
/* Where the census has counted the growth, fewer samples will do to name a site that keeps most of what it makes. */
#define CONFIRMING_CLASSES 3
#define LEAST_CONFIRMED_COHORTS 3
#define LEAST_CONFIRMED_KEPT_SHARE 0.5
/* Keeps the arithmetic on a file's statistics from overflowing. */
#define MAX_FIGURE ((uint64_t)INT64_MAX / 8)

/* A process's statistics on its heap. docs/profile.md describes each. */
struct heap {
	struct rbp_process_name process;
	int64_t major_age, judged_ms, watched_ms, collections, unseen_loss, left_out;
};

/* When the live objects of a site were allocated, and what they have outlived. */
struct site_ages {
	uint32_t location;
	int64_t parts[PARTS]; /* the objects from each part of the judged time, survivors or not */
	bool in_half[2]; /* whether each half of that time has any */
	uint32_t cohorts;
	bool past_major, first_part_past_major;
};

/* The survivors of a site that one process allocated between the same two collections. */
struct cohort {
	int64_t location, heap, age;
};

/* Where the heap keeps this statistic; NULL for one that it does not. */
static int64_t *figure_of(struct heap *heap, enum rbp_stat_id id)
{
	switch (id) {
	case RBP_STAT_PROCESS_HEAP_MAJOR_AGE:
		return &heap->major_age;
	case RBP_STAT_PROCESS_HEAP_JUDGED_MS:
		return &heap->judged_ms;
	case RBP_STAT_PROCESS_HEAP_WATCHED_MS:
		return &heap->watched_ms;
	case RBP_STAT_PROCESS_HEAP_COLLECTIONS:
		return &heap->collections;
	case RBP_STAT_PROCESS_HEAP_UNSEEN_LOSS:
		return &heap->unseen_loss;
	case RBP_STAT_PROCESS_HEAP_LEFT_OUT:
		return &heap->left_out;
	default:
		return NULL;
	}
}

static struct rbp_table read_heaps(const struct rbp_profile *profile)
{
	struct rbp_table heaps = RBP_TABLE(struct heap, process);

	RBP_STATS_EACH(stat, profile) {
		int64_t *figure = figure_of(rbp_table_get(&heaps, &stat->process, NULL), stat->id);

		if (figure)
			*figure = (int64_t)RBP_MIN(stat->number, MAX_FIGURE);
	}
	return heaps;
}

static bool has_been_judged(const struct heap *heap, int64_t born_ms)
{
	return born_ms >= 0 && born_ms <= heap->judged_ms &&
	       (double)heap->judged_ms >= LEAST_JUDGED_SHARE * (double)heap->watched_ms;
}

static void add_to_part(struct site_ages *site, const struct heap *heap, int64_t born_ms, int64_t age, int64_t objects)
{
	int64_t part = born_ms * PARTS / (heap->judged_ms + 1);

	site->in_half[born_ms * 2 / (heap->judged_ms + 1)] = true;
	rbp_value_add(&site->parts[part], objects);
	site->first_part_past_major |= part == 0 && heap->major_age && age >= heap->major_age + SURVIVOR_AGE;
}

/* Adds the survivors to their sums, and returns a table of struct site_ages. */
static struct rbp_table sum_survivors(struct rbp_memory_sums *survivors, struct rbp_table *heaps)
{
	const struct rbp_profile *profile = survivors->profile;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table cohorts = RBP_SET(struct cohort);
	struct rbp_table sites = RBP_TABLE(struct site_ages, location);

	for (uint32_t i = 0; survivors->objects_type >= 0 && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		int64_t objects = sample->values[survivors->objects_type];

		if (objects <= 0)
			continue;
		struct rbp_process_name process = rbp_process_of(profile, sample->key.labels);
		const struct heap *heap = rbp_table_get(heaps, &process, NULL);
		uint32_t location = rbp_memory_site_of(profile, sample->key.stack);
		struct site_ages *site = rbp_table_get(&sites, &location, NULL);
		int64_t age = rbp_label_number(profile, sample->key.labels, RBP_LABEL_GC_AGE);
		int64_t born_ms = rbp_label_number(profile, sample->key.labels, RBP_LABEL_BORN_MS);
		struct cohort cohort = { .location = location, .heap = rbp_table_index(heaps, heap), .age = age };
		bool is_new_cohort;

		if (has_been_judged(heap, born_ms))
			add_to_part(site, heap, born_ms, age, objects);
		if (age < SURVIVOR_AGE)
			continue;
		rbp_memory_sums_add(survivors, sample);
		site->past_major |= heap->major_age && age >= heap->major_age;
		rbp_table_get(&cohorts, &cohort, &is_new_cohort);
		site->cohorts += is_new_cohort;
	}
	return sites;
}

/* `allocated` is how many objects the site made, or -1 if that is not known. */
static bool grows_by_samples(const struct rbp_memory_site *survivors, const struct site_ages *ages, int64_t allocated)
{
	bool keeps_much = (double)survivors->objects >= LEAST_KEPT_SHARE * (double)allocated;

	for (int part = 0; part < PARTS; part++)
		if ((double)ages->parts[part] < LEAST_PART_SHARE * (double)survivors->objects)
			return false;
	return ages->cohorts >= LEAST_COHORTS && (ages->first_part_past_major || keeps_much);
}

static bool grows_by_census(const struct rbp_memory_site *survivors, const struct site_ages *ages, int64_t allocated,
			    const rbp_memory_classes *grown)
{
	double alive = 0;

	for (int part = 0; part < PARTS; part++)
		alive += (double)ages->parts[part];
	bool is_steady = ages->in_half[0] && ages->in_half[1] && ages->cohorts >= LEAST_CONFIRMED_COHORTS;
	bool keeps_most = allocated >= 0 && alive >= LEAST_CONFIRMED_KEPT_SHARE * (double)allocated;

	if (!is_steady || !keeps_most)
		return false;
	for (size_t i = 0; i < RBP_MIN(grown->count, CONFIRMING_CLASSES); i++)
		if (strcmp(grown->items[i].name, survivors->class_name) == 0)
			return true;
	return false;
}

static void find_sites(struct rbp_growth *growth, const struct rbp_memory_sums *allocated,
		       const struct rbp_memory_sums *live, struct rbp_table *heaps)
{
	RBP_CLEANUP(rbp_memory_sums_clear)
	struct rbp_memory_sums sums = rbp_memory_sums_new(live->profile, live->objects_type, live->bytes_type);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table all_ages = sum_survivors(&sums, heaps);
	RBP_CLEANUP(rbp_memory_totals_clear) struct rbp_memory_totals survivors = rbp_memory_sums_rank(&sums);

	RBP_VEC_EACH(site, &survivors.sites) {
		const struct site_ages *ages = rbp_table_get(&all_ages, &site->location, NULL);
		int64_t made = rbp_memory_sums_objects_at(allocated, site->location);

		if (site->objects < LEAST_OBJECTS)
			continue;
		site->past_major = ages->past_major;
		if (grows_by_samples(site, ages, made) || grows_by_census(site, ages, made, &growth->classes))
			RBP_VEC_PUSH(&growth->sites, *site);
	}
	rbp_memory_sites_sort(&growth->sites);
}

/* What was lost while no census looked may have been of any class, so each gain is only sure above that. */
static void discount(struct rbp_class_growth *gain, int64_t unseen_loss)
{
	if (gain->objects <= 0 || !unseen_loss)
		return;
	int64_t sure = RBP_MAX(gain->objects - unseen_loss, 0);

	gain->bytes = (int64_t)((__int128)gain->bytes * sure / gain->objects);
	gain->objects = sure;
}

/* What such a process had gained is gone too. */
static bool is_gone(const struct heap *heap)
{
	return heap->left_out && !heap->watched_ms;
}

/* Each class's gains less its losses, over all processes. */
static void find_classes(struct rbp_growth *growth, const struct rbp_profile *profile, struct rbp_table *heaps)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool names = { 0 };
	rbp_memory_classes *classes = &growth->classes;

	RBP_STATS_EACH(stat, profile) {
		struct rbp_class_growth gain;

		if (!rbp_class_growth_of(stat, &gain))
			continue;
		const struct heap *heap = rbp_table_get(heaps, &stat->process, NULL);

		if (is_gone(heap))
			continue;
		uint32_t index = rbp_pool_add(&names, gain.class_name, strlen(gain.class_name));

		if (index >= classes->count)
			RBP_VEC_PUSH(classes, { .name = gain.class_name });
		discount(&gain, heap->unseen_loss);
		rbp_value_add(&classes->items[index].objects, gain.objects);
		rbp_value_add(&classes->items[index].bytes, gain.bytes);
	}
	RBP_VEC_EACH(grown, classes)
		grown->bytes = RBP_MAX(grown->bytes, 0);
	rbp_memory_classes_sort(classes);
	while (classes->count && classes->items[classes->count - 1].objects < LEAST_OBJECTS)
		classes->count--;
}

static bool has_enough_collections(const struct rbp_table *heaps)
{
	RBP_TABLE_EACH(struct heap, heap, heaps)
		if (heap->collections >= SURVIVOR_AGE + LEAST_COHORTS - 1)
			return true;
	return false;
}

struct rbp_growth rbp_growth_find(const struct rbp_memory_sums *allocated, const struct rbp_memory_sums *live)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table heaps = read_heaps(live->profile);
	struct rbp_growth growth = {
		.has_census = rbp_stat_find(live->profile, RBP_STAT_PROCESS_HEAP_LAST_OLD_OBJECTS),
		.too_few_collections = live->objects_type >= 0 && !has_enough_collections(&heaps),
	};

	find_classes(&growth, live->profile, &heaps);
	find_sites(&growth, allocated, live, &heaps);
	return growth;
}

void rbp_growth_clear(struct rbp_growth *growth)
{
	RBP_VEC_FREE(&growth->sites);
	RBP_VEC_FREE(&growth->classes);
}
