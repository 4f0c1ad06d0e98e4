#include "ui/method_row.h"

#include <string.h>

#include "base/text.h"

void rbp_method_row_end(const struct rbp_sheet *sheet, size_t used, const struct rbp_code_name *code)
{
	if (!code->tail || !*code->file) {
		rbp_sheet_method(sheet, used, code->name,
				 (struct rbp_sheet_place){ .file = code->file, .line = code->line });
		return;
	}
	/* The place may take half of the room, or all that the name leaves. */
	size_t room = rbp_excess(sheet->width, used + strlen("  "));
	size_t spare = RBP_MAX(rbp_excess(room, rbp_text_width(code->name)), room / 2);
	RBP_CLEANUP(rbp_free) char *least = rbp_code_name_place(code, code->line);
	RBP_CLEANUP(rbp_free) char *usual = rbp_place_text(code->file, code->line, spare);
	RBP_CLEANUP(rbp_free) char *place = rbp_text_fit(strlen(usual) > strlen(least) ? usual : least, spare);
	RBP_CLEANUP(rbp_free) char *name = rbp_text_fit(code->name, room - rbp_text_width(place));

	fprintf(sheet->out, "%s  %s\n", name, place);
}
