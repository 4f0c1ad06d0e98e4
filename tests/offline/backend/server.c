#include "server.h"

#include <zlib.h>

#include "clock.h"
#include "disk.h"
#include "http/client.h"
#include "unit/support.h"

struct rbp_client {
	bool cancelled, waiting;
};

struct server server;

const char *requests(void)
{
	static const char *const names[] = { [RESET] = "=reset", [HANG] = "=hang", [PARTLY] = "=partly" };
	static char text[8192];
	FILE *out = rbp_allocated(fmemopen(text, sizeof(text), "w"));

	*text = 0;
	for (const struct request *request = server.requests; request < server.requests + server.count; request++) {
		fprintf(out, "%s%s", request == server.requests ? "" : " ", request->parts);
		if (request->answer <= PARTLY)
			fputs(names[request->answer], out);
		else if (request->answer != 200)
			fprintf(out, "=%d", request->answer);
	}
	fclose(out);
	return text;
}

/* Each protocol has the profile's names in one gzipped stream. */
static void find_parts(const struct rbp_bytes *body, bool has[MAX_PERIODS + 1][MAX_PARTS])
{
	static char text[1 << 16];
	z_stream stream = { .next_in = memmem(body->data, body->size, "\x1f\x8b\x08", 3),
			    .next_out = (Bytef *)text,
			    .avail_out = sizeof(text) - 1 };
	char *rest;

	stream.avail_in = stream.next_in ? body->data + body->size - (char *)stream.next_in : 0;
	inflateInit2(&stream, MAX_WBITS + 16);
	inflate(&stream, Z_FINISH);
	inflateEnd(&stream);
	for (char *at = text, *end = (char *)stream.next_out; (at = memmem(at, end - at, "part ", 5)); at = rest) {
		long period = strtol(at + 5, &rest, 10);

		has[period][*rest - 'a'] = true;
	}
}

static int next_answer(const char *parts)
{
	int answer = server.script[0];

	memmove(server.script, server.script + 1, sizeof(server.script) - sizeof(int));
	return answer ?: server.choose ? server.choose(parts) : server.answer ?: 200;
}

static int receive(const struct rbp_bytes *body)
{
	bool has[MAX_PERIODS + 1][MAX_PARTS] = { 0 };

	if (server.count == MAX_REQUESTS) {
		print_error("the sender has made %d requests, and is given up\n", MAX_REQUESTS);
		abort(); /* cmocka cannot fail a test from this thread */
	}
	struct request *request = &server.requests[server.count++];
	char *end = request->parts;

	find_parts(body, has);
	for (int i = 0; i < (MAX_PERIODS + 1) * MAX_PARTS; i++)
		if (has[i / MAX_PARTS][i % MAX_PARTS] && end + 8 < request->parts + sizeof(request->parts))
			end += sprintf(end, "%s%d%c", end == request->parts ? "" : "+", i / MAX_PARTS,
				       'a' + i % MAX_PARTS);
	request->at_ns = elapsed_ns();
	request->answer = next_answer(request->parts);
	for (int i = 0; request->answer / 100 == 2 && i < (MAX_PERIODS + 1) * MAX_PARTS; i++)
		if (has[i / MAX_PARTS][i % MAX_PARTS])
			request->repeats |= server.taken[i / MAX_PARTS][i % MAX_PARTS]++ > 0;
	return request->answer;
}

int __wrap_rbp_client_send(struct rbp_client *client, const struct rbp_request *request, uint64_t timeout_ns,
			   rbp_body_reader *reader, void *context, struct rbp_response *response, struct rbp_error *err)
{
	/* partial_success { rejected_profiles: 1, error_message: "no" } */
	static const char refusal[] = "\x0a\x06\x08\x01\x12\x02no";
	int answer = !client->cancelled && take_step() ? receive(&request->body) : 0;

	(void)reader, (void)context;
	*response = (struct rbp_response){ 0 };
	if (answer && (answer == HANG || server.latency_ns)) {
		client->waiting = true;
		thread_sleep(answer == HANG ? timeout_ns : server.latency_ns);
		client->waiting = false;
	}
	if (client->cancelled || !take_step())
		return rbp_fail(err, -ECANCELED, NULL, "hung up");
	if (answer == RESET || answer == HANG)
		return rbp_fail(err, -EIO, "check url", "no answer");
	response->status = answer == PARTLY ? 200 : answer;
	response->retry_after_ns = answer == 429 ? server.retry_after_ns : 0;
	if (answer == PARTLY)
		memcpy(response->body, refusal, response->size = sizeof(refusal) - 1);
	return 0;
}

int __wrap_rbp_client_new(const struct rbp_server_options *options, struct rbp_client **out, struct rbp_error *err)
{
	(void)options, (void)err;
	*out = rbp_alloc(1, sizeof(**out));
	return 0;
}

void __wrap_rbp_client_cancel(struct rbp_client *client)
{
	client->cancelled = true;
	if (client->waiting)
		wake_thread();
}

void __wrap_rbp_client_free(struct rbp_client **client)
{
	rbp_free(client);
}
