#include "ui/story_parts.h"

#include <string.h>

#include "analysis/notes.h"
#include "base/time_point.h"
#include "profile/states.h"

const char *rbp_story_state_name(enum rbp_state state, enum rbp_dependency dependency)
{
	return dependency < RBP_OTHER_DEPENDENCY ? rbp_dependency_names[dependency] : rbp_state_names[state];
}

void rbp_story_phase_end(const struct rbp_sheet *sheet, size_t used, const struct rbp_profile *profile,
			 const struct rbp_phase *phase)
{
	used += fprintf(sheet->out, "%8s  %-9s ", rbp_duration_text(phase->ns).text,
			phase->is_in_one_state ? rbp_story_state_name(phase->state, phase->dependency) : "mixed");
	if (phase->is_scattered)
		fputs("brief moments all through it (no stack)\n", sheet->out);
	else if (phase->is_in_one_method)
		rbp_line_row_end(sheet, used, "", profile, phase->line);
	else if (phase->within)
		rbp_line_row_end(sheet, used, "under ", profile, (struct rbp_app_line){ phase->within, 0 });
	else
		rbp_line_row_end(sheet, used, "several lines, most at ", profile, phase->line);
}

char *rbp_story_time_text(int64_t epoch_ns)
{
	return rbp_format("%s.%03d", rbp_time_point_text(epoch_ns).text,
			  (int)((uint64_t)RBP_MAX(epoch_ns, 0) % RBP_SECOND / RBP_MS));
}

void rbp_story_ending(const struct rbp_sheet *sheet, const struct rbp_profile *profile, const char *arguments)
{
	RBP_CLEANUP(rbp_notes_free) rbp_notes notes = rbp_notes_of(profile);

	RBP_VEC_EACH(note, &notes)
		rbp_sheet_wrap(sheet, 0, "%s", note->text);
	if (!arguments || !profile->source)
		return;
	RBP_CLEANUP(rbp_free)
	char *command = rbp_format("rbperf report %s %s", rbp_profile_text(profile, profile->source), arguments);

	fputs("\nNext: ", sheet->out);
	rbp_sheet_command(sheet, strlen("Next: "), command);
}
