/* A profiled process as the agent knows it: what was read from it when it was found, and its pod. */
#pragma once
#include "agent/invocations.h"
#include "export/identity.h"
#include "kubernetes/pods.h"
#include "proc/cgroup.h"
#include "ruby/layout/version.h"
#include "ruby/vm/ruby.h"

#define RBP_MAX_NAME_BYTES 200 /* longer values are cut */

struct rbp_subject {
	int pid;
	char service[RBP_MAX_NAME_BYTES], environment[RBP_MAX_NAME_BYTES], version[RBP_MAX_NAME_BYTES];
	char runtime_id[37];
	struct rbp_version_text ruby_version;
	struct rbp_placement placement;
	struct rbp_pod *pod; /* as last seen, or NULL */
	struct rbp_invocation *invocation; /* held; NULL without rules on commands */
	bool withheld; /* its samples are dropped until its pod is known, and the user has been warned */
};

/* A fork takes after its `parent`, which is otherwise NULL. */
struct rbp_subject *rbp_subject_new(const struct rbp_ruby *ruby, const struct rbp_subject *parent);
void rbp_subject_free(struct rbp_subject **subject);
/* It may be in another cgroup now, and so in another pod. */
void rbp_subject_move(struct rbp_subject *subject);
/* `pods` may be NULL. */
void rbp_subject_find_pod(struct rbp_subject *subject, struct rbp_pods *pods);
/* Borrows from the subject. `environment` is the one for processes that name none. */
struct rbp_identity rbp_subject_identity(const struct rbp_subject *subject, const char *host, const char *environment);
