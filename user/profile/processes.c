#include "profile/processes.h"

#include <inttypes.h>
#include <string.h>

#define PREFIX "#process."
#define PID_DIGITS 19

struct rbp_process_name rbp_process_of(const struct rbp_profile *profile, uint32_t labels)
{
	const struct rbp_label *pid = rbp_profile_find_label(profile, labels, "pid");
	struct rbp_process_name name = { .pid = pid ? RBP_MAX(pid->number, 0) : 0 };

	if (name.pid)
		rbp_process_set_instance(&name, rbp_label_text(profile, labels, RBP_LABEL_PROCESS_INSTANCE));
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
		comment += 1 + rbp_process_set_instance(name, comment + 1);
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
