/* Samples say which endpoint and span their thread was working for, or are counted as not knowing. */
#include "frameworks.h"
#include "offline/host/host.h"

#define MS RBP_MS
#define SHOW "endpoint=OrdersController#show"
#define INDEX "endpoint=OrdersController#index"
#define SPAN "span_id=00000000000000ab"

static void reset(void)
{
	host_reset();
	host.options.probes = false;
}

/* For five ticks. */
static void run(const struct puppet *ruby, const char *thread)
{
	host_run(puppet_thread(ruby, thread), 50 * MS);
}

TEST(the_outermost_action_or_job_names_a_threads_time_on_and_off_cpu)
{
	reset();
	struct puppet *ruby = host_record_code(RAILS "thread('action') { action('index') { job { sleep } } };"
						     "thread('job') { job { action(:show) } }");

	run(ruby, "action");
	run(ruby, "job");
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * MS, "cpu", .thread = "action", .labels = { INDEX });
	EXPECT_SUM(profile, 100 * MS, "wall", .thread = "action", .labels = { INDEX });
	EXPECT_SUM(profile, 100 * MS, "wall", .thread = "job", .labels = { "endpoint=InvoiceJob" });
	EXPECT_SUM(profile, 100 * MS, "wall", .thread = "main", .labels = { "endpoint=" });
}

TEST(the_first_tick_in_a_framework_lacks_its_endpoint_and_a_forks_does_not)
{
	reset();
	struct puppet *ruby = host_record_code(RAILS);

	host_wake(ruby->main);
	puppet_run(ruby, "action(:index) { pause }");
	host_run(ruby->main, 50 * MS);
	const struct rbp_profile *first = host_cut();

	EXPECT_SUM(first, 10 * MS, "cpu", .labels = { "endpoint=" });
	EXPECT_SUM(first, 40 * MS, "cpu", .labels = { INDEX });
	assert_int_equal(rbp_stat_number(first, RBP_STAT_UNKNOWN_ENDPOINTS), 1);

	puppet_resume(ruby);
	struct puppet *child = puppet_fork(ruby);

	puppet_run(child, "action(:index) { pause }");
	host_run(child->main, 50 * MS);
	const struct rbp_profile *second = host_finish();

	EXPECT_SUM(second, 50 * MS, "cpu", .pid = child->pid, .labels = { INDEX });
	assert_int_equal(rbp_stat_number(second, RBP_STAT_UNKNOWN_ENDPOINTS), 0);
}

TEST(telling_the_kernel_of_a_framework_keeps_its_count_of_gvl_handoffs)
{
	reset();
	struct puppet *ruby = host_record_code(RAILS);
	uint64_t target;

	assert_int_equal(kernel_map_next_key(kernel_map("vms"), NULL, &target), 0);
	((struct rbp_vm *)kernel_map_lookup(kernel_map("vms"), &target))->handoffs = 7;
	puppet_run(ruby, "thread('worker') { action(:show) }");
	host_pass(HOST_POLL_NS);
	const struct rbp_vm *vm = kernel_map_lookup(kernel_map("vms"), &target);

	assert_int_equal(vm->generation, 1);
	assert_int_equal(vm->handoffs, 7);
}

TEST(a_wait_that_began_before_its_framework_was_known_is_read_again)
{
	reset();
	struct puppet *ruby = host_record_code(RAILS);

	puppet_run(ruby, "thread('worker') { action(:show) }");
	host_pass(300 * MS);
	EXPECT_SUM(host_finish(), 300 * MS, "wall", .labels = { SHOW });
}

TEST(a_mail_job_is_named_once_its_class_and_the_place_of_its_arguments_are_known)
{
	reset();
	struct puppet *ruby =
		host_record_code(RAILS "module ActionMailer; class MailDeliveryJob; include ActiveJob::Execution;"
				       "  def initialize = @arguments = %w[UserMailer welcome deliver_now];"
				       "end; end");

	host_wake(ruby->main);
	puppet_run(ruby, "ActionMailer::MailDeliveryJob.new.perform_now { pause }");
	host_pass(150 * MS);
	const struct rbp_profile *profile = host_finish();

	/* The ticks that show its class are read at the poll. The next one wakes rbperf to learn the place. */
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNKNOWN_ENDPOINTS), 11);
	EXPECT_SUM(profile, 110 * MS, "cpu", .labels = { "endpoint=" });
	EXPECT_SUM(profile, 40 * MS, "cpu", .labels = { "endpoint=UserMailer#welcome" });
}

TEST(a_job_is_not_given_the_time_of_an_action_that_may_have_been_cut_out)
{
	reset();
	host.options.max_frames = 16;
	struct puppet *ruby = host_record_code(
		RAILS "def deep(n, &block) = n.zero? ? yield : deep(n - 1, &block);"
		      "thread('worker') { deep(9) { action(:index) { deep(20) { job { sleep } } } } }");

	host_wake(puppet_thread(ruby, "worker"));
	host_cut();
	host_pass(50 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * MS, "cpu", .under = "ActiveJob::Execution#perform_now", .labels = { "endpoint=" });
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNKNOWN_ENDPOINTS), 5);
}

TEST(a_chosen_frame_outranks_a_root_span_and_that_an_action)
{
	reset();
	host.options.context.endpoint_frames = (const char *[]){ "Object#import", "Object#absent" };
	host.options.context.endpoint_frame_count = 2;
	struct puppet *ruby = host_record_code(
		RAILS TRACERS "def import = sleep;"
			      "thread('chosen') { datadog(0xab, 'GET /orders'); action(:index) { import } };"
			      "thread('traced') { datadog(0xcd, 'GET /orders'); action(:show) }");

	run(ruby, "chosen");
	run(ruby, "traced");
	const struct rbp_profile *profile = host_cut();

	EXPECT_SUM(profile, 100 * MS, "wall", .thread = "chosen", .labels = { "endpoint=Object#import", SPAN });
	EXPECT_SUM(profile, 100 * MS, "wall", .thread = "traced", .labels = { "endpoint=GET /orders" });
	host_finish();
	assert_int_equal(host_logged("no sample has the frame"), 1);
	assert_int_equal(host_logged("'Object#absent'"), 1);
}

TEST(endpoints_and_spans_can_each_be_turned_off)
{
	for (int endpoints = 0; endpoints < 2; endpoints++) {
		reset();
		host.options.context.endpoints = endpoints;
		host.options.context.trace_context = !endpoints;
		run(host_record_code(RAILS TRACERS "thread('worker') { datadog(0xab, ''); action(:show) }"), "worker");
		EXPECT_SUM(host_finish(), 50 * MS, "cpu",
			   .labels = { endpoints ? SHOW : "endpoint=", endpoints ? "span_id=" : SPAN });
	}
}

TEST(a_tracer_that_starts_is_found_at_its_first_tick_which_is_counted)
{
	static const char *const tracers[] = { "datadog", "otel" };

	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++) {
		reset();
		struct puppet *ruby = host_record_code(TRACERS);

		host_wake(ruby->main);
		puppet_run(ruby, "%s(0xab, 'GET /orders'); pause", tracers[i]);
		host_pass(50 * MS);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, 10 * MS, "cpu", .labels = { "span_id=" });
		EXPECT_SUM(profile, 40 * MS, "cpu", .labels = { SPAN, "endpoint=GET /orders" });
		EXPECT_SUM(profile, 40 * MS, "cpu",
			   .labels = { "local_root_span_id=0000000000000001",
				       "trace_id=00000000000000000000000000000002" });
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNKNOWN_SPANS), 1);
	}
}

TEST(a_tracer_that_shows_no_new_frame_is_sought_every_quarter_of_a_second)
{
	reset();
	struct puppet *ruby = host_record_code(TRACERS "GC.disable");

	host_wake(ruby->main);
	host_pass(10 * MS);
	puppet_run(ruby, "datadog(0xab, '')");
	host_pass(285 * MS);
	host.stalled = true;
	host_pass(10 * MS);
	host.stalled = false;
	host_pass(95 * MS);
	const struct rbp_profile *profile = host_finish();

	/* The tick at 250 ms leads to it, and is read at 305. */
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNKNOWN_SPANS), 6);
	EXPECT_SUM(profile, 100 * MS, "cpu", .labels = { SPAN });
}

TEST(a_span_of_a_new_shape_costs_one_tick_and_a_renamed_root_names_them_all)
{
	reset();
	struct puppet *ruby = host_record_code(TRACERS "GC.disable; datadog(0xab, 'GET')");

	host_wake(ruby->main);
	host_cut();
	host_pass(20 * MS);
	/* It has a new class, which is what counts before Ruby 3.2, and new instance variables. */
	puppet_run(ruby, "datadog(0xcd, 'GET /orders', service: 'shop')");
	host_pass(30 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 20 * MS, "cpu", .labels = { SPAN, "endpoint=GET /orders" });
	EXPECT_SUM(profile, 20 * MS, "cpu", .labels = { "span_id=00000000000000cd" });
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNKNOWN_SPANS), 1);
}

TEST(a_root_span_of_type_worker_names_a_job_but_not_the_job_runners_upkeep)
{
	static const struct {
		const char *resource, *endpoint;
	} roots[] = {
		{ "InvoiceJob", "endpoint=InvoiceJob" },
		{ "Sidekiq::Batch::Callback", "endpoint=Sidekiq::Batch::Callback" },
		{ "sidekiq.job_fetch", "endpoint=" },
		{ "delayed_job.reserve_job", "endpoint=" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		reset();
		struct puppet *ruby = puppet_start(TRACERS);

		puppet_run(ruby, "thread('worker') { datadog(0xab, '%s', type: 'worker'); sleep }", roots[i].resource);
		host_record(ruby);
		run(ruby, "worker");
		EXPECT_SUM(host_finish(), 50 * MS, "cpu",
			   .labels = { roots[i].endpoint, SPAN, "local_root_span_id=0000000000000001" });
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_outermost_action_or_job_names_a_threads_time_on_and_off_cpu),
		cmocka_unit_test(the_first_tick_in_a_framework_lacks_its_endpoint_and_a_forks_does_not),
		cmocka_unit_test(telling_the_kernel_of_a_framework_keeps_its_count_of_gvl_handoffs),
		cmocka_unit_test(a_wait_that_began_before_its_framework_was_known_is_read_again),
		cmocka_unit_test(a_mail_job_is_named_once_its_class_and_the_place_of_its_arguments_are_known),
		cmocka_unit_test(a_job_is_not_given_the_time_of_an_action_that_may_have_been_cut_out),
		cmocka_unit_test(a_chosen_frame_outranks_a_root_span_and_that_an_action),
		cmocka_unit_test(endpoints_and_spans_can_each_be_turned_off),
		cmocka_unit_test(a_tracer_that_starts_is_found_at_its_first_tick_which_is_counted),
		cmocka_unit_test(a_tracer_that_shows_no_new_frame_is_sought_every_quarter_of_a_second),
		cmocka_unit_test(a_span_of_a_new_shape_costs_one_tick_and_a_renamed_root_names_them_all),
		cmocka_unit_test(a_root_span_of_type_worker_names_a_job_but_not_the_job_runners_upkeep),
	};

	return cmocka_run_group_tests_name("context", tests, NULL, host_teardown);
}
