/* A request's samples and its count have one name, from its start to its end. */
#include "frameworks.h"
#include "servers.h"

#define GRAPE \
	"def grape(env, origin); pattern = Object.new; pattern.instance_variable_set(:@origin, origin);" \
	"  ($routes ||= []) << Object.new.tap { _1.instance_variable_set(:@pattern, pattern) };" \
	"  env.merge('grape.routing_args' => { route_info: $routes.last, id: '7' }) end;"
#define IN_SHOW "endpoint=OrdersController#show"

TEST(a_request_is_named_for_its_action_its_route_or_the_plain_start_of_its_path)
{
	static const struct {
		const char *env, *label;
	} cases[] = {
		{ "route(rack('/orders/7'), 'show')", IN_SHOW },
		{ "route(rack('/'), 'index', 'api/user_roles', API::UserRolesController)",
		  "endpoint=API::UserRolesController#index" },
		{ "route(rack('/'), 'edit', 'admin/big_orders')", "endpoint=Admin::BigOrdersController#edit" },
		{ "rack('/').merge('action_controller.instance' => OrdersController.new)",
		  "endpoint=OrdersController" },
		{ "rack('/users/9', '/admin').merge('sinatra.route' => 'GET /users/:id')",
		  "endpoint=GET /admin/users/:id" },
		{ "rack('/shop/users/9').merge('sinatra.route' => 'GET /users/:id')", "endpoint=GET /shop/users/:id" },
		{ "grape(rack('/posts/7', '/api', 'PUT'), '/posts/:id')", "endpoint=PUT /api/posts/:id" },
		{ "route(grape(rack('/x'), '/passed/on'), 'new')", "endpoint=OrdersController#new" },
		{ "rack('/users/kim@example.com/orders')", "endpoint=GET /users/*" },
		{ "rack('/' + 'long/' * 99, '', 'SECRET')",
		  "endpoint=OTHER "
		  "/long/long/long/long/long/long/long/long/long/long/long/long/long/long/long/long/long/long/long/"
		  "long/long/long/long/long/long/*" },
		{ "{ 'REQUEST_METHOD' => 'GET', 'PATH_INFO' => '/small' }", "endpoint=GET /small" },
		{ "rack('/404').merge('action_dispatch.original_path' => '/gone', "
		  "'action_dispatch.original_request_method' => 'PUT')",
		  "endpoint=PUT /gone" },
		{ "Object.new", "endpoint=[other]" },
	};
	struct puppet *ruby = record_server(PUMA GRAPE);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		serve(ruby, cases[i].env, MS);
	const struct rbp_profile *profile = host_finish();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_SUM(profile, 1, "requests", .labels = { cases[i].label });
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNNAMED_REQUESTS), 1);
}

TEST(samples_in_middleware_get_the_name_that_the_route_gives_later)
{
	struct puppet *ruby = record_server(PUMA);

	puppet_run(ruby, "serve(rack('/orders/7')) { |env| first; route(env, 'show'); second }");
	host_run(ruby->main, 30 * MS);
	host_pass(3 * RBP_SECOND);
	host_wake(ruby->main);
	puppet_resume(ruby);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3000 * MS, "wall", .state = "io", .under = "Object#first", .labels = { IN_SHOW });
	EXPECT_SUM(profile, 30 * MS, "cpu", .under = "Object#first", .labels = { IN_SHOW });
}

TEST(an_action_on_the_stack_outranks_the_path_of_an_env_that_was_copied)
{
	struct puppet *ruby = record_server(PUMA "Object.send(:remove_const, :OrdersController);" RAILS);

	puppet_run(ruby, "serve(rack('/shop/kim')) { action('index') { pause } }");
	host_pass(200 * MS);
	kernel_send(ruby->main, kernel_socket(false, true));
	go_on_and_block(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "requests", .labels = { "endpoint=OrdersController#index", "count_is=lower_bound" });
	EXPECT_SUM(profile, 200 * MS, "cpu", .labels = { "endpoint=OrdersController#index" });
}

static struct {
	int reads_left; /* before the one that fails */
	bool (*read_user)(const struct kernel_task *task, void *to, size_t size, uint64_t from);
} moving;

static bool read_but_one(const struct kernel_task *task, void *to, size_t size, uint64_t from)
{
	return moving.reads_left-- && moving.read_user(task, to, size, from);
}

/* The kernel cannot read a page while it moves it, and the thread that touches that page blocks, and so is walked. */
TEST(a_read_that_fails_once_in_the_middle_of_a_request_does_not_change_its_name)
{
	struct puppet *ruby = record_server(PUMA);
	int requests = 0;

	host.no_ticks = true;
	moving.read_user = kernel.read_user;
	serve(ruby, "route(rack('/orders/7'), 'show')", MS);
	do {
		puppet_run(ruby, "serve(rack('/orders/7')) { |env| first; route(env, 'show'); second }");
		kernel_tick(ruby->main);
		puppet_resume(ruby);
		moving.reads_left = requests++;
		kernel.read_user = read_but_one;
		kernel_tick(ruby->main);
		kernel.read_user = moving.read_user;
		host_pass(MS);
		kernel_send(ruby->main, kernel_socket(false, true));
		go_on_and_block(ruby);
	} while (moving.reads_left < 0);
	const struct rbp_profile *profile = host_finish();

	assert_true(requests > 10);
	EXPECT_SUM(profile, 1 + requests, "requests", .labels = { IN_SHOW, "count_is=" });
}

TEST(a_request_that_hangs_before_it_is_routed_goes_by_its_path)
{
	struct puppet *ruby = record_server(PUMA);

	puppet_run(ruby, "serve(rack('/orders/7')) { first }");
	host_run(ruby->main, 0);
	host_pass(RBP_SECOND);
	EXPECT_SUM(host_cut(), RBP_SECOND, "wall", .thread = "main", .labels = { "endpoint=" });
	host_pass(2 * RBP_SECOND);
	EXPECT_SUM(host_finish(), 2 * RBP_SECOND, "wall", .labels = { "endpoint=GET /orders/*" });
}

TEST(endless_paths_are_cut_short_and_then_share_one_name)
{
	struct puppet *ruby = record_server(
		PUMA "WORDS = %w[ba be bo da de do la le lo ma me mo na ne no].permutation(2).map(&:join)");
	char env[64];

	for (int i = 0; i < 210; i++) {
		snprintf(env, sizeof(env), i < 105 ? "rack('/posts/' + WORDS[%d])" : "rack('/' + WORDS[%d] + '/top')",
			 i);
		serve(ruby, env, MS);
	}
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 210, "requests");
	EXPECT_SUM(profile, 5, "requests", .labels = { "endpoint=GET /posts/*" });
	EXPECT_SUM(profile, 6, "requests", .labels = { "endpoint=[other]" });
}

/* A request in a root span of this name. With a length of a millisecond, no tick sees the span. */
static void serve_traced(struct puppet *ruby, const char *action, const char *root, uint64_t ns)
{
	static int spans;
	char env[160];

	spans++;
	snprintf(env, sizeof(env), "(datadog(0xab, '%s', root_id: %d); route(rack('/'), '%s'))", root, spans, action);
	host.no_ticks = ns == MS;
	serve(ruby, env, ns);
}

TEST(a_root_span_outranks_an_action_unless_it_is_only_a_method)
{
	struct puppet *ruby = record_server(PUMA TRACERS "GC.disable");

	serve_traced(ruby, "show", "GET /orders/:id", MS);
	serve_traced(ruby, "show", "GET /orders/:id", 500 * MS);
	serve_traced(ruby, "index", "GET", 500 * MS);
	serve_traced(ruby, "index", "rack.request", 500 * MS);
	serve_traced(ruby, "graphql", "query Orders", 500 * MS);
	serve_traced(ruby, "graphql", "query Users", 500 * MS);
	serve_traced(ruby, "graphql", "query Users", MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2, "requests", .labels = { "endpoint=GET /orders/:id", "count_is=" });
	EXPECT_SUM(profile, 2, "kept_requests", .labels = { "endpoint=GET /orders/:id" });
	EXPECT_SUM(profile, 2, "requests", .labels = { "endpoint=OrdersController#index" });
	EXPECT_SUM(profile, 0, "wall", .labels = { "endpoint=GET" });
	EXPECT_SUM(profile, 0, "wall", .labels = { IN_SHOW });
	EXPECT_SUM(profile, 1, "requests", .labels = { "endpoint=query Users", "count_is=lower_bound" });
	EXPECT_SUM(profile, 1, "requests", .labels = { "endpoint=OrdersController#graphql" });
	EXPECT_SUM(profile, 5, "kept_requests", .labels = { "trace_id=00000000000000000000000000000002" });
}

TEST(a_consumer_span_names_its_samples_unless_a_job_does)
{
	host_record_code(RAILS TRACERS "thread('plain') { otel(0xab, 'orders process', :consumer); sleep };"
				       "thread('job') { otel(0xab, 'default process', :consumer); job { sleep } }");

	host_pass(50 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * MS, "wall", .thread = "plain", .labels = { "endpoint=orders process" });
	EXPECT_SUM(profile, 50 * MS, "wall", .thread = "job", .labels = { "endpoint=InvoiceJob" });
}

TEST(with_no_endpoints_no_framework_names_or_counts_anything)
{
	host.options.context.endpoints = false;
	serve(record_server(PUMA), "route(rack('/'), 'show')", 20 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 0, "requests");
	EXPECT_SUM(profile, 20 * MS, "cpu", .labels = { "endpoint=" });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_request_is_named_for_its_action_its_route_or_the_plain_start_of_its_path),
		HOST_TEST(samples_in_middleware_get_the_name_that_the_route_gives_later),
		HOST_TEST(an_action_on_the_stack_outranks_the_path_of_an_env_that_was_copied),
		HOST_TEST(a_read_that_fails_once_in_the_middle_of_a_request_does_not_change_its_name),
		HOST_TEST(a_request_that_hangs_before_it_is_routed_goes_by_its_path),
		HOST_TEST(endless_paths_are_cut_short_and_then_share_one_name),
		HOST_TEST(a_root_span_outranks_an_action_unless_it_is_only_a_method),
		HOST_TEST(a_consumer_span_names_its_samples_unless_a_job_does),
		HOST_TEST(with_no_endpoints_no_framework_names_or_counts_anything),
	};

	return cmocka_run_group_tests_name("requests_names", tests, NULL, host_teardown);
}
