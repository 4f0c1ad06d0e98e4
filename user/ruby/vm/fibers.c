/* include/walker/view.h says what a Mutex has of its owner. */
#include "ruby/vm/fibers.h"

#include "cruby/structs.h"

bool rbp_mutex_is_awaited(const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread)
{
	uint64_t second = rbp_ruby_word(ruby, mutex + 8);
	bool has_thread = second == thread || second == rbp_ruby_word(ruby, thread + RBP_THREAD_SELF);
	uint64_t queue = mutex + (has_thread ? 24 : 16), first = rbp_ruby_word(ruby, queue);

	return first && first != queue;
}

uint64_t rbp_fiber_current(const struct rbp_ruby *ruby, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->vm.layout;
	uint64_t fiber = rbp_ruby_word(ruby, rbp_ruby_word(ruby, thread + layout->thread_ec) + layout->ec_fiber);

	return rbp_ruby_word(ruby, fiber + rbp_fiber_self_at(layout));
}

uint64_t rbp_fiber_ec_offset(const struct rbp_ruby *ruby, uint64_t thread)
{
	uint64_t ec = rbp_ruby_word(ruby, thread + ruby->vm.layout.thread_ec);

	return ec - rbp_ruby_word(ruby, ec + ruby->vm.layout.ec_fiber);
}

uint64_t rbp_mutex_owner(const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread)
{
	uint64_t fiber = rbp_ruby_word(ruby, mutex), ec = fiber + rbp_fiber_ec_offset(ruby, thread);

	return fiber && rbp_ruby_word(ruby, ec + ruby->vm.layout.ec_fiber) == fiber ? ec : 0;
}

bool rbp_fiber_is_suspended_owner(const struct rbp_ruby *ruby, uint64_t ec, uint64_t mutex, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->vm.layout;

	if (!ec || rbp_ruby_word(ruby, ec + layout->ec_thread) != thread)
		return false;
	uint64_t owner = rbp_ruby_word(ruby, mutex);

	return owner && rbp_ruby_word(ruby, thread + layout->thread_ec) != ec &&
	       (owner == rbp_ruby_word(ruby, ec + layout->ec_fiber) ||
		owner == rbp_ruby_word(ruby, ec + layout->ec_thread + 8));
}
