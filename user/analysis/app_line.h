/* The line of a stack that the user would open, with the library call that was made there. */
#pragma once
#include "analysis/responsible.h"

/* It has no padding, so it can be the key of a table. All zeros for an empty stack. */
struct rbp_app_line {
	uint32_t location; /* the innermost of the application's; a gem's or Ruby's only if the stack has none */
	uint32_t call; /* the function that it called; 0 if it was running its own code */
};

struct rbp_app_line rbp_app_line_of(const struct rbp_responsible *responsible, uint32_t stack);
/* Not if its stack is empty, or only stands for one that was not read. */
bool rbp_app_line_is_known(const struct rbp_profile *profile, struct rbp_app_line line);
/* The name of its call, borrowed from the profile; NULL if it has none. */
const char *rbp_app_line_call(const struct rbp_profile *profile, struct rbp_app_line line);
/* "Order#total (order.rb:12) in ActiveRecord::Calculations#count", printable. The caller frees it. */
char *rbp_app_line_text(const struct rbp_profile *profile, struct rbp_app_line line);
