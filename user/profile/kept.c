#include "profile/kept.h"

#include <string.h>

#include "profile/states.h"

#define AS_SLOWEST "slowest"
#define AS_ORDINARY "ordinary"
#define AS_BOTH "both"

struct entry {
	struct rbp_kept_identity identity;
	struct rbp_kept_request request;
};

/* Those that every sample of the request has. */
static struct rbp_labels labels_of(struct rbp_profile *to, const struct rbp_profile *names,
				   const struct rbp_kept_request *request)
{
	struct rbp_labels labels = { .count = 0 };

	rbp_label_add_number(to, &labels, RBP_LABEL_PID, request->pid);
	rbp_label_add_number(to, &labels, RBP_LABEL_THREAD_ID, request->thread_id);
	rbp_label_add_text(to, &labels, RBP_LABEL_THREAD_NAME, rbp_profile_text(names, request->thread_name));
	rbp_label_add_text(to, &labels, RBP_LABEL_ENDPOINT, rbp_profile_text(names, request->endpoint));
	rbp_label_add_text(to, &labels, RBP_LABEL_TRACE_ID, rbp_profile_text(names, request->trace_id));
	rbp_label_add_number(to, &labels, RBP_LABEL_REQUEST_ID, request->id);
	rbp_label_add_number(to, &labels, RBP_LABEL_REQUEST_START_NS, request->start_ns);
	return labels;
}

static const char *kept_as(const struct rbp_kept_request *request)
{
	if (request->is_slowest && request->is_ordinary)
		return AS_BOTH;
	return request->is_slowest ? AS_SLOWEST : AS_ORDINARY;
}

uint32_t rbp_kept_relabel(struct rbp_profile *profile, uint32_t labels, const struct rbp_kept_request *request)
{
	struct rbp_labels changed = rbp_labels_of(profile, labels);

	rbp_label_remove(profile, &changed, RBP_LABEL_KEPT_AS);
	rbp_label_add_text(profile, &changed, RBP_LABEL_KEPT_AS, kept_as(request));
	return rbp_profile_labels(profile, &changed);
}

static struct rbp_labels with_step(struct rbp_profile *to, struct rbp_labels labels, int64_t start_ns,
				   enum rbp_state state)
{
	rbp_label_add_number(to, &labels, RBP_LABEL_STEP_NS, start_ns);
	rbp_label_add_text(to, &labels, RBP_LABEL_STATE, rbp_state_names[state]);
	return labels;
}

void rbp_kept_write(struct rbp_profile *to, struct rbp_profile *names, const struct rbp_kept_request *request)
{
	const struct rbp_labels shared = labels_of(to, names, request);
	struct rbp_labels labels = shared;

	rbp_label_add_number(to, &labels, RBP_LABEL_LATENCY_NS, request->duration_ns);
	if (request->queue_ns >= 0)
		rbp_label_add_number(to, &labels, RBP_LABEL_QUEUE_NS, request->queue_ns);
	else
		rbp_label_add_text(to, &labels, RBP_LABEL_QUEUE_IS, RBP_QUEUE_UNKNOWN);
	rbp_label_add_text(to, &labels, RBP_LABEL_KEPT_AS, kept_as(request));
	rbp_sample_add(to, rbp_request_stack(names, request->kind), &labels, RBP_TYPE_KEPT_REQUESTS, 1);
	RBP_VEC_EACH(step, &request->steps) {
		labels = with_step(to, shared, step->start_ns, step->state);
		rbp_label_add_number(to, &labels, RBP_LABEL_STEP_SAMPLES, step->samples);
		rbp_sample_add(to, step->stack, &labels, RBP_TYPE_KEPT_WALL, step->ns);
	}
	RBP_VEC_EACH(holder, &request->holders) {
		labels = with_step(to, shared, holder->start_ns, holder->state);
		rbp_label_add_text(to, &labels, RBP_LABEL_HOLDER_ENDPOINT, rbp_profile_text(names, holder->endpoint));
		rbp_label_add_text(to, &labels, RBP_LABEL_HOLDER_THREAD_NAME,
				   rbp_profile_text(names, holder->thread_name));
		rbp_sample_add(to, holder->stack, &labels, RBP_TYPE_KEPT_BLAME, holder->ns);
	}
	RBP_VEC_EACH(calls, &request->calls) {
		labels = shared;
		rbp_call_labels(to, names, &calls->call, &labels);
		rbp_label_add_number(to, &labels, RBP_LABEL_STEP_NS, calls->start_ns);
		rbp_label_add_number(to, &labels, RBP_LABEL_CALL_NS, calls->ns);
		rbp_sample_add(to, calls->call.stack, &labels, RBP_TYPE_KEPT_CALLS, calls->count);
	}
}

struct rbp_kept_identity rbp_kept_identity_of(const struct rbp_profile *profile, uint32_t labels)
{
	return (struct rbp_kept_identity){ .id = rbp_label_number(profile, labels, RBP_LABEL_REQUEST_ID),
					   .start_ns = rbp_label_number(profile, labels, RBP_LABEL_REQUEST_START_NS) };
}

static void read_heading(struct rbp_kept_request *request, const struct rbp_profile *profile,
			 const struct rbp_sample *sample)
{
	uint32_t labels = sample->key.labels;
	const char *as = rbp_label_text(profile, labels, RBP_LABEL_KEPT_AS);

	request->id = rbp_label_number(profile, labels, RBP_LABEL_REQUEST_ID);
	request->start_ns = rbp_label_number(profile, labels, RBP_LABEL_REQUEST_START_NS);
	request->pid = rbp_label_number(profile, labels, RBP_LABEL_PID);
	request->thread_id = rbp_label_number(profile, labels, RBP_LABEL_THREAD_ID);
	request->duration_ns = RBP_MAX(rbp_label_number(profile, labels, RBP_LABEL_LATENCY_NS), 1);
	request->queue_ns = rbp_label_find(profile, labels, RBP_LABEL_QUEUE_IS)
				    ? -1
				    : rbp_label_number(profile, labels, RBP_LABEL_QUEUE_NS);
	request->endpoint = rbp_label_string(profile, labels, RBP_LABEL_ENDPOINT);
	request->thread_name = rbp_label_string(profile, labels, RBP_LABEL_THREAD_NAME);
	request->trace_id = rbp_label_string(profile, labels, RBP_LABEL_TRACE_ID);
	request->kind = rbp_request_kind_of(profile, sample->key.stack);
	request->is_slowest = strcmp(as, AS_ORDINARY) != 0;
	request->is_ordinary = strcmp(as, AS_SLOWEST) != 0;
}

struct rbp_kept_request rbp_kept_heading(const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	struct rbp_kept_request request = { 0 };

	read_heading(&request, profile, sample);
	return request;
}

static void read_sample(struct rbp_kept_request *request, const struct rbp_profile *profile,
			const struct rbp_sample *sample)
{
	uint32_t labels = sample->key.labels;
	int64_t start_ns = rbp_label_number(profile, labels, RBP_LABEL_STEP_NS);
	int64_t ns = rbp_sample_value(profile, sample, RBP_TYPE_KEPT_WALL);
	int64_t blame_ns = rbp_sample_value(profile, sample, RBP_TYPE_KEPT_BLAME);
	int64_t calls = rbp_sample_value(profile, sample, RBP_TYPE_KEPT_CALLS);
	enum rbp_state state = rbp_state_named(rbp_label_text(profile, labels, RBP_LABEL_STATE));

	if (rbp_sample_value(profile, sample, RBP_TYPE_KEPT_REQUESTS) > 0)
		read_heading(request, profile, sample);
	if (ns > 0)
		RBP_VEC_PUSH(&request->steps, { .start_ns = start_ns,
						.ns = ns,
						.stack = sample->key.stack,
						.state = state,
						.samples = rbp_label_number(profile, labels, RBP_LABEL_STEP_SAMPLES) });
	if (blame_ns > 0)
		RBP_VEC_PUSH(&request->holders,
			     { .start_ns = start_ns,
			       .ns = blame_ns,
			       .stack = sample->key.stack,
			       .state = state,
			       .endpoint = rbp_label_string(profile, labels, RBP_LABEL_HOLDER_ENDPOINT),
			       .thread_name = rbp_label_string(profile, labels, RBP_LABEL_HOLDER_THREAD_NAME) });
	if (calls > 0)
		RBP_VEC_PUSH(&request->calls,
			     { .call = rbp_call_of(profile, sample),
			       .start_ns = start_ns,
			       .count = calls,
			       .ns = RBP_MAX(rbp_label_number(profile, labels, RBP_LABEL_CALL_NS), 0) });
}

static int step_order(const void *a, const void *b)
{
	const struct rbp_step *first = a, *second = b;

	return RBP_COMPARE(first->start_ns, second->start_ns) ?: RBP_COMPARE(first->state, second->state);
}

static int holder_order(const void *a, const void *b)
{
	const struct rbp_step_holder *first = a, *second = b;

	return RBP_COMPARE(first->start_ns, second->start_ns) ?: RBP_COMPARE(second->ns, first->ns);
}

static int calls_order(const void *a, const void *b)
{
	const struct rbp_kept_calls *first = a, *second = b;

	return RBP_COMPARE(first->start_ns, second->start_ns) ?: RBP_COMPARE(second->ns, first->ns);
}

static int request_order(const void *a, const void *b)
{
	const struct rbp_kept_request *first = a, *second = b;

	return RBP_COMPARE(second->duration_ns, first->duration_ns) ?: RBP_COMPARE(first->id, second->id);
}

rbp_kept_requests rbp_kept_read(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table entries = RBP_TABLE(struct entry, identity);
	uint32_t types = rbp_kept_types(profile);
	rbp_kept_requests requests = { 0 };

	for (uint32_t i = 0; types && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t labels = sample->key.labels;

		if (!rbp_sample_has(sample, types) || !rbp_label_find(profile, labels, RBP_LABEL_REQUEST_ID))
			continue;
		struct rbp_kept_identity identity = rbp_kept_identity_of(profile, labels);

		read_sample(&((struct entry *)rbp_table_get(&entries, &identity, NULL))->request, profile, sample);
	}
	RBP_TABLE_EACH(struct entry, entry, &entries) {
		struct rbp_kept_request *request = &entry->request;

		/* Another tool's filter can leave steps without their request. */
		if (!request->duration_ns) {
			rbp_kept_request_clear(request);
			continue;
		}
		RBP_VEC_SORT(&request->steps, step_order);
		RBP_VEC_SORT(&request->holders, holder_order);
		RBP_VEC_SORT(&request->calls, calls_order);
		RBP_VEC_PUSH(&requests, *request);
	}
	RBP_VEC_SORT(&requests, request_order);
	return requests;
}

void rbp_kept_request_clear(struct rbp_kept_request *request)
{
	RBP_VEC_FREE(&request->steps);
	RBP_VEC_FREE(&request->holders);
	RBP_VEC_FREE(&request->calls);
}

void rbp_kept_free(rbp_kept_requests *requests)
{
	RBP_VEC_EACH(request, requests)
		rbp_kept_request_clear(request);
	RBP_VEC_FREE(requests);
}
