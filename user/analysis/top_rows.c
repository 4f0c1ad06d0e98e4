#include "analysis/top_rows.h"

#include <string.h>

#include "analysis/labels.h"
#include "analysis/responsible.h"
#include "profile/name_clashes.h"
#include "profile/names.h"

/* The samples that each measure sums. */
static const struct {
	enum rbp_top_measure measure;
	enum rbp_type_id type;
	enum rbp_state state;
} sources[] = {
	{ RBP_TOP_CPU, RBP_TYPE_CPU, RBP_ANY_STATE },
	{ RBP_TOP_GC, RBP_TYPE_CPU, RBP_GC },
	{ RBP_TOP_WALL, RBP_TYPE_WALL, RBP_ANY_STATE },
	{ RBP_TOP_RUNNABLE, RBP_TYPE_WALL, RBP_RUNNABLE },
	{ RBP_TOP_GVL_WAIT, RBP_TYPE_WALL, RBP_GVL_WAIT },
	{ RBP_TOP_LOCK_WAIT, RBP_TYPE_WALL, RBP_LOCK },
	{ RBP_TOP_IO, RBP_TYPE_WALL, RBP_IO },
	{ RBP_TOP_GVL_BLAME, RBP_TYPE_GVL_BLAME, RBP_ANY_STATE },
	{ RBP_TOP_LOCK_BLAME, RBP_TYPE_LOCK_BLAME, RBP_ANY_STATE },
};

/* Returns whether the sample has any time. `types` has the index of each source's type. */
static bool measure(const struct rbp_label_keys *keys, const int *types, const struct rbp_sample *sample,
		    int64_t ns[RBP_TOP_MEASURES])
{
	enum rbp_state state = rbp_state_of(keys, sample->key.labels);
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (types[i] < 0 || (sources[i].state != RBP_ANY_STATE && sources[i].state != state))
			continue;
		ns[sources[i].measure] = sample->values[types[i]];
		any |= sample->values[types[i]] != 0;
	}
	return any;
}

static struct rbp_top_row *method_row(struct rbp_table *table, const struct rbp_profile *profile, uint32_t stack)
{
	const struct rbp_function *function = rbp_profile_function_at(profile, rbp_profile_leaf(profile, stack));
	struct rbp_top_key key = { .name = function->name, .file = function->file, .line = function->start_line };

	return rbp_table_get(table, &key, NULL);
}

/* Waits all end in a few methods such as Mutex#synchronize, so they go to the responsible frame. */
static void add_to_methods(struct rbp_table *table, const struct rbp_profile *profile, uint32_t index,
			   const uint32_t *responsible, const int64_t ns[RBP_TOP_MEASURES])
{
	uint32_t leaf = rbp_profile_sample_at(profile, index)->key.stack;
	uint32_t caller = rbp_profile_stack_at(profile, leaf)->parent;

	if (caller && strcmp(rbp_profile_leaf_name(profile, leaf), RBP_FRAME_GC) == 0)
		leaf = caller;
	for (uint32_t stack = leaf; stack && ns[RBP_TOP_CPU]; stack = rbp_profile_stack_at(profile, stack)->parent) {
		struct rbp_top_row *row = method_row(table, profile, stack);

		if (row->last_sample != index + 1)
			row->ns[RBP_TOP_TOTAL] += ns[RBP_TOP_CPU];
		row->last_sample = index + 1;
	}
	for (int i = 0; i < RBP_TOP_MEASURES; i++) {
		bool says_nothing_of_code = i == RBP_TOP_WALL || i == RBP_TOP_RUNNABLE;
		bool is_on_cpu = i == RBP_TOP_CPU || i == RBP_TOP_GC;

		if (ns[i] && !says_nothing_of_code)
			method_row(table, profile, is_on_cpu ? leaf : responsible[leaf])->ns[i] += ns[i];
	}
}

/* Returns false for a sample that has no row in this view. */
static bool key_of(const struct rbp_label_keys *keys, uint32_t labels, enum rbp_top_view view, struct rbp_top_key *key)
{
	if (view >= RBP_TOP_REQUESTS)
		return false;
	if (view == RBP_TOP_ENDPOINTS) {
		key->name = rbp_profile_label(keys->profile, labels, keys->endpoint).text;
		return key->name;
	}
	key->pid = rbp_profile_label(keys->profile, labels, keys->pid).number;
	if (view == RBP_TOP_PROCESSES)
		return true;
	key->tid = rbp_profile_label(keys->profile, labels, keys->thread_id).number;
	key->name = rbp_profile_label(keys->profile, labels, keys->thread_name).text;
	return key->tid;
}

static void tell_apart(struct rbp_table *methods, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = rbp_alloc(methods->count, sizeof(*codes));

	RBP_TABLE_EACH(struct rbp_top_row, row, methods)
		codes[rbp_table_index(methods, row)] =
			(struct rbp_code_name){ .name = rbp_profile_text(profile, row->key.name),
						.file = rbp_profile_text(profile, row->key.file) };
	rbp_name_clashes_resolve(codes, methods->count);
	RBP_TABLE_EACH(struct rbp_top_row, row, methods)
		row->tail = codes[rbp_table_index(methods, row)].tail;
}

struct ordering {
	const struct rbp_profile *profile;
	enum rbp_top_measure measure;
};

/* Ties are broken by what stays the same, so that rows do not jump about. */
static int compare(const void *left, const void *right, void *context)
{
	const struct rbp_top_row *a = left, *b = right;
	const struct ordering *by = context;
	const int64_t keys[][2] = { { b->ns[by->measure], a->ns[by->measure] },
				    { b->ns[RBP_TOP_CPU], a->ns[RBP_TOP_CPU] },
				    { b->ns[RBP_TOP_TOTAL], a->ns[RBP_TOP_TOTAL] },
				    { a->key.pid, b->key.pid },
				    { a->key.tid, b->key.tid } };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return strcmp(rbp_profile_text(by->profile, a->key.name), rbp_profile_text(by->profile, b->key.name))
		?: strcmp(rbp_profile_text(by->profile, a->key.file), rbp_profile_text(by->profile, b->key.file))
		?: (a->key.line > b->key.line) - (a->key.line < b->key.line);
}

void rbp_top_rows_build(struct rbp_top_rows *rows, const struct rbp_profile *profile, enum rbp_top_view view,
			enum rbp_top_measure order)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table table = RBP_TABLE(struct rbp_top_row, key);
	RBP_CLEANUP(rbp_responsible_clear)
	struct rbp_responsible responsible =
		view == RBP_TOP_METHODS ? rbp_responsible_find(profile) : (struct rbp_responsible){ 0 };
	struct rbp_label_keys keys = rbp_label_keys_of(profile);
	int types[ARRAY_SIZE(sources)];

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		types[i] = rbp_type_index(profile, sources[i].type);
	memset(rows->ns, 0, sizeof(rows->ns));
	for (uint32_t index = 0; index < profile->samples.count; index++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, index);
		int64_t ns[RBP_TOP_MEASURES] = { 0 };
		struct rbp_top_key key = { 0 };
		struct rbp_top_row *row = NULL;

		if (!measure(&keys, types, sample, ns))
			continue;
		if (responsible.frames)
			add_to_methods(&table, profile, index, responsible.frames, ns);
		else if (key_of(&keys, sample->key.labels, view, &key))
			row = rbp_table_get(&table, &key, NULL);
		for (int i = 0; i < RBP_TOP_MEASURES; i++) {
			rows->ns[i] += ns[i];
			if (row)
				row->ns[i] += ns[i];
		}
	}
	if (view == RBP_TOP_METHODS)
		tell_apart(&table, profile);
	rows->list.count = 0;
	RBP_VEC_RESERVE(&rows->list, table.count);
	RBP_TABLE_EACH(struct rbp_top_row, row, &table)
		RBP_VEC_PUSH(&rows->list, *row);
	qsort_r(rows->list.items, rows->list.count, sizeof(*rows->list.items), compare,
		&(struct ordering){ .profile = profile, .measure = order });
}
