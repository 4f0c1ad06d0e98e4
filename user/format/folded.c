#include "format/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "format/announce.h"
#include "format/comments.h"
#include "format/folded_line.h"
#include "profile/name_clashes.h"
#include "profile/names.h"
#include "profile/parts.h"

#define MAX_LISTED_PROCESSES 1000

/* A stack with lines and files left out. Entry 0 is the root. */
struct path {
	struct {
		uint32_t parent, name;
	} key;
	uint64_t value;
};

struct folder {
	const struct rbp_profile *profile;
	uint32_t type;
	bool needs_trailer; /* for a reader to take the names as they are meant */
};

/* The caller frees it. */
static char *safe_text(const char *text)
{
	char *safe = rbp_text_printable(text);

	for (char *at = strchr(safe, ';'); at; at = strchr(at, ';'))
		*at = ':';
	return safe;
}

/* For each function, whether it is on a stack that has a value. The caller frees the array. */
static bool *find_shown(const struct rbp_profile *profile, uint32_t type)
{
	RBP_CLEANUP(rbp_free) bool *used = rbp_alloc(profile->stacks.count, sizeof(*used));
	bool *shown = rbp_alloc(profile->functions.count, sizeof(*shown));

	for (uint32_t i = 0; i < profile->samples.count; i++)
		used[rbp_profile_sample_at(profile, i)->key.stack] |=
			rbp_profile_sample_at(profile, i)->values[type] != 0;
	for (uint32_t id = profile->stacks.count - 1; id; id--) {
		used[rbp_profile_stack_at(profile, id)->parent] |= used[id];
		shown[rbp_profile_leaf(profile, id)] |= used[id];
	}
	return shown;
}

static uint32_t folded_name(struct folder *folder, struct rbp_pool *names, const struct rbp_code_name *code)
{
	RBP_CLEANUP(rbp_free)
	char *place = code->tail ? rbp_code_name_place(code, code->needs_line ? code->line : 0) : NULL;
	RBP_CLEANUP(rbp_free)
	char *name = place && *place ? rbp_format("%s" RBP_FOLDED_PLACE "%s)", code->name, place) : NULL;
	RBP_CLEANUP(rbp_free) char *safe = safe_text(name ?: code->name ?: "");

	folder->needs_trailer |= name || rbp_name_ends_in_count(safe);
	return rbp_pool_add(names, safe, strlen(safe));
}

static void fold(struct folder *folder, struct rbp_table *paths, struct rbp_pool *names)
{
	const struct rbp_profile *profile = folder->profile;
	RBP_CLEANUP(rbp_free) uint32_t *name_of = rbp_alloc(profile->functions.count, sizeof(*name_of));
	RBP_CLEANUP(rbp_free) uint32_t *path_of = rbp_alloc(profile->stacks.count, sizeof(*path_of));
	RBP_CLEANUP(rbp_free) bool *shown = find_shown(profile, folder->type);
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = rbp_code_names_of(profile, shown);

	for (uint32_t id = 0; id < profile->functions.count; id++)
		name_of[id] = folded_name(folder, names, &codes[id]);
	for (uint32_t id = 0; id < profile->stacks.count; id++) {
		uint32_t key[] = { path_of[rbp_profile_stack_at(profile, id)->parent],
				   name_of[rbp_profile_leaf(profile, id)] };

		path_of[id] = rbp_table_index(paths, rbp_table_get(paths, key, NULL));
	}
	/* A foreign sample may have no frames, and a line must. */
	uint32_t unknown[] = { 0, rbp_pool_add(names, RBP_FRAME_UNKNOWN, strlen(RBP_FRAME_UNKNOWN)) };
	path_of[0] = rbp_table_index(paths, rbp_table_get(paths, unknown, NULL));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		((struct path *)rbp_table_at(paths, path_of[sample->key.stack]))->value += sample->values[folder->type];
	}
}

/*
 * The output is sorted without being spelled out. A path gives up to two branches: its own line ("a;b 42"), and all the
 * lines that go on from it ("a;b;..."). The lines of one branch are neighbours in the sorted text, so it is enough to
 * sort the branches under each parent, and then walk the tree.
 */
struct branch {
	uint32_t path, parent;
	bool goes_on;
};

struct tree {
	struct rbp_table paths;
	struct rbp_pool names;
	RBP_VEC(struct branch) branches; /* by parent, then by text */
	uint32_t *first; /* for each path, the index of its first branch */
	uint64_t bytes; /* of all the lines */
};

static void close_tree(struct tree *tree)
{
	rbp_table_clear(&tree->paths);
	rbp_pool_clear(&tree->names);
	RBP_VEC_FREE(&tree->branches);
	free(tree->first);
}

static const struct path *path_at(const struct tree *tree, uint32_t id)
{
	return rbp_table_at(&tree->paths, id);
}

static const struct rbp_pool_item *name_at(const struct tree *tree, uint32_t id)
{
	return rbp_pool_at(&tree->names, path_at(tree, id)->key.name);
}

/* What follows the name. */
struct ending {
	char text[24];
};

static struct ending ending_of(const struct tree *tree, const struct branch *branch)
{
	struct ending ending = { ";" };

	if (!branch->goes_on)
		snprintf(ending.text, sizeof(ending.text), " %" PRId64 "\n",
			 (int64_t)path_at(tree, branch->path)->value);
	return ending;
}

static int compare_branches(const void *left, const void *right, void *tree)
{
	const struct branch *a = left, *b = right;

	if (a->parent != b->parent)
		return a->parent < b->parent ? -1 : 1;
	const struct rbp_pool_item *first = name_at(tree, a->path), *second = name_at(tree, b->path);
	size_t common = RBP_MIN(first->size, second->size);
	int order = memcmp(first->bytes, second->bytes, common);
	char rests[2][2 * sizeof(struct ending)];

	if (order)
		return order;
	snprintf(rests[0], sizeof(rests[0]), "%.24s%s", (const char *)first->bytes + common, ending_of(tree, a).text);
	snprintf(rests[1], sizeof(rests[1]), "%.24s%s", (const char *)second->bytes + common, ending_of(tree, b).text);
	return strcmp(rests[0], rests[1]);
}

static void find_branches(struct tree *tree)
{
	RBP_CLEANUP(rbp_free) uint32_t *lines_below = rbp_alloc(tree->paths.count, sizeof(*lines_below));

	for (uint32_t id = tree->paths.count - 1; id; id--) {
		struct branch own = { .path = id, .parent = path_at(tree, id)->key.parent };
		uint32_t lines = lines_below[id] + (path_at(tree, id)->value != 0);

		if (lines_below[id])
			RBP_VEC_PUSH(&tree->branches, { .path = id, .parent = own.parent, .goes_on = true });
		if (path_at(tree, id)->value) {
			RBP_VEC_PUSH(&tree->branches, own);
			tree->bytes += strlen(ending_of(tree, &own).text);
		}
		tree->bytes += (uint64_t)lines * name_at(tree, id)->size + lines_below[id];
		lines_below[own.parent] += lines;
	}
	if (tree->branches.count)
		qsort_r(tree->branches.items, tree->branches.count, sizeof(struct branch), compare_branches, tree);
	tree->first = rbp_alloc(tree->paths.count, sizeof(*tree->first));
	for (size_t i = tree->branches.count; i--;)
		tree->first[tree->branches.items[i].parent] = i;
}

/* The text can be thousands of times the size of the tree, so not even one line of it is held. */
static void write_lines(const struct tree *tree, FILE *out)
{
	const struct branch *branches = tree->branches.items;
	RBP_VEC(uint32_t) open = { 0 }; /* the branches from the root to `parent` */

	for (uint32_t at = 0, parent = 0; !ferror_unlocked(out);) {
		if (at == tree->branches.count || branches[at].parent != parent) {
			if (!open.count)
				break;
			at = open.items[--open.count];
			parent = branches[at++].parent;
		} else if (branches[at].goes_on) {
			RBP_VEC_PUSH(&open, at);
			parent = branches[at].path;
			at = tree->first[parent];
		} else {
			RBP_VEC_EACH(caller, &open) {
				const struct rbp_pool_item *name = name_at(tree, branches[*caller].path);

				fwrite_unlocked(name->bytes, 1, name->size, out);
				putc_unlocked(';', out);
			}
			fputs_unlocked(name_at(tree, branches[at].path)->bytes, out);
			fputs_unlocked(ending_of(tree, &branches[at++]).text, out);
		}
	}
	RBP_VEC_FREE(&open);
}

/* Whether it is all of one folded file from another tool. A copy of that needs no parts: its contents identify it. */
static bool is_foreign(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };

	if (profile->stats.list.count != 1)
		return !profile->stats.list.count;
	rbp_parts_add(&parts, profile);
	return !parts.list.count ||
	       (parts.list.items->form && parts.list.items->selection == RBP_WHOLE && !parts.list.items->time.start_ns);
}

static void write_parts(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *notes = rbp_profile_new();
	int64_t total = 0;

	rbp_parts_convert(notes, profile, rbp_form_of_type(profile, type), 1U << type, MAX_LISTED_PROCESSES);
	if (!notes->stats.list.count)
		return;
	for (uint32_t i = 0; i < profile->samples.count; i++)
		rbp_value_add(&total, rbp_profile_sample_at(profile, i)->values[type]);
	fprintf(out, RBP_FOLDED_TOTAL "%" PRId64, total);
	RBP_VEC_EACH(stat, &notes->stats.list) {
		RBP_CLEANUP(rbp_free) char *comment = rbp_comment_of(stat);

		for (const char *at = comment; *at; at++)
			putc(*at == '#' ? ' ' : *at == ' ' ? ',' : *at, out);
	}
}

static void write_trailer(const struct folder *folder, FILE *out)
{
	const struct rbp_value_type *type = &folder->profile->types[folder->type];
	RBP_CLEANUP(rbp_free) char *name = safe_text(rbp_profile_text(folder->profile, type->name));
	RBP_CLEANUP(rbp_free) char *unit = safe_text(rbp_profile_text(folder->profile, type->unit));
	bool has_usual_type = strcmp(name, rbp_sample_type_name(RBP_TYPE_SAMPLES)) == 0 &&
			      strcmp(unit, rbp_sample_type_unit(RBP_TYPE_SAMPLES)) == 0;

	if (!folder->needs_trailer && has_usual_type && is_foreign(folder->profile))
		return;
	fprintf(out, RBP_FOLDED_TRAILER "%s" RBP_FOLDED_UNIT "%s", name, unit);
	write_parts(folder->profile, folder->type, out);
	fputs(" 0\n", out);
}

/* Returns whether there are any. */
static bool write_stacks(struct folder *folder, FILE *out)
{
	RBP_CLEANUP(close_tree) struct tree tree = { .paths = RBP_TABLE(struct path, key) };

	fold(folder, &tree.paths, &tree.names);
	find_branches(&tree);
	rbp_announce_size("folded", tree.bytes);
	write_lines(&tree, out);
	return tree.branches.count;
}

void rbp_folded_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	write_stacks(&(struct folder){ .profile = profile, .type = type }, out);
}

void rbp_folded_write_with_trailer(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	struct folder folder = { .profile = profile, .type = type };

	if (write_stacks(&folder, out))
		write_trailer(&folder, out);
}
