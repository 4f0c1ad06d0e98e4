/* The frames of servers, job runners and frameworks that say what a thread is doing. */
#pragma once
#include "profile/requests.h"

enum rbp_server_frame_role {
	RBP_NO_SERVER_FRAME,
	RBP_HOUSEKEEPING_LOOP, /* a master's, a supervisor's or a poller's: no request passes through it */
	RBP_INTAKE_LOOP, /* takes requests in, and hands them to workers */
	RBP_WORKER_LOOP, /* waits for a request, and runs it */
	RBP_DISPATCH, /* a framework has a request: what called it only passes the time on */
	RBP_ACTION, /* the same, but a mailer runs it too, with no request */
	RBP_ONE_REQUEST, /* a server's frame that lasts for one request or job */
};

struct rbp_server {
	const char *name;
	enum rbp_request_kind kind;
	bool has_one_thread; /* for requests, in each of its processes */
};

struct rbp_server_frame {
	const char *frame;
	enum rbp_server_frame_role role;
	const struct rbp_server *server; /* NULL for a framework's */
};

/* By number. The first, 0, stands for any other frame. */
extern const struct rbp_server_frame rbp_server_frames[];

/* The number of each function of the profile, for the caller to free. */
uint8_t *rbp_server_frames_find(const struct rbp_profile *profile);

static inline bool rbp_server_frame_is_loop(const struct rbp_server_frame *server_frame)
{
	return server_frame->role != RBP_NO_SERVER_FRAME && server_frame->role <= RBP_WORKER_LOOP;
}

static inline bool rbp_server_frame_is_in_request(const struct rbp_server_frame *server_frame)
{
	return server_frame->role >= RBP_DISPATCH;
}

/* Whether a thread that is there is one of those that a server has for requests. */
static inline bool rbp_server_frame_is_of_worker(const struct rbp_server_frame *server_frame)
{
	return server_frame->role == RBP_WORKER_LOOP || server_frame->role == RBP_ONE_REQUEST;
}
