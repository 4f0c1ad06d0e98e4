/* A recording in pieces: the agent's periods, and the checkpoints of `record`. */
#include "offline/engine/worker.h"
#include "ruby/vm/ruby.h"

/* The worker sleeps, runs, and sleeps again. Pieces end at 250 ms, in its run, and at 600 ms, in its sleep. */
static const struct piece {
	uint64_t start_ns, length_ns, cpu_ns, ticks;
} pieces[] = { { 0, 250 * RBP_MS, 50 * RBP_MS, 5 },
	       { 250 * RBP_MS, 350 * RBP_MS, 70 * RBP_MS, 7 },
	       { 600 * RBP_MS, 100 * RBP_MS, 0, 0 } };

static void play_piece(size_t index)
{
	const struct piece *piece = &pieces[index];

	if (index == 0) {
		host_pass(piece->length_ns - piece->cpu_ns);
		host_wake(worker);
		host_pass(piece->cpu_ns);
	} else {
		if (piece->cpu_ns)
			host_run(worker, piece->cpu_ns);
		host_pass(piece->length_ns - piece->cpu_ns);
	}
}

static void expect_piece(const struct rbp_profile *profile, const struct rbp_profile *names, const struct piece *piece)
{
	EXPECT_SUM(profile, piece->ticks, "samples", .under = "Object#first", .names = names);
	EXPECT_SUM(profile, piece->cpu_ns, "cpu", .under = "Object#first", .names = names);
	EXPECT_SUM(profile, piece->length_ns - piece->cpu_ns, "wall", .under = "Object#first", .state = "sleep",
		   .names = names);
	EXPECT_SUM(profile, piece->length_ns, "wall", .thread = "worker", .names = names);
	EXPECT_SUM(profile, piece->length_ns, "wall", .under = "Puppet.serve", .names = names);
}

TEST(periods_have_no_gap_and_each_has_its_own_time_and_statistics)
{
	record_worker();
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		play_piece(i);
		const struct rbp_profile *period = i + 1 < ARRAY_SIZE(pieces) ? host_cut() : host_finish();

		expect_piece(period, NULL, &pieces[i]);
		assert_int_equal(period->start_ns, HOST_EPOCH_NS + pieces[i].start_ns);
		assert_int_equal(period->duration_ns, pieces[i].length_ns);
		assert_int_equal(rbp_stat_number(period, RBP_STAT_TICKS), pieces[i].ticks);
		assert_int_equal(rbp_stat_number(period, RBP_STAT_WALKED_SPANS), i == 1);
	}
	assert_string_equal(host_log(), "");
}

TEST(checkpoints_have_what_is_new_and_leave_the_recording_whole)
{
	struct piece whole = { 0 };

	host.options.checkpoints = true;
	record_worker();
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		play_piece(i);
		struct rbp_checkpoint saved = rbp_engine_checkpoint(host.engine);

		whole = (struct piece){ 0, whole.length_ns + pieces[i].length_ns, whole.cpu_ns + pieces[i].cpu_ns,
					whole.ticks + pieces[i].ticks };
		expect_piece(saved.sheet, saved.names, &pieces[i]);
		assert_int_equal(saved.sheet->start_ns, HOST_EPOCH_NS);
		assert_int_equal(saved.sheet->period, HOST_TICK_NS);
		assert_int_equal(saved.sheet->duration_ns, whole.length_ns);
		assert_int_equal(rbp_stat_number(saved.sheet, RBP_STAT_TICKS), whole.ticks);
	}
	expect_piece(host_finish(), NULL, &whole);
}

TEST(a_process_that_has_ended_is_in_the_next_checkpoint_only)
{
	host.options.checkpoints = true;
	struct puppet *child = puppet_fork(host_record_code(""));

	host_run(child->main, 30 * RBP_MS);
	puppet_exit(child, 0);
	host_pass(3 * HOST_POLL_NS);
	for (int i = 0; i < 2; i++) {
		struct rbp_checkpoint saved = rbp_engine_checkpoint(host.engine);

		EXPECT_SUM(saved.sheet, i ? 0 : 30 * RBP_MS, "cpu", .pid = child->pid, .names = saved.names);
		assert_int_equal(rbp_stat_number(saved.sheet, RBP_STAT_PROCESSES), 2);
	}
	EXPECT_SUM(host_finish(), 30 * RBP_MS, "cpu", .pid = child->pid);
}

TEST(a_fork_that_a_period_has_had_is_not_left_out_of_the_next_for_its_exec)
{
	struct puppet *child = puppet_fork(host_record_code(""));

	host_run(child->main, RBP_MS);
	EXPECT_SUM(host_cut(), RBP_MS, "cpu", .pid = child->pid);
	host_run(child->main, 2 * RBP_MS);
	puppet_exec_other(child);
	EXPECT_SUM(host_finish(), 2 * RBP_MS, "cpu", .pid = child->pid);
}

TEST(a_wait_its_blame_and_a_loss_are_each_in_one_period)
{
	puppet = host_record_code("def hog = pause");
	puppet_run(puppet, "thread('hog') { hog }");
	host_run(puppet->main, 0);
	host_wake(puppet_thread(puppet, "hog"));
	host_pass(5 * RBP_MS);
	kernel_ring_fill(0);
	host_pass(30 * RBP_MS);
	const struct rbp_profile *first = host_cut();

	host_pass(60 * RBP_MS);
	const struct rbp_profile *second = host_cut();

	assert_int_equal(rbp_stat_number(first, RBP_STAT_LOST_RECORDS), 3);
	assert_int_equal(rbp_stat_number(first, RBP_STAT_GVL_WAIT_NS), 35 * RBP_MS);
	EXPECT_SUM(first, 35 * RBP_MS, "gvl_blame");
	EXPECT_SUM(first, 35 * RBP_MS, "cpu", .leaf = "[lost]");
	assert_int_equal(rbp_stat_number(second, RBP_STAT_LOST_RECORDS), 0);
	assert_int_equal(rbp_stat_number(second, RBP_STAT_GVL_WAIT_NS), 60 * RBP_MS);
	EXPECT_SUM(second, 60 * RBP_MS, "gvl_blame", .under = "Object#hog");
	EXPECT_SUM(second, 60 * RBP_MS, "cpu", .under = "Object#hog");
	assert_int_equal(host_logged("lost 3 records"), 1);
}

static struct kernel_task *exits_after_listing;

WRAP(const void *, kernel_list_tasks, size_t *size)
{
	const void *listed = __real_kernel_list_tasks(size);

	if (exits_after_listing)
		kernel_exit(RBP_TAKE(exits_after_listing));
	return listed;
}

TEST(a_thread_that_ends_while_a_period_is_cut_counts_once)
{
	record_worker();
	host_wake(worker);
	host_pass(50 * RBP_MS);
	exits_after_listing = worker;
	EXPECT_SUM(host_cut(), 50 * RBP_MS, "cpu");
	host_pass(HOST_POLL_NS);
	EXPECT_SUM(host_finish(), 0, "cpu");
}

/* The watcher's tag for a process. */
static struct delivery {
	int pid, parts;
	const struct delivery *parent;
	int64_t own_ns, all_ns;
	bool has_ended, has_statistics;
} deliveries[3];

static void *tag(void *count, const struct rbp_ruby *tagged, void *parent)
{
	struct delivery *delivery = &deliveries[(*(size_t *)count)++];

	*delivery = (struct delivery){ tagged->process.pid, .parent = parent };
	return delivery;
}

static bool deliver(void *context, void *tagged, const struct rbp_profile *profile, bool last)
{
	struct delivery *delivery = tagged;

	(void)context;
	assert_false(delivery->has_ended);
	delivery->parts++;
	delivery->own_ns += SUM(profile, "cpu", .pid = delivery->pid);
	delivery->all_ns += SUM(profile, "cpu");
	delivery->has_ended = last;
	delivery->has_statistics = *query_process(profile, delivery->pid, "ruby");
	return true;
}

TEST(a_watcher_gets_each_process_apart_and_hears_of_its_end)
{
	size_t count = 0;

	host.options.watcher = (struct rbp_watcher){ .tag = tag, .deliver = deliver, .context = &count };
	puppet = host_record_code("");
	struct puppet *child = puppet_fork(puppet), *spawn = puppet_fork(puppet);

	host_run(spawn->main, 10 * RBP_MS);
	puppet_exit(spawn, 127);
	host_run(puppet->main, 20 * RBP_MS);
	host_run(child->main, 30 * RBP_MS);
	const struct rbp_profile *period = host_cut();

	host_run(child->main, 40 * RBP_MS);
	puppet_exit(child, 0);
	host_pass(3 * HOST_POLL_NS);
	const struct delivery expected[] = { { puppet->pid, 1, NULL, 20 * RBP_MS, 20 * RBP_MS, false, true },
					     { child->pid, 2, deliveries, 70 * RBP_MS, 70 * RBP_MS, true, true },
					     { spawn->pid, 1, deliveries, 0, 0, true, false } };

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_int_equal(deliveries[i].pid, expected[i].pid);
		assert_int_equal(deliveries[i].parts, expected[i].parts);
		assert_ptr_equal(deliveries[i].parent, expected[i].parent);
		assert_int_equal(deliveries[i].own_ns, expected[i].own_ns);
		assert_int_equal(deliveries[i].all_ns, expected[i].all_ns);
		assert_int_equal(deliveries[i].has_ended, expected[i].has_ended);
		assert_int_equal(deliveries[i].has_statistics, expected[i].has_statistics);
	}
	EXPECT_SUM(period, 0, "wall");
	assert_string_equal(query_process(period, puppet->pid, "ruby"), "");
	host_finish();
	assert_true(deliveries[0].has_ended);
	rbp_engine_free(&host.engine);
}

TEST(names_stay_right_when_the_table_of_them_is_renewed)
{
	record_worker();
	/* Over 256 KB of names, in one stack. */
	puppet_run(puppet, "names = Array.new(100) { |i| \"m#{i}#{'x' * 3000}\" } << 'pause'\n"
			   "names.each_cons(2) { |name, callee| eval(\"def #{name} = #{callee}\") }\n"
			   "send(names[0])");
	host_run(puppet->main, HOST_TICK_NS);
	host_pass(HOST_POLL_NS);
	puppet_resume(puppet);
	host_run(puppet->main, 0);
	host_run(worker, 0);
	EXPECT_SUM(host_cut(), 1, "samples", .under = "Object#pause");

	host_pass(30 * RBP_MS);
	host_run(worker, 20 * RBP_MS);
	const struct rbp_profile *period = host_cut();

	expect_piece(period, NULL, &(struct piece){ 0, 50 * RBP_MS, 20 * RBP_MS, 2 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(periods_have_no_gap_and_each_has_its_own_time_and_statistics),
		HOST_TEST(checkpoints_have_what_is_new_and_leave_the_recording_whole),
		HOST_TEST(a_process_that_has_ended_is_in_the_next_checkpoint_only),
		HOST_TEST(a_fork_that_a_period_has_had_is_not_left_out_of_the_next_for_its_exec),
		HOST_TEST(a_wait_its_blame_and_a_loss_are_each_in_one_period),
		HOST_TEST(a_thread_that_ends_while_a_period_is_cut_counts_once),
		HOST_TEST(a_watcher_gets_each_process_apart_and_hears_of_its_end),
		HOST_TEST(names_stay_right_when_the_table_of_them_is_renewed),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
