#include "vm.h"

#include <stdlib.h>

#include "ruby/layout/file.h"
#include "unit/support.h"

#define GC_INFO_AT 4
#define GC_MINOR_AT 48
#define DEDICATED_THREAD 4 /* has_dedicated_nt, beside the status */

struct node {
	struct node *next, *previous;
};

static void *field(void *words, uint32_t offset)
{
	return (char *)words + offset;
}

static void *gvl_field(struct vm *vm, uint32_t offset)
{
	return field(vm->settings.layout.thread_ractor ? vm->ractor : vm->words, offset);
}

struct vm *vm_new(uint32_t ruby)
{
	struct vm *vm = kernel_user_memory(sizeof(*vm), 8);
	struct rbp_layout layout;

	vm->settings = (struct rbp_vm){ .address = address_of(vm->words),
					.gc_flags = address_of(&vm->gc_flags),
					.gc_block = address_of(vm->gc_block),
					.gc_info = GC_INFO_AT,
					.gc_minor = GC_MINOR_AT,
					.flags = RBP_VM_STATES,
					.thread_bytes = RBP_THREAD_BYTES };
	EXPECT(rbp_layout_builtin(ruby, &layout), "there is no layout for Ruby %u", ruby);
	vm->settings.layout = rbp_layout_for_walker(&layout);
	vm->version = ruby;

	struct node *queue = gvl_field(vm, vm->settings.layout.gvl_queue);

	*queue = (struct node){ queue, queue };
	for (int i = 0; i < VM_METHODS; i++) {
		vm->iseqs[i] = (struct rbp_iseq){ .flags = RBP_IMEMO_ISEQ, .body = address_of(vm->body) };
		vm->methods[i] = (struct rbp_method_entry){ .flags = RBP_IMEMO_METHOD, .called_id = i + 1 };
	}
	return vm;
}

/* As vm_push_frame() does. */
static void push(struct vm_thread *thread, uint64_t magic, const void *iseq, const void *method)
{
	const struct rbp_walker_layout *layout = &thread->vm->settings.layout;
	uint64_t *leaf = &thread->ec[layout->ec_cfp / 8];
	size_t depth = (address_of(thread->stack + VM_STACK_WORDS) - *leaf) / layout->cfp_size;
	struct rbp_env *env = (struct rbp_env *)thread->stack + depth;

	*leaf -= layout->cfp_size;
	EXPECT(address_of(env + 1) <= *leaf, "the stack is full");
	*env = (struct rbp_env){ address_of(method), 0, magic | RBP_ENV_LOCAL };
	*(struct rbp_cfp *)*leaf =
		(struct rbp_cfp){ .pc = depth, .iseq = address_of(iseq), .ep = address_of(&env->flags) };
}

struct vm_thread *vm_thread_new(struct vm *vm, struct kernel_task *task)
{
	const struct rbp_walker_layout *layout = &vm->settings.layout;
	struct vm_thread *thread = task->context = kernel_user_memory(sizeof(*thread), 8);

	thread->vm = vm;
	thread->current = address_of(layout->thread_ractor ? thread->ec : thread->words);
	task->thread_pointer = address_of(&thread->current);
	thread->ec[0] = address_of(thread->stack);
	thread->ec[1] = VM_STACK_WORDS;
	thread->ec[layout->ec_cfp / 8] = address_of(thread->stack + VM_STACK_WORDS);
	thread->ec[layout->ec_thread / 8] = address_of(thread->words);
	thread->words[layout->thread_vm / 8] = vm->settings.address;
	thread->words[layout->thread_ec / 8] = address_of(thread->ec);
	if (layout->thread_ractor)
		thread->words[layout->thread_ractor / 8] = address_of(vm->ractor);
	if (layout->thread_native)
		thread->words[layout->thread_native / 8] = address_of(thread->native);
	(layout->thread_native ? thread->native : thread->words)[layout->thread_pthread / 8] = task->thread_pointer;
	push(thread, RBP_MAGIC_DUMMY, NULL, NULL);
	vm_set_state(thread, RBP_RUNNING);
	return thread;
}

void vm_call(struct vm_thread *thread, int method)
{
	push(thread, RBP_MAGIC_METHOD, &thread->vm->iseqs[method], &thread->vm->methods[method]);
}

void vm_return(struct vm_thread *thread)
{
	const struct rbp_walker_layout *layout = &thread->vm->settings.layout;

	thread->ec[layout->ec_cfp / 8] += layout->cfp_size;
}

static void set_queued(struct vm_thread *thread, bool queued)
{
	const struct rbp_walker_layout *layout = &thread->vm->settings.layout;
	struct node *node = field(thread->words, layout->thread_gvl_node),
		    *queue = gvl_field(thread->vm, layout->gvl_queue);

	if (node->next) {
		node->next->previous = node->previous;
		node->previous->next = node->next;
	}
	*node = queued ? (struct node){ queue, queue->previous } : (struct node){ node, node };
	node->next->previous = node->previous->next = node;
}

void vm_set_state(struct vm_thread *thread, enum rbp_state state)
{
	const struct rbp_walker_layout *layout = &thread->vm->settings.layout;
	const uint64_t *holder = gvl_field(thread->vm, layout->gvl_owner);
	uint8_t status = state == RBP_SLEEP			  ? RBP_STATUS_STOPPED
			 : state == RBP_WAIT || state == RBP_LOCK ? RBP_STATUS_STOPPED_FOREVER
								  : RBP_STATUS_RUNNABLE;

	*(uint8_t *)field(thread->words, layout->thread_status) = status | DEDICATED_THREAD;
	thread->words[layout->thread_locking_mutex / 8] = state == RBP_LOCK ? address_of(thread->vm->body) : 0;
	thread->words[layout->thread_blocking / 8] = state == RBP_IO;
	set_queued(thread, state == RBP_GVL_WAIT);
	if (state == RBP_RUNNING || *holder == address_of(thread->words))
		vm_give_gvl(thread->vm, state == RBP_RUNNING ? thread : NULL);
}

void vm_give_gvl(struct vm *vm, const struct vm_thread *holder)
{
	*(uint64_t *)gvl_field(vm, vm->settings.layout.gvl_owner) = holder ? address_of(holder->words) : 0;
}

void vm_collect(struct vm *vm, bool major)
{
	*(uint32_t *)field(vm->gc_block, GC_INFO_AT) = major;
	vm->gc_block[GC_MINOR_AT / 8 + major]++;
	vm->gc_block[RBP_GC_COUNT_AT / 8]++;
}
