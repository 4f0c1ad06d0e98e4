/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads what a Ruby thread and the collector are doing. */
#pragma once
#include "cruby/mutex.h"
#include "walker/walker.h"

#define VIEW_ENSURE_AFTER_LOCALS 40 /* ec->ensure_list (vm_core.h) */
#define VIEW_DEDICATED_THREAD 4 /* th->has_dedicated_nt, in the byte of its status */

/* The first byte of objspace->flags (gc.c). The mode that compacts has the bit of sweeping too. */
#define VIEW_GC_MODE_MASK 3
#define VIEW_GC_MARKING 1
#define VIEW_GC_SWEEPING 2
#define VIEW_GC_DURING 0x20

/* Fills walker->record.gc. */
RBP_INLINE void rbp_view_gc(struct rbp_walker *walker)
{
	const struct rbp_vm *vm = &walker->vm;
	struct rbp_gc *gc = &walker->record.gc;
	__u8 flags = 0;

	*gc = (struct rbp_gc){ 0 };
	if (!walker_read(walker, &flags, 1, vm->gc_flags) ||
	    !walker_read(walker, walker->block, RBP_GC_BYTES, vm->gc_block))
		return;

	__u32 mode = flags & VIEW_GC_MODE_MASK;
	bool active = flags & VIEW_GC_DURING, starting = active && !mode;
	__u64 count = walker_field(walker, RBP_GC_COUNT_AT);

	gc->info = RBP_GC_MAJOR_NO_REASON;
	gc->count = gc->major_count = count;
	if (vm->gc_minor) {
		__u64 minor = walker_field(walker, vm->gc_minor), major = walker_field(walker, vm->gc_minor + 8);

		/* gc_start() counts a collection a little before gc_marks_start() counts its kind. */
		starting = count - minor - major == 1;
		if (!starting && count != minor + major)
			return;
		gc->info = *(const __u32 *)(walker->block + (vm->gc_info & 0xfc));
		gc->major_count = major + (starting && (gc->info & RBP_GC_MAJOR_MASK));
		gc->time_ns = (vm->gc_time[0] ? walker_field(walker, vm->gc_time[0]) : 0) +
			      (vm->gc_time[1] ? walker_field(walker, vm->gc_time[1]) : 0);
	}
	gc->flags = RBP_GC_VALID | (active ? RBP_GC_ACTIVE : 0) |
		    (starting || mode == VIEW_GC_MARKING ? RBP_GC_MARKING : 0) |
		    (mode & VIEW_GC_SWEEPING ? RBP_GC_SWEEPING : 0);
}

RBP_INLINE bool view_read_ec(struct rbp_walker *walker, __u64 ec, __u64 *thread)
{
	if (!rbp_is_pointer(ec) || !walker_read(walker, walker->block, RBP_EC_BYTES, ec))
		return false;
	walker->thread.stack = walker_field(walker, RBP_EC_STACK);
	walker->thread.stack_end = walker->thread.stack + 8 * walker_field(walker, RBP_EC_STACK_WORDS);
	walker->thread.cfp = walker_field(walker, walker->vm.layout.ec_cfp);
	walker->thread.fiber = walker_field(walker, walker->vm.layout.ec_fiber);
	walker->thread.locals = walker_field(walker, walker->vm.layout.ec_locals);
	walker->thread.serial = walker_field(walker, walker->vm.layout.ec_thread + RBP_EC_SERIAL_AFTER_THREAD);
	walker->thread.ensure = walker_field(walker, walker->vm.layout.ec_locals + VIEW_ENSURE_AFTER_LOCALS);
	*thread = walker_field(walker, walker->vm.layout.ec_thread);
	return true;
}

/* Why the thread in `block` would be blocked. The order matters: fields stay set while the GVL is being taken again. */
RBP_INLINE enum rbp_state view_classify(const struct rbp_walker *walker, struct rbp_view *view, __u32 status)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	__u64 next = walker_field(walker, layout->thread_gvl_node);
	bool queued = next && next != view->thread + layout->thread_gvl_node;

	/*
	 * A thread that can be interrupted is in the list of those, and so cannot be in the queue with the same node.
	 */
	if (queued && (!layout->gvl_node_is_shared || !walker_field(walker, layout->thread_unblock))) {
		view->flags |= RBP_VIEW_QUEUED;
		return RBP_GVL_WAIT;
	}
	if (walker_field(walker, layout->thread_locking_mutex))
		return RBP_LOCK;
	if (walker_field(walker, layout->thread_blocking))
		return RBP_IO;
	if (status == RBP_STATUS_STOPPED || status == RBP_STATUS_STOPPED_FOREVER)
		return status == RBP_STATUS_STOPPED ? RBP_SLEEP : RBP_WAIT;
	if (view->flags & RBP_VIEW_PARKED)
		return RBP_UNKNOWN;
	if (walker_field(walker, layout->thread_unblock))
		return RBP_WAIT;
	/* Either native code blocks with the GVL held, or a thread whose time is up waits outside the queue. */
	return view->flags & RBP_VIEW_HOLDS_GVL ? RBP_IO : RBP_GVL_WAIT;
}

/* Fills the view for the Ruby thread at `thread`, whose ec has been read if `ec` is not 0. */
RBP_INLINE bool rbp_view_thread(struct rbp_walker *walker, __u64 thread, __u64 ec)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	struct rbp_view *view = &walker->record.view;
	__u64 size = walker->vm.thread_bytes, owner = 0;

	*view = (struct rbp_view){ .state = RBP_UNKNOWN };
	RBP_OPAQUE(size);
	if (!rbp_is_pointer(thread) || size > RBP_THREAD_BYTES || !walker_read(walker, walker->block, size, thread))
		return false;

	/*
	 * A kernel thread outlives its Ruby thread, and keeps the dangling pointer. But the main thread runs finalizers
	 * after it counts as killed.
	 */
	__u32 bits = walker->block[layout->thread_status & (RBP_THREAD_BYTES - 1)], status = bits & RBP_STATUS_MASK;
	if (walker_field(walker, layout->thread_vm) != walker->vm.address ||
	    (status == RBP_STATUS_KILLED && walker_word(walker, walker->vm.address + layout->vm_main_thread) != thread))
		return false;

	view->thread = thread;
	view->ec = ec ? ec : walker_field(walker, layout->thread_ec);
	walker->thread.pthread =
		walker_field(walker, layout->thread_native ? layout->thread_native : layout->thread_pthread);
	walker->thread.self = walker_field(walker, layout->thread_self);
	view->name = walker_field(walker, layout->thread_name);
	view->block = walker_field(walker, layout->thread_proc);
	if (layout->has_mn_threads && !(bits & VIEW_DEDICATED_THREAD))
		view->flags = walker_field(walker, layout->thread_native) ? RBP_VIEW_MN : RBP_VIEW_MN | RBP_VIEW_PARKED;
	if (walker->vm.flags & RBP_VM_STATES) {
		view->gvl = (layout->has_ractors ? walker_field(walker, layout->thread_ractor) : walker->vm.address) +
			    layout->gvl_owner;
		__u64 holder = walker_word(walker, view->gvl);

		view->flags |= holder == thread ? RBP_VIEW_HOLDS_GVL : holder ? 0 : RBP_VIEW_GVL_FREE;
		view->state = view_classify(walker, view, status);
		view->awaited = walker_field(walker, layout->thread_locking_mutex);
		view->held[0] = walker_field(walker, layout->thread_keeping_mutexes);
	}
	if (ec || (view_read_ec(walker, view->ec, &owner) && owner == thread))
		return true;
	*view = (struct rbp_view){ .state = RBP_UNKNOWN };
	return false;
}

/* Is the thread in view run by the kernel thread with this pthread id? */
RBP_INLINE bool view_has_pthread(struct rbp_walker *walker, __u64 pthread)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;

	return walker->thread.pthread == pthread ||
	       (layout->thread_native &&
		walker_word(walker, walker->thread.pthread + layout->thread_pthread) == pthread);
}

/*
 * What the kernel thread with this thread pointer takes itself to run: by the trait current_thread, an ec or a thread.
 */
RBP_INLINE __u64 rbp_view_current_word(struct rbp_walker *walker, __u64 pointer)
{
	__u64 base =
		walker->vm.tls_entry
			? walker_word(walker, walker_word(walker, pointer + RBP_TLS_TABLE_AT) + walker->vm.tls_entry)
			: pointer;

	return walker_word(walker, base + walker->vm.current);
}

/* Fills the view for the Ruby thread that runs on the kernel thread with this thread pointer, if there is one. */
RBP_INLINE bool rbp_view_current(struct rbp_walker *walker, __u64 pointer)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	__u64 thread = rbp_view_current_word(walker, pointer), ec = 0;

	if (layout->current_thread == RBP_EC_IN_TLS) {
		ec = thread;
		if (!view_read_ec(walker, ec, &thread))
			thread = 0;
	}
	if (!rbp_view_thread(walker, thread, ec))
		return false;

	/* An idle kernel thread may still name a Ruby thread that has ended, whose memory may be another's. */
	if (!layout->reuses_kernel_threads || view_has_pthread(walker, pointer - walker->vm.pthread_bytes))
		return true;
	walker->record.view = (struct rbp_view){ .state = RBP_UNKNOWN };
	return false;
}

/*
 * The thread pointer to try when the kernel's leads to no Ruby thread; or 0. On arm64 a program sets its own, and the
 * kernel's copy is stale until after the first switch since.
 */
RBP_INLINE __u64 rbp_view_spare_pointer(const struct rbp_vm *vm, __u64 target, __u32 tid)
{
	return RBP_ARM64 && tid == rbp_target_pid(target) ? vm->leader_pointer : 0;
}

/* Follows the view's pointers to locks. Only a record needs that. */
RBP_INLINE void rbp_view_locks(struct rbp_walker *walker)
{
	struct rbp_view *view = &walker->record.view;

	if (view->awaited && view->lock == RBP_LOCK_MUTEX)
		view->awaited = walker_word(walker, view->awaited + walker->vm.layout.data_pointer);
	for (int i = 0; i < RBP_MAX_HELD && view->held[i]; i++) {
		struct rbp_mutex *mutex = (struct rbp_mutex *)walker->values.text;

		if (!walker_read(walker, mutex, sizeof(*mutex), view->held[i]))
			break;
		if (mutex->owner && mutex->owner != view->thread &&
		    !rbp_mutex_owner_is_fiber(mutex->owner, walker->thread.fiber, walker->thread.serial))
			view->suspended |= 1 << i;
		if (i + 1 < RBP_MAX_HELD)
			view->held[i + 1] = rbp_mutex_next(mutex, view->thread, walker->thread.self);
	}
	if (!view->gvl || !walker->vm.layout.has_ractors)
		return;
	__u64 owner = walker_word(walker, rbp_vm_lock(&walker->vm) + RBP_MUTEX_BYTES);

	if (owner)
		view->flags |= owner == rbp_view_ractor(walker) ? RBP_VIEW_HOLDS_VM_LOCK : RBP_VIEW_VM_LOCK_TAKEN;
}
