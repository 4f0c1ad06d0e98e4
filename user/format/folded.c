#include "format/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "format/folded_line.h"
#include "profile/names.h"
#include "profile/namesakes.h"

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
	bool needs_mark; /* for a reader to take the names as they are meant */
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

static uint32_t folded_name(struct folder *folder, struct rbp_pool *names, const struct rbp_namesake *code)
{
	RBP_CLEANUP(rbp_free)
	char *place = code->tail ? rbp_namesake_place(code, code->needs_line ? code->line : 0) : NULL;
	RBP_CLEANUP(rbp_free)
	char *name = place && *place ? rbp_format("%s" RBP_FOLDED_PLACE "%s)", code->name, place) : NULL;
	RBP_CLEANUP(rbp_free) char *safe = safe_text(name ?: code->name ?: "");

	folder->needs_mark |= name || rbp_name_ends_in_count(safe);
	return rbp_pool_add(names, safe, strlen(safe));
}

static void fold(struct folder *folder, struct rbp_table *paths, struct rbp_pool *names)
{
	const struct rbp_profile *profile = folder->profile;
	RBP_CLEANUP(rbp_free) uint32_t *name_of = rbp_alloc(profile->functions.count, sizeof(*name_of));
	RBP_CLEANUP(rbp_free) uint32_t *path_of = rbp_alloc(profile->stacks.count, sizeof(*path_of));
	RBP_CLEANUP(rbp_free) bool *shown = find_shown(profile, folder->type);
	RBP_CLEANUP(rbp_free) struct rbp_namesake *codes = rbp_namesakes_of(profile, shown);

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

static char *line_of(const struct rbp_table *paths, const struct rbp_pool *names, const struct path *leaf)
{
	const struct path *root = rbp_table_at(paths, 0);
	size_t length = 0;

	for (const struct path *path = leaf; path != root; path = root + path->key.parent)
		length += rbp_pool_at(names, path->key.name)->size + 1;
	char *line = rbp_alloc(length + 24, 1);
	sprintf(line + length, "%" PRId64, (int64_t)leaf->value);
	for (const struct path *path = leaf; path != root; path = root + path->key.parent) {
		const struct rbp_pool_item *name = rbp_pool_at(names, path->key.name);

		line[--length] = path == leaf ? ' ' : ';';
		length -= name->size;
		memcpy(line + length, name->bytes, name->size);
	}
	return line;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void write_mark(const struct folder *folder, FILE *out)
{
	const struct rbp_value_type *type = &folder->profile->types[folder->type];
	RBP_CLEANUP(rbp_free) char *name = safe_text(rbp_profile_text(folder->profile, type->name));
	RBP_CLEANUP(rbp_free) char *unit = safe_text(rbp_profile_text(folder->profile, type->unit));

	if (folder->needs_mark || strcmp(name, "samples") != 0 || strcmp(unit, "count") != 0)
		fprintf(out, RBP_FOLDED_MARK "%s" RBP_FOLDED_UNIT "%s 0\n", name, unit);
}

/* Returns how many lines it wrote. */
static size_t write_stacks(struct folder *folder, FILE *out)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table paths = RBP_TABLE(struct path, key);
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool names = { 0 };
	size_t count = 0;

	fold(folder, &paths, &names);
	RBP_CLEANUP(rbp_free) char **lines = rbp_alloc(paths.count, sizeof(*lines));
	RBP_TABLE_EACH(struct path, path, &paths)
		if (path->value)
			lines[count++] = line_of(&paths, &names, path);
	qsort(lines, count, sizeof(*lines), compare_lines);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "%s\n", lines[i]);
		free(lines[i]);
	}
	return count;
}

void rbp_folded_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	write_stacks(&(struct folder){ .profile = profile, .type = type }, out);
}

void rbp_folded_write_marked(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	struct folder folder = { .profile = profile, .type = type };

	if (write_stacks(&folder, out))
		write_mark(&folder, out);
}
