#include "ui/diff_text.h"

#include <math.h>
#include <string.h>

#include "analysis/methods.h"
#include "analysis/notes.h"
#include "ui/method_row.h"

#define ROWS 10
#define LEAST_PERCENT 0.5
#define WIDE 60 /* below this there is no room for the figures before and after */

struct page {
	const struct rbp_sheet *sheet;
	const struct rbp_diff *diff;
	const char *type, *unit;
	bool all;
};

static struct rbp_figure amount(const struct page *page, double value)
{
	return value == 0 ? (struct rbp_figure){ "0" } : rbp_amount_text(page->unit, value);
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
static void write_chance(const struct page *page)
{
	int64_t ticks[RBP_SIDES];

	for (int i = 0; i < RBP_SIDES; i++) {
		const struct rbp_profile *profile = page->diff->sides[i].profile;
		int type = rbp_profile_find_type(profile, "samples");

		ticks[i] = type < 0 || strcmp(page->type, "cpu") != 0 ? 0 : rbp_profile_sum(profile, type, NULL, NULL);
		if (ticks[i] <= 0)
			return;
	}
	rbp_sheet_wrap(page->sheet, 0,
		       "With %s and %s samples, a method's change of up to %.1f%% of the whole may be chance.",
		       rbp_count_text(ticks[RBP_BEFORE]).text, rbp_count_text(ticks[RBP_AFTER]).text,
		       100 * sqrt(1 / (double)ticks[RBP_BEFORE] + 1 / (double)ticks[RBP_AFTER]));
}

static void write_heading(const struct page *page)
{
	const struct rbp_diff *diff = page->diff;
	double whole[RBP_SIDES] = { diff->sides[RBP_BEFORE].total, diff->sides[RBP_AFTER].total };

	for (int i = 0; i < RBP_SIDES; i++) {
		int64_t duration_ns = diff->sides[i].profile->duration_ns;

		rbp_sheet_styled(page->sheet, RBP_BOLD, "%-7s", i == RBP_BEFORE ? "Before" : "After");
		rbp_sheet_wrap(page->sheet, strlen("Before "), "%s, %s", diff->sides[i].name,
			       duration_ns > 0 ? rbp_duration_text(duration_ns).text : "of unknown duration");
	}
	fputc('\n', page->sheet->out);
	rbp_sheet_wrap(page->sheet, 0, "%s %s: %s -> %s (%s)", page->type, diff->per_second ? "per second" : "in all",
		       amount(page, whole[RBP_BEFORE]).text, amount(page, whole[RBP_AFTER]).text,
		       percent_text(rbp_diff_percent(diff, whole)).text);
	write_chance(page);
}

static void write_row(const struct page *page, const struct rbp_change *change, const double values[RBP_SIDES])
{
	const struct rbp_sheet *sheet = page->sheet;
	size_t used = strlen("+100.0%  ");

	rbp_sheet_styled(sheet, values[RBP_AFTER] > values[RBP_BEFORE] ? RBP_RED : RBP_GREEN, "%8s",
			 percent_text(rbp_diff_percent(page->diff, values)).text);
	if (sheet->width >= WIDE)
		used += fprintf(sheet->out, " %10s %10s", amount(page, values[RBP_BEFORE]).text,
				amount(page, values[RBP_AFTER]).text);
	fputs("  ", sheet->out);
	rbp_method_row_end(sheet, RBP_MIN(used + 1, sheet->width - 10), &change->code);
}

/* A change of this much or less is not listed. */
static double least_change(const struct page *page)
{
	double whole = RBP_MAX(page->diff->sides[RBP_BEFORE].total, page->diff->sides[RBP_AFTER].total);

	return LEAST_PERCENT / 100 * RBP_MAX(whole, 0) * (page->all ? 1e-6 : 1);
}

static void write_columns(const struct page *page, const char *how, const char *what)
{
	rbp_sheet_styled(page->sheet, RBP_BOLD, "\n%8s%s  %s %s", "of whole",
			 page->sheet->width >= WIDE ? "     before      after" : "", how, what);
	fputc('\n', page->sheet->out);
}

/* Those that grew if `sign` is 1, or shrank if it is -1. Returns how many it listed. */
static size_t write_table(const struct page *page, const rbp_changes *changes, int sign, const char *what)
{
	bool time = rbp_ends_with(page->unit, "seconds") || strcmp(page->type, "samples") == 0;
	size_t rows = 0;

	for (; rows < changes->count && (page->all || rows < ROWS); rows++) {
		const struct rbp_change *change = &changes->items[sign > 0 ? rows : changes->count - 1 - rows];
		double growth = sign * (change->self[RBP_AFTER] - change->self[RBP_BEFORE]);

		if (growth <= least_change(page))
			break;
		if (!rows)
			write_columns(page, sign > 0 ? (time ? "slower" : "growing") : (time ? "faster" : "shrinking"),
				      what);
		write_row(page, change, change->self);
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
static size_t write_callers(const struct page *page)
{
	RBP_CLEANUP(rbp_free)
	const struct rbp_change **callers = rbp_alloc(page->diff->methods.count, sizeof(*callers));
	size_t count = 0;

	RBP_VEC_EACH(change, &page->diff->methods)
		if (fabs(change->self[RBP_AFTER] - change->self[RBP_BEFORE]) <= least_change(page) &&
		    fabs(growth_in_total(change)) > least_change(page))
			callers[count++] = change;
	qsort(callers, count, sizeof(*callers), compare_totals);
	if (count)
		write_columns(page, "other", "methods (total)");
	for (size_t i = 0; i < count; i++)
		write_row(page, callers[i], callers[i]->total);
	return count;
}

static void write_notes(const struct page *page)
{
	size_t written = 0;

	for (int side = 0; side < RBP_SIDES; side++) {
		RBP_CLEANUP(rbp_notes_free) rbp_notes notes = rbp_notes_of(page->diff->sides[side].profile);

		RBP_VEC_EACH(note, &notes) {
			fputs(written++ ? "" : "\n", page->sheet->out);
			rbp_sheet_styled(page->sheet, RBP_BOLD, "%-7s", side == RBP_BEFORE ? "Before" : "After");
			rbp_sheet_wrap(page->sheet, strlen("Before "), "%s", note->text);
		}
	}
}

void rbp_diff_write(const struct rbp_sheet *sheet, const struct rbp_diff *diff, bool all)
{
	const struct rbp_diff_side *side = &diff->sides[RBP_BEFORE];
	struct page page = { sheet, diff, rbp_profile_text(side->profile, side->profile->types[side->type].name),
			     rbp_profile_text(side->profile, side->profile->types[side->type].unit), all };
	size_t rows = 0;

	write_heading(&page);
	write_table(&page, &diff->endpoints, 1, "endpoints");
	write_table(&page, &diff->endpoints, -1, "endpoints");
	rows += write_table(&page, &diff->methods, 1, "methods (self)");
	rows += write_table(&page, &diff->methods, -1, "methods (self)");
	rows += all ? write_callers(&page) : 0;
	if (!rows) {
		fputc('\n', sheet->out);
		if (side->total == 0 && diff->sides[RBP_AFTER].total == 0)
			rbp_sheet_wrap(sheet, 0, "Neither profile has any %s.", page.type);
		else
			rbp_sheet_wrap(sheet, 0, "No method changed%s.", all ? "" : " by more than 0.5% of the whole");
	}
	write_notes(&page);
}
