/* Ruby code for a puppet, with the methods that rbperf knows of clients; and ways to drive it. */
#pragma once
#include "servers.h"

/* As `pause`, with no frame between the library and the system call. */
#define IN_SYSTEM_CALL "syscall(Puppet::READ, Puppet.gate.fileno, +' ', 1)"

/* sql(text) { ... } is one statement, which pauses in the driver at each `exec`. ping does so outside any. */
#define ACTIVE_RECORD \
	"module PG; class Connection; def exec = " IN_SYSTEM_CALL "; def connect = " IN_SYSTEM_CALL "; end; end;" \
	"module ActiveRecord; module ConnectionAdapters; class AbstractAdapter;" \
	"  def log(sql, name = 'SQL', binds = [], casted = []) = yield; def ping = DB.exec; end; end; end;" \
	"DB = PG::Connection.new; ADAPTER = ActiveRecord::ConnectionAdapters::AbstractAdapter.new;" \
	"def sql(text, &block) = ADAPTER.log(text, &block || proc { DB.exec });" \
	"def one(text) = sql(text); def other(text) = sql(text);"

/* REDIS.call(command) and REDIS.call_pipelined(commands) pause once for each command. */
#define REDIS \
	"class RedisClient; module ConnectionMixin; def call(command) = " IN_SYSTEM_CALL ";" \
	"  def call_pipelined(commands) = commands.each { " IN_SYSTEM_CALL " }; end; include ConnectionMixin; end;" \
	"REDIS = RedisClient.new;"

/* Net::HTTP.new(host).transport_request(Net::HTTPGenericRequest.new(method, path)) pauses once. */
#define NET_HTTP \
	"module Net; class HTTPGenericRequest; def initialize(method, path) = (@path, @method = path, method); end;" \
	"  class HTTP; def initialize(host) = @address = host; def transport_request(req) = " IN_SYSTEM_CALL ";" \
	"  end; end;"

/* The thread, which is on a CPU, blocks on the socket until an answer comes, and then reads that. */
static inline void await_answer(struct puppet *ruby, struct kernel_socket *socket, uint64_t ns)
{
	kernel_wait_on(ruby->main, socket, false);
	host_pass(ns);
	kernel_arrive(socket);
	host_wake(ruby->main);
	kernel_read(ruby->main, socket);
}

/* The thread, which has paused, sends and gets its answer after so long. Its code then goes on. */
static inline void exchange(struct puppet *ruby, struct kernel_socket *socket, uint64_t ns)
{
	kernel_send(ruby->main, socket);
	await_answer(ruby, socket, ns);
	puppet_resume(ruby);
}

static inline void exchanges(struct puppet *ruby, struct kernel_socket *socket, int count, uint64_t ns)
{
	while (count--)
		exchange(ruby, socket, ns);
}

/* The thread turns to something else, and the recording ends. */
static inline const struct rbp_profile *finish_calls(struct puppet *ruby)
{
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	return host_finish();
}
