/* The formats that `record` and `report` write. */
#pragma once
#include "base/log.h"
#include "profile/profile.h"

struct rbp_output_format {
	const char *name;
	bool binary;
	/* Errors stay in the stream. */
	void (*write)(const struct rbp_profile *profile, uint32_t type, FILE *out);
};

/* NULL, with err filled, for an unknown name. */
const struct rbp_output_format *rbp_output_format(const char *name, struct rbp_error *err);
/* Refuses to send binary data to a terminal. */
int rbp_output_format_check(const struct rbp_output_format *format, FILE *out, struct rbp_error *err);
