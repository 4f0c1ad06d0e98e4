/* Taps on the engine's own calls, which turn the other taps on; and the loop that makes those calls again. */
#include "replay.h"

#include <errno.h>
#include <string.h>

#include "engine/engine.h"
#include "tap.h"

#define MAX_LISTED 4096 /* PIDs, and endpoint frames */

static bool saving;
/* Not the command's, in which it has found things out before there was an engine. */
static struct rbp_binaries binaries;

void save_to(struct tape *to)
{
	tape = to;
	saving = true;
}

bool is_whole(const struct tape *saved)
{
	bool finished = false;

	RBP_VEC_EACH(moment, &saved->moments)
		finished |= moment->head.event == EVENT_FINISH;
	return finished && saved->moments.items[0].head.event == EVENT_NEW;
}

static void enter(enum event call)
{
	mode = saving ? MODE_SAVE : MODE_REPLAY;
	if (saving)
		pass_event(call);
}

static void leave(const void *unused)
{
	(void)unused;
	mode = MODE_OFF;
}

/* The taps are on until the function returns. */
#define IN_CALL(call) RBP_CLEANUP(leave) int call_ __attribute__((unused)) = (enter(call), 0)

/* Each by its name, so that a capture outlasts a change to the struct. Returns the frames' list, to be freed. */
static const char **exchange_options(struct rbp_engine_options *options)
{
#define OPTION(name) EXCHANGE(options->name, "the option " #name)
#define OPTION_OF(feature, name) EXCHANGE(options->feature.name, "the option " #name)
	OPTION(frequency_hz), OPTION(max_frames), OPTION(buffer_bytes), OPTION(overhead_percent);
	OPTION(gvl_threshold_ns), OPTION(children), OPTION(probes), OPTION(timeline);
	OPTION_OF(memory, alloc), OPTION_OF(memory, heap), OPTION_OF(context, endpoints);
	OPTION_OF(context, trace_context), OPTION_OF(context, endpoint_frame_count);
	OPTION(checkpoints), OPTION(launching);
	options->context.endpoint_frame_count = RBP_MIN(options->context.endpoint_frame_count, MAX_LISTED);
	const char **frames = rbp_alloc(options->context.endpoint_frame_count, sizeof(*frames));

	for (size_t i = 0; i < options->context.endpoint_frame_count; i++) {
		char *live = saving ? (char *)options->context.endpoint_frames[i] : "";

		frames[i] =
			exchange_bytes((struct rbp_bytes){ live, strlen(live) }, "endpoint frame %zu", i).data ?: "";
	}
	options->context.endpoint_frames = frames;
	return frames;
}

static const char **endpoint_frames;

/* There are no taps on what --native reads. It is found by its key, so that this builds without that feature. */
static bool asks_for_native(const struct rbp_engine_options *options)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list list = rbp_settings_list(&rbp_engine_settings);

	RBP_VEC_EACH(listed, &list)
		if (listed->setting->key && strcmp(listed->setting->key, "native") == 0)
			return *(const bool *)((const char *)options + listed->offset);
	return false;
}

TAP(int, rbp_engine_new, const struct rbp_engine_options *options, struct rbp_binaries *given, struct rbp_engine **out,
    struct rbp_error *err)
{
	struct rbp_engine_options same = *options;

	if (asks_for_native(options) || given->given)
		return rbp_fail(err, -ENOTSUP, "record without it", "a capture with %s cannot be saved",
				asks_for_native(options) ? "--native" : "--layout");
	IN_CALL(EVENT_NEW);
	endpoint_frames = exchange_options(&same);
	if (!same.frequency_hz || same.max_frames > RBP_MAX_FRAMES)
		note_miss("has options that no recording can have");
	return miss.cause[0] ? -EBADMSG : __real_rbp_engine_new(&same, &binaries, out, err);
}

TAP(int, rbp_engine_start, struct rbp_engine *engine, const int *pids, size_t count, struct rbp_error *err)
{
	IN_CALL(EVENT_START);
	struct rbp_bytes all = exchange_bytes((struct rbp_bytes){ (char *)pids, count * sizeof(*pids) }, "the PIDs");

	return __real_rbp_engine_start(engine, (const int *)all.data, all.size / sizeof(*pids), err);
}

TAP(uint64_t, rbp_engine_step, struct rbp_engine *engine)
{
	IN_CALL(EVENT_STEP);
	return __real_rbp_engine_step(engine);
}

TAP(struct rbp_checkpoint, rbp_engine_checkpoint, struct rbp_engine *engine)
{
	IN_CALL(EVENT_CHECKPOINT);
	return __real_rbp_engine_checkpoint(engine);
}

TAP(struct rbp_profile *, rbp_engine_finish, struct rbp_engine *engine)
{
	IN_CALL(EVENT_FINISH);
	return __real_rbp_engine_finish(engine);
}

TAP(void, rbp_engine_free, struct rbp_engine **engine)
{
	if (*engine) {
		IN_CALL(EVENT_FREE);
		__real_rbp_engine_free(engine);
	}
	rbp_binaries_free(&binaries);
	rbp_free(&endpoint_frames);
	forget_files();
}

int replay(struct tape *saved, struct rbp_profile **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	struct rbp_engine *engine = NULL;

	if (!is_whole(saved))
		return rbp_fail(err, -EBADMSG, FIX_SAVE_ANEW, "the capture is not of a whole recording");
	tape = saved;
	miss = (struct rbp_error){ 0 };
	struct rbp_engine_options options = rbp_engine_default_options();
	int ret = __wrap_rbp_engine_new(&options, &binaries, &engine, err);

	while (!ret && !miss.cause[0] && !profile) {
		uint64_t event = tape->moments.items[++tape->now].head.event;

		if (event == EVENT_START)
			ret = __wrap_rbp_engine_start(engine, NULL, 0, err);
		else if (event == EVENT_STEP)
			__wrap_rbp_engine_step(engine);
		else if (event == EVENT_CHECKPOINT)
			__wrap_rbp_engine_checkpoint(engine);
		else if (event == EVENT_FINISH)
			profile = __wrap_rbp_engine_finish(engine);
	}
	__wrap_rbp_engine_free(&engine);
	if (miss.cause[0]) {
		*err = miss;
		return -ENODATA;
	}
	*out = RBP_TAKE(profile);
	return ret;
}
