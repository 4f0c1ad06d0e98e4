/* Where Ruby counts the blocks that it takes from malloc. No symbol is needed but those that it exports. */
#pragma once
#include "features/memory/abi/buffers.h"
#include "ruby/vm/ruby.h"

/* Link-time addresses of calls at which registers have a block's size, and its size before. */
struct rbp_malloc_calls {
	size_t count;
	uint64_t addresses[RBP_BUFFER_SITES];
	uint8_t size_registers[RBP_BUFFER_SITES], old_size_registers[RBP_BUFFER_SITES];
	struct {
		uint64_t start, bytes;
	} functions[RBP_BUFFER_SITES]; /* that they are in */
};

struct rbp_mallocs {
	struct rbp_malloc_calls new, resized; /* either both have some, or neither */
	uint64_t malloc_slot; /* the word that has the address of malloc(); 0 if the file has its own */
};

struct rbp_mallocs rbp_mallocs_find(const struct rbp_ruby *ruby);
