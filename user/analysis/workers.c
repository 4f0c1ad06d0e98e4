/*
 * A thread is a worker if it was seen in a server's loop or in its frame for one request. Some runners use a general
 * pool, whose loop says nothing, so a thread is one too if its process has a worker whose name differs only in a
 * number.
 */
#include "analysis/workers.h"

#include "analysis/percent.h"

/* Puma's control app has a pool of its own. */
#define CONTROL_THREADS "puma ctl"
/* A process that lives for less of the recording than this does not add to their number. */
#define BRIEF_LIFE_SHARE 0.1

struct thread {
	struct rbp_thread_key key;
	const struct rbp_server *server;
	uint32_t name;
	bool is_launched, has_id; /* threads without an id were summed */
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
	const struct rbp_server_frame *server_frame = rbp_server_frame_of(census->responsible, sample->key.stack);
	bool is_of_kind = server_frame->server && server_frame->server->kind == census->kind;
	struct rbp_thread_key key = rbp_thread_key_of(&breakdown->keys, sample->key.labels);
	bool is_launched = rbp_table_find(&breakdown->habits.launched, &key.process);
	int64_t ns = sample->values[breakdown->keys.wall];

	key.process = rbp_process_key(breakdown->profile, sample->key.labels, breakdown->process_labels);
	struct thread *thread = rbp_table_get(&census->threads, &key, NULL);

	thread->is_launched = is_launched;
	thread->has_id = rbp_profile_label(breakdown->profile, sample->key.labels, breakdown->keys.thread_id).key;
	rbp_value_add(&thread->lifetime_ns, ns);
	if (!thread->server)
		thread->name =
			rbp_profile_label(breakdown->profile, sample->key.labels, breakdown->keys.thread_name).text;
	if (is_of_kind && rbp_server_frame_is_of_worker(server_frame))
		thread->server = server_frame->server;
	if (attribution.activity != RBP_BUSY)
		return;
	rbp_state_times_add(&thread->busy, attribution.state, ns);
	if (!rbp_server_frame_is_in_request(server_frame) &&
	    rbp_group_at(breakdown, attribution.group)->key.kind != RBP_GROUP_ENDPOINT)
		rbp_state_times_add(&thread->between, attribution.state, ns);
	if (is_of_kind && server_frame->role == RBP_INTAKE_LOOP)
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

struct process {
	uint64_t key;
	int64_t life_ns; /* that of its oldest thread */
	int64_t workers, workers_life_ns, longest_worker_life_ns;
	bool is_launched;
};

/* A new table. */
static struct rbp_table processes_of(const struct rbp_table *threads)
{
	struct rbp_table processes = RBP_TABLE(struct process, key);

	RBP_TABLE_EACH(struct thread, thread, threads) {
		struct process *process = rbp_table_get(&processes, &thread->key.process, NULL);

		process->is_launched = thread->is_launched;
		if (thread->has_id || thread->server)
			process->life_ns = RBP_MAX(process->life_ns, thread->lifetime_ns);
		if (!thread->server)
			continue;
		process->workers++;
		rbp_value_add(&process->workers_life_ns, thread->lifetime_ns);
		process->longest_worker_life_ns = RBP_MAX(process->longest_worker_life_ns, thread->lifetime_ns);
	}
	return processes;
}

/*
 * A pool may start its threads as it needs them. Far more threads than were alive on average have replaced each other.
 */
static double pool_size(const struct process *process)
{
	double mean = (double)process->workers_life_ns / (double)process->longest_worker_life_ns;

	return (double)process->workers <= 2 * mean ? (double)process->workers : ceil(mean);
}

/* Processes are replaced too, so theirs is a mean number. A server that was launched has none while it boots. */
static void count_workers(struct rbp_workers *workers, const struct census *census)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table processes = processes_of(&census->threads);
	double duration_ns = (double)census->breakdown->profile->duration_ns;
	double seen = 0, threads = 0, life_ns = 0, span_ns = 0;

	RBP_TABLE_EACH(struct process, process, &processes) {
		if (!process->workers)
			continue;
		seen++;
		threads += pool_size(process);
		life_ns += (double)process->life_ns;
		span_ns = fmax(span_ns,
			       process->is_launched || duration_ns <= 0 ? (double)process->life_ns : duration_ns);
	}
	workers->processes = rbp_whole(fmax(fmin(ceil(life_ns / span_ns - BRIEF_LIFE_SHARE), seen), 1));
	workers->threads = rbp_whole(round(threads / seen * (double)workers->processes));
}

static struct rbp_workers sum_workers(const struct census *census)
{
	struct rbp_workers workers = { .server = commonest_server(&census->threads), .intake = census->intake };

	RBP_TABLE_EACH(struct thread, thread, &census->threads) {
		if (!thread->server)
			continue;
		rbp_value_add(&workers.lifetime_ns, thread->lifetime_ns);
		rbp_state_times_add_all(&workers.busy, thread->busy.ns);
		rbp_state_times_add_all(&workers.between, thread->between.ns);
	}
	if (workers.server)
		count_workers(&workers, census);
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
