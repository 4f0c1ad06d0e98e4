#include "analysis/place.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/wording.h"
#include "base/text.h"

#define PLACE_WIDTH 60
#define EVAL_PREFIX "(eval at "

static const struct rbp_function *function_of(const struct rbp_profile *profile, uint32_t location)
{
	return rbp_profile_function_at(profile, rbp_profile_location_at(profile, location)->function);
}

struct rbp_place rbp_place_of(const struct rbp_profile *profile, uint32_t location)
{
	return (struct rbp_place){
		.name = rbp_profile_text(profile, function_of(profile, location)->name),
		.file = rbp_profile_text(profile, function_of(profile, location)->file),
		.line = rbp_profile_location_at(profile, location)->line,
	};
}

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/*
 * `tail` is an end of `path`. Ruby calls some files <internal:/a/path.rb>, and some (eval at /a/path.rb:6). Where the
 * start is cut off, the first loses its closing bracket too, and the second keeps its opening words.
 */
static char *tail_text(const char *path, const char *tail, int64_t line)
{
	bool is_cut = tail > path;
	bool has_stray_bracket = is_cut && *path == '<' && rbp_ends_with(tail, ">");
	const char *prefix = is_cut && rbp_starts_with(path, EVAL_PREFIX) ? EVAL_PREFIX : "";
	char *text = rbp_format("%s%.*s", prefix, (int)strlen(tail) - has_stray_bracket, tail);

	if (line)
		rbp_sentence_add(&text, ":%" PRId64, line);
	return text;
}

char *rbp_shortest_place_text(const char *path, int64_t line)
{
	RBP_CLEANUP(rbp_free) char *text = tail_text(path, file_name(path), line);

	return rbp_text_printable(text);
}

/* A Rails application has many an index.html.erb and base.rb, so a path under app/ or lib/ keeps its folders. */
char *rbp_place_text(const char *path, int64_t line, size_t width)
{
	const char *tail = file_name(path);

	for (const char *at = strchr(path, '/'); at; at = strchr(at + 1, '/')) {
		bool is_source_folder = at > path && (rbp_starts_with(at, "/app/") || rbp_starts_with(at, "/lib/"));

		if (is_source_folder && rbp_text_width(at + strlen("/app/")) + strlen(":1000") <= width)
			tail = at + strlen("/app/");
	}
	RBP_CLEANUP(rbp_free) char *text = tail_text(path, tail, line);

	return rbp_text_fit(text, width);
}

char *rbp_location_text(const struct rbp_profile *profile, uint32_t location)
{
	struct rbp_place place = rbp_place_of(profile, location);
	/* A leaf in JIT code has no line, so the method's first one has to do. */
	int32_t line = place.line ?: function_of(profile, location)->start_line;
	RBP_CLEANUP(rbp_free) char *file = rbp_place_text(place.file, line, PLACE_WIDTH);
	char *text = rbp_name_text(place.name);

	if (*file)
		rbp_sentence_add(&text, " (%s)", file);
	return text;
}
