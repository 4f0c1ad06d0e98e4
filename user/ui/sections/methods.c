/* The table of the hottest methods. */
#include <string.h>

#include "analysis/percent.h"
#include "analysis/sections/hot_methods.h"
#include "base/text.h"
#include "ui/amount.h"
#include "ui/method_row.h"
#include "ui/sections/sections.h"

#define ROWS_BESIDE_FINDINGS 5
#define LEAST_PERCENT 0.1
#define LEAST_AMOUNT_WIDTH 8
#define MOST_AMOUNT_WIDTH 17
/* Of a method's own value. */
#define MAIN_CALLER_PERCENT 50
#define SOLE_CALLER_PERCENT 95

/* One for each row. The caller frees them. */
static struct rbp_code_name *namesakes_of(const struct rbp_hot_methods *methods)
{
	struct rbp_code_name *codes = rbp_alloc(methods->rows.count, sizeof(*codes));

	for (size_t i = 0; i < methods->rows.count; i++)
		codes[i] = rbp_code_name_at(methods->rows.items[i].place);
	rbp_name_clashes_resolve(codes, methods->rows.count);
	return codes;
}

/* A C method has no line to go and look at, so it gets its main caller's. */
static void end_row(const struct rbp_sheet *sheet, size_t used, const struct rbp_hot_method *method,
		    const struct rbp_code_name *code)
{
	double percent = rbp_percent(method->self_under_caller, method->self);
	struct rbp_sheet_place caller = {
		.file = method->caller.file,
		.line = method->caller.line,
		.lead = percent < SOLE_CALLER_PERCENT ? "mostly from " : "from ",
	};

	if (code->line || percent <= MAIN_CALLER_PERCENT)
		rbp_method_row_end(sheet, used, code);
	else
		rbp_sheet_method(sheet, used, code->name, caller);
}

/* Findings need the room, unless the user has asked for these samples in particular. */
static size_t most_rows(const struct rbp_summary *summary, const struct rbp_room *room)
{
	bool is_overview = !summary->analysis.filter && rbp_summary_is_of_cpu(summary);

	return is_overview && summary->findings.count ? RBP_MIN(room->methods, ROWS_BESIDE_FINDINGS) : room->methods;
}

/* `report` gives the samples that count requests their endpoint as a frame. */
static const char *row_noun(const struct rbp_summary *summary)
{
	enum rbp_type_id type = rbp_sample_type_named(summary->type_name);

	return type >= RBP_TYPE_REQUESTS && type <= RBP_TYPE_KEPT_REQUESTS ? "endpoint" : "method";
}

void rbp_section_methods(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	RBP_CLEANUP(rbp_hot_methods_clear) struct rbp_hot_methods methods = rbp_hot_methods_of(summary);
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = namesakes_of(&methods);
	RBP_CLEANUP(rbp_free) char *type = rbp_text_fit(summary->type_name, MOST_AMOUNT_WIDTH);
	size_t width =
		RBP_MAX(rbp_text_width(type), strlen(rbp_amount_text(summary->unit, (double)methods.total).text));

	if (!methods.rows.count) {
		fputc('\n', sheet->out);
		rbp_sheet_wrap(sheet, 0, "No samples have any %s.", type);
		return;
	}
	width = RBP_MIN(RBP_MAX(width, LEAST_AMOUNT_WIDTH), MOST_AMOUNT_WIDTH);
	rbp_sheet_styled(sheet, RBP_BOLD, "\n%*s%s %6s %6s  %s", (int)rbp_excess(width, rbp_text_width(type)), "", type,
			 "self", "total", row_noun(summary));
	fputc('\n', sheet->out);
	for (size_t i = 0; i < methods.rows.count; i++) {
		const struct rbp_hot_method *method = &methods.rows.items[i];
		double percent = rbp_percent(method->self, methods.total);
		bool is_minor = i == most_rows(summary, room) || (i && percent < LEAST_PERCENT);

		if (is_minor && !summary->is_full)
			break;
		fprintf(sheet->out, "%*s %5.1f%% %5.1f%%  ", (int)width,
			rbp_amount_text(summary->unit, (double)method->self).text, percent,
			rbp_percent(method->total, methods.total));
		end_row(sheet, width + strlen(" 100.0% 100.0%  "), method, &codes[i]);
	}
}
