#include "analysis/findings/call_owners.h"

#include <string.h>

#define SEVERAL UINT32_MAX /* endpoints */

struct counted {
	uint32_t name;
	const struct rbp_endpoint_requests *requests;
};

static void add_endpoint(uint32_t *known, uint32_t endpoint)
{
	if (endpoint)
		*known = !*known || *known == endpoint ? endpoint : SEVERAL;
}

static void find_endpoints(struct rbp_call_owners *owners)
{
	const struct rbp_profile *profile = owners->analysis->profile;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		const struct rbp_label_keys *keys = &owners->analysis->breakdown.keys;

		if (sample->values[keys->wall] > 0)
			add_endpoint(&owners->endpoints[sample->key.stack],
				     rbp_profile_label(profile, sample->key.labels, keys->endpoint).text);
	}
	for (uint32_t stack = profile->stacks.count; stack-- > 1;)
		add_endpoint(&owners->endpoints[rbp_profile_stack_at(profile, stack)->parent],
			     owners->endpoints[stack]);
}

/* Arel's visitors have an `accept` too. A server may wait in `select`, and never be seen to accept. */
static bool awaits_connections(const char *name)
{
	if (strcmp(name, "IO.select") == 0 || strcmp(name, "Kernel#select") == 0)
		return true;
	return strstr(name, "accept") && (strstr(name, "Server") || strstr(name, "Socket"));
}

static void find_servers(struct rbp_call_owners *owners)
{
	const struct rbp_analysis *analysis = owners->analysis;
	const struct rbp_profile *profile = analysis->profile;
	RBP_CLEANUP(rbp_free) bool *serves = rbp_alloc(profile->stacks.count, sizeof(*serves));

	for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
		serves[stack] = serves[rbp_profile_stack_at(profile, stack)->parent] ||
				awaits_connections(rbp_profile_leaf_name(profile, stack));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		int64_t pid = rbp_profile_label(profile, sample->key.labels, analysis->breakdown.keys.pid).number;

		if (serves[sample->key.stack])
			rbp_table_get(&owners->servers, &pid, NULL);
	}
	for (size_t i = 0; i < analysis->calls.count; i++)
		if (analysis->idle_calls[i] && analysis->calls.items[i].count)
			rbp_table_get(&owners->servers, &analysis->calls.items[i].pid, NULL);
}

struct rbp_call_owners rbp_call_owners_new(const struct rbp_analysis *analysis)
{
	struct rbp_call_owners owners = {
		.analysis = analysis,
		.counted = RBP_TABLE(struct counted, name),
		.servers = RBP_SET(int64_t),
		.endpoints = rbp_alloc(analysis->profile->stacks.count, sizeof(*owners.endpoints)),
		.serves_web = rbp_responsible_has_server(&analysis->responsible, RBP_WEB_REQUEST),
	};

	RBP_VEC_EACH(requests, &analysis->requests)
		if (requests->count > 0)
			((struct counted *)rbp_table_get(&owners.counted, &requests->name, NULL))->requests = requests;
	find_endpoints(&owners);
	if (analysis->breakdown.habits.launched.count)
		find_servers(&owners);
	return owners;
}

void rbp_call_owners_clear(struct rbp_call_owners *owners)
{
	rbp_table_clear(&owners->counted);
	rbp_table_clear(&owners->servers);
	rbp_free(&owners->endpoints);
}

const struct rbp_endpoint_requests *rbp_counted_requests(const struct rbp_call_owners *owners, uint32_t endpoint)
{
	const struct counted *counted = rbp_table_find(&owners->counted, &endpoint);

	return counted ? counted->requests : NULL;
}

static const struct rbp_group *threads_named(const struct rbp_call_owners *owners, uint32_t name)
{
	return rbp_table_find(&owners->analysis->breakdown.groups,
			      &(struct rbp_group_key){ .kind = RBP_GROUP_THREAD, .name = name });
}

/* A benchmark or a test that is recorded along with its server waits for that server, whose requests tell the rest. */
static bool is_load(const struct rbp_call_owners *owners, const struct rbp_call *call)
{
	const char *peer = rbp_profile_text(owners->analysis->profile, call->peer);

	return owners->serves_web && (call->dependency == RBP_HTTP || call->dependency == RBP_OTHER_DEPENDENCY) &&
	       (rbp_starts_with(peer, "127.") || rbp_starts_with(peer, "[::1]") || *peer == '/');
}

/*
 * On a server that rbperf does not know, only samples have an endpoint. This is that of the samples at the stack's
 * line, or at the nearest caller that has any. It is 0 for any other stack.
 */
static uint32_t endpoint_by_samples(const struct rbp_call_owners *owners, uint32_t stack)
{
	const struct rbp_responsible *responsible = &owners->analysis->responsible;

	for (uint32_t at = responsible->frames[stack]; at;
	     at = rbp_profile_stack_at(responsible->profile, at)->parent) {
		const struct rbp_server_frame *server_frame = rbp_server_frame_of(responsible, at);

		if (server_frame->server || !rbp_server_frame_is_in_request(server_frame))
			break;
		if (owners->endpoints[at])
			return owners->endpoints[at];
	}
	return 0;
}

const struct rbp_group *rbp_call_owner(const struct rbp_call_owners *owners, const struct rbp_calls_key *key)
{
	const struct rbp_analysis *analysis = owners->analysis;

	if (key->endpoint)
		return rbp_endpoint_group(&analysis->breakdown, key->endpoint);
	if (rbp_leaf_rank(&analysis->responsible, analysis->responsible.frames[key->call.stack]) != RBP_RANK_APP)
		return NULL;
	const struct rbp_group *threads = threads_named(owners, key->thread_name);
	uint32_t endpoint = endpoint_by_samples(owners, key->call.stack);

	if (endpoint == SEVERAL)
		return threads;
	if (endpoint)
		return rbp_counted_requests(owners, endpoint) ? NULL
							      : rbp_endpoint_group(&analysis->breakdown, endpoint);
	return threads && !threads->runs_requests && !is_load(owners, &key->call) ? threads : NULL;
}

const struct rbp_group *rbp_sample_second_owner(const struct rbp_call_owners *owners, const struct rbp_sample *sample)
{
	const struct rbp_profile *profile = owners->analysis->profile;
	const struct rbp_label_keys *keys = &owners->analysis->breakdown.keys;
	uint32_t endpoint = rbp_profile_label(profile, sample->key.labels, keys->endpoint).text;

	if (!endpoint || rbp_counted_requests(owners, endpoint))
		return NULL;
	return threads_named(owners, rbp_profile_label(profile, sample->key.labels, keys->thread_name).text);
}

bool rbp_call_is_of_script(const struct rbp_call_owners *owners, const struct rbp_calls_row *row)
{
	const struct rbp_analysis *analysis = owners->analysis;

	return strcmp(rbp_profile_text(analysis->profile, row->key.thread_name), "main") == 0 &&
	       rbp_table_find(&analysis->breakdown.habits.launched, &row->pid) &&
	       !rbp_table_find(&owners->servers, &row->pid) &&
	       !rbp_server_frame_is_in_request(rbp_server_frame_of(&analysis->responsible, row->key.call.stack));
}
