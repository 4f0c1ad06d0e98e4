/* Tells idle time, which is waiting for work, from busy time. docs/report.md has the rules. */
#pragma once
#include "analysis/habits.h"
#include "analysis/responsible.h"

enum rbp_activity {
	RBP_BUSY,
	RBP_IDLE,
	RBP_STANDBY, /* busy only because a launched command's main thread is never idle: it waits while others work */
};

/* The activity of each sample, for the caller to free. A sample that has it in a label keeps that. */
uint8_t *rbp_activities_judge(const struct rbp_habits *habits, const struct rbp_responsible *responsible);
/* Gives each wait outside a request that label. */
void rbp_activities_label(const struct rbp_habits *habits, struct rbp_profile *profile);
