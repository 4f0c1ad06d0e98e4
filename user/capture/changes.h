/* Following what processes are selected by: see bpf/changes.h. */
#pragma once
#include "capture/capture.h"

/* `by` has RBP_BY_USER and so on. Call it before any process is followed. */
void rbp_capture_select_by(struct rbp_capture *capture, uint32_t by);
/* How many moves between cgroups have gone unreported. */
uint32_t rbp_capture_lost_moves(const struct rbp_capture *capture);
/* As rbp_capture_follow(), for processes that may have been followed before: they get new targets. */
bool rbp_capture_follow_anew(struct rbp_capture *capture, const int *pids, size_t count);
