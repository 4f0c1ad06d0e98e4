/*
 * From a copy of a thread's registers and stack to the native frames below its Ruby leaf. Most code has no frame
 * pointers, so each step follows its file's unwind rules (cfi.h). The steps end where the VM called into native code
 * (vm_edge.h), since the Ruby stack already tells the rest.
 */
#pragma once
#include "features/native/abi/records.h"
#include "features/native/space.h"
#include "ruby/vm/ruby.h"

#define RBP_MAX_NATIVE_FRAMES 128

/* A function, not a place in one: places would multiply a profile's samples. */
struct rbp_native_frame {
	const struct rbp_region *region; /* NULL for JIT code */
	uint64_t address; /* link-time; without a module, an offset in the file */
	const struct rbp_symbol *symbol; /* or NULL */
};

enum rbp_unwind_end {
	RBP_UNWIND_WHOLE,
	RBP_UNWIND_CUT, /* the outer frames are beyond the copy, or too many */
	RBP_UNWIND_FAILED, /* the last frame's caller is not known */
};

/* Good until the space is next read. */
struct rbp_unwound {
	struct rbp_native_frame frames[RBP_MAX_NATIVE_FRAMES]; /* innermost first */
	size_t count;
	enum rbp_unwind_end end;
};

/* `walk` is of the same moment as `record`. Without Ruby frames in it, the whole stack is unwound. */
void rbp_unwind(struct rbp_space *space, const struct rbp_ruby *ruby, const struct rbp_walk_record *walk,
		const struct rbp_native_record *record, uint64_t now, struct rbp_unwound *out);
