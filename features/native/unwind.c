#include "features/native/unwind.h"

#include "features/native/cfi.h"
#include "features/native/vm_edge.h"
#include "machine/isa.h"

enum leaf {
	LEAF_NONE,
	LEAF_RUBY,
	LEAF_C,
};

enum verdict {
	GO_ON,
	STOP,
	MISFIT, /* the process's code is not what its regions say */
};

struct job {
	struct rbp_space *space;
	const struct rbp_layout *layout;
	const struct rbp_native_record *record;
	const struct rbp_module *vm;
	uint64_t ec;
	enum leaf leaf;
	struct rbp_cursor cursor;
	struct rbp_unwound *out;
};

/* Might the file's code be what the thread ran? Another library can take the place of one that was unloaded. */
static bool is_same_code(const uint8_t *running, const uint8_t *filed)
{
	bool same = true, readable = false;

	for (int i = 0; i < RBP_CODE_BYTES; i++) {
		same &= running[i] == filed[i] || rbp_isa_is_breakpoint(running, i);
		readable |= running[i] != 0;
	}
	return same || !readable;
}

static bool fits(const struct job *job, const struct rbp_spot *spot)
{
	if (job->cursor.interrupted)
		return job->out->count || is_same_code(job->record->code, spot->block);
	return rbp_isa_ends_call(spot->before) || (spot->rules && rbp_rules_are_signal(spot->rules));
}

static enum verdict stop(struct job *job, enum rbp_unwind_end end)
{
	job->out->end = end;
	return STOP;
}

static void add(struct job *job, struct rbp_native_frame frame)
{
	job->out->frames[job->out->count++] = frame;
}

/* A JIT's code is the Ruby leaf itself, or else the caller of a C method. */
static enum verdict visit_jit(struct job *job)
{
	const struct rbp_cursor *cursor = &job->cursor;
	bool is_rubys =
		job->leaf != LEAF_NONE && (cursor->known >> RBP_JIT_EC & 1) && cursor->values[RBP_JIT_EC] == job->ec;

	if (!is_rubys || job->leaf == LEAF_RUBY || !job->out->count)
		add(job, (struct rbp_native_frame){ 0 });
	return stop(job, is_rubys ? RBP_UNWIND_WHOLE : RBP_UNWIND_FAILED);
}

static enum rbp_step step_up(struct job *job, const struct rbp_module *module, const struct rbp_spot *spot)
{
	uint8_t code[16];

	if (spot->rules)
		return rbp_cursor_step(&job->cursor, spot->rules);
	if (!job->cursor.interrupted || !rbp_elf_read(module->elf, spot->key.address, code, sizeof(code)) ||
	    !rbp_isa_is_bare_stub(code))
		return RBP_STEP_FAILED;
	rbp_cursor_leave_stub(&job->cursor);
	return RBP_STEP_DONE;
}

static enum verdict visit(struct job *job)
{
	/* A call can be a function's last instruction. */
	uint64_t address = job->cursor.values[RBP_IP] - !job->cursor.interrupted;
	const struct rbp_region *region = rbp_space_find(job->space, address);

	if (!region)
		return MISFIT;
	if (!region->path[0])
		return visit_jit(job);
	if (!region->module) {
		add(job,
		    (struct rbp_native_frame){ .region = region, .address = address - region->start + region->offset });
		return STOP;
	}
	struct rbp_spot *spot = rbp_module_spot(job->space->modules, region->module, address - region->bias);
	if (!fits(job, spot))
		return MISFIT;

	enum rbp_edge edge = job->leaf != LEAF_NONE && region->module == job->vm
				     ? rbp_edge_at(job->vm, job->layout, spot, !job->cursor.interrupted)
				     : RBP_EDGE_NONE;
	/* A C method has pushed a block's frame and has yet to run it: these frames are above the leaf. */
	if (edge == RBP_EDGE_METHOD_CALL && job->leaf == LEAF_RUBY)
		job->out->count = 0;
	if (edge != RBP_EDGE_NONE)
		return stop(job, RBP_UNWIND_WHOLE);

	add(job, (struct rbp_native_frame){ .region = region, .address = spot->function, .symbol = spot->symbol });
	enum rbp_step step = step_up(job, region->module, spot);
	if (step == RBP_STEP_DONE)
		return job->out->count < RBP_MAX_NATIVE_FRAMES ? GO_ON : stop(job, RBP_UNWIND_CUT);
	return stop(job, step == RBP_STEP_LAST	? RBP_UNWIND_WHOLE
			 : step == RBP_STEP_CUT ? RBP_UNWIND_CUT
						: RBP_UNWIND_FAILED);
}

static enum leaf leaf_of(const struct rbp_walk_record *walk)
{
	const struct rbp_frame *leaf = rbp_record_frames(walk);

	if (!walk->frame_count)
		return walk->failed ? LEAF_C : LEAF_NONE;
	return leaf->kind == RBP_KIND_RUBY || leaf->kind == RBP_KIND_RESCUE ? LEAF_RUBY : LEAF_C;
}

void rbp_unwind(struct rbp_space *space, const struct rbp_ruby *ruby, const struct rbp_walk_record *walk,
		const struct rbp_native_record *record, uint64_t now, struct rbp_unwound *out)
{
	struct job job = { .space = space,
			   .layout = &ruby->layout,
			   .record = record,
			   .ec = walk->view.ec,
			   .leaf = leaf_of(walk),
			   .out = out };
	enum verdict verdict;

	do {
		out->count = 0;
		out->end = RBP_UNWIND_FAILED;
		job.vm = rbp_edge_learn(space, ruby, walk);
		job.cursor = rbp_cursor_start(record);
		/* With no interpreter to stop at, the frames of the whole Ruby stack would pass for the leaf's. */
		bool endless = job.leaf == LEAF_RUBY && !(job.vm && job.vm->interpreter.count);

		for (verdict = record->stack_bytes && !endless ? GO_ON : STOP; verdict == GO_ON;)
			verdict = visit(&job);
	} while (verdict == MISFIT && rbp_space_doubt(space, RBP_MIN(record->header.time_ns, now), now));
}
