/* The walker, the resolver and the readers of objects, on a process whose stack and heap are the input. */
#include "features/context/endpoints.h"
#include "features/context/tracers.h"
#include "features/memory/vm/sizes.h"
#include "fuzz.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/reader.h"
#include "ruby/frames/resolver.h"
#include "ruby/heap/object_names.h"
#include "ruby/layout/file.h"
#include "ruby/layout/releases.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/ivars.h"
#include "ruby/objects/methods.h"
#include "ruby/objects/symbols.h"

#define BASE 0x100000
#define ARENA_WORDS 512
#define FRAMES 6
#define AT(member) (BASE + offsetof(struct memory, member))

/* The least that makes the walker look at the arena. */
struct memory {
	uint64_t arena[ARENA_WORDS];
	uint64_t ec[RBP_EC_BYTES / 8], thread[RBP_THREAD_BYTES / 8], current;
	uint64_t gc_flags, gc_block[RBP_GC_BYTES / 8];
};

/* Chance seldom makes a pointer, so a word is four bytes: a plain number, a pointer into the arena, or a huge number.
 */
static uint64_t word_of(uint32_t code)
{
	switch (code >> 30) {
	case 2:
		return AT(arena) + 8ULL * (code % ARENA_WORDS);
	case 3:
		return (uint64_t)(int32_t)(code << 2) << (code >> 24 & 32);
	default:
		return code;
	}
}

static void boot(struct rbp_ruby *ruby, struct memory *memory, uint32_t version)
{
	const struct rbp_layout *layout = &ruby->layout;

	ruby->vm = (struct rbp_vm){ .address = BASE,
				    .gc_flags = AT(gc_flags),
				    .gc_block = AT(gc_block),
				    .gc_info = 4,
				    .gc_minor = 48,
				    .flags = RBP_VM_STATES,
				    .thread_bytes = RBP_THREAD_BYTES };
	rbp_layout_builtin(version, &ruby->layout);
	ruby->vm.layout = rbp_layout_for_walker(layout);
	memcpy(memory->ec, memory->arena, sizeof(memory->ec));
	memcpy(memory->thread, memory->arena + 32, sizeof(memory->thread));
	memory->current = layout->current_thread == RBP_EC_IN_TLS ? AT(ec) : AT(thread);
	memory->ec[0] = AT(arena);
	memory->ec[1] = ARENA_WORDS / 4;
	memory->ec[layout->ec_cfp / 8] = AT(arena[ARENA_WORDS / 4]) - (uint64_t)FRAMES * layout->cfp_size;
	memory->ec[layout->ec_thread / 8] = AT(thread);
	memory->thread[layout->thread_vm / 8] = BASE;
	memory->thread[layout->thread_ec / 8] = AT(ec);
	ruby->process = (struct rbp_process){ 1, -1, file_of(memory, sizeof(*memory), BASE) };
	ruby->binary->version = version;
	ruby->symbol_table = AT(arena[8]);
	ruby->binary->object_class = AT(arena[9]);
	ruby->shapes = AT(arena[64]);
	rbp_classes_learn(ruby);
}

static void walk(struct rbp_ruby *ruby)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
	RBP_CLEANUP(rbp_resolver_free) struct rbp_resolver resolver = { .profile = profile };
	RBP_CLEANUP(rbp_table_clear) struct rbp_table names = rbp_resolver_cache();
	RBP_CLEANUP(rbp_endpoint_cache_clear) struct rbp_table classes = rbp_endpoint_cache();
	RBP_CLEANUP(rbp_reader_free) struct rbp_reader *reader = rbp_reader_new(FRAMES - 2, NULL);
	RBP_CLEANUP(rbp_free) char *endpoint = NULL;
	const struct rbp_walk_record *record =
		rbp_reader_walk_thread(reader, ruby, (struct rbp_record){ 0 }, AT(thread), 0);
	bool whole;

	if (!record)
		return;
	REQUIRE(rbp_resolve(&resolver, ruby, &names, record, &whole));
	rbp_endpoint_name(ruby, &classes, record, record->context.entry_points, &endpoint);
	rbp_endpoint_learn_job(ruby, record);
	struct rbp_tracer_search search = rbp_tracer_search_new();

	rbp_tracers_seek(&search, ruby, AT(ec));
	rbp_table_clear(&search.keys);
	rbp_reader_learn(reader, ruby, (struct rbp_record){ 0 }, AT(thread));
}

static void read_object(struct rbp_ruby *ruby, uint64_t object)
{
	RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
	RBP_CLEANUP(rbp_code_free) struct rbp_code cfunc = { 0 };
	struct rbp_method_entry method = { 0 };

	rbp_ruby_read(ruby, object, &method, sizeof(method));
	rbp_iseq_read(ruby, object, NULL, &code);
	rbp_cfunc_read(ruby, &method, &cfunc);
	rbp_object_bytes(ruby, object);
	free(rbp_class_qualify(ruby, object, "method", &(uint64_t){ 0 }));
	rbp_method_name(ruby, &method, &(struct rbp_definition){ RBP_METHOD_C, .original_id = method.flags });
	free(rbp_object_class_name(ruby, method.flags, object));
	free(rbp_symbols_name(ruby, method.flags));
}

static uint32_t version_for(uint8_t choice)
{
	size_t count = 1;

	while (rbp_ruby_releases[count].version)
		count++;
	return rbp_ruby_releases[choice % count].version;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static __u64 ivar_cache[RBP_IVAR_CACHE_WORDS];
	struct rbp_elf elf = { .fd = -1 };
	struct rbp_binary binary = { .elf = &elf };
	struct rbp_ruby ruby = { .binary = &binary };
	struct memory memory = { 0 };
	uint32_t code;

	for (size_t i = 0; size >= sizeof(code) && i < ARENA_WORDS; i++) {
		memcpy(&code, data + i % (size / sizeof(code)) * sizeof(code), sizeof(code));
		memory.arena[i] = word_of(code);
	}
	boot(&ruby, &memory, version_for(size ? data[size - 1] : 0));
	memset(ivar_cache, 0, sizeof(ivar_cache));
	ruby.ivars = rbp_ivars_new(ivar_cache, NULL);
	ruby.vm.context.entry_points[1] = (struct rbp_entry_point){ memory.arena[10], 24, RBP_ENTRY_ACTION, 0 };
	ruby.vm.context.entry_points[4] = (struct rbp_entry_point){ memory.arena[13], 0, 0, UINT64_MAX };
	ruby.vm.context.tracers.datadog_keys[0] = memory.arena[11];
	ruby.vm.context.tracers.otel_key = memory.arena[12];
	ruby.vm.pools = (struct rbp_pools_vm){
		.methods = { memory.arena[10], [RBP_POOL_ASKING_METHODS] = memory.arena[13] },
		.watched = { { memory.arena[14], RBP_HOLDER_IS_OWNER, 0 },
			     { memory.arena[15], RBP_HOLDER_HAS_LOCAL, memory.arena[11] },
			     { memory.arena[16], RBP_HOLDER_IS_IN_METHOD, 0 } },
		.has_methods = true,
	};
	walk(&ruby);
	read_object(&ruby, AT(arena[16]));
	rbp_ivars_free(&ruby.ivars);
	rbp_table_clear(&binary.next_stores);
	rbp_process_close(&ruby.process);
	return 0;
}
