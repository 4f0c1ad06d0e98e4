#include "cmd/commands.h"

/* Each is defined in the file of its name. */
extern const struct rbp_command rbp_record_command, rbp_report_command, rbp_diff_command, rbp_snapshot_command,
	rbp_top_command, rbp_agent_command, rbp_doctor_command, rbp_layout_command;

const struct rbp_command *const rbp_commands[] = {
	&rbp_record_command,   &rbp_report_command, &rbp_diff_command,
	&rbp_snapshot_command, &rbp_top_command,    &rbp_agent_command,
	&rbp_doctor_command,   &rbp_layout_command, NULL,
};
