/*
 * A thread is a worker if it was seen in a server's loop or in its frame for one request. Some runners use a general
 * pool, whose loop says nothing, so a thread is one too if its process has a worker whose name differs only in a
 * number.
 */
#include "analysis/workers.h"

#include <math.h>

/* Puma's control app has a pool of its own. */
#define CONTROL_THREADS "puma ctl"
/* A thread that lives for less of the recording than this does not make the pool larger. */
#define BRIEF_LIFE_SHARE 0.1

struct thread {
	struct rbp_thread_key key;
	const struct rbp_server *server;
	uint32_t name;
	bool is_launched;
	int64_t lifetime_ns;
	struct rbp_state_times busy, between;
};

/* The threads of one process whose names differ only in a number. */
struct crew {
	struct crew_key {
		uint64_t process, leader;
	} key;
	const struct rbp_server *server;
};

struct census {
	const struct rbp_breakdown *breakdown;
	const struct rbp_responsible *responsible;
	enum rbp_request_kind kind;
	struct rbp_table threads, crews;
	struct rbp_thread_pools pools;
	struct rbp_state_times intake;
};

static void census_clear(struct census *census)
{
	rbp_table_clear(&census->threads);
	rbp_table_clear(&census->crews);
	rbp_thread_pools_clear(&census->pools);
}

static void add_sample(struct census *census, const struct rbp_sample *sample, struct rbp_attribution attribution)
{
	const struct rbp_breakdown *breakdown = census->breakdown;
	const struct rbp_landmark *landmark = rbp_landmark_of(census->responsible, sample->key.stack);
	bool is_of_kind = landmark->server && landmark->server->kind == census->kind;
	struct rbp_thread_key key = rbp_thread_key_of(&breakdown->keys, sample->key.labels);
	bool is_launched = rbp_table_find(&breakdown->habits.launched, &key.process);
	int64_t ns = sample->values[breakdown->keys.wall];

	key.process = rbp_process_key(breakdown->profile, sample->key.labels, breakdown->process_labels);
	struct thread *thread = rbp_table_get(&census->threads, &key, NULL);

	thread->is_launched = is_launched;
	rbp_value_add(&thread->lifetime_ns, ns);
	if (!thread->server)
		thread->name =
			rbp_profile_label(breakdown->profile, sample->key.labels, breakdown->keys.thread_name).text;
	if (is_of_kind && rbp_landmark_is_of_worker(landmark))
		thread->server = landmark->server;
	if (attribution.activity != RBP_BUSY)
		return;
	rbp_state_times_add(&thread->busy, attribution.state, ns);
	if (!rbp_landmark_is_in_request(landmark) &&
	    rbp_group_at(breakdown, attribution.group)->key.kind != RBP_GROUP_ENDPOINT)
		rbp_state_times_add(&thread->between, attribution.state, ns);
	if (is_of_kind && landmark->role == RBP_INTAKE_LOOP)
		rbp_state_times_add(&census->intake, attribution.state, ns);
}

static struct crew *crew_of(struct census *census, const struct thread *thread)
{
	struct crew_key key = {
		.process = thread->key.process,
		.leader = rbp_thread_pool_of(&census->pools, census->breakdown->profile, thread->name).leader,
	};

	return rbp_table_get(&census->crews, &key, NULL);
}

/* Leaves a server only to the threads that are workers. */
static void choose_workers(struct census *census)
{
	RBP_TABLE_EACH(struct thread, thread, &census->threads) {
		if (rbp_starts_with(rbp_profile_text(census->breakdown->profile, thread->name), CONTROL_THREADS))
			thread->server = NULL;
		if (thread->server && !thread->server->has_one_thread)
			crew_of(census, thread)->server = thread->server;
	}
	RBP_TABLE_EACH(struct thread, thread, &census->threads)
		if (!thread->server)
			thread->server = crew_of(census, thread)->server;
}

struct headcount {
	const struct rbp_server *server;
	size_t threads;
};

static const struct rbp_server *commonest_server(const struct rbp_table *threads)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table counts = RBP_TABLE(struct headcount, server);
	struct headcount most = { 0 };

	RBP_TABLE_EACH(struct thread, thread, threads) {
		struct headcount *count = rbp_table_get(&counts, &thread->server, NULL);

		if (thread->server && ++count->threads > most.threads)
			most = *count;
	}
	return most.server;
}

/* Workers come and go, so this is their mean number, from 1 to the number that were seen. */
static int64_t count_at_a_time(int64_t lifetime_ns, int64_t span_ns, int64_t seen)
{
	return (int64_t)fmax(fmin(ceil((double)lifetime_ns / (double)span_ns - BRIEF_LIFE_SHARE), (double)seen), 1);
}

static struct rbp_workers sum_workers(const struct census *census)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table processes = RBP_SET(uint64_t);
	struct rbp_workers workers = { .server = commonest_server(&census->threads), .intake = census->intake };
	int64_t seen = 0, span_ns = 0;

	RBP_TABLE_EACH(struct thread, thread, &census->threads) {
		if (!thread->server)
			continue;
		seen++;
		rbp_table_get(&processes, &thread->key.process, NULL);
		rbp_value_add(&workers.lifetime_ns, thread->lifetime_ns);
		rbp_state_times_add_all(&workers.busy, thread->busy.ns);
		rbp_state_times_add_all(&workers.between, thread->between.ns);
		/* A server that was launched has no workers while it boots. */
		int64_t duration_ns = census->breakdown->profile->duration_ns;

		span_ns = RBP_MAX(span_ns, thread->is_launched || duration_ns <= 0 ? thread->lifetime_ns : duration_ns);
	}
	if (!seen)
		return workers;
	workers.threads = count_at_a_time(workers.lifetime_ns, span_ns, seen);
	workers.processes = RBP_MIN(workers.threads, (int64_t)processes.count);
	return workers;
}

struct rbp_workers rbp_workers_of(const struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible,
				  enum rbp_request_kind kind)
{
	const struct rbp_profile *profile = breakdown->profile;
	RBP_CLEANUP(census_clear)
	struct census census = {
		.breakdown = breakdown,
		.responsible = responsible,
		.kind = kind,
		.threads = RBP_TABLE(struct thread, key),
		.crews = RBP_TABLE(struct crew, key),
		.pools = rbp_thread_pools_new(),
	};

	if (!rbp_breakdown_has_states(breakdown) || !rbp_responsible_has_server(responsible, kind))
		return (struct rbp_workers){ 0 };
	for (uint32_t i = 0; i < profile->samples.count; i++)
		if (rbp_profile_sample_at(profile, i)->values[breakdown->keys.wall] > 0)
			add_sample(&census, rbp_profile_sample_at(profile, i), breakdown->samples[i]);
	choose_workers(&census);
	return sum_workers(&census);
}
