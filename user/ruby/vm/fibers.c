#include "ruby/vm/fibers.h"

#include "cruby/mutex.h"

bool rbp_mutex_is_awaited(const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread)
{
	uint64_t word = rbp_ruby_word(ruby, mutex + offsetof(struct rbp_mutex, words));
	bool has_thread = rbp_mutex_has_thread(word, thread, rbp_ruby_word(ruby, thread + ruby->layout.thread_self));
	uint64_t queue = mutex + rbp_mutex_queue_offset(has_thread), first = rbp_ruby_word(ruby, queue);

	return first && first != queue;
}

uint64_t rbp_fiber_current(const struct rbp_ruby *ruby, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t fiber = rbp_ruby_word(ruby, rbp_ruby_word(ruby, thread + layout->thread_ec) + layout->ec_fiber);

	return rbp_ruby_word(ruby, fiber + layout->fiber_self);
}

uint64_t rbp_fiber_ec_offset(const struct rbp_ruby *ruby, uint64_t thread)
{
	uint64_t ec = rbp_ruby_word(ruby, thread + ruby->layout.thread_ec);

	return ec - rbp_ruby_word(ruby, ec + ruby->layout.ec_fiber);
}

uint64_t rbp_mutex_owner(const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread)
{
	uint64_t fiber = rbp_ruby_word(ruby, mutex), ec = fiber + rbp_fiber_ec_offset(ruby, thread);

	return fiber && rbp_ruby_word(ruby, ec + ruby->layout.ec_fiber) == fiber ? ec : 0;
}

bool rbp_fiber_is_suspended_owner(const struct rbp_ruby *ruby, uint64_t ec, uint64_t mutex, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->layout;

	if (!ec || rbp_ruby_word(ruby, ec + layout->ec_thread) != thread)
		return false;
	uint64_t owner = rbp_ruby_word(ruby, mutex);

	return owner && rbp_ruby_word(ruby, thread + layout->thread_ec) != ec &&
	       rbp_mutex_owner_is_fiber(owner, rbp_ruby_word(ruby, ec + layout->ec_fiber),
					rbp_ruby_word(ruby, ec + layout->ec_thread + RBP_EC_SERIAL_AFTER_THREAD));
}
