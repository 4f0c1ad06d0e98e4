#include "ruby/frames/walker_host.h"

#include "features/requests/reading.h"
#include "features/requests/walker/capture.h"
#include "ruby/objects/objects.h"

RBP_INLINE __u64 *keys_memory(__u64 hash)
{
	(void)hash;
	return NULL;
}

int rbp_request_read(struct rbp_reader *reader, const struct rbp_ruby *ruby, uint64_t target, uint64_t ec,
		     struct rbp_request_name *name)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, (struct rbp_record){ .target = target });
	const struct rbp_request_frame *frame = &walker->requests.frame;

	if (!ruby->vm.requests.marker_count || rbp_frames_search(walker, ec, 0) != RBP_THERE)
		return -1;
	rbp_name_capture(walker, walker, frame->marker, frame->subject);
	*name = walker->requests.record.name;
	return (int)frame->marker;
}

char *rbp_grape_route_read(struct rbp_reader *reader, const struct rbp_ruby *ruby, uint64_t target, uint64_t route)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, (struct rbp_record){ .target = target });

	walker->values.object.value = 0;
	return rbp_string_read(
		ruby, rbp_value_ivar(walker, rbp_value_ivar(walker, route, RBP_IVAR_PATTERN), RBP_IVAR_ORIGIN));
}
