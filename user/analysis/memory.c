#include "analysis/memory.h"

#include <math.h>
#include <string.h>

#include "profile/gains.h"
#include "profile/names.h"

/* Younger objects may belong to a request in flight. */
#define SETTLED_AGE 3
/*
 * A site grows steadily if each part of the time up to the last collection left this share of its objects, over so many
 * collections. Parts are of time: collections crowd together in a burst, and get rarer as a heap grows.
 */
#define PARTS 3
#define LEAST_JUDGED_SHARE 0.25 /* of the recording; or what happened before the last collection says little */
#define LEAST_PART_SHARE 0.1
#define LEAST_COLLECTIONS 4
#define LEAST_OBJECTS 1000
/* Until a major collection, some garbage of every site is kept for old. A leak keeps more of what it allocates. */
#define LEAST_KEPT_SHARE 0.1
/* Where the census has counted the growth, fewer samples will do to name a site that keeps most of what it makes. */
#define CONFIRMING_CLASSES 3
#define LEAST_CONFIRMED_COLLECTIONS 3
#define LEAST_CONFIRMED_KEPT_SHARE 0.5

enum trait {
	TRAIT_STACK,
	TRAIT_CLASS,
	TRAIT_ENDPOINT,
	TRAITS,
};

struct site {
	uint32_t location;
	int64_t objects, bytes;
	uint32_t best[TRAITS];
	int64_t best_objects[TRAITS];
	int64_t parts[PARTS];
	uint32_t collections;
	bool in_half[2];
	bool past_major, first_past_major; /* any of its objects; those of the first part */
};

struct share {
	struct share_key {
		uint32_t location, trait, value;
	} key;
	int64_t objects;
};

struct class
{
	uint32_t name;
	int64_t objects, bytes;
};

struct birth {
	struct birth_key {
		int64_t location, history, age;
	} key;
};

struct history {
	struct rbp_process_name process;
	int64_t major_age, judged_ms, watched_ms, collections, unseen_loss, left_out;
};

/* Sums of one pair of sample types. */
struct tally {
	const struct rbp_profile *profile;
	int objects, bytes;
	struct rbp_table sites, shares, classes;
};

static struct tally tally_new(const struct rbp_profile *profile, const char *objects, const char *bytes)
{
	return (struct tally){ profile,
			       rbp_profile_find_type(profile, objects),
			       rbp_profile_find_type(profile, bytes),
			       RBP_TABLE(struct site, location),
			       RBP_TABLE(struct share, key),
			       RBP_TABLE(struct class, name) };
}

static void tally_clear(struct tally *tally)
{
	rbp_table_clear(&tally->sites);
	rbp_table_clear(&tally->shares);
	rbp_table_clear(&tally->classes);
}

/* A comparison that another tool made has negative values. */
static void add_to(int64_t *sum, int64_t amount)
{
	rbp_value_add(sum, RBP_MAX(amount, 0));
}

static uint32_t site_of(const struct rbp_profile *profile, uint32_t stack)
{
	for (uint32_t at = stack; at; at = rbp_profile_stack_at(profile, at)->parent) {
		uint32_t location = rbp_profile_stack_at(profile, at)->location;
		const char *file = rbp_profile_text(
			profile, rbp_profile_function_at(profile, rbp_profile_leaf(profile, at))->file);

		/* A C method has no line. A frame with no file is a bracketed one, behind which anything may be. */
		if (!*file || (!rbp_starts_with(file, "<internal:") &&
			       (rbp_profile_location_at(profile, location)->line || rbp_ends_with(file, ".rb"))))
			return location;
	}
	return rbp_profile_stack_at(profile, stack)->location;
}

static uint32_t label_string(const struct rbp_profile *profile, const struct rbp_sample *sample, const char *key)
{
	const struct rbp_label *label = rbp_profile_find_label(profile, sample->key.labels, key);

	return label ? label->text : 0;
}

static int64_t label_number(const struct rbp_profile *profile, const struct rbp_sample *sample, const char *key)
{
	const struct rbp_label *label = rbp_profile_find_label(profile, sample->key.labels, key);

	return label ? label->number : 0;
}

/* A sample of a buffer has bytes and no objects. */
static void tally_add(struct tally *tally, const struct rbp_sample *sample)
{
	int64_t objects = tally->objects < 0 ? 0 : sample->values[tally->objects];
	int64_t bytes = tally->bytes < 0 ? 0 : sample->values[tally->bytes];

	if (objects <= 0 && bytes <= 0)
		return;
	uint32_t location = site_of(tally->profile, sample->key.stack);
	uint32_t traits[TRAITS] = { sample->key.stack, label_string(tally->profile, sample, "allocation_class"),
				    label_string(tally->profile, sample, "endpoint") };
	struct site *site = rbp_table_get(&tally->sites, &location, NULL);
	struct class *class = rbp_table_get(&tally->classes, &traits[TRAIT_CLASS], NULL);

	add_to(&site->objects, objects);
	add_to(&site->bytes, bytes);
	add_to(&class->objects, objects);
	add_to(&class->bytes, bytes);
	for (uint32_t trait = 0; trait < TRAITS; trait++) {
		struct share *share =
			rbp_table_get(&tally->shares, &(struct share_key){ location, trait, traits[trait] }, NULL);

		add_to(&share->objects, objects);
		if (share->objects > site->best_objects[trait]) {
			site->best[trait] = traits[trait];
			site->best_objects[trait] = share->objects;
		}
	}
}

static int sites_by_objects(const void *left, const void *right)
{
	const struct rbp_memory_site *a = left, *b = right;

	if (a->objects != b->objects)
		return a->objects < b->objects ? 1 : -1;
	return (a->location > b->location) - (a->location < b->location);
}

static double larger_share(const struct rbp_memory_site *site, const struct rbp_memory_totals *totals)
{
	return fmax((double)site->objects / fmax((double)totals->objects, 1),
		    (double)site->bytes / fmax((double)totals->bytes, 1));
}

static int sites_by_share(const void *left, const void *right, void *totals)
{
	double a = larger_share(left, totals), b = larger_share(right, totals);

	return a != b ? (a < b ? 1 : -1) : sites_by_objects(left, right);
}

static int classes_by_objects(const void *left, const void *right)
{
	const struct rbp_memory_class *a = left, *b = right;

	return a->objects != b->objects ? (a->objects < b->objects ? 1 : -1) : strcmp(a->name, b->name);
}

static void sort_sites(rbp_memory_sites *sites)
{
	if (sites->count)
		qsort(sites->items, sites->count, sizeof(*sites->items), sites_by_objects);
}

static void sort_classes(rbp_memory_classes *classes)
{
	if (classes->count)
		qsort(classes->items, classes->count, sizeof(*classes->items), classes_by_objects);
}

static void push_site(const struct rbp_profile *profile, const struct site *site, rbp_memory_sites *sites)
{
	RBP_VEC_PUSH(sites,
		     { site->location, site->best[TRAIT_STACK], rbp_profile_text(profile, site->best[TRAIT_CLASS]),
		       rbp_profile_text(profile, site->best[TRAIT_ENDPOINT]), site->objects, site->bytes,
		       site->past_major });
}

static void rank(struct tally *tally, struct rbp_memory_totals *totals)
{
	const struct rbp_profile *profile = tally->profile;

	for (uint32_t i = 0; tally->objects >= 0 && i < profile->samples.count; i++)
		tally_add(tally, rbp_profile_sample_at(profile, i));
	RBP_TABLE_EACH(struct site, site, &tally->sites) {
		push_site(profile, site, &totals->sites);
		add_to(&totals->objects, site->objects);
		add_to(&totals->bytes, site->bytes);
	}
	RBP_TABLE_EACH(struct class, class, &tally->classes)
		RBP_VEC_PUSH(&totals->classes,
			     { class->name ? rbp_profile_text(profile, class->name) : RBP_FRAME_UNSAMPLED,
			       class->objects, class->bytes });
	if (totals->sites.count)
		qsort_r(totals->sites.items, totals->sites.count, sizeof(*totals->sites.items), sites_by_share, totals);
	sort_classes(&totals->classes);
}

static void read_figure(const char *statistic, const char *key, int64_t *figure)
{
	const char *value = rbp_statistic_value(statistic, key);

	if (value)
		*figure = (int64_t)RBP_MIN(strtoull(value, NULL, 10), (uint64_t)INT64_MAX / 8);
}

static struct rbp_table read_histories(const struct rbp_profile *profile)
{
	struct rbp_table histories = RBP_TABLE(struct history, process);

	RBP_VEC_EACH(comment, &profile->comments) {
		struct rbp_process_name process;
		const char *statistic = rbp_process_statistic(rbp_profile_text(profile, *comment), &process);

		if (!statistic || !rbp_starts_with(statistic, "heap_"))
			continue;
		struct history *history = rbp_table_get(&histories, &process, NULL);

		read_figure(statistic, "heap_judged_ms", &history->judged_ms);
		read_figure(statistic, "heap_watched_ms", &history->watched_ms);
		read_figure(statistic, "heap_major_age", &history->major_age);
		read_figure(statistic, "heap_collections", &history->collections);
		read_figure(statistic, "heap_unseen_loss", &history->unseen_loss);
		read_figure(statistic, "heap_left_out", &history->left_out);
	}
	return histories;
}

static void note_birth(struct site *site, const struct history *history, int64_t born_ms, int64_t age, int64_t objects)
{
	if (born_ms < 0 || born_ms > history->judged_ms ||
	    (double)history->judged_ms < LEAST_JUDGED_SHARE * (double)history->watched_ms)
		return;
	int64_t part = born_ms * PARTS / (history->judged_ms + 1);

	site->in_half[born_ms * 2 / (history->judged_ms + 1)] = true;
	add_to(&site->parts[part], objects);
	site->first_past_major |= !part && history->major_age && age >= history->major_age + SETTLED_AGE;
}

/* Sums the objects that are past a request's life. When a site was at work is judged by its younger ones too. */
static void tally_settled(struct tally *settled, struct rbp_table *histories)
{
	const struct rbp_profile *profile = settled->profile;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table births = RBP_TABLE(struct birth, key);

	for (uint32_t i = 0; settled->objects >= 0 && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (sample->values[settled->objects] <= 0)
			continue;
		struct rbp_process_name process = rbp_process_of(profile, sample->key.labels);
		const struct history *history = rbp_table_get(histories, &process, NULL);
		struct site *site =
			rbp_table_get(&settled->sites, &(uint32_t){ site_of(profile, sample->key.stack) }, NULL);
		int64_t age = label_number(profile, sample, "gc_age");
		bool added;

		note_birth(site, history, label_number(profile, sample, "born_ms"), age,
			   sample->values[settled->objects]);
		if (age < SETTLED_AGE)
			continue;
		tally_add(settled, sample);
		site->past_major |= history->major_age && age >= history->major_age;
		rbp_table_get(&births, &(struct birth_key){ site->location, rbp_table_index(histories, history), age },
			      &added);
		site->collections += added;
	}
}

static bool grows_by_samples(const struct site *site, const struct site *allocated)
{
	for (int part = 0; part < PARTS; part++)
		if ((double)site->parts[part] < LEAST_PART_SHARE * (double)site->objects)
			return false;
	return site->collections >= LEAST_COLLECTIONS && site->objects >= LEAST_OBJECTS &&
	       (site->first_past_major || !allocated ||
		(double)site->objects >= LEAST_KEPT_SHARE * (double)allocated->objects);
}

static bool grows_by_census(const struct rbp_profile *profile, const struct site *site, const struct site *allocated,
			    const rbp_memory_classes *grown)
{
	double alive = 0;

	for (int part = 0; part < PARTS; part++)
		alive += (double)site->parts[part];
	if (!site->in_half[0] || !site->in_half[1] || site->collections < LEAST_CONFIRMED_COLLECTIONS ||
	    site->objects < LEAST_OBJECTS || !allocated ||
	    alive < LEAST_CONFIRMED_KEPT_SHARE * (double)allocated->objects)
		return false;
	for (size_t i = 0; i < RBP_MIN(grown->count, CONFIRMING_CLASSES); i++)
		if (strcmp(grown->items[i].name, rbp_profile_text(profile, site->best[TRAIT_CLASS])) == 0)
			return true;
	return false;
}

/* What was lost while no census looked may have been of any class, so each gain is only sure above that. */
static void discount(struct rbp_gain *gain, int64_t unseen_loss)
{
	if (gain->objects <= 0 || !unseen_loss)
		return;
	int64_t sure = RBP_MAX(gain->objects - unseen_loss, 0);

	gain->bytes = (int64_t)((__int128)gain->bytes * sure / gain->objects);
	gain->objects = sure;
}

/* Gains less losses. What a process that is gone had gained is gone too. */
static void find_grown(const struct rbp_profile *profile, const struct rbp_table *histories, struct rbp_memory *memory)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool names = { 0 };

	RBP_VEC_EACH(comment, &profile->comments) {
		struct rbp_process_name process;
		const char *statistic = rbp_process_statistic(rbp_profile_text(profile, *comment), &process);
		const struct history *history = statistic ? rbp_table_find(histories, &process) : NULL;
		struct rbp_gain gain;

		memory->has_census |= history && rbp_statistic_value(statistic, "heap_last_old_objects");
		if (!history || (history->left_out && !history->watched_ms) || !rbp_gain_parse(statistic, &gain))
			continue;
		uint32_t index = rbp_pool_add(&names, gain.class_name, strlen(gain.class_name));

		if (index >= memory->grown.count)
			RBP_VEC_PUSH(&memory->grown, { .name = gain.class_name });
		discount(&gain, history->unseen_loss);
		rbp_value_add(&memory->grown.items[index].objects, gain.objects);
		rbp_value_add(&memory->grown.items[index].bytes, gain.bytes);
	}
	RBP_VEC_EACH(grown, &memory->grown)
		grown->bytes = RBP_MAX(grown->bytes, 0);
	sort_classes(&memory->grown);
	while (memory->grown.count && memory->grown.items[memory->grown.count - 1].objects < LEAST_OBJECTS)
		memory->grown.count--;
}

static int64_t most_collections(const struct rbp_table *histories)
{
	int64_t most = 0;

	RBP_TABLE_EACH(struct history, history, histories)
		most = RBP_MAX(most, history->collections);
	return most;
}

void rbp_memory_analyse(const struct rbp_profile *profile, struct rbp_memory *memory)
{
	RBP_CLEANUP(tally_clear) struct tally allocated = tally_new(profile, "alloc_objects", "alloc_space");
	RBP_CLEANUP(tally_clear) struct tally live = tally_new(profile, "inuse_objects", "inuse_space");
	RBP_CLEANUP(tally_clear) struct tally settled = live;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table histories = read_histories(profile);

	*memory = (struct rbp_memory){ .has_allocated = allocated.objects >= 0, .has_live = live.objects >= 0 };
	rank(&allocated, &memory->allocated);
	rank(&live, &memory->live);
	tally_settled(&settled, &histories);
	find_grown(profile, &histories, memory);
	RBP_TABLE_EACH(struct site, site, &settled.sites) {
		const struct site *made = rbp_table_find(&allocated.sites, &site->location);

		if (grows_by_samples(site, made) || grows_by_census(profile, site, made, &memory->grown))
			push_site(profile, site, &memory->growing);
	}
	sort_sites(&memory->growing);
	memory->too_few_collections =
		memory->has_live && most_collections(&histories) < SETTLED_AGE + LEAST_COLLECTIONS - 1;
}

void rbp_memory_free(struct rbp_memory *memory)
{
	RBP_VEC_FREE(&memory->allocated.sites);
	RBP_VEC_FREE(&memory->allocated.classes);
	RBP_VEC_FREE(&memory->live.sites);
	RBP_VEC_FREE(&memory->live.classes);
	RBP_VEC_FREE(&memory->growing);
	RBP_VEC_FREE(&memory->grown);
}
