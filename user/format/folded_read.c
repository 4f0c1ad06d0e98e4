/* A first pass over the lines learns what sort of file it is, and a second reads the stacks. */
#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "format/comments.h"
#include "format/folded.h"
#include "format/folded_line.h"
#include "format/input_limits.h"
#include "profile/names.h"
#include "profile/types.h"

#define QUOTED_BYTES 40
#define MAX_SCALE 1000000000
/* Past this share of the lines, a number before the count is another count rather than the end of a name. */
#define TWO_COUNTS_SHARE 0.9
#define PASS_A_PROFILE "pass a pprof file, or folded stacks with lines such as `main;work 42`"

/* The arguments of "%.*s". */
#define PRINTED(piece) (int)RBP_MIN((piece).end - (piece).start, 200), (piece).start

struct frame {
	uint32_t location; /* 0 until it is used */
	bool calls; /* it is not only a leaf */
};

struct reader {
	const struct rbp_bytes *text;
	const char *name;
	struct rbp_profile *profile;
	RBP_VEC(struct frame) by_name;

	size_t stacks, strays;
	struct rbp_folded_line trailer, first_stray; /* their numbers are 0 if there is none */
	long double total, stated_total; /* of the counts; as the trailers give it */
	int64_t scale; /* what a count of 1 becomes, so that fractions are whole numbers */
};

static void close_reader(struct reader *reader)
{
	rbp_profile_free(&reader->profile);
	RBP_VEC_FREE(&reader->by_name);
}

/* The end of the line, where the count should be. */
static struct rbp_substring quoted(const struct rbp_folded_line *line)
{
	return (struct rbp_substring){ line->text.end - RBP_MIN(line->text.end - line->text.start, QUOTED_BYTES),
				       line->text.end };
}

static int refuse(const struct reader *reader, const struct rbp_folded_line *line, const char *fault,
		  struct rbp_error *err)
{
	return rbp_fail(err, -EBADMSG, PASS_A_PROFILE, "%s is neither pprof nor folded stacks: line %zu %s: '%s%.*s'",
			reader->name, line->number, fault, quoted(line).start > line->text.start ? "..." : "",
			PRINTED(quoted(line)));
}

/* A long double has every 64-bit integer. */
static long double count_of(const struct rbp_folded_line *line)
{
	return strtold(line->count.start, NULL);
}

static bool is_whole(long double number)
{
	return fabsl(number - roundl(number)) <= 2 * LDBL_EPSILON * number;
}

static bool same_text(struct rbp_substring a, struct rbp_substring b)
{
	return a.end - a.start == b.end - b.start && memcmp(a.start, b.start, a.end - a.start) == 0;
}

/* The start of a trailer, up to its total. */
static struct rbp_substring type_in(const struct rbp_folded_line *trailer)
{
	struct rbp_substring text = trailer->stack;

	return (struct rbp_substring){ text.start, memmem(text.start, text.end - text.start, RBP_FOLDED_TOTAL,
							  strlen(RBP_FOLDED_TOTAL))
							   ?: text.end };
}

static int survey_line(struct reader *reader, const struct rbp_folded_line *line, struct rbp_error *err)
{
	if (line->kind == RBP_LINE_BAD_COUNT)
		return refuse(reader, line, "has a count that is not a plain number such as 1200 or 2.5", err);
	if (line->kind == RBP_LINE_STRAY && !reader->strays++)
		reader->first_stray = *line;
	if (line->kind == RBP_LINE_TRAILER && reader->trailer.number &&
	    !same_text(type_in(&reader->trailer), type_in(line)))
		return rbp_fail(err, -EBADMSG, "report on the files that it was joined from one at a time",
				"%s has stacks of two sample types: see lines %zu and %zu", reader->name,
				reader->trailer.number, line->number);
	if (line->kind == RBP_LINE_TRAILER)
		reader->trailer = *line;
	if (line->kind == RBP_LINE_TRAILER && type_in(line).end < line->stack.end)
		reader->stated_total += strtoull(type_in(line).end + strlen(RBP_FOLDED_TOTAL), NULL, 10);
	if (line->kind != RBP_LINE_STACK)
		return 0;
	long double count = count_of(line);

	reader->stacks++;
	reader->total += count;
	if (reader->total > INT64_MAX)
		return rbp_fail(err, -ERANGE, "divide the counts by 1,000",
				"%s has counts that are too large: by line %zu their sum is over the limit of 2^63",
				reader->name, line->number);
	while (reader->scale < MAX_SCALE && !is_whole(count * reader->scale))
		reader->scale *= 1000;
	return 0;
}

/* As many as there are stacks is too many if the first of them looks like a stack that has lost its count. */
static bool has_too_many_strays(const struct reader *reader)
{
	if (reader->strays != reader->stacks)
		return reader->strays > reader->stacks;
	return reader->strays && rbp_substring_has_frames(reader->first_stray.text);
}

static int survey(struct reader *reader, struct rbp_error *err)
{
	struct rbp_folded_line line = { 0 };
	int ret = 0;

	while (!ret && rbp_folded_next_line(reader->text, &line))
		ret = survey_line(reader, &line, err);
	if (ret)
		return ret;
	if (has_too_many_strays(reader))
		return refuse(reader, &reader->first_stray, "is not a stack, a space and a count", err);
	if (!reader->stacks)
		return rbp_fail(err, -ENODATA, PASS_A_PROFILE, "%s is empty: it has no stacks", reader->name);
	/* Billionths are rounded, and must still give shares to a thousandth. */
	if (reader->scale == MAX_SCALE && reader->total * MAX_SCALE < 1000.0L * reader->stacks)
		return rbp_fail(err, -ERANGE, "multiply the counts by 1,000,000", "%s has counts that are too small",
				reader->name);
	while (reader->scale > 1 && reader->total * reader->scale + reader->stacks > INT64_MAX)
		reader->scale /= 1000;
	return 0;
}

/* Only counts have smaller units. Fractions of anything else are rounded. */
static void add_type(struct reader *reader)
{
	RBP_CLEANUP(rbp_free)
	char *type = reader->trailer.number
			     ? rbp_format("%.*s", PRINTED(type_in(&reader->trailer)))
			     : rbp_format(RBP_FOLDED_TRAILER "%s", rbp_sample_type_name(RBP_TYPE_SAMPLES));
	char *unit = strstr(type, RBP_FOLDED_UNIT);
	const char *stated = unit ? unit + strlen(RBP_FOLDED_UNIT) : rbp_unit_names[RBP_UNIT_COUNT];

	if (unit)
		*unit = 0;
	reader->scale = strcmp(stated, rbp_unit_names[RBP_UNIT_COUNT]) == 0 ? reader->scale : 1;
	rbp_profile_add_type(reader->profile, type + RBP_MIN(strlen(RBP_FOLDED_TRAILER), strlen(type)),
			     reader->scale > 1 ? rbp_count_unit(reader->scale) : stated);
}

static bool is_about_parts(const struct rbp_stat *stat)
{
	return stat->row->topic == RBP_TOPIC_PARTS || stat->id == RBP_STAT_FORGOTTEN_PARTS;
}

static void read_parts(struct rbp_profile *profile, const struct rbp_folded_line *trailer)
{
	const char *start = type_in(trailer).end;
	RBP_CLEANUP(rbp_free) char *words = rbp_allocated(strndup(start, trailer->stack.end - start));

	for (char *rest, *word = strtok_r(words, " ", &rest);
	     word && profile->stats.list.count < RBP_INPUT_MAX_COMMENTS; word = strtok_r(NULL, " ", &rest)) {
		RBP_CLEANUP(rbp_free) char *comment = rbp_format("#%s", word);

		for (char *at = comment; (at = strchr(at, ','));)
			*at = ' ';
		rbp_comment_read(&profile->stats, comment);
		if (!is_about_parts(&profile->stats.list.items[profile->stats.list.count - 1]))
			profile->stats.list.count--;
	}
}

/* Takes "block in Shop#price (at shop.rb:3)" apart. */
static struct rbp_function function_of(struct reader *reader, uint32_t name)
{
	struct rbp_profile *profile = reader->profile;
	const char *text = rbp_profile_text(profile, name), *place = strstr(text, RBP_FOLDED_PLACE);

	if (!reader->trailer.number || !place || place == text || !rbp_ends_with(text, ")"))
		return (struct rbp_function){ .name = name };
	const char *file = place + strlen(RBP_FOLDED_PLACE), *end = text + strlen(text) - 1,
		   *colon = strrchr(file, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	bool has_line = digits && digits < 10 && colon + 1 + digits == end;

	return (struct rbp_function){ .name = rbp_profile_bytes(profile, text, place - text),
				      .file = rbp_profile_bytes(profile, file, (has_line ? colon : end) - file),
				      .start_line = has_line ? atoi(colon + 1) : 0 };
}

static struct frame *frame_of(struct reader *reader, struct rbp_substring text)
{
	uint32_t name = rbp_profile_bytes(reader->profile, text.start, text.end - text.start);

	while (reader->by_name.count <= name)
		RBP_VEC_PUSH(&reader->by_name, { 0 });
	struct frame *frame = &reader->by_name.items[name];

	if (!frame->location) {
		uint32_t function = rbp_profile_function(reader->profile, function_of(reader, name));

		frame->location = rbp_profile_location(reader->profile, (struct rbp_location){ .function = function });
	}
	return frame;
}

/* Gives what is wrong with the line, or NULL. */
static const char *read_stack(struct reader *reader, const struct rbp_folded_line *line)
{
	uint32_t stack = 0;
	size_t depth = 0;

	for (const char *start = line->stack.start, *stop; start < line->stack.end; start = stop + 1) {
		stop = memchr(start, ';', line->stack.end - start) ?: line->stack.end;
		if (stop == start)
			continue;
		if (++depth > RBP_INPUT_MAX_DEPTH)
			return "is deeper than the limit of 65,536 frames";
		struct frame *frame = frame_of(reader, (struct rbp_substring){ start, stop });

		frame->calls |= stop < line->stack.end;
		stack = rbp_profile_push(reader->profile, stack, frame->location);
	}
	if (!stack)
		stack = rbp_profile_push_name(reader->profile, 0, RBP_FRAME_UNKNOWN);
	if (reader->profile->stacks.count > RBP_INPUT_MAX_NODES)
		return "passes the limit of 30,000,000 distinct frames";
	rbp_value_add(rbp_profile_sample(reader->profile, stack, 0), llroundl(count_of(line) * reader->scale));
	return NULL;
}

/* By way of its comment, which rbp_fingerprint() makes part of the file's id. */
static void count_lines(struct rbp_profile *profile, enum rbp_stat_id id, size_t count)
{
	struct rbp_stat stat = rbp_stat_completed(&(struct rbp_stat){ .id = id, .number = count });
	RBP_CLEANUP(rbp_free) char *comment = rbp_comment_of(&stat);

	if (count)
		rbp_comment_read(&profile->stats, comment);
}

/* `a;b 30 90` may be a comparison's two counts, or 90 of `b 30`: surely the latter if `b 30` has callees elsewhere. */
static int check_for_two_counts(struct reader *reader, struct rbp_error *err)
{
	struct rbp_folded_line line = { 0 }, first = { 0 };
	size_t doubtful = 0;

	while (rbp_folded_next_line(reader->text, &line)) {
		if (line.kind != RBP_LINE_STACK || line.earlier_count.start == line.earlier_count.end)
			continue;
		const char *semicolon = memrchr(line.stack.start, ';', line.stack.end - line.stack.start);

		if (!frame_of(reader,
			      (struct rbp_substring){ semicolon ? semicolon + 1 : line.stack.start, line.stack.end })
			     ->calls &&
		    !doubtful++)
			first = line;
	}
	count_lines(reader->profile, RBP_STAT_NUMBERED_LINES, doubtful);
	if ((double)doubtful <= TWO_COUNTS_SHARE * (double)reader->stacks)
		return 0;
	return rbp_fail(err, -EBADMSG,
			"make a file of each, and compare them with `rbperf diff BEFORE AFTER`: sed -E 's/ +[^ ]+$//' "
			"keeps the first count, and sed -E 's/ +[^ ]+( +[^ ]+)$/\\1/' the second. If the first number "
			"is the end of a name, add the line '" RBP_FOLDED_TRAILER "samples 0'",
			"%s has two counts a line, as a comparison of two profiles does: line %zu has %.*s and %.*s",
			reader->name, first.number, PRINTED(first.earlier_count), PRINTED(first.count));
}

static void warn_of_strays(const struct reader *reader)
{
	const struct rbp_folded_line *line = &reader->first_stray;
	RBP_CLEANUP(rbp_free) char *more = rbp_format(" and %s more", rbp_count_text(reader->strays - 1).text);

	rbp_warn(NULL, "left out line %zu%s of %s, as it is not a stack and a count: '%.*s'", line->number,
		 reader->strays > 1 ? more : "", reader->name, PRINTED(line->text));
	count_lines(reader->profile, RBP_STAT_SKIPPED_LINES, reader->strays);
}

int rbp_folded_read(const struct rbp_bytes *text, const char *name, struct rbp_profile **out, struct rbp_error *err)
{
	RBP_CLEANUP(close_reader)
	struct reader reader = { .text = text, .name = name, .profile = rbp_profile_new(), .scale = 1 };
	struct rbp_folded_line line = { 0 };
	const char *fault;
	int ret = survey(&reader, err);

	if (ret)
		return ret;
	add_type(&reader);
	while (rbp_folded_next_line(text, &line)) {
		if (line.kind == RBP_LINE_STACK && (fault = read_stack(&reader, &line)))
			return refuse(&reader, &line, fault, err);
		/* A file that has gained or lost stacks is no longer what its trailers say. */
		if (line.kind == RBP_LINE_TRAILER && reader.stated_total == reader.total)
			read_parts(reader.profile, &line);
	}
	if (!reader.trailer.number && (ret = check_for_two_counts(&reader, err)))
		return ret;
	if (rbp_type_over(reader.profile, INT64_MAX) >= 0)
		return rbp_fail(err, -ERANGE, "divide the counts by 1,000", "%s has counts that are too large", name);
	if (reader.strays)
		warn_of_strays(&reader);
	*out = RBP_TAKE(reader.profile);
	return 0;
}
