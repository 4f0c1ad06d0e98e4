/* The settings that let rbperf go on with a Ruby or a kernel that it would refuse. Several commands share them. */
#pragma once
#include "ruby/layout/file.h"
#include "settings/setting.h"

struct rbp_overrides {
	char *layout_path;
	struct rbp_layout layout; /* once it is loaded */
	bool patched_kernel;
};

extern const struct rbp_settings rbp_override_settings;
/* Only the first of the two. */
extern const struct rbp_settings rbp_layout_override_settings;

/* Reads the layout file, if one was named. */
int rbp_overrides_load(struct rbp_overrides *overrides, struct rbp_error *err);
/* NULL if none was named. */
const struct rbp_layout *rbp_overrides_layout(const struct rbp_overrides *overrides);
