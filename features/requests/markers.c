#include "features/requests/markers.h"

#include "ruby/objects/methods.h"
#include "ruby/objects/symbols.h"

/* clang-format off */
static const struct rbp_marked_method known[] = {
	{ .name = "Puma::Response#handle_request", .server = "Puma", .identity = "env", .subject = "env" }, /* 8 */
	{ .name = "Puma::Request#handle_request", .server = "Puma", .identity = "env", .subject = "env" }, /* 5 to 7 */
	{ .name = "Puma::Server::FiberPerRequest#handle_request", .kind = RBP_MARKS_RACK_FIBER, .identity = "client",
	  .subject = "client" },
	{ .name = "Unicorn::HttpServer#process_client", .server = "Unicorn", .kind = RBP_MARKS_RACK_AND_READ,
	  .identity = "client", .subject = "env" },
	{ .name = "Pitchfork::HttpServer#process_client", .server = "Pitchfork", .kind = RBP_MARKS_RACK_AND_READ,
	  .identity = "client", .subject = "env" },
	{ .name = "PhusionPassenger::Rack::ThreadHandlerExtension#process_request", .server = "Passenger",
	  .identity = "env", .subject = "env", .hides_queue = true },
	{ .name = "Sidekiq::Processor#process", .server = "Sidekiq", .kind = RBP_MARKS_SIDEKIQ, .subject = "job_hash" },
	{ .name = "ActiveJob::Execution::ClassMethods#execute", .server = "ActiveJob", .kind = RBP_MARKS_ACTIVE_JOB,
	  .identity = "job_data", .subject = "job_data" },
};
/* clang-format on */

/* Methods are numbered: first those above, and then the user's. */
static size_t first_method(const struct rbp_needs *needs)
{
	return needs->hides_frameworks ? ARRAY_SIZE(known) : 0;
}

static size_t method_count(const struct rbp_needs *needs)
{
	return RBP_MIN(ARRAY_SIZE(known) + needs->endpoint_frame_count, (size_t)RBP_MARKER_TAGS);
}

static struct rbp_marked_method method_at(const struct rbp_needs *needs, size_t method)
{
	if (method < ARRAY_SIZE(known))
		return known[method];
	return (struct rbp_marked_method){ .name = needs->endpoint_frames[method - ARRAY_SIZE(known)],
					   .kind = RBP_MARKS_CALL };
}

struct rbp_marked_method rbp_marked_method(const struct rbp_needs *needs, const struct rbp_marker *marker)
{
	return method_at(needs, marker->method);
}

struct rbp_markers rbp_markers_new(const struct rbp_needs *needs, const struct rbp_markers *parent)
{
	struct rbp_markers markers = parent ? *parent : (struct rbp_markers){ .needs = needs };

	markers.lookup = rbp_lookup_new(parent ? &parent->lookup : NULL);
	return markers;
}

void rbp_markers_clear(struct rbp_markers *markers)
{
	rbp_lookup_clear(&markers->lookup);
}

/* The index of the method's marker; else that of the next free one, or RBP_MARKERS. */
static size_t place_of(const struct rbp_ruby *ruby, size_t method)
{
	size_t place = 0;

	while (place < ruby->vm.requests.marker_count && ruby->vm.requests.markers[place].method != method)
		place++;
	return place;
}

/* What the walker needs to search a Hash. */
static void describe_keys(struct rbp_ruby *ruby)
{
#define KEY_TEXT(name, text) text,
	static const char texts[RBP_OTHER_KEY][8 * RBP_HASH_KEY_WORDS] = { RBP_HASH_KEYS(KEY_TEXT) };

	for (size_t key = 0; key < RBP_OTHER_KEY; key++) {
		__u64 words[RBP_HASH_KEY_WORDS];

		memcpy(words, texts[key], sizeof(words));
		ruby->vm.requests.keys[key] = rbp_key_hash(&ruby->vm, words);
	}
	ruby->vm.requests.symbol_ids = rbp_symbols_ids_at(ruby);
	ruby->vm.requests.nil = ruby->layout.value_nil;
}

/* A wrapper with the method's name lacks its locals, and is passed over. */
static bool make_marker(const struct rbp_ruby *ruby, struct rbp_marked_method method, uint64_t iseq,
			struct rbp_marker *marker)
{
	struct rbp_code code = { 0 };

	if (!rbp_iseq_locate(ruby, iseq, &code))
		return false;
	marker->kind = method.kind;
	marker->body = rbp_ruby_word(ruby, iseq + ruby->layout.iseq_body);
	marker->code = code.start;
	marker->code_bytes = 8 * (code.size + 1);
	if (method.kind == RBP_MARKS_CALL)
		return true;
	marker->identity = rbp_iseq_local(ruby, iseq, method.identity);
	marker->subject = rbp_iseq_local(ruby, iseq, method.subject);
	return marker->identity && marker->subject;
}

static void set_marker(struct rbp_markers *markers, struct rbp_ruby *ruby, size_t method, uint64_t iseq)
{
	struct rbp_requests_vm *vm = &ruby->vm.requests;
	struct rbp_marker marker = { .method = method };
	size_t place = place_of(ruby, method);

	if (place == RBP_MARKERS || !make_marker(ruby, method_at(markers->needs, method), iseq, &marker))
		return;
	markers->iseqs[place] = iseq;
	if (place < vm->marker_count && vm->markers[place].code == marker.code)
		return;
	describe_keys(ruby);
	vm->markers[place] = marker;
	vm->marker_count = RBP_MAX(vm->marker_count, place + 1);
	ruby->vm.generation++;
	rbp_debug("PID %d runs %s", ruby->process.pid, method_at(markers->needs, method).name);
}

void rbp_markers_seek(struct rbp_markers *markers, struct rbp_ruby *ruby)
{
	struct rbp_definition definition;

	for (size_t method = first_method(markers->needs); method < method_count(markers->needs); method++)
		if (place_of(ruby, method) >= ruby->vm.requests.marker_count &&
		    rbp_lookup_method(&markers->lookup, ruby, method_at(markers->needs, method).name, &definition))
			set_marker(markers, ruby, method, rbp_definition_iseq(ruby, &definition));
}

uint8_t rbp_markers_tag(const struct rbp_needs *needs, const struct rbp_code *code)
{
	const char *defined_as = code->defined_as ? code->defined_as : code->name;

	for (size_t method = first_method(needs); method < method_count(needs); method++)
		if (strcmp(method_at(needs, method).name, method < ARRAY_SIZE(known) ? defined_as : code->name) == 0)
			return method < ARRAY_SIZE(known) && !code->is_def ? 0 : method + 1;
	return 0;
}

static bool has_marked_frame(const struct rbp_markers *markers, const struct rbp_tagged_frame *tagged, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t place = 0; place < RBP_MARKERS; place++)
			if (tagged[i].iseq && tagged[i].iseq == markers->iseqs[place])
				return true;
	return false;
}

bool rbp_markers_take(struct rbp_markers *markers, struct rbp_ruby *ruby, const struct rbp_tagged_frame *tagged,
		      size_t count)
{
	bool has_any = has_marked_frame(markers, tagged, count);

	for (size_t i = 0; i < count && !has_any; i++) {
		if (tagged[i].tags[RBP_FEATURE_requests] - 1U >= RBP_MARKER_TAGS || !tagged[i].iseq)
			continue;
		set_marker(markers, ruby, tagged[i].tags[RBP_FEATURE_requests] - 1, tagged[i].iseq);
		has_any = has_marked_frame(markers, tagged, count);
	}
	return has_any;
}

bool rbp_markers_have(const struct rbp_ruby *ruby, enum rbp_marker_kind kind)
{
	for (size_t i = 0; i < ruby->vm.requests.marker_count; i++)
		if (ruby->vm.requests.markers[i].kind == kind)
			return true;
	return false;
}
