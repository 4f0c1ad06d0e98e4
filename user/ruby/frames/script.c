#include "ruby/frames/script.h"

#include <string.h>

#include "ruby/frames/iseq.h"
#include "ruby/vm/threads.h"

char *rbp_script_read(const struct rbp_ruby *ruby)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t ec = rbp_ruby_word(ruby, rbp_threads_main(ruby) + layout->thread_ec);
	/* Control frames grow down from the end of the stack, and the first is a placeholder. */
	uint64_t end = rbp_ruby_word(ruby, ec + RBP_EC_STACK) + 8 * rbp_ruby_word(ruby, ec + RBP_EC_STACK_WORDS);
	uint64_t frame = end - 2ULL * layout->cfp_size;
	RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
	struct rbp_cfp cfp;

	if (frame < rbp_ruby_word(ruby, ec + layout->ec_cfp) || !rbp_ruby_read(ruby, frame, &cfp, sizeof(cfp)) ||
	    !cfp.pc || !rbp_iseq_read(ruby, cfp.iseq, NULL, &code) || strcmp(code.name, RBP_SCRIPT_FRAME) != 0)
		return NULL;
	return RBP_TAKE(code.file);
}
