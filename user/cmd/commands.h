/* The list of commands. */
#pragma once
#include "cmd/command.h"

/* In the order of `rbperf --help`, up to a NULL. */
extern const struct rbp_command *const rbp_commands[];
