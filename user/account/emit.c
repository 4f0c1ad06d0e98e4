#include "account/emit.h"

#include <math.h>

#include "account/contexts.h"
#include "account/pools.h"
#include "base/redact.h"
#include "profile/states.h"

struct flag_name {
	uint32_t flag;
	const char *name;
};

/* gc_profile_record_flag (gc.c), in the order in which GC.latest_gc_info tests them. */
static const struct flag_name gc_causes[] = { { 0x100, "newobj" }, { 0x200, "malloc" },	 { 0x400, "method" },
					      { 0x800, "capi" },   { 0x1000, "stress" }, { 0, "" } };
static const struct flag_name gc_reasons[] = { { 0x1, "nofree" }, { 0x2, "oldgen" },	 { 0x4, "shady" },
					       { 0x8, "force" },  { 0x20, "oldmalloc" }, { 0, "" } };

static const char *name_of(const struct flag_name *names, uint32_t flags)
{
	while (names->flag && !(names->flag & flags))
		names++;
	return names->name;
}

static const struct thread_label *thread_label_at(const struct rbp_account *account, uint32_t index)
{
	return rbp_table_at(&account->thread_labels, index);
}

/* NULL for a thread that has only the kernel's name. */
static const char *thread_name(const struct rbp_account *account, const struct thread *thread, uint32_t index)
{
	bool is_main = (int)thread->tid == account->pid && !account->main_is_elsewhere;

	if (index == THREAD_LABEL_NATIVE && (is_main || !thread->is_reused))
		index = thread->thread_label;
	if (thread_label_at(account, index)->name)
		return rbp_profile_text(account->accounting->profile, thread_label_at(account, index)->name);
	if (index != THREAD_LABEL_NATIVE)
		return "(Unnamed thread)";
	if (is_main)
		return "main";
	/* Up to 3.2 a kernel thread stays for a while, in case another Ruby thread starts. */
	return thread->thread_label ? "(Between Ruby threads)" : NULL;
}

static void add_thread_name(struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id key,
			    const char *name, const struct thread *thread)
{
	RBP_CLEANUP(rbp_free) char *task = name ? NULL : rbp_redact_task(thread->totals.comm);

	rbp_label_add_text(profile, labels, key, name ? name : task);
}

static void add_thread_labels(struct rbp_account *account, const struct thread *thread, const struct row_key *key,
			      struct rbp_profile *profile, struct rbp_labels *labels)
{
	bool blame = row_is_blame(key);
	uint32_t thread_label = key->place.thread_label;

	if (blame) {
		add_thread_name(profile, labels, RBP_LABEL_VICTIM_THREAD_NAME,
				thread_name(account, thread, key->victim), thread);
		rbp_label_add_text(profile, labels, RBP_LABEL_VICTIM_ENDPOINT,
				   rbp_profile_text(account->accounting->profile,
						    rbp_context_endpoint(account, key->victim_context)));
	}
	rbp_context_labels(account, key->place.context, profile, labels);
	if (blame && thread_label == THREAD_LABEL_NATIVE)
		return;
	uint32_t id = thread_label_at(account, thread_label)->key.thread_id;

	if (id || (!blame && thread->tid))
		rbp_label_add_number(profile, labels, RBP_LABEL_THREAD_ID, id ? id : thread->tid);
	add_thread_name(profile, labels, RBP_LABEL_THREAD_NAME, thread_name(account, thread, thread_label), thread);
}

void rbp_account_attribution_labels(struct rbp_account *account, struct rbp_attribution attribution,
				    struct rbp_profile *to, struct rbp_labels *labels)
{
	rbp_label_add_number(to, labels, RBP_LABEL_PID, account->pid);
	add_thread_labels(account, &(struct thread){ .tid = attribution.tid == SHARED_TID ? 0 : attribution.tid },
			  &(struct row_key){ .place = { .thread_label = attribution.thread_label,
							.context = attribution.context } },
			  to, labels);
}

/* The VM tells no state of its timer thread, which only ever waits for the next thing to do. */
static enum rbp_state state_of(const struct thread *thread, const struct row_key *key)
{
	return thread && thread->is_timer && key->place.state == RBP_UNKNOWN ? RBP_WAIT : key->place.state;
}

void rbp_emit(struct rbp_account *account, const struct thread *thread, const struct row *row,
	      const double values[RBP_VALUES])
{
	struct rbp_profile *profile = rbp_accounting_sheet(account->accounting);
	const struct place *place = &row->key.place;
	struct rbp_labels labels = { .count = 0 };
	bool any = false;

	for (int i = 0; i < RBP_VALUES; i++)
		any |= values[i] >= 0.5;
	if (!any)
		return;
	rbp_label_add_number(profile, &labels, RBP_LABEL_PID, account->pid);
	rbp_label_add_text(profile, &labels, RBP_LABEL_STATE, rbp_state_names[state_of(thread, &row->key)]);
	if (thread)
		add_thread_labels(account, thread, &row->key, profile, &labels);
	if (place->pool)
		rbp_pool_labels(account, place->pool, profile, &labels);
	if (place->gc_info && rbp_account_knows_gc_kinds(account)) {
		rbp_label_add_text(profile, &labels, RBP_LABEL_GC_TYPE,
				   place->gc_info & RBP_GC_MAJOR_MASK ? "major" : "minor");
		rbp_label_add_text(profile, &labels, RBP_LABEL_GC_CAUSE, name_of(gc_causes, place->gc_info));
		rbp_label_add_text(profile, &labels, RBP_LABEL_GC_REASON, name_of(gc_reasons, place->gc_info));
	}
	if (account->accounting->timeline)
		rbp_label_add_number(profile, &labels, RBP_LABEL_END_TIMESTAMP_NS, (int64_t)row->end_ns);

	int64_t *sums = rbp_profile_sample(profile, place->stack, rbp_profile_labels(profile, &labels));
	for (int i = 0; i < RBP_VALUES; i++)
		sums[i] += llround(values[i]);
}
