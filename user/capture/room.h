/* Who has what of the kernel's table of threads: see bpf/room.h. */
#pragma once
#include "abi/shares.h"
#include "capture/capture.h"

/* How many processes of this family are followed. */
uint32_t rbp_capture_family_size(const struct rbp_capture *capture, uint32_t family);
/* For the totals of an ended thread, when they have been removed from the table. */
void rbp_capture_give_back(struct rbp_capture *capture, const struct rbp_thread *thread);
/* All zero if nothing is. */
struct rbp_left_out rbp_capture_left_out(const struct rbp_capture *capture, uint64_t target);
void rbp_capture_forget_left_out(struct rbp_capture *capture, uint64_t target);
