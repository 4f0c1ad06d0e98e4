/* Waits for the GVL and for locks, and who is blamed for them. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "offline/host/host.h"
#include "ruby/vm/fibers.h"

TEST(a_wait_for_the_gvl_is_blamed_on_what_its_holder_did_meanwhile)
{
	struct puppet *ruby = host_record_code("def hog = pause; def idle = sleep; thread('bystander') { idle }");

	puppet_run(ruby, "thread('hog') { hog }");
	struct kernel_task *hog = puppet_thread(ruby, "hog");

	/* After a long interval the kernel walks every one at that place. */
	host_pass(HOST_POLL_NS);
	host_wake(hog);
	host_wake(puppet_thread(ruby, "bystander"));
	host_run(ruby->main, 0);
	host_pass(30 * RBP_MS);
	kernel_leave(hog, KERNEL_RUNNABLE);
	host_pass(5 * RBP_MS);
	host_run(hog, 0);
	host_pass(15 * RBP_MS);
	kernel_wake(ruby->main, hog);
	host_pass(RBP_MS);
	kernel_run(ruby->main);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * RBP_MS, "wall", .thread = "main", .state = "gvl_wait");
	EXPECT_SUM(profile, 50 * RBP_MS, "gvl_blame", .thread = "hog", .labels = { "victim_thread_name=main" });
	EXPECT_SUM(profile, 30 * RBP_MS, "gvl_blame", .under = "Object#hog", .state = "running");
	EXPECT_SUM(profile, 5 * RBP_MS, "gvl_blame", .under = "Object#hog", .state = "runnable");
	EXPECT_SUM(profile, 15 * RBP_MS, "gvl_blame", .under = "Object#hog", .state = "io");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_GVL_WAIT_NS), 50 * RBP_MS);
	assert_string_equal(query_process(profile, ruby->pid, "gvl_waits"), "1");
	assert_string_equal(query_process(profile, ruby->pid, "gvl_wait_histogram"),
			    "10us:0 100us:0 1ms:0 10ms:0 100ms:1 1s:0 inf:0");
}

TEST(a_wait_for_a_mutex_is_blamed_on_its_holder_also_when_it_lasts_for_long)
{
	struct puppet *ruby = host_record_code("def first = sleep; def second = sleep; mutex = Mutex.new\n"
					       "thread('bystander') { Mutex.new.synchronize { first } }\n"
					       "$holder = thread('holder') { mutex.synchronize { first; second } }\n"
					       "thread('victim') { mutex.lock }");
	struct kernel_task *holder = puppet_thread(ruby, "holder");

	host_pass(2500 * RBP_MS);
	host_wake(holder);
	puppet_run(ruby, "$holder.wakeup");
	kernel_leave(holder, KERNEL_ASLEEP);
	host_pass(30 * RBP_SECOND);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 32500 * RBP_MS, "wall", .thread = "victim", .state = "lock");
	EXPECT_SUM(profile, 32500 * RBP_MS, "lock_blame", .labels = { "victim_thread_name=victim" });
	EXPECT_SUM(profile, 2500 * RBP_MS, "lock_blame", .thread = "holder", .under = "Object#first");
	EXPECT_SUM(profile, 30 * RBP_SECOND, "lock_blame", .thread = "holder", .under = "Object#second");
}

static bool owner_is_hidden;

/* As from Ruby 4.0, where a Mutex has only its fiber's serial number, so that the heap must be searched. */
WRAP(uint64_t, rbp_mutex_owner, const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread)
{
	return owner_is_hidden ? 0 : __real_rbp_mutex_owner(ruby, mutex, thread);
}

TEST(a_mutex_is_held_by_its_fiber_whichever_one_the_thread_runs)
{
	for (int hidden = 1; hidden >= 0; hidden--) {
		host_reset();
		owner_is_hidden = hidden;
		host_record_code(
			"def hold = Fiber.yield; def idle = Fiber.yield; def other = sleep; mutex = Mutex.new\n"
			"thread('holder') do\n"
			"  $fibers = [-> { idle }, -> { mutex.synchronize { hold } }, -> { idle }]\n"
			"    .map { |work| Fiber.new { work.call }.tap(&:resume) }\n"
			"  other\n"
			"end\n"
			"thread('victim') { mutex.lock }");
		host_pass(500 * RBP_MS);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, 500 * RBP_MS, "lock_blame", .thread = "holder", .under = "Object#hold",
			   .leaf = "[suspended fiber]", .state = "wait");
		EXPECT_SUM(profile, 500 * RBP_MS, "wall", .under = "Object#other");
	}
}

TEST(a_wait_for_a_native_lock_has_a_leaf_of_its_own)
{
	struct puppet *ruby = host_record_code("");

	kernel_set_call(ruby->main, SYS_futex, 0, FUTEX_LOCK_PI, 0);
	host_run(ruby->main, 0);
	host_pass(50 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * RBP_MS, "wall", .under = "IO#gets", .leaf = "[native lock]", .state = "lock");
	EXPECT_SUM(profile, 50 * RBP_MS, "lock_blame", .leaf = "[unseen holder]");
}

TEST(the_holder_of_a_files_lock_is_unseen)
{
	/* The two ends of a pipe are two openings of one file. */
	struct puppet *ruby =
		host_record_code("$files = ($ends = IO.pipe).map { File.for_fd(_1.fileno, autoclose: false) }\n"
				 "$files[0].flock(File::LOCK_EX)\n"
				 "thread('victim') { $files[1].flock(File::LOCK_EX) }");

	/* The first wait is swept, and the second walked in the kernel. */
	host_pass(100 * RBP_MS);
	host_run(puppet_thread(ruby, "victim"), 0);
	host_pass(50 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 150 * RBP_MS, "wall", .leaf = "File#flock", .state = "lock");
	EXPECT_SUM(profile, 150 * RBP_MS, "lock_blame", .leaf = "[unseen holder]",
		   .labels = { "victim_thread_name=victim", "thread_name=" });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_wait_for_the_gvl_is_blamed_on_what_its_holder_did_meanwhile),
		HOST_TEST(a_wait_for_a_mutex_is_blamed_on_its_holder_also_when_it_lasts_for_long),
		HOST_TEST(a_mutex_is_held_by_its_fiber_whichever_one_the_thread_runs),
		HOST_TEST(a_wait_for_a_native_lock_has_a_leaf_of_its_own),
		HOST_TEST(the_holder_of_a_files_lock_is_unseen),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
