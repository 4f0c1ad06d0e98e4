#include "features/memory/settings.h"

#include <errno.h>

#include "settings/keys.h"
#include "settings/values.h"

static const struct rbp_setting rows[] = {
	{ .flag = "alloc",
	  .key = "alloc",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_memory_settings, alloc),
	  .help = "also sample allocations" },
	{ .flag = "heap",
	  .key = "heap",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_memory_settings, heap),
	  .help = "also find which of them stay alive; implies --alloc" },
};

static int check_settings(void *values, struct rbp_cross_check *check, struct rbp_error *err)
{
	struct rbp_memory_settings *settings = values;

	settings->alloc |= settings->heap;
	if (!settings->alloc || rbp_key_is_on(check, "probes"))
		return 0;
	if (check->source == RBP_FROM_FLAG)
		return rbp_fail(err, -EINVAL,
				"leave out --no-probes, or use `rbperf snapshot --heap`, which needs none",
				"--alloc and --heap need a probe");
	check->blamed_key = "probes";
	return rbp_fail(err, -EINVAL, "set probes = yes, or turn off alloc and heap", "alloc and heap need a probe");
}

const struct rbp_settings rbp_memory_settings_table = { RBP_ROWS(rows), .check = check_settings };
