#include "ruby/objects/mail.h"

#include <ctype.h>

#include "ruby/objects/objects.h"

/* Parameterized::DeliveryJob is a DeliveryJob. */
bool rbp_is_mail_job(const char *class)
{
	return strcmp(class, "ActionMailer::MailDeliveryJob") == 0 || strcmp(class, "ActionMailer::DeliveryJob") == 0;
}

char *rbp_identifier_read(struct rbp_copied_text text, const char *others)
{
	const unsigned char *bytes = text.bytes;

	for (size_t i = 0; i < RBP_MIN(text.length, text.limit); i++)
		if (isascii(bytes[i]) && !isalnum(bytes[i]) && !(bytes[i] && strchr(others, bytes[i])))
			return NULL;
	return text.length ? rbp_bytes_text(bytes, text.length, text.limit) : NULL;
}

char *rbp_mail_name(struct rbp_copied_text mailer, struct rbp_copied_text action)
{
	RBP_CLEANUP(rbp_free) char *class = rbp_identifier_read(mailer, "_:");
	RBP_CLEANUP(rbp_free) char *method = rbp_identifier_read(action, "_!?");

	return class && method ? rbp_format("%s#%s", class, method) : NULL;
}
