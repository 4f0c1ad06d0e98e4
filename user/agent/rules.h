/*
 * Which processes the agent profiles. One is taken if no exclusion matches it and, of each kind of rule that has
 * inclusions, one does.
 */
#pragma once
#include "agent/invocations.h"
#include "engine/engine.h"
#include "kubernetes/pods.h"
#include "settings/setting.h"

enum rbp_rule_kind {
	RBP_RULE_COMMAND,
	RBP_RULE_CGROUP,
	RBP_RULE_USER,
	RBP_RULE_NAMESPACE, /* of Kubernetes */
	RBP_RULE_KERNEL_NAMESPACE,
	RBP_RULE_KINDS,
};

struct rbp_rule {
	enum rbp_rule_kind kind;
	bool excludes;
	const char *key;
	char *pattern; /* for a user, the number */
};

/* A zeroed one takes every process. */
struct rbp_rules {
	RBP_VEC(struct rbp_rule) list;
};

/* The keys of [select], each of which adds a rule. */
extern const struct rbp_settings rbp_rule_settings;

void rbp_rules_clear(struct rbp_rules *rules);
/* As lines of a config file, in the order in which they were given. */
void rbp_rules_write(const struct rbp_rules *rules, FILE *to);
bool rbp_rules_have(const struct rbp_rules *rules, enum rbp_rule_kind kind);
/* For the watcher. */
uint32_t rbp_rules_select_by(const struct rbp_rules *rules);

/*
 * Rules on commands need its `invocation`. A process in a pod that `pods`, which may be NULL, has yet to hear of passes
 * the rules for namespaces.
 */
bool rbp_rules_admit(const struct rbp_rules *rules, const struct rbp_applicant *applicant,
		     const struct rbp_invocation *invocation, struct rbp_pods *pods);
/* By those rules alone. */
bool rbp_rules_admit_namespace(const struct rbp_rules *rules, const char *name);
/* Does an exclusion of commands match a process that runs this file? `path` may be NULL. */
bool rbp_rules_exclude_script(const struct rbp_rules *rules, const char *path);
