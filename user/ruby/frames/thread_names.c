#include "ruby/frames/thread_names.h"

#include "base/redact.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/objects.h"
#include "ruby/vm/threads.h"

#define MAX_ORIGIN_BYTES 511

/*
 * The thread had the object at this offset when the collector was as in `gc`. It has not been freed since if the
 * thread still has it, or if no collection has finished marking.
 */
static bool has_lasted(const struct rbp_ruby *ruby, uint64_t thread, uint32_t offset, uint64_t value,
		       const struct rbp_gc *gc)
{
	if (rbp_ruby_word(ruby, thread + offset) == value && rbp_is_thread(ruby, thread) &&
	    !rbp_thread_is_killed(ruby, thread))
		return true;
	struct rbp_gc now = rbp_ruby_gc(ruby);
	return now.flags && rbp_gc_epoch(&now) == rbp_gc_epoch(gc);
}

static char *read_label(const struct rbp_ruby *ruby, uint64_t string)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_string_read(ruby, string);

	return name ? rbp_redact_label(name) : NULL;
}

char *rbp_thread_name(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc)
{
	RBP_CLEANUP(rbp_free) char *name = read_label(ruby, view->name);

	return name && has_lasted(ruby, view->thread, ruby->layout.thread_name, view->name, gc) ? RBP_TAKE(name) : NULL;
}

char *rbp_thread_origin(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc)
{
	RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
	struct rbp_block block;
	/* A thread made from C has a function in this place. */
	bool has_code = rbp_ruby_read(ruby, rbp_data_struct(ruby, view->block), &block, sizeof(block)) &&
			block.type == RBP_BLOCK_RUBY && rbp_iseq_read(ruby, block.code, NULL, &code);

	if (!has_lasted(ruby, view->thread, ruby->layout.thread_proc, view->block, gc))
		return NULL;
	if (!has_code)
		return rbp_format("(Unnamed thread from native code)");
	/* The logging gem wraps the block of every thread in one of its own. */
	if (rbp_ends_with(code.file, "/lib/logging/diagnostic_context.rb"))
		return rbp_format("(Unnamed thread)");
	return rbp_format("%.*s:%d", MAX_ORIGIN_BYTES - 12, code.file, code.first_line);
}

uint32_t rbp_thread_ractor(const struct rbp_ruby *ruby, uint64_t thread, char **name)
{
	uint64_t ractor = ruby->ractor_node ? rbp_ruby_word(ruby, thread + ruby->layout.thread_ractor) : 0;

	*name = NULL;
	if (!ractor)
		return 1;
	*name = read_label(ruby,
			   rbp_ruby_word(ruby, ractor + ruby->ractor_node - ruby->layout.ractor_name_before_node));
	return (uint32_t)rbp_ruby_word(ruby, ractor + ruby->layout.ractor_id);
}
