#include "ui/story_parts.h"

#include <string.h>

#include "analysis/notes.h"
#include "analysis/place.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "base/time_point.h"
#include "profile/names.h"
#include "profile/states.h"

#define LEAST_ROOM 20

/* How much of a method's name is shown. */
enum naming {
	WITH_MODULES,
	WITH_CLASS,
	ALONE,
};

/* The ways to write a line that is too long as it is, in the order in which they are tried. None has its folders. */
static const struct brevity {
	enum naming method, call;
} brevities[] = {
	{ WITH_MODULES, WITH_MODULES },
	{ WITH_MODULES, WITH_CLASS },
	{ WITH_CLASS, WITH_CLASS },
	{ WITH_CLASS, ALONE },
	{ ALONE, ALONE },
};

static const char *shortened(const char *name, enum naming naming)
{
	if (naming == WITH_MODULES)
		return name;
	name = rbp_name_without_block(name);
	for (const char *at; (at = strstr(name, "::"));)
		name = at + strlen("::");
	size_t owner = strcspn(name, "#.");

	return naming == ALONE && name[owner] ? name + owner + 1 : name;
}

static char *brief_text(const struct rbp_profile *profile, struct rbp_app_line line, struct brevity brevity)
{
	struct rbp_place place = rbp_place_of(profile, line.location);
	const char *call = rbp_app_line_call(profile, line);
	RBP_CLEANUP(rbp_free) char *file = rbp_shortest_place_text(place.file, place.line);
	char *text = rbp_name_text(shortened(place.name, brevity.method));

	if (*file)
		rbp_sentence_add(&text, " (%s)", file);
	if (call)
		rbp_sentence_add(&text, " in %s", shortened(call, brevity.call));
	return text;
}

/* As much of the line as fits. The caller frees it. */
static char *fitted_text(const struct rbp_profile *profile, struct rbp_app_line line, size_t room)
{
	if (!line.location || strcmp(rbp_place_of(profile, line.location).name, RBP_FRAME_UNSAMPLED) == 0)
		return rbp_format("(no stack)");
	RBP_CLEANUP(rbp_free) char *text = rbp_app_line_text(profile, line);

	for (size_t i = 0; i < ARRAY_SIZE(brevities) && rbp_text_width(text) > room; i++) {
		free(text);
		text = brief_text(profile, line, brevities[i]);
	}
	if (rbp_text_width(text) > room) {
		free(text);
		text = brief_text(profile, (struct rbp_app_line){ line.location, 0 }, (struct brevity){ ALONE, ALONE });
	}
	return rbp_text_fit(text, room);
}

void rbp_story_row_end(const struct rbp_sheet *sheet, size_t used, const char *lead, const struct rbp_profile *profile,
		       struct rbp_app_line line)
{
	size_t room = RBP_MAX(rbp_excess(sheet->width, used + rbp_text_width(lead)), LEAST_ROOM);
	RBP_CLEANUP(rbp_free) char *text = fitted_text(profile, line, room);

	fprintf(sheet->out, "%s%s\n", lead, text);
}

void rbp_story_phase_end(const struct rbp_sheet *sheet, size_t used, const struct rbp_profile *profile,
			 const struct rbp_phase *phase)
{
	used += fprintf(sheet->out, "%8s  %-8s  ", rbp_duration_text(phase->ns).text,
			phase->is_in_one_state ? rbp_state_names[phase->state] : "mixed");
	if (phase->is_scattered)
		fputs("brief moments all through it (no stack)\n", sheet->out);
	else if (phase->is_in_one_method)
		rbp_story_row_end(sheet, used, "", profile, phase->line);
	else if (phase->within)
		rbp_story_row_end(sheet, used, "under ", profile, (struct rbp_app_line){ phase->within, 0 });
	else
		rbp_story_row_end(sheet, used, "several lines, most at ", profile, phase->line);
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
