/* Time adds up: a thread's totals after random events, beside a model that knows what it did. */
#include "totals.h"

#define THREADS 3

struct conditions {
	int runs, steps;
	uint32_t step_ns; /* at most, but for one step in 1,000 */
	bool loses_records, loses_events;
};

static struct model {
	struct kernel_task *task;
	enum rbp_state state;
	__u64 times[RBP_GROUPS]; /* the truth */
	__u64 walked[RBP_GROUPS]; /* by the records */
	struct rbp_thread last;
} models[THREADS];

static uint64_t seed;

static bool one_in(uint32_t count)
{
	return !random_below(&seed, count);
}

static void pass_time(uint64_t ns)
{
	kernel_advance(ns);
	for (int i = 0; i < THREADS; i++)
		models[i].times[models[i].state] += ns;
}

static void take_a_step(struct model *model, struct kernel_task *other)
{
	static const enum rbp_state waits[] = { RBP_RUNNABLE, RBP_GVL_WAIT, RBP_LOCK,	RBP_IO,
						RBP_SLEEP,    RBP_WAIT,	    RBP_STOPPED };
	enum rbp_state state = model->state;

	if (state == RBP_RUNNING && one_in(8)) {
		kernel_tick(model->task);
	} else if (state == RBP_RUNNING) {
		block(model->task, model->state = waits[random_below(&seed, ARRAY_SIZE(waits))]);
	} else if (state == RBP_RUNNABLE) {
		resume(model->task);
		model->state = RBP_RUNNING;
	} else if ((state == RBP_LOCK || state == RBP_SLEEP || state == RBP_WAIT) && one_in(2)) {
		hand_off(other, model->task);
		model->state = RBP_GVL_WAIT;
	} else {
		kernel_wake(model->task, one_in(2) ? other : NULL);
		model->state = RBP_RUNNABLE;
	}
}

static struct model *model_of(uint32_t tid)
{
	return &models[tid - models[0].task->tid];
}

static void read_records(void)
{
	for (const struct kernel_record *record; (record = kernel_ring_next());) {
		const struct rbp_offcpu_record *end = record->data;
		struct model *model = model_of(end->header.tid);

		if (end->header.kind == RBP_RECORD_THREAD_END)
			model->last = ((const struct rbp_thread_record *)record->data)->thread;
		if (end->header.kind != RBP_RECORD_OFFCPU_END || !(end->offcpu.flags & RBP_OFFCPU_WALKED))
			continue;
		model->walked[end->offcpu.group] += end->offcpu.ready_ns - end->offcpu.start_ns;
		model->walked[RBP_GVL_WAIT] += end->offcpu.woken_ns - end->offcpu.ready_ns;
		model->walked[RBP_RUNNABLE] += end->header.time_ns - end->offcpu.woken_ns;
	}
}

/* Those that found no room in the ring buffer. */
static void read_last_totals(void)
{
	struct kernel_map *threads = kernel_map("threads");

	for (uint64_t key = 0; !kernel_map_next_key(threads, &key, &key);) {
		const struct rbp_thread *thread = kernel_map_lookup(threads, &key);

		if (thread->flags & RBP_THREAD_ENDED)
			model_of(thread->tid)->last = *thread;
	}
}

static void live(const struct conditions *conditions, uint64_t run)
{
	start_recording();
	seed = kernel.seed = run;
	KERNEL_GLOBAL(__u32, storm_scale) = 16;
	/* It outlives the others, as the CPU time of a process's last thread is an estimate. */
	struct kernel_task *leader = start_ruby(RBP_RUBY(3, 4, 0));

	for (int i = 0; i < THREADS; i++)
		models[i] = (struct model){ .task = start_thread(leader) };
	for (int step = 0; step < conditions->steps; step++) {
		uint32_t who = random_below(&seed, THREADS);

		pass_time(1 + random_below(&seed, one_in(1000) ? 3 * MS + conditions->step_ns : conditions->step_ns));
		kernel.detached = conditions->loses_events && one_in(10);
		take_a_step(&models[who], models[(who + 1) % THREADS].task);
		if (one_in(10))
			read_records();
		if (conditions->loses_records && one_in(20))
			kernel_ring_fill(0);
	}
	kernel.detached = false;
	for (int i = 0; i < THREADS; i++)
		kernel_exit(models[i].task);
	read_records();
	read_last_totals();
}

static void check_lives(const struct conditions *conditions, void (*check)(const char *title, struct model *model))
{
	for (int run = 0; run < conditions->runs; run++) {
		char title[32];

		snprintf(title, sizeof(title), "seed %d", run);
		live(conditions, run);
		assert_int_equal(counters().lost_records > 0, conditions->loses_records);
		for (struct model *model = models; model < models + THREADS; model++) {
			const struct rbp_thread *last = &model->last;

			EXPECT(sum_of_times(last->wall_ns) == kernel.now_ns - KERNEL_BOOT_NS, "%s: wall time", title);
			EXPECT(last->added_ns == KERNEL_BOOT_NS && last->since_ns == kernel.now_ns, "%s: lifetime",
			       title);
			EXPECT(last->cpu_ns - last->cpu_base_ns == model->times[RBP_RUNNING], "%s: CPU time", title);
			check(title, model);
		}
	}
}

static void has_every_state_and_interval(const char *title, struct model *model)
{
	expect_times(title, model->last.wall_ns, model->times);
	for (int group = 0; group < RBP_GROUPS; group++)
		model->walked[group] += model->last.lost_ns[group];
	model->walked[RBP_RUNNING] = model->times[RBP_RUNNING];
	expect_times(title, model->walked, model->times);
}

static void has_time_of_no_state(const char *title, struct model *model)
{
	EXPECT(model->last.wall_ns[RBP_EARLY], "%s: no switch was missed", title);
}

static void was_in_a_storm(const char *title, struct model *model)
{
	EXPECT(model->last.wall_ns[RBP_STORM], "%s: there was no storm", title);
}

static void ran_as_long_in_a_storm(const char *title, struct model *model)
{
	was_in_a_storm(title, model);
	EXPECT(model->last.wall_ns[RBP_RUNNING] == model->times[RBP_RUNNING], "%s: running time", title);
	EXPECT(model->last.wall_ns[RBP_STOPPED] == model->times[RBP_STOPPED], "%s: stopped time", title);
}

TEST(each_state_has_its_true_time_and_each_interval_its_record)
{
	check_lives(&(struct conditions){ .runs = 20, .steps = 1000, .step_ns = 10 * MS },
		    has_every_state_and_interval);
}

TEST(with_a_full_ring_buffer_each_interval_has_its_record_or_is_counted_as_lost)
{
	check_lives(&(struct conditions){ .runs = 20, .steps = 1000, .step_ns = 10 * MS, .loses_records = true },
		    has_every_state_and_interval);
}

TEST(time_adds_up_when_events_are_lost_too)
{
	check_lives(&(struct conditions){ 20, 1000, 10 * MS, true, true }, has_time_of_no_state);
}

TEST(time_adds_up_in_storms)
{
	check_lives(&(struct conditions){ .runs = 3, .steps = 30000, .step_ns = 2 * US }, ran_as_long_in_a_storm);
}

TEST(time_adds_up_in_storms_that_lose_records_and_events)
{
	check_lives(&(struct conditions){ 3, 30000, 2 * US, true, true }, was_in_a_storm);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_state_has_its_true_time_and_each_interval_its_record),
		cmocka_unit_test(with_a_full_ring_buffer_each_interval_has_its_record_or_is_counted_as_lost),
		cmocka_unit_test(time_adds_up_when_events_are_lost_too),
		cmocka_unit_test(time_adds_up_in_storms),
		cmocka_unit_test(time_adds_up_in_storms_that_lose_records_and_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
