/* Sentences on what a profile's figures leave out. The summary, its JSON, the page and `diff` all show them. */
#pragma once
#include "profile/profile.h"

struct rbp_note {
	char *text; /* may hold names from the profile as they are, with control characters */
};

typedef RBP_VEC(struct rbp_note) rbp_notes;

rbp_notes rbp_notes_of(const struct rbp_profile *profile);
void rbp_note_add(rbp_notes *notes, const char *format, ...) RBP_PRINTF(2, 3);
void rbp_notes_free(rbp_notes *notes);
