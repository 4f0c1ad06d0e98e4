/* OTLP profiles over HTTP: one request for a period, if it fits. */
#include "export/identity.h"
#include "export/otlp_message.h"
#include "export/protocol.h"
#include "format/gzip.h"
#include "otlp.pb-c.h"

struct encoder {
	const struct rbp_output_options *options;
	struct rbp_http_requests *requests;
	const struct rbp_groups *processes;
};

static bool encode_slice(const struct rbp_slice *slice, bool can_split, void *context)
{
	struct encoder *encoder = context;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes message = rbp_otlp_message(slice, encoder->processes);
	struct rbp_request request = { .path = "/v1development/profiles" };

	if (can_split && message.size > encoder->options->max_request_bytes)
		return false;
	FILE *out = rbp_bytes_open(&request.body), *gzip = rbp_gzip_open(out);
	fwrite(message.data, 1, message.size, gzip);
	fclose(gzip);
	fclose(out);
	request.headers = rbp_format("Content-Type: application/x-protobuf\nContent-Encoding: gzip\n");
	RBP_VEC_PUSH(encoder->requests, request);
	return true;
}

static void encode(const struct rbp_profile *period, const struct rbp_output_options *options,
		   struct rbp_http_requests *requests)
{
	RBP_CLEANUP(rbp_groups_clear) struct rbp_groups processes = rbp_groups_new(period, rbp_is_process_label);
	struct rbp_slice all = { .period = period, .samples = processes.samples, .count = period->samples.count };
	struct encoder encoder = { .options = options, .requests = requests, .processes = &processes };

	rbp_split(all, encode_slice, &encoder);
}

static bool refuses_part(const struct rbp_response *response, struct rbp_error *err)
{
	Otlp__Response *answer = otlp__response__unpack(NULL, response->size, (const uint8_t *)response->body);
	bool refused = answer && answer->partial_success && answer->partial_success->rejected_profiles;

	if (refused) {
		RBP_CLEANUP(rbp_free)
		char *said =
			rbp_format("%lld profiles rejected: %s", (long long)answer->partial_success->rejected_profiles,
				   answer->partial_success->error_message);

		rbp_response_explain(response, said, err);
	}
	if (answer)
		otlp__response__free_unpacked(answer, NULL);
	return refused;
}

const struct rbp_protocol rbp_otlp = { .encode = encode, .refuses_part = refuses_part };
