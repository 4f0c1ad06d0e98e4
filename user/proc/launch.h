/* A command to profile, started on behalf of whoever ran sudo. */
#pragma once
#include <signal.h>
#include <sys/types.h>

#include "base/log.h"

struct rbp_launch {
	pid_t pid; /* 0: none, or reaped */
	int channel;
	const char *program;
	int status; /* as a shell would give it, once reaped or if it could not be run */
};

/* The user who ran sudo. Returns false when there is none. */
bool rbp_invoking_user(uid_t *user, gid_t *group);

/* Forks a child that waits. It ends by itself if rbperf does so first. */
int rbp_launch_prepare(struct rbp_launch *launch, char **argv, struct rbp_error *err);
/* Lets the child run its command. */
int rbp_launch_release(struct rbp_launch *launch, struct rbp_error *err);
/* Has it ended? Does not wait. */
bool rbp_launch_reap(struct rbp_launch *launch);
