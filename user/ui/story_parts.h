/* What the story of a request and the list of slow ones both write. */
#pragma once
#include "analysis/story_choice.h"
#include "ui/line_row.h"

/* A wait for a dependency goes by its name, unless that is `other`. At most nine columns. */
const char *rbp_story_state_name(enum rbp_state state, enum rbp_dependency dependency);
/* Ends a row that has `used` columns so far with the phase's length, state and place. */
void rbp_story_phase_end(const struct rbp_sheet *sheet, size_t used, const struct rbp_profile *profile,
			 const struct rbp_phase *phase);
/* "2026-03-01 14:05:30.204", in local time. The caller frees it. */
char *rbp_story_time_text(int64_t epoch_ns);
/* The profile's notes, and the command with these further arguments, which may be NULL. */
void rbp_story_ending(const struct rbp_sheet *sheet, const struct rbp_profile *profile, const char *arguments);
