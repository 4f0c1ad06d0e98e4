/* For tests that make up the VM's own objects. These are as CRuby 2.6 to 4.0 have them, whatever a layout says. */
#pragma once
#include "abi/types.h"

/* The start of rb_iseq_t. */
struct rbp_iseq {
	__u64 flags, wrapper, body;
};

enum {
	RBP_IMEMO_MASK = 0xf01f,
	RBP_IMEMO_SVAR = 0x201a,
	RBP_IMEMO_METHOD = 0x601a,
	RBP_IMEMO_ISEQ = 0x701a,
};
