/* Process IDs on a command line. */
#pragma once
#include "proc/process.h"
#include "settings/setting.h"

/* The start of a row. */
#define RBP_PID_FLAG .flag = "pid", .letter = 'p', .argument = "PID", .completes = RBP_COMPLETE_PID

extern const struct rbp_value_kind rbp_pid_value; /* int */

/* The -p of a command that takes several. It describes an rbp_pids, which gets each one once. */
extern const struct rbp_settings rbp_pids_settings;
