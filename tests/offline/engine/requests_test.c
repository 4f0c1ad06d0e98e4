/* Each request is counted once, with its exact time by state and its time in a queue; or it is marked as not. */
#include <errno.h>

#include "engine/services.h"
#include "servers.h"

#define SHOW "route(rack('/orders/7'), 'show')"
#define IN_SHOW "endpoint=OrdersController#show"

TEST(a_request_lasts_from_its_read_to_the_next_event_outside_and_has_its_states)
{
	struct puppet *ruby = record_server(PUMA);
	struct kernel_socket *socket = kernel_socket(false, true);

	kernel_arrive(socket);
	host_pass(7 * MS);
	kernel_read(ruby->main, socket);
	puppet_run(ruby, "serve(" SHOW ") { pause }");
	host_pass(20 * MS);
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_pass(30 * MS);
	kernel_wake(ruby->main, NULL);
	host_pass(4 * MS);
	host_wake(ruby->main);
	kernel_send(ruby->main, socket);
	host_pass(1 * MS);
	go_on_and_block(ruby);
	host_pass(50 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests", .leaf = "[request]", .labels = { IN_SHOW, "count_is=", "queue_is=" });
	EXPECT_SUM(profile, 7 * MS, "queue_time");
	EXPECT_SUM(profile, 55 * MS, "request_time");
	EXPECT_SUM(profile, 21 * MS, "request_time", .state = "running");
	EXPECT_SUM(profile, 30 * MS, "request_time", .state = "io");
	EXPECT_SUM(profile, 4 * MS, "request_time", .state = "runnable");
	EXPECT_SUM(profile, 55 * MS, "kept_wall");
	EXPECT_SUM(profile, 112 * MS, "wall", .thread = "main");
	assert_string_equal(query_process(profile, ruby->pid, "server"), "Puma");
}

TEST(two_requests_with_no_event_between_them_part_at_the_first_ones_response)
{
	struct puppet *ruby = record_server(PUMA);
	struct kernel_socket *socket = kernel_socket(false, true);

	host.no_ticks = true;
	puppet_run(ruby, "[rack('/a'), rack('/b')].each { |env| serve(env) { pause } }");
	host_pass(3 * MS);
	kernel_send(ruby->main, socket);
	puppet_resume(ruby);
	host_pass(5 * MS);
	kernel_send(ruby->main, socket);
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3 * MS, "request_time", .labels = { "endpoint=GET /a" });
	EXPECT_SUM(profile, 5 * MS, "request_time", .labels = { "endpoint=GET /b" });
	EXPECT_SUM(profile, 2, "requests", .labels = { "queue_is=unknown" });
}

TEST(a_request_that_never_responds_does_not_swallow_the_next)
{
	struct puppet *ruby = record_server(PUMA);

	serve(ruby, SHOW, MS);
	puppet_run(ruby, "[rack('/hijack'), rack('/after')].each { |env| serve(env) { pause } }");
	host_run(ruby->main, 3 * MS);
	host_wake(ruby->main);
	puppet_resume(ruby);
	host_run(ruby->main, 5 * MS);
	host_wake(ruby->main);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3 * MS, "request_time", .labels = { "endpoint=GET /hijack" });
	EXPECT_SUM(profile, 5 * MS, "request_time", .labels = { "endpoint=GET /after" });
}

TEST(what_a_handshake_waited_for_the_server_is_queue_time_and_the_clients_part_is_not)
{
	struct puppet *ruby = record_server(PUMA);
	struct kernel_socket *socket = kernel_socket(false, true);

	kernel_arrive(socket);
	host_pass(200 * MS);
	kernel_read(ruby->main, socket);
	kernel_read(ruby->main, socket);
	host_pass(30 * MS);
	kernel_arrive(socket);
	host_pass(4 * MS);
	serve_on(ruby, socket, SHOW, MS);
	kernel_arrive(socket);
	serve_on(ruby, socket, SHOW, MS);
	EXPECT_SUM(host_finish(), 204 * MS, "queue_time");
}

TEST(a_fiber_in_a_request_and_a_compaction_do_not_split_it)
{
	struct puppet *ruby = record_server(PUMA);
	struct kernel_socket *socket = kernel_socket(false, true), *database = kernel_socket(false, false);

	serve(ruby, SHOW, MS);
	puppet_run(ruby,
		   "serve(" SHOW ") { Fiber.new { pause }.resume; GC.compact; pause; Fiber.new { pause }.resume }");
	for (int pauses = 0; pauses < 3; pauses++) {
		host_pass(10 * MS);
		kernel_send(ruby->main, pauses == 2 ? socket : database);
		go_on_and_block(ruby);
	}
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2, "requests");
	EXPECT_SUM(profile, 31 * MS, "request_time", .labels = { IN_SHOW });
}

TEST(a_request_in_a_fiber_of_its_own_begins_in_time_also_if_it_waits_in_another)
{
	struct puppet *ruby =
		record_server(PUMA "class Puma::Server; module FiberPerRequest;"
				   "def handle_request(client, lines) = Fiber.new { super }.resume; end; end;"
				   "SERVER.extend(Puma::Server::FiberPerRequest)");

	for (int i = 0; i < 2; i++) {
		puppet_run(ruby, "serve(" SHOW ") { Fiber.new { pause }.resume; pause }");
		host_run(ruby->main, 2 * MS);
		host_pass(10 * MS);
		host_wake(ruby->main);
		puppet_resume(ruby);
		kernel_send(ruby->main, kernel_socket(false, true));
		go_on_and_block(ruby);
	}
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2, "requests");
	EXPECT_SUM(profile, 24 * MS, "request_time", .labels = { IN_SHOW });
}

TEST(a_pc_that_compiled_code_left_in_the_markers_place_is_no_request)
{
	struct puppet *ruby = record_server(PUMA);

	puppet_run(ruby, "serve(" SHOW ") { pause }");
	kernel_send(ruby->main, kernel_socket(false, true));
	const struct rbp_thread *thread = kernel_map_lookup(kernel_map("threads"), &ruby->main->key);
	uint64_t slot = thread->requests.frame.slot, pc = puppet_read_word(ruby, slot);

	puppet_resume(ruby);
	/* Kernel#syscall is then as deep as the marker was. */
	puppet_run(ruby, "pause");
	assert_int_equal(puppet_read_word(ruby, slot + offsetof(struct rbp_cfp, iseq)), 0);
	puppet_write_word(ruby, slot, pc);
	host_run(ruby->main, MS);
	puppet_write_word(ruby, slot, 0);
	host_pass(30 * MS);
	EXPECT_SUM(host_finish(), MS, "request_time");
}

TEST(a_request_that_is_under_way_at_either_end_is_labelled_and_not_counted)
{
	struct puppet *ruby = puppet_start(PUMA);

	puppet_run(ruby, "serve(" SHOW ") { pause }");
	host_record(ruby);
	host_pass(40 * MS);
	host_wake(ruby->main);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	puppet_run(ruby, "serve(" SHOW ") { pause }");
	host_pass(20 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 0, "requests");
	EXPECT_SUM(profile, 60 * MS, "wall", .labels = { IN_SHOW });
}

TEST(a_thread_that_was_idle_at_the_start_loses_no_request)
{
	struct puppet *ruby = host_record_code(PUMA);

	host_pass(40 * MS);
	host_wake(ruby->main);
	puppet_run(ruby, "serve(" SHOW ") { pause }");
	host_pass(2 * MS);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	EXPECT_SUM(host_finish(), 2 * MS, "request_time");
}

TEST(a_server_that_is_loaded_later_is_found_before_its_first_request)
{
	struct puppet *ruby = record_server("");

	puppet_run(ruby, "%s", PUMA);
	host_pass(1200 * MS);
	serve(ruby, SHOW, MS);
	EXPECT_SUM(host_finish(), 1, "requests");
}

TEST(a_method_that_was_wrapped_under_its_own_name_is_found_on_a_stack)
{
	struct puppet *ruby = record_server(PUMA "module Puma::Request; alias plain handle_request;"
						 "def handle_request(a, b, &c) = plain(a, b, &c); end");

	serve(ruby, SHOW, 200 * MS);
	serve(ruby, SHOW, 3 * MS);
	EXPECT_SUM(host_finish(), 3 * MS, "request_time");
}

TEST(unicorn_begins_at_its_read_and_a_silent_connection_is_no_request)
{
	struct puppet *ruby = record_server(PUMA UNICORN);
	struct kernel_socket *socket = kernel_socket(false, true);

	host.no_ticks = true;
	kernel_arrive(socket);
	puppet_run(ruby, "Unicorn::HttpServer.new.process_client(rack('/a'))");
	host_pass(2 * MS);
	kernel_read(ruby->main, socket);
	puppet_resume(ruby);
	host_pass(3 * MS);
	kernel_arrive(socket); /* its body */
	kernel_read(ruby->main, socket);
	kernel_send(ruby->main, socket);
	go_on_and_block(ruby);
	puppet_run(ruby, "Unicorn::HttpServer.new.process_client(Object.new)");
	go_on_and_block(ruby);
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests");
	EXPECT_SUM(profile, 3 * MS, "request_time");
	EXPECT_SUM(profile, 2 * MS, "queue_time");
}

static void wake_unreported(struct kernel_task *task)
{
	kernel_wake(task, NULL);
	kernel.detached = true;
	kernel_run(task);
	kernel.detached = false;
}

TEST(the_first_request_is_counted_though_the_switch_to_its_thread_was_not_reported)
{
	struct puppet *ruby = host_record_code(PUMA);

	host.no_ticks = true;
	host_pass(10 * MS);
	wake_unreported(ruby->main);
	puppet_run(ruby, "serve(" SHOW ") { pause }");
	host_pass(2 * MS);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests");
	EXPECT_SUM(profile, 2 * MS, "request_time", .state = "running");
}

TEST(a_request_has_its_own_waits_and_no_others_though_switches_to_its_thread_were_not_reported)
{
	struct puppet *ruby = record_server(PUMA);

	host.no_ticks = true;
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_pass(50 * MS);
	wake_unreported(ruby->main);
	puppet_run(ruby, "serve(" SHOW ") { pause }");
	host_pass(2 * MS);
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_pass(10 * MS);
	wake_unreported(ruby->main);
	host_pass(1 * MS);
	ruby->main->cpu_lag_ns = 1 * MS;
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 13 * MS, "request_time");
	EXPECT_SUM(profile, 3 * MS, "request_time", .state = "running");
	EXPECT_SUM(profile, 10 * MS, "request_time", .state = "io");
}

TEST(a_delayed_acknowledgement_does_not_shorten_the_queue_time)
{
	struct puppet *ruby = record_server(PUMA);
	struct kernel_socket *socket = kernel_socket(false, true);

	kernel_arrive(socket);
	host_pass(40 * MS);
	kernel_acknowledge(socket);
	host_pass(60 * MS);
	serve_on(ruby, socket, SHOW, MS);
	EXPECT_SUM(host_finish(), 100 * MS, "queue_time");
}

TEST(a_unix_socket_has_its_queue_time_also_when_the_server_is_quicker_than_the_senders_hook)
{
	struct puppet *ruby = record_server(PUMA);
	struct kernel_socket *socket = kernel_socket(true, true);

	for (int late = 0; late < 2; late++) {
		serve_on(ruby, socket, SHOW, MS);
		kernel_arrive(socket);
		host_pass(50 * MS);
		kernel_leave(ruby->main, KERNEL_ASLEEP);
		host_wake(ruby->main);
	}
	kernel_arrive(socket);
	host_run(ruby->main, 30 * MS);
	host_wake(ruby->main);
	serve_on(ruby, socket, SHOW, MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3, "requests", .labels = { "queue_is=" });
	EXPECT_SUM(profile, 30 * MS, "queue_time");
}

TEST(a_thousand_requests_that_wait_at_once_all_have_their_queue_time)
{
	struct puppet *ruby = record_server(PUMA "ENV_ = rack('/')");
	struct kernel_socket *sockets[1000];

	for (size_t i = 0; i < ARRAY_SIZE(sockets); i++) {
		kernel_arrive(sockets[i] = kernel_socket(false, true));
		kernel_read(ruby->main, sockets[i]);
	}
	puppet_run(ruby, "1000.times { serve(ENV_.dup) { pause } }");
	for (size_t i = 0; i < ARRAY_SIZE(sockets); i++) {
		host_pass(RBP_US);
		kernel_send(ruby->main, sockets[i]);
		puppet_resume(ruby);
	}
	host_run(ruby->main, 0);
	EXPECT_SUM(host_finish(), 1000, "requests", .labels = { "queue_is=" });
}

TEST(each_kernel_counts_what_its_hooks_can_see_and_marks_the_rest)
{
	static const struct {
		bool lacks_tracepoints, lacks_fentry, is_unix;
		int error;
		const char *count_is, *queue_is, *unseen;
	} kernels[] = {
		{ false, false, true, 0, "count_is=", "queue_is=", "" },
		{ true, false, false, 0, "count_is=", "queue_is=", "" },
		{ true, false, true, 0, "count_is=", "queue_is=", "" },
		{ true, true, false, 0, "count_is=", "queue_is=", "" },
		{ true, true, true, 0, "count_is=lower_bound", "queue_is=unknown", "unix_socket" },
		{ false, false, false, ENOENT, "count_is=lower_bound", "queue_is=unknown", "no_socket_hook" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		host_reset();
		host.lacks_socket_tracepoints = kernels[i].lacks_tracepoints;
		host.lacks_fentry = kernels[i].lacks_fentry;
		host.hook_error = kernels[i].error;
		struct puppet *ruby = record_server(PUMA);
		struct kernel_socket *socket = kernel_socket(kernels[i].is_unix, true);

		kernel_arrive(socket);
		serve_on(ruby, socket, SHOW, 15 * MS);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, 1, "requests", .labels = { IN_SHOW, kernels[i].count_is, kernels[i].queue_is });
		assert_string_equal(query_process(profile, ruby->pid, "requests_unseen"), kernels[i].unseen);
	}
}

TEST(a_collection_is_charged_to_the_request_that_ran_it)
{
	struct puppet *ruby = record_server(PUMA);

	serve(ruby, "rack('/calm')", 900 * MS);
	kernel_read(ruby->main, kernel_socket(false, true));
	uint64_t gc_ns = strtoull(puppet_run(ruby, "serve(rack('/gc')) { before = GC.total_time; GC.start;"
						   "GC.disable; say GC.total_time - before; pause }"),
				  NULL, 10);

	host_pass(900 * MS);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	serve(ruby, "rack('/after')", 900 * MS);
	const struct rbp_profile *profile = host_finish();

	assert_in_range(SUM(profile, "request_time", .state = "gc", .labels = { "endpoint=GET /gc" }), gc_ns, 900 * MS);
	EXPECT_SUM(profile, 0, "request_time", .state = "gc", .labels = { "endpoint=GET /after" });
	EXPECT_SUM(profile, 2700 * MS, "request_time");
}

#define COLLECT(times) "before = GC.total_time; " #times ".times { GC.start }; say GC.total_time - before"

/* Serves a request that runs for so many times as long as its one collection. Returns the collection's time. */
static uint64_t serve_collecting(struct puppet *ruby, const char *path, uint64_t times)
{
	kernel_read(ruby->main, kernel_socket(false, true));
	uint64_t gc_ns = strtoull(puppet_run(ruby, "serve(rack('%s')) { " COLLECT(1) "; pause }", path), NULL, 10);

	host_pass(times * gc_ns);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	return gc_ns;
}

TEST(a_collection_that_no_thread_claims_neither_hides_later_ones_nor_joins_them)
{
	struct puppet *ruby = record_server(PUMA "GC.disable");

	host.no_ticks = true;
	serve(ruby, "rack('/first')", MS);
	puppet_run(ruby, COLLECT(20));
	serve(ruby, "rack('/brief')", RBP_US);
	uint64_t short_ns = serve_collecting(ruby, "/short", 1), long_ns = serve_collecting(ruby, "/long", 100);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, short_ns, "request_time", .state = "gc", .labels = { "endpoint=GET /short" });
	EXPECT_SUM(profile, long_ns, "request_time", .state = "gc", .labels = { "endpoint=GET /long" });
	EXPECT_SUM(profile, short_ns + long_ns, "request_time", .state = "gc");
}

TEST(collections_that_another_thread_sees_first_are_still_their_requests)
{
	struct puppet *ruby = record_server(PUMA "GC.disable; thread('other') { sleep }");
	struct kernel_task *other = puppet_thread(ruby, "other");

	host.no_ticks = true;
	serve(ruby, "rack('/first')", MS);
	kernel_read(ruby->main, kernel_socket(false, true));
	const char *said = puppet_run(ruby, "serve(rack('/gc')) { 3.times { " COLLECT(20) "; pause } }");
	uint64_t gc_ns = 0;

	for (int i = 0; i < 3; i++) {
		gc_ns += strtoull(i ? puppet_resume(ruby) : said, NULL, 10);
		host_pass(gc_ns);
		host_run(other, 200 * RBP_US);
	}
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);

	EXPECT_SUM(host_finish(), gc_ns, "request_time", .state = "gc", .labels = { "endpoint=GET /gc" });
}

TEST(a_request_that_is_first_seen_late_in_a_collection_has_all_of_that)
{
	struct puppet *ruby = record_server(PUMA "GC.disable");

	host.no_ticks = true;
	serve(ruby, "rack('/first')", MS);
	kernel_read(ruby->main, kernel_socket(false, true));
	puppet_run(ruby, "serve(rack('/gc')) { pause; " COLLECT(1) "; pause }");
	host_pass(900 * MS);
	kernel_tick(ruby->main);
	uint64_t gc_ns = strtoull(puppet_resume(ruby), NULL, 10);

	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);

	assert_true(gc_ns > 0);
	EXPECT_SUM(host_finish(), gc_ns, "request_time", .state = "gc");
}

TEST(a_request_whose_record_is_lost_is_counted_as_lost)
{
	struct puppet *ruby = record_server(PUMA);

	host.stalled = host.no_ticks = true;
	kernel_ring_fill(0);
	serve(ruby, SHOW, MS);
	host.stalled = false;
	assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_LOST_REQUESTS), 1);
	serve(ruby, SHOW, MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_LOST_REQUESTS), 0);
}

TEST(a_request_that_spans_periods_is_counted_in_the_last_with_all_its_steps)
{
	struct puppet *ruby = record_server(PUMA);

	puppet_run(ruby, "serve(rack('/orders/7')) { |env| first; route(env, 'show'); second }");
	host_pass(50 * MS);
	EXPECT_SUM(host_cut(), 0, "requests");
	/* So many new names that the next cut renews them all. */
	for (int i = 0; i < 20000; i++) {
		char name[32];

		snprintf(name, sizeof(name), "name %d", i);
		rbp_profile_string(rbp_engine_profile(host.engine), name);
	}
	host_cut();
	host_pass(20 * MS);
	puppet_resume(ruby);
	host_pass(30 * MS);
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * MS, "wall", .labels = { IN_SHOW });
	EXPECT_SUM(profile, 100 * MS, "request_time", .labels = { IN_SHOW });
	EXPECT_SUM(profile, 75 * MS, "kept_wall", .under = "Object#first");
}

TEST(a_checkpoint_has_each_request_once_and_takes_no_label_from_the_recording)
{
	host.options.checkpoints = true;
	struct puppet *ruby = record_server(PUMA);

	serve(ruby, SHOW, 20 * MS);
	puppet_run(ruby, "serve(rack('/orders/7')) { |env| first; route(env, 'show'); second }");
	host_pass(100 * MS);
	struct rbp_checkpoint saved = rbp_engine_checkpoint(host.engine);

	EXPECT_SUM(saved.sheet, 1, "kept_requests", .names = saved.names);
	EXPECT_SUM(saved.sheet, 100 * MS, "cpu", .under = "Object#first", .names = saved.names);
	puppet_resume(ruby);
	host_pass(30 * MS);
	go_on_and_block(ruby);
	saved = rbp_engine_checkpoint(host.engine);
	EXPECT_SUM(saved.sheet, 1, "requests", .names = saved.names);
	EXPECT_SUM(saved.sheet, 130 * MS, "kept_wall", .names = saved.names);
	EXPECT_SUM(saved.sheet, 0, "cpu", .under = "Object#first", .names = saved.names);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2, "requests");
	EXPECT_SUM(profile, 150 * MS, "cpu", .labels = { IN_SHOW });
}

TEST(a_kept_request_says_who_held_the_gvl_while_it_waited)
{
	struct puppet *ruby = record_server(PUMA "QUEUE = Queue.new");

	puppet_run(ruby, "WORKER = thread('worker') { QUEUE.pop; serve(" SHOW ") { QUEUE.pop }; sleep }");
	struct kernel_task *worker = puppet_thread(ruby, "worker");

	host_run(worker, MS);
	puppet_run(ruby, "QUEUE << 1; Thread.pass until QUEUE.empty? && WORKER.stop?");
	host_wake(worker);
	puppet_run(ruby, "QUEUE << 1; serve(rack('/hog')) { first; Thread.pass until WORKER.stop?; pause }");
	kernel_leave(worker, KERNEL_ASLEEP);
	host_pass(60 * MS);
	puppet_resume(ruby);
	host_run(worker, 0);
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 60 * MS, "request_time", .state = "gvl_wait", .labels = { IN_SHOW });
	EXPECT_SUM(profile, 60 * MS, "kept_blame", .under = "Object#first",
		   .labels = { IN_SHOW, "holder_endpoint=GET /hog", "holder_thread_name=main" });
	EXPECT_SUM(profile, 60 * MS, "gvl_blame", .labels = { "victim_" IN_SHOW, "endpoint=GET /hog" });
}

TEST(counts_are_thinned_only_after_all_else_and_are_then_marked)
{
	host.options.overhead_percent = 0.0004;
	host.record_cost_ns = RBP_US;
	struct puppet *ruby = record_server(PUMA);

	for (int i = 0; i < 16; i++) {
		serve(ruby, "rack('/early')", MS);
		host_pass(500 * MS);
	}
	EXPECT_SUM(host_cut(), 16, "requests", .labels = { "count_is=" });
	assert_int_equal(host_logged("lowered the rate"), 1);
	host_pass(4 * RBP_SECOND);
	uint64_t target;

	assert_int_equal(kernel_map_next_key(kernel_map("vms"), NULL, &target), 0);
	int round = 64 * (int)((struct rbp_vm *)kernel_map_lookup(kernel_map("vms"), &target))->requests.scale;

	for (int i = 0; i < round; i++)
		serve(ruby, "rack('/late')", MS);
	const struct rbp_profile *profile = host_finish();

	assert_in_range(round, 128, 4096);
	EXPECT_SUM(profile, round, "requests", .labels = { "count_is=estimate" });
	EXPECT_SUM(profile, 0, "requests", .labels = { "count_is=" });
	assert_int_equal(host_logged("their counts are now estimates"), 1);
}

TEST(with_no_requests_nothing_is_hooked)
{
	host.options.requests.enabled = false;
	serve(record_server(PUMA), SHOW, 20 * MS);
	assert_string_equal(kernel.hooks, "");
	assert_int_equal(rbp_request_types(host_finish()), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_request_lasts_from_its_read_to_the_next_event_outside_and_has_its_states),
		HOST_TEST(two_requests_with_no_event_between_them_part_at_the_first_ones_response),
		HOST_TEST(a_request_that_never_responds_does_not_swallow_the_next),
		HOST_TEST(what_a_handshake_waited_for_the_server_is_queue_time_and_the_clients_part_is_not),
		HOST_TEST(a_fiber_in_a_request_and_a_compaction_do_not_split_it),
		HOST_TEST(a_request_in_a_fiber_of_its_own_begins_in_time_also_if_it_waits_in_another),
		HOST_TEST(a_pc_that_compiled_code_left_in_the_markers_place_is_no_request),
		HOST_TEST(a_request_that_is_under_way_at_either_end_is_labelled_and_not_counted),
		HOST_TEST(a_thread_that_was_idle_at_the_start_loses_no_request),
		HOST_TEST(a_server_that_is_loaded_later_is_found_before_its_first_request),
		HOST_TEST(a_method_that_was_wrapped_under_its_own_name_is_found_on_a_stack),
		HOST_TEST(unicorn_begins_at_its_read_and_a_silent_connection_is_no_request),
		HOST_TEST(the_first_request_is_counted_though_the_switch_to_its_thread_was_not_reported),
		HOST_TEST(a_request_has_its_own_waits_and_no_others_though_switches_to_its_thread_were_not_reported),
		HOST_TEST(a_delayed_acknowledgement_does_not_shorten_the_queue_time),
		HOST_TEST(a_unix_socket_has_its_queue_time_also_when_the_server_is_quicker_than_the_senders_hook),
		HOST_TEST(a_thousand_requests_that_wait_at_once_all_have_their_queue_time),
		HOST_TEST(each_kernel_counts_what_its_hooks_can_see_and_marks_the_rest),
		HOST_TEST(a_collection_is_charged_to_the_request_that_ran_it),
		HOST_TEST(a_collection_that_no_thread_claims_neither_hides_later_ones_nor_joins_them),
		HOST_TEST(collections_that_another_thread_sees_first_are_still_their_requests),
		HOST_TEST(a_request_that_is_first_seen_late_in_a_collection_has_all_of_that),
		HOST_TEST(a_request_whose_record_is_lost_is_counted_as_lost),
		HOST_TEST(a_request_that_spans_periods_is_counted_in_the_last_with_all_its_steps),
		HOST_TEST(a_checkpoint_has_each_request_once_and_takes_no_label_from_the_recording),
		HOST_TEST(a_kept_request_says_who_held_the_gvl_while_it_waited),
		HOST_TEST(counts_are_thinned_only_after_all_else_and_are_then_marked),
		HOST_TEST(with_no_requests_nothing_is_hooked),
	};

	return cmocka_run_group_tests_name("requests", tests, NULL, host_teardown);
}
