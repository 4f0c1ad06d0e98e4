/* Plays user space's part in a recording on the simulated kernel, as simply as can be. */
#pragma once
#include <stdlib.h>

#include "unit/support.h"
#include "vm.h"

#define US 1000ULL
#define MS 1000000ULL
#define TICK_NS (10 * MS)
#define LONG_OFFCPU_NS (20 * MS)

/* Resets the kernel, and sets up the programs as `rbperf record` does. Every interval is walked. */
void start_recording(void);
/* Follows the task's process and its descendants. */
void follow(const struct kernel_task *task);
/* Gives the programs the VM's settings, as they are now, for the followed task's process. */
void recognise(const struct kernel_task *task, const struct vm *vm);
/* A followed and recognised process, with one thread that is on a CPU, holds the GVL and is in method 0. */
struct kernel_task *start_ruby(uint32_t ruby);
/* Another thread of that VM, which is likewise. */
struct kernel_task *start_thread(struct kernel_task *parent);

/* These take a task that is a Ruby thread. */
struct vm_thread *ruby_of(const struct kernel_task *task);
/* It leaves its CPU to wait as vm_set_state() says, or else is preempted (RBP_RUNNABLE) or stopped (RBP_STOPPED). */
void block(struct kernel_task *task, enum rbp_state state);
/* It gets a CPU, and then the GVL. */
void resume(struct kernel_task *task);

/* The task's entry in the map `threads`, or NULL; and its target, which fails the test if it has no entry. */
struct rbp_thread *thread_of(const struct kernel_task *task);
uint64_t target_of(const struct kernel_task *task);
/* Summed over CPUs. */
struct rbp_counters counters(void);
/* Returns what kernel_list_tasks() does. */
const void *list_tasks(enum rbp_listing purpose, size_t *size);

/* Consumes the next record, and fails the test unless it is of this kind. The first gives its data. */
const void *next_record(uint32_t kind);
const struct kernel_record *next_in_ring(uint32_t kind);
void expect_no_record(void);
/* Consumes all records, and returns how many were of this kind. */
size_t count_records(uint32_t kind);
void skip_records(void);
