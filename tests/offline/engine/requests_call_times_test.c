/* A call's time is its dependency's, whatever its thread does meanwhile; and each wait on a socket has its peer. */
#include <poll.h>
#include <sys/syscall.h>

#include "clients.h"

#define UNKNOWN_CLIENT "def first = pause; def second = pause;"

static struct kernel_socket *connection(bool is_unix)
{
	return is_unix ? kernel_unix_connection("/run/db") : kernel_connection(7001, false);
}

TEST(the_wait_for_the_gvl_after_a_call_is_no_part_of_it)
{
	for (int is_unix = 0; is_unix < 2; is_unix++) {
		host_reset();
		struct puppet *ruby = record_server("QUEUE = Queue.new");
		struct kernel_socket *socket = connection(is_unix);

		puppet_run(ruby, "WORKER = thread('worker') { QUEUE.pop; sleep }");
		struct kernel_task *worker = puppet_thread(ruby, "worker");

		host_wake(worker);
		kernel_send(worker, socket);
		puppet_run(ruby, "QUEUE << 1; pause");
		host_pass(MS);
		kernel_leave(worker, KERNEL_ASLEEP);
		host_pass(19 * MS);
		kernel_arrive(socket);
		host_pass(40 * MS);
		kernel_acknowledge(socket);
		host_pass(40 * MS);
		host_wake(worker);
		kernel_read(worker, socket);
		kernel_exit(worker);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, 20 * MS, "call_time", .thread = "worker");
		EXPECT_SUM(profile, 20 * MS, "call_time", .state = "gvl_wait");
		EXPECT_SUM(profile, 99 * MS, "wall", .thread = "worker", .state = "gvl_wait");
	}
}

TEST(the_wait_for_a_core_after_a_call_is_no_part_of_it_nor_is_the_work_between_two_reads)
{
	for (int is_unix = 0; is_unix < 2; is_unix++) {
		host_reset();
		struct puppet *ruby = record_server(UNKNOWN_CLIENT);
		struct kernel_socket *socket = connection(is_unix);

		puppet_run(ruby, "first");
		kernel_send(ruby->main, socket);
		host_pass(MS);
		kernel_wait_on(ruby->main, socket, false);
		host_pass(4 * MS);
		kernel_arrive(socket);
		kernel_wake(ruby->main, NULL);
		host_pass(7 * MS);
		host_wake(ruby->main);
		kernel_read(ruby->main, socket);
		host_pass(30 * MS);
		await_answer(ruby, socket, 2 * MS);
		puppet_resume(ruby);
		const struct rbp_profile *profile = finish_calls(ruby);

		EXPECT_SUM(profile, 1, "calls");
		EXPECT_SUM(profile, 7 * MS, "call_time");
		EXPECT_SUM(profile, 6 * MS, "call_time", .state = "io");
	}
}

TEST(a_server_that_takes_the_senders_core_before_the_hook_runs_has_that_time)
{
	for (int is_unix = 0; is_unix < 2; is_unix++) {
		host_reset();
		struct puppet *ruby = record_server(UNKNOWN_CLIENT);
		struct kernel_socket *socket = connection(is_unix);

		puppet_run(ruby, "first; second");
		exchange(ruby, socket, MS);
		host_pass(MS);
		kernel_leave(ruby->main, KERNEL_RUNNABLE);
		host_pass(3 * MS);
		kernel_arrive(socket);
		host_pass(MS);
		host_wake(ruby->main);
		kernel_send(ruby->main, socket);
		kernel_read(ruby->main, socket);
		puppet_resume(ruby);
		const struct rbp_profile *profile = finish_calls(ruby);

		EXPECT_SUM(profile, MS, "call_time", .under = "Object#first");
		EXPECT_SUM(profile, 3 * MS, "call_time", .under = "Object#second", .state = "runnable");
	}
}

TEST(a_call_that_times_out_has_its_time_and_one_that_wants_no_answer_has_none)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT);
	struct kernel_socket *silent = connection(false), *log = kernel_connection(514, false);

	puppet_run(ruby, "first; second; pause");
	kernel_send(ruby->main, silent);
	kernel_wait_on(ruby->main, silent, false);
	host_pass(5 * RBP_SECOND);
	host_wake(ruby->main);
	puppet_resume(ruby);
	kernel_send(ruby->main, log);
	puppet_resume(ruby);
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_pass(RBP_SECOND);
	kernel_arrive(log);
	host_wake(ruby->main);
	kernel_read(ruby->main, log);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 2, "calls");
	EXPECT_SUM(profile, 5 * RBP_SECOND, "call_time");
	EXPECT_SUM(profile, 5 * RBP_SECOND, "wall", .labels = { "peer=127.0.0.1:7001" });
	EXPECT_SUM(profile, 0, "wall", .labels = { "peer=127.0.0.1:514" });
}

TEST(a_call_that_hangs_has_its_time_in_each_period_and_when_the_recording_ends)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT);
	struct kernel_socket *socket = connection(false);

	puppet_run(ruby, "first");
	kernel_send(ruby->main, socket);
	kernel_wait_on(ruby->main, socket, false);
	host_pass(3 * RBP_SECOND);
	EXPECT_SUM(host_cut(), 3 * RBP_SECOND, "call_time");
	host_pass(RBP_SECOND);
	kernel_arrive(socket);
	host_wake(ruby->main);
	kernel_read(ruby->main, socket);
	host_pass(RBP_SECOND);
	kernel_send(ruby->main, socket);
	kernel_wait_on(ruby->main, socket, false);
	host_pass(5 * RBP_SECOND);
	EXPECT_SUM(host_finish(), 6 * RBP_SECOND, "call_time");
}

TEST(going_back_to_wait_on_a_socket_is_more_time_and_no_new_call)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT);
	struct kernel_socket *stream = connection(false), *cache = kernel_connection(6379, false);

	puppet_run(ruby, "first");
	kernel_send(ruby->main, stream);
	for (int chunk = 0; chunk < 3; chunk++) {
		await_answer(ruby, stream, 5 * MS);
		kernel_send(ruby->main, cache);
		await_answer(ruby, cache, MS);
	}
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 1, "calls", .labels = { "dependency=other" });
	EXPECT_SUM(profile, 15 * MS, "call_time", .labels = { "dependency=other" });
	EXPECT_SUM(profile, 3, "calls", .labels = { "dependency=redis" });
}

TEST(a_hung_call_whose_record_was_lost_is_not_charged_to_the_one_before)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT);
	struct kernel_socket *socket = connection(false);

	puppet_run(ruby, "first; second");
	exchange(ruby, socket, 200 * MS);
	host.stalled = true;
	kernel_ring_fill(0);
	kernel_send(ruby->main, socket);
	host.stalled = false;
	host_pass(200 * MS);
	kernel_wait_on(ruby->main, socket, false);
	host_pass(RBP_SECOND);
	EXPECT_SUM(host_finish(), 200 * MS, "call_time");
}

TEST(a_wait_to_connect_is_no_call_and_does_not_hide_the_first)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT "class Socket; def connect = " IN_SYSTEM_CALL "; end");
	struct kernel_socket *socket = connection(false);

	puppet_run(ruby, "Socket.new.connect; first");
	kernel_wait_on(ruby->main, socket, true);
	host_pass(30 * MS);
	host_wake(ruby->main);
	puppet_resume(ruby);
	exchange(ruby, socket, MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 1, "calls");
	EXPECT_SUM(profile, 1, "calls", .under = "Object#first");
	EXPECT_SUM(profile, 30 * MS, "call_time", .under = "Socket#connect");
}

TEST(a_wait_for_the_servers_own_client_has_no_address_and_is_no_call)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT);

	puppet_run(ruby, "first");
	await_answer(ruby, kernel_socket(false, true), 30 * MS);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 30 * MS, "wall", .labels = { "dependency=other", "peer=client" });
	EXPECT_SUM(profile, 0, "call_time");
}

/* The thread waits for 30 ms in a system call, whose argument is at the address that the puppet has for it. */
static void wait_in(struct puppet *ruby, long number, uint64_t first, uint64_t second)
{
	kernel_set_call(ruby->main, number, first, second, 0);
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_pass(30 * MS);
	host_wake(ruby->main);
}

TEST(poll_and_select_name_a_socket_only_if_they_wait_for_little_else)
{
	struct puppet *ruby = record_server(UNKNOWN_CLIENT "ROOM = ' ' * 4096");
	uint64_t room = puppet_number(ruby, "[ROOM].pack('p').unpack1('Q')");
	int polled = kernel_descriptor(kernel_connection(1, false)),
	    selected = kernel_descriptor(kernel_connection(2, false));

	puppet_run(ruby, "first");
	puppet_write(ruby, room, &(struct pollfd){ polled, POLLIN, 0 }, sizeof(struct pollfd));
	wait_in(ruby, SYS_ppoll, room, 1);
	wait_in(ruby, SYS_ppoll, room, 3);
	puppet_write_word(ruby, room + selected / 64 * 8ULL, 1ULL << selected % 64);
	wait_in(ruby, SYS_pselect6, selected + 1, room);
	puppet_write_word(ruby, room + selected / 64 * 8ULL, ~0ULL);
	wait_in(ruby, SYS_pselect6, selected + 1, room);
	const struct rbp_profile *profile = finish_calls(ruby);

	EXPECT_SUM(profile, 30 * MS, "wall", .labels = { "peer=127.0.0.1:1" });
	EXPECT_SUM(profile, 30 * MS, "wall", .labels = { "peer=127.0.0.1:2" });
	EXPECT_SUM(profile, 60 * MS, "call_time");
}

TEST(a_slow_statement_among_many_quick_ones_at_its_depth_has_its_stack)
{
	struct puppet *ruby = record_server(ACTIVE_RECORD);
	struct kernel_socket *socket = connection(false);

	puppet_run(ruby, "3.times { 50.times { one('SELECT 1') }; 1.times { other('SELECT 2') } }");
	for (int i = 0; i < 3; i++) {
		exchanges(ruby, socket, 50, 200 * RBP_US);
		exchange(ruby, socket, 15 * MS);
	}
	EXPECT_SUM(finish_calls(ruby), 45 * MS, "wall", .under = "Object#other");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(the_wait_for_the_gvl_after_a_call_is_no_part_of_it),
		HOST_TEST(the_wait_for_a_core_after_a_call_is_no_part_of_it_nor_is_the_work_between_two_reads),
		HOST_TEST(a_server_that_takes_the_senders_core_before_the_hook_runs_has_that_time),
		HOST_TEST(a_call_that_times_out_has_its_time_and_one_that_wants_no_answer_has_none),
		HOST_TEST(a_call_that_hangs_has_its_time_in_each_period_and_when_the_recording_ends),
		HOST_TEST(going_back_to_wait_on_a_socket_is_more_time_and_no_new_call),
		HOST_TEST(a_hung_call_whose_record_was_lost_is_not_charged_to_the_one_before),
		HOST_TEST(a_wait_to_connect_is_no_call_and_does_not_hide_the_first),
		HOST_TEST(a_wait_for_the_servers_own_client_has_no_address_and_is_no_call),
		HOST_TEST(poll_and_select_name_a_socket_only_if_they_wait_for_little_else),
		HOST_TEST(a_slow_statement_among_many_quick_ones_at_its_depth_has_its_stack),
	};

	return cmocka_run_group_tests_name("call times", tests, NULL, host_teardown);
}
