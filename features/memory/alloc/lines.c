#include "features/memory/alloc/lines.h"

/* The resolver takes a pc to be past its instruction. The rest of the stack it has from the record before. */
static uint32_t resolve_past_pc(struct rbp_engine *engine, const struct rbp_target *target,
				const struct rbp_walk_record *record)
{
	struct {
		struct rbp_walk_record record;
		struct rbp_frame leaf;
	} copy = { *record, *rbp_record_frames(record) };

	copy.record.shared += record->frame_count - 1;
	copy.record.frame_count = 1;
	copy.leaf.pc += 8;
	return rbp_engine_resolve_again(engine, target, &copy.record);
}

static bool has_ruby_leaf(const struct rbp_walk_record *record)
{
	const struct rbp_frame *leaf = rbp_record_frames(record);

	return record->frame_count && !record->failed && (leaf->kind == RBP_KIND_RUBY || leaf->kind == RBP_KIND_RESCUE);
}

static bool leaf_has_line(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_profile_location_at(profile, rbp_profile_stack_at(profile, stack)->location)->line;
}

struct rbp_lines rbp_lines_find(struct rbp_engine *engine, const struct rbp_target *target,
				struct rbp_bytecode *instructions, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	const struct rbp_frame *leaf = rbp_record_frames(record);
	const struct rbp_profile *profile = rbp_engine_profile(engine);
	struct rbp_lines lines = { .before = observation->stack, .at = observation->stack };

	if (!has_ruby_leaf(record) || !leaf_has_line(profile, observation->stack))
		return lines;
	lines.makers = rbp_bytecode_makers(instructions, target->ruby, leaf);
	if (lines.makers.at)
		lines.at = resolve_past_pc(engine, target, record);
	return lines;
}

uint32_t rbp_lines_choose(struct rbp_profile *profile, const struct rbp_lines *lines, uint32_t types)
{
	if (lines->at == lines->before || !(lines->makers.at & types))
		return lines->before;
	if (!(lines->makers.before & types))
		return lines->at;
	struct rbp_stack leaf = *rbp_profile_stack_at(profile, lines->before);
	struct rbp_location location = *rbp_profile_location_at(profile, leaf.location);

	location.line = 0;
	return rbp_profile_push(profile, leaf.parent, rbp_profile_location(profile, location));
}

bool rbp_lines_is_collection(const struct rbp_walk_record *record)
{
	return record->header.kind == RBP_RECORD_GC ||
	       (record->header.kind == RBP_RECORD_TICK && (record->gc.flags & RBP_GC_ACTIVE) &&
		(record->view.flags & RBP_VIEW_HOLDS_GVL));
}
