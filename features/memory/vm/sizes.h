/* How much memory an object has. */
#pragma once
#include "features/memory/abi/allocator.h"
#include "ruby/vm/ruby.h"

/* Its slot, and for a String, Array or Hash the buffer that it owns. 0 if the slot holds no object. */
uint64_t rbp_object_bytes(const struct rbp_ruby *ruby, uint64_t object);
/* The buffers under `limit` that a new object owns. A shared one belongs to a hidden object. */
uint64_t rbp_small_buffer_bytes(const struct rbp_ruby *ruby, const struct rbp_contents_record *contents,
				uint64_t limit);
