#include "ruby/layout/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text_file.h"
#include "base/units.h"
#include "ruby/layout/releases.h"

#define MAX_FILE_BYTES 65536
#define UNSET UINT32_MAX
#define NO_BREAK_SPACE "\xc2\xa0"
#define FIX "correct that line, or write the file again with `rbperf layout RUBY_BINARY`"

static const char *const builtin_texts[] = {
#include "layouts.inc"
	NULL
};

static char *trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = 0;
	return text;
}

static bool is_set(uint32_t value)
{
	return value != UNSET;
}

/* Returns what is wrong, or NULL. */
static const char *set_value(struct rbp_layout *layout, const char *key, const char *text)
{
	uint32_t *slot = &layout->ruby;
	uint64_t value;

	if (strcasecmp(key, "format") == 0)
		return rbp_integer_parse(text, 1, RBP_LAYOUT_FORMAT, &value) ? "a format that this rbperf cannot read"
									     : NULL;
	if (strcasecmp(key, "ruby") == 0) {
		value = rbp_version_parse(text);
		if (!value)
			return "not a version such as 3.4.1";
	} else {
		const struct rbp_layout_field *field = rbp_layout_find(key);

		if (!field)
			return "an unknown key";
		if (rbp_integer_parse(text, 0, field->limit - 1, &value))
			return "not a whole number in this key's range";
		slot = rbp_layout_value(layout, field);
	}
	if (is_set(*slot) && *slot != value)
		return "a second value for this key";
	*slot = value;
	return NULL;
}

/* Leaves UNSET where the text has no value. */
static int parse_values(const char *text, const char *name, struct rbp_layout *layout, struct rbp_error *err)
{
	memset(layout, 0xff, sizeof(*layout));
	for (int number = 1; *text; number++) {
		size_t length = strcspn(text, "\r\n");
		RBP_CLEANUP(rbp_free) char *copy = rbp_format("%.*s", (int)length, text);

		text += length + (rbp_starts_with(text + length, "\r\n") ? 2 : text[length] != 0);
		copy[strcspn(copy, "#")] = 0;
		char *line = trim(copy), *value = strchr(line, '=');
		if (!*line)
			continue;
		/* Quoting the line would not show what is wrong with it. */
		if (strstr(line, NO_BREAK_SPACE))
			return rbp_fail(err, -EINVAL, FIX, "%s:%d: the line has a no-break space (U+00A0)", name,
					number);
		if (!value)
			return rbp_fail(err, -EINVAL, FIX, "%s:%d: '%.60s' is not `key = value`", name, number, line);
		*value++ = 0;
		value = trim(value);
		const char *fault = set_value(layout, trim(line), value);
		if (fault)
			return rbp_fail(err, -EINVAL, FIX, "%s:%d: '%.60s = %.60s' is %s", name, number, line, value,
					fault);
	}
	if (!is_set(layout->ruby))
		return rbp_fail(err, -EINVAL, "write the file with `rbperf layout RUBY_BINARY`",
				"%s is not a layout file: it has no `ruby = VERSION` line", name);
	return 0;
}

/* Copies the values that parse_values() found for these keys, where the layout's Ruby has them. */
static void take_values(struct rbp_layout *layout, const struct rbp_layout *values,
			const struct rbp_layout_field *field)
{
	for (; field->key; field++)
		if (is_set(*rbp_layout_value(values, field)) && rbp_layout_has(layout, field))
			*rbp_layout_value(layout, field) = *rbp_layout_value(values, field);
}

static void take_all_values(struct rbp_layout *layout, const struct rbp_layout *values)
{
	take_values(layout, values, rbp_layout_fields);
	take_values(layout, values, rbp_layout_numbers);
}

uint32_t rbp_layout_builtin(uint32_t version, struct rbp_layout *layout)
{
	struct rbp_layout values, nearest = { 0 };
	struct rbp_error ignored;

	for (const char *const *text = builtin_texts; *text; text++)
		if (!parse_values(*text, "", &values, &ignored) && rbp_version_is_patch_of(version, values.ruby) &&
		    (!nearest.ruby || rbp_version_is_patch_of(values.ruby, nearest.ruby)))
			nearest = values;
	*layout = rbp_releases_layout(version);
	if (nearest.ruby)
		take_all_values(layout, &nearest);
	return nearest.ruby;
}

int rbp_layout_parse(const char *text, const char *name, struct rbp_layout *layout, struct rbp_error *err)
{
	struct rbp_layout values;
	int ret = parse_values(text, name, &values, err);

	if (ret)
		return ret;
	bool is_built_in = rbp_layout_builtin(values.ruby, layout);

	for (const struct rbp_layout_field *field = rbp_layout_fields; !is_built_in && field->key; field++)
		if (rbp_layout_has(layout, field) && !is_set(*rbp_layout_value(&values, field)))
			return rbp_fail(err, -EINVAL, "write the file again with `rbperf layout RUBY_BINARY`",
					"%s has no value for %s", name, field->key);
	take_all_values(layout, &values);
	return 0;
}

int rbp_layout_load(const char *path, struct rbp_layout *layout, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	int ret = rbp_text_file_read(path, MAX_FILE_BYTES, &bytes, err);

	return ret ? ret : rbp_layout_parse(bytes.data, path, layout, err);
}

void rbp_layout_write(const struct rbp_layout *layout, FILE *out)
{
	fprintf(out, "format = %d\nruby = %s\n", RBP_LAYOUT_FORMAT, rbp_version_text(layout->ruby).text);
	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++)
		if (rbp_layout_has(layout, field))
			fprintf(out, "%s = %u\n", field->key, *rbp_layout_value(layout, field));
}
