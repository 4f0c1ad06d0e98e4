#include "profile/processes.h"

#include <inttypes.h>
#include <string.h>

#define PREFIX "#process."
#define PID_DIGITS 19

static size_t read_instance(const char *text, struct rbp_process_name *name)
{
	size_t length = strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz");

	if (length >= sizeof(name->instance))
		return 0;
	memcpy(name->instance, text, length);
	return length;
}

struct rbp_process_name rbp_process_of(const struct rbp_profile *profile, uint32_t labels)
{
	const struct rbp_label *pid = rbp_profile_find_label(profile, labels, "pid");
	struct rbp_process_name name = { .pid = pid ? RBP_MAX(pid->number, 0) : 0 };

	if (name.pid)
		read_instance(rbp_profile_label_text(profile, labels, RBP_LABEL_INSTANCE), &name);
	return name;
}

const char *rbp_process_statistic(const char *comment, struct rbp_process_name *name)
{
	if (!rbp_starts_with(comment, PREFIX))
		return NULL;
	comment += strlen(PREFIX);
	size_t digits = strspn(comment, "0123456789");

	if (!digits || digits > PID_DIGITS)
		return NULL;
	*name = (struct rbp_process_name){ .pid = strtoll(comment, NULL, 10) };
	comment += digits;
	if (*comment == '-')
		comment += 1 + read_instance(comment + 1, name);
	return *comment == '.' && name->pid ? comment + 1 : NULL;
}

const char *rbp_statistic_value(const char *statistic, const char *key)
{
	return rbp_starts_with(statistic, key) && statistic[strlen(key)] == '=' ? statistic + strlen(key) + 1 : NULL;
}

struct rbp_process_prefix rbp_process_prefix(const struct rbp_process_name *name)
{
	struct rbp_process_prefix prefix;

	snprintf(prefix.text, sizeof(prefix.text), PREFIX "%" PRId64 "%s%s.", name->pid, *name->instance ? "-" : "",
		 name->instance);
	return prefix;
}
