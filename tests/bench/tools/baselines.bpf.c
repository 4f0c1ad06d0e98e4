// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * What rbperf's programs are compared with: nothing at all, and a walker that reads frame by frame.
 *
 * The walker makes the reads of the OpenTelemetry eBPF profiler's Ruby tracer (support/ebpf/ruby_tracer.ebpf.c, in
 * its versions that find method entries): six for a Ruby method, three for a C method, and more for a block. It
 * leaves out that tracer's other costs: native unwinding, tail calls and counters.
 */
#include "cruby/layout.h"
#include "registers.h"
#include "tests/unit/imemos.h"
#include "trace.h"

#define MAX_ENVIRONMENTS 6
#define METHOD_TYPE_MASK 0xf
#define METHOD_TYPE_ISEQ 0
#define READ(variable, address) (!bpf_probe_read_user(&(variable), sizeof(variable), (const void *)(address)))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct bpf_pidns_info {
	__u32 pid, tgid;
};

const volatile __u64 namespace_device = 0, namespace_inode = 0;
const volatile __u32 target_thread = 0, cfp_offset = 0, cfp_size = 0;
const volatile __s64 ec_slot = 0; /* from the thread pointer */

/* Only one thread is walked, so one will do. */
static struct trace trace;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 2 << 20);
} traces SEC(".maps");

SEC("perf_event")
int empty_tick(void *ctx)
{
	return 0;
}

SEC("uprobe")
int empty_probe(void *ctx)
{
	return 0;
}

SEC("raw_tp")
int empty_hook(void *ctx)
{
	return 0;
}

SEC("tp_btf/sched_switch")
int empty_switch(void *ctx)
{
	return 0;
}

SEC("tp_btf/sched_waking")
int empty_waking(void *ctx)
{
	return 0;
}

/* Climbs the environments to the method entry, which stays 0 if there is none. */
RBP_INLINE bool find_method(const struct rbp_cfp *cfp, struct trace_frame *frame)
{
	__u64 ep = cfp->ep, flags = 0;
	struct rbp_env env;

	for (int level = 0; level < MAX_ENVIRONMENTS; level++) {
		if (!READ(env, ep - 16))
			return false;
		if (cfp->pc && !READ(frame->body, cfp->iseq + __builtin_offsetof(struct rbp_iseq, body)))
			return false;
		if (env.method && !READ(flags, env.method))
			return false;
		if (env.method && (flags & RBP_IMEMO_MASK) == RBP_IMEMO_SVAR &&
		    !(READ(env.method, env.method + 8) && READ(flags, env.method)))
			return false;
		if ((flags & RBP_IMEMO_MASK) == RBP_IMEMO_METHOD)
			frame->method = env.method;
		if (frame->method || (env.flags & RBP_ENV_LOCAL))
			return true;
		ep = env.previous & ~3ULL;
	}
	return false;
}

/* Global, so that it is verified once. Returns whether the frame could be read. */
__attribute__((noinline)) int walk_frame(__u64 address, __u64 index)
{
	struct trace_frame frame = { 0 };
	struct rbp_cfp cfp;

	if (!READ(cfp, address) || !find_method(&cfp, &frame))
		return false;
	if (frame.method && cfp.pc) {
		__u64 definition;
		__u8 type;

		if (!READ(definition, frame.method + __builtin_offsetof(struct rbp_method_entry, definition)) ||
		    !READ(type, definition))
			return false;
		if ((type & METHOD_TYPE_MASK) != METHOD_TYPE_ISEQ)
			frame.method = 0;
	}
	frame.pc = cfp.pc;
	trace.frames[index % TRACE_MAX_FRAMES] = frame;
	return true;
}

SEC("perf_event")
int frame_by_frame(void *ctx)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct bpf_pidns_info ids;
	__u64 ec, stack, words, cfp, count;

	if (bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &ids, sizeof(ids)) ||
	    ids.pid != target_thread)
		return 0;
	if (!READ(ec, BPF_CORE_READ(task, THREAD_POINTER) + ec_slot) || !READ(stack, ec) || !READ(words, ec + 8) ||
	    !READ(cfp, ec + cfp_offset))
		return 0;

	/* The root frame is a placeholder. */
	__u64 root = stack + words * 8 - cfp_size;

	for (count = 0; count < TRACE_MAX_FRAMES && cfp < root; count++, cfp += cfp_size) {
		if (!walk_frame(cfp, count))
			break;
	}
	trace.count = count;
	bpf_ringbuf_output(&traces, &trace, sizeof(trace.count) + count * sizeof(struct trace_frame), BPF_RB_NO_WAKEUP);
	return 0;
}
