#include "profile/processes.h"

struct rbp_process_name rbp_process_of(const struct rbp_profile *profile, uint32_t labels)
{
	const struct rbp_label *pid = rbp_label_find(profile, labels, RBP_LABEL_PID);
	struct rbp_process_name name = { .pid = pid ? RBP_MAX(pid->number, 0) : 0 };

	if (name.pid)
		rbp_process_set_instance(&name, rbp_label_text(profile, labels, RBP_LABEL_PROCESS_INSTANCE));
	return name;
}
