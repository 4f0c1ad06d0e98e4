/* Grafana Pyroscope's push API: one request for each identity and kind of profile. */
#include <string.h>

#include "base/text.h"
#include "export/identity.h"
#include "export/protocol.h"
#include "export/views.h"
#include "format/pprof.h"
#include "pyroscope.pb-c.h"

/* The server's default limits. */
#define MAX_SAMPLES 16000
#define MAX_DEPTH 1000
#define MAX_LABEL_BYTES 2048
#define MAX_AGE_NS (3600 * RBP_SECOND)

struct encoder {
	const struct rbp_output_options *options;
	struct rbp_http_requests *requests;
	enum rbp_view_kind view;
};

/* Each value of a label is a series to the server, so the processes of one service are summed. */
static bool is_series_label(const char *key)
{
	return rbp_is_identity_label(key) && !rbp_key_is(key, RBP_LABEL_RUNTIME_ID);
}

/* The server makes a series of a sample's labels too, other than span_id and trace_id. It drops those with numbers. */
static bool is_sample_label(const char *key)
{
	return !rbp_is_process_label(key) && !rbp_is_time_label(key) &&
	       !rbp_key_is(key, RBP_LABEL_LOCAL_ROOT_SPAN_ID) && !rbp_key_is(key, RBP_LABEL_THREAD_ID);
}

static struct rbp_bytes pack(const struct rbp_slice *slice, enum rbp_view_kind view, const struct rbp_bytes *pprof)
{
	Pyroscope__Label labels[RBP_MAX_LABELS + 2], *label_list[RBP_MAX_LABELS + 2];
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT, *sample_list = &sample;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *series_list = &series;
	Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;
	RBP_CLEANUP(rbp_words_clear) struct rbp_words words = { 0 }; /* each name, and then its value */
	size_t count;
	const struct rbp_label *set = rbp_profile_labels_at(slice->period, rbp_slice_labels(slice), &count);
	const char *const fixed[] = { "__name__", rbp_view_name(view), "__delta__", "false" };

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		RBP_VEC_PUSH(&words, rbp_format("%s", fixed[i]));
	for (size_t i = 0; i < count; i++) {
		const char *key = rbp_profile_text(slice->period, set[i].key);
		const char *text = rbp_profile_text(slice->period, set[i].text);

		if (!is_series_label(key))
			continue;
		RBP_VEC_PUSH(&words, rbp_plain_label(key));
		RBP_VEC_PUSH(&words, rbp_format("%.*s", (int)rbp_whole_characters(text, MAX_LABEL_BYTES), text));
	}
	for (series.n_labels = 0; 2 * series.n_labels < words.count; series.n_labels++) {
		Pyroscope__Label *label = label_list[series.n_labels] = &labels[series.n_labels];

		pyroscope__label__init(label);
		label->name = words.items[2 * series.n_labels];
		label->value = words.items[2 * series.n_labels + 1];
	}
	sample.raw_profile = (ProtobufCBinaryData){ pprof->size, (uint8_t *)pprof->data };
	series.labels = label_list;
	series.n_samples = request.n_series = 1;
	series.samples = &sample_list;
	request.series = &series_list;

	struct rbp_bytes body = { rbp_alloc(pyroscope__push_request__get_packed_size(&request) + 1, 1), 0 };
	body.size = pyroscope__push_request__pack(&request, (uint8_t *)body.data);
	return body;
}

static bool encode_slice(const struct rbp_slice *slice, bool can_split, void *context)
{
	static const struct rbp_view_limits limits = { .keep_label = is_sample_label,
						       .label_bytes = MAX_LABEL_BYTES,
						       .depth = MAX_DEPTH };
	struct encoder *encoder = context;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_view_new(encoder->view, slice->period);

	rbp_view_add(profile, encoder->view, slice, &limits);
	if (!profile->samples.count)
		return true;
	if (profile->samples.count > MAX_SAMPLES)
		return false;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes pprof = rbp_period_encode(profile, rbp_pprof_write);
	if (can_split && rbp_expanded_size(&pprof) > encoder->options->max_request_bytes)
		return false;
	struct rbp_request request = { .path = "/push.v1.PusherService/Push",
				       .headers = rbp_format("Content-Type: application/proto\n"),
				       .body = pack(slice, encoder->view, &pprof) };

	RBP_VEC_PUSH(encoder->requests, request);
	return true;
}

static void encode(const struct rbp_profile *period, const struct rbp_output_options *options,
		   struct rbp_http_requests *requests)
{
	RBP_CLEANUP(rbp_groups_clear) struct rbp_groups groups = rbp_groups_new(period, is_series_label);

	RBP_VEC_EACH(slice, &groups.slices)
		for (enum rbp_view_kind view = 0; view < RBP_VIEWS; view++)
			rbp_split(*slice, encode_slice,
				  &(struct encoder){ .options = options, .requests = requests, .view = view });
}

const struct rbp_protocol rbp_pyroscope = { .encode = encode, .max_age_ns = MAX_AGE_NS };
