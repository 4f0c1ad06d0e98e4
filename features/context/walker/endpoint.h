/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Captures the controller, action, job or mail of the entry points that a walk found. They may soon be gone. */
#pragma once
#include "walker/feature.h"

/* Copies a name to a field of RBP_ACTION_BYTES. Returns its length as the capture has it. */
RBP_INLINE __u8 endpoint_read_name(struct rbp_walker *walker, rbp_walker_ref ref, __u64 value, __u64 *to)
{
	__u32 length = rbp_value_text(ref, value);

	__builtin_memcpy(to, walker->values.text, RBP_ACTION_BYTES);
	return length > RBP_ACTION_BYTES ? RBP_ACTION_BYTES + 1 : length;
}

RBP_INLINE void endpoint_read_action(struct rbp_walker *walker, rbp_walker_ref ref, __u64 value)
{
	struct rbp_context_walk *context = &walker->record.context;

	if ((value & 0xff) == RBP_STATIC_SYMBOL)
		context->action_id = value >> 8;
	else
		context->action_length = endpoint_read_name(walker, ref, value, context->action);
}

/* A job that comes from a queue has only serialized arguments at first, which begin with the same Strings. */
RBP_STEP int rbp_endpoint_read_mail(rbp_walker_ref ref, __u64 job, __u64 class)
{
	struct rbp_walker *walker = walker_at(ref);

	/* There is room for one action. */
	if (!walker || walker->record.context.action_length)
		return 0;
	struct rbp_context_walk *context = &walker->record.context;
	struct rbp_open_object *object = &walker->values.object;
	struct rbp_mail mail = { 0 };

	walker->values.missed = false;
	if (!rbp_value_open(ref, job))
		return 0;
	/* What was learned about a singleton class would serve only this job. */
	object->slot.class = class;
	bool loaded = rbp_mail_load(walker, rbp_value_ivar(ref, job, RBP_IVAR_ARGUMENTS), &mail) ||
		      rbp_mail_load(walker, rbp_value_ivar(ref, job, RBP_IVAR_SERIALIZED_ARGUMENTS), &mail);

	if (walker->values.missed) {
		context->job = (struct rbp_captured_object){ .flags = object->slot.flags,
							     .class = object->slot.class,
							     .table = object->table };
		context->flags = RBP_CONTEXT_JOB_UNLEARNED;
	} else if (loaded && rbp_mail_is_delivery(walker, ref, &mail)) {
		context->mailer_length = endpoint_read_name(walker, ref, mail.mailer, context->mailer);
		context->action_length = endpoint_read_name(walker, ref, mail.action, context->action);
		context->flags = RBP_CONTEXT_MAIL;
	} else {
		context->flags = RBP_CONTEXT_NO_MAIL;
	}
	return 0;
}

/*
 * A class itself, or an object's class; or 0. ActiveJob's callbacks call instance_exec, which in some releases gives
 * the job a singleton class. That class dies with the job, so this passes over it.
 */
RBP_STEP __u64 rbp_endpoint_class(rbp_walker_ref ref, __u64 subject)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !value_load(walker, subject))
		return 0;
	if (value_type(walker) == RBP_T_CLASS)
		return subject;
	__u64 class = walker->values.slot.class;

	if (!walker->vm.layout.instance_exec_makes_singleton || !value_load(walker, class))
		return class;
	return walker->values.slot.flags & walker->vm.layout.flag_singleton ? walker->values.slot.words[0] : class;
}

/* `which` is 0 for the outermost entry point, and 1 for the next. Returns its flags. */
RBP_STEP int rbp_endpoint_read_frame(rbp_walker_ref ref, __u32 which)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const struct rbp_entry_frame *frame = &walker->context.frames[which & 1];
	const struct rbp_entry_point *entry_point =
		&walker->vm.context.entry_points[(frame->entry_point - 1) & (RBP_ENTRY_POINTS - 1)];
	struct rbp_context_walk *context = &walker->record.context;
	__u64 subject = frame->self, argument = 0;

	context->entry_points[which & 1] = frame->entry_point;
	/* Compiled code keeps the arguments of a leaf in registers. */
	if (entry_point->argument && !(frame->is_leaf && walker->walk.leaf_is_jit))
		argument = walk_stack_word(walker, frame->ep - entry_point->argument);
	if (entry_point->flags & RBP_ENTRY_ARGUMENT)
		subject = argument;
	context->classes[which & 1] = rbp_endpoint_class(ref, subject);
	if ((entry_point->flags & RBP_ENTRY_ACTION) && !which)
		endpoint_read_action(walker, ref, argument);
	if (!(entry_point->mail_jobs & rbp_mail_job_bit(context->classes[which & 1])))
		return entry_point->flags;
	if (entry_point->flags & RBP_ENTRY_JOB_CLASS)
		return entry_point->flags | RBP_ENTRY_TENTATIVE;
	rbp_endpoint_read_mail(ref, subject, context->classes[which & 1]);
	return entry_point->flags;
}

/* After rbp_walk(). */
RBP_INLINE void rbp_endpoint_read(struct rbp_walker *walker, rbp_walker_ref ref)
{
	/* Up to and with the span's id. */
	__builtin_memset(&walker->record.context, 0, __builtin_offsetof(struct rbp_context_walk, root_span_id));
	if (walker->record.failed || !walker->context.frames[0].entry_point)
		return;
	if ((rbp_endpoint_read_frame(ref, 0) & RBP_ENTRY_TENTATIVE) && walker->context.frames[1].entry_point)
		rbp_endpoint_read_frame(ref, 1);
}
