#include "features/context/settings.h"

#include <string.h>

#include "settings/values.h"

/* "Shop#price" or "Shop.open". */
static bool is_method_name(const char *text)
{
	size_t owner = strcspn(text, "#.");

	return owner && text[owner] && text[owner + 1];
}

static int add_frame(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct rbp_context_settings *settings = member;
	size_t count = settings->endpoint_frame_count;

	if (!is_method_name(given->text))
		return rbp_bad_value(given, "a method as a profile names it, such as 'Shop#price' or 'Shop.open'", err);
	settings->endpoint_frames = rbp_realloc(settings->endpoint_frames, count + 1, sizeof(char *));
	settings->endpoint_frames[count] = rbp_format("%s", given->text);
	settings->endpoint_frame_count++;
	return 0;
}

static void print_frames(const char *key, const void *member, FILE *to)
{
	const struct rbp_context_settings *settings = member;

	for (size_t i = 0; i < settings->endpoint_frame_count; i++)
		rbp_text_print(key, &settings->endpoint_frames[i], to);
}

static void clear_frames(void *member)
{
	struct rbp_context_settings *settings = member;

	while (settings->endpoint_frame_count)
		free((char *)settings->endpoint_frames[--settings->endpoint_frame_count]);
	rbp_free(&settings->endpoint_frames);
}

/* The list is two members, so this kind takes the whole struct. */
static const struct rbp_value_kind frames_value = { .size = sizeof(struct rbp_context_settings),
						    .parse = add_frame,
						    .print = print_frames,
						    .clear = clear_frames,
						    .repeats = true };

static const struct rbp_setting rows[] = {
	{ .flag = "endpoint-frame",
	  .argument = "NAME",
	  .key = "endpoint_frame",
	  .kind = &frames_value,
	  .size = sizeof(struct rbp_context_settings),
	  .help = "make the method 'Class#method' or 'Class.method' an endpoint; repeatable",
	  .tags = RBP_IN_TOP },
	{ .flag = "no-endpoints",
	  .key = "endpoints",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_context_settings, endpoints),
	  .initial = "yes",
	  .help = "do not look for Rails actions and jobs" },
	{ .flag = "no-trace-context",
	  .key = "trace_context",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_context_settings, trace_context),
	  .initial = "yes",
	  .help = "do not read span and trace ids" },
};

const struct rbp_settings rbp_context_settings_table = { RBP_ROWS(rows) };
