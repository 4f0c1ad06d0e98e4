#include "ruby/frames/walker_host.h"

#include "features/requests/reading.h"
#include "features/requests/walker/capture.h"
#include "features/requests/walker/clients.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "walker/walk.h"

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

static bool names_http(const char *name)
{
	return strcmp(name, "Net::HTTP") == 0 || strcmp(name, "Net::HTTPGenericRequest") == 0;
}

/* It may have been freed since, and its memory be that of another object with an @address. */
static bool is_of_http(const struct rbp_ruby *ruby, uint64_t object)
{
	struct rbp_slot slot;

	return rbp_slot_read(ruby, object, RBP_T_OBJECT, &slot) && rbp_class_descends(ruby, slot.class, names_http);
}

const struct rbp_call_record *rbp_http_call_read(struct rbp_reader *reader, const struct rbp_ruby *ruby,
						 uint64_t target, const struct rbp_call_record *record)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, (struct rbp_record){ .target = target });
	struct rbp_call_record *copy = &walker->requests.call.record;

	memset(copy, 0, offsetof(struct rbp_call_record, text));
	copy->kind = RBP_CLIENT_HTTP;
	walker->record.gc = rbp_ruby_gc(ruby);
	rbp_walk_set_salts(walker);
	if (is_of_http(ruby, record->objects[0]) && is_of_http(ruby, record->objects[1]))
		rbp_clients_capture_http(walker, walker, record->objects[0], record->objects[1]);
	return copy;
}
