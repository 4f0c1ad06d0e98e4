#include "analysis/server_frames.h"

#include <string.h>

static const struct rbp_server puma = { .name = "Puma", .kind = RBP_WEB_REQUEST };
static const struct rbp_server unicorn = { .name = "Unicorn", .kind = RBP_WEB_REQUEST, .has_one_thread = true };
static const struct rbp_server pitchfork = { .name = "Pitchfork", .kind = RBP_WEB_REQUEST, .has_one_thread = true };
static const struct rbp_server passenger = { .name = "Passenger", .kind = RBP_WEB_REQUEST, .has_one_thread = true };
static const struct rbp_server sidekiq = { .name = "Sidekiq", .kind = RBP_JOB };
static const struct rbp_server solid_queue = { .name = "Solid Queue", .kind = RBP_JOB };
static const struct rbp_server good_job = { .name = "GoodJob", .kind = RBP_JOB };
static const struct rbp_server active_job = { .name = "ActiveJob", .kind = RBP_JOB };

const struct rbp_server_frame rbp_server_frames[] = {
	{ "", RBP_NO_SERVER_FRAME, NULL },

	{ "Puma::Single#run", RBP_HOUSEKEEPING_LOOP, &puma },
	{ "Puma::Cluster#run", RBP_HOUSEKEEPING_LOOP, &puma },
	{ "Puma::Server#handle_servers", RBP_INTAKE_LOOP, &puma },
	{ "Puma::Reactor#select_loop", RBP_INTAKE_LOOP, &puma },
	{ "block in Puma::ThreadPool#spawn_thread", RBP_WORKER_LOOP, &puma },
	{ "Puma::Request#handle_request", RBP_ONE_REQUEST, &puma },
	{ "Puma::Response#handle_request", RBP_ONE_REQUEST, &puma }, /* Puma 8 */

	{ "Unicorn::HttpServer#join", RBP_HOUSEKEEPING_LOOP, &unicorn },
	{ "Unicorn::HttpServer#worker_loop", RBP_WORKER_LOOP, &unicorn },
	{ "Unicorn::HttpServer#process_client", RBP_ONE_REQUEST, &unicorn },

	{ "Pitchfork::HttpServer#monitor_loop", RBP_HOUSEKEEPING_LOOP, &pitchfork },
	{ "Pitchfork::HttpServer#mold_loop", RBP_HOUSEKEEPING_LOOP, &pitchfork },
	{ "Pitchfork::HttpServer#worker_loop", RBP_WORKER_LOOP, &pitchfork },
	{ "Pitchfork::HttpServer#process_client", RBP_ONE_REQUEST, &pitchfork },

	{ "PhusionPassenger::PreloaderSharedHelpers#run_main_loop", RBP_HOUSEKEEPING_LOOP, &passenger },
	{ "PhusionPassenger::RequestHandler#main_loop", RBP_HOUSEKEEPING_LOOP, &passenger },
	/* The thread that answers Passenger's own tools runs the same loop, from a block that is less deep. */
	{ "block (3 levels) in PhusionPassenger::RequestHandler#start_threads", RBP_WORKER_LOOP, &passenger },
	{ "PhusionPassenger::Rack::ThreadHandlerExtension#process_request", RBP_ONE_REQUEST, &passenger },

	{ "Sidekiq::CLI#launch", RBP_HOUSEKEEPING_LOOP, &sidekiq },
	{ "Sidekiq::Launcher#start_heartbeat", RBP_HOUSEKEEPING_LOOP, &sidekiq },
	{ "block in Sidekiq::Scheduled::Poller#start", RBP_HOUSEKEEPING_LOOP, &sidekiq },
	{ "Sidekiq::Processor#run", RBP_WORKER_LOOP, &sidekiq },
	{ "Sidekiq::Processor#process", RBP_ONE_REQUEST, &sidekiq },

	{ "SolidQueue::Supervisor#supervise", RBP_HOUSEKEEPING_LOOP, &solid_queue },
	{ "SolidQueue::Scheduler#run", RBP_HOUSEKEEPING_LOOP, &solid_queue },
	{ "SolidQueue::Processes::Poller#start_loop", RBP_HOUSEKEEPING_LOOP, &solid_queue },
	{ "SolidQueue::ClaimedExecution#perform", RBP_ONE_REQUEST, &solid_queue },

	{ "GoodJob::CLI#start", RBP_HOUSEKEEPING_LOOP, &good_job },
	{ "GoodJob::Notifier#wait_for_notify", RBP_HOUSEKEEPING_LOOP, &good_job },
	{ "GoodJob::Job#perform", RBP_ONE_REQUEST, &good_job },

	{ "ActiveJob::Execution::ClassMethods#execute", RBP_ONE_REQUEST, &active_job },

	{ "ActionDispatch::Routing::RouteSet#call", RBP_DISPATCH, NULL },
	{ "AbstractController::Base#process_action", RBP_ACTION, NULL }, /* inside the `around` callbacks */
	{ "Sinatra::Base#call", RBP_DISPATCH, NULL },
	{ "Grape::Endpoint#call", RBP_DISPATCH, NULL },
};

uint8_t *rbp_server_frames_find(const struct rbp_profile *profile)
{
	uint8_t *numbers = rbp_alloc(profile->functions.count, sizeof(*numbers));

	for (uint32_t id = 1; id < profile->functions.count; id++) {
		const char *name = rbp_profile_function_name(profile, id);

		for (size_t number = 1; number < ARRAY_SIZE(rbp_server_frames) && !numbers[id]; number++)
			if (strcmp(name, rbp_server_frames[number].frame) == 0)
				numbers[id] = number;
	}
	return numbers;
}
