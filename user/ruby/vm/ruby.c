/* Each step learns something from the live process and checks it. A step returns what failed, or NULL. */
#include "ruby/vm/ruby.h"

#include <errno.h>
#include <string.h>

#include "machine/code.h"
#include "proc/descriptors.h"
#include "ruby/frames/iseq.h"
#include "ruby/layout/file.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"
#include "ruby/vm/current.h"
#include "ruby/vm/reader.h"

#define JUMP_BUFFER_DIFFERENCE (RBP_ARM64 ? 272 : 160)
#define MAX_THREADS 100000
#define MAX_RACTOR_BYTES 65536

/* An offset in the block of the collector's counters, of a time that is so far after the count; or 0. */
static uint8_t time_offset(uint32_t after_count)
{
	return after_count ? RBP_GC_COUNT_AT + after_count : 0;
}

/* Every build exports two getters that go from the VM pointer to the collector's fields. */
static const char *find_vm(struct rbp_ruby *ruby)
{
	const struct rbp_layout *layout = &ruby->layout;
	struct rbp_load flags[2], count[2];
	struct rbp_vm *vm = &ruby->vm;

	if (!rbp_code_trace_getter(&ruby->process, ruby->bias + ruby->binary->during_gc, flags) ||
	    !rbp_code_trace_getter(&ruby->process, ruby->bias + ruby->binary->gc_count, count) ||
	    flags[1].base != count[1].base || !rbp_is_pointer(flags[1].base))
		return "rb_during_gc and rb_gc_count do not lead to a VM";
	vm->address = flags[0].base;
	vm->gc_flags = flags[1].address;
	vm->gc_block = count[1].address - RBP_GC_COUNT_AT;
	ruby->gc_count_offset = count[1].address - count[1].base;

	vm->gc_info = RBP_GC_COUNT_AT - layout->gc_info_before_count;
	vm->gc_minor = RBP_GC_COUNT_AT - layout->gc_minor_before_count;
	vm->gc_time[0] = time_offset(layout->gc_time_after_count);
	vm->gc_time[1] = time_offset(layout->gc_sweep_time_after_count);
	/* The kinds must add up to the count. A collection that starts during the read can upset that once. */
	for (int attempt = 0; attempt < 3; attempt++)
		if (rbp_ruby_gc(ruby).flags)
			return NULL;
	vm->gc_minor = 0;
	return NULL;
}

static const char *check_frames(const struct rbp_ruby *ruby, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t ec = rbp_ruby_word(ruby, thread + layout->thread_ec), stack = rbp_ruby_word(ruby, ec);
	uint64_t end = stack + 8 * rbp_ruby_word(ruby, ec + 8), leaf = rbp_ruby_word(ruby, ec + layout->ec_cfp);

	if (rbp_ruby_word(ruby, thread + layout->thread_vm) != ruby->vm.address ||
	    rbp_ruby_word(ruby, ec + layout->ec_thread) != thread)
		return "its main thread does not lead back to the VM";
	if (layout->cfp_size < sizeof(struct rbp_cfp) || layout->cfp_size % 8 || leaf < stack || leaf >= end ||
	    (end - leaf) % layout->cfp_size)
		return "its main thread has no stack of control frames";

	/* The root end holds still while the thread runs. */
	for (uint64_t at = end - layout->cfp_size; at >= leaf && end - at < 64ULL * layout->cfp_size;
	     at -= layout->cfp_size) {
		RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
		struct rbp_cfp cfp;

		if (rbp_ruby_read(ruby, at, &cfp, sizeof(cfp)) && cfp.pc &&
		    rbp_iseq_read(ruby, cfp.iseq, NULL, &code) && cfp.pc - code.start <= 8ULL * code.size)
			return NULL;
	}
	return "no frame of its main thread has readable code";
}

/* Patch releases move the Ractor's fields. The head of its list of threads shows by how much. */
static void find_ractor_fields(struct rbp_ruby *ruby, uint64_t thread)
{
	struct rbp_layout *layout = &ruby->layout;
	uint64_t ractor = rbp_ruby_word(ruby, thread + layout->thread_ractor), node = thread;

	/* The main thread is the first, so the way back is short. */
	for (int i = 0; i < MAX_THREADS && node; i++) {
		node = rbp_ruby_word(ruby, node + 8);
		if (node - ractor >= MAX_RACTOR_BYTES ||
		    rbp_ruby_word(ruby, node + layout->thread_vm) == ruby->vm.address)
			continue;
		uint32_t shift = node - ractor - layout->ractor_threads;
		layout->ractor_threads += shift;
		layout->gvl_owner += shift;
		layout->gvl_queue += shift;
		layout->gvl_mn_enabled += layout->gvl_mn_enabled ? shift : 0;
		break;
	}
	node = rbp_ruby_word(ruby, ruby->vm.address + layout->vm_ractors);
	ruby->ractor_node = node - ractor < MAX_RACTOR_BYTES ? node - ractor : 0;
}

static bool check_gvl(const struct rbp_ruby *ruby, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t base = layout->has_ractors ? rbp_ruby_word(ruby, thread + layout->thread_ractor) : ruby->vm.address;

	/* The queue can change between two reads. */
	for (int attempt = 0; attempt < 50; attempt++) {
		uint64_t owner = rbp_ruby_word(ruby, base + layout->gvl_owner), head = base + layout->gvl_queue;
		uint64_t first = rbp_ruby_word(ruby, head);

		if ((!owner || rbp_ruby_word(ruby, owner + layout->thread_vm) == ruby->vm.address) &&
		    rbp_ruby_word(ruby, first + 8) == head &&
		    (first == head ||
		     rbp_ruby_word(ruby, first - layout->thread_gvl_node + layout->thread_vm) == ruby->vm.address))
			return true;
	}
	return false;
}

static bool is_thread_name(const struct rbp_ruby *ruby, uint64_t value)
{
	return value == ruby->layout.value_nil || (rbp_object_flags(ruby, value) & RBP_T_MASK) == RBP_T_STRING;
}

/*
 * The fields that tell a thread's state are mostly zero, so their neighbours vouch for them: its ThreadGroup, its
 * value, and two Arrays about interrupts follow blocking_region_buffer.
 */
static const char *check_state_fields(const struct rbp_ruby *ruby, uint64_t thread)
{
	uint64_t words[5];

	if (rbp_ruby_read(ruby, thread + ruby->layout.thread_blocking, words, sizeof(words)) &&
	    (rbp_object_flags(ruby, words[1]) & RBP_T_MASK) == RBP_T_DATA &&
	    (rbp_object_flags(ruby, words[3]) & RBP_T_MASK) == RBP_T_ARRAY &&
	    (rbp_object_flags(ruby, words[4]) & RBP_T_MASK) == RBP_T_ARRAY)
		return NULL;
	return "its main thread has its state in another place";
}

/* The name may follow a jump buffer, which is glibc's or the compiler's smaller one, as the build chose. */
static const char *find_thread_name(struct rbp_ruby *ruby, uint64_t thread)
{
	struct rbp_layout *layout = &ruby->layout;
	const uint32_t slack = layout->name_follows_jump_buffer ? JUMP_BUFFER_DIFFERENCE : 0;
	const uint32_t offsets[] = { layout->thread_name - slack, layout->thread_name, layout->thread_name + slack };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		if (offsets[i] > layout->thread_proc && offsets[i] < RBP_THREAD_BYTES &&
		    is_thread_name(ruby, rbp_ruby_word(ruby, thread + offsets[i]))) {
			layout->thread_name = offsets[i];
			return NULL;
		}
	}
	return "its main thread has no name field";
}

static uint32_t thread_bytes(const struct rbp_layout *layout)
{
	uint32_t last = layout->thread_self;

	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++)
		if (rbp_starts_with(field->key, "thread."))
			last = RBP_MAX(last, *rbp_layout_value(layout, field));
	return (last & ~7U) + 8;
}

static const char *learn(struct rbp_ruby *ruby)
{
	const char *fault = find_vm(ruby);

	if (fault)
		return fault;
	uint64_t thread = rbp_ruby_word(ruby, ruby->vm.address + ruby->layout.vm_main_thread);
	if ((fault = check_frames(ruby, thread)) || (fault = rbp_current_learn(ruby, thread)) ||
	    (fault = check_state_fields(ruby, thread)) || (fault = find_thread_name(ruby, thread)))
		return fault;
	if (!rbp_symbols_find(ruby))
		return "its table of symbols is nowhere to be found";
	if (!rbp_classes_learn(ruby))
		return "the class Object has no name";
	if (ruby->layout.has_ractors)
		find_ractor_fields(ruby, thread);
	ruby->vm.layout = rbp_layout_for_walker(&ruby->layout);
	ruby->vm.thread_bytes = thread_bytes(&ruby->layout);
	ruby->vm.flags = check_gvl(ruby, thread) ? RBP_VM_STATES : 0;
	return NULL;
}

/* Where a thread keeps its Ruby thread is known for glibc, and for musl's thread-local storage on x86-64. */
static bool is_libc_supported(const struct rbp_ruby *ruby)
{
	RBP_VEC_EACH(mapping, &ruby->maps.list)
		if (strstr(mapping->path, "/ld-musl-") || rbp_ends_with(mapping->path, "-linux-musl/libc.so"))
			return !RBP_ARM64 && ruby->layout.current_thread == RBP_EC_IN_TLS;
	return true;
}

/* The name of the collector that a modular build has loaded in place of its own, such as "mmtk.so"; or NULL. */
static const char *loaded_collector(const struct rbp_ruby *ruby)
{
	static const char prefix[] = "/librubygc.";

	RBP_VEC_EACH(mapping, &ruby->maps.list)
		if (strstr(mapping->path, prefix))
			return strstr(mapping->path, prefix) + strlen(prefix);
	return NULL;
}

/* Complex is among the last classes that a VM sets up (inits.c). A process that has ended reads as zeros too. */
static bool has_booted(const struct rbp_ruby *ruby)
{
	return !ruby->binary->late_class || rbp_ruby_word(ruby, ruby->bias + ruby->binary->late_class);
}

/* ruby_cleanup() (eval.c) marks the main thread killed, frees it and the heap, and last clears the pointer to the VM.
 */
static bool has_shut_down(const struct rbp_ruby *ruby)
{
	struct rbp_load loads[2] = { 0 };

	/* The getter has stopped working, or ends at a null pointer. */
	if (!rbp_code_trace_getter(&ruby->process, ruby->bias + ruby->binary->during_gc, loads))
		return ruby->vm.address || (loads[1].address && !rbp_ruby_word(ruby, loads[1].address));
	uint64_t thread = rbp_ruby_word(ruby, loads[0].base + ruby->layout.vm_main_thread);

	return !ruby->binary->layout_is_given &&
	       (!thread || (rbp_ruby_word(ruby, thread + ruby->layout.thread_status) & 3) == RBP_STATUS_KILLED);
}

/* A check that fails says something about the layout only if the VM ran from before it until after it. */
static int check(struct rbp_ruby *ruby, struct rbp_error *err)
{
	struct rbp_version_text version = rbp_version_text(ruby->binary->version);
	bool booted = has_booted(ruby);
	const char *fault = learn(ruby);

	if (!fault)
		return 0;
	if (!booted || has_shut_down(ruby) || !has_booted(ruby))
		return rbp_fail(err, -EAGAIN,
				"check that it runs Ruby code for more than a few milliseconds; if it does, install "
				"its debug symbols",
				"PID %d (Ruby %s) was starting or shutting down when it was read", ruby->process.pid,
				version.text);
	return rbp_fail(err, -EAGAIN,
			"install this Ruby's debug symbols, or run `rbperf layout` on a build that has them and pass "
			"the result with --layout",
			"PID %d (Ruby %s) does not match the layout from %s: %s", ruby->process.pid, version.text,
			ruby->binary->layout_source, fault);
}

/* Changes `ruby` only if the check passes. */
static int check_as(struct rbp_ruby *ruby, struct rbp_binary *binary, struct rbp_error *err)
{
	struct rbp_ruby attempt = *ruby;

	attempt.binary = binary;
	rbp_ruby_set_layout(&attempt, &binary->layout);
	int ret = check(&attempt, err);

	if (!ret)
		*ruby = attempt;
	return ret;
}

/* A debug file with the right build id can still be stale or damaged. */
static int check_either(struct rbp_ruby *ruby, struct rbp_binary *plain, struct rbp_error *err)
{
	struct rbp_binary *described = ruby->binary;
	struct rbp_ruby fallback = *ruby;
	struct rbp_error ignored;
	int ret = check_as(ruby, described, err);

	if (!ret || described == plain || plain->layout_error.cause[0] || check_as(&fallback, plain, &ignored))
		return ret;
	/* The VM may only now have finished starting. */
	if (!check_as(ruby, described, err))
		return 0;
	if (!described->has_misled)
		rbp_warn("reinstall or remove this Ruby's debug file, under /usr/lib/debug", "%s; using %s", err->cause,
			 plain->layout_source);
	described->has_misled = true;
	*ruby = fallback;
	return 0;
}

static int open_process(struct rbp_ruby *ruby, int pid, struct rbp_error *err)
{
	char purpose[32];

	snprintf(purpose, sizeof(purpose), "read PID %d", pid);
	ruby->process = RBP_PROCESS_INIT;
	ruby->process.pid = pid;
	/* Its folder, its memory and its binary. */
	int ret = rbp_descriptors_check(3, purpose, err);

	return ret ? ret : rbp_process_open(&ruby->process, pid, err);
}

int rbp_ruby_attach(int pid, struct rbp_binaries *binaries, struct rbp_ruby **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = rbp_alloc(1, sizeof(*ruby));
	struct rbp_binary *plain;
	int ret = open_process(ruby, pid, err);

	if (ret)
		return ret;
	rbp_error_set(err, "pass the PID of a CRuby process", "PID %d is not a CRuby process", pid);
	if (rbp_maps_read(&ruby->process, &ruby->maps))
		return -ENOEXEC;
	ret = rbp_binaries_find(binaries, &ruby->process, &ruby->maps, &plain, &ruby->bias, err);
	if (ret)
		return ret;

	const struct rbp_binary *binary = ruby->binary = rbp_binaries_describe(binaries, plain, &ruby->process);
	if (binary->layout_error.cause[0])
		return rbp_fail(err, -ENOTSUP, binary->layout_error.fix, "PID %d: %s", pid, binary->layout_error.cause);
	rbp_ruby_set_layout(ruby, &binary->layout);
	if (!is_libc_supported(ruby))
		return rbp_fail(err, -ENOTSUP, "use a Ruby that is linked to glibc",
				"PID %d is linked to musl, which is supported only from Ruby 3.0 and on x86-64", pid);
	/* A program that is starting can load its collector while its binary is being read. */
	if (ruby->layout.may_have_modular_gc && rbp_maps_read(&ruby->process, &ruby->maps))
		return -ENOEXEC;
	const char *collector = loaded_collector(ruby);

	if (collector && !rbp_starts_with(collector, "default."))
		return rbp_fail(err, -ENOTSUP, "run it without RUBY_GC_LIBRARY",
				"PID %d has loaded another garbage collector, and rbperf reads only Ruby's default one",
				pid);
	ruby->gc_is_loaded = collector;
	if ((ret = check_either(ruby, plain, err)))
		return ret;
	*out = RBP_TAKE(ruby);
	return 0;
}

struct rbp_ruby *rbp_ruby_fork(const struct rbp_ruby *parent, int pid)
{
	struct rbp_ruby *ruby = rbp_alloc(1, sizeof(*ruby));
	static bool has_warned;
	struct rbp_error err;

	*ruby = *parent;
	ruby->maps = (struct rbp_maps){ 0 };
	ruby->ivars = NULL;
	if (open_process(ruby, pid, &err) == -EMFILE && !has_warned) {
		has_warned = true;
		rbp_warn(err.fix, "%s; its frames, and those of later forks, may be [unknown]", err.cause);
	}
	return ruby;
}

void rbp_ruby_free(struct rbp_ruby **ruby)
{
	if (!*ruby)
		return;
	rbp_process_close(&(*ruby)->process);
	rbp_maps_free(&(*ruby)->maps);
	rbp_free(ruby);
}
