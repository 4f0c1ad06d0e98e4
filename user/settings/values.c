#include "settings/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"

static int parse_switch(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(given->text, words[i]) == 0) {
			*(bool *)member = i % 2;
			return 0;
		}
	}
	return rbp_bad_value(given, "yes or no", err);
}

static void print_switch(const char *key, const void *member, FILE *to)
{
	fprintf(to, "%s = %s\n", key, *(const bool *)member ? "yes" : "no");
}

const struct rbp_value_kind rbp_switch_value = { .size = sizeof(bool), .parse = parse_switch, .print = print_switch };

static int parse_count(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	const struct rbp_setting *row = given->setting;
	uint64_t number;
	char expected[80];

	if (!rbp_integer_parse(given->text, row->least, row->most, &number)) {
		*(uint32_t *)member = (uint32_t)number;
		return 0;
	}
	snprintf(expected, sizeof(expected), "a whole number from %" PRIu64 " to %" PRIu64, row->least, row->most);
	return rbp_bad_value(given, expected, err);
}

static void print_count(const char *key, const void *member, FILE *to)
{
	fprintf(to, "%s = %u\n", key, *(const uint32_t *)member);
}

const struct rbp_value_kind rbp_count_value = { .size = sizeof(uint32_t), .parse = parse_count, .print = print_count };

static int parse_percent(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	if (rbp_percent_parse(given->text, member))
		return rbp_bad_value(given, "a percentage above 0 and up to 100", err);
	return 0;
}

static void print_percent(const char *key, const void *member, FILE *to)
{
	fprintf(to, "%s = %g%%\n", key, *(const double *)member);
}

const struct rbp_value_kind rbp_percent_value = { .size = sizeof(double),
						  .parse = parse_percent,
						  .print = print_percent };

static int parse_time(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	const struct rbp_setting *row = given->setting;
	uint64_t *ns = member;

	if (rbp_duration_parse(given->text, ns) || *ns < row->least || (row->most && *ns > row->most))
		return rbp_bad_value(given, "a time such as 30s, 250ms or 5m", err);
	return 0;
}

void rbp_time_print(const char *key, const void *member, FILE *to)
{
	uint64_t ns = *(const uint64_t *)member;

	if (ns)
		fprintf(to, "%s = %.9gs\n", key, (double)ns / RBP_SECOND);
}

const struct rbp_value_kind rbp_time_value = { .size = sizeof(uint64_t), .parse = parse_time, .print = rbp_time_print };

int rbp_text_parse(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	/* A flag may name any file, but a key's value must be fit to print as one line. */
	for (const char *at = given->text; *at && given->source == RBP_FROM_CONFIG; at++)
		if (iscntrl((unsigned char)*at))
			return rbp_fail(err, -EINVAL, "remove it", "%s has a control character in it", given->name);
	rbp_text_clear(member);
	*(char **)member = rbp_format("%s", given->text);
	return 0;
}

/* Without them, a part would be read back as a comment, as a quote or as blanks to trim. */
static bool needs_quotes(const char *text)
{
	return strchr("#;\"' ", *text) || rbp_ends_with(text, " ") || strstr(text, " #") || strstr(text, " ;");
}

void rbp_text_print(const char *key, const void *member, FILE *to)
{
	const char *text = *(const char *const *)member;

	if (!text)
		return;
	const char *quote = !needs_quotes(text) ? "" : strchr(text, '"') ? "'" : "\"";

	fprintf(to, "%s = %s%s%s\n", key, quote, text, quote);
}

void rbp_text_clear(void *member)
{
	rbp_free((char **)member);
}

const struct rbp_value_kind rbp_text_value = RBP_TEXT_KIND(rbp_text_parse);

const char *rbp_unit_of(const char *text)
{
	return text + strspn(text, "0123456789. ");
}
