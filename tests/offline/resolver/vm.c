#include "vm.h"

#include "cruby/structs.h"
#include "ruby/frames/reader.h"
#include "ruby/layout/file.h"
#include "ruby/objects/methods.h"

#define BASE 0x1000000
#define MEMORY_BYTES (16 << 20)
#define AT(member) (BASE + offsetof(struct roots, member))
#define STACK_WORDS 512
#define SYMBOLS 8192
#define SYMBOLS_PER_ARRAY 512
#define FIRST_SYMBOL 256 /* past the operators */
#define LINE_BYTES 12
#define CLASS_PATH 32
#define NOT_EMBEDDED (1 << 13)
#define DURING_GC 0x20

enum iseq_type {
	ISEQ_TOP,
	ISEQ_METHOD,
	ISEQ_BLOCK,
	ISEQ_RESCUE = 4,
};

/* The start of a process's memory. Objects follow it. */
struct roots {
	uint64_t stack[STACK_WORDS], ec[RBP_EC_BYTES / 8], thread[RBP_THREAD_BYTES / 8];
	uint64_t gc_flags;
	union {
		uint64_t block[RBP_GC_BYTES / 8];
		struct {
			uint64_t unused, info, minor, major;
		};
	} gc;
	uint64_t symbol_table[3], symbol_arrays[SYMBOLS / SYMBOLS_PER_ARRAY], symbols[SYMBOLS][2];
	/* All code shares these: every position starts an entry, and entry N is on line N. */
	uint64_t line_index[MAX_LINES / 32];
	int32_t lines[MAX_LINES][LINE_BYTES / 4];
};

struct vm *vm;
struct rbp_resolver resolver;
uint64_t now_ns;

static struct vm vms[4];
static size_t vm_count;
static struct rbp_elf elf;
static struct rbp_binary binary;
static struct rbp_reader *reader;
static bool is_resolving;
static uint32_t latest_stack;

uint64_t __wrap_rbp_now_ns(void);
bool __wrap_rbp_process_read(const struct rbp_process *process, uint64_t address, void *to, size_t size);
uint64_t __wrap_rbp_process_word(const struct rbp_process *process, uint64_t address);

uint64_t __wrap_rbp_now_ns(void)
{
	return now_ns;
}

bool __wrap_rbp_process_read(const struct rbp_process *process, uint64_t address, void *to, size_t size)
{
	struct vm *owner = &vms[process->pid - 1];

	if (is_resolving && owner->before_read)
		owner->before_read();
	owner->reads += is_resolving;
	if (owner->has_ended || address == owner->unreadable || address - BASE > owner->used ||
	    size > owner->used - (address - BASE))
		return false;
	memcpy(to, owner->memory + (address - BASE), size);
	return true;
}

uint64_t __wrap_rbp_process_word(const struct rbp_process *process, uint64_t address)
{
	uint64_t word;

	return __wrap_rbp_process_read(process, address, &word, sizeof(word)) ? word : 0;
}

static struct roots *roots(void)
{
	return (struct roots *)vm->memory;
}

uint64_t *word_at(uint64_t address)
{
	return (uint64_t *)(vm->memory + (address - BASE));
}

static uint64_t allocate(const void *contents, size_t size)
{
	uint64_t address = BASE + vm->used;

	vm->used += (size + 7) & ~7ULL;
	EXPECT(vm->used <= MEMORY_BYTES, "the process is out of memory");
	if (contents)
		memcpy(word_at(address), contents, size);
	return address;
}

static uint64_t new_object(struct rbp_slot slot)
{
	return allocate(&slot, sizeof(slot));
}

static uint64_t new_string(const char *text)
{
	return new_object((struct rbp_slot){ RBP_T_STRING | NOT_EMBEDDED,
					     .words = { strlen(text), allocate(text, strlen(text)) } });
}

static uint64_t new_array(uint64_t elements, uint64_t count)
{
	return new_object((struct rbp_slot){ RBP_T_ARRAY, .words = { count, 0, elements } });
}

static uint64_t new_id(const char *name)
{
	uint64_t serial = FIRST_SYMBOL + vm->symbols++;

	EXPECT(serial < SYMBOLS, "the process has too many symbols");
	roots()->symbols[serial][0] = new_string(name);
	return serial << RBP_ID_SCOPE_BITS;
}

void name_class(uint64_t class, const char *name)
{
	*word_at(class + CLASS_PATH) = name ? new_string(name) : 0;
}

static uint64_t new_class(const char *name)
{
	uint64_t class = new_object((struct rbp_slot){ .flags = RBP_T_CLASS });

	name_class(class, name);
	return class;
}

static struct rbp_method_entry *entry_of(struct call call)
{
	return (struct rbp_method_entry *)word_at(call.method);
}

static char *body_of(struct call call)
{
	return (char *)word_at(((struct rbp_iseq *)word_at(call.iseq))->body);
}

#define SET_FIELD(call, field, type, value) \
	memcpy(body_of(call) + vm->ruby.layout.iseq_##field, &(type){ value }, sizeof(type))

uint64_t class_of(struct call method)
{
	return entry_of(method)->owner;
}

void reuse(struct call call, const char *name)
{
	const char *separator = strchr(name, '#'), *label = separator ? separator + 1 : name;
	RBP_CLEANUP(rbp_free) char *class = separator ? rbp_format("%.*s", (int)(separator - name), name) : NULL;

	if (call.iseq) {
		*word_at(call.iseq) = RBP_IMEMO_ISEQ;
		SET_FIELD(call, label, uint64_t, new_string(label));
	}
	if (!call.method)
		return;
	struct rbp_method_entry *entry = entry_of(call);

	entry->flags = RBP_IMEMO_METHOD;
	entry->owner = entry->defined_class = new_class(class);
	entry->called_id = *word_at(entry->definition + vm->ruby.layout.method_original_id) = new_id(label);
}

static struct call new_code(uint64_t magic, enum iseq_type type, int line, uint32_t lines)
{
	struct rbp_iseq iseq = { RBP_IMEMO_ISEQ, .body = allocate(NULL, RBP_ISEQ_BYTES) };
	uint64_t start = iseq.body << 24; /* instructions are never read */
	struct call call = { magic, allocate(&iseq, sizeof(iseq)), .pc = start + 8 };

	*word_at(iseq.body) = type;
	SET_FIELD(call, size, uint32_t, lines);
	SET_FIELD(call, code, uint64_t, start);
	SET_FIELD(call, path, uint64_t, new_string("/app/shop.rb"));
	SET_FIELD(call, first_line, int32_t, line);
	SET_FIELD(call, lines, uint64_t, AT(lines) + (uint64_t)line * LINE_BYTES);
	SET_FIELD(call, line_count, uint32_t, lines);
	SET_FIELD(call, line_index, uint64_t, AT(line_index));
	return call;
}

static struct call with_method(struct call call, const char *name, uint64_t code)
{
	const uint64_t definition[5] = { call.iseq ? RBP_METHOD_RUBY : RBP_METHOD_C, code };
	struct rbp_method_entry entry = { .definition = allocate(definition, sizeof(definition)) };

	call.method = allocate(&entry, sizeof(entry));
	reuse(call, name);
	return call;
}

struct call def_long(const char *name, int line, uint32_t lines)
{
	struct call call = new_code(RBP_MAGIC_METHOD, ISEQ_METHOD, line, lines);

	return with_method(call, name, call.iseq);
}

struct call def(const char *name, int line)
{
	return def_long(name, line, METHOD_LINES);
}

struct call def_c(const char *name, uint64_t function)
{
	return with_method((struct call){ .magic = RBP_MAGIC_CFUNC }, name, function);
}

struct call top_level(const char *label, int line)
{
	struct call call = new_code(RBP_MAGIC_TOP, ISEQ_TOP, line, METHOD_LINES);

	reuse(call, label);
	return call;
}

static struct call nested_in(struct call method, struct call call)
{
	SET_FIELD(call, parent, uint64_t, method.iseq);
	call.method = method.method;
	return call;
}

struct call block_in(struct call method, int line)
{
	return nested_in(method, new_code(RBP_MAGIC_BLOCK, ISEQ_BLOCK, line, METHOD_LINES));
}

struct call rescue_in(struct call method, int line)
{
	return nested_in(method, new_code(RBP_MAGIC_RESCUE, ISEQ_RESCUE, line, METHOD_LINES));
}

struct call copy_entry(struct call method)
{
	method.method = allocate(entry_of(method), sizeof(struct rbp_method_entry));
	return method;
}

struct call lines_on(struct call call, int lines)
{
	call.pc += 8LL * lines;
	return call;
}

void promote(uint64_t object)
{
	if (object)
		*word_at(object) |= vm->ruby.layout.flag_old;
}

struct call old(struct call call)
{
	promote(call.iseq);
	promote(call.method);
	return call;
}

void start_marking(enum collection kind)
{
	roots()->gc_flags = 1;
	roots()->gc.block[RBP_GC_COUNT_AT / 8]++;
	roots()->gc.info = kind == MAJOR;
	++*(kind == MAJOR ? &roots()->gc.major : &roots()->gc.minor);
}

void start_sweeping(void)
{
	roots()->gc_flags = 2;
}

void start_compacting(void)
{
	roots()->gc_flags = 2 | DURING_GC;
}

void finish_collection(void)
{
	roots()->gc_flags = 0;
}

void collect(enum collection kind)
{
	start_marking(kind);
	finish_collection();
}

static void add_vm(void)
{
	int pid = (int)++vm_count;

	vm = &vms[pid - 1];
	vm->target = rbp_target_id(pid, now_ns);
	vm->memory = rbp_alloc(1, MEMORY_BYTES);
	vm->names = rbp_resolver_cache();
	vm->ruby.process = (struct rbp_process){ pid, -1, -1 };
	vm->ruby.maps = (struct rbp_maps){ 0 };
	rbp_maps_parse("10000-20000 r-xp 00000000 00:00 1 /lib/libruby.so\n"
		       "20000-30000 r-xp 00000000 00:00 2 /lib/json.so\n",
		       &vm->ruby.maps);
}

struct vm *fork_vm(void)
{
	struct vm *parent = vm;

	vms[vm_count] = *parent;
	add_vm();
	memcpy(vm->memory, parent->memory, parent->used);
	vm = parent;
	return &vms[vm_count - 1];
}

static void boot(void)
{
	const struct rbp_layout *layout = &vm->ruby.layout;
	struct roots *memory = roots();

	vm->used = sizeof(*memory);
	vm->ruby.binary = &binary;
	vm->ruby.symbol_table = AT(symbol_table);
	vm->ruby.class_path = CLASS_PATH;
	vm->ruby.vm = (struct rbp_vm){ .address = BASE,
				       .gc_flags = AT(gc_flags),
				       .gc_block = AT(gc),
				       .gc_info = AT(gc.info) - AT(gc),
				       .gc_minor = AT(gc.minor) - AT(gc),
				       .thread_bytes = RBP_THREAD_BYTES };
	rbp_layout_builtin(RBP_RUBY(3, 4, 0), &vm->ruby.layout);
	vm->ruby.vm.layout = rbp_layout_for_walker(layout);
	memory->ec[0] = AT(stack);
	memory->ec[1] = STACK_WORDS;
	memory->ec[layout->ec_thread / 8] = AT(thread);
	memory->thread[layout->thread_vm / 8] = BASE;
	memory->thread[layout->thread_ec / 8] = AT(ec);

	for (size_t i = 0; i < ARRAY_SIZE(memory->symbol_arrays); i++)
		memory->symbol_arrays[i] = new_array(AT(symbols[i * SYMBOLS_PER_ARRAY]), 2ULL * SYMBOLS_PER_ARRAY);
	memory->symbol_table[2] = new_array(AT(symbol_arrays), ARRAY_SIZE(memory->symbol_arrays));

	/* succ_index_table (iseq.c): six words of nine 7-bit ranks, and then a bit for each position. */
	memset(memory->line_index + 6, 0xff, sizeof(memory->line_index) - sizeof(uint64_t[6]));
	for (uint64_t position = 0; position < 54; position++)
		memory->line_index[position / 9] |= (position + 1) << (position % 9 * 7);
	for (int line = 0; line < MAX_LINES; line++)
		memory->lines[line][0] = line;
}

int set_up(void **state)
{
	(void)state;
	now_ns = RBP_SECOND;
	binary = (struct rbp_binary){ .elf = &elf, .inode = 1 };
	RBP_VEC_PUSH(&elf.segments, { .address = VM_CODE, .file_size = LIBRARY_CODE - VM_CODE, .executable = true });
	resolver = (struct rbp_resolver){ rbp_profile_new(), .known = rbp_alloc(RBP_KNOWN_WORDS, sizeof(__u64)) };
	reader = rbp_reader_new(MAX_FRAMES, resolver.known);
	add_vm();
	boot();
	return 0;
}

int tear_down(void **state)
{
	(void)state;
	for (; vm_count; vm_count--) {
		vm = &vms[vm_count - 1];
		rbp_table_clear(&vm->names);
		rbp_maps_free(&vm->ruby.maps);
		free(vm->memory);
		*vm = (struct vm){ 0 };
	}
	rbp_reader_free(&reader);
	rbp_resolver_free(&resolver);
	rbp_profile_free(&resolver.profile);
	free(resolver.known);
	rbp_table_clear(&binary.next_stores);
	RBP_VEC_FREE(&elf.segments);
	return 0;
}

/* As vm_push_frame() does, above the placeholder at the root. */
static void build_stack(const struct call *calls, size_t count)
{
	const struct rbp_layout *layout = &vm->ruby.layout;
	uint64_t cfp = AT(stack[STACK_WORDS]) - layout->cfp_size;

	for (size_t i = 0; i < count; i++) {
		uint64_t env = AT(stack) + i * sizeof(struct rbp_env);

		cfp -= layout->cfp_size;
		*(struct rbp_env *)word_at(env) =
			(struct rbp_env){ calls[i].method, 0, calls[i].magic | RBP_ENV_LOCAL };
		*(struct rbp_cfp *)word_at(cfp) =
			(struct rbp_cfp){ calls[i].pc, .iseq = calls[i].iseq, .ep = env + 16 };
		*word_at(cfp + layout->cfp_jit_return) = calls[i].is_compiled;
	}
	roots()->ec[layout->ec_cfp / 8] = cfp;
}

struct rbp_walk_record *sample(const struct call *calls, size_t count)
{
	static struct {
		struct rbp_walk_record record;
		struct rbp_frame frames[MAX_FRAMES + 1];
	} copies[64];
	static size_t next;

	build_stack(calls, count);
	const struct rbp_walk_record *record = rbp_reader_walk_thread(
		reader, &vm->ruby, (struct rbp_record){ .kind = RBP_RECORD_TICK, .target = vm->target }, AT(thread), 0);

	EXPECT(record, "the thread cannot be read");
	return memcpy(&copies[next++ % ARRAY_SIZE(copies)], record,
		      sizeof(*record) + record->frame_count * sizeof(struct rbp_frame));
}

bool is_known(struct call call)
{
	return !(rbp_record_frames(SAMPLE(call))->flags & RBP_FRAME_UNSEEN);
}

const struct rbp_function *leaf_function(void)
{
	return rbp_profile_function_at(resolver.profile, rbp_profile_leaf(resolver.profile, latest_stack));
}

static char *print_stack(char *to, uint32_t stack)
{
	const struct rbp_stack *node = rbp_profile_stack_at(resolver.profile, stack);
	int line = rbp_profile_location_at(resolver.profile, node->location)->line;

	if (node->parent)
		to = stpcpy(print_stack(to, node->parent), ";");
	to = stpcpy(to, rbp_profile_leaf_name(resolver.profile, stack));
	return line ? to + sprintf(to, ":%d", line) : to;
}

const char *resolve(const struct rbp_walk_record *record)
{
	static char text[1024];
	bool whole;

	vm->reads = 0;
	is_resolving = true;
	latest_stack = rbp_resolve(&resolver, &vm->ruby, &vm->names, record, &whole);
	is_resolving = false;
	print_stack(text, latest_stack);
	EXPECT(whole == !strstr(text, "[unknown]"), "%s is said to be %swhole", text, whole ? "" : "not ");
	return text;
}
