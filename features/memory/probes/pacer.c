#include "features/memory/probes/pacer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#define MAX_PROBES (512 * RBP_ALLOC_PROBES)
#define MAX_WORKERS 64
#define SHORTEST_WINDOW_NS (200 * RBP_US)
#define LONGEST_CYCLE_NS (10 * RBP_SECOND) /* what went unprobed for longer is not made up for */
#define NEVER UINT64_MAX

struct rbp_paced_probe {
	struct rbp_window_key key;
	struct rbp_uprobe_plan plan; /* with a descriptor of its own */
	struct rbp_window window;
	struct rbp_pace pace;
	struct rbp_uprobe steady; /* the probe, while it stays */
	uint64_t covered_ns; /* the windows so far stand for the time up to here */
	uint64_t due_ns; /* of the next window */
	int error;
	bool is_steady, tried, busy, released;
};

/* One worker keeps the time, and the idle others wait to take over from it. */
struct rbp_pacer {
	const struct rbp_capture *capture;
	pthread_mutex_t lock; /* for all of this, and of each probe */
	pthread_cond_t changed, vacant, tried;
	RBP_VEC(struct rbp_paced_probe *) probes;
	pthread_t workers[MAX_WORKERS];
	size_t worker_count, most_workers, idle;
	unsigned short random[3];
	bool has_timekeeper, ending;
};

static uint64_t now_of(const struct rbp_pacer *pacer)
{
	return rbp_capture_now(pacer->capture);
}

static struct timespec deadline_of(const struct rbp_pacer *pacer, uint64_t when_ns)
{
	uint64_t own_ns = rbp_excess(when_ns, now_of(pacer)) + rbp_now_ns();

	return (struct timespec){ (time_t)(own_ns / RBP_SECOND), (long)(own_ns % RBP_SECOND) };
}

static void publish(const struct rbp_pacer *pacer, const struct rbp_paced_probe *probe)
{
	if (!probe->released)
		rbp_capture_window_set(pacer->capture, probe->key, &probe->window);
}

static uint64_t due_of(const struct rbp_paced_probe *probe)
{
	if (probe->busy || (probe->error && !probe->released))
		return NEVER;
	if (probe->released)
		return 0;
	if (probe->pace.duty >= 1)
		return probe->is_steady ? NEVER : probe->covered_ns;
	return probe->is_steady ? 0 : probe->due_ns;
}

static void plan_window(struct rbp_pacer *pacer, struct rbp_paced_probe *probe)
{
	probe->due_ns = probe->covered_ns +
			(uint64_t)(erand48(pacer->random) * (1 - probe->pace.duty) * (double)probe->pace.cycle_ns);
}

/* Perf events are removed one by one, and the rest trap meanwhile: the busiest goes first. */
static bool attach(struct rbp_pacer *pacer, struct rbp_paced_probe *probe, struct rbp_uprobe *uprobe)
{
	struct rbp_uprobe_plan plan = probe->plan;

	plan.sites.offsets[0] = probe->plan.sites.offsets[probe->pace.busiest_site];
	plan.sites.offsets[probe->pace.busiest_site] = probe->plan.sites.offsets[0];
	pthread_mutex_unlock(&pacer->lock);
	int ret = rbp_uprobe_attach(uprobe, rbp_capture_program(pacer->capture, plan.program), &plan);
	pthread_mutex_lock(&pacer->lock);
	probe->error = -ret;
	return !ret;
}

static void stay(struct rbp_pacer *pacer, struct rbp_paced_probe *probe)
{
	probe->is_steady = attach(pacer, probe, &probe->steady);
	probe->window.number += probe->tried;
	probe->window.open_ns = now_of(pacer);
	probe->window.close_ns = NEVER;
	probe->window.scale = RBP_ALLOC_UNIT;
	publish(pacer, probe);
}

/* The window's length is fixed before it opens, so a late removal costs traps but skews nothing. */
static void hold_window(struct rbp_pacer *pacer, struct rbp_paced_probe *probe, struct rbp_uprobe *uprobe)
{
	if (!attach(pacer, probe, uprobe))
		return;
	const struct rbp_pace pace = probe->pace;
	uint64_t now = now_of(pacer), start = RBP_MAX(probe->covered_ns, rbp_excess(now, LONGEST_CYCLE_NS));
	uint64_t cycle_ns = RBP_MAX(pace.cycle_ns, rbp_excess(now, start));
	uint64_t length_ns = RBP_MAX((uint64_t)(pace.duty * (double)cycle_ns), SHORTEST_WINDOW_NS);
	uint64_t end = RBP_MAX(start + cycle_ns, now + length_ns);
	struct timespec deadline = deadline_of(pacer, now + length_ns);

	probe->window.number++;
	probe->window.open_ns = now;
	probe->window.close_ns = now + length_ns;
	/* The process gets more done outside the window, where nothing traps. */
	probe->window.scale =
		lround(RBP_ALLOC_UNIT * (1 + (1 + pace.load) * (double)(end - start - length_ns) / (double)length_ns));
	publish(pacer, probe);
	probe->covered_ns = end;
	plan_window(pacer, probe);
	pthread_mutex_unlock(&pacer->lock);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
		;
	pthread_mutex_lock(&pacer->lock);
}

static void discard(struct rbp_pacer *pacer, struct rbp_paced_probe *probe)
{
	RBP_VEC_EACH(slot, &pacer->probes)
		if (*slot == probe)
			*slot = pacer->probes.items[--pacer->probes.count];
	rbp_close(&probe->plan.file);
	free(probe);
}

/* Does what is due for the probe. It is free for another worker before the long wait of a removal. */
static void serve(struct rbp_pacer *pacer, struct rbp_paced_probe *probe)
{
	struct rbp_uprobe leaving = probe->steady;

	probe->steady = (struct rbp_uprobe){ 0 };
	if (probe->released) {
		discard(pacer, probe);
	} else {
		probe->busy = true;
		if (probe->is_steady) {
			probe->is_steady = false;
			probe->window.close_ns = probe->covered_ns = now_of(pacer);
			publish(pacer, probe);
			plan_window(pacer, probe);
		} else if (probe->pace.duty >= 1) {
			stay(pacer, probe);
		} else {
			hold_window(pacer, probe, &leaving);
		}
		probe->busy = false;
		probe->tried = true;
		pthread_cond_broadcast(&pacer->tried);
	}
	pthread_cond_signal(&pacer->changed);
	pthread_mutex_unlock(&pacer->lock);
	rbp_uprobe_detach(&leaving);
	pthread_mutex_lock(&pacer->lock);
}

/* Waits for a probe to be due. NULL at the end. */
static struct rbp_paced_probe *wait_for_due(struct rbp_pacer *pacer)
{
	while (!pacer->ending || pacer->probes.count) {
		struct rbp_paced_probe *next = NULL;

		RBP_VEC_EACH(probe, &pacer->probes)
			next = due_of(*probe) < (next ? due_of(next) : NEVER) ? *probe : next;
		if (next && due_of(next) <= now_of(pacer))
			return next;
		if (next) {
			struct timespec deadline = deadline_of(pacer, due_of(next));

			pthread_cond_clockwait(&pacer->changed, &pacer->lock, CLOCK_MONOTONIC, &deadline);
		} else {
			pthread_cond_wait(&pacer->changed, &pacer->lock);
		}
	}
	return NULL;
}

static void *work(void *argument);

static void hire(struct rbp_pacer *pacer)
{
	if (pacer->worker_count < pacer->most_workers)
		pacer->worker_count += !pthread_create(&pacer->workers[pacer->worker_count], NULL, work, pacer);
}

static void *work(void *argument)
{
	struct rbp_pacer *pacer = argument;
	struct rbp_paced_probe *probe;

	pthread_mutex_lock(&pacer->lock);
	do {
		for (pacer->idle++; pacer->has_timekeeper;)
			pthread_cond_wait(&pacer->vacant, &pacer->lock);
		pacer->idle--;
		pacer->has_timekeeper = true;
		probe = wait_for_due(pacer);
		pacer->has_timekeeper = false;
		pthread_cond_signal(&pacer->vacant);
		if (probe && !pacer->idle)
			hire(pacer);
		if (probe)
			serve(pacer, probe);
	} while (probe);
	pthread_mutex_unlock(&pacer->lock);
	return NULL;
}

struct rbp_pacer *rbp_pacer_new(const struct rbp_capture *capture)
{
	struct rbp_pacer *pacer = rbp_alloc(1, sizeof(*pacer));
	uint64_t seed = rbp_now_ns();

	pacer->capture = capture;
	/* The removal of a perf event holds a lock through its wait: a second window would stay open behind it. */
	pacer->most_workers = rbp_uprobe_is_link(rbp_capture_program(capture, "on_refill")) ? MAX_WORKERS : 1;
	memcpy(pacer->random, &seed, sizeof(pacer->random));
	pthread_mutex_init(&pacer->lock, NULL);
	pthread_cond_init(&pacer->changed, NULL);
	pthread_cond_init(&pacer->vacant, NULL);
	pthread_cond_init(&pacer->tried, NULL);
	return pacer;
}

void rbp_pacer_free(struct rbp_pacer **pointer)
{
	struct rbp_pacer *pacer = *pointer;

	if (!pacer)
		return;
	pthread_mutex_lock(&pacer->lock);
	pacer->ending = true;
	pthread_cond_signal(&pacer->changed);
	for (size_t i = 0; i < pacer->worker_count; i++) {
		pthread_mutex_unlock(&pacer->lock);
		pthread_join(pacer->workers[i], NULL);
		pthread_mutex_lock(&pacer->lock);
	}
	RBP_VEC_EACH(probe, &pacer->probes) {
		rbp_close(&(*probe)->plan.file);
		free(*probe);
	}
	pthread_mutex_unlock(&pacer->lock);
	RBP_VEC_FREE(&pacer->probes);
	rbp_free(pointer);
}

static bool has_room(const struct rbp_pacer *pacer, uint32_t family)
{
	uint64_t used = 0, held = 0;

	RBP_VEC_EACH(probe, &pacer->probes) {
		used += (*probe)->plan.file >= 0;
		held += (*probe)->plan.file >= 0 && (*probe)->plan.family == family;
	}
	return rbp_uprobe_has_room(MAX_PROBES, used, held);
}

struct rbp_paced_probe *rbp_pacer_start(struct rbp_pacer *pacer, struct rbp_window_key key,
					const struct rbp_uprobe_plan *plan, struct rbp_pace pace)
{
	struct rbp_paced_probe *probe = rbp_alloc(1, sizeof(*probe));

	*probe = (struct rbp_paced_probe){ .key = key,
					   .plan = *plan,
					   .window = { .walk_interval_ns = pace.walk_interval_ns,
						       .most_hits = pace.most_hits },
					   .pace = pace };
	pthread_mutex_lock(&pacer->lock);
	if (!pacer->worker_count)
		hire(pacer);
	probe->plan.file = has_room(pacer, plan->family) ? fcntl(plan->file, F_DUPFD_CLOEXEC, 0) : -1;
	probe->tried = probe->plan.file < 0 || !pacer->worker_count;
	probe->error = probe->tried ? EMFILE : 0;
	publish(pacer, probe);
	RBP_VEC_PUSH(&pacer->probes, probe);
	pthread_cond_signal(&pacer->changed);
	pthread_mutex_unlock(&pacer->lock);
	return probe;
}

void rbp_pacer_wait(struct rbp_pacer *pacer, const struct rbp_paced_probe *probe)
{
	pthread_mutex_lock(&pacer->lock);
	while (!probe->tried)
		pthread_cond_wait(&pacer->tried, &pacer->lock);
	pthread_mutex_unlock(&pacer->lock);
}

int rbp_pacer_steer(struct rbp_pacer *pacer, struct rbp_paced_probe *probe, struct rbp_pace pace)
{
	pthread_mutex_lock(&pacer->lock);
	int error = probe->error;

	if ((pace.duty >= 1) != (probe->pace.duty >= 1))
		pthread_cond_signal(&pacer->changed);
	probe->pace = pace;
	if (probe->window.walk_interval_ns != pace.walk_interval_ns) {
		probe->window.walk_interval_ns = pace.walk_interval_ns;
		probe->window.most_hits = pace.most_hits;
		publish(pacer, probe);
	}
	pthread_mutex_unlock(&pacer->lock);
	return error;
}

void rbp_pacer_release(struct rbp_pacer *pacer, struct rbp_paced_probe **probe)
{
	if (!*probe)
		return;
	pthread_mutex_lock(&pacer->lock);
	(*probe)->released = true;
	pthread_cond_signal(&pacer->changed);
	pthread_mutex_unlock(&pacer->lock);
	*probe = NULL;
}
