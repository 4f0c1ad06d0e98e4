#include "ruby/vm/threads.h"

#include "cruby/mutex.h"

#define MAX_LISTED 100000

bool rbp_is_thread(const struct rbp_ruby *ruby, uint64_t address)
{
	return rbp_ruby_word(ruby, address + ruby->layout.thread_vm) == ruby->vm.address;
}

bool rbp_thread_is_killed(const struct rbp_ruby *ruby, uint64_t thread)
{
	return (rbp_ruby_word(ruby, thread + ruby->layout.thread_status) & RBP_STATUS_MASK) == RBP_STATUS_KILLED;
}

/* A thread begins with its list node. */
static void list_ring(const struct rbp_ruby *ruby, uint64_t head, size_t *steps, rbp_addresses *threads)
{
	for (uint64_t thread = rbp_ruby_word(ruby, head);
	     thread && thread != head && (*steps)++ < MAX_LISTED && rbp_is_thread(ruby, thread);
	     thread = rbp_ruby_word(ruby, thread))
		RBP_VEC_PUSH(threads, thread);
}

void rbp_threads_list(const struct rbp_ruby *ruby, rbp_addresses *threads)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t ractors = ruby->vm.address + layout->vm_ractors, node = ractors;
	size_t steps = 0;

	/* Without Ractors the VM has the one list. The main thread is its first, so the head comes just before it. */
	if (!layout->has_ractors)
		list_ring(ruby, rbp_ruby_word(ruby, rbp_threads_main(ruby) + 8), &steps, threads);
	while (ruby->ractor_node && (node = rbp_ruby_word(ruby, node)) && node != ractors && steps++ < MAX_LISTED)
		list_ring(ruby, node - ruby->ractor_node + layout->ractor_threads, &steps, threads);
}

uint64_t rbp_threads_main(const struct rbp_ruby *ruby)
{
	return rbp_ruby_word(ruby, ruby->vm.address + ruby->layout.vm_main_thread);
}

bool rbp_threads_have_ractors(const struct rbp_ruby *ruby)
{
	uint64_t ends[2];

	return ruby->ractor_node &&
	       rbp_ruby_read(ruby, ruby->vm.address + ruby->layout.vm_ractors, ends, sizeof(ends)) &&
	       ends[0] != ends[1];
}

bool rbp_threads_may_be_mn(const struct rbp_ruby *ruby)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t ends[2];

	if (!layout->has_mn_threads || !rbp_ruby_read(ruby, ruby->vm.address + layout->vm_ractors, ends, sizeof(ends)))
		return false;
	/* Every Ractor but the main one always has them. */
	return ends[0] != ends[1] || (rbp_ruby_word(ruby, ends[0] - ruby->ractor_node + layout->gvl_mn_enabled) & 0xff);
}

uint64_t rbp_thread_pthread(const struct rbp_ruby *ruby, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t native = layout->thread_native ? rbp_ruby_word(ruby, thread + layout->thread_native) : thread;

	return native ? rbp_ruby_word(ruby, native + layout->thread_pthread) : 0;
}

static int pthread_word(const struct rbp_ruby *ruby, uint64_t thread, uint32_t offset)
{
	uint64_t pthread = rbp_thread_pthread(ruby, thread);

	return pthread ? (int)rbp_ruby_word(ruby, pthread + offset) : 0;
}

int rbp_thread_inner_tid(const struct rbp_ruby *ruby, uint64_t thread, int inner_pid)
{
	/* Where struct pthread has it: in glibc, in musl from 1.2.2, and in musl before. */
	static const uint32_t offsets[] = { RBP_ARM64 ? 208 : 720, 48, 56 };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		if (pthread_word(ruby, rbp_threads_main(ruby), offsets[i]) == inner_pid)
			return pthread_word(ruby, thread, offsets[i]);
	/* Ruby's main thread is not the process's first. */
	return pthread_word(ruby, thread, offsets[0]);
}

void rbp_thread_mutexes(const struct rbp_ruby *ruby, uint64_t thread, size_t most, rbp_addresses *mutexes)
{
	uint64_t address = rbp_ruby_word(ruby, thread + ruby->layout.thread_keeping_mutexes);
	uint64_t self = address ? rbp_ruby_word(ruby, thread + ruby->layout.thread_self) : 0;
	struct rbp_mutex mutex;

	while (mutexes->count < most && rbp_ruby_read(ruby, address, &mutex, sizeof(mutex))) {
		RBP_VEC_PUSH(mutexes, address);
		address = rbp_mutex_next(&mutex, thread, self);
	}
}

void rbp_thread_joiners(const struct rbp_ruby *ruby, uint64_t thread, size_t most, rbp_addresses *joiners)
{
	/* join_list is the field before the thread's block. Each of its entries begins with the next, then a thread. */
	uint64_t entry = thread + ruby->layout.thread_proc - 8;

	while (joiners->count < most && (entry = rbp_ruby_word(ruby, entry)))
		RBP_VEC_PUSH(joiners, rbp_ruby_word(ruby, entry + 8));
}

bool rbp_thread_is_parked_with_timeout(const struct rbp_ruby *ruby, uint64_t thread)
{
	/* sched.waiting_reason.flags (thread_pthread.h). Patch releases add fields before it, not after. */
	return rbp_ruby_word(ruby, thread + ruby->layout.thread_status - ruby->layout.thread_wait_before_status) & 1;
}
