#include "format/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text_file.h"
#include "format/folded.h"
#include "format/gzip.h"
#include "format/input_limits.h"
#include "format/partial.h"
#include "format/pprof.h"
#include "profile/statistics.h"

#define PASS_A_PROFILE "pass a pprof or folded file, such as `rbperf record` writes"
#define PASS_THE_ORIGINAL "pass the pprof or folded file that it was made from"

/* Files that people mistake for profiles, or that other profilers write. */
static const struct {
	const char *magic, *what, *fix;
} other_formats[] = {
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", "expand it first: zstd -dc FILE | rbperf report -" },
	{ "\xfd\x37zXZ", "compressed with xz", "expand it first: xz -dc FILE | rbperf report -" },
	{ "BZh", "compressed with bzip2", "expand it first: bzip2 -dc FILE | rbperf report -" },
	{ "\x1f\x8b", "gzipped twice", "expand it once: gzip -dc FILE | rbperf report -" },
	{ "PK\x03\x04", "a zip archive", "unpack it, and pass the profile inside" },
	{ "\177ELF", "a program or a core dump", PASS_A_PROFILE },
	{ "\x89PNG", "a picture", PASS_A_PROFILE },
	{ "PERFILE2", "perf's own format", "fold it first: perf script | stackcollapse-perf.pl | rbperf report -" },
	{ "\x04\x08{", "a Ruby Marshal dump, as stackprof writes",
	  "fold it first: stackprof --stackcollapse FILE | rbperf report -" },
	{ "{", "JSON", PASS_THE_ORIGINAL },
	{ "<!", "an HTML page", PASS_THE_ORIGINAL },
	{ "<html", "an HTML page", PASS_THE_ORIGINAL },
	{ "<?xml", "XML or SVG", PASS_THE_ORIGINAL },
	{ "<svg", "SVG", PASS_THE_ORIGINAL },
};

/* Any pprof file has a NUL, the size of its first string. One that is cut before that has its first fields' tags. */
static bool is_binary(const struct rbp_bytes *bytes)
{
	return memchr(bytes->data, 0, bytes->size) || memchr(bytes->data, '\x08', RBP_MIN(bytes->size, 8));
}

int rbp_input_parse(const struct rbp_bytes *file, const char *name, struct rbp_profile **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	int ret = -EBADMSG;

	if (rbp_gzip_detect(file)) {
		if (rbp_gzip_read(file, name, RBP_INPUT_MAX_BYTES, &plain, err))
			return ret;
		file = &plain;
	}
	if (!file->size)
		return rbp_fail(err, -ENODATA, PASS_A_PROFILE, "%s is empty", name);
	if (rbp_starts_with(file->data, RBP_PARTIAL_MAGIC)) {
		RBP_CLEANUP(rbp_fclose) FILE *stream = rbp_allocated(fmemopen(file->data, file->size, "r"));

		return rbp_partial_read(stream, name, out, err);
	}
	if (rbp_text_has_byte_order_mark(file)) {
		if (rbp_text_decode(file, name, &text, err))
			return ret;
		file = &text;
	}
	if (!rbp_gzip_detect(file))
		ret = is_binary(file) ? rbp_pprof_read(file, name, out, err) : rbp_folded_read(file, name, out, err);
	/* Some lines of such a file may end in a number, so that it passes for folded stacks with strays among them. */
	for (size_t i = 0; (ret || rbp_stat_number(*out, RBP_STAT_SKIPPED_LINES)) && i < ARRAY_SIZE(other_formats);
	     i++) {
		if (!rbp_starts_with(file->data, other_formats[i].magic))
			continue;
		if (!ret)
			rbp_profile_free(out);
		return rbp_fail(err, ret ?: -EBADMSG, other_formats[i].fix,
				"%s is not pprof or folded stacks: it is %s", name, other_formats[i].what);
	}
	return ret;
}

const char *rbp_input_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* A partial recording grows for as long as it runs, so it is not held to the limit of size. NULL for any other file. */
static FILE *open_partial(const char *path)
{
	char start[sizeof(RBP_PARTIAL_MAGIC)] = "";
	struct stat status;
	RBP_CLEANUP(rbp_fclose) FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	return file && pread(fileno(file), start, sizeof(start) - 1, 0) > 0 && strcmp(start, RBP_PARTIAL_MAGIC) == 0
		       ? RBP_TAKE(file)
		       : NULL;
}

int rbp_input_read(const char *path, struct rbp_profile **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_fclose) FILE *partial = strcmp(path, "-") == 0 ? NULL : open_partial(path);

	if (partial)
		return rbp_partial_read(partial, path, out, err);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	int ret = rbp_file_read(path, RBP_INPUT_MAX_BYTES, &file, err);

	return ret ? ret : rbp_input_parse(&file, rbp_input_name(path), out, err);
}
