/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where CRuby keeps things. What differs between releases is data; what is the same from 2.6 to 4.0 is a constant. */
#pragma once
#include "abi/types.h"

#define RBP_RUBY(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

/* th->... offsets stay below this, so that one read gets them all. */
#define RBP_THREAD_BYTES 1024
#define RBP_EC_BYTES 128
#define RBP_CFP_BYTES 64

/*
 * F(group, name, since, until, limit, dwarf): `group.name` is the key in a layout file. Releases from `since` and
 * before `until` (0: all) have the field; in others it is 0. Its value is below `limit`. `dwarf` lists ways to find
 * it, split by '|': a struct and a path of members, a struct alone for its size, or '=' and an enumerator.
 */
#define RBP_LAYOUT_FIELDS(F) \
	F(ec, cfp, 0, 0, RBP_EC_BYTES, "rb_execution_context_struct.cfp") \
	F(ec, thread, 0, 0, RBP_EC_BYTES, "rb_execution_context_struct.thread_ptr") \
	F(ec, fiber, 0, 0, RBP_EC_BYTES, "rb_execution_context_struct.fiber_ptr") \
	F(ec, locals, 0, 0, RBP_EC_BYTES, "rb_execution_context_struct.local_storage") \
	F(cfp, size, 0, 0, RBP_CFP_BYTES + 1, "rb_control_frame_struct") \
	F(cfp, jit_return, 30100, 0, RBP_CFP_BYTES, "rb_control_frame_struct.jit_return") \
	F(thread, vm, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.vm") \
	F(thread, ec, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.ec") \
	F(thread, ractor, 30000, 0, RBP_THREAD_BYTES, "rb_thread_struct.ractor") \
	F(thread, native, 30200, 0, RBP_THREAD_BYTES, "rb_thread_struct.nt") \
	F(thread, pthread, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.thread_id|rb_native_thread.thread_id") \
	F(thread, status, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.status") \
	F(thread, gvl_node, 0, 0, RBP_THREAD_BYTES, \
	  "rb_thread_struct.native_thread_data.node|rb_thread_struct.sched.node.readyq") \
	F(thread, blocking, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.blocking_region_buffer") \
	F(thread, unblock, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.unblock.func") \
	F(thread, locking_mutex, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.locking_mutex") \
	F(thread, keeping_mutexes, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.keeping_mutexes") \
	F(thread, proc, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.invoke_arg.proc.proc") \
	F(thread, name, 0, 0, RBP_THREAD_BYTES, "rb_thread_struct.name") \
	F(vm, main_thread, 0, 0, 65536, "rb_vm_struct.main_thread|rb_vm_struct.ractor.main_thread") \
	F(vm, ractors, 30000, 0, 65536, "rb_vm_struct.ractor.set") \
	F(vm, shapes, 30200, 30300, 65536, "rb_vm_struct.shape_list") \
	F(ractor, threads, 30000, 0, 65536, "rb_ractor_struct.threads.set") \
	F(gvl, owner, 0, 0, 65536, \
	  "rb_vm_struct.gvl.owner|rb_ractor_struct.threads.gvl.owner|rb_ractor_struct.threads.sched.running") \
	F(gvl, queue, 0, 0, 65536, \
	  "rb_vm_struct.gvl.waitq|rb_ractor_struct.threads.gvl.waitq|rb_ractor_struct.threads.sched.readyq") \
	F(gvl, mn_enabled, 30300, 0, 65536, "rb_ractor_struct.threads.sched.enable_mn_threads") \
	F(iseq, size, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.iseq_size") \
	F(iseq, code, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.iseq_encoded") \
	F(iseq, path, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.location.pathobj") \
	F(iseq, label, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.location.label") \
	F(iseq, first_line, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.location.first_lineno") \
	F(iseq, lines, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.insns_info.body") \
	F(iseq, line_count, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.insns_info.size") \
	F(iseq, line_index, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.insns_info.succ_index_table") \
	F(iseq, line_size, 0, 0, 65, "iseq_insn_info_entry") \
	F(iseq, parent, 0, 0, RBP_ISEQ_BYTES, "rb_iseq_constant_body.parent_iseq") \
	F(iseq, locals, 0, 0, 1024, "rb_iseq_constant_body.local_table_size") \
	F(method, original_id, 0, 0, 128, "rb_method_definition_struct.original_id") \
	F(class, ext, 0, 30200, 256, "RClass.ptr") \
	F(class, ivars, 0, 30300, 256, "rb_classext_struct.iv_tbl|rb_classext_struct.iv_ptr") \
	F(id, last_operator, 0, 0, 1024, "=tLAST_OP_ID") \
	F(flag, old, 0, 0, 1 << 30, "=RUBY_FL_PROMOTED") \
	F(flag, singleton, 0, 0, 1 << 30, "=RUBY_FL_SINGLETON")

#define RBP_ISEQ_BYTES 256

struct rbp_layout {
	__u32 ruby; /* RBP_RUBY() */
#define RBP_LAYOUT_MEMBER(group, name, since, until, limit, dwarf) __u32 group##_##name;
	RBP_LAYOUT_FIELDS(RBP_LAYOUT_MEMBER)
#undef RBP_LAYOUT_MEMBER
};

/* The start of rb_control_frame_t (vm_core.h). */
struct rbp_cfp {
	__u64 pc, sp, iseq, self, ep;
};

/* The three words that end at an environment pointer: ep[-2], ep[-1] and ep[0] (vm_core.h). */
struct rbp_env {
	__u64 method, previous, flags;
};

/* rb_callable_method_entry_t (method.h). An svar keeps its method entry where this has defined_class. */
struct rbp_method_entry {
	__u64 flags, defined_class, definition, called_id, owner;
};

/* The start of rb_iseq_t. */
struct rbp_iseq {
	__u64 flags, wrapper, body;
};

enum {
	RBP_ENV_LOCAL = 0x2,
	RBP_MAGIC_MASK = 0x7fff0001,
	RBP_MAGIC_METHOD = 0x11110001,
	RBP_MAGIC_BLOCK = 0x22220001,
	RBP_MAGIC_CLASS = 0x33330001,
	RBP_MAGIC_TOP = 0x44440001,
	RBP_MAGIC_CFUNC = 0x55550001,
	RBP_MAGIC_IFUNC = 0x66660001,
	RBP_MAGIC_EVAL = 0x77770001,
	RBP_MAGIC_RESCUE = 0x78880001,
	RBP_MAGIC_DUMMY = 0x79990001,
};

/* The type in an object's flags; an imemo has its kind in bits 12 to 15. */
enum {
	RBP_T_MASK = 0x1f,
	RBP_T_OBJECT = 0x01,
	RBP_T_CLASS = 0x02,
	RBP_T_MODULE = 0x03,
	RBP_T_STRING = 0x05,
	RBP_T_ARRAY = 0x07,
	RBP_T_HASH = 0x08,
	RBP_T_BIGNUM = 0x0a,
	RBP_T_DATA = 0x0c,
	RBP_T_SYMBOL = 0x14,
	RBP_T_IMEMO = 0x1a,
	RBP_T_ICLASS = 0x1c,
	RBP_IMEMO_MASK = 0xf01f,
	RBP_IMEMO_SVAR = 0x201a,
	RBP_IMEMO_METHOD = 0x601a,
	RBP_IMEMO_ISEQ = 0x701a,
};

/* rb_thread_status. */
enum {
	RBP_STATUS_RUNNABLE,
	RBP_STATUS_STOPPED,
	RBP_STATUS_STOPPED_FOREVER,
	RBP_STATUS_KILLED,
};

/* rb_thread_t begins with a list node and its Thread. */
#define RBP_THREAD_SELF 16

/* Where a T_DATA object points to its struct. */
#define RBP_DATA_POINTER 32

/* Rules out nil, false and every other special constant. */
RBP_INLINE bool rbp_is_pointer(__u64 value)
{
	return value >= 4096 && !(value & 7);
}
