#include "ruby/frames/walker_host.h"

#include "proc/tasks.h"
#include "ruby/frames/reader.h"
#include "walker/blocked.h"
#include "walker/view.h"
#include "walker/walk.h"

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
	struct rbp_walker *walker = reader_begin(reader, ruby, header);
	uint64_t spare = rbp_view_spare_pointer(&ruby->vm, header.target, header.tid);

	if (!rbp_view_current(walker, thread_pointer) && spare)
		rbp_view_current(walker, spare);
	return finish(walker);
}

struct rbp_walk_record *rbp_reader_walk_thread(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					       struct rbp_record header, uint64_t thread, uint32_t view_flags)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, header);

	if (!rbp_view_thread(walker, thread, 0) || (walker->record.view.flags & view_flags) != view_flags)
		return NULL;
	return finish(walker);
}

struct rbp_walk_record *rbp_reader_walk_fiber(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					      struct rbp_record header, uint64_t ec)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, header);
	__u64 thread;

	return view_read_ec(walker, ec, &thread) && rbp_view_thread(walker, thread, ec) ? finish(walker) : NULL;
}

void rbp_reader_learn(struct rbp_reader *reader, const struct rbp_ruby *ruby, struct rbp_record header, uint64_t thread)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, header);

	if (!rbp_view_thread(walker, thread, 0))
		return;
	rbp_view_gc(walker);
	rbp_walk_set_salts(walker);
	WALK_EACH_FEATURE(learn, walker, walker);
}

uint64_t rbp_ruby_st_lookup(const struct rbp_ruby *ruby, uint64_t table, uint64_t key)
{
	struct rbp_reader reader; /* not zeroed: it is large, and little of it is used */

	return rbp_st_lookup(reader_begin(&reader, ruby, (struct rbp_record){ 0 }), table, key);
}

void rbp_ruby_classify_call(const struct rbp_ruby *ruby, int tid, struct rbp_view *view)
{
	struct rbp_reader reader; /* likewise */
	struct rbp_system_call call;

	if (!rbp_view_needs_call(view) || !rbp_task_system_call(&ruby->process, tid, &call))
		return;
	reader_begin(&reader, ruby, (struct rbp_record){ 0 })->record.view = *view;
	rbp_blocked_in_call(&reader.walker, &call);
	*view = reader.walker.record.view;
}

struct rbp_gc rbp_ruby_gc(const struct rbp_ruby *ruby)
{
	struct rbp_reader reader; /* likewise */

	rbp_view_gc(reader_begin(&reader, ruby, (struct rbp_record){ 0 }));
	return reader.walker.record.gc;
}
