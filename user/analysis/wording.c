#include "analysis/wording.h"

#include "base/text.h"

#define NAME_WIDTH 100

char *rbp_sentence_new(const char *format, va_list values)
{
	char *text;

	return rbp_allocated(vasprintf(&text, format, values) < 0 ? NULL : text);
}

void rbp_sentence_add(char **sentence, const char *format, ...)
{
	RBP_CLEANUP(rbp_free) char *start = *sentence;
	va_list values;

	va_start(values, format);
	RBP_CLEANUP(rbp_free) char *end = rbp_sentence_new(format, values);
	va_end(values);
	*sentence = rbp_format("%s%s", start ?: "", end);
}

char *rbp_name_text(const char *name)
{
	return rbp_text_fit(name, NAME_WIDTH);
}

const char *rbp_state_activity(enum rbp_state state)
{
	static const char *const activities[RBP_STATES] = {
		[RBP_RUNNING] = "on a CPU",
		[RBP_GC] = "collecting garbage",
		[RBP_RUNNABLE] = "waiting for a core",
		[RBP_GVL_WAIT] = "waiting for the GVL",
		[RBP_LOCK] = "waiting for a lock",
		[RBP_IO] = "blocked on I/O",
		[RBP_SLEEP] = "asleep",
		[RBP_WAIT] = "waiting",
		[RBP_STOPPED] = "stopped",
		[RBP_UNKNOWN] = "in an unknown state",
	};

	return activities[state];
}
