#include "cmd/repeats.h"

#include <errno.h>
#include <string.h>

#include "base/time_point.h"
#include "base/units.h"

#define NAMED 3

static int refuse(const char *name, const char *other, const struct rbp_verdict *verdict, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free)
	char *when = verdict->time.start_ns > 0
			     ? rbp_format(" (%s from %s)",
					  rbp_duration_text(verdict->time.end_ns - verdict->time.start_ns).text,
					  rbp_time_point_text(verdict->time.start_ns).text)
			     : NULL;

	if (verdict->same_recording && verdict->converted)
		return rbp_fail(err, -EINVAL,
				"leave one of them out, or pass the files from before they became folded or datadog",
				"cannot merge %s with %s: they may have samples in common%s, which would count twice",
				name, other, when ?: "");
	if (verdict->same_recording)
		return rbp_fail(err, -EINVAL, "leave one of them out, or pass the files that they were made from",
				"cannot merge %s with %s: some of their samples are the same%s, and would count twice",
				name, other, when ?: "");
	return rbp_fail(
		err, -EINVAL, "leave one of them out, or choose another time with --from and --to",
		"cannot merge %s with %s: both recorded one process at the same time%s, which would count twice", name,
		other, when ?: "");
}

static void say_repeated(const char *name, const char *other, const struct rbp_verdict *verdict)
{
	if (strcmp(name, other) == 0)
		rbp_info("%s is among the inputs more than once, and counts once.", name);
	else
		rbp_info("Left out %s: other inputs, such as %s, already have its %s.", name, other,
			 verdict->same_recording ? "samples" : "processes for that time");
}

int rbp_repeats_explain(const struct rbp_overlaps *overlaps, const char *const *names, uint32_t count,
			struct rbp_error *err)
{
	size_t repeated = 0, partly = 0;
	uint32_t example = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct rbp_verdict *verdict = rbp_overlaps_verdict(overlaps, i);

		if (verdict->fate == RBP_ENTANGLED)
			return refuse(names[i], names[verdict->other], verdict, err);
	}
	for (uint32_t i = 0; i < count; i++) {
		const struct rbp_verdict *verdict = rbp_overlaps_verdict(overlaps, i);

		if (verdict->fate == RBP_REPEATED && repeated++ < NAMED)
			say_repeated(names[i], names[verdict->other], verdict);
		if (verdict->fate == RBP_SECOND_AGENT && !partly++)
			example = i;
	}
	if (repeated > NAMED)
		rbp_info("Left out %s more that would count twice.", rbp_count_text(repeated - NAMED).text);
	if (partly)
		rbp_warn(
			"to see that time, report on those files alone",
			"two agents recorded the same processes; periods left out though the other's have only part of "
			"their time: %s, such as %s",
			rbp_count_text(partly).text, names[example]);
	return 0;
}
