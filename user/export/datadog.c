/* Datadog's profile intake, in its agent or direct: one request for each process. */
#include "format/datadog.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "export/identity.h"
#include "export/protocol.h"
#include "profile/states.h"

#define MAX_TAG_BYTES 200
#define ID_CHARACTERS "0123456789abcdef-"

struct encoder {
	const struct rbp_output_options *options;
	struct rbp_http_requests *requests;
};

/* One file of a multipart/form-data body. */
struct part {
	const char *name, *file, *header;
	struct rbp_bytes content;
};

/* Commas separate the tags, and one may not end in a colon. */
static void add_tag(FILE *out, const char *key, const char *value)
{
	RBP_CLEANUP(rbp_free) char *tag = rbp_format("%s:%s", key, value);
	size_t length = rbp_whole_characters(tag, MAX_TAG_BYTES);

	for (size_t i = 0; i < length; i++)
		if (tag[i] == ',' || (tag[i] == ':' && i + 1 == length))
			tag[i] = '_';
	fprintf(out, ",%.*s", (int)length, tag);
}

static json_t *tags_of(const struct rbp_profile *period, uint32_t set)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes tags = { 0 };
	FILE *out = rbp_bytes_open(&tags);
	size_t count;
	const struct rbp_label *labels = rbp_profile_labels_at(period, set, &count);

	fputs("language:ruby,runtime:ruby,runtime_engine:ruby,profiler_version:rbperf-" RBP_VERSION, out);
	for (const struct rbp_label *label = labels; label < labels + count; label++) {
		const char *key = rbp_profile_text(period, label->key), *text = rbp_profile_text(period, label->text);
		const struct rbp_identity_name *name = rbp_identity_name(key);

		if (name || rbp_starts_with(key, RBP_POD_LABEL))
			add_tag(out, name ? name->datadog : key, text);
		else if (rbp_key_is(key, RBP_LABEL_PID))
			fprintf(out, ",process_id:%" PRId64, label->number);
	}
	fclose(out);
	return json_string(tags.data);
}

static json_t *time_of(int64_t ns)
{
	time_t seconds = ns / RBP_SECOND;
	struct tm parts;
	char text[32];

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
	return json_sprintf("%s.%09dZ", text, (int)(ns % RBP_SECOND));
}

/* Takes the value. */
static struct rbp_bytes dump(json_t *value)
{
	char *text = rbp_allocated(json_dumps(value, JSON_COMPACT));

	json_decref(value);
	return (struct rbp_bytes){ text, strlen(text) };
}

/* Returns the boundary, which no part contains, and frees the parts. */
static unsigned int write_parts(struct part *parts, size_t count, struct rbp_bytes *body)
{
	FILE *out = rbp_bytes_open(body);
	unsigned int boundary = 0;
	char line[32];

	for (size_t i = 0; i < count;) {
		int length = snprintf(line, sizeof(line), "--rbperf-%08x", boundary);
		bool clash = memmem(parts[i].content.data, parts[i].content.size, line, length);

		boundary += clash;
		i = clash ? 0 : i + 1;
	}
	for (struct part *part = parts; part < parts + count; part++) {
		fprintf(out, "%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n%s\r\n", line,
			part->name, part->file, part->header);
		fwrite(part->content.data, 1, part->content.size, out);
		fputs("\r\n", out);
		rbp_bytes_free(&part->content);
	}
	fprintf(out, "%s--\r\n", line);
	fclose(out);
	return boundary;
}

static char *headers_of(unsigned int boundary, const char *container)
{
	bool contained = *container && !container[strspn(container, ID_CHARACTERS)];
	RBP_CLEANUP(rbp_free)
	char *ids = rbp_format("Datadog-Entity-ID: ci-%s\nDatadog-Container-ID: %s\n", container, container);

	return rbp_format("Content-Type: multipart/form-data; boundary=rbperf-%08x\n"
			  "DD-EVP-ORIGIN: rbperf\nDD-EVP-ORIGIN-VERSION: " RBP_VERSION "\n%s",
			  boundary, contained ? ids : "");
}

static bool encode_slice(const struct rbp_slice *slice, bool can_split, void *context)
{
	struct encoder *encoder = context;
	const struct rbp_profile *period = slice->period;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new_like(period);
	uint32_t labels = rbp_slice_labels(slice);

	rbp_slice_copy(profile, slice);
	struct rbp_bytes pprof = rbp_period_encode(profile, rbp_datadog_write);
	if (can_split && rbp_expanded_size(&pprof) > encoder->options->max_request_bytes) {
		rbp_bytes_free(&pprof);
		return false;
	}

	struct rbp_measure gvl_wait = { .type = RBP_TYPE_WALL,
					.label = RBP_LABEL_STATE,
					.text = rbp_state_names[RBP_GVL_WAIT] };
	json_t *event = json_pack("{s:[s,s], s:o, s:o, s:o, s:s, s:s}", "attachments", "profile.pprof", "metrics.json",
				  "tags_profiler", tags_of(period, labels), "start", time_of(period->start_ns), "end",
				  time_of(period->start_ns + period->duration_ns), "family", "ruby", "version", "4");
	json_t *metrics =
		json_pack("[[s,I]]", "ruby_global_lock_wait_time_total", (json_int_t)rbp_slice_sum(slice, &gvl_wait));
	struct part parts[] = {
		{ .name = "event",
		  .file = "event.json",
		  .header = "Content-Type: application/json\r\n",
		  .content = dump(event) },
		{ .name = "profile.pprof", .file = "profile.pprof", .header = "", .content = pprof },
		{ .name = "metrics.json", .file = "metrics.json", .header = "", .content = dump(metrics) },
	};
	struct rbp_request request = { .path = encoder->options->server.api_key_file ? "/api/v2/profile"
										     : "/profiling/v1/input" };
	unsigned int boundary = write_parts(parts, ARRAY_SIZE(parts), &request.body);

	request.headers = headers_of(boundary, rbp_label_text(period, labels, RBP_LABEL_CONTAINER_ID));
	RBP_VEC_PUSH(encoder->requests, request);
	return true;
}

static void encode(const struct rbp_profile *period, const struct rbp_output_options *options,
		   struct rbp_http_requests *requests)
{
	RBP_CLEANUP(rbp_groups_clear) struct rbp_groups groups = rbp_groups_new(period, rbp_is_process_label);

	RBP_VEC_EACH(slice, &groups.slices)
		rbp_split(*slice, encode_slice, &(struct encoder){ .options = options, .requests = requests });
}

const struct rbp_protocol rbp_datadog = { .encode = encode };
