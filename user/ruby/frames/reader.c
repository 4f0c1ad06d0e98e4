#define RBP_WALKER_HOST
#include "ruby/frames/reader.h"

#include "proc/tasks.h"
#include "ruby/objects/ivars.h"

#include "walker/blocked.h"
#include "walker/view.h"
#include "walker/walk.h"

struct rbp_reader {
	const struct rbp_ruby *ruby;
	const __u64 *known;
	uint32_t max_frames;
	struct rbp_walker walker; /* last: its frames follow it */
};

static const struct rbp_reader *reader_of(const struct rbp_walker *walker)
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

struct rbp_reader *rbp_reader_new(uint32_t max_frames, const __u64 *known)
{
	struct rbp_reader *reader = rbp_alloc(1, offsetof(struct rbp_reader, walker) + RBP_WALKER_BYTES(max_frames));

	reader->max_frames = max_frames;
	reader->known = known;
	return reader;
}

void rbp_reader_free(struct rbp_reader **reader)
{
	rbp_free(reader);
}

static struct rbp_walker *begin(struct rbp_reader *reader, const struct rbp_ruby *ruby, struct rbp_record header)
{
	reader->ruby = ruby;
	reader->walker.vm = ruby->vm;
	reader->walker.record.header = header;
	return &reader->walker;
}

static struct rbp_walk_record *finish(struct rbp_walker *walker)
{
	rbp_blocked_in_autoload(walker);
	rbp_view_locks(walker);
	rbp_view_gc(walker);
	walker->record.walker = RBP_NO_WALKER;
	rbp_walk(walker, false);
	rbp_walk_finish(walker, walker);
	return rbp_walk_result(walker);
}

struct rbp_walk_record *rbp_reader_walk_native(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					       struct rbp_record header, uint64_t thread_pointer)
{
	struct rbp_walker *walker = begin(reader, ruby, header);
	uint64_t spare = rbp_view_spare_pointer(&ruby->vm, header.target, header.tid);

	if (!rbp_view_current(walker, thread_pointer) && spare)
		rbp_view_current(walker, spare);
	return finish(walker);
}

struct rbp_walk_record *rbp_reader_walk_thread(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					       struct rbp_record header, uint64_t thread, uint32_t view_flags)
{
	struct rbp_walker *walker = begin(reader, ruby, header);

	if (!rbp_view_thread(walker, thread, 0) || (walker->record.view.flags & view_flags) != view_flags)
		return NULL;
	return finish(walker);
}

struct rbp_walk_record *rbp_reader_walk_fiber(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					      struct rbp_record header, uint64_t ec)
{
	struct rbp_walker *walker = begin(reader, ruby, header);
	__u64 thread;

	return view_read_ec(walker, ec, &thread) && rbp_view_thread(walker, thread, ec) ? finish(walker) : NULL;
}

void rbp_reader_learn(struct rbp_reader *reader, const struct rbp_ruby *ruby, struct rbp_record header, uint64_t thread)
{
	struct rbp_walker *walker = begin(reader, ruby, header);

	if (!rbp_view_thread(walker, thread, 0))
		return;
	rbp_view_gc(walker);
	rbp_walk_set_salts(walker);
	WALK_EACH_FEATURE(learn, walker, walker);
}

uint64_t rbp_ruby_st_lookup(const struct rbp_ruby *ruby, uint64_t table, uint64_t key)
{
	struct rbp_reader reader; /* not zeroed: it is large, and little of it is used */

	return rbp_st_lookup(begin(&reader, ruby, (struct rbp_record){ 0 }), table, key);
}

void rbp_ruby_classify_call(const struct rbp_ruby *ruby, int tid, struct rbp_view *view)
{
	struct rbp_reader reader; /* likewise */
	struct rbp_system_call call;

	if (!rbp_view_needs_call(view) || !rbp_task_system_call(&ruby->process, tid, &call))
		return;
	begin(&reader, ruby, (struct rbp_record){ 0 })->record.view = *view;
	rbp_blocked_in_call(&reader.walker, &call);
	*view = reader.walker.record.view;
}

struct rbp_gc rbp_ruby_gc(const struct rbp_ruby *ruby)
{
	struct rbp_reader reader; /* likewise */

	rbp_view_gc(begin(&reader, ruby, (struct rbp_record){ 0 }));
	return reader.walker.record.gc;
}
