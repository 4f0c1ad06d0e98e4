/* Ruby code for a puppet, with the methods that rbperf knows of servers and job runners; and ways to drive it. */
#pragma once
#include "offline/host/host.h"
#include "profile/kept.h"

#define MS RBP_MS

/*
 * serve(env) { ... } is one request. rack(path) makes an env, and route(env, action) routes it to Rails. The methods
 * first and second stand still in frames of their own.
 */
#define PUMA \
	"module Puma; module Request; def handle_request(client, lines); env = client; yield env; end; end; end;" \
	"SERVER = Object.new.extend(Puma::Request);" \
	"def serve(env, &block) = SERVER.handle_request(env, nil, &block);" \
	"def rack(path, script = '', method = 'GET')" \
	"  (1..40).to_h { ['HTTP_' + _1.to_s, ''] }" \
	"         .merge('REQUEST_METHOD' => method, 'SCRIPT_NAME' => script, 'PATH_INFO' => path) end;" \
	"class OrdersController; end; module API; class UserRolesController; end; end;" \
	"def route(env, action, controller = 'orders', by = OrdersController)" \
	"  env['action_dispatch.request.path_parameters'] = { controller: controller, action: action, id: '7' };" \
	"  env['action_controller.instance'] = by.new; env end;" \
	"def first = pause; def second = pause;"

#define UNICORN \
	"module Unicorn; class HttpServer; def process_client(client); pause; env = client; pause; end; end; end;"

/* sidekiq(hash) { ... } and active_job(hash) { ... } are one job each. */
#define SIDEKIQ \
	"module Sidekiq; class Processor; def process(work); job_hash = work.first; yield; end; end; end;" \
	"def sidekiq(hash, &block) = Sidekiq::Processor.new.process([hash], &block);"
#define ACTIVE_JOB \
	"module ActiveJob; module Execution; module ClassMethods; def execute(job_data) = yield; end; end; end;" \
	"def active_job(hash, &block) = Object.new.extend(ActiveJob::Execution::ClassMethods).execute(hash, &block);"

/* Records a puppet whose main thread is on a CPU, and has been seen outside any request. */
static inline struct puppet *record_server(const char *code)
{
	struct puppet *ruby = host_record_code(code);

	host_wake(ruby->main);
	kernel_leave(ruby->main, KERNEL_RUNNABLE);
	host_wake(ruby->main);
	return ruby;
}

/* The thread's code goes on to its next pause or its end, and it then blocks for a moment: an event. */
static inline void go_on_and_block(struct puppet *ruby)
{
	puppet_resume(ruby);
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_wake(ruby->main);
}

/* One request with the env of this expression. It runs for so long, and answers on the socket. */
static inline void serve_on(struct puppet *ruby, struct kernel_socket *socket, const char *env, uint64_t ns)
{
	kernel_read(ruby->main, socket);
	puppet_run(ruby, "serve(%s) { pause }", env);
	host_pass(ns);
	kernel_send(ruby->main, socket);
	go_on_and_block(ruby);
}

static inline void serve(struct puppet *ruby, const char *env, uint64_t ns)
{
	struct kernel_socket *socket = kernel_socket(false, true);

	kernel_arrive(socket);
	serve_on(ruby, socket, env, ns);
}
