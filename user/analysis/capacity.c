#include "analysis/capacity.h"

#include <math.h>

#include "analysis/percent.h"
#include "analysis/wording.h"

#define FULL_PERCENT 90 /* in use, at which workers are too few if the queue cannot be seen */
#define LOADED_PERCENT 50 /* in use, from which the cores can be their limit though nothing queues */
#define QUEUE_PERCENT 20 /* of the time from arrival to end */
/* These four are of the workers' busy time. */
#define CORES_PERCENT 20
#define GVL_PERCENT 25
#define LOCK_PERCENT 50
#define POOL_PERCENT 10
/* Of one core, in a process whose threads are all in use. Above that with few GVL waits, it runs without the GVL. */
#define LEAST_FULL_CORE 0.6
#define MOST_FULL_CORE 1.2
#define SOME_GVL_PERCENT 5
#define SAFE_CORE 0.8 /* that more threads may bring a process to */
#define LEAST_CONTENTION_PERCENT 10 /* of one worker's life, for waits to be a limit when nothing queues */
#define MOST_GROWTH 8 /* a backlog would ask for a worker for each of its jobs */

/* Jobs are put in a queue so that they can wait, and many runners look at it only now and then. */
static const struct {
	int64_t least_mean_ns;
	double least_percent_in_use;
} shortages[RBP_REQUEST_KINDS] = {
	[RBP_WEB_REQUEST] = { .least_mean_ns = 5 * (int64_t)RBP_MS, .least_percent_in_use = 10 },
	[RBP_JOB] = { .least_mean_ns = 100 * (int64_t)RBP_MS, .least_percent_in_use = 70 },
};

static double percent_busy_in(const struct rbp_workers *workers, enum rbp_state state)
{
	return rbp_percent(workers->busy.ns[state], workers->busy.total_ns);
}

double rbp_percent_in_use(const struct rbp_workers *workers)
{
	return rbp_percent(workers->busy.total_ns, workers->lifetime_ns);
}

/* The load may fill only a part of the recording. The kept requests are a fair sample, so they show which. */
static double percent_in_use_under_load(const struct rbp_workers *workers, const struct rbp_profile *profile,
					const rbp_kept_requests *kept)
{
	double first_ns = INFINITY, last_ns = -INFINITY;

	RBP_VEC_EACH(request, kept) {
		if (request->kind != workers->server->kind)
			continue;
		first_ns = fmin(first_ns, (double)request->start_ns - fmax((double)request->queue_ns, 0));
		last_ns = fmax(last_ns, (double)request->start_ns + (double)request->duration_ns);
	}
	double span_ns = last_ns - fmax(first_ns, (double)profile->start_ns);
	double percent = span_ns > 0 ? 100 * (double)workers->busy.total_ns / ((double)workers->threads * span_ns) : 0;

	return fmax(fmin(percent, 100), rbp_percent_in_use(workers));
}

static double time_kept_from_running(const struct rbp_state_times *times)
{
	return (double)times->ns[RBP_GVL_WAIT] + (double)times->ns[RBP_RUNNABLE] + (double)times->ns[RBP_STOPPED];
}

/*
 * A request also queues while a worker is free, if that worker or the thread that takes requests in is kept from
 * running. Other findings tell that time. The latter thread can hold up a request for each free worker of its process.
 */
static double wait_for_free_worker(const struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;
	double free_ns = (double)workers->lifetime_ns - (double)workers->busy.total_ns;
	double intake_ns =
		time_kept_from_running(&workers->intake) * (double)workers->threads / (double)workers->processes;

	return (double)capacity->load.queue_ns - time_kept_from_running(&workers->between) - fmin(intake_ns, free_ns);
}

static bool knows_queue(const struct rbp_load *load)
{
	return load->queue_count > load->count / 2;
}

static int64_t find_shortage(const struct rbp_capacity *capacity)
{
	const struct rbp_load *load = &capacity->load;
	enum rbp_request_kind kind = capacity->workers.server->kind;
	double waited_ns = wait_for_free_worker(capacity);

	if (!knows_queue(load) || load->count <= capacity->workers.threads || !capacity->workers.busy.total_ns)
		return 0;
	bool is_long = waited_ns >= (double)shortages[kind].least_mean_ns * (double)load->queue_count &&
		       100 * waited_ns >= QUEUE_PERCENT * ((double)load->queue_ns + (double)load->total_ns);
	bool can_have_been_full = capacity->percent_in_use_under_load >= shortages[kind].least_percent_in_use;

	return is_long && can_have_been_full ? rbp_whole(waited_ns) : 0;
}

/* The share of a request's time that it is on a CPU when nothing is in its way. */
static double cpu_share(const struct rbp_workers *workers)
{
	const struct rbp_state_times *busy = &workers->busy;

	return rbp_percent(rbp_cpu_time(busy), busy->total_ns - busy->ns[RBP_GVL_WAIT] - busy->ns[RBP_RUNNABLE]) / 100;
}

static bool lacks_cores(const struct rbp_workers *workers)
{
	return percent_busy_in(workers, RBP_RUNNABLE) >= CORES_PERCENT &&
	       workers->busy.ns[RBP_RUNNABLE] >= rbp_cpu_time(&workers->busy) / 2;
}

/* Whether a process's threads use most of one core between them when they are all in use. */
static bool fills_a_core(const struct rbp_workers *workers)
{
	double cores = cpu_share(workers) * (double)workers->threads / (double)workers->processes;

	return cores >= LEAST_FULL_CORE &&
	       (cores <= MOST_FULL_CORE || percent_busy_in(workers, RBP_GVL_WAIT) >= SOME_GVL_PERCENT);
}

/* A request waits for the GVL on the thread that takes it in too. */
static bool waits_much_for_gvl(const struct rbp_workers *workers)
{
	struct rbp_state_times all = workers->busy;

	rbp_state_times_add_all(&all, workers->intake.ns);
	return rbp_percent(all.ns[RBP_GVL_WAIT], all.total_ns) >= GVL_PERCENT &&
	       rbp_percent(all.ns[RBP_GVL_WAIT], workers->lifetime_ns / workers->threads) >= LEAST_CONTENTION_PERCENT;
}

/* A wait for a connection from a pool that rbperf does not know has the state `wait`. */
static double percent_waiting_for_others(const struct rbp_workers *workers)
{
	return percent_busy_in(workers, RBP_LOCK) + percent_busy_in(workers, RBP_WAIT);
}

static int64_t pool_wait_of(const struct rbp_breakdown *breakdown, const rbp_requests *requests,
			    enum rbp_request_kind kind, const struct rbp_tally *pool_waits)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares victims = rbp_tally_rank(pool_waits, RBP_BY_VICTIM);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table endpoints = RBP_SET(uint32_t);
	int64_t ns = 0;

	RBP_VEC_EACH(endpoint, requests)
		if (endpoint->kind == kind)
			rbp_table_get(&endpoints, &endpoint->name, NULL);
	RBP_VEC_EACH(victim, &victims) {
		const struct rbp_group *group = rbp_group_at(breakdown, victim->key);

		if (group->key.kind == RBP_GROUP_ENDPOINT && rbp_table_find(&endpoints, &group->key.name))
			rbp_value_add(&ns, victim->value);
	}
	return ns;
}

static double percent_waiting_for_pools(const struct rbp_capacity *capacity)
{
	return rbp_percent(capacity->pool_ns, capacity->workers.busy.total_ns);
}

static enum rbp_limit find_limit(const struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;
	bool is_short =
		capacity->shortage_ns || (!knows_queue(&capacity->load) && rbp_percent_in_use(workers) >= FULL_PERCENT);
	bool has_threads = !workers->server->has_one_thread;

	if (is_short && percent_waiting_for_others(workers) >= LOCK_PERCENT)
		return RBP_LIMIT_LOCK;
	if (lacks_cores(workers))
		return is_short || rbp_percent_in_use(workers) >= LOADED_PERCENT ? RBP_LIMIT_CORES : RBP_NO_LIMIT;
	if (has_threads && waits_much_for_gvl(workers))
		return RBP_LIMIT_GVL;
	if (!is_short)
		return RBP_NO_LIMIT;
	if (has_threads && fills_a_core(workers))
		return RBP_LIMIT_GVL;
	return has_threads && percent_waiting_for_pools(capacity) >= POOL_PERCENT ? RBP_LIMIT_LOCK : RBP_LIMIT_WORKERS;
}

/* A request that waits for twice as long as it runs has found two others ahead of it for each worker. */
static double requests_at_once(const struct rbp_capacity *capacity)
{
	return (double)capacity->workers.threads *
	       (1 + (double)capacity->shortage_ns / (double)capacity->workers.busy.total_ns);
}

static int64_t grown(double wanted, int64_t now)
{
	return (int64_t)fmin(fmax(round(wanted), (double)now + 1), (double)now * MOST_GROWTH);
}

/* The mean number in use, and twice its standard deviation if requests arrive at random. */
static void size_for_spare_workers(struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;
	double in_use = (double)workers->threads * rbp_percent_in_use(workers) / 100;

	capacity->wanted_threads = (int64_t)fmin(fmax(ceil(in_use + 2 * sqrt(in_use)), 1), (double)workers->threads);
	capacity->wanted_processes = RBP_MIN(workers->processes, capacity->wanted_threads);
}

/* Each process gets as many threads as its core can keep going. */
static void size_for_more_workers(struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;
	double most_threads = workers->server->has_one_thread ? 1 : floor(SAFE_CORE / fmax(cpu_share(workers), 0.001));

	most_threads = fmax(most_threads, ceil((double)workers->threads / (double)workers->processes));
	capacity->wanted_threads = grown(requests_at_once(capacity), workers->threads);
	capacity->wanted_processes =
		(int64_t)fmax(ceil((double)capacity->wanted_threads / most_threads), (double)workers->processes);
}

/* A process for each request that wants to run Ruby code at the same time, each with the threads that it has now. */
static void size_for_more_processes(struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;
	double threads = (double)workers->threads / (double)workers->processes;
	double cpu_ns = fmax((double)rbp_cpu_time(&workers->busy), 1);
	double wanted = capacity->shortage_ns
				? requests_at_once(capacity) * fmax(cpu_share(workers), 1 / threads)
				: (double)workers->processes * (1 + (double)workers->busy.ns[RBP_GVL_WAIT] / cpu_ns);

	capacity->wanted_processes = grown(fmin(wanted, requests_at_once(capacity)), workers->processes);
	capacity->wanted_threads = llround((double)capacity->wanted_processes * threads);
}

static void size(struct rbp_capacity *capacity)
{
	if (capacity->limit == RBP_NO_LIMIT)
		size_for_spare_workers(capacity);
	else if (capacity->limit == RBP_LIMIT_WORKERS && capacity->shortage_ns)
		size_for_more_workers(capacity);
	else if (capacity->limit == RBP_LIMIT_GVL)
		size_for_more_processes(capacity);
}

static const char *about(int64_t wanted, int64_t now)
{
	return wanted >= now * MOST_GROWTH ? "at least" : "about";
}

static char *advise_more_workers(const struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;
	char *text = rbp_format("more %ss would help", rbp_worker_noun(workers));

	if (!workers->server->has_one_thread && capacity->pool_ns)
		rbp_sentence_add(&text, " if the connection pool grows with them");
	if (!workers->server->has_one_thread)
		rbp_sentence_add(&text, ", as only %.0f%% of the work is on a CPU", 100 * fmin(cpu_share(workers), 1));
	if (!capacity->wanted_threads)
		return text;
	rbp_sentence_add(&text, ": run %s %s", about(capacity->wanted_threads, workers->threads),
			 rbp_count_text(capacity->wanted_threads).text);
	if (!workers->server->has_one_thread && capacity->wanted_processes > 1)
		rbp_sentence_add(&text, " in all, in %s processes", rbp_count_text(capacity->wanted_processes).text);
	if (cpu_share(workers) >= LEAST_FULL_CORE)
		rbp_sentence_add(&text, ", if there are cores for them");
	return text;
}

static char *advise_more_processes(const struct rbp_capacity *capacity)
{
	return rbp_format(
		"more threads would gain little, as a process runs Ruby code on one core at a time: run %s %s "
		"processes, if there are cores for them",
		about(capacity->wanted_processes, capacity->workers.processes),
		rbp_count_text(capacity->wanted_processes).text);
}

static char *advise_nothing(const struct rbp_capacity *capacity)
{
	char *text = rbp_format("this load needs no more %s",
				capacity->workers.server->has_one_thread ? "workers" : "threads or processes");

	if (capacity->wanted_threads < capacity->workers.threads && capacity->load.count)
		rbp_sentence_add(&text, "; about %s %s%s would do", rbp_count_text(capacity->wanted_threads).text,
				 rbp_worker_noun(&capacity->workers), rbp_plural(capacity->wanted_threads));
	return text;
}

static char *advise(const struct rbp_capacity *capacity)
{
	const struct rbp_workers *workers = &capacity->workers;

	switch (capacity->limit) {
	case RBP_LIMIT_WORKERS:
		return advise_more_workers(capacity);
	case RBP_LIMIT_GVL:
		return advise_more_processes(capacity);
	case RBP_LIMIT_CORES:
		return rbp_format(
			"more %s would gain little, as %.0f%% of the busy time is a wait for a core: add cores first",
			workers->server->has_one_thread ? "workers" : "threads or processes",
			percent_busy_in(workers, RBP_RUNNABLE));
	case RBP_LIMIT_LOCK:
		if (percent_waiting_for_others(workers) < LOCK_PERCENT)
			return rbp_format(
				"more threads alone would gain little, as %.0f%% of the busy time is a wait for a "
				"connection pool: shorten that wait first",
				percent_waiting_for_pools(capacity));
		return rbp_format("more %ss would gain little, as %.0f%% of the busy time is a wait for a lock, a pool "
				  "or another thread: shorten that wait first",
				  rbp_worker_noun(workers), percent_waiting_for_others(workers));
	default:
		return advise_nothing(capacity);
	}
}

rbp_capacities rbp_capacities_of(const struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible,
				 const rbp_requests *requests, const rbp_kept_requests *kept,
				 const struct rbp_tally *pool_waits)
{
	rbp_capacities capacities = { 0 };

	for (enum rbp_request_kind kind = RBP_WEB_REQUEST; kind <= RBP_JOB; kind++) {
		struct rbp_capacity capacity = { .workers = rbp_workers_of(breakdown, responsible, kind),
						 .load = rbp_load_of(requests, kind) };

		if (!capacity.workers.server)
			continue;
		capacity.percent_in_use_under_load =
			percent_in_use_under_load(&capacity.workers, breakdown->profile, kept);
		capacity.shortage_ns = find_shortage(&capacity);
		capacity.pool_ns = pool_wait_of(breakdown, requests, kind, pool_waits);
		capacity.limit = find_limit(&capacity);
		size(&capacity);
		capacity.advice = advise(&capacity);
		RBP_VEC_PUSH(&capacities, capacity);
	}
	return capacities;
}

void rbp_capacities_free(rbp_capacities *capacities)
{
	RBP_VEC_EACH(capacity, capacities)
		free(capacity->advice);
	RBP_VEC_FREE(capacities);
}

const char *rbp_worker_noun(const struct rbp_workers *workers)
{
	return workers->server->has_one_thread ? "worker" : "thread";
}

char *rbp_workers_use_text(const struct rbp_workers *workers)
{
	char *text = rbp_format("%s's %s %s%s", workers->server->name, rbp_count_text(workers->threads).text,
				rbp_worker_noun(workers), rbp_plural(workers->threads));

	if (!workers->server->has_one_thread && workers->processes > 1)
		rbp_sentence_add(&text, " in %s processes", rbp_count_text(workers->processes).text);
	rbp_sentence_add(&text, " %s %.0f%% in use", workers->threads == 1 ? "was" : "were",
			 rbp_percent_in_use(workers));
	return text;
}
