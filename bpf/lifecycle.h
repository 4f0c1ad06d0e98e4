/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which threads are followed: from the first listing, a fork or an exec, until they end. */
#pragma once
#include "each_feature.h"
#include "offcpu.h"

#define MAX_ANCESTORS 64
#define EXEC_FAILED_STATUS (127 << 8)
/* Most programs that are not Ruby have ended by this age. */
#define LASTING_NS 5000000
#define CODE_PLACES 4096

/* The PIDs that user space asked for. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, bool);
} wanted SEC(".maps");

/* The targets that it has no use for. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_MAX_PROCESSES);
	__type(key, __u64);
	__type(value, bool);
} unwanted SEC(".maps");

const volatile __u32 own_pid = 0;
__u32 listing = RBP_LIST_NOTHING; /* an enum rbp_listing */
__u64 adoptions = 0; /* so far, so that a process that is followed again is a new target */
__u64 listed_ns = 0; /* the kernel's clock, for an rbperf in a time namespace */

RBP_INLINE bool is_root(__u64 target)
{
	return !discover && bpf_map_lookup_elem(&wanted, &(__u32){ rbp_target_pid(target) });
}

RBP_STEP int rbp_forget_thread(__u64 address)
{
	const struct rbp_thread *thread = bpf_map_lookup_elem(&threads, &address);

	if (!thread)
		return 0;
	__u64 target = thread->target;
	__u32 tid = thread->tid, family = thread->family;

	take_queued_time(thread);
	if (bpf_map_delete_elem(&threads, &address))
		return 0;
	__sync_fetch_and_add(followed_count(address), -1);
	rbp_shares_count(&shares, target, tid, family, -1);
	return 0;
}

/* A thread is too large for the stack, so it is filled in place. It is not followed until it has its target. */
static struct rbp_thread blank_thread;

/*
 * Follows the task from now on, afresh, and returns whether there was room. `group` is that of the interval that it is
 * in, or RBP_RUNNING. `in_turn`: only within its share.
 */
RBP_STEP int rbp_add_thread(__u64 address, __u64 target, __u32 group, __u64 now, bool in_turn)
{
	const struct task_struct *task = (const struct task_struct *)address;
	__u32 tid = task_id(task), family = family_of(task);

	if (*followed_count(address))
		rbp_forget_thread(address);
	if ((in_turn && !rbp_has_room_for_thread(target, tid, family)) ||
	    bpf_map_update_elem(&threads, &address, &blank_thread, BPF_NOEXIST))
		return false;
	struct rbp_thread *thread = bpf_map_lookup_elem(&threads, &address);

	if (!thread)
		return false;
	__sync_fetch_and_add(followed_count(address), 1);
	thread->tid = tid;
	thread->family = family;
	rbp_shares_count(&shares, target, tid, family, 1);
	thread->reported = (struct rbp_reported){ .user = user_of(task), .cgroups = cgroups_of(task) };
	thread->added_ns = thread->since_ns = now;
	thread->pointer = BPF_CORE_READ(task, THREAD_POINTER);
	thread->cpu_ns = thread->cpu_base_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	BPF_CORE_READ_STR_INTO(&thread->comm, task, comm);
	if (group != RBP_RUNNING)
		open_unseen_offcpu(thread, group, now);
	asm volatile("" ::: "memory");
	thread->target = target;
	return true;
}

/* A new thread or process. What its parent has yet to report, it has too. */
RBP_INLINE bool add_child(const struct rbp_thread *parent, const struct task_struct *child, __u64 target, __u64 now)
{
	if (!rbp_add_thread(address_of(child), target, RBP_RUNNABLE, now, true)) {
		rbp_leave_out(parent->target, task_id(child), target == parent->target ? LEFT_NEW : LEFT_FOR_GOOD);
		return false;
	}
	struct rbp_thread *thread = selecting ? find_thread(child) : 0;

	if (thread)
		thread->reported = parent->reported;
	EACH_FEATURE(start, parent, child);
	return true;
}

/* A thread that was left out ends. If its target ends with it, it is followed after all, to say so. */
RBP_INLINE struct rbp_thread *end_left_out(const struct task_struct *task, bool last, __u64 now)
{
	struct rbp_left_out *own = stopped ? 0 : left_out_of(task);

	if (!own)
		return 0;
	__sync_fetch_and_add(&own->ended, 1);
	return last && rbp_add_thread(address_of(task), own->target, RBP_RUNNING, now, false) ? find_thread(task) : 0;
}

/* The clock is behind by as much as the task has run beyond it. What is over a jiffy went to IRQs or a hypervisor. */
RBP_INLINE __u64 estimate_cpu(struct rbp_thread *thread, __u64 cpu_ns, __u64 now)
{
	close_unseen_offcpu(thread, cpu_ns, now);
	__s64 behind = (__s64)(now - thread->since_ns) - (__s64)(cpu_ns - thread->cpu_ns);

	return behind <= 0 ? cpu_ns : cpu_ns + ((__u64)behind < jiffy_ns ? (__u64)behind : jiffy_ns);
}

/* Sends the totals of the current task, which is followed no further. */
RBP_INLINE void end_thread(struct rbp_thread *thread, __u64 cpu_ns, __u32 flags, __u64 now)
{
	stop_running(thread, cpu_ns, now);
	EACH_FEATURE(end, thread, flags, now);
	bpf_get_current_comm(thread->comm, sizeof(thread->comm));
	/* Only the end of a Ruby, or of a process that was asked for, can be the end of the recording. */
	bool urgent =
		(flags & RBP_THREAD_LAST) && (!bpf_map_delete_elem(&vms, &thread->target) || is_root(thread->target));

	bool behind = is_behind();
	struct rbp_thread_record *record = behind && !rbp_take_ring(thread->target, thread->family, sizeof(*record))
						   ? 0
						   : bpf_ringbuf_reserve(&records, sizeof(*record), 0);

	if (record) {
		record->header = record_header(RBP_RECORD_THREAD_END, thread, now);
		record->thread = *thread;
		record->thread.flags = flags;
		bpf_ringbuf_submit(record, wake_flags(behind || (urgent && !discover)));
	} else {
		/* Leave them for user space to collect, under a key that no task or other thread can have. */
		__u64 parked = (now << RBP_PID_BITS | thread->tid) << 1 | 1;

		thread->flags = flags;
		COUNT(lost_records, 1);
		if (((flags & RBP_THREAD_LAST) ||
		     rbp_has_room_for_thread(thread->target, thread->tid, thread->family)) &&
		    !bpf_map_update_elem(&threads, &parked, thread, BPF_NOEXIST))
			rbp_shares_count(&shares, thread->target, thread->tid, thread->family, 1);
		else
			rbp_leave_out(thread->target, 0, LEFT_FOR_GOOD);
	}
	rbp_forget_thread(address_of(current_task()));
}

/*
 * A running task's CPU clock moves only at the scheduler's tick, so a brief thread can exit with none of its time in
 * it. Its next switch brings the clock up to date. A process's end cannot wait for that, which may come after the
 * freeing of all its memory, so it has an estimate.
 */
RBP_INLINE void exit_thread(struct rbp_thread *thread, const struct task_struct *task, __u64 now)
{
	bool last = !task->signal->live.counter;
	__u32 failed = task->exit_code == EXEC_FAILED_STATUS ? RBP_THREAD_EXEC_FAILED : 0;

	/* Or a brief process would have its time counted under what it was before. */
	if (last && selecting && bpf_map_lookup_elem(&vms, &thread->target))
		report_changes(CHANGE_AT_EDGE);
	if (last || (task->signal->flags & SIGNAL_GROUP_EXIT))
		end_thread(thread, estimate_cpu(thread, task->se.sum_exec_runtime, now),
			   last ? RBP_THREAD_ENDED | RBP_THREAD_LAST | failed : RBP_THREAD_ENDED, now);
	else
		thread->flags = RBP_THREAD_EXITING;
}

RBP_INLINE void announce_target(struct rbp_target_record *record, __u64 target, __u64 now)
{
	record->header = process_header(RBP_RECORD_TARGET, rbp_target_pid(target), target, now);
	record->family = family_of(current_task());
	record->likely = record->is_ruby || is_root(target);
	emit(record, sizeof(*record), record->likely);
}

/* For a script, this is the interpreter's file. */
RBP_INLINE bool is_named_ruby(const struct task_struct *task)
{
	char name[4] = { 0 };

	bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
	return name[0] == 'r' && name[1] == 'u' && name[2] == 'b' && name[3] == 'y';
}

RBP_INLINE bool has_own_memory(const struct task_struct *parent, const struct task_struct *child)
{
	return BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent, mm);
}

RBP_INLINE void fork_process(const struct rbp_thread *parent, const struct task_struct *child, bool own_memory,
			     __u64 now)
{
	__u64 target = rbp_target_id(task_id(child), now);
	const struct rbp_vm *vm = bpf_map_lookup_elem(&vms, &parent->target);
	rbp_walker_ref ref = walker_for(true);
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_gc gc = { 0 };

	/* A vfork child only borrows the memory until it execs: it runs no Ruby. */
	if (!add_child(parent, child, target, now) || !own_memory)
		return;
	if (vm && (vm->flags & RBP_VM_SPAWNING))
		vm = 0;
	if (vm && walker && walker_try_lock(walker)) {
		if (walker_begin(walker, parent)) {
			rbp_look_at_gc(ref);
			gc = walker->record.gc;
		}
		walker_release(walker);
	}
	if (vm)
		bpf_map_update_elem(&vms, &target, vm, BPF_NOEXIST);
	EACH_FEATURE(fork, parent->target, target);
	announce_target(&(struct rbp_target_record){ .parent = parent->target, .gc = gc, .is_ruby = vm != 0 }, target,
			now);
}

/* A fork of a Ruby that is not selected can come to be, and may then sleep for a long time. */
RBP_INLINE void fork_unfollowed(const struct task_struct *parent, const struct task_struct *child, bool own_memory)
{
	const struct rbp_left_out *own = left_out_of(parent);

	if (own) {
		rbp_leave_out(own->target, task_id(child), child->tgid == parent->tgid ? LEFT_NEW : LEFT_FOR_GOOD);
	} else if (selecting && own_memory && is_named_ruby(parent)) {
		__u32 pid = task_id(child);
		__u64 now = bpf_ktime_get_ns();
		struct rbp_fork_record record = { .header = process_header(RBP_RECORD_UNFOLLOWED_FORK, pid, 0, now),
						  .parent_pid = task_id(BPF_CORE_READ(parent, group_leader)) };

		if (pid)
			emit(&record, sizeof(record), false);
	}
}

/* A program can load Ruby at any time. For a thread whose process is not known to have done so. */
RBP_INLINE void report_code(struct rbp_thread *thread, __u64 now)
{
	__u32 pages = BPF_CORE_READ(current_task(), mm, exec_vm);
	struct rbp_record record = record_header(RBP_RECORD_CODE, thread, now);

	if (pages != thread->code_pages && now - thread->added_ns >= LASTING_NS &&
	    emit(&record, sizeof(record), !discover))
		thread->code_pages = pages;
}

static __u32 noted_code[CODE_PLACES]; /* by PID */

/*
 * Notes how much code a process that is not followed has mapped, and what it would be selected by. Returns whether
 * that is news.
 */
RBP_INLINE bool note_code(const struct task_struct *task, __u32 command)
{
	__u32 pages = BPF_CORE_READ(task, mm, exec_vm), pid = BPF_CORE_READ(task, tgid),
	      sum = pid * 0x9e3779b9U + pages + user_of(task) * 0x85ebca6bU + cgroups_of(task) + command;
	__u32 *place = &noted_code[pid & (CODE_PLACES - 1)];

	if (!pages || *place == sum)
		return false;
	*place = sum;
	return true;
}

/* As report_code(), for the rest of a host. */
RBP_INLINE void report_unfollowed_code(void)
{
	if (!discover || stopped)
		return;
	bool candidate = selecting && is_named_ruby(current_task());

	if (!note_code(current_task(), candidate && (selecting & RBP_BY_COMMAND) ? rbp_read_command(0) : 0))
		return;
	struct rbp_record record =
		process_header(RBP_RECORD_UNFOLLOWED_CHANGE, task_id(BPF_CORE_READ(current_task(), group_leader)), 0,
			       bpf_ktime_get_ns());

	if (record.tid && record.tid != own_pid)
		emit(&record, sizeof(record), candidate);
}

/* Is the process, or with follow_children an ancestor of it, one that was asked for? */
RBP_INLINE bool is_wanted(const struct task_struct *leader)
{
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		__u32 pid = task_id(leader);

		if (!pid || pid == own_pid)
			break;
		if (bpf_map_lookup_elem(&wanted, &pid))
			return true;
		if (!follow_children)
			break;
		leader = BPF_CORE_READ(leader, real_parent, group_leader);
	}
	return false;
}

RBP_INLINE void adopt_task(const struct task_struct *task, __u64 now)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	if ((task->flags & PF_EXITING) || !task->mm || !is_wanted(leader))
		return;
	const struct rbp_thread *sibling = find_thread(leader);
	__u64 target = sibling ? sibling->target
			       : rbp_target_id(task_id(leader), BPF_CORE_READ(leader, start_time) + (adoptions << 10));

	/* Should the task switch at this very moment, its next tick or switch corrects the interval. */
	enum rbp_state group = task_is_on_cpu(task) ? RBP_RUNNING : RBP_RUNNABLE;

	if (!task_is_runnable(task))
		group = task_is_stopped(task) && !task_is_frozen(task) ? RBP_STOPPED : RBP_EARLY;
	freezing |= task_is_in_freezer(task);
	if (!rbp_add_thread(address_of(task), target, group, now, true)) {
		rbp_leave_out(shares.threads_of[rbp_share_place(target)] ? target : 0, task_id(task), LEFT_LISTED);
		return;
	}
	struct rbp_left_out *own = left_out_of(task);

	if (own && task_id(task) <= own->highest_tid)
		__sync_fetch_and_add(&own->ended, 1);
	if (*(const volatile unsigned int *)&task->flags & PF_EXITING)
		rbp_forget_thread(address_of(task));
}

RBP_INLINE void disown_task(const struct task_struct *task)
{
	note_code(task, 0);
	rbp_forget_thread(address_of(task));
}

/* Adds what the thread's next switch would. */
RBP_INLINE void bring_up_to_date(struct rbp_thread *thread, const struct task_struct *task, __u64 now)
{
	thread->cpu_ns = task->se.sum_exec_runtime;
	thread->offcpu.woken_ns = thread->woken_ns;
	thread->offcpu.ready_ns = ready_time(&thread->offcpu, peek_queued_time(thread), now);
	BPF_CORE_READ_STR_INTO(&thread->comm, task, comm);
}

static struct rbp_thread listed_thread;

/* A thread that is exiting may have sent its last totals already. */
RBP_INLINE void report_thread(struct seq_file *to, const struct rbp_thread *thread, const struct task_struct *task)
{
	if (task->flags & PF_EXITING)
		return;
	listed_thread = *thread;
	bring_up_to_date(&listed_thread, task, listed_ns);
	bpf_seq_write(to, &listed_thread, sizeof(listed_thread));
}
