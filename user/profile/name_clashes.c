#include "profile/name_clashes.h"

#include <inttypes.h>
#include <string.h>

const char *rbp_path_tail(const char *path, size_t parts)
{
	const char *at = path + strlen(path);

	for (; at > path; at--)
		if (at[-1] == '/' && !--parts)
			break;
	return at;
}

/* How many bytes the two have in common at their ends. */
static size_t common_end(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b), common = 0;

	while (common < RBP_MIN(a_length, b_length) && a[a_length - 1 - common] == b[b_length - 1 - common])
		common++;
	return common;
}

/* By name, then by path read backwards, so that the paths most alike are neighbours. */
static int compare(const void *left, const void *right)
{
	const struct rbp_code_name *a = *(struct rbp_code_name *const *)left,
				   *b = *(struct rbp_code_name *const *)right;
	int order = strcmp(a->name, b->name);

	if (order)
		return order;
	size_t common = common_end(a->file, b->file), a_rest = strlen(a->file) - common,
	       b_rest = strlen(b->file) - common;

	return (a_rest ? (unsigned char)a->file[a_rest - 1] : 0) - (b_rest ? (unsigned char)b->file[b_rest - 1] : 0);
}

static size_t shared_with(const struct rbp_code_name *item, const struct rbp_code_name *other, bool *clashes)
{
	if (strcmp(item->name, other->name) != 0)
		return 0;
	*clashes = true;
	return common_end(item->file, other->file);
}

/* The shortest run of whole names that, with the slash before it, is longer than the bytes that it shares. */
static size_t tail_start(const char *file, size_t shared)
{
	size_t start = strlen(file) - shared;

	while (start && file[start - 1] != '/')
		start--;
	return start;
}

void rbp_name_clashes_resolve(struct rbp_code_name *items, size_t count)
{
	RBP_CLEANUP(rbp_free) struct rbp_code_name **sorted = rbp_alloc(count, sizeof(*sorted));
	size_t named = 0;

	for (size_t i = 0; i < count; i++)
		if (items[i].name)
			sorted[named++] = &items[i];
	qsort(sorted, named, sizeof(*sorted), compare);
	for (size_t first = 0, end; first < named; first = end) {
		for (end = first + 1; end < named && !compare(&sorted[first], &sorted[end]);)
			end++;
		bool clashes = end - first > 1;
		size_t before = first ? shared_with(sorted[first], sorted[first - 1], &clashes) : 0;
		size_t after = end < named ? shared_with(sorted[first], sorted[end], &clashes) : 0;
		size_t start = tail_start(sorted[first]->file, RBP_MAX(before, after));

		for (size_t i = first; clashes && i < end; i++) {
			sorted[i]->tail = sorted[i]->file + start;
			sorted[i]->needs_line = end - first > 1;
		}
	}
}

struct rbp_code_name *rbp_code_names_of(const struct rbp_profile *profile, const bool *shown)
{
	struct rbp_code_name *items = rbp_alloc(profile->functions.count, sizeof(*items));

	for (uint32_t id = 1; id < profile->functions.count; id++) {
		const struct rbp_function *function = rbp_profile_function_at(profile, id);

		if (!shown || shown[id])
			items[id] = (struct rbp_code_name){ .name = rbp_profile_text(profile, function->name),
							    .file = rbp_profile_text(profile, function->file),
							    .line = function->start_line };
	}
	rbp_name_clashes_resolve(items, profile->functions.count);
	return items;
}

/* Ruby calls some files <internal:/a/path.rb>, and some (eval at /a/path.rb:6). */
char *rbp_code_name_place(const struct rbp_code_name *item, int64_t line)
{
	const char *lead = item->tail == item->file		       ? ""
			   : rbp_starts_with(item->file, "(eval at ")  ? "(eval at "
			   : rbp_starts_with(item->file, "<internal:") ? "<internal:"
								       : "";

	return line ? rbp_format("%s%s:%" PRId64, lead, item->tail, line) : rbp_format("%s%s", lead, item->tail);
}
