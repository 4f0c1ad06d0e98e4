#include "features/memory/probes/pulser.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#define MAX_PULSES (512 * RBP_PULSE_KINDS)
#define MAX_WORKERS 64
#define SHORTEST_WINDOW_NS (200 * RBP_US)
#define LONGEST_CYCLE_NS (10 * RBP_SECOND) /* what went unprobed for longer is not made up for */
#define NEVER UINT64_MAX

struct rbp_pulse {
	struct rbp_pulse_key key;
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
struct rbp_pulser {
	const struct rbp_capture *capture;
	pthread_mutex_t lock; /* for all of this, and of each pulse */
	pthread_cond_t changed, vacant, tried;
	RBP_VEC(struct rbp_pulse *) pulses;
	pthread_t workers[MAX_WORKERS];
	size_t worker_count, most_workers, idle;
	unsigned short random[3];
	bool has_timekeeper, ending;
};

static uint64_t now_of(const struct rbp_pulser *pulser)
{
	return rbp_capture_now(pulser->capture);
}

static struct timespec deadline_of(const struct rbp_pulser *pulser, uint64_t when_ns)
{
	uint64_t own_ns = rbp_excess(when_ns, now_of(pulser)) + rbp_now_ns();

	return (struct timespec){ (time_t)(own_ns / RBP_SECOND), (long)(own_ns % RBP_SECOND) };
}

static void publish(const struct rbp_pulser *pulser, const struct rbp_pulse *pulse)
{
	if (!pulse->released)
		rbp_capture_window_set(pulser->capture, pulse->key, &pulse->window);
}

static uint64_t due_of(const struct rbp_pulse *pulse)
{
	if (pulse->busy || (pulse->error && !pulse->released))
		return NEVER;
	if (pulse->released)
		return 0;
	if (pulse->pace.duty >= 1)
		return pulse->is_steady ? NEVER : pulse->covered_ns;
	return pulse->is_steady ? 0 : pulse->due_ns;
}

static void plan_window(struct rbp_pulser *pulser, struct rbp_pulse *pulse)
{
	pulse->due_ns = pulse->covered_ns +
			(uint64_t)(erand48(pulser->random) * (1 - pulse->pace.duty) * (double)pulse->pace.cycle_ns);
}

/* Perf events are removed one by one, and the rest trap meanwhile: the busiest goes first. */
static bool attach(struct rbp_pulser *pulser, struct rbp_pulse *pulse, struct rbp_uprobe *uprobe)
{
	struct rbp_uprobe_plan plan = pulse->plan;

	plan.sites.offsets[0] = pulse->plan.sites.offsets[pulse->pace.busiest_site];
	plan.sites.offsets[pulse->pace.busiest_site] = pulse->plan.sites.offsets[0];
	pthread_mutex_unlock(&pulser->lock);
	int ret = rbp_uprobe_attach(uprobe, rbp_capture_program(pulser->capture, plan.program), &plan);
	pthread_mutex_lock(&pulser->lock);
	pulse->error = -ret;
	return !ret;
}

static void stay(struct rbp_pulser *pulser, struct rbp_pulse *pulse)
{
	pulse->is_steady = attach(pulser, pulse, &pulse->steady);
	pulse->window.number += pulse->tried;
	pulse->window.open_ns = now_of(pulser);
	pulse->window.close_ns = NEVER;
	pulse->window.scale = RBP_ALLOC_UNIT;
	publish(pulser, pulse);
}

/* The window's length is fixed before it opens, so a late removal costs traps but skews nothing. */
static void hold_window(struct rbp_pulser *pulser, struct rbp_pulse *pulse, struct rbp_uprobe *uprobe)
{
	if (!attach(pulser, pulse, uprobe))
		return;
	const struct rbp_pace pace = pulse->pace;
	uint64_t now = now_of(pulser), start = RBP_MAX(pulse->covered_ns, rbp_excess(now, LONGEST_CYCLE_NS));
	uint64_t cycle_ns = RBP_MAX(pace.cycle_ns, rbp_excess(now, start));
	uint64_t length_ns = RBP_MAX((uint64_t)(pace.duty * (double)cycle_ns), SHORTEST_WINDOW_NS);
	uint64_t end = RBP_MAX(start + cycle_ns, now + length_ns);
	struct timespec deadline = deadline_of(pulser, now + length_ns);

	pulse->window.number++;
	pulse->window.open_ns = now;
	pulse->window.close_ns = now + length_ns;
	/* The process gets more done outside the window, where nothing traps. */
	pulse->window.scale =
		lround(RBP_ALLOC_UNIT * (1 + (1 + pace.load) * (double)(end - start - length_ns) / (double)length_ns));
	publish(pulser, pulse);
	pulse->covered_ns = end;
	plan_window(pulser, pulse);
	pthread_mutex_unlock(&pulser->lock);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
		;
	pthread_mutex_lock(&pulser->lock);
}

static void discard(struct rbp_pulser *pulser, struct rbp_pulse *pulse)
{
	RBP_VEC_EACH(slot, &pulser->pulses)
		if (*slot == pulse)
			*slot = pulser->pulses.items[--pulser->pulses.count];
	rbp_close(&pulse->plan.file);
	free(pulse);
}

/* Does what is due for the pulse. It is free for another worker before the long wait of a removal. */
static void serve(struct rbp_pulser *pulser, struct rbp_pulse *pulse)
{
	struct rbp_uprobe leaving = pulse->steady;

	pulse->steady = (struct rbp_uprobe){ 0 };
	if (pulse->released) {
		discard(pulser, pulse);
	} else {
		pulse->busy = true;
		if (pulse->is_steady) {
			pulse->is_steady = false;
			pulse->window.close_ns = pulse->covered_ns = now_of(pulser);
			publish(pulser, pulse);
			plan_window(pulser, pulse);
		} else if (pulse->pace.duty >= 1) {
			stay(pulser, pulse);
		} else {
			hold_window(pulser, pulse, &leaving);
		}
		pulse->busy = false;
		pulse->tried = true;
		pthread_cond_broadcast(&pulser->tried);
	}
	pthread_cond_signal(&pulser->changed);
	pthread_mutex_unlock(&pulser->lock);
	rbp_uprobe_detach(&leaving);
	pthread_mutex_lock(&pulser->lock);
}

/* Waits for a pulse to be due. NULL at the end. */
static struct rbp_pulse *wait_for_due(struct rbp_pulser *pulser)
{
	while (!pulser->ending || pulser->pulses.count) {
		struct rbp_pulse *next = NULL;

		RBP_VEC_EACH(pulse, &pulser->pulses)
			next = due_of(*pulse) < (next ? due_of(next) : NEVER) ? *pulse : next;
		if (next && due_of(next) <= now_of(pulser))
			return next;
		if (next) {
			struct timespec deadline = deadline_of(pulser, due_of(next));

			pthread_cond_clockwait(&pulser->changed, &pulser->lock, CLOCK_MONOTONIC, &deadline);
		} else {
			pthread_cond_wait(&pulser->changed, &pulser->lock);
		}
	}
	return NULL;
}

static void *work(void *argument);

static void hire(struct rbp_pulser *pulser)
{
	if (pulser->worker_count < pulser->most_workers)
		pulser->worker_count += !pthread_create(&pulser->workers[pulser->worker_count], NULL, work, pulser);
}

static void *work(void *argument)
{
	struct rbp_pulser *pulser = argument;
	struct rbp_pulse *pulse;

	pthread_mutex_lock(&pulser->lock);
	do {
		for (pulser->idle++; pulser->has_timekeeper;)
			pthread_cond_wait(&pulser->vacant, &pulser->lock);
		pulser->idle--;
		pulser->has_timekeeper = true;
		pulse = wait_for_due(pulser);
		pulser->has_timekeeper = false;
		pthread_cond_signal(&pulser->vacant);
		if (pulse && !pulser->idle)
			hire(pulser);
		if (pulse)
			serve(pulser, pulse);
	} while (pulse);
	pthread_mutex_unlock(&pulser->lock);
	return NULL;
}

struct rbp_pulser *rbp_pulser_new(const struct rbp_capture *capture)
{
	struct rbp_pulser *pulser = rbp_alloc(1, sizeof(*pulser));
	uint64_t seed = rbp_now_ns();

	pulser->capture = capture;
	/* The removal of a perf event holds a lock through its wait: a second window would stay open behind it. */
	pulser->most_workers = rbp_uprobe_is_link(rbp_capture_program(capture, "on_refill")) ? MAX_WORKERS : 1;
	memcpy(pulser->random, &seed, sizeof(pulser->random));
	pthread_mutex_init(&pulser->lock, NULL);
	pthread_cond_init(&pulser->changed, NULL);
	pthread_cond_init(&pulser->vacant, NULL);
	pthread_cond_init(&pulser->tried, NULL);
	return pulser;
}

void rbp_pulser_free(struct rbp_pulser **pointer)
{
	struct rbp_pulser *pulser = *pointer;

	if (!pulser)
		return;
	pthread_mutex_lock(&pulser->lock);
	pulser->ending = true;
	pthread_cond_signal(&pulser->changed);
	for (size_t i = 0; i < pulser->worker_count; i++) {
		pthread_mutex_unlock(&pulser->lock);
		pthread_join(pulser->workers[i], NULL);
		pthread_mutex_lock(&pulser->lock);
	}
	RBP_VEC_EACH(pulse, &pulser->pulses) {
		rbp_close(&(*pulse)->plan.file);
		free(*pulse);
	}
	pthread_mutex_unlock(&pulser->lock);
	RBP_VEC_FREE(&pulser->pulses);
	rbp_free(pointer);
}

static bool has_room(const struct rbp_pulser *pulser, uint32_t family)
{
	uint64_t used = 0, held = 0;

	RBP_VEC_EACH(pulse, &pulser->pulses) {
		used += (*pulse)->plan.file >= 0;
		held += (*pulse)->plan.file >= 0 && (*pulse)->plan.family == family;
	}
	return rbp_uprobe_has_room(MAX_PULSES, used, held);
}

struct rbp_pulse *rbp_pulse_start(struct rbp_pulser *pulser, struct rbp_pulse_key key,
				  const struct rbp_uprobe_plan *plan, struct rbp_pace pace)
{
	struct rbp_pulse *pulse = rbp_alloc(1, sizeof(*pulse));

	*pulse = (struct rbp_pulse){ .key = key,
				     .plan = *plan,
				     .window = { .walk_interval_ns = pace.walk_interval_ns,
						 .most_hits = pace.most_hits },
				     .pace = pace };
	pthread_mutex_lock(&pulser->lock);
	if (!pulser->worker_count)
		hire(pulser);
	pulse->plan.file = has_room(pulser, plan->family) ? fcntl(plan->file, F_DUPFD_CLOEXEC, 0) : -1;
	pulse->tried = pulse->plan.file < 0 || !pulser->worker_count;
	pulse->error = pulse->tried ? EMFILE : 0;
	publish(pulser, pulse);
	RBP_VEC_PUSH(&pulser->pulses, pulse);
	pthread_cond_signal(&pulser->changed);
	pthread_mutex_unlock(&pulser->lock);
	return pulse;
}

void rbp_pulse_wait(struct rbp_pulser *pulser, const struct rbp_pulse *pulse)
{
	pthread_mutex_lock(&pulser->lock);
	while (!pulse->tried)
		pthread_cond_wait(&pulser->tried, &pulser->lock);
	pthread_mutex_unlock(&pulser->lock);
}

int rbp_pulse_steer(struct rbp_pulser *pulser, struct rbp_pulse *pulse, struct rbp_pace pace)
{
	pthread_mutex_lock(&pulser->lock);
	int error = pulse->error;

	if ((pace.duty >= 1) != (pulse->pace.duty >= 1))
		pthread_cond_signal(&pulser->changed);
	pulse->pace = pace;
	if (pulse->window.walk_interval_ns != pace.walk_interval_ns) {
		pulse->window.walk_interval_ns = pace.walk_interval_ns;
		pulse->window.most_hits = pace.most_hits;
		publish(pulser, pulse);
	}
	pthread_mutex_unlock(&pulser->lock);
	return error;
}

void rbp_pulse_release(struct rbp_pulser *pulser, struct rbp_pulse **pulse)
{
	if (!*pulse)
		return;
	pthread_mutex_lock(&pulser->lock);
	(*pulse)->released = true;
	pthread_cond_signal(&pulser->changed);
	pthread_mutex_unlock(&pulser->lock);
	*pulse = NULL;
}
