/* Names of frames, threads and files that other programs rely on. docs/profile.md describes each. */
#pragma once
#include <string.h>

#include "base/util.h"

#define RBP_FRAME_LOST "[lost]"
#define RBP_FRAME_UNSAMPLED "[unsampled]"
#define RBP_FRAME_NO_RUBY "[no Ruby frames]"
#define RBP_FRAME_UNKNOWN "[unknown]"
#define RBP_FRAME_TRUNCATED "[truncated]"
#define RBP_FRAME_GC "[GC]"
#define RBP_FRAME_VM_LOCK "[VM lock]"
#define RBP_FRAME_NATIVE_LOCK "[native lock]"
#define RBP_FRAME_UNSEEN_HOLDER "[unseen holder]"
#define RBP_FRAME_OTHER_CALLS "[other calls]"
#define RBP_FRAME_SUSPENDED "[suspended fiber]"
/* The only frame of the samples that count requests and jobs. */
#define RBP_FRAME_REQUEST "[request]"
#define RBP_FRAME_JOB "[job]"
#define RBP_FRAME_CALL "[call]"

/* The endpoint of whatever is past the limit of names. */
#define RBP_OTHER_ENDPOINTS "[other]"

/* The name of the threads for whose own there is no room. */
#define RBP_OTHER_THREADS "(Other threads)"
/* The name of the thread that keeps time for the VM. It stands in for the kernel's, so it has at most 15 bytes. */
#define RBP_TIMER_THREAD "(VM timer)"

/* The file of a C method that is part of the VM. */
#define RBP_FILE_VM "<cfunc>"
/* The file of a kernel frame, and of its mapping. */
#define RBP_FILE_KERNEL "[kernel]"

/* The method or body that a block is written in: "Shop#price" for "block (2 levels) in Shop#price". Else the name. */
static inline const char *rbp_name_without_block(const char *name)
{
	const char *in = rbp_starts_with(name, "block ") ? strstr(name, " in ") : NULL;

	return in ? in + strlen(" in ") : name;
}
