/* Kept requests as text: the story of one, or a list of the slow ones. */
#pragma once
#include "analysis/story_choice.h"

/* Of the first in the list, which must have one. With `all`, nothing is left out for lack of room. */
void rbp_story_write(const struct rbp_chosen_requests *chosen, bool all, FILE *out);
void rbp_slow_list_write(const struct rbp_chosen_requests *chosen, bool all, FILE *out);
