/* What `report --by call` prints. */
#pragma once
#include "profile/profile.h"

/* With `all`, it also has the calls that wait for work, and every statement. */
void rbp_call_report_write(const struct rbp_profile *profile, bool all, FILE *out);
