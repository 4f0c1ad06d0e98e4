/* Names the jobs that deliver ActionMailer's mail, from what walker/mail.h has read. */
#pragma once
#include "ruby/vm/ruby.h"

/* Is this the name of a class that every mail job descends from? */
bool rbp_is_mail_job(const char *class);

/* A text as the walker copies it: `length` is one more than `limit` if it was cut. */
struct rbp_copied_text {
	const void *bytes;
	size_t length, limit;
};

/* NULL unless the text is made of letters, digits and `others`, as a name in a program is. The caller frees it. */
char *rbp_identifier_read(struct rbp_copied_text text, const char *others);
/* "UserMailer#welcome", or NULL if those are no such names. The caller frees it. */
char *rbp_mail_name(struct rbp_copied_text mailer, struct rbp_copied_text action);
