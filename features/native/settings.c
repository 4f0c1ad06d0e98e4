#include "features/native/settings.h"

#include "settings/values.h"

static const struct rbp_setting rows[] = {
	{ .flag = "native",
	  .key = "native",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_native_settings, enabled),
	  .help = "add native and kernel frames below the Ruby leaf" },
};

const struct rbp_settings rbp_native_settings_table = { RBP_ROWS(rows) };
