#include "config/overrides.h"

#include "settings/values.h"

static const struct rbp_setting layout_rows[] = {
	{ .flag = "layout",
	  .argument = "FILE",
	  .key = "layout",
	  .kind = &rbp_text_value,
	  RBP_MEMBER(struct rbp_overrides, layout_path),
	  .help = "the output of `rbperf layout`, for a Ruby that rbperf does not know",
	  .completes = RBP_COMPLETE_FILE },
};

const struct rbp_settings rbp_layout_override_settings = { RBP_ROWS(layout_rows) };

static const struct rbp_setting rows[] = {
	{ .include = &rbp_layout_override_settings },
	{ .flag = "patched-kernel",
	  .key = "patched_kernel",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_overrides, patched_kernel),
	  .help = "go on with a kernel that is refused as unsafe, because it has the fix" },
};

const struct rbp_settings rbp_override_settings = { RBP_ROWS(rows) };

int rbp_overrides_load(struct rbp_overrides *overrides, struct rbp_error *err)
{
	return overrides->layout_path ? rbp_layout_load(overrides->layout_path, &overrides->layout, err) : 0;
}

const struct rbp_layout *rbp_overrides_layout(const struct rbp_overrides *overrides)
{
	return overrides->layout_path ? &overrides->layout : NULL;
}
