#include "features/context/endpoints.h"

#include <string.h>

#include "base/redact.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/ivars.h"
#include "ruby/objects/mail.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"

#define MAX_CLASSES 16384

static const struct {
	const char *method;
	uint32_t flags;
} frameworks[RBP_ENTRY_POINTS] = {
	{ "ActionController::Metal.dispatch", RBP_ENTRY_ACTION },
	{ "ActionController::Metal#dispatch", RBP_ENTRY_ACTION },
	/* On the second thread of ActionController::Live. Mailers run it too. */
	{ "AbstractController::Base#process", RBP_ENTRY_ACTION | RBP_ENTRY_TENTATIVE },
	{ "ActiveJob::Execution::ClassMethods#perform_now", RBP_ENTRY_JOB_CLASS },
	{ "ActiveJob::Execution#perform_now", 0 },
	{ "ActiveJob::Logging#perform_now", 0 },
	{ "ActiveJob::Instrumentation#perform_now", 0 },
	/* Its job may be a wrapper of an ActiveJob. */
	{ "Sidekiq::Processor#execute_job", RBP_ENTRY_ARGUMENT | RBP_ENTRY_TENTATIVE },
};

enum family {
	OTHER,
	CONTROLLER,
	MAIL_JOB,
};

/* An address means one class for an epoch, as with a frame's. */
struct class
{
	uint64_t address;
	char *name; /* NULL for an anonymous one */
	struct rbp_anonymous anonymous;
	uint32_t epoch, old_epoch;
	enum family family;
	bool old;
};

uint8_t rbp_entry_point_named(const char *method)
{
	for (size_t i = 0; i < RBP_ENTRY_POINTS; i++)
		if (strcmp(method, frameworks[i].method) == 0)
			return i + 1;
	return 0;
}

bool rbp_entry_point_is_action(uint8_t entry_point)
{
	return entry_point && frameworks[entry_point - 1].flags == RBP_ENTRY_ACTION;
}

void rbp_entry_point_set(struct rbp_ruby *ruby, uint8_t index, uint64_t iseq)
{
	struct rbp_entry_point *entry_point = &ruby->vm.context.entry_points[index - 1];
	uint32_t flags = frameworks[index - 1].flags;

	if (entry_point->iseq == iseq)
		return;
	bool has_argument = iseq && (flags & (RBP_ENTRY_ACTION | RBP_ENTRY_ARGUMENT));

	*entry_point = (struct rbp_entry_point){ .iseq = iseq,
						 .argument = has_argument ? rbp_iseq_local(ruby, iseq, NULL) : 0,
						 .flags = flags,
						 .mail_jobs = entry_point->mail_jobs };
	ruby->vm.generation++;
}

struct rbp_table rbp_endpoint_cache(void)
{
	return RBP_TABLE(struct class, address);
}

void rbp_endpoint_cache_clear(struct rbp_table *cache)
{
	RBP_TABLE_EACH(struct class, class, cache)
		free(class->name);
	rbp_table_clear(cache);
}

static bool is_controller(const char *class)
{
	return strcmp(class, "ActionController::Metal") == 0;
}

static enum family family_of(const struct rbp_ruby *ruby, uint64_t class)
{
	if (rbp_class_descends(ruby, class, is_controller))
		return CONTROLLER;
	return rbp_class_descends(ruby, class, rbp_is_mail_job) ? MAIL_JOB : OTHER;
}

/* Is it sure to be the same class at the epochs of `wanted`? */
static bool is_still_right(const struct class *known, const struct class *wanted)
{
	return known->epoch == wanted->epoch ||
	       (known->old && known->old_epoch == wanted->old_epoch && known->epoch < wanted->epoch);
}

/* What was at this address when the collector was as in `then`; or NULL. Good until the next call. */
static const struct class *class_at(const struct rbp_ruby *ruby, struct rbp_table *cache, uint64_t address,
				    const struct rbp_gc *then)
{
	struct class *known = rbp_table_find(cache, &address);
	struct class class = { .address = address, .epoch = rbp_gc_epoch(then), .old_epoch = rbp_gc_old_epoch(then) };

	if (!then->flags)
		return NULL;
	if (known && is_still_right(known, &class) && !rbp_anonymous_is_named(ruby, &known->anonymous))
		return known;

	uint64_t real = rbp_class_real(ruby, address);
	RBP_CLEANUP(rbp_free) char *name = rbp_class_name(ruby, real);
	/* What was there before the sample and is there after it was there at the sample. */
	bool as_before = known && known->epoch < class.epoch && known->name && name && strcmp(known->name, name) == 0;

	class.anonymous = (struct rbp_anonymous){ name ? 0 : real, rbp_now_ns() };
	class.old = rbp_is_old(ruby, rbp_object_flags(ruby, address));
	class.family = as_before ? known->family : family_of(ruby, real);
	struct rbp_gc now = rbp_ruby_gc(ruby);
	class.old &= rbp_gc_old_epoch(&now) == class.old_epoch;
	if (!real || !now.flags || (rbp_gc_epoch(&now) != class.epoch && !class.old && !as_before))
		return NULL;

	if (!known && cache->count >= MAX_CLASSES)
		rbp_endpoint_cache_clear(cache);
	known = rbp_table_get(cache, &address, NULL);
	free(known->name);
	*known = class;
	known->name = RBP_TAKE(name);
	return known;
}

static bool is_job_wrapper(const char *class)
{
	return strcmp(class, "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper") == 0 ||
	       strcmp(class, "Sidekiq::ActiveJob::Wrapper") == 0;
}

/* A mailer runs a controller's method too, and a wrapper says less than the job in it. */
static bool yields_to_next_frame(const struct class *class, uint32_t flags)
{
	if (flags & RBP_ENTRY_ACTION)
		return class->family != CONTROLLER && (flags & RBP_ENTRY_TENTATIVE);
	return is_job_wrapper(class->name);
}

static char *read_action(const struct rbp_ruby *ruby, const struct rbp_context_walk *context)
{
	RBP_CLEANUP(rbp_free) char *action = NULL;

	if (context->action_id)
		action = rbp_symbols_name(ruby, context->action_id);
	else if (context->action_length && !(context->flags & RBP_CONTEXT_MAIL))
		action = rbp_bytes_text(context->action, context->action_length, RBP_ACTION_BYTES);
	return action ? rbp_redact_action(action) : NULL;
}

/* Has the walker read the arguments of this class's jobs from now on. */
static void note_mail_job(struct rbp_ruby *ruby, uint64_t class)
{
	for (size_t i = 0; i < RBP_ENTRY_POINTS; i++) {
		struct rbp_entry_point *entry_point = &ruby->vm.context.entry_points[i];

		if ((frameworks[i].flags & (RBP_ENTRY_ACTION | RBP_ENTRY_ARGUMENT)) ||
		    (entry_point->mail_jobs & rbp_mail_job_bit(class)))
			continue;
		entry_point->mail_jobs |= rbp_mail_job_bit(class);
		ruby->vm.generation++;
	}
}

/* A job whose arguments are not a mailer's goes by its class. */
static bool name_mail(const struct rbp_walk_record *record, const struct class *class, char **name)
{
	const struct rbp_context_walk *context = &record->context;

	if (context->flags & RBP_CONTEXT_MAIL)
		*name = rbp_mail_name(
			(struct rbp_copied_text){ context->mailer, context->mailer_length, RBP_ACTION_BYTES },
			(struct rbp_copied_text){ context->action, context->action_length, RBP_ACTION_BYTES });
	if (*name)
		return true;
	/* While objects are being moved, good arguments can look like none. */
	if (!(context->flags & (RBP_CONTEXT_MAIL | RBP_CONTEXT_NO_MAIL)) || !rbp_gc_is_still(&record->gc))
		return false;
	*name = class->name ? rbp_format("%s", class->name) : NULL;
	return true;
}

bool rbp_endpoint_name(struct rbp_ruby *ruby, struct rbp_table *cache, const struct rbp_walk_record *record,
		       const uint8_t entry_points[2], char **name)
{
	const struct rbp_context_walk *context = &record->context;

	for (int i = 0; i < 2; i++) {
		if (context->entry_points[i] != entry_points[i]) {
			/* Other code may have taken the entry point's address. If not, the next walk sets it again. */
			if (context->entry_points[i] && context->entry_points[i] != entry_points[1])
				rbp_entry_point_set(ruby, context->entry_points[i], 0);
			return !entry_points[0];
		}
		if (!entry_points[i])
			return true;

		uint32_t flags = frameworks[entry_points[i] - 1].flags;
		const struct class *class = class_at(ruby, cache, context->classes[i], &record->gc);
		if (class && class->family == MAIL_JOB) {
			note_mail_job(ruby, context->classes[i]);
			if ((flags & RBP_ENTRY_JOB_CLASS) && !i)
				continue;
			return name_mail(record, class, name);
		}
		if (!class || !class->name)
			return class;
		if (yields_to_next_frame(class, flags))
			continue;

		RBP_CLEANUP(rbp_free)
		char *action = (flags & RBP_ENTRY_ACTION) && !i ? read_action(ruby, context) : NULL;
		if (action)
			*name = rbp_format("%s#%s", class->name, action);
		else if (!(flags & RBP_ENTRY_ACTION))
			*name = rbp_format("%s", class->name);
		return true;
	}
	return true;
}

void rbp_endpoint_learn_job(const struct rbp_ruby *ruby, const struct rbp_walk_record *record)
{
	const struct rbp_captured_object *job = &record->context.job;
	struct rbp_slot slot = { .flags = job->flags, .class = job->class };

	rbp_ivars_learn_late(ruby, record, &slot, job->table, RBP_IVAR_ARGUMENTS);
	rbp_ivars_learn_late(ruby, record, &slot, job->table, RBP_IVAR_SERIALIZED_ARGUMENTS);
}
