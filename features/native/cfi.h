/* One step up a copied machine stack, by the rules that libdw reads from .eh_frame. */
#pragma once
#include <elfutils/libdw.h>

#include "base/util.h"
#include "features/native/abi/records.h"

/* As DWARF numbers them. YJIT and ZJIT keep the thread's ec in RBP_JIT_EC. */
#if RBP_ARM64
enum {
	RBP_JIT_EC = 20,
	RBP_RETURN_ADDRESS = 30,
	RBP_SP = 31,
	RBP_IP = 32,
	RBP_REGISTERS
};
#define RBP_CALLEE_SAVED (0x7ffULL << 19)
#else
enum {
	RBP_SP = 7,
	RBP_JIT_EC = 12,
	RBP_IP = 16,
	RBP_RETURN_ADDRESS = RBP_IP,
	RBP_REGISTERS
};
#define RBP_CALLEE_SAVED (1ULL << 3 | 1ULL << 6 | 0xfULL << 12)
#endif

struct rbp_cursor {
	uint64_t values[RBP_REGISTERS];
	uint64_t known; /* a bit for each */
	bool interrupted; /* RBP_IP is where it stopped, not a return address */
	const uint8_t *stack; /* borrowed */
	uint64_t stack_address, stack_bytes;
};

enum rbp_step {
	RBP_STEP_DONE,
	RBP_STEP_LAST, /* the frame has no caller */
	RBP_STEP_CUT, /* its caller is beyond the copy */
	RBP_STEP_FAILED,
};

struct rbp_cursor rbp_cursor_start(const struct rbp_native_record *record);
/* Moves the cursor to the caller of the frame that `rules` are for. */
enum rbp_step rbp_cursor_step(struct rbp_cursor *cursor, Dwarf_Frame *rules);
/* Likewise, from code that has left the return address in its register and touched no other that matters. */
void rbp_cursor_leave_stub(struct rbp_cursor *cursor);
/* Are these the rules of the stub that a signal handler returns to? */
bool rbp_rules_are_signal(Dwarf_Frame *rules);
