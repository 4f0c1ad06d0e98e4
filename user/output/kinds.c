#include "output/kinds.h"

#include <fnmatch.h>
#include <string.h>
#include <zlib.h>

#include "format/pprof_wire.h"

#define HEAD_BYTES (4 << 20) /* a folded line can be long */
#define TEXT_HEAD_BYTES 16384
#define LAST_PPROF_FIELD 15
#define ENOUGH_PPROF_FIELDS 3

/* A summary and a diff are both text, and may replace each other. */
static const struct {
	const char *formats;
	const char *start; /* a shell pattern */
} texts[] = {
	{ "summary diff", "[0-9]* Ruby process* for * from *" },
	{ "summary diff", "Total *: [-0-9]*  self  total  method\n*" },
	{ "summary diff", "Before *\nAfter  *" },
	{ "json", "{\n  \"format\": *,\n  \"start_ns\": *" },
	{ "html", "<!DOCTYPE html>*<title>rbperf</title>*" },
	{ "speedscope", "{\"$schema\":\"https://www.speedscope.app/*\"exporter\":\"rbperf *" },
	{ "timeline", "{\"meta\":{*\"product\":\"rbperf\"*" },
};

/* Its first fields are those of a profile. Text can pass for a few, but has no sample type or empty string. */
static bool is_pprof(const char *head, size_t size)
{
	const uint8_t *at = (const uint8_t *)head, *end = at + size;
	struct rbp_wire_field field;

	for (int i = 0; i < ENOUGH_PPROF_FIELDS; i++, at = field.end)
		if (!rbp_wire_field(at, end, &field) || field.number > LAST_PPROF_FIELD)
			return false;
	return memchr(head, 0, size) || memchr(head, '\x08', RBP_MIN(size, 8));
}

/* Every line ends in a count. A script's lines may too, so it also takes a telling name, rbperf's header, or stacks. */
static bool is_folded(const char *path, char *head, size_t size)
{
	bool certain = strstr(path, ".folded") || strstr(path, ".collapsed") || strstr(head, "# rbperf ") ||
		       (strchr(head, ';') && !strstr(head, "; "));

	if (size == HEAD_BYTES && strrchr(head, '\n'))
		*strrchr(head, '\n') = 0;
	for (char *rest, *line = strtok_r(head, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
		const char *count = strrchr(line, ' ');

		if (!count || !count[1] || count[1 + strspn(count + 1, "-0123456789.")])
			return false;
	}
	return certain;
}

bool rbp_file_is_of_format(const char *path, const char *format)
{
	RBP_CLEANUP(rbp_free) char *head = rbp_alloc(HEAD_BYTES + 1, 1);
	bool folded = strcmp(format, "folded") == 0;
	gzFile file = gzopen(path, "rbe");
	/* Of a gzip file that is cut short or damaged, whatever comes before that. */
	int size = file ? gzread(file, head, folded ? HEAD_BYTES : HEAD_BYTES / 64) : -1;

	gzclose(file);
	if (size <= 0)
		return false;
	if (strcmp(format, "pprof") == 0 || strcmp(format, "datadog") == 0)
		return is_pprof(head, size);
	if (folded)
		return is_folded(path, head, size);
	head[TEXT_HEAD_BYTES] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (strstr(texts[i].formats, format) && fnmatch(texts[i].start, head, 0) == 0)
			return true;
	return false;
}
