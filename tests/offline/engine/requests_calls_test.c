/* Each call to a dependency is counted once, on its stack, with what it asked for and no more. */
#include "clients.h"

#define SHOW "route(rack('/orders/7'), 'show')"
#define IN_SHOW "endpoint=OrdersController#show"
#define LOG "ActiveRecord::ConnectionAdapters::AbstractAdapter#log"

static bool has_text(const struct rbp_profile *profile, const char *part)
{
	for (uint32_t i = 0; i < profile->strings.entries.count; i++)
		if (strstr(rbp_profile_text(profile, i), part))
			return true;
	return false;
}

/* The puppet's request answers its client, and ends. */
static void respond(struct puppet *ruby)
{
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
}

TEST(a_requests_statements_are_counted_by_their_stack_and_their_table)
{
	struct puppet *ruby = record_server(PUMA ACTIVE_RECORD);
	struct kernel_socket *database = kernel_connection(7001, false);

	puppet_run(ruby, "serve(" SHOW ") { 20.times { one(\"SELECT * FROM users WHERE name = 'secret#{_1}'\") };"
			 "%%w[posts tags].each { other(\"DELETE FROM #{_1}\") }; pause }");
	exchanges(ruby, database, 20, 100 * RBP_US);
	exchanges(ruby, database, 2, 5 * MS);
	respond(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 22, "calls", .leaf = LOG,
		   .labels = { IN_SHOW, "dependency=postgres", "peer=127.0.0.1:7001" });
	EXPECT_SUM(profile, 20, "calls", .under = "Object#one",
		   .labels = { "operation=SELECT users", "repeats=20", "call_ns=" });
	EXPECT_SUM(profile, 2 * MS, "call_time", .under = "Object#one", .state = "io");
	EXPECT_SUM(profile, 5 * MS, "call_time", .under = "Object#other",
		   .labels = { "operation=DELETE tags", "repeats=1", "call_ns=4000000" });
	EXPECT_SUM(profile, 20, "kept_calls", .labels = { "operation=SELECT users", "call_ns=2000000" });
	EXPECT_SUM(profile, 10 * MS, "wall", .under = "Object#other",
		   .labels = { "dependency=postgres", "peer=127.0.0.1:7001" });
	assert_false(has_text(profile, "secret"));
	assert_false(has_text(profile, "WHERE"));
}

TEST(with_sql_a_statement_is_kept_without_its_literals)
{
	host.options.requests.sql = true;
	struct puppet *ruby = record_server(ACTIVE_RECORD);

	puppet_run(ruby, "2.times { one(\"SELECT a FROM b WHERE c = 'secret#{_1}'\") }");
	exchanges(ruby, kernel_connection(7001, false), 2, MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 2, "calls", .thread = "main",
		   .labels = { "statement=SELECT a FROM b WHERE c = ?", "endpoint=", "repeats=" });
	assert_false(has_text(profile, "secret"));
}

TEST(a_statement_is_one_call_however_often_it_sends_and_whatever_comes_between)
{
	struct puppet *ruby = record_server(ACTIVE_RECORD);

	puppet_run(ruby, "2.times { sql('UPDATE a SET b = 1') { DB.connect; sql('BEGIN') { DB.exec; 6.times { one('SET "
			 "a = 1') }; DB.exec };"
			 " DB.exec; DB.exec } }");
	exchanges(ruby, kernel_connection(7001, false), 22, MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 16, "calls");
	EXPECT_SUM(profile, 2, "calls", .labels = { "operation=UPDATE a" });
	EXPECT_SUM(profile, 6 * MS, "call_time", .labels = { "operation=UPDATE a" });
	EXPECT_SUM(profile, 4 * MS, "call_time", .labels = { "operation=BEGIN" });
}

TEST(connecting_and_a_pools_pings_have_time_and_no_count_but_a_drivers_own_statements_are_calls)
{
	struct puppet *ruby = record_server(ACTIVE_RECORD "def raw = DB.exec;");

	puppet_run(ruby, "DB.connect; ADAPTER.ping; raw; raw; pause");
	exchanges(ruby, kernel_connection(7001, false), 4, MS);
	kernel_send(ruby->main, kernel_connection(7001, false)); /* a goodbye */
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 2, "calls");
	EXPECT_SUM(profile, 2, "calls", .under = "Object#raw", .labels = { "operation=" });
	EXPECT_SUM(profile, 4 * MS, "call_time", .labels = { "dependency=postgres" });
}

TEST(what_a_subscriber_sends_elsewhere_during_a_statement_is_no_statement)
{
	struct puppet *ruby = record_server(ACTIVE_RECORD);

	puppet_run(ruby, "sql('SELECT 1 FROM a') { pause; DB.exec }");
	kernel_send(ruby->main, kernel_connection(8125, true));
	exchange(ruby, kernel_connection(514, false), MS);
	exchange(ruby, kernel_connection(7001, false), 2 * MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 2, "calls");
	EXPECT_SUM(profile, 1, "calls", .labels = { "dependency=postgres", "operation=SELECT a" });
	EXPECT_SUM(profile, 1, "calls", .labels = { "dependency=other", "operation=", "peer=127.0.0.1:514" });
}

TEST(a_pipeline_counts_each_command_once_though_answers_come_while_it_is_sent)
{
	struct puppet *ruby = record_server(REDIS);
	struct kernel_socket *redis = kernel_unix_connection("/run/cache.sock");

	puppet_run(ruby, "REDIS.call([:get, 'secret']); REDIS.call(['hset', 'secret']); REDIS.call(['SET secret']);"
			 "REDIS.call_pipelined([[:get, 'secret']] * 3)");
	exchanges(ruby, redis, 3, MS);
	for (int i = 0; i < 3; i++) {
		kernel_send(ruby->main, redis);
		host_pass(10 * RBP_US);
		kernel_arrive(redis);
		host_pass(10 * RBP_US);
		puppet_resume(ruby);
	}
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 6, "calls", .labels = { "dependency=redis", "peer=/run/cache.sock" });
	EXPECT_SUM(profile, 1, "calls", .labels = { "operation=GET" });
	EXPECT_SUM(profile, 1, "calls", .labels = { "operation=HSET" });
	EXPECT_SUM(profile, 3, "calls", .labels = { "operation=PIPELINE", "batch=3" });
	assert_false(has_text(profile, "ECRET"));
}

TEST(an_http_request_has_its_method_and_host_and_counts_each_time_that_it_is_sent)
{
	struct puppet *ruby = record_server(NET_HTTP);
	struct kernel_socket *service = kernel_connection(7001, false);

	puppet_run(ruby, "request = Net::HTTPGenericRequest.new('POST', '/secret'); api = Net::HTTP.new('api.test');"
			 "3.times { api.transport_request(request) };"
			 "Net::HTTP.new('me:secret@api.test').transport_request(request)");
	for (int i = 0; i < 4; i++) {
		kernel_send(ruby->main, service);
		exchange(ruby, service, MS);
	}
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 3, "calls", .labels = { "dependency=http", "operation=POST api.test" });
	EXPECT_SUM(profile, 1, "calls", .labels = { "operation=POST" });
	assert_false(has_text(profile, "secret"));
}

TEST(an_unknown_client_has_a_call_for_each_answer_and_a_usual_port_names_its_dependency)
{
	struct puppet *ruby = record_server("def first = pause; def second = pause");
	struct kernel_socket *socket = kernel_connection(7001, false);

	puppet_run(ruby, "3.times { first }; second; second");
	kernel_send(ruby->main, socket);
	exchanges(ruby, socket, 3, MS);
	exchange(ruby, kernel_connection(6379, false), MS);
	exchange(ruby, kernel_socket(true, false), MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 4, "calls");
	EXPECT_SUM(profile, 3, "calls", .under = "Object#first", .labels = { "dependency=other" });
	EXPECT_SUM(profile, 1, "calls", .under = "Object#second", .labels = { "dependency=redis" });
}

TEST(code_that_takes_the_addresses_of_collected_code_has_its_own_calls)
{
	struct puppet *ruby = record_server(REDIS);

	puppet_run(ruby,
		   "30.times { |i| eval(\"def m#{i %% 3} = REDIS.call([:get]); m#{i %% 3}; m#{i %% 3}\"); GC.start }");
	exchanges(ruby, kernel_connection(7001, false), 60, MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 20, "calls", .under = "Object#m0");
	EXPECT_SUM(profile, 20, "calls", .under = "Object#m1");
	EXPECT_SUM(profile, 20 * MS, "call_time", .under = "Object#m2");
}

TEST(a_client_that_is_loaded_later_is_known_by_its_first_call)
{
	struct puppet *ruby = record_server("");

	puppet_run(ruby, "%s DB.connect; one('SELECT 1 FROM a')", ACTIVE_RECORD);
	exchanges(ruby, kernel_connection(7001, false), 2, MS);
	EXPECT_SUM(finish_calls(ruby), 1, "calls", .labels = { "operation=SELECT a" });
}

TEST(a_call_whose_record_is_lost_is_counted_as_lost_and_its_site_is_told_again)
{
	struct puppet *ruby = record_server(ACTIVE_RECORD);
	struct kernel_socket *database = kernel_connection(7001, false);

	puppet_run(ruby, "4.times { one('SELECT 1 FROM a') }");
	host.stalled = host.no_ticks = true;
	kernel_ring_fill(0);
	exchange(ruby, database, MS);
	host.stalled = false;
	assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_LOST_CALLS), 1);
	exchanges(ruby, database, 3, 300 * MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 3, "calls");
	EXPECT_SUM(profile, 900 * MS, "call_time");
	assert_true(SUM(profile, "calls", .leaf = LOG, .labels = { "peer=127.0.0.1:7001" }) >= 2);
}

TEST(periods_and_checkpoints_have_each_call_once_and_a_kept_request_has_all_its_own)
{
	struct puppet *ruby = record_server(PUMA ACTIVE_RECORD);
	struct kernel_socket *database = kernel_connection(7001, false);

	puppet_run(ruby, "serve(" SHOW ") { 5.times { one('SELECT 1 FROM a') }; pause }");
	exchanges(ruby, database, 2, 20 * MS);
	const struct rbp_profile *profile = host_cut();

	EXPECT_SUM(profile, 2, "calls", .labels = { IN_SHOW });
	EXPECT_SUM(profile, 40 * MS, "call_time");
	exchanges(ruby, database, 3, 20 * MS);
	respond(ruby);
	profile = host_finish();
	EXPECT_SUM(profile, 3, "calls", .labels = { IN_SHOW, "repeats=5" });
	EXPECT_SUM(profile, 5, "kept_calls", .labels = { "call_ns=100000000" });

	host_reset();
	host.options.checkpoints = true;
	ruby = record_server(ACTIVE_RECORD);
	puppet_run(ruby, "3.times { one('SELECT 1 FROM a') }");
	exchanges(ruby, kernel_connection(7001, false), 3, MS);
	host_pass(100 * MS);
	struct rbp_checkpoint saved = rbp_engine_checkpoint(host.engine);

	EXPECT_SUM(saved.sheet, 2, "calls", .leaf = LOG, .names = saved.names);
	EXPECT_SUM(rbp_engine_checkpoint(host.engine).sheet, 0, "calls", .names = saved.names);
	EXPECT_SUM(finish_calls(ruby), 3, "calls");
}

TEST(past_the_cost_limit_counts_are_estimates_and_they_are_exact_again_afterwards)
{
	/* This allows 40 calls a second, after 800. */
	host.options.overhead_percent = 0.02;
	host.no_ticks = true;
	struct puppet *ruby = record_server("def first = pause; def second = pause");
	struct kernel_socket *socket = kernel_connection(7001, false);
	const int calls = 30000;

	puppet_run(ruby, "first; second");
	for (int i = 0; i < calls; i++) {
		kernel_send(ruby->main, socket);
		await_answer(ruby, socket, 5 * MS);
	}
	const struct rbp_profile *profile = host_cut();
	int64_t exact = SUM(profile, "calls", .labels = { "count_is=" });

	assert_in_range(exact, 800, calls / 4);
	assert_in_range(SUM(profile, "calls"), 0.95 * calls, 1.05 * calls);
	assert_int_equal(host_logged("their counts are now estimates"), 1);
	host_run(ruby->main, 0);
	host_pass(60 * RBP_SECOND);
	host_wake(ruby->main);
	puppet_resume(ruby);
	exchange(ruby, socket, MS);
	EXPECT_SUM(finish_calls(ruby), 1, "calls", .under = "Object#second", .labels = { "count_is=" });
}

TEST(a_kernel_that_shows_no_send_on_a_unix_socket_says_so)
{
	host.lacks_socket_tracepoints = host.lacks_fentry = true;
	struct puppet *ruby = record_server(ACTIVE_RECORD);

	puppet_run(ruby, "one('SELECT 1 FROM a')");
	exchange(ruby, kernel_unix_connection("/run/db"), 3 * MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 3 * MS, "call_time", .labels = { "dependency=postgres", "peer=/run/db" });
	assert_string_equal(query_process(profile, ruby->pid, "calls_unseen"), "unix_socket");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_requests_statements_are_counted_by_their_stack_and_their_table),
		HOST_TEST(with_sql_a_statement_is_kept_without_its_literals),
		HOST_TEST(a_statement_is_one_call_however_often_it_sends_and_whatever_comes_between),
		HOST_TEST(connecting_and_a_pools_pings_have_time_and_no_count_but_a_drivers_own_statements_are_calls),
		HOST_TEST(what_a_subscriber_sends_elsewhere_during_a_statement_is_no_statement),
		HOST_TEST(a_pipeline_counts_each_command_once_though_answers_come_while_it_is_sent),
		HOST_TEST(an_http_request_has_its_method_and_host_and_counts_each_time_that_it_is_sent),
		HOST_TEST(an_unknown_client_has_a_call_for_each_answer_and_a_usual_port_names_its_dependency),
		HOST_TEST(code_that_takes_the_addresses_of_collected_code_has_its_own_calls),
		HOST_TEST(a_client_that_is_loaded_later_is_known_by_its_first_call),
		HOST_TEST(a_call_whose_record_is_lost_is_counted_as_lost_and_its_site_is_told_again),
		HOST_TEST(periods_and_checkpoints_have_each_call_once_and_a_kept_request_has_all_its_own),
		HOST_TEST(past_the_cost_limit_counts_are_estimates_and_they_are_exact_again_afterwards),
		HOST_TEST(a_kernel_that_shows_no_send_on_a_unix_socket_says_so),
	};

	return cmocka_run_group_tests_name("calls", tests, NULL, host_teardown);
}
