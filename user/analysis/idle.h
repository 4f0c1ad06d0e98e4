/*
 * Idle time is waiting for work. Whether a wait is that depends on its stack, and on what its thread does otherwise,
 * which a filter may remove. So that is learned from whole profiles first. docs/report.md has the rules.
 */
#pragma once
#include "analysis/responsible.h"

enum rbp_activity {
	RBP_BUSY,
	RBP_IDLE,
	RBP_STANDBY, /* busy only because a launched command's main thread is never idle: it waits while others work */
};

/* What threads did in the profiles so far. */
struct rbp_habits {
	struct rbp_table threads, servers, loops, launched;
};

struct rbp_habits rbp_habits_new(void);
void rbp_habits_clear(struct rbp_habits *habits);
void rbp_habits_learn(struct rbp_habits *habits, const struct rbp_profile *profile);

/* The activity of each sample, for the caller to free. A sample that has it in a label keeps that. */
uint8_t *rbp_activities_judge(const struct rbp_habits *habits, const struct rbp_responsible *responsible);
/* Gives each wait outside an endpoint that label. */
void rbp_activities_label(const struct rbp_habits *habits, struct rbp_profile *profile);
