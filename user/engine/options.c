#include "engine/options.h"

#include "base/units.h"
#include "settings/values.h"

#define MEMBER(name) RBP_MEMBER(struct rbp_engine_options, name)
#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)

static int parse_buffer(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	uint64_t bytes = 0;
	bool fits = !rbp_size_parse(given->text, &bytes) && bytes <= given->setting->most;

	*(uint32_t *)member = (uint32_t)bytes;
	if (given->source == RBP_FROM_FLAG)
		return fits ? 0 : rbp_bad_value(given, "a size up to 1G, such as 8M", err);
	/* Like every size in a config file. */
	if (!fits || bytes < 1024 || !*rbp_unit_of(given->text))
		return rbp_bad_value(given, "a size from 1K to 1G, such as 8M", err);
	return 0;
}

static void print_buffer(const char *key, const void *member, FILE *to)
{
	if (*(const uint32_t *)member)
		fprintf(to, "%s = %uB\n", key, *(const uint32_t *)member);
}

static const struct rbp_value_kind buffer_value = { .size = sizeof(uint32_t),
						    .parse = parse_buffer,
						    .print = print_buffer };

static const struct rbp_setting rate_rows[] = {
	{ .flag = "frequency",
	  .letter = 'F',
	  .argument = "HZ",
	  .key = "frequency",
	  .kind = &rbp_count_value,
	  MEMBER(frequency_hz),
	  .least = 1,
	  .most = 10000,
	  .initial = TEXT_OF(RBP_DEFAULT_FREQUENCY_HZ),
	  .help = "samples a second on each CPU (default %s)",
	  .tags = RBP_IN_TOP },
};

#define FEATURE_ROW(name) { .include = &rbp_##name##_settings_table, MEMBER(name) },

static const struct rbp_setting detail_rows[] = {
	RBP_FEATURES_WITH_SETTINGS(FEATURE_ROW) /* each with its comma */
	{ .flag = "timeline",
	  .key = "timeline",
	  .kind = &rbp_switch_value,
	  MEMBER(timeline),
	  .help = "keep each sample's end time" },
	{ .flag = "gvl-threshold",
	  .argument = "TIME",
	  .key = "gvl_threshold",
	  .kind = &rbp_time_value,
	  MEMBER(gvl_threshold_ns),
	  .initial = "10ms",
	  .expected = "a time such as 10ms",
	  .help = "in a timeline, shorter GVL waits are summed (default %s)" },
	{ .flag = "no-children",
	  .kind = &rbp_switch_value,
	  MEMBER(children),
	  .initial = "yes",
	  .help = "leave out child processes",
	  .tags = RBP_IN_TOP },
	{ .flag = "no-probes",
	  .key = "probes",
	  .kind = &rbp_switch_value,
	  MEMBER(probes),
	  .initial = "yes",
	  .help = "set no breakpoint in the target; see docs/waits.md for the price",
	  .brief_help = "set no breakpoint in the target",
	  .tags = RBP_IN_TOP },
	{ .flag = "max-frames",
	  .argument = "N",
	  .key = "max_frames",
	  .kind = &rbp_count_value,
	  MEMBER(max_frames),
	  .least = 4,
	  .most = RBP_MAX_FRAMES,
	  .initial = "1024",
	  .help = "keep this many of a stack, from both ends (default %s)" },
	{ .flag = "overhead",
	  .argument = "PERCENT",
	  .key = "overhead",
	  .kind = &rbp_percent_value,
	  MEMBER(overhead_percent),
	  .initial = "2",
	  .help = "lower the rate to stay under this cost (default %s)",
	  .tags = RBP_IN_TOP },
	{ .flag = "buffer",
	  .argument = "SIZE",
	  .key = "buffer",
	  .kind = &buffer_value,
	  MEMBER(buffer_bytes),
	  .most = 1 << 30,
	  .help = "the ring buffer (default 2M to 16M, by rate and CPUs)" },
};

const struct rbp_settings rbp_engine_rate_settings = { RBP_ROWS(rate_rows) };
const struct rbp_settings rbp_engine_detail_settings = { RBP_ROWS(detail_rows) };

static const struct rbp_setting all_rows[] = {
	{ .include = &rbp_engine_rate_settings },
	{ .include = &rbp_engine_detail_settings },
};

const struct rbp_settings rbp_engine_settings = { RBP_ROWS(all_rows) };
const struct rbp_settings rbp_engine_top_settings = { RBP_ROWS(all_rows), .only = RBP_IN_TOP };

struct rbp_engine_options rbp_engine_default_options(void)
{
	struct rbp_engine_options options = { 0 };

	rbp_settings_init(&rbp_engine_settings, &options);
	return options;
}
