#include "analysis/memory_sites.h"

#include <math.h>
#include <string.h>

#include "profile/names.h"

/* The labels whose commonest value a site names. */
enum site_label {
	SITE_CLASS,
	SITE_ENDPOINT,
	SITE_LABELS,
};

/* The objects of one site that have one value of a label. */
struct labelled {
	struct labelled_key {
		uint32_t location, label, text;
	} key;
	int64_t objects;
};

struct site_sum {
	uint32_t location;
	int64_t objects, bytes;
	struct labelled commonest[SITE_LABELS];
};

struct class_sum {
	uint32_t name;
	int64_t objects, bytes;
};

struct rbp_memory_sums rbp_memory_sums_new(const struct rbp_profile *profile, int objects_type, int bytes_type)
{
	return (struct rbp_memory_sums){
		.profile = profile,
		.objects_type = objects_type,
		.bytes_type = bytes_type,
		.sites = RBP_TABLE(struct site_sum, location),
		.labelled = RBP_TABLE(struct labelled, key),
		.classes = RBP_TABLE(struct class_sum, name),
	};
}

void rbp_memory_sums_clear(struct rbp_memory_sums *sums)
{
	rbp_table_clear(&sums->sites);
	rbp_table_clear(&sums->labelled);
	rbp_table_clear(&sums->classes);
}

/* A C method has no line. A frame with no file is a bracketed one, behind which anything may be. */
static bool can_be_site(const struct rbp_profile *profile, uint32_t location)
{
	const struct rbp_location *frame = rbp_profile_location_at(profile, location);
	const char *file = rbp_profile_text(profile, rbp_profile_function_at(profile, frame->function)->file);
	bool is_ruby = frame->line || rbp_ends_with(file, ".rb");

	return !*file || (is_ruby && !rbp_starts_with(file, "<internal:"));
}

uint32_t rbp_memory_site_of(const struct rbp_profile *profile, uint32_t stack)
{
	for (uint32_t at = stack; at; at = rbp_profile_stack_at(profile, at)->parent)
		if (can_be_site(profile, rbp_profile_stack_at(profile, at)->location))
			return rbp_profile_stack_at(profile, at)->location;
	return rbp_profile_stack_at(profile, stack)->location;
}

static uint32_t label_string(const struct rbp_profile *profile, const struct rbp_sample *sample, enum rbp_label_id id)
{
	const struct rbp_label *label = rbp_label_find(profile, sample->key.labels, id);

	return label ? label->text : 0;
}

static void add_label(struct rbp_memory_sums *sums, struct site_sum *site, enum site_label label, uint32_t text,
		      int64_t objects)
{
	struct labelled_key key = { .location = site->location, .label = label, .text = text };
	struct labelled *labelled = rbp_table_get(&sums->labelled, &key, NULL);

	rbp_value_add(&labelled->objects, objects);
	if (labelled->objects > site->commonest[label].objects)
		site->commonest[label] = *labelled;
}

/* A sample of a buffer has bytes and no objects. A comparison that another tool made has negative values. */
void rbp_memory_sums_add(struct rbp_memory_sums *sums, const struct rbp_sample *sample)
{
	const struct rbp_profile *profile = sums->profile;
	int64_t objects = RBP_MAX(sample->values[sums->objects_type], 0);
	int64_t bytes = sums->bytes_type < 0 ? 0 : RBP_MAX(sample->values[sums->bytes_type], 0);

	if (!objects && !bytes)
		return;
	uint32_t location = rbp_memory_site_of(profile, sample->key.stack);
	uint32_t class_name = label_string(profile, sample, RBP_LABEL_ALLOCATION_CLASS);
	struct site_sum *site = rbp_table_get(&sums->sites, &location, NULL);
	struct class_sum *of_class = rbp_table_get(&sums->classes, &class_name, NULL);

	rbp_value_add(&site->objects, objects);
	rbp_value_add(&site->bytes, bytes);
	rbp_value_add(&of_class->objects, objects);
	rbp_value_add(&of_class->bytes, bytes);
	add_label(sums, site, SITE_CLASS, class_name, objects);
	add_label(sums, site, SITE_ENDPOINT, label_string(profile, sample, RBP_LABEL_ENDPOINT), objects);
}

int64_t rbp_memory_sums_objects_at(const struct rbp_memory_sums *sums, uint32_t location)
{
	const struct site_sum *site = rbp_table_find(&sums->sites, &location);

	return site ? site->objects : -1;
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

	if (a != b)
		return a < b ? 1 : -1;
	return sites_by_objects(left, right);
}

static int classes_by_objects(const void *left, const void *right)
{
	const struct rbp_memory_class *a = left, *b = right;

	if (a->objects != b->objects)
		return a->objects < b->objects ? 1 : -1;
	return strcmp(a->name, b->name);
}

void rbp_memory_sites_sort(rbp_memory_sites *sites)
{
	if (sites->count)
		qsort(sites->items, sites->count, sizeof(*sites->items), sites_by_objects);
}

void rbp_memory_classes_sort(rbp_memory_classes *classes)
{
	if (classes->count)
		qsort(classes->items, classes->count, sizeof(*classes->items), classes_by_objects);
}

struct rbp_memory_totals rbp_memory_sums_rank(const struct rbp_memory_sums *sums)
{
	const struct rbp_profile *profile = sums->profile;
	struct rbp_memory_totals totals = { 0 };

	RBP_TABLE_EACH(struct site_sum, sum, &sums->sites) {
		struct rbp_memory_site site = {
			.location = sum->location,
			.class_name = rbp_profile_text(profile, sum->commonest[SITE_CLASS].key.text),
			.endpoint = rbp_profile_text(profile, sum->commonest[SITE_ENDPOINT].key.text),
			.objects = sum->objects,
			.bytes = sum->bytes,
		};

		RBP_VEC_PUSH(&totals.sites, site);
		rbp_value_add(&totals.objects, sum->objects);
		rbp_value_add(&totals.bytes, sum->bytes);
	}
	RBP_TABLE_EACH(struct class_sum, sum, &sums->classes) {
		const char *name = sum->name ? rbp_profile_text(profile, sum->name) : RBP_FRAME_UNSAMPLED;

		RBP_VEC_PUSH(&totals.classes, { .name = name, .objects = sum->objects, .bytes = sum->bytes });
	}
	if (totals.sites.count)
		qsort_r(totals.sites.items, totals.sites.count, sizeof(*totals.sites.items), sites_by_share, &totals);
	rbp_memory_classes_sort(&totals.classes);
	return totals;
}

void rbp_memory_totals_clear(struct rbp_memory_totals *totals)
{
	RBP_VEC_FREE(&totals->sites);
	RBP_VEC_FREE(&totals->classes);
}
