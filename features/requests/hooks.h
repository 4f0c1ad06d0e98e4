/* The feature's dealings with its BPF programs. It chooses those on sockets by what this kernel can have. */
#pragma once
#include "capture/capture.h"

enum rbp_socket_view {
	RBP_SEES_NO_SOCKETS,
	RBP_SEES_TCP,
	RBP_SEES_ALL_SOCKETS,
};

/* Has only those loaded that will be attached; or none. */
void rbp_socket_hooks_choose(struct rbperf_bpf *bpf, bool wanted);
/* Every process on the host pays a little for them from then on. Call it once. */
enum rbp_socket_view rbp_socket_hooks_attach(struct rbp_capture *capture);
/* From now on each event of a thread is checked for a request. */
void rbp_markers_enable(struct rbp_capture *capture);
/* So far. */
uint64_t rbp_lost_calls(const struct rbp_capture *capture);
uint64_t rbp_lost_requests(const struct rbp_capture *capture);
