#include "ruby/threads.h"

#include "ruby/iseq.h"
#include "ruby/objects.h"
#include "ruby/reader.h"

#define MAX_LISTED 100000
#define MAX_ORIGIN_BYTES 511

/* rb_proc_t begins with an rb_block (vm_core.h), whose type is 0 for Ruby code. */
struct block {
	uint64_t self, ep, code;
	uint32_t type;
};

void rbp_threads_list(const struct rbp_ruby *ruby, rbp_addresses *threads)
{
	const struct rbp_layout *layout = &ruby->vm.layout;
	uint64_t ractors = ruby->vm.address + layout->vm_ractors, node = ractors;
	size_t steps = 0;

	while (ruby->ractor_node && (node = rbp_ruby_word(ruby, node)) && node != ractors && steps++ < MAX_LISTED) {
		uint64_t head = node - ruby->ractor_node + layout->ractor_threads, thread = head;

		/* A thread begins with its list node. */
		while ((thread = rbp_ruby_word(ruby, thread)) && thread != head && steps++ < MAX_LISTED &&
		       rbp_ruby_word(ruby, thread + layout->thread_vm) == ruby->vm.address)
			RBP_VEC_PUSH(threads, thread);
	}
}

bool rbp_threads_may_be_mn(const struct rbp_ruby *ruby)
{
	const struct rbp_layout *layout = &ruby->vm.layout;
	uint64_t ends[2];

	if (!layout->gvl_mn_enabled || !rbp_ruby_read(ruby, ruby->vm.address + layout->vm_ractors, ends, sizeof(ends)))
		return false;
	/* Every Ractor but the main one always has them. */
	return ends[0] != ends[1] || (rbp_ruby_word(ruby, ends[0] - ruby->ractor_node + layout->gvl_mn_enabled) & 0xff);
}

char *rbp_thread_name(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_string_read(ruby, view->name);

	if (!name || rbp_ruby_word(ruby, view->thread + ruby->vm.layout.thread_name) == view->name)
		return RBP_TAKE(name);
	struct rbp_gc now = rbp_ruby_gc(ruby);
	return now.flags && rbp_gc_epoch(&now) == rbp_gc_epoch(gc) ? RBP_TAKE(name) : NULL;
}

char *rbp_thread_origin(const struct rbp_ruby *ruby, uint64_t thread)
{
	RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
	struct block block;

	if (rbp_ruby_word(ruby, thread + ruby->vm.layout.thread_vm) != ruby->vm.address)
		return NULL;
	/* A thread made from C has a function in this place. */
	uint64_t proc = rbp_data_struct(ruby, rbp_ruby_word(ruby, thread + ruby->vm.layout.thread_proc));
	if (!rbp_ruby_read(ruby, proc, &block, sizeof(block)) || block.type ||
	    !rbp_iseq_read(ruby, block.code, NULL, &code))
		return rbp_format("(Unnamed thread from native code)");
	/* The logging gem wraps the block of every thread in one of its own. */
	if (rbp_ends_with(code.file, "/lib/logging/diagnostic_context.rb"))
		return rbp_format("(Unnamed thread)");
	return rbp_format("%.*s:%d", MAX_ORIGIN_BYTES - 12, code.file, code.first_line);
}
