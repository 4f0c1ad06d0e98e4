/*
 * The functions of both sides are sorted by name, and each name is matched in two steps. First its functions are given
 * file numbers, so that the same file has one number on both sides though its path may differ: paths are paired by the
 * longest end that they share. Then the functions with one file number, such as the blocks of a method, are paired by
 * their order in the file, or by their lines where one side has fewer. If that fails too, they all count as one.
 */
#include "analysis/matching.h"

#include <string.h>

#include "profile/name_clashes.h"
#include "profile/names.h"

#define MAX_PATH_PARTS 12

struct code {
	const char *name, *file;
	int32_t line;
	uint32_t side, function;
	uint32_t file_number; /* 0 until it has one, and where the name is enough */
};

typedef RBP_VEC(struct code) code_list;

/* Some of the codes, which are next to each other. */
struct run {
	struct code *items;
	size_t count;
};

struct matcher {
	struct rbp_matching matching;
	const struct rbp_profile *const *profiles;
	struct rbp_table starts;
	uint32_t file_numbers;
};

/* Where the last method of this name starts in this file. */
struct start {
	struct start_key {
		uint32_t side, name, file;
	} key;
	int32_t line;
};

/* Such a name says what the code is. Any other says only what sort of code it is. */
static bool has_class(const char *name)
{
	return *rbp_name_without_block(name) != '<' && strpbrk(name, "#.");
}

static bool is_top_level(const char *name)
{
	return strcmp(rbp_name_without_block(name), "<top (required)>") == 0;
}

/* Gives one file number to those that have none and whose paths end alike, if they are on both sides. */
static void number_by_tail(struct matcher *matcher, struct run named, size_t parts, bool one_side_will_do)
{
	struct tail {
		uint32_t sides; /* a bit for each */
		uint32_t file_number;
	};
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool texts = { 0 };
	RBP_CLEANUP(rbp_free) struct tail *tails = rbp_alloc(named.count, sizeof(*tails));
	RBP_CLEANUP(rbp_free) uint32_t *ids = rbp_alloc(named.count, sizeof(*ids));

	for (size_t i = 0; i < named.count; i++) {
		const char *tail = rbp_path_tail(named.items[i].file, parts);

		ids[i] = rbp_pool_add(&texts, tail, strlen(tail));
		if (!named.items[i].file_number)
			tails[ids[i]].sides |= 1U << named.items[i].side;
	}
	for (size_t i = 0; i < named.count; i++) {
		struct tail *tail = &tails[ids[i]];
		bool is_on_both_sides = tail->sides == (1 << RBP_SIDES) - 1;

		if (named.items[i].file_number || !(is_on_both_sides || one_side_will_do))
			continue;
		if (!tail->file_number)
			tail->file_number = ++matcher->file_numbers;
		named.items[i].file_number = tail->file_number;
	}
}

static bool same_file(const struct code *a, const struct code *b)
{
	return a->side == b->side && a->file == b->file;
}

static void number_files(struct matcher *matcher, struct run named)
{
	size_t files[RBP_SIDES] = { 0 };

	for (size_t i = 0; i < named.count; i++)
		files[named.items[i].side] += !i || !same_file(&named.items[i - 1], &named.items[i]);
	/* A file may have been renamed, but a file's top level is that file's alone. */
	if (files[RBP_BEFORE] <= 1 && files[RBP_AFTER] <= 1 && !is_top_level(named.items->name))
		return;
	/* One profile may have a method of several releases. */
	if (has_class(named.items->name)) {
		number_by_tail(matcher, named, 1, true);
		return;
	}
	number_by_tail(matcher, named, SIZE_MAX, false);
	for (size_t parts = MAX_PATH_PARTS; parts; parts--)
		number_by_tail(matcher, named, parts, false);
	number_by_tail(matcher, named, SIZE_MAX, true);
}

static int compare_codes(const void *left, const void *right)
{
	const struct code *a = left, *b = right;
	int order = strcmp(a->name, b->name) ?: (a->file_number > b->file_number) - (a->file_number < b->file_number);

	order = order ?: (int)a->side - (int)b->side;
	return order ?: strcmp(a->file, b->file) ?: (a->line > b->line) - (a->line < b->line);
}

static bool same_name(const struct code *a, const struct code *b)
{
	return strcmp(a->name, b->name) == 0;
}

static bool same_file_number(const struct code *a, const struct code *b)
{
	return a->file_number == b->file_number;
}

/* Takes the next run of alike codes from the front of `rest`. */
static struct run take_run(struct run *rest, bool (*alike)(const struct code *, const struct code *))
{
	struct run run = { .items = rest->items };

	while (run.count < rest->count && alike(run.items, &run.items[run.count]))
		run.count++;
	rest->items += run.count;
	rest->count -= run.count;
	return run;
}

/* Of the method that a block is written in; NULL for other code. Blocks move as far as their method does. */
static const struct start *owners_start(const struct matcher *matcher, const struct code *code)
{
	const struct rbp_profile *profile = matcher->profiles[code->side];
	struct start_key key = {
		.side = code->side,
		.name = rbp_profile_find_string(profile, rbp_name_without_block(code->name)),
		.file = rbp_profile_function_at(profile, code->function)->file,
	};

	return rbp_name_without_block(code->name) == code->name ? NULL : rbp_table_find(&matcher->starts, &key);
}

static uint32_t *match_of(const struct matcher *matcher, const struct code *code)
{
	return &matcher->matching.of[code->side][code->function];
}

/* Whether each of `some`, moved by so many lines, starts where one of `all` does. */
static bool align_by_line(const struct matcher *matcher, struct run some, struct run all, int64_t shift)
{
	size_t at = 0;

	for (size_t i = 0; i < some.count; i++) {
		while (at < all.count && all.items[at].line < some.items[i].line + shift)
			at++;
		if (at == all.count || all.items[at].line != some.items[i].line + shift)
			return false;
		*match_of(matcher, &some.items[i]) = *match_of(matcher, &all.items[at]);
	}
	return true;
}

/* Matches one file's codes with those of a file that has at least as many. */
static bool align(const struct matcher *matcher, struct run some, struct run all)
{
	const struct start *from = owners_start(matcher, some.items), *to = owners_start(matcher, all.items);

	if (some.count < all.count)
		return align_by_line(matcher, some, all, from && to ? (int64_t)to->line - from->line : 0);
	for (size_t i = 0; i < some.count; i++)
		*match_of(matcher, &some.items[i]) = *match_of(matcher, &all.items[i]);
	return true;
}

/* For when nothing says which is which. */
static void match_as_one(struct matcher *matcher, struct run run)
{
	for (size_t i = 0; i < run.count; i++)
		*match_of(matcher, &run.items[i]) = matcher->matching.count;
	matcher->matching.count++;
}

static void match_in_file(struct matcher *matcher, struct run numbered)
{
	struct run fullest = { .items = numbered.items };
	bool aligned = true;

	for (struct run rest = numbered; rest.count;) {
		struct run file = take_run(&rest, same_file);

		fullest = file.count > fullest.count ? file : fullest;
	}
	for (size_t i = 0; i < fullest.count; i++)
		*match_of(matcher, &fullest.items[i]) = matcher->matching.count++;
	for (struct run rest = numbered; rest.count && aligned;)
		aligned = align(matcher, take_run(&rest, same_file), fullest);
	if (!aligned)
		match_as_one(matcher, numbered);
}

/* Folded stacks may have only the name, which on that side then stands for all the code that has it. */
static bool lacks_places(struct run named)
{
	size_t counts[RBP_SIDES] = { 0 }, bare[RBP_SIDES] = { 0 };

	for (const struct code *code = named.items; code < named.items + named.count; code++) {
		counts[code->side]++;
		bare[code->side] += !*code->file && !code->line;
	}
	return (counts[RBP_BEFORE] == 1 && bare[RBP_BEFORE]) || (counts[RBP_AFTER] == 1 && bare[RBP_AFTER]);
}

static void list_codes(struct matcher *matcher, uint32_t side, code_list *codes)
{
	const struct rbp_profile *profile = matcher->profiles[side];

	matcher->matching.of[side] = rbp_alloc(profile->functions.count, sizeof(uint32_t));
	for (uint32_t id = 1; id < profile->functions.count; id++) {
		const struct rbp_function *function = rbp_profile_function_at(profile, id);
		struct start_key key = { .side = side, .name = function->name, .file = function->file };
		struct start *start = rbp_table_get(&matcher->starts, &key, NULL);
		struct code code = {
			.name = rbp_profile_text(profile, function->name),
			.file = rbp_profile_text(profile, function->file),
			.line = function->start_line,
			.side = side,
			.function = id,
		};

		start->line = RBP_MAX(start->line, function->start_line);
		RBP_VEC_PUSH(codes, code);
	}
}

struct rbp_matching rbp_matching_find(const struct rbp_profile *const profiles[RBP_SIDES])
{
	/* Function 0, which is no code, has 0. */
	struct matcher matcher = { .matching.count = 1, .profiles = profiles, .starts = RBP_TABLE(struct start, key) };
	code_list codes = { 0 };

	for (uint32_t side = 0; side < RBP_SIDES; side++)
		list_codes(&matcher, side, &codes);
	if (codes.count)
		qsort(codes.items, codes.count, sizeof(*codes.items), compare_codes);
	for (struct run all = { .items = codes.items, .count = codes.count }; all.count;) {
		struct run named = take_run(&all, same_name);

		if (lacks_places(named)) {
			match_as_one(&matcher, named);
			continue;
		}
		number_files(&matcher, named);
		qsort(named.items, named.count, sizeof(*named.items), compare_codes);
		while (named.count)
			match_in_file(&matcher, take_run(&named, same_file_number));
	}
	RBP_VEC_FREE(&codes);
	rbp_table_clear(&matcher.starts);
	return matcher.matching;
}

void rbp_matching_clear(struct rbp_matching *matching)
{
	for (int side = 0; side < RBP_SIDES; side++)
		rbp_free(&matching->of[side]);
}
