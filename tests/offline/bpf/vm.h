/* A made-up Ruby VM in the simulated kernel's user memory: just what the programs read. It lasts until the next reset.
 */
#pragma once
#include "offline/kernel/kernel.h"
#include "unit/imemos.h"

#define VM_METHODS 8
#define VM_STACK_WORDS 2048

struct vm {
	struct rbp_vm settings; /* what user space would put in the map `vms` */
	uint32_t version;
	uint64_t gc_flags, gc_block[RBP_GC_BYTES / 8];
	uint64_t words[8192 / 8]; /* rb_vm_t */
	uint64_t ractor[8192 / 8];
	struct rbp_iseq iseqs[VM_METHODS];
	struct rbp_method_entry methods[VM_METHODS];
	uint64_t body[RBP_ISEQ_BYTES / 8];
};

struct vm_thread {
	struct vm *vm;
	uint64_t words[RBP_THREAD_BYTES / 8], native[RBP_THREAD_BYTES / 8], ec[RBP_EC_BYTES / 8];
	uint64_t current; /* the thread pointer points here */
	uint64_t stack[VM_STACK_WORDS];
};

static inline uint64_t address_of(const void *object)
{
	return (uintptr_t)object;
}

/* `ruby` is RBP_RUBY() of a release that rbperf has a layout for. */
struct vm *vm_new(uint32_t ruby);
/* Makes the task a Ruby thread with no frames, which holds the GVL. It is also the task's `context`. */
struct vm_thread *vm_thread_new(struct vm *vm, struct kernel_task *task);

/* Pushes a frame of one of the VM's methods. */
void vm_call(struct vm_thread *thread, int method);
void vm_return(struct vm_thread *thread);
/*
 * Sets what the thread's struct says that it is about to do. RBP_RUNNING takes the GVL. RBP_GVL_WAIT (at the end of the
 * queue), RBP_LOCK, RBP_IO, RBP_SLEEP and RBP_WAIT free it, if the thread has it.
 */
void vm_set_state(struct vm_thread *thread, enum rbp_state state);
/* NULL frees it. */
void vm_give_gvl(struct vm *vm, const struct vm_thread *holder);
/* Counts a collection that has finished. */
void vm_collect(struct vm *vm, bool major);
