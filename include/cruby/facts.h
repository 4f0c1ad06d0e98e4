/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What differs between builds or releases of CRuby. This file only names those facts and says what they mean.
 *
 * - A field is an offset that debug information can give. Its built-in values are in user/ruby/layouts/.
 * - A number is an offset, size or mask that is the same throughout a minor version.
 * - A trait says which mechanism a minor version uses. Code tests traits, and never a version.
 *
 * The values of numbers and traits are in the release table, user/ruby/layout/releases.c. A layout file can change a
 * field or a number, under the key `group.name`.
 *
 * The first column says who reads a fact. Only those for the WALKER are given to the BPF programs.
 */
#pragma once

/* So much of each struct is read at once, and so its offsets must be below this. */
#define RBP_THREAD_BYTES 1024
#define RBP_EC_BYTES 128
#define RBP_CFP_BYTES 64
#define RBP_ISEQ_BYTES 256
#define RBP_ISEQ_HEADER_BYTES 64
#define RBP_SHAPE_BYTES 64
#define RBP_PAGE_HEADER_BYTES 128 /* of a heap_page, up to its bitmaps */

#define RBP_MAX_BODY_BYTES 65536 /* of a heap page's slots */

/* clang-format off */

/*
 * FIELD(reader, group, name, limit, when, dwarf)
 *
 * The value is below `limit`. A release has the field if its traits are as `when` says; in others it is 0.
 * `dwarf` lists ways to find it, split by '|': a struct and a path of members, a struct alone for its size, or '=' and
 * an enumerator.
 */
#define RBP_LAYOUT_FIELDS(FIELD) \
	FIELD(WALKER, ec, cfp, RBP_EC_BYTES, ALWAYS, "rb_execution_context_struct.cfp") \
	FIELD(WALKER, ec, thread, RBP_EC_BYTES, ALWAYS, "rb_execution_context_struct.thread_ptr") \
	FIELD(WALKER, ec, fiber, RBP_EC_BYTES, ALWAYS, "rb_execution_context_struct.fiber_ptr") \
	FIELD(WALKER, ec, locals, RBP_EC_BYTES, ALWAYS, "rb_execution_context_struct.local_storage") \
	FIELD(WALKER, cfp, size, RBP_CFP_BYTES + 1, ALWAYS, "rb_control_frame_struct") \
	FIELD(WALKER, cfp, jit_return, RBP_CFP_BYTES, IF(has_jit_return), "rb_control_frame_struct.jit_return") \
	FIELD(WALKER, thread, vm, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.vm") \
	FIELD(WALKER, thread, ec, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.ec") \
	FIELD(WALKER, thread, ractor, RBP_THREAD_BYTES, IF(has_ractors), "rb_thread_struct.ractor") \
	FIELD(WALKER, thread, native, RBP_THREAD_BYTES, IF(has_native_threads), "rb_thread_struct.nt") \
	FIELD(WALKER, thread, pthread, RBP_THREAD_BYTES, ALWAYS, \
	      "rb_thread_struct.thread_id|rb_native_thread.thread_id") \
	FIELD(WALKER, thread, status, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.status") \
	FIELD(WALKER, thread, gvl_node, RBP_THREAD_BYTES, ALWAYS, \
	      "rb_thread_struct.native_thread_data.node|rb_thread_struct.sched.node.readyq") \
	FIELD(WALKER, thread, blocking, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.blocking_region_buffer") \
	FIELD(WALKER, thread, unblock, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.unblock.func") \
	FIELD(WALKER, thread, locking_mutex, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.locking_mutex") \
	FIELD(WALKER, thread, keeping_mutexes, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.keeping_mutexes") \
	FIELD(WALKER, thread, proc, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.invoke_arg.proc.proc") \
	FIELD(WALKER, thread, name, RBP_THREAD_BYTES, ALWAYS, "rb_thread_struct.name") \
	FIELD(WALKER, vm, main_thread, 65536, ALWAYS, "rb_vm_struct.main_thread|rb_vm_struct.ractor.main_thread") \
	FIELD(USER, vm, ractors, 65536, IF(has_ractors), "rb_vm_struct.ractor.set") \
	FIELD(USER, vm, shapes, 65536, IF(shape_list == RBP_SHAPES_IN_VM), "rb_vm_struct.shape_list") \
	FIELD(WALKER, ractor, threads, 65536, IF(has_ractors), "rb_ractor_struct.threads.set") \
	FIELD(WALKER, gvl, owner, 65536, ALWAYS, \
	      "rb_vm_struct.gvl.owner|rb_ractor_struct.threads.gvl.owner|rb_ractor_struct.threads.sched.running") \
	FIELD(WALKER, gvl, queue, 65536, ALWAYS, \
	      "rb_vm_struct.gvl.waitq|rb_ractor_struct.threads.gvl.waitq|rb_ractor_struct.threads.sched.readyq") \
	FIELD(USER, gvl, mn_enabled, 65536, IF(has_mn_threads), "rb_ractor_struct.threads.sched.enable_mn_threads") \
	FIELD(USER, iseq, size, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.iseq_size") \
	FIELD(USER, iseq, code, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.iseq_encoded") \
	FIELD(WALKER, iseq, path, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.location.pathobj") \
	FIELD(WALKER, iseq, label, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.location.label") \
	FIELD(USER, iseq, first_line, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.location.first_lineno") \
	FIELD(USER, iseq, lines, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.insns_info.body") \
	FIELD(USER, iseq, line_count, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.insns_info.size") \
	FIELD(USER, iseq, line_index, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.insns_info.succ_index_table") \
	FIELD(USER, iseq, line_size, 65, ALWAYS, "iseq_insn_info_entry") \
	FIELD(USER, iseq, parent, RBP_ISEQ_BYTES, ALWAYS, "rb_iseq_constant_body.parent_iseq") \
	FIELD(USER, iseq, locals, 1024, ALWAYS, "rb_iseq_constant_body.local_table_size") \
	FIELD(USER, method, original_id, 128, ALWAYS, "rb_method_definition_struct.original_id") \
	FIELD(USER, class, ext, 256, IF(class_exts == RBP_CLASS_EXT_APART), "RClass.ptr") \
	FIELD(USER, class, ivars, 256, IF(class_names == RBP_CLASS_NAME_IN_IVAR), \
	      "rb_classext_struct.iv_tbl|rb_classext_struct.iv_ptr") \
	FIELD(USER, id, last_operator, 1024, ALWAYS, "=tLAST_OP_ID") \
	FIELD(USER, flag, old, 1 << 30, ALWAYS, "=RUBY_FL_PROMOTED") \
	FIELD(WALKER, flag, singleton, 1 << 30, ALWAYS, "=RUBY_FL_SINGLETON")

/* NUMBER(reader, group, name, limit). It is an offset unless its name says otherwise. A flag of 0 is not in use. */
#define RBP_LAYOUT_NUMBERS(NUMBER) \
	/* An object's flags under this mask equal one of the next three if it is an imemo of that kind. */ \
	NUMBER(WALKER, imemo, mask, 1 << 30) \
	NUMBER(WALKER, imemo, svar, 1 << 30) \
	NUMBER(WALKER, imemo, method, 1 << 30) \
	NUMBER(USER, imemo, iseq, 1 << 30) \
	NUMBER(WALKER, iseq, body, RBP_ISEQ_HEADER_BYTES - 7)	/* rb_iseq_t.body */ \
	NUMBER(USER, method, overload_flag, 1 << 30)		/* rb_method_definition_t.iseq_overload */ \
	\
	NUMBER(WALKER, thread, self, RBP_THREAD_BYTES)		/* rb_thread_t.self, its Thread */ \
	NUMBER(USER, thread, wait_before_status, RBP_THREAD_BYTES) /* from sched.waiting_reason up to status */ \
	NUMBER(WALKER, fiber, self, 256)			/* rb_fiber_t.cont.self, its Fiber */ \
	NUMBER(USER, ractor, id, 65536)				/* rb_ractor_t.pub.id */ \
	NUMBER(USER, ractor, name_before_node, 65536)		/* from rb_ractor_t.name up to vmlr_node */ \
	NUMBER(WALKER, vm, scheduler_size, 65536)		/* covers the conditions of ractor.sched */ \
	\
	NUMBER(USER, value, nil, 256)				/* Qnil */ \
	NUMBER(WALKER, string, embedded, 256)			/* the bytes of a short String, in its slot */ \
	NUMBER(WALKER, array, length_mask, 65536)		/* RARRAY_EMBED_LEN_MASK, shifted down */ \
	NUMBER(WALKER, data, pointer, 256)			/* RTypedData.data */ \
	NUMBER(USER, flag, shared, 1 << 30)			/* RUBY_ELTS_SHARED */ \
	NUMBER(WALKER, flag, ivars_embedded, 1 << 30)		/* ROBJECT_EMBED */ \
	NUMBER(WALKER, flag, ivars_apart, 1 << 30)		/* ROBJECT_HEAP, its opposite */ \
	\
	NUMBER(USER, class, super, 256)				/* in the class's slot */ \
	NUMBER(USER, class, methods, 256)			/* m_tbl: see the trait method_tables */ \
	NUMBER(USER, class, embedded_ext, 256)			/* rb_classext_t, in the class's slot */ \
	\
	NUMBER(USER, shape, size, RBP_SHAPE_BYTES + 1)		/* of rb_shape_t */ \
	NUMBER(USER, shape, name, RBP_SHAPE_BYTES - 7)		/* edge_name */ \
	NUMBER(USER, shape, parent, RBP_SHAPE_BYTES - 7)	/* parent_id */ \
	NUMBER(USER, shape, type, RBP_SHAPE_BYTES - 7) \
	NUMBER(USER, shape, next_index, RBP_SHAPE_BYTES - 7)	/* next_iv_index, or next_field_index */ \
	NUMBER(USER, shape, next_index_bits, 33) \
	NUMBER(USER, shape, id_bits, 33)			/* those of a shape id that index the list */ \
	/* An object that is "too complex" has its ivars in a table. Its shape's type says so, or a flag in the id. */ \
	NUMBER(USER, shape, too_complex_type, 256) \
	NUMBER(USER, shape, too_complex_flag, 1U << 31) \
	\
	/* From objspace->profile.count, which rb_gc_count() leads to. GC.total_time is the two times' sum. */ \
	NUMBER(USER, gc, info_before_count, 105)		/* latest_gc_info */ \
	NUMBER(USER, gc, minor_before_count, 105)		/* minor_gc_count */ \
	NUMBER(USER, gc, time_after_count, 33)			/* total_time_ns, or marking_time_ns; or 0 */ \
	NUMBER(USER, gc, sweep_time_after_count, 33)		/* sweeping_time_ns; or 0 */ \
	\
	NUMBER(USER, page, body_size, RBP_MAX_BODY_BYTES + 1)	/* HEAP_PAGE_ALIGN; the rest are in heap_page */ \
	NUMBER(USER, page, total_slots, RBP_PAGE_HEADER_BYTES) \
	NUMBER(USER, page, free_slots, RBP_PAGE_HEADER_BYTES) \
	NUMBER(USER, page, flags, RBP_PAGE_HEADER_BYTES) \
	NUMBER(USER, page, start, RBP_PAGE_HEADER_BYTES) \
	NUMBER(USER, page, freelist, RBP_PAGE_HEADER_BYTES) \
	NUMBER(USER, page, bitmaps, RBP_PAGE_HEADER_BYTES)	/* unprotected, marked, uncollectible */ \
	\
	NUMBER(USER, alloc, counter, 65536)			/* objspace->total_allocated_objects */ \
	NUMBER(USER, alloc, counter_batch, 65536)		/* a Ractor adds to a counter after so many objects */ \
	NUMBER(USER, alloc, freelist_after_counter, 65536)	/* from that counter up to eden_heap.freelist */ \
	NUMBER(USER, alloc, cache_size, 128)			/* of a Ractor's free list for one size of slot */

/* BOOL(reader, name), or ONE_OF(reader, name, choices...). The oldest choice comes first. */
#define RBP_LAYOUT_TRAITS(BOOL, ONE_OF) \
	/* Frames. */ \
	BOOL(USER, has_jit_return)		/* a control frame tells whether it runs compiled code */ \
	BOOL(USER, first_line_is_fixnum)	/* else an iseq has it as an int */ \
	ONE_OF(WALKER, frame_push,		/* when vm_push_frame() makes a frame the leaf: see half_built.h */ \
	       RBP_PUSH_THEN_FILL, \
	       RBP_FILL_THEN_PUSH,		/* but the compiler may reorder them */ \
	       RBP_FILL_FENCE_PUSH) \
	\
	/* Threads. */ \
	BOOL(WALKER, has_ractors)		/* each with its own GVL and threads; the VM lock is between them */ \
	BOOL(USER, has_native_threads)		/* the pthread id is in a struct of its own, rb_native_thread */ \
	BOOL(WALKER, has_mn_threads)		/* those whose has_dedicated_nt, the bit after the status, is 0 */ \
	BOOL(USER, has_timer_thread)		/* one that lasts, and is started with the VM as its argument */ \
	BOOL(USER, name_follows_jump_buffer)	/* in rb_thread_t, so that its offset depends on the build */ \
	ONE_OF(WALKER, current_thread,		/* how a kernel thread knows which Ruby thread it runs */ \
	       RBP_THREAD_IN_PTHREAD_KEY, \
	       RBP_EC_IN_TLS) \
	BOOL(WALKER, reuses_kernel_threads)	/* an idle one still names its last Ruby thread */ \
	ONE_OF(WALKER, fiber_locals,		/* ec->local_storage */ \
	       RBP_LOCALS_IN_ST_TABLE, \
	       RBP_LOCALS_IN_ID_TABLE) \
	\
	/* Waits. */ \
	BOOL(WALKER, gvl_node_is_shared)	/* a thread's node in the GVL's queue also lists it for interrupts */ \
	BOOL(USER, queues_without_waking)	/* a thread that wakes another only puts it in the GVL's queue */ \
	ONE_OF(WALKER, gvl_mutex,		/* the pthread mutex that guards the GVL's fields */ \
	       RBP_GVL_MUTEX_AFTER_OWNER, \
	       RBP_GVL_MUTEX_BEFORE_OWNER) \
	ONE_OF(WALKER, barrier,			/* where Ractors wait while one of them collects */ \
	       RBP_NO_BARRIER, \
	       RBP_BARRIER_BESIDE_VM_LOCK,	/* and in each rb_ractor_t */ \
	       RBP_BARRIER_IN_SCHEDULER) \
	ONE_OF(WALKER, autoload_wait,		/* how a thread waits for another's autoload */ \
	       RBP_AUTOLOAD_SLEEPS, \
	       RBP_AUTOLOAD_LOCKS_MUTEX) \
	\
	/* Objects. */ \
	BOOL(WALKER, has_slot_sizes)		/* there are larger slots than the smallest, with more embedded */ \
	BOOL(WALKER, string_length_in_flags)	/* for a String that is embedded */ \
	ONE_OF(WALKER, hashes,			/* a small Hash is an array; a large one is an st_table */ \
	       RBP_HASH_POINTS_TO_ENTRIES,	/* the array has hashes, keys and values */ \
	       RBP_HASH_POINTS_TO_PAIRS, \
	       RBP_HASH_EMBEDS_TABLE)		/* the pairs, or the st_table, are in the slot */ \
	ONE_OF(USER, data_embedding,		/* what says that a T_DATA has its struct in its slot */ \
	       RBP_DATA_NEVER_EMBEDDED, \
	       RBP_DATA_EMBEDDED_BY_TYPED_FLAG, \
	       RBP_DATA_EMBEDDED_BY_TYPE_BIT) \
	\
	/* Instance variables. */ \
	ONE_OF(WALKER, ivars,			/* what gives the index of each */ \
	       RBP_IVARS_BY_CLASS, \
	       RBP_IVARS_BY_SHAPE) \
	BOOL(USER, ivar_index_is_boxed)		/* a class's table of indexes points to structs that begin with one */ \
	BOOL(WALKER, may_have_ivar_id_tables)	/* a too complex object has an rb_id_table, or else an st_table */ \
	ONE_OF(WALKER, data_ivars,		/* those of a T_DATA, such as a Fiber */ \
	       RBP_DATA_IVARS_IN_GLOBAL_TABLE, \
	       RBP_DATA_IVARS_IN_FIELDS_OBJECT) \
	ONE_OF(USER, shape_list,		/* what points to the array of shapes */ \
	       RBP_NO_SHAPES, \
	       RBP_SHAPES_IN_VM, \
	       RBP_SHAPE_TREE_BY_POINTER,	/* a global variable points to a struct that does */ \
	       RBP_SHAPE_TREE_IN_VARIABLE) \
	\
	/* Classes. */ \
	ONE_OF(USER, class_exts,		/* where a class has its rb_classext_t */ \
	       RBP_CLASS_EXT_APART, \
	       RBP_CLASS_EXT_EMBEDDED) \
	ONE_OF(USER, class_names,		/* also what a singleton class is attached to */ \
	       RBP_CLASS_NAME_IN_IVAR, \
	       RBP_CLASS_NAME_IN_FIELD) \
	ONE_OF(USER, method_tables,		/* what the number class.methods counts from */ \
	       RBP_METHODS_IN_SLOT, \
	       RBP_METHODS_IN_EXT) \
	BOOL(WALKER, instance_exec_makes_singleton) /* it gives its receiver a singleton class at once */ \
	\
	/* The collector. */ \
	BOOL(USER, may_have_modular_gc)		/* a build may call it through a table, and load another */ \
	BOOL(USER, page_has_slot_size)		/* as the first field of a heap_page */ \
	ONE_OF(USER, page_list,			/* objspace->heap_pages.sorted */ \
	       RBP_PAGES_IN_ARRAY,		/* whose length is the next field */ \
	       RBP_PAGES_IN_DARRAY)		/* which begins with its length and its capacity */ \
	ONE_OF(USER, compaction, \
	       RBP_NO_COMPACTION, \
	       RBP_COMPACTION_UNFOLLOWED,	/* rbperf sees that objects have moved, but not where to */ \
	       RBP_COMPACTION_FOLLOWED)		/* it is counted while the old slots still say where to */ \
	ONE_OF(USER, alloc_counters,		/* of the objects allocated so far */ \
	       RBP_ONE_COUNTER, \
	       RBP_COUNTER_FOR_EACH_SIZE) \
	ONE_OF(USER, free_lists,		/* those that new objects are taken from */ \
	       RBP_FREE_LIST_IN_OBJSPACE, \
	       RBP_FREE_LISTS_IN_RACTOR, \
	       RBP_FREE_LISTS_BY_POINTER)	/* a Ractor points to a struct that has them second */

/* clang-format on */

#define RBP_NO_ENUM(reader, name)
#define RBP_TRAIT_ENUM(reader, name, ...) enum rbp_trait_##name{ __VA_ARGS__ };
RBP_LAYOUT_TRAITS(RBP_NO_ENUM, RBP_TRAIT_ENUM)
