#include "base/time_point.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/units.h"

#define LAST_YEAR 2200 /* nanoseconds since the epoch fit until 2262 */

/* Unlike rbp_duration_parse(), this takes zero. */
static bool parse_duration(const char *text, int64_t *ns)
{
	bool is_zero = !isdigit((unsigned char)text[strspn(text, "0.")]);
	uint64_t value = 0;
	int ret = rbp_duration_parse(text, &value);

	*ns = (int64_t)value;
	return !ret || (ret == -ERANGE && is_zero);
}

/* Fills in the date and time, and gives what follows them. A time alone is today's. */
static const char *parse_fields(const char *text, struct tm *fields)
{
	static const char *const forms[] = {
		"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M",
		"%Y-%m-%d",	     "%H:%M:%S",	  "%H:%M"
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct tm parsed = {
			.tm_year = fields->tm_year, .tm_mon = fields->tm_mon, .tm_mday = fields->tm_mday, .tm_isdst = -1
		};
		const char *rest = strptime(text, forms[i], &parsed);

		if (rest) {
			*fields = parsed;
			return rest;
		}
	}
	return NULL;
}

static bool parse_clock(const char *text, int64_t now_ns, int64_t *ns)
{
	time_t now = now_ns / (int64_t)RBP_SECOND, seconds;
	struct tm fields, zone = { 0 };
	int64_t fraction = 0;
	const char *rest = localtime_r(&now, &fields) ? parse_fields(text, &fields) : NULL;
	int day = fields.tm_mday;

	if (!rest || fields.tm_year < 70 || fields.tm_year > LAST_YEAR - 1900)
		return false;
	if (*rest == '.')
		for (int64_t scale = RBP_SECOND / 10; *++rest >= '0' && *rest <= '9'; scale /= 10)
			fraction += (*rest - '0') * scale;
	rest += strspn(rest, " ");
	if (!*rest)
		seconds = mktime(&fields);
	else if ((rest = strcmp(rest, "UTC") == 0 ? "" : strptime(rest, "%z", &zone)) && !*rest)
		seconds = timegm(&fields) - zone.tm_gmtoff;
	else
		return false;
	*ns = seconds * (int64_t)RBP_SECOND + fraction;
	/* Those calls turn 30 February into a day in March. */
	return fields.tm_mday == day && *ns > 0;
}

int rbp_time_point_parse(const char *text, int64_t now_ns, struct rbp_time_point *moment)
{
	bool ago = rbp_ends_with(text, " ago"), sign = *text == '+' || *text == '-';
	RBP_CLEANUP(rbp_free) char *amount = rbp_format("%.*s", (int)(strlen(text) - (ago ? strlen(" ago") : 0)), text);

	*moment = (struct rbp_time_point){ .kind = RBP_TIME_POINT_CLOCK, .ns = now_ns };
	if (strcmp(text, "now") == 0)
		return 0;
	if (!parse_duration(amount + sign, &moment->ns))
		return parse_clock(text, now_ns, &moment->ns) ? 0 : -EINVAL;
	if (ago || *text == '-')
		moment->ns = now_ns - moment->ns;
	else
		moment->kind = sign ? RBP_TIME_POINT_OFFSET : RBP_TIME_POINT_DURATION;
	return 0;
}

struct rbp_time_point_text rbp_time_point_text(int64_t epoch_ns)
{
	struct rbp_time_point_text result = { "" };
	time_t seconds = epoch_ns / (int64_t)RBP_SECOND;
	struct tm fields;

	if (localtime_r(&seconds, &fields))
		strftime(result.text, sizeof(result.text), "%Y-%m-%d %H:%M:%S", &fields);
	return result;
}
