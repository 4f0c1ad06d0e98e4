#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

struct unit {
	const char *name;
	double scale;
};

static int parse_scaled(const char *text, const struct unit *units, double most, double *value)
{
	/* Not left to strtod, which also takes signs, hex, exponents and "inf". */
	size_t length = strspn(text, "0123456789.");
	char *end;
	double number = strtod(text, &end);

	if (!length || end != text + length)
		return -EINVAL;
	end += strspn(end, " ");
	for (; units->name; units++) {
		if (strcasecmp(end, units->name) != 0)
			continue;
		if (number <= 0 || number * units->scale > most)
			return -ERANGE;
		*value = number * units->scale;
		return 0;
	}
	return -EINVAL;
}

static int parse_whole(const char *text, const struct unit *units, double most, uint64_t *whole)
{
	double value;
	int ret = parse_scaled(text, units, most, &value);

	if (ret)
		return ret;
	if (value < 1)
		return -ERANGE;
	*whole = (uint64_t)__builtin_round(value);
	return 0;
}

int rbp_duration_parse(const char *text, uint64_t *ns)
{
	static const struct unit units[] = { { "", 1e9 },      { "us", 1e3 }, { "ms", 1e6 },   { "s", 1e9 },
					     { "sec", 1e9 },   { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 },
					     { "d", 86400e9 }, { NULL, 0 } };

	return parse_whole(text, units, 366 * 86400e9, ns);
}

int rbp_size_parse(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = { { "", 1 },		{ "b", 1 },	    { "k", 1 << 10 },
					     { "kb", 1 << 10 }, { "kib", 1 << 10 }, { "m", 1 << 20 },
					     { "mb", 1 << 20 }, { "mib", 1 << 20 }, { "g", 1 << 30 },
					     { "gb", 1 << 30 }, { "gib", 1 << 30 }, { NULL, 0 } };

	return parse_whole(text, units, 0x1p50, bytes);
}

int rbp_percent_parse(const char *text, double *percent)
{
	static const struct unit units[] = { { "", 1 }, { "%", 1 }, { NULL, 0 } };

	return parse_scaled(text, units, 100, percent);
}

int rbp_integer_parse(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	if (!*text || text[strspn(text, "0123456789")])
		return -EINVAL;
	errno = 0;
	uint64_t number = strtoull(text, NULL, 10);
	if (errno || number < least || number > most)
		return -ERANGE;
	*value = number;
	return 0;
}

struct rbp_figure rbp_count_text(uint64_t count)
{
	struct rbp_figure figure = { 0 };
	char digits[24], *out = figure.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return figure;
}

/* Three significant digits in the largest unit that fits; units go from large to small. */
static struct rbp_figure scaled_text(uint64_t amount, const struct unit *units)
{
	struct rbp_figure figure;

	while (units[1].name && (double)amount < units->scale)
		units++;
	double value = (double)amount / units->scale;
	int decimals = value >= 100 || !units[1].name ? 0 : value >= 10 ? 1 : 2;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, units->name);
	return figure;
}

struct rbp_figure rbp_duration_text(uint64_t ns)
{
	static const struct unit units[] = { { "s", 1e9 }, { "ms", 1e6 }, { "us", 1e3 }, { "ns", 1 }, { NULL, 0 } };

	return scaled_text(ns, units);
}

struct rbp_figure rbp_size_text(uint64_t bytes)
{
	static const struct unit units[] = { { "GB", 1e9 }, { "MB", 1e6 }, { "kB", 1e3 }, { "B", 1 }, { NULL, 0 } };

	return scaled_text(bytes, units);
}
