/* Waits for connection pools, and who is blamed for them. */
#include "offline/host/host.h"

#define MS RBP_MS
#define MAIN "pool=ActiveRecord main"
#define UNSEEN "[unseen holder]"

/* The libraries' pools, with only the names and the state that rbperf looks at. Their waits never end. */
#define POOLS \
	"def wait_on(condition) = Mutex.new.then { |mutex| mutex.synchronize { yield condition, mutex } }\n" \
	"module ActiveRecord; module ConnectionAdapters; class ConnectionPool\n" \
	"  class Named; def initialize(name) = @name = name; end\n" \
	"  class Connection; attr_accessor :owner; def initialize = @owner = nil; end\n" \
	"  class Queue; def wait_poll = wait_on(ConditionVariable.new) { _1.wait(_2) }; end\n" \
	"  def initialize(name, size)\n" \
	"    @db_config, @size, @connections = Named.new(name), size, Array.new(size) { Connection.new }\n" \
	"  end\n" \
	"  def acquire_connection(owner = Thread.current)\n" \
	"    Queue.new.wait_poll until (free = @connections.find { !_1.owner })\n" \
	"    free.owner = owner\n" \
	"  end\n" \
	"  def release = @connections.find { _1.owner == Thread.current }.owner = nil\n" \
	"end end end\n" \
	"class ConnectionPool\n" \
	"  class TimedStack\n" \
	"    def initialize(size, block) = (@left, @create_block = size, block)\n" \
	"    def pop = (wait_on(ConditionVariable.new) { _1.wait(_2) } while @left == 0; @left -= 1; " \
	"@create_block.call)\n" \
	"  end\n" \
	"  def initialize(size, &block)\n" \
	"    @size, @available, @key = size, TimedStack.new(size, block), :\"pool-#{object_id}\"\n" \
	"  end\n" \
	"  def checkout = Thread.current[@key] = @available.pop\n" \
	"end\n" \
	"module Sequel; class TimedQueueConnectionPool\n" \
	"  def initialize(size) = (@max_size, @queue = size, Thread::Queue.new(1..size))\n" \
	"  def acquire = @queue.pop\n" \
	"  def hold = (acquire; yield)\n" \
	"end end\n" \
	"def database(name, size) = ActiveRecord::ConnectionAdapters::ConnectionPool.new(name, size)\n" \
	"def first = sleep; def second = sleep; def innocent = sleep\n"

/* The thread runs for no time, and falls asleep where the code leaves it. */
static void move(struct puppet *ruby, const char *thread, const char *code)
{
	struct kernel_task *task = puppet_thread(ruby, thread);

	host_wake(task);
	puppet_run(ruby, "%s", code);
	kernel_leave(task, KERNEL_ASLEEP);
}

/* Every thread is asleep before the pool is known, and the holders are read first. */
TEST(a_wait_is_divided_among_those_who_own_a_connection_meanwhile)
{
	struct puppet *ruby =
		host_record_code(POOLS "pool = database('main', 2)\n"
				       "$a = thread('a') { pool.acquire_connection; first; second }\n"
				       "$b = thread('b') { pool.acquire_connection; first; pool.release; innocent }\n"
				       "thread('bystander') { innocent }\n"
				       "2.times { |i| thread(\"victim #{i}\") { pool.acquire_connection } }");

	host_pass(400 * MS);
	move(ruby, "a", "$a.wakeup");
	host_pass(200 * MS);
	move(ruby, "b", "$b.wakeup");
	host_pass(100 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1400 * MS, "wall", .state = "lock", .labels = { MAIN, "pool_size=2", "pool_waiters=2" });
	EXPECT_SUM(profile, 700 * MS, "lock_blame", .labels = { MAIN, "victim_thread_name=victim 0" });
	EXPECT_SUM(profile, 400 * MS, "lock_blame", .thread = "a", .under = "Object#first");
	EXPECT_SUM(profile, 300 * MS, "lock_blame", .thread = "a", .under = "Object#second");
	EXPECT_SUM(profile, 600 * MS, "lock_blame", .thread = "b", .under = "Object#first");
	EXPECT_SUM(profile, 0, "lock_blame", .under = "Object#innocent");
	EXPECT_SUM(profile, 100 * MS, "lock_blame", .leaf = UNSEEN);
}

TEST(the_first_wait_has_its_pool_also_if_it_ends_before_a_poll)
{
	struct puppet *ruby = host_record_code(POOLS "pool = database('main', 1); pool.acquire_connection\n"
						     "$victim = thread('victim') { first; pool.acquire_connection }");

	host_pass(110 * MS);
	move(ruby, "victim", "$victim.wakeup");
	host_pass(30 * MS);
	host_wake(puppet_thread(ruby, "victim"));
	EXPECT_SUM(host_finish(), 30 * MS, "wall", .state = "lock", .labels = { MAIN });
}

TEST(a_holder_is_blamed_for_its_time_on_a_cpu_also_after_a_collection)
{
	struct puppet *ruby = host_record_code(POOLS "pool = database('main', 1); pool.acquire_connection\n"
						     "thread('victim') { pool.acquire_connection }");

	host_pass(300 * MS);
	host_wake(ruby->main);
	puppet_run(ruby, "def work = pause; 4.times { GC.start }; work");
	host_pass(205 * MS);
	const struct rbp_profile *profile = host_finish();
	int64_t running_ns = SUM(profile, "lock_blame", .under = "Object#work", .state = "running");

	/* Without shapes, the first tick finds that the places of ivars have to be learned again. */
	assert_int_equal(running_ns, (ruby->version < RBP_RUBY(3, 2, 0) ? 190 : 200) * MS);
	EXPECT_SUM(profile, 205 * MS - running_ns, "lock_blame", .leaf = UNSEEN);
}

TEST(a_connection_whose_owner_is_not_seen_does_not_add_to_the_others_blame)
{
	host_record_code(POOLS
			 "pool = database('main', 4); pool.acquire_connection(Thread.new {}.join)\n"
			 "thread('suspends') { Fiber.new { pool.acquire_connection(Fiber.current) }.resume; "
			 "innocent }\n"
			 "thread('fiber') { Fiber.new { pool.acquire_connection(Fiber.current); first }.resume }\n"
			 "thread('holder') { pool.acquire_connection; second }\n"
			 "thread('victim') { pool.acquire_connection }");
	host_pass(400 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 100 * MS, "lock_blame", .under = "Object#first");
	EXPECT_SUM(profile, 100 * MS, "lock_blame", .under = "Object#second");
	EXPECT_SUM(profile, 200 * MS, "lock_blame", .leaf = UNSEEN, .labels = { MAIN, "victim_thread_name=victim" });
}

TEST(each_pool_is_blamed_on_its_own_holders)
{
	host_record_code("$cache = -> { ConnectionPool.new(1) { 'connection' } }\n" POOLS
			 "main, other, cache, sequel = database('main', 1), database('other', 1), $cache.call,\n"
			 "  Sequel::TimedQueueConnectionPool.new(1)\n"
			 "thread('other') { other.acquire_connection; first }\n"
			 "thread('cache') { cache.checkout; first }\n"
			 "thread('sequel') { sequel.hold { first } }\n"
			 "thread('bystander') { $cache.call.checkout; sequel.class.new(1).hold { innocent } }\n"
			 "thread('main and cache') { main.acquire_connection; cache.checkout }\n"
			 "thread('a') { main.acquire_connection }; thread('b') { other.acquire_connection }\n"
			 "thread('c') { sequel.hold {} }; thread('d') { sequel.hold {} }");
	host_pass(400 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2000 * MS, "lock_blame");
	EXPECT_SUM(profile, 400 * MS, "lock_blame", .thread = "main and cache", .state = "lock", .labels = { MAIN });
	EXPECT_SUM(profile, 400 * MS, "lock_blame", .thread = "other", .labels = { "pool=ActiveRecord other" });
	EXPECT_SUM(profile, 400 * MS, "lock_blame", .thread = "cache",
		   .labels = { "pool=connection_pool puppet.rb:1", "pool_size=1" });
	EXPECT_SUM(profile, 800 * MS, "lock_blame", .thread = "sequel", .labels = { "pool=Sequel", "pool_size=1" });
}

TEST(the_holders_of_a_fifth_pool_are_unseen_until_there_is_room)
{
	struct puppet *ruby =
		host_record_code(POOLS "$pools = Array.new(5) { database(%w[a b c d main][_1], 1) }\n"
				       "thread('holder') { $pools.last.acquire_connection; first }\n"
				       "$pools.first(4).each(&:acquire_connection)\n"
				       "$victim = thread('victim') { $pools.each { |pool| begin; "
				       "pool.acquire_connection; rescue; retry if pool == $pools.last; end } }");

	for (int i = 0; i < 4; i++) {
		host_pass(400 * MS);
		move(ruby, "victim", "$victim.raise; Thread.pass until $victim.stop?");
	}
	host_pass(40 * RBP_SECOND);
	EXPECT_SUM(host_cut(), 40 * RBP_SECOND, "lock_blame", .leaf = UNSEEN, .labels = { MAIN });

	move(ruby, "victim", "$victim.raise; Thread.pass until $victim.stop?");
	host_pass(40 * RBP_SECOND);
	EXPECT_SUM(host_finish(), 40 * RBP_SECOND, "lock_blame", .thread = "holder", .labels = { MAIN });
}

TEST(a_wait_of_the_code_that_connects_is_not_for_the_pool)
{
	host_record_code(POOLS "thread('connects') { ConnectionPool.new(1) { Thread::Queue.new.pop }.checkout }");
	host_pass(100 * MS);
	EXPECT_SUM(host_finish(), 100 * MS, "wall", .thread = "connects", .state = "wait", .labels = { "pool=" });
}

TEST(a_sleep_on_the_gems_stack_alone_is_not_for_a_pool)
{
	host_record_code(POOLS "thread('scheduler') { ConnectionPool::TimedStack.new(0, nil).pop }");
	host_pass(100 * MS);
	EXPECT_SUM(host_finish(), 100 * MS, "wall", .thread = "scheduler", .state = "wait", .labels = { "pool=" });
}

TEST(a_pool_that_cannot_be_read_has_only_its_librarys_name)
{
	host_record_code(POOLS "pool = database('main', 1); pool.acquire_connection\n"
			       "thread('victim') { pool.acquire_connection }\n"
			       "pool.instance_eval { @connections, @size, @db_config = 'none', -1, 7 }");
	host_pass(300 * MS);
	EXPECT_SUM(host_finish(), 300 * MS, "lock_blame", .leaf = UNSEEN,
		   .labels = { "pool=ActiveRecord", "pool_size=" });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_wait_is_divided_among_those_who_own_a_connection_meanwhile),
		HOST_TEST(the_first_wait_has_its_pool_also_if_it_ends_before_a_poll),
		HOST_TEST(a_holder_is_blamed_for_its_time_on_a_cpu_also_after_a_collection),
		HOST_TEST(a_connection_whose_owner_is_not_seen_does_not_add_to_the_others_blame),
		HOST_TEST(each_pool_is_blamed_on_its_own_holders),
		HOST_TEST(the_holders_of_a_fifth_pool_are_unseen_until_there_is_room),
		HOST_TEST(a_wait_of_the_code_that_connects_is_not_for_the_pool),
		HOST_TEST(a_sleep_on_the_gems_stack_alone_is_not_for_a_pool),
		HOST_TEST(a_pool_that_cannot_be_read_has_only_its_librarys_name),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
