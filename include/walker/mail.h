/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The arguments of a job that ActionMailer's deliver_later made. */
#pragma once
#include "walker/values.h"

#define MAIL_DELIVER_0 0x5f726576696c6564ULL /* "deliver_" */
#define MAIL_DELIVER_1 0x21776f6eU /* "now!" */

/* The first three. What the application passed to the mailer comes after them, and is never read. */
struct rbp_mail {
	__u64 mailer, action, delivery;
};

RBP_INLINE bool rbp_mail_load(struct rbp_walker *walker, __u64 arguments, struct rbp_mail *mail)
{
	__u64 first;

	return value_load(walker, arguments) && value_type(walker) == RBP_T_ARRAY &&
	       rbp_array_elements(&walker->vm.layout, arguments, &walker->values.slot, &first) >= sizeof(*mail) / 8 &&
	       walker_read(walker, mail, sizeof(*mail), first);
}

/* Is the third "deliver_now" or "deliver_now!"? Another job takes other arguments, which are the user's data. */
RBP_INLINE bool rbp_mail_is_delivery(struct rbp_walker *walker, rbp_walker_ref ref, const struct rbp_mail *mail)
{
	__u32 length = rbp_value_text(ref, mail->delivery);
	__u32 wrong = (__u32)walker->values.text[1] ^ MAIL_DELIVER_1;

	return walker->values.text[0] == MAIL_DELIVER_0 && (length == 11 ? !(wrong << 8) : length == 12 && !wrong);
}
