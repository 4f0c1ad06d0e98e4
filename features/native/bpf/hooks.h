/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With --native: what user space needs to unwind the native stack. Each is called just before the walk is sent. */
#pragma once
#include "bpf/feature.h"
#include "features/native/abi/records.h"

#define CODE_SIZES 1024
#define MAX_STACK_HOLE (2 * RBP_PAGE_BYTES)

const volatile bool native = false;

static __u32 code_pages[CODE_SIZES]; /* of each process as last seen, by PID */

/* Where read_registers() leaves its result. */
__u64 asked_registers[sizeof(struct rbp_user_registers) / sizeof(__u64)] = { 0 };

/* By pages, as a read is all or nothing. The stack ends somewhere, and a large buffer can have pages never touched. */
RBP_INLINE __u32 copy_stack(__u8 *to, __u64 sp, const __u64 pages)
{
	__u64 first = RBP_PAGE_BYTES - (sp & (RBP_PAGE_BYTES - 1)), copied = 0;

	bpf_probe_read_user(to, RBP_RED_ZONE_BYTES, (const void *)(sp - RBP_RED_ZONE_BYTES));
	to += RBP_RED_ZONE_BYTES;
	if (!bpf_probe_read_user(to, first, (const void *)sp))
		copied = first;
#pragma unroll
	for (__u64 page = 1; page < pages; page++) {
		__u64 at = first + (page - 1) * RBP_PAGE_BYTES;

		if (at > copied + MAX_STACK_HOLE)
			break;
		if (!bpf_probe_read_user(to + at, RBP_PAGE_BYTES, (const void *)(sp + at)))
			copied = at + RBP_PAGE_BYTES;
	}
	return RBP_RED_ZONE_BYTES + copied;
}

/* With everything but the kernel's frames; or NULL. */
RBP_INLINE struct rbp_native_record *begin_native(const struct rbp_thread *thread, rbp_walker_ref ref, __u64 now,
						  const __u64 pages)
{
	/* The second half of the ring buffer is left to the walks. User space counts those that come alone. */
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >= 2 * wake_at_bytes)
		return 0;
	struct rbp_native_record *record = bpf_ringbuf_reserve(&records, RBP_NATIVE_BYTES(pages), 0);
	if (!record)
		return 0;

	const struct task_struct *task = current_task();
	__u32 *seen = &code_pages[rbp_target_pid(thread->target) & (CODE_SIZES - 1)];
	__u32 mapped = BPF_CORE_READ(task, mm, exec_vm);

	record->header = record_header(RBP_RECORD_NATIVE, thread, now);
	record->walker = ref;
	record->code_changed = *seen != mapped;
	*seen = mapped;
	record->stack_bytes = 0;
	if (read_user_registers(task, &record->registers)) {
		bpf_probe_read_user(record->code, sizeof(record->code),
				    (const void *)rbp_code_block(record->registers.ip));
		record->stack_bytes = copy_stack(record->stack, record->registers.sp, pages);
	}
	return record;
}

RBP_INLINE void send_native(void *ctx, struct rbp_native_record *record, bool kernel_frames)
{
	long bytes = kernel_frames ? bpf_get_stack(ctx, record->kernel, sizeof(record->kernel), 0) : 0;

	record->kernel_count = bytes > 0 ? (__u64)bytes / sizeof(record->kernel[0]) : 0;
	/* A new library must be opened while the process is still there. */
	bpf_ringbuf_submit(record, record->code_changed ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

RBP_INLINE void native_tick(struct bpf_perf_event_data *ctx, const struct rbp_thread *thread, rbp_walker_ref ref,
			    __u64 now)
{
	struct rbp_native_record *record = native ? begin_native(thread, ref, now, RBP_TICK_PAGES) : 0;

	if (record)
		send_native(ctx, record, is_in_kernel(&ctx->regs));
}

RBP_INLINE void native_leave(void *ctx, const struct task_struct *task, const struct rbp_thread *thread,
			     rbp_walker_ref ref, __u64 now)
{
	struct rbp_native_record *record = native ? begin_native(thread, ref, now, RBP_OFFCPU_PAGES) : 0;

	if (record)
		send_native(ctx, record, rbp_offcpu_has_kernel_frames(thread->offcpu.state, &record->registers));
}

static const struct rbp_bpf_hooks native_bpf_hooks = { .tick = native_tick, .leave_cpu = native_leave };

/* Attached to nothing: user space runs it, with the address of a sleeping task. */
SEC("?raw_tp")
int read_registers(const __u64 *arguments)
{
	return read_user_registers((const struct task_struct *)arguments[0], (void *)asked_registers);
}
