#include "ui/diff_text.h"

#include <math.h>
#include <string.h>

#include "analysis/methods.h"
#include "analysis/notes.h"
#include "ui/amount.h"
#include "ui/method_row.h"

#define ROWS 10
#define LEAST_PERCENT 0.5
#define WIDE 60 /* below this there is no room for the figures before and after */

struct writer {
	const struct rbp_sheet *sheet;
	const struct rbp_diff *diff;
	const char *type, *unit;
	enum rbp_type_id type_id;
	bool all;
};

static struct rbp_figure amount(const struct writer *writer, double value)
{
	return value == 0 ? (struct rbp_figure){ "0" } : rbp_amount_text(writer->unit, value);
}

static struct rbp_figure percent_text(double percent)
{
	struct rbp_figure figure = { "new" };

	if (fabs(percent) < 1e15)
		snprintf(figure.text, sizeof(figure.text), "%+.*f%%", fabs(percent) < 1000, percent);
	else if (!isinf(percent))
		snprintf(figure.text, sizeof(figure.text), "%+.1e%%", percent);
	return figure;
}

/* Two standard errors of the difference between two shares near one half, the worst case. */
static void write_chance(const struct writer *writer)
{
	int64_t ticks[RBP_SIDES];

	for (int i = 0; i < RBP_SIDES; i++) {
		const struct rbp_profile *profile = writer->diff->sides[i].profile;
		int type = rbp_type_index(profile, RBP_TYPE_SAMPLES);

		ticks[i] = type < 0 || writer->type_id != RBP_TYPE_CPU ? 0 : rbp_profile_sum(profile, type, NULL, NULL);
		if (ticks[i] <= 0)
			return;
	}
	rbp_sheet_wrap(writer->sheet, 0,
		       "With %s and %s samples, a method's change of up to %.1f%% of the whole may be chance.",
		       rbp_count_text(ticks[RBP_BEFORE]).text, rbp_count_text(ticks[RBP_AFTER]).text,
		       100 * sqrt(1 / (double)ticks[RBP_BEFORE] + 1 / (double)ticks[RBP_AFTER]));
}

/* Begins a line with the side's name, and ends it with the text. */
static void write_for_side(const struct writer *writer, int side, const char *text)
{
	rbp_sheet_styled(writer->sheet, RBP_BOLD, "%-7s", side == RBP_BEFORE ? "Before" : "After");
	rbp_sheet_wrap(writer->sheet, strlen("Before "), "%s", text);
}

static void write_heading(const struct writer *writer)
{
	const struct rbp_diff *diff = writer->diff;
	double whole[RBP_SIDES] = { diff->sides[RBP_BEFORE].total, diff->sides[RBP_AFTER].total };

	for (int i = 0; i < RBP_SIDES; i++) {
		int64_t duration_ns = diff->sides[i].profile->duration_ns;
		RBP_CLEANUP(rbp_free)
		char *text = rbp_format("%s, %s", diff->sides[i].name,
					duration_ns > 0 ? rbp_duration_text(duration_ns).text : "of unknown duration");

		write_for_side(writer, i, text);
	}
	fputc('\n', writer->sheet->out);
	rbp_sheet_wrap(writer->sheet, 0, "%s %s: %s -> %s (%s)", writer->type,
		       diff->per_second ? "per second" : "in all", amount(writer, whole[RBP_BEFORE]).text,
		       amount(writer, whole[RBP_AFTER]).text, percent_text(rbp_diff_percent(diff, whole)).text);
	write_chance(writer);
}

static void write_row(const struct writer *writer, const struct rbp_change *change, const double values[RBP_SIDES])
{
	const struct rbp_sheet *sheet = writer->sheet;
	size_t used = strlen("+100.0%  ");

	rbp_sheet_styled(sheet, values[RBP_AFTER] > values[RBP_BEFORE] ? RBP_RED : RBP_GREEN, "%8s",
			 percent_text(rbp_diff_percent(writer->diff, values)).text);
	if (sheet->width >= WIDE)
		used += fprintf(sheet->out, " %10s %10s", amount(writer, values[RBP_BEFORE]).text,
				amount(writer, values[RBP_AFTER]).text);
	fputs("  ", sheet->out);
	rbp_method_row_end(sheet, RBP_MIN(used + 1, sheet->width - 10), &change->code);
}

/* A change of this much or less is not listed. */
static double least_change(const struct writer *writer)
{
	double whole = RBP_MAX(writer->diff->sides[RBP_BEFORE].total, writer->diff->sides[RBP_AFTER].total);

	return LEAST_PERCENT / 100 * RBP_MAX(whole, 0) * (writer->all ? 1e-6 : 1);
}

static void write_columns(const struct writer *writer, const char *how, const char *what)
{
	rbp_sheet_styled(writer->sheet, RBP_BOLD, "\n%8s%s  %s %s", "of whole",
			 writer->sheet->width >= WIDE ? "     before      after" : "", how, what);
	fputc('\n', writer->sheet->out);
}

enum direction {
	SHRANK = -1,
	GREW = 1,
};

static const char *adjective(const struct writer *writer, enum direction direction)
{
	bool is_time = rbp_ends_with(writer->unit, "seconds") || writer->type_id == RBP_TYPE_SAMPLES;

	if (direction == GREW)
		return is_time ? "slower" : "growing";
	return is_time ? "faster" : "shrinking";
}

/* Returns how many it listed. */
static size_t write_table(const struct writer *writer, const rbp_changes *changes, enum direction direction,
			  const char *what)
{
	size_t rows = 0;

	for (; rows < changes->count && (writer->all || rows < ROWS); rows++) {
		const struct rbp_change *change = &changes->items[direction == GREW ? rows : changes->count - 1 - rows];
		double growth = direction * (change->self[RBP_AFTER] - change->self[RBP_BEFORE]);

		if (growth <= least_change(writer))
			break;
		if (!rows)
			write_columns(writer, adjective(writer, direction), what);
		write_row(writer, change, change->self);
	}
	return rows;
}

static double growth_in_total(const struct rbp_change *change)
{
	return change->total[RBP_AFTER] - change->total[RBP_BEFORE];
}

static int compare_totals(const void *left, const void *right)
{
	const struct rbp_change *a = *(const struct rbp_change *const *)left,
				*b = *(const struct rbp_change *const *)right;

	return (growth_in_total(a) < growth_in_total(b)) - (growth_in_total(a) > growth_in_total(b))
		       ?: (a > b) - (a < b);
}

/* The methods that changed only in what they call. Returns how many it listed. */
static size_t write_callers(const struct writer *writer)
{
	RBP_CLEANUP(rbp_free)
	const struct rbp_change **callers = rbp_alloc(writer->diff->methods.count, sizeof(*callers));
	size_t count = 0;

	RBP_VEC_EACH(change, &writer->diff->methods)
		if (fabs(change->self[RBP_AFTER] - change->self[RBP_BEFORE]) <= least_change(writer) &&
		    fabs(growth_in_total(change)) > least_change(writer))
			callers[count++] = change;
	qsort(callers, count, sizeof(*callers), compare_totals);
	if (count)
		write_columns(writer, "other", "methods (total)");
	for (size_t i = 0; i < count; i++)
		write_row(writer, callers[i], callers[i]->total);
	return count;
}

static void write_notes(const struct writer *writer)
{
	size_t written = 0;

	for (int side = 0; side < RBP_SIDES; side++) {
		RBP_CLEANUP(rbp_notes_free) rbp_notes notes = rbp_notes_of(writer->diff->sides[side].profile);

		RBP_VEC_EACH(note, &notes) {
			fputs(written++ ? "" : "\n", writer->sheet->out);
			write_for_side(writer, side, note->text);
		}
	}
}

void rbp_diff_write(const struct rbp_sheet *sheet, const struct rbp_diff *diff, bool all)
{
	const struct rbp_diff_side *side = &diff->sides[RBP_BEFORE];
	struct writer writer = {
		.sheet = sheet,
		.diff = diff,
		.type = rbp_profile_text(side->profile, side->profile->types[side->type].name),
		.unit = rbp_profile_text(side->profile, side->profile->types[side->type].unit),
		.all = all,
	};
	size_t rows = 0;

	writer.type_id = rbp_sample_type_named(writer.type);
	write_heading(&writer);
	write_table(&writer, &diff->endpoints, GREW, "endpoints");
	write_table(&writer, &diff->endpoints, SHRANK, "endpoints");
	rows += write_table(&writer, &diff->methods, GREW, "methods (self)");
	rows += write_table(&writer, &diff->methods, SHRANK, "methods (self)");
	rows += all ? write_callers(&writer) : 0;
	if (!rows) {
		fputc('\n', sheet->out);
		if (side->total == 0 && diff->sides[RBP_AFTER].total == 0)
			rbp_sheet_wrap(sheet, 0, "Neither profile has any %s.", writer.type);
		else
			rbp_sheet_wrap(sheet, 0, "No method changed%s.", all ? "" : " by more than 0.5% of the whole");
	}
	write_notes(&writer);
}
