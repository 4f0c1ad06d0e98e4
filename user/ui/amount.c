#include "ui/amount.h"

#include <math.h>
#include <string.h>

#include "profile/types.h"

/* Past this, a double's last digits would be made up. */
#define MOST_EXACT 0x1p53
#define MOST_NS 0x1p63

/* 0 if it is no unit of time. */
static double ns_in(const char *unit)
{
	static const struct {
		const char *unit;
		double ns;
	} times[] = { { "nanoseconds", 1 }, { "microseconds", 1e3 }, { "milliseconds", 1e6 }, { "seconds", 1e9 } };

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		if (strcmp(unit, times[i].unit) == 0)
			return times[i].ns;
	return 0;
}

static struct rbp_figure printed(const char *format, double value)
{
	struct rbp_figure figure;

	snprintf(figure.text, sizeof(figure.text), format, value);
	return figure;
}

static struct rbp_figure magnitude_text(const char *unit, double size)
{
	if (ns_in(unit)) {
		double ns = size * ns_in(unit);

		return ns >= MOST_NS ? printed("%.2e s", ns / RBP_SECOND) : rbp_duration_text((uint64_t)ns);
	}
	if (strcmp(unit, rbp_unit_names[RBP_UNIT_BYTES]) == 0)
		return size > MOST_EXACT ? printed("%.2e B", size) : rbp_size_text((uint64_t)size);
	double count = size / (double)RBP_MAX(rbp_count_scale(unit), 1);

	if (count > MOST_EXACT)
		return printed("%.2e", count);
	return count < 100 && count != round(count) ? printed("%.3g", count) : rbp_count_text((uint64_t)round(count));
}

struct rbp_figure rbp_amount_text(const char *unit, double value)
{
	struct rbp_figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s", value < 0 ? "-" : "",
		 magnitude_text(unit, fabs(value)).text);
	return figure;
}
