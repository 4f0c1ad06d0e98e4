#include "ui/line_row.h"

#include <string.h>

#include "analysis/place.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "profile/names.h"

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

char *rbp_line_row_text(const struct rbp_profile *profile, struct rbp_app_line line, size_t room)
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
	struct rbp_place place = rbp_place_of(profile, line.location);
	RBP_CLEANUP(rbp_free) char *file = rbp_shortest_place_text(place.file, place.line);

	return rbp_text_fit(rbp_text_width(text) > room && place.line && *file ? file : text, room);
}

void rbp_line_row_end(const struct rbp_sheet *sheet, size_t used, const char *lead, const struct rbp_profile *profile,
		      struct rbp_app_line line)
{
	size_t room = RBP_MAX(rbp_excess(sheet->width, used + rbp_text_width(lead)), LEAST_ROOM);
	RBP_CLEANUP(rbp_free) char *text = rbp_line_row_text(profile, line, room);

	fprintf(sheet->out, "%s%s\n", lead, text);
}
