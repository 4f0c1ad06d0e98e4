/* Jobs, which need a probe to be seen, and calls of an --endpoint-frame. */
#include "features/requests/abi/records.h"
#include "servers.h"

#define PROBE "on_constant"
#define RUNNER_NS (100 * RBP_US) /* of the time beside a job, what is taken for its runner's */
#define MAIL "'job_class' => 'ActionMailer::MailDeliveryJob', 'arguments' => %w[UserMailer welcome deliver_now kim]"

/* It begins 2 s after HOST_EPOCH_NS, which is 22:13:20, and runs for 3 ms. */
static const struct rbp_profile *record_job(const char *runner, const char *job)
{
	host_reset();
	struct puppet *ruby = record_server(runner);

	host_pass(2 * RBP_SECOND);
	host.no_ticks = true;
	kernel_read(ruby->main, kernel_socket(false, false));
	puppet_run(ruby, "%s { pause }", job);
	assert_true(host_hit(PROBE, 0, ruby->main, NULL));
	host_pass(3 * MS);
	go_on_and_block(ruby);
	return host_finish();
}

TEST(a_job_has_its_name_and_the_time_since_it_was_due)
{
	static const struct {
		const char *runner, *job, *label;
		int64_t queue_ms; /* negative: unknown */
	} cases[] = {
		{ SIDEKIQ, "sidekiq('class' => 'Shop::Job', 'enqueued_at' => 1700000001.5)", "endpoint=Shop::Job",
		  500 },
		{ SIDEKIQ, "sidekiq('class' => 'Job', 'enqueued_at' => 1700000001750)", "endpoint=Job", 250 },
		{ SIDEKIQ, "sidekiq('class' => 'kim@example.com')", "endpoint=[other]", -1 },
		{ SIDEKIQ,
		  "sidekiq('class' => 'Wrapper', 'wrapped' => 'Job', 'args' => [{ " MAIL
		  " }], 'enqueued_at' => 1700000003.0)",
		  "endpoint=UserMailer#welcome", 0 },
		{ ACTIVE_JOB, "active_job('job_class' => 'Job', 'enqueued_at' => '2023-11-14T22:13:21.250000000Z')",
		  "endpoint=Job", 750 },
		{ ACTIVE_JOB,
		  "active_job('job_class' => 'Job', 'enqueued_at' => '2023-11-14T22:13:20.0Z', 'scheduled_at' => "
		  "'2023-11-14T22:13:21.9Z')",
		  "endpoint=Job", 100 },
		{ ACTIVE_JOB, "active_job('job_class' => 'Job', 'enqueued_at' => '2023-11-14T22:13:21Z')",
		  "endpoint=Job", -1 },
		{ ACTIVE_JOB "class Job; end",
		  "active_job('job_class' => 'Job', 'arguments' => %w[Kim Secret deliver_now])", "endpoint=Job", -1 },
		{ ACTIVE_JOB "module ActionMailer; class MailDeliveryJob; end; end; class Job < "
			     "ActionMailer::MailDeliveryJob; end",
		  "active_job('job_class' => 'Job', 'arguments' => %w[UserMailer bye deliver_now!])",
		  "endpoint=UserMailer#bye", -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct rbp_profile *profile = record_job(cases[i].runner, cases[i].job);

		EXPECT_SUM(profile, 1, "requests", .leaf = "[job]",
			   .labels = { cases[i].label,
				       "count_is=", cases[i].queue_ms < 0 ? "queue_is=unknown" : "queue_is=" });
		EXPECT_SUM(profile, 3 * MS - RUNNER_NS, "request_time");
		/* A Float has the time to a quarter of a microsecond. */
		assert_int_equal((SUM(profile, "queue_time") + RBP_US) / MS, RBP_MAX(cases[i].queue_ms, 0));
	}
}

TEST(a_runner_gets_half_of_the_time_at_each_end_of_a_job_up_to_a_limit)
{
	static const struct {
		int64_t before_us, after_us, job_us;
	} cases[] = { { 40, 120, 80 }, { 5000, 120, 4960 }, { 40, 5000, 4920 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		host_reset();
		struct puppet *ruby = record_server(SIDEKIQ);

		host.no_ticks = true;
		kernel_read(ruby->main, kernel_socket(false, false));
		puppet_run(ruby, "sidekiq('class' => 'Job') { pause }");
		host_pass(cases[i].before_us * RBP_US);
		assert_true(host_hit(PROBE, 0, ruby->main, NULL));
		host_pass(cases[i].after_us * RBP_US);
		go_on_and_block(ruby);
		EXPECT_SUM(host_finish(), cases[i].job_us * RBP_US, "request_time", .state = "running");
	}
}

/* Only a tick or the probe can see it. */
static void run_job(struct puppet *ruby, uint64_t ns)
{
	puppet_run(ruby, "active_job('job_class' => 'Job') { pause }");
	host_hit(PROBE, 0, ruby->main, NULL);
	host_pass(ns);
	go_on_and_block(ruby);
}

static struct {
	struct kernel_task *task;
	int reads_left;
	bool (*read_user)(const struct kernel_task *task, void *to, size_t size, uint64_t from);
} interrupt;

static bool read_and_tick(const struct kernel_task *task, void *to, size_t size, uint64_t from)
{
	if (!interrupt.reads_left--)
		kernel_tick(interrupt.task);
	return interrupt.read_user(task, to, size, from);
}

/* Returns false if the probe's program made no more than so many reads, so that no tick came. */
static bool hit_with_a_tick_after(struct kernel_task *task, int reads)
{
	interrupt.task = task;
	interrupt.reads_left = reads;
	interrupt.read_user = kernel.read_user;
	kernel.read_user = read_and_tick;
	assert_true(host_hit(PROBE, 0, task, NULL));
	kernel.read_user = interrupt.read_user;
	return interrupt.reads_left < 0;
}

TEST(a_tick_that_interrupts_the_probe_is_in_a_job_only_if_its_stack_is)
{
	struct puppet *ruby = record_server(ACTIVE_JOB "def inside = pause; def outside = pause;");
	int jobs = 0, inside = 0, outside = 0;

	host.no_ticks = true;
	for (int ticks = 1; ticks; jobs++) {
		puppet_run(ruby, "active_job('job_class' => 'Job') { inside }; outside");
		host_hit(PROBE, 0, ruby->main, NULL);
		inside += hit_with_a_tick_after(ruby->main, jobs);
		host_pass(MS);
		puppet_resume(ruby);
		outside += ticks = hit_with_a_tick_after(ruby->main, jobs);
		host_pass(MS);
		go_on_and_block(ruby);
	}
	const struct rbp_profile *profile = host_finish();

	assert_true(inside > 1 && outside > 1);
	EXPECT_SUM(profile, inside, "samples", .under = "Object#inside", .labels = { "endpoint=Job" });
	EXPECT_SUM(profile, outside, "samples", .under = "Object#outside", .labels = { "endpoint=" });
	EXPECT_SUM(profile, jobs, "requests", .labels = { "endpoint=Job", "count_is=" });
}

TEST(a_tick_that_interrupts_the_first_event_of_a_job_has_that_jobs_name)
{
	struct puppet *ruby = record_server(ACTIVE_JOB "def first = pause; def second = pause;");
	int rounds = 0, first = 0, second = 0;

	host.no_ticks = true;
	for (int ticks = 1; ticks; rounds++) {
		puppet_run(ruby, "jobs = %%w[A B].map { { 'job_class' => _1 } };"
				 "active_job(jobs[0]) { first }; active_job(jobs[1]) { second }");
		first += hit_with_a_tick_after(ruby->main, rounds);
		host_pass(MS);
		puppet_resume(ruby); /* with no event between the two */
		second += ticks = hit_with_a_tick_after(ruby->main, rounds);
		host_pass(MS);
		go_on_and_block(ruby);
	}
	const struct rbp_profile *profile = host_finish();

	assert_true(first > 1 && second > 1);
	EXPECT_SUM(profile, first, "samples", .under = "Object#first", .labels = { "endpoint=A" });
	EXPECT_SUM(profile, second, "samples", .under = "Object#second", .labels = { "endpoint=B" });
	EXPECT_SUM(profile, rounds, "requests", .labels = { "endpoint=A", "count_is=" });
	EXPECT_SUM(profile, rounds, "requests", .labels = { "endpoint=B", "count_is=" });
}

TEST(without_the_probe_a_count_of_jobs_is_a_lower_bound)
{
	host.options.probes = false;
	struct puppet *ruby = record_server(ACTIVE_JOB);

	run_job(ruby, MS);
	run_job(ruby, 20 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests", .labels = { "endpoint=Job", "count_is=lower_bound" });
	assert_string_equal(query_process(profile, ruby->pid, "requests_unseen"), "no_probe");
}

TEST(a_web_server_has_the_probe_only_once_it_has_run_a_job)
{
	struct puppet *ruby = record_server(ACTIVE_JOB);

	assert_int_equal(host_probe_count(PROBE, ruby->pid), 1);
	puppet_run(ruby, "%s", PUMA);
	host_pass(1200 * MS);
	assert_int_equal(host_probe_count(PROBE, ruby->pid), 0);
	run_job(ruby, 20 * MS);
	host_pass(200 * MS);
	assert_int_equal(host_probe_count(PROBE, ruby->pid), 1);
	EXPECT_SUM(host_cut(), 1, "requests", .labels = { "count_is=lower_bound" });
	run_job(ruby, MS);
	EXPECT_SUM(host_finish(), 1, "requests", .labels = { "count_is=" });
}

TEST(a_probe_that_is_hit_too_often_is_taken_out_for_a_while)
{
	struct puppet *ruby = record_server(ACTIVE_JOB);

	run_job(ruby, MS);
	for (int hit = 0; hit < 50 * RBP_SPARE_HITS; hit++)
		host_hit(PROBE, 0, ruby->main, NULL);
	host_pass(200 * MS);
	assert_int_equal(host_probe_count(PROBE, ruby->pid), 0);
	host_pass(11 * RBP_SECOND);
	assert_int_equal(host_probe_count(PROBE, ruby->pid), 1);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests", .labels = { "count_is=lower_bound" });
	assert_string_equal(query_process(profile, ruby->pid, "requests_unseen"), "probe_paused");
}

TEST(a_job_in_a_request_is_part_of_that_and_one_that_its_thread_dies_in_is_not_counted)
{
	struct puppet *ruby = record_server(PUMA ACTIVE_JOB);

	puppet_run(ruby, "serve(rack('/a')) { active_job('job_class' => 'Job') { pause } }");
	host_pass(20 * MS);
	go_on_and_block(ruby);
	puppet_run(ruby, "active_job('job_class' => 'Job') { pause }");
	host_pass(200 * MS);
	kernel_exit_group(ruby->main, 9);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests");
	EXPECT_SUM(profile, 20 * MS, "cpu", .labels = { "endpoint=GET /a" });
	EXPECT_SUM(profile, 200 * MS, "cpu", .labels = { "endpoint=Job" });
}

TEST(a_job_is_counted_when_its_thread_or_its_fork_exits_straight_after_it)
{
	struct puppet *ruby = record_server(ACTIVE_JOB "QUEUE = Queue.new");

	puppet_run(ruby, "WORKER = thread('worker') { QUEUE.pop; active_job('job_class' => 'Raiser') { QUEUE.pop } }");
	struct kernel_task *worker = puppet_thread(ruby, "worker");

	puppet_run(ruby, "QUEUE << 1; Thread.pass until QUEUE.empty? && WORKER.stop?");
	host_wake(worker);
	host_hit(PROBE, 0, worker, NULL);
	host_pass(2 * MS);
	kernel_exit(worker);
	EXPECT_SUM(host_cut(), 1, "requests", .labels = { "endpoint=Raiser", "count_is=" });

	struct puppet *child = puppet_fork(ruby);

	host_wake(child->main);
	puppet_run(child, "thread('spare') { sleep }");
	puppet_run(child, "active_job('job_class' => 'Forked') { pause }");
	host_pass(30 * MS);
	kernel_exit_group(child->main, 0);
	EXPECT_SUM(host_finish(), 30 * MS - RUNNER_NS, "request_time", .labels = { "endpoint=Forked" });
}

TEST(a_job_is_not_counted_when_another_thread_ends_the_process)
{
	struct puppet *ruby = record_server(ACTIVE_JOB);

	run_job(ruby, MS);
	puppet_run(ruby, "thread('quitter') { sleep }");
	struct kernel_task *quitter = puppet_thread(ruby, "quitter");

	puppet_run(ruby, "active_job('job_class' => 'Job') { pause }");
	host_pass(200 * MS);
	kernel_exit_group(quitter, 0);
	EXPECT_SUM(host_finish(), MS - RUNNER_NS, "request_time");
}

TEST(a_job_that_only_a_poll_saw_does_not_name_the_next)
{
	struct puppet *ruby = puppet_start(ACTIVE_JOB);

	puppet_run(ruby, "%s", "%w[Slow Fast].each { |name| active_job('job_class' => name) { pause } }");
	host_record(ruby);
	host_pass(50 * MS);
	host_wake(ruby->main);
	puppet_resume(ruby);
	host_hit(PROBE, 0, ruby->main, NULL);
	host_pass(20 * MS);
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 0, "requests", .labels = { "endpoint=Slow" });
	EXPECT_SUM(profile, 50 * MS, "wall", .labels = { "endpoint=Slow" });
	EXPECT_SUM(profile, 20 * MS, "cpu", .labels = { "endpoint=Fast" });
}

TEST(calls_of_a_chosen_frame_are_told_apart_by_their_callers_values)
{
	host.options.context.endpoint_frames = (const char *[]){ "Importer.run" };
	host.options.context.endpoint_frame_count = 1;
	struct puppet *ruby =
		record_server("class Importer; def self.run(left) = (pause until (left -= 1).negative?); end");

	host.no_ticks = true;
	puppet_run(ruby, "[2, 1, 3].each { |rows| Importer.run(rows) }");
	for (int pauses = 0; pauses < 6; pauses++) {
		host_run(ruby->main, 0);
		host_pass(10 * MS);
		host_wake(ruby->main);
		puppet_resume(ruby);
	}
	host_run(ruby->main, 0);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3, "requests", .leaf = "[call]",
		   .labels = { "endpoint=Importer.run", "count_is=lower_bound" });
	EXPECT_SUM(profile, 60 * MS, "request_time");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_job_has_its_name_and_the_time_since_it_was_due),
		HOST_TEST(a_runner_gets_half_of_the_time_at_each_end_of_a_job_up_to_a_limit),
		HOST_TEST(a_tick_that_interrupts_the_probe_is_in_a_job_only_if_its_stack_is),
		HOST_TEST(a_tick_that_interrupts_the_first_event_of_a_job_has_that_jobs_name),
		HOST_TEST(without_the_probe_a_count_of_jobs_is_a_lower_bound),
		HOST_TEST(a_web_server_has_the_probe_only_once_it_has_run_a_job),
		HOST_TEST(a_probe_that_is_hit_too_often_is_taken_out_for_a_while),
		HOST_TEST(a_job_in_a_request_is_part_of_that_and_one_that_its_thread_dies_in_is_not_counted),
		HOST_TEST(a_job_is_counted_when_its_thread_or_its_fork_exits_straight_after_it),
		HOST_TEST(a_job_is_not_counted_when_another_thread_ends_the_process),
		HOST_TEST(a_job_that_only_a_poll_saw_does_not_name_the_next),
		HOST_TEST(calls_of_a_chosen_frame_are_told_apart_by_their_callers_values),
	};

	return cmocka_run_group_tests_name("requests_jobs", tests, NULL, host_teardown);
}
