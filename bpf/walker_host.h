/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs the shared walker in the kernel, on the current task. */
#pragma once
#include "maps.h"
#include "registers.h"

#define RBP_WALKER_HOST
#include "changes.h"
#include "room.h"
#include "walker/blocked.h"
#include "walker/view.h"
#include "walker/walk.h"

/*
 * Two walkers for each CPU. The tick and the scheduler run with interrupts off and share one; a probe, which they can
 * interrupt, has the other. A per-CPU map's value would be too small. User space sets both sizes.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct rbp_walker));
} walkers SEC(".maps");

__u64 ivar_cache[RBP_IVAR_CACHE_WORDS] = { 0 }; /* see abi/ivars.h */

/* So that user space recovers, should it have had to pass over a record. */
#define WHOLE_RECORD_EVERY 64

RBP_INLINE rbp_walker_ref walker_for(bool probe)
{
	return 2 * bpf_get_smp_processor_id() + probe;
}

RBP_INLINE struct rbp_walker *walker_at(rbp_walker_ref ref)
{
	return bpf_map_lookup_elem(&walkers, &ref);
}

/* Of the current task's memory, for code that has no walker. 0 when unreadable. */
RBP_INLINE __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

RBP_INLINE bool walker_read(struct rbp_walker *walker, void *to, __u32 size, __u64 from)
{
	long error = bpf_probe_read_user(to, size, (const void *)from);

	walker->read_errors |= error;
	return !error;
}

RBP_INLINE __u64 walker_known(struct rbp_walker *walker, __u32 word)
{
	return known[word];
}

RBP_INLINE __u32 walker_max_frames(struct rbp_walker *walker)
{
	return max_frames;
}

RBP_INLINE __u64 walker_ivar_cache(struct rbp_walker *walker, __u32 index)
{
	return ivar_cache[index];
}

RBP_INLINE __u32 walker_learn(struct rbp_walker *walker, __u32 ivar, __u32 place)
{
	return place;
}

/* A probe can be preempted, and another task on the same CPU can then hit one. */
RBP_INLINE bool walker_try_lock(struct rbp_walker *walker)
{
	/* Linux 5.10 has no exchange: whoever sees a count of one after adding is alone. */
	__sync_fetch_and_add(&walker->busy, 1);
	if (*(volatile __u32 *)&walker->busy == 1)
		return true;
	__sync_fetch_and_add(&walker->busy, -1);
	COUNT(busy_walks, 1);
	return false;
}

/* offcpu.h defines it. */
RBP_INLINE void notice_switch_in(const struct rbp_thread *thread, __u64 lag_ns, __u64 now);

/* Takes the walker for a probe that the thread has hit. Returns false if another task has it. */
RBP_INLINE bool walker_acquire(struct rbp_walker *walker, const struct rbp_thread *thread, __u64 now)
{
	notice_switch_in(thread, jiffy_ns, now);
	return walker_try_lock(walker);
}

RBP_INLINE void walker_release(struct rbp_walker *walker)
{
	__sync_fetch_and_add(&walker->busy, -1);
}

/* Readies the walker for the thread's process. Returns false if that is not recognised as Ruby. */
RBP_INLINE bool walker_begin(struct rbp_walker *walker, const struct rbp_thread *thread)
{
	const struct rbp_vm *vm = bpf_map_lookup_elem(&vms, &thread->target);

	if (!vm)
		return false;
	if (walker->record.header.target != thread->target || walker->vm.generation != vm->generation) {
		/* The compiler copies no struct of over 1 KB. */
		bpf_probe_read_kernel(&walker->vm, sizeof(*vm), vm);
		walker->sent = 0;
	}
	walker->vm.flags = vm->flags;
	walker->record.header.target = thread->target;
	walker->record.registers.ip = 0;
	return true;
}

RBP_STEP int rbp_look(rbp_walker_ref ref, __u64 thread_pointer)
{
	struct rbp_walker *walker = walker_at(ref);

	return walker && rbp_view_current(walker, thread_pointer);
}

RBP_INLINE void look_at(const struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread, __u64 pointer)
{
	__u64 spare = rbp_view_spare_pointer(&walker->vm, thread->target, thread->tid);

	thread->pointer = !rbp_look(ref, pointer) && spare && rbp_look(ref, spare) ? spare : pointer;
}

/* The thread pointer changes after an exec, and a busy thread may not switch for a long time. */
RBP_INLINE void look_at_current(const struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread)
{
	look_at(walker, ref, thread, BPF_CORE_READ(current_task(), THREAD_POINTER));
}

/* After rbp_look(), for a current task that blocks. */
RBP_STEP int rbp_look_at_wait(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_user_registers registers;

	if (!walker)
		return 0;
	rbp_blocked_in_autoload(walker);
	walker->wait.call.number = -1;
	if (rbp_view_needs_call(&walker->record.view) && read_user_registers(current_task(), &registers)) {
		walker->wait.call = system_call_of(&registers);
		rbp_blocked_in_call(walker, &walker->wait.call);
	}
	return 0;
}

RBP_STEP int rbp_look_at_gc(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (walker)
		rbp_view_gc(walker);
	return 0;
}

/* Can a frame be on the stack before it is filled in? Then the next instructions tell, given the registers. */
RBP_INLINE bool walker_wants_registers(const struct rbp_walker *walker)
{
	return walker->vm.layout.frame_push != RBP_FILL_FENCE_PUSH;
}

RBP_INLINE void walker_set_registers(struct rbp_walker *walker, const struct pt_regs *registers)
{
#pragma unroll
	for (int i = 0; i < RBP_GENERAL_REGISTERS; i++)
		walker->record.registers.values[i] = ((const volatile __u64 *)registers)[i];
	walker->record.registers.ip = registers->ip;
}

/* The same, for a task that an interrupt has taken into the kernel. Needs Linux 5.15. */
RBP_INLINE void walker_set_saved_registers(struct rbp_walker *walker)
{
	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return;
	const struct pt_regs *registers = (const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

	bpf_probe_read_kernel(walker->record.registers.values, sizeof(walker->record.registers.values), registers);
	walker->record.registers.ip = registers->ip;
}

/* each_feature.h defines it. */
RBP_INLINE void features_see_walk(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread);

/* After rbp_look(): walks the stack and sends the record. Returns false if it was lost. */
RBP_INLINE bool walker_send(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread, __u32 kind,
			    __u64 now)
{
	struct rbp_walk_record *record = &walker->record;

	/* The scheduler's program has seen to it, also for the intervals that it does not walk. */
	if (kind != RBP_RECORD_OFFCPU_START && !report_changes(ref % 2))
		return false;
	record->header = record_header(kind, thread, now);
	rbp_view_locks(walker);
	rbp_look_at_gc(ref);
	record->walker = ref;
	rbp_walk(ref, walker->sent % WHOLE_RECORD_EVERY != 0);

	bool is_needed = rbp_walk_finish(walker, ref);

	features_see_walk(walker, ref, thread);
	__u64 count = record->frame_count, name = record->view.thread * 3 + record->view.name;
	/* What user space has yet to read from the process could soon be freed. */
	bool urgent = walker->walk.unseen || (thread->offcpu.flags & RBP_OFFCPU_FROZEN) || is_needed ||
		      (name != thread->ruby_name && !(record->view.flags & RBP_VIEW_MN));

	thread->ruby_name = name;
	RBP_OPAQUE(count);
	bool sent = count <= max_frames + 1 && emit_shared(thread, rbp_walk_result(walker),
							   sizeof(*record) + count * sizeof(struct rbp_frame), urgent);

	walker->sent = sent ? walker->sent + 1 : 0;
	return sent;
}
