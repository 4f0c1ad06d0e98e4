#include "ruby/layout/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/units.h"

#define MAX_FILE_BYTES 65536
#define UNSET UINT32_MAX
#define FIX "correct that line, or write the file again with `rbperf layout RUBY_BINARY`"

const struct rbp_layout_field rbp_layout_fields[] = {
#define DESCRIBE(group, name, since, until, limit, dwarf) \
	{ #group "." #name, dwarf, since, until, limit, offsetof(struct rbp_layout, group##_##name) },
	RBP_LAYOUT_FIELDS(DESCRIBE){ 0 }
};

static const char *const builtin_texts[] = {
#include "layouts.inc"
	NULL
};

bool rbp_layout_has(const struct rbp_layout *layout, const struct rbp_layout_field *field)
{
	return layout->ruby >= field->since && (!field->until || layout->ruby < field->until);
}

uint32_t *rbp_layout_value(const struct rbp_layout *layout, const struct rbp_layout_field *field)
{
	return (uint32_t *)((const char *)layout + field->offset);
}

uint32_t rbp_version_parse(const char *text)
{
	unsigned int major, minor, patch;
	int end = 0;

	if (strspn(text, "0123456789.") != strlen(text) ||
	    sscanf(text, "%2u.%2u.%2u%n", &major, &minor, &patch, &end) != 3)
		return 0;
	return text[end] ? 0 : RBP_RUBY(major, minor, patch);
}

struct rbp_version_text rbp_version_text(uint32_t version)
{
	struct rbp_version_text result;

	snprintf(result.text, sizeof(result.text), "%u.%u.%u", version / 10000, version / 100 % 100, version % 100);
	return result;
}

/* Also of the no-break spaces that come with text copied from a web page. */
static char *trim(char *text)
{
	for (char *at; (at = strstr(text, "\xc2\xa0"));)
		at[0] = at[1] = ' ';
	while (isspace((unsigned char)*text))
		text++;
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = 0;
	return text;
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
		const struct rbp_layout_field *field = rbp_layout_fields;

		while (field->key && strcasecmp(field->key, key) != 0)
			field++;
		if (!field->key)
			return "an unknown key";
		if (rbp_integer_parse(text, 0, field->limit - 1, &value))
			return "not a whole number in this key's range";
		slot = rbp_layout_value(layout, field);
	}
	if (*slot != UNSET && *slot != value)
		return "a second value for this key";
	*slot = value;
	return NULL;
}

/* Leaves UNSET where the text has no value. */
static int parse_values(const char *text, const char *name, struct rbp_layout *layout, struct rbp_error *err)
{
	memset(layout, 0xff, sizeof(*layout));
	if (rbp_starts_with(text, "\xef\xbb\xbf"))
		text += 3;
	for (int number = 1; *text; number++) {
		size_t length = strcspn(text, "\r\n");
		RBP_CLEANUP(rbp_free) char *copy = rbp_format("%.*s", (int)length, text);

		text += length + (rbp_starts_with(text + length, "\r\n") ? 2 : text[length] != 0);
		copy[strcspn(copy, "#")] = 0;
		char *line = trim(copy), *value = strchr(line, '=');
		if (!*line)
			continue;
		if (!value)
			return rbp_fail(err, -EINVAL, FIX, "%s:%d: '%.60s' is not `key = value`", name, number, line);
		*value++ = 0;
		value = trim(value);
		const char *fault = set_value(layout, trim(line), value);
		if (fault)
			return rbp_fail(err, -EINVAL, FIX, "%s:%d: '%.60s = %.60s' is %s", name, number, line, value,
					fault);
	}
	if (layout->ruby == UNSET)
		return rbp_fail(err, -EINVAL, "write the file with `rbperf layout RUBY_BINARY`",
				"%s is not a layout file: it has no `ruby = VERSION` line", name);
	return 0;
}

uint32_t rbp_layout_builtin(uint32_t version, struct rbp_layout *layout)
{
	struct rbp_layout entry;
	struct rbp_error ignored;

	*layout = (struct rbp_layout){ 0 };
	for (const char *const *text = builtin_texts; *text; text++)
		if (!parse_values(*text, "", &entry, &ignored) && entry.ruby / 100 == version / 100 &&
		    entry.ruby <= version && entry.ruby > layout->ruby)
			*layout = entry;
	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++)
		if (*rbp_layout_value(layout, field) == UNSET)
			*rbp_layout_value(layout, field) = 0;

	uint32_t found = layout->ruby;
	layout->ruby = version;
	return found;
}

int rbp_layout_parse(const char *text, const char *name, struct rbp_layout *layout, struct rbp_error *err)
{
	struct rbp_layout builtin;
	int ret = parse_values(text, name, layout, err);

	if (ret)
		return ret;
	bool in_table = rbp_layout_builtin(layout->ruby, &builtin);
	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++) {
		uint32_t *value = rbp_layout_value(layout, field);

		if (!rbp_layout_has(layout, field))
			*value = 0;
		else if (*value == UNSET && !in_table)
			return rbp_fail(err, -EINVAL, "write the file again with `rbperf layout RUBY_BINARY`",
					"%s has no value for %s", name, field->key);
		else if (*value == UNSET)
			*value = *rbp_layout_value(&builtin, field);
	}
	return 0;
}

/* Windows shells redirect into UTF-16. Everything that counts in a layout is ASCII. */
static void narrow_utf16(struct rbp_bytes *bytes)
{
	bool little = rbp_starts_with(bytes->data, "\xff\xfe");
	size_t size = 0;

	if (!little && !rbp_starts_with(bytes->data, "\xfe\xff"))
		return;
	for (size_t i = 2; i + 1 < bytes->size; i += 2)
		bytes->data[size++] = bytes->data[i + little] ? '?' : bytes->data[i + !little];
	bytes->data[size] = 0;
	bytes->size = size;
}

int rbp_layout_load(const char *path, struct rbp_layout *layout, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	int ret = rbp_file_read(path, MAX_FILE_BYTES, &bytes, err);

	if (ret)
		return ret;
	narrow_utf16(&bytes);
	if (strlen(bytes.data) != bytes.size)
		return rbp_fail(err, -EINVAL, "write the file with `rbperf layout RUBY_BINARY`",
				"%s is not a layout file: it is not text", path);
	return rbp_layout_parse(bytes.data, path, layout, err);
}

void rbp_layout_write(const struct rbp_layout *layout, FILE *out)
{
	fprintf(out, "format = %d\nruby = %s\n", RBP_LAYOUT_FORMAT, rbp_version_text(layout->ruby).text);
	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++)
		if (rbp_layout_has(layout, field))
			fprintf(out, "%s = %u\n", field->key, *rbp_layout_value(layout, field));
}
