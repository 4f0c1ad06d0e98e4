/* Each step learns something from the live process and checks it. A step returns what failed, or NULL. */
#include "ruby/attach/check.h"

#include <errno.h>

#include "machine/code.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/reader.h"
#include "ruby/layout/file.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"
#include "ruby/vm/current.h"
#include "ruby/vm/threads.h"

#define JUMP_BUFFER_DIFFERENCE (RBP_ARM64 ? 272 : 160)
#define MAX_THREADS 100000
#define MAX_RACTOR_BYTES 65536
#define CHECKED_FRAMES 64
#define GVL_ATTEMPTS 50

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
	uint64_t ec = rbp_ruby_word(ruby, thread + layout->thread_ec), stack = rbp_ruby_word(ruby, ec + RBP_EC_STACK);
	uint64_t end = stack + 8 * rbp_ruby_word(ruby, ec + RBP_EC_STACK_WORDS);
	uint64_t leaf = rbp_ruby_word(ruby, ec + layout->ec_cfp);

	if (!rbp_is_thread(ruby, thread) || rbp_ruby_word(ruby, ec + layout->ec_thread) != thread)
		return "its main thread does not lead back to the VM";
	bool is_size_possible = layout->cfp_size >= sizeof(struct rbp_cfp) && layout->cfp_size % 8 == 0;

	if (!is_size_possible || leaf < stack || leaf >= end || (end - leaf) % layout->cfp_size)
		return "its main thread has no stack of control frames";

	/* The root end holds still while the thread runs. */
	for (uint64_t at = end - layout->cfp_size; at >= leaf && end - at < (uint64_t)CHECKED_FRAMES * layout->cfp_size;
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

	/* The head is the node that lies in the Ractor. The main thread is the first, so the way back is short. */
	for (int i = 0; i < MAX_THREADS && node; i++) {
		node = rbp_ruby_word(ruby, node + 8);
		if (node - ractor >= MAX_RACTOR_BYTES || rbp_is_thread(ruby, node))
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

/* The first node must point back to the head, and be a thread's unless the queue is empty. */
static bool is_queue_of_threads(const struct rbp_ruby *ruby, uint64_t head, uint64_t first)
{
	return rbp_ruby_word(ruby, first + 8) == head &&
	       (first == head || rbp_is_thread(ruby, first - ruby->layout.thread_gvl_node));
}

static bool check_gvl(const struct rbp_ruby *ruby, uint64_t thread)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t base = layout->has_ractors ? rbp_ruby_word(ruby, thread + layout->thread_ractor) : ruby->vm.address;

	/* The queue can change between two reads. */
	for (int attempt = 0; attempt < GVL_ATTEMPTS; attempt++) {
		uint64_t owner = rbp_ruby_word(ruby, base + layout->gvl_owner), head = base + layout->gvl_queue;
		uint64_t first = rbp_ruby_word(ruby, head);

		if ((!owner || rbp_is_thread(ruby, owner)) && is_queue_of_threads(ruby, head, first))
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
	uint64_t thread = rbp_threads_main(ruby);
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

/* Complex is among the last classes that a VM sets up (inits.c). A process that has ended reads as zeros too. */
static bool has_booted(const struct rbp_ruby *ruby)
{
	return !ruby->binary->late_class || rbp_ruby_word(ruby, ruby->bias + ruby->binary->late_class);
}

/* ruby_cleanup() (eval.c) kills the main thread, frees it and the heap, and last clears the pointer to the VM. */
static bool has_shut_down(const struct rbp_ruby *ruby)
{
	struct rbp_load loads[2] = { 0 };

	/* The getter has stopped working, or ends at a null pointer. */
	if (!rbp_code_trace_getter(&ruby->process, ruby->bias + ruby->binary->during_gc, loads))
		return ruby->vm.address || (loads[1].address && !rbp_ruby_word(ruby, loads[1].address));
	uint64_t thread = rbp_ruby_word(ruby, loads[0].base + ruby->layout.vm_main_thread);

	return !ruby->binary->layout_is_given && (!thread || rbp_thread_is_killed(ruby, thread));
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
int rbp_ruby_check(struct rbp_ruby *ruby, struct rbp_binary *plain, struct rbp_error *err)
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
	if (!described->has_warned)
		rbp_warn("reinstall or remove this Ruby's debug file, under /usr/lib/debug", "%s; using %s", err->cause,
			 plain->layout_source);
	described->has_warned = true;
	*ruby = fallback;
	return 0;
}
