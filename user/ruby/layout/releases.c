/* This is the only place that knows what a version of Ruby implies. docs/rubies.md says how to add a row. */
#include "ruby/layout/releases.h"

#include <string.h>

/* clang-format off */
#define SET(member, value, file) { #member, offsetof(struct rbp_layout, member), value, file }
#define FACTS(...) (const struct rbp_ruby_fact[]){ __VA_ARGS__ { 0 } }
#define NAMES(...) (const char *const[]){ __VA_ARGS__, NULL }

#define FIRST_IMEMO_KINDS "env", "cref", "svar", "throw_data", "ifunc", "memo", "ment", "iseq", "tmpbuf"
#define SIMPLE_LEAVES "putstring", "tostring", "anytostring", "intern", "newarray", "newarraykwsplat", "duparray", \
	"duphash", "getblockparam", "setspecial", "opt_minus", "opt_mult", "opt_succ"

const struct rbp_ruby_release rbp_ruby_releases[] = {
{
	.version = RBP_RUBY(2, 6, 0), .tag = "v2_6_0",
	.facts = FACTS(
		SET(imemo_mask,			RBP_IMEMO(0xf) | RBP_T_MASK,	"internal.h"),
		SET(imemo_svar,			RBP_IMEMO(2),			"internal.h"),
		SET(imemo_method,		RBP_IMEMO(6),			"internal.h"),
		SET(imemo_iseq,			RBP_IMEMO(7),			"internal.h"),
		SET(iseq_body,			16,				"vm_core.h"),
		SET(first_line_is_fixnum,	true,				"vm_core.h"),
		SET(frame_push,			RBP_PUSH_THEN_FILL,		"vm_insnhelper.c"),

		SET(thread_self,		16,				"vm_core.h"),
		SET(fiber_self,			8,				"cont.c"),
		SET(name_follows_jump_buffer,	true,				"vm_core.h"),
		SET(current_thread,		RBP_THREAD_IN_PTHREAD_KEY,	"thread_pthread.c"),
		SET(reuses_kernel_threads,	true,				"thread_pthread.c"),
		SET(fiber_locals,		RBP_LOCALS_IN_ST_TABLE,		"vm_core.h"),
		SET(gvl_node_is_shared,		true,				"thread_pthread.h"),
		SET(gvl_mutex,			RBP_GVL_MUTEX_AFTER_OWNER,	"thread_pthread.h"),
		SET(autoload_wait,		RBP_AUTOLOAD_SLEEPS,		"variable.c"),

		SET(value_nil,			8,				"include/ruby/ruby.h"),
		SET(string_embedded,		16,				"include/ruby/ruby.h"),
		SET(string_length_in_flags,	true,				"include/ruby/ruby.h"),
		SET(array_length_mask,		0x3,				"include/ruby/ruby.h"),
		SET(data_pointer,		32,				"include/ruby/ruby.h"),
		SET(flag_shared,		RBP_USER_FLAG(2),		"include/ruby/ruby.h"),
		SET(flag_ivars_embedded,	RBP_USER_FLAG(1),		"include/ruby/ruby.h"),
		SET(hashes,			RBP_HASH_POINTS_TO_ENTRIES,	"internal.h"),
		SET(ivars,			RBP_IVARS_BY_CLASS,		"internal.h"),
		SET(data_ivars,			RBP_DATA_IVARS_IN_GLOBAL_TABLE,	"variable.c"),

		SET(class_super,		16,				"internal.h"),
		SET(class_exts,			RBP_CLASS_EXT_APART,		"internal.h"),
		SET(class_names,		RBP_CLASS_NAME_IN_IVAR,		"variable.c"),
		SET(method_tables,		RBP_METHODS_IN_SLOT,		"internal.h"),
		SET(class_methods,		32,				"internal.h"),
		SET(instance_exec_makes_singleton, true,			"vm_eval.c"),

		SET(gc_info_before_count,	84,				"gc.c"),
		SET(gc_minor_before_count,	40,				"gc.c"),
		SET(page_list,			RBP_PAGES_IN_ARRAY,		"gc.c"),
		SET(page_body_size,		16384,				"gc.c"),
		SET(page_total_slots,		0,				"gc.c"),
		SET(page_free_slots,		2,				"gc.c"),
		SET(page_flags,			8,				"gc.c"),
		SET(page_start,			24,				"gc.c"),
		SET(page_freelist,		32,				"gc.c"),
		SET(page_bitmaps,		56,				"gc.c"),
		SET(alloc_counters,		RBP_ONE_COUNTER,		"gc.c"),
		SET(alloc_counter,		24,				"gc.c"),
		SET(free_lists,			RBP_FREE_LIST_IN_OBJSPACE,	"gc.c"),
		SET(alloc_freelist_after_counter, 8,				"gc.c"),
		SET(alloc_cache_size,		16,				"gc.c"),
	),
	/* internal.h. Releases up to 3.1 add the last three. */
	.imemo_kinds = NAMES(FIRST_IMEMO_KINDS, "ast", "parser_strterm", "callinfo", "callcache", "constcache"),
	/* insns.def calls them leaves. A name that a release lacks does no harm. */
	.late_instructions = NAMES(SIMPLE_LEAVES, "opt_setinlinecache", "concatstrings", "toregexp", "getspecial",
				   "opt_div", "opt_mod", "opt_ltlt", "opt_regexpmatch1", "opt_regexpmatch2"),
},
{
	.version = RBP_RUBY(2, 7, 0), .tag = "v2_7_0",
	.facts = FACTS(
		SET(fiber_self,			16,				"cont.c"),
		SET(hashes,			RBP_HASH_POINTS_TO_PAIRS,	"hash.c"),
		SET(method_tables,		RBP_METHODS_IN_EXT,		"internal.h"),
		SET(class_methods,		16,				"internal.h"),

		SET(compaction,			RBP_COMPACTION_UNFOLLOWED,	"gc.c"),
		SET(gc_info_before_count,	92,				"gc.c"),
		SET(gc_minor_before_count,	48,				"gc.c"),
		SET(alloc_freelist_after_counter, 16,				"gc.c"),
	),
	.late_instructions = NAMES(SIMPLE_LEAVES, "opt_setinlinecache", "opt_plus"), /* insns.def */
},
{
	.version = RBP_RUBY(3, 0, 0), .tag = "v3_0_0",
	.facts = FACTS(
		SET(has_ractors,		true,				"vm_core.h"),
		SET(ractor_id,			8,				"ractor_core.h"),
		SET(ractor_name_before_node,	24,				"ractor_core.h"),
		SET(barrier,			RBP_BARRIER_BESIDE_VM_LOCK,	"vm_core.h"),
		SET(current_thread,		RBP_EC_IN_TLS,			"thread_pthread.h"),
		SET(fiber_locals,		RBP_LOCALS_IN_ID_TABLE,		"vm_core.h"),
		SET(ivar_index_is_boxed,	true,				"internal/class.h"),

		SET(gc_info_before_count,	100,				"gc.c"),
		SET(gc_minor_before_count,	56,				"gc.c"),
		SET(free_lists,			RBP_FREE_LISTS_IN_RACTOR,	"ractor_core.h"),
	),
},
{
	.version = RBP_RUBY(3, 1, 0), .tag = "v3_1_0",
	.facts = FACTS(
		SET(has_jit_return,		true,				"vm_core.h"),
		SET(frame_push,			RBP_FILL_THEN_PUSH,		"vm_insnhelper.c"),
		SET(method_overload_flag,	0x10,				"method.h"),
		SET(name_follows_jump_buffer,	false,				"vm_core.h"),
		SET(instance_exec_makes_singleton, false,			"vm_eval.c"),

		SET(compaction,			RBP_COMPACTION_FOLLOWED,	"gc.c"),
		SET(gc_time_after_count,	32,				"gc.c"),
		SET(page_has_slot_size,		true,				"gc.c"),
		SET(page_total_slots,		2,				"gc.c"),
		SET(page_free_slots,		4,				"gc.c"),
		SET(page_flags,			12,				"gc.c"),
		SET(page_start,			32,				"gc.c"),
		SET(page_freelist,		40,				"gc.c"),
		SET(page_bitmaps,		64,				"gc.c"),
	),
	.late_instructions = NAMES(SIMPLE_LEAVES, "opt_plus"), /* insns.def */
},
{
	.version = RBP_RUBY(3, 2, 0), .tag = "v3_2_0",
	.facts = FACTS(
		SET(first_line_is_fixnum,	false,				"vm_core.h"),
		SET(has_native_threads,		true,				"vm_core.h"),
		SET(autoload_wait,		RBP_AUTOLOAD_LOCKS_MUTEX,	"variable.c"),

		SET(value_nil,			4,
		    "include/ruby/internal/special_consts.h"),
		SET(has_slot_sizes,		true,				"include/ruby/internal/config.h"),
		SET(string_length_in_flags,	false,				"include/ruby/internal/core/rstring.h"),
		SET(string_embedded,		24,				"include/ruby/internal/core/rstring.h"),
		SET(array_length_mask,		0x7f,				"include/ruby/internal/core/rarray.h"),

		SET(ivars,			RBP_IVARS_BY_SHAPE,		"shape.h"),
		SET(may_have_ivar_id_tables,	true,				"shape.h"),
		SET(shape_list,			RBP_SHAPES_IN_VM,		"vm_core.h"),
		SET(shape_size,			32,				"shape.h"),
		SET(shape_name,			8,				"shape.h"),
		SET(shape_next_index,		16,				"shape.h"),
		SET(shape_next_index_bits,	32,				"shape.h"),
		SET(shape_type,			24,				"shape.h"),
		SET(shape_parent,		28,				"shape.h"),
		SET(shape_id_bits,		32,				"shape.h"),
		SET(shape_too_complex_type,	6,				"shape.h"),

		SET(class_exts,			RBP_CLASS_EXT_EMBEDDED,		"internal/class.h"),
		SET(class_embedded_ext,		32,				"internal/class.h"),
		SET(method_tables,		RBP_METHODS_IN_SLOT,		"internal/class.h"),
		SET(class_methods,		24,				"internal/class.h"),

		SET(gc_time_after_count,	16,				"gc.c"),
		SET(page_body_size,		65536,				"gc.c"),
		SET(page_flags,			8,				"gc.c"),
	),
},
{
	.version = RBP_RUBY(3, 3, 0), .tag = "v3_3_0",
	.facts = FACTS(
		SET(has_mn_threads,		true,				"vm_core.h"),
		SET(thread_wait_before_status,	104,				"thread_pthread.h"),
		SET(has_timer_thread,		true,				"thread_pthread.c"),
		SET(reuses_kernel_threads,	false,				"thread_pthread.c"),
		SET(gvl_node_is_shared,		false,				"thread_pthread.h"),
		SET(queues_without_waking,	true,				"thread_pthread.c"),
		SET(gvl_mutex,			RBP_GVL_MUTEX_BEFORE_OWNER,	"thread_pthread.h"),
		SET(barrier,			RBP_BARRIER_IN_SCHEDULER,	"vm_core.h"),
		SET(vm_scheduler_size,		272,				"vm_core.h"),

		SET(hashes,			RBP_HASH_EMBEDS_TABLE,		"internal/hash.h"),
		SET(data_embedding,		RBP_DATA_EMBEDDED_BY_TYPED_FLAG,
		    "include/ruby/internal/core/rtypeddata.h"),
		SET(may_have_ivar_id_tables,	false,				"shape.h"),
		SET(shape_list,			RBP_SHAPE_TREE_BY_POINTER,	"shape.h"),
		SET(shape_size,			40,				"shape.h"),
		SET(shape_too_complex_type,	4,				"shape.h"),
		SET(class_names,		RBP_CLASS_NAME_IN_FIELD,	"internal/class.h"),

		SET(gc_time_after_count,	8,				"gc.c"),
		SET(gc_sweep_time_after_count,	32,				"gc.c"),
		SET(page_flags,			12,				"gc.c"),
		SET(alloc_counters,		RBP_COUNTER_FOR_EACH_SIZE,	"gc.c"),
	),
	.late_instructions = (const char *const[]){ NULL }, /* tool/ruby_vm/views/_insn_entry.erb */
},
{
	.version = RBP_RUBY(3, 4, 0), .tag = "v3_4_0",
	.facts = FACTS(
		SET(frame_push,			RBP_FILL_FENCE_PUSH,		"vm_insnhelper.c"),
		SET(flag_shared,		RBP_USER_FLAG(0),		"include/ruby/internal/fl_type.h"),

		SET(may_have_modular_gc,	true,				"gc.c"),
		SET(page_list,			RBP_PAGES_IN_DARRAY,		"gc/default/default.c"),
		SET(page_start,			40,				"gc/default/default.c"),
		SET(page_freelist,		48,				"gc/default/default.c"),
		SET(page_bitmaps,		72,				"gc/default/default.c"),
		SET(free_lists,			RBP_FREE_LISTS_BY_POINTER,	"ractor_core.h"),
	),
},
{
	.version = RBP_RUBY(4, 0, 0), .tag = "v4.0.0",
	.facts = FACTS(
		SET(thread_wait_before_status,	112,				"thread_pthread.h"),

		SET(data_embedding,		RBP_DATA_EMBEDDED_BY_TYPE_BIT,
		    "include/ruby/internal/core/rtypeddata.h"),
		SET(data_ivars,			RBP_DATA_IVARS_IN_FIELDS_OBJECT,
		    "include/ruby/internal/core/rtypeddata.h"),
		SET(flag_ivars_embedded,	0,				"include/ruby/internal/core/robject.h"),
		SET(flag_ivars_apart,		RBP_USER_FLAG(4),		"include/ruby/internal/core/robject.h"),
		SET(shape_list,			RBP_SHAPE_TREE_IN_VARIABLE,	"shape.h"),
		SET(shape_parent,		24,				"shape.h"),
		SET(shape_next_index,		28,				"shape.h"),
		SET(shape_next_index_bits,	16,				"shape.h"),
		SET(shape_type,			32,				"shape.h"),
		SET(shape_id_bits,		19,				"shape.h"),
		SET(shape_too_complex_type,	0,				"shape.h"),
		SET(shape_too_complex_flag,	1 << 27,			"shape.h"),

		SET(class_embedded_ext,		24,				"internal/class.h"),
		SET(class_super,		32,				"internal/class.h"),
		SET(class_methods,		48,				"internal/class.h"),

		SET(alloc_counter_batch,	1024,				"gc/default/default.c"),
		SET(alloc_cache_size,		24,				"gc/default/default.c"),
	),
	/* internal/imemo.h. A patch release gave the unused 9 to cvar_entry. */
	.imemo_kinds = NAMES(FIRST_IMEMO_KINDS, "cvar_entry", "callinfo", "callcache", "constcache", "fields"),
},
{ 0 }
};
/* clang-format on */

static void apply(const struct rbp_ruby_release *row, struct rbp_layout *layout)
{
	for (const struct rbp_ruby_fact *fact = row->facts; fact->name; fact++)
		memcpy((char *)layout + fact->offset, &fact->value, sizeof(fact->value));
	if (row->imemo_kinds)
		layout->imemo_kinds = row->imemo_kinds;
	if (row->late_instructions)
		layout->late_instructions = row->late_instructions;
}

struct rbp_layout rbp_releases_layout(uint32_t version)
{
	const struct rbp_ruby_release *row = rbp_ruby_releases;
	struct rbp_layout layout = { .ruby = version };

	do
		apply(row++, &layout);
	while (row->version && row->version <= version);
	return layout;
}

bool rbp_releases_is_too_old(uint32_t version)
{
	return version < rbp_ruby_releases[0].version;
}
