#include "analysis/top_rows.h"

#include <string.h>

#include "analysis/responsible.h"
#include "profile/names.h"
#include "profile/namesakes.h"

static const struct {
	enum rbp_top_measure measure;
	const char *type, *state;
} sources[] = {
	{ RBP_TOP_CPU, "cpu", NULL },
	{ RBP_TOP_GC, "cpu", "gc" },
	{ RBP_TOP_WALL, "wall", NULL },
	{ RBP_TOP_RUNNABLE, "wall", "runnable" },
	{ RBP_TOP_GVL_WAIT, "wall", "gvl_wait" },
	{ RBP_TOP_LOCK_WAIT, "wall", "lock" },
	{ RBP_TOP_IO, "wall", "io" },
	{ RBP_TOP_GVL_BLAME, "gvl_blame", NULL },
	{ RBP_TOP_LOCK_BLAME, "lock_blame", NULL },
};

/* Returns whether the sample has any time. `types` has the index of each source's type. */
static bool measure(const struct rbp_profile *profile, const int *types, const struct rbp_sample *sample,
		    int64_t ns[RBP_TOP_MEASURES])
{
	const char *state = rbp_profile_label_text(profile, sample->key.labels, "state");
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (types[i] >= 0 && sample->values[types[i]] &&
		    (!sources[i].state || strcmp(state, sources[i].state) == 0))
			any = (ns[sources[i].measure] = sample->values[types[i]]);
	return any;
}

static struct rbp_top_row *method_row(struct rbp_table *table, const struct rbp_profile *profile, uint32_t stack)
{
	const struct rbp_function *function = rbp_profile_function_at(profile, rbp_profile_leaf(profile, stack));

	return rbp_table_get(table, &(struct rbp_top_key){ function->name, function->file, function->start_line, 0, 0 },
			     NULL);
}

/* Waits all end in a few methods such as Mutex#synchronize, so they go to the responsible frame. */
static void add_to_methods(struct rbp_table *table, const struct rbp_profile *profile, uint32_t index,
			   const uint32_t *responsible, const int64_t ns[RBP_TOP_MEASURES])
{
	uint32_t leaf = rbp_profile_sample_at(profile, index)->key.stack,
		 caller = rbp_profile_stack_at(profile, leaf)->parent;

	if (caller && strcmp(rbp_profile_leaf_name(profile, leaf), RBP_FRAME_GC) == 0)
		leaf = caller;
	for (uint32_t stack = leaf; stack && ns[RBP_TOP_CPU]; stack = rbp_profile_stack_at(profile, stack)->parent) {
		struct rbp_top_row *row = method_row(table, profile, stack);

		row->ns[RBP_TOP_TOTAL] += row->last_sample == index + 1 ? 0 : ns[RBP_TOP_CPU];
		row->last_sample = index + 1;
	}
	uint32_t waiter = responsible[leaf];

	for (int i = 0; i < RBP_TOP_MEASURES; i++)
		if (ns[i] && i != RBP_TOP_WALL && i != RBP_TOP_RUNNABLE)
			method_row(table, profile, i == RBP_TOP_CPU || i == RBP_TOP_GC ? leaf : waiter)->ns[i] += ns[i];
}

static struct rbp_label label_of(const struct rbp_profile *profile, uint32_t labels, const char *key)
{
	const struct rbp_label *label = rbp_profile_find_label(profile, labels, key);

	return label ? *label : (struct rbp_label){ 0 };
}

/* Returns false for a sample that has no row in this view. */
static bool key_of(const struct rbp_profile *profile, uint32_t labels, enum rbp_top_view view, struct rbp_top_key *key)
{
	if (view == RBP_TOP_ENDPOINTS) {
		key->name = label_of(profile, labels, "endpoint").text;
		return key->name;
	}
	key->pid = label_of(profile, labels, "pid").number;
	if (view == RBP_TOP_PROCESSES)
		return true;
	key->tid = label_of(profile, labels, "thread_id").number;
	key->name = label_of(profile, labels, "thread_name").text;
	return key->tid;
}

static void tell_apart(struct rbp_table *methods, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free) struct rbp_namesake *codes = rbp_alloc(methods->count, sizeof(*codes));

	RBP_TABLE_EACH(struct rbp_top_row, row, methods)
		codes[rbp_table_index(methods, row)] =
			(struct rbp_namesake){ .name = rbp_profile_text(profile, row->key.name),
					       .file = rbp_profile_text(profile, row->key.file) };
	rbp_namesakes_find(codes, methods->count);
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
	int types[ARRAY_SIZE(sources)];

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		types[i] = rbp_profile_find_type(profile, sources[i].type);
	memset(rows->ns, 0, sizeof(rows->ns));
	for (uint32_t index = 0; index < profile->samples.count; index++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, index);
		int64_t ns[RBP_TOP_MEASURES] = { 0 };
		struct rbp_top_key key = { 0 };
		struct rbp_top_row *row = NULL;

		if (!measure(profile, types, sample, ns))
			continue;
		if (responsible.frames)
			add_to_methods(&table, profile, index, responsible.frames, ns);
		else if (key_of(profile, sample->key.labels, view, &key))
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
		&(struct ordering){ profile, order });
}
