/*
 * What the walker needs to run in user space, as bpf/walker_host.h is for the kernel. Include it before any other
 * header.
 */
#pragma once
#define RBP_WALKER_HOST
#include "ruby/objects/ivars.h"

struct rbp_reader {
	const struct rbp_ruby *ruby;
	const __u64 *known;
	uint32_t max_frames;
	struct rbp_walker walker; /* last: its frames follow it */
};

RBP_INLINE const struct rbp_reader *reader_of(const struct rbp_walker *walker)
{
	return (const struct rbp_reader *)((const char *)walker - offsetof(struct rbp_reader, walker));
}

RBP_INLINE struct rbp_walker *walker_at(rbp_walker_ref ref)
{
	return ref;
}

RBP_INLINE bool walker_read(struct rbp_walker *walker, void *to, __u32 size, __u64 from)
{
	return rbp_ruby_read(reader_of(walker)->ruby, from, to, size);
}

RBP_INLINE __u64 walker_known(struct rbp_walker *walker, __u32 word)
{
	return reader_of(walker)->known ? reader_of(walker)->known[word] : 0;
}

RBP_INLINE __u32 walker_max_frames(struct rbp_walker *walker)
{
	return reader_of(walker)->max_frames;
}

RBP_INLINE __u64 walker_ivar_cache(struct rbp_walker *walker, __u32 index)
{
	const struct rbp_ivars *ivars = reader_of(walker)->ruby->ivars;

	return ivars ? ivars->ivar_cache[index] : 0;
}

RBP_INLINE __u32 walker_learn(struct rbp_walker *walker, __u32 ivar, __u32 place)
{
	const struct rbp_ruby *ruby = reader_of(walker)->ruby;

	return ruby->ivars ? rbp_ivars_learn(ruby, walker, ivar, place) : place;
}

RBP_INLINE struct rbp_walker *reader_begin(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					   struct rbp_record header)
{
	reader->ruby = ruby;
	reader->walker.vm = ruby->vm;
	reader->walker.record.header = header;
	return &reader->walker;
}
