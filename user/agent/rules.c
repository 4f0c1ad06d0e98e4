#include "agent/rules.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "base/units.h"
#include "proc/by_pid.h"
#include "proc/cgroup.h"
#include "settings/values.h"

#define NAMESPACE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-*?[]!"

/* What the rules of one kind make of a process. */
enum {
	INCLUDED = 1 << 0,
	EXCLUDED = 1 << 1,
};

static int check_cgroup(char *pattern, struct rbp_error *err)
{
	for (size_t length = strlen(pattern); length > 1 && pattern[length - 1] == '/';)
		pattern[--length] = 0;
	if ((*pattern == '/' || *pattern == '*') && !rbp_starts_with(pattern, "/sys/fs/cgroup"))
		return 0;
	return rbp_fail(err, -EINVAL, "write it as /proc/PID/cgroup does, such as /system.slice/shop.service",
			"'%.200s' can match no cgroup", pattern);
}

/* A rule that can match nothing would leave out, or let in, processes without a word. */
static int check_namespace(const char *pattern, enum rbp_rule_kind *kind, struct rbp_error *err)
{
	if (!fnmatch("@(cgroup|ipc|mnt|net|pid|time|user|uts):\\[+([0-9])]", pattern, FNM_EXTMATCH))
		*kind = RBP_RULE_KERNEL_NAMESPACE;
	else if (pattern[strspn(pattern, NAMESPACE_CHARACTERS)])
		return rbp_fail(err, -EINVAL, "give a pod's, such as shop-*, or the kernel's, such as pid:[4026531836]",
				"'%.200s' can match no namespace", pattern);
	return 0;
}

/* Replaces a name with its ID. */
static int number_user(char **name, struct rbp_error *err)
{
	uint64_t number;

	if (rbp_integer_parse(*name, 0, UINT32_MAX, &number)) {
		const struct passwd *user = getpwnam(*name);

		if (!user)
			return rbp_fail(err, -EINVAL, "give a user of this host, or a numeric user ID",
					"there is no user '%.200s'", *name);
		number = user->pw_uid;
	}
	free(*name);
	*name = rbp_format("%" PRIu64, number);
	return 0;
}

static int add_rule(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *pattern = rbp_format("%s", given->text);
	struct rbp_rules *rules = member;
	enum rbp_rule_kind kind = given->setting->variant;
	const char *key = given->setting->key;

	if (kind != RBP_RULE_COMMAND && strpbrk(pattern, ", "))
		return rbp_fail(err, -EINVAL, "repeat the key for each; in a pattern, ? matches a comma or a space",
				"%s takes one value, not a list", key);
	if ((kind == RBP_RULE_CGROUP && check_cgroup(pattern, err)) ||
	    (kind == RBP_RULE_USER && number_user(&pattern, err)) ||
	    (kind == RBP_RULE_NAMESPACE && check_namespace(pattern, &kind, err)))
		return -EINVAL;
	RBP_VEC_PUSH(&rules->list, (struct rbp_rule){ .kind = kind,
						      .excludes = rbp_starts_with(key, "exclude_"),
						      .key = key,
						      .pattern = RBP_TAKE(pattern) });
	return 0;
}

static const struct rbp_value_kind rule_value = { .size = sizeof(struct rbp_rules),
						  .parse = add_rule,
						  .repeats = true };

#define RULE(rule_kind) .kind = &rule_value, .size = sizeof(struct rbp_rules), .variant = (rule_kind)

static const struct rbp_setting rows[] = {
	{ .key = "include_command", RULE(RBP_RULE_COMMAND) },
	{ .key = "exclude_command", RULE(RBP_RULE_COMMAND) },
	{ .key = "include_cgroup", RULE(RBP_RULE_CGROUP) },
	{ .key = "exclude_cgroup", RULE(RBP_RULE_CGROUP) },
	{ .key = "include_user", RULE(RBP_RULE_USER) },
	{ .key = "exclude_user", RULE(RBP_RULE_USER) },
	{ .key = "include_namespace", RULE(RBP_RULE_NAMESPACE) },
	{ .key = "exclude_namespace", RULE(RBP_RULE_NAMESPACE) },
};

const struct rbp_settings rbp_rule_settings = { RBP_ROWS(rows) };

void rbp_rules_clear(struct rbp_rules *rules)
{
	RBP_VEC_EACH(rule, &rules->list)
		free(rule->pattern);
	RBP_VEC_FREE(&rules->list);
}

void rbp_rules_write(const struct rbp_rules *rules, FILE *to)
{
	RBP_VEC_EACH(rule, &rules->list)
		rbp_text_print(rule->key, &rule->pattern, to);
}

bool rbp_rules_have(const struct rbp_rules *rules, enum rbp_rule_kind kind)
{
	RBP_VEC_EACH(rule, &rules->list)
		if (rule->kind == kind)
			return true;
	return false;
}

/* What a rule is tried on. */
struct candidate {
	int pid; /* for a kernel namespace */
	const char *text; /* for the other kinds */
};

static bool matches(const struct rbp_rule *rule, struct candidate candidate)
{
	if (rule->kind == RBP_RULE_KERNEL_NAMESPACE)
		return rbp_proc_is_in_namespace(candidate.pid, rule->pattern);
	if (rule->kind == RBP_RULE_CGROUP)
		return rbp_cgroup_matches(candidate.text, rule->pattern);
	return !fnmatch(rule->pattern, candidate.text, 0);
}

/* INCLUDED, EXCLUDED, both or neither. A kind without inclusions includes everything. */
static uint32_t judge(const struct rbp_rules *rules, enum rbp_rule_kind kind, struct candidate candidate)
{
	uint32_t found = 0;
	bool has_inclusions = false;

	RBP_VEC_EACH(rule, &rules->list) {
		if (rule->kind != kind)
			continue;
		if (matches(rule, candidate))
			found |= rule->excludes ? EXCLUDED : INCLUDED;
		has_inclusions |= !rule->excludes;
	}
	return has_inclusions ? found : found | INCLUDED;
}

static uint32_t judge_command(const struct rbp_rules *rules, const char *line)
{
	return judge(rules, RBP_RULE_COMMAND, (struct candidate){ .text = line });
}

static bool passes(const struct rbp_rules *rules, enum rbp_rule_kind kind, const char *text)
{
	return judge(rules, kind, (struct candidate){ .text = text }) == INCLUDED;
}

static bool passes_user(const struct rbp_rules *rules, uid_t user)
{
	char number[16];

	snprintf(number, sizeof(number), "%u", user);
	return passes(rules, RBP_RULE_USER, number);
}

bool rbp_rules_admit_namespace(const struct rbp_rules *rules, const char *name)
{
	return passes(rules, RBP_RULE_NAMESPACE, name);
}

bool rbp_rules_exclude_script(const struct rbp_rules *rules, const char *path)
{
	return path && (judge_command(rules, path) & EXCLUDED);
}

static bool passes_pod(const struct rbp_rules *rules, const char *cgroups, struct rbp_pods *pods)
{
	struct rbp_placement placement = rbp_cgroup_placement(cgroups);
	struct rbp_pod pod;

	if (pods && rbp_pods_find(pods, placement.container_id, placement.pod_uid, &pod))
		return rbp_rules_admit_namespace(rules, pod.namespace);
	return *placement.pod_uid || rbp_rules_admit_namespace(rules, "");
}

/*
 * A server's title takes the place of the command line that it was chosen by, so what that matched holds for good.
 * Where the first that is seen is a title already, which is a single argument, an exclusion lasts only as long as it.
 */
static bool passes_command(const struct rbp_rules *rules, const char *arguments, size_t size,
			   const struct rbp_invocation *invocation)
{
	char line[RBP_COMMAND_BYTES + 1];

	if (!invocation->command || rbp_rules_exclude_script(rules, invocation->script))
		return false;
	uint32_t first = judge_command(rules, invocation->command);

	rbp_command_join(arguments, size, line);
	return (judge_command(rules, line) | (invocation->is_title ? first & INCLUDED : first)) == INCLUDED;
}

/* By what /proc shows now. */
static bool passes_kind(const struct rbp_rules *rules, enum rbp_rule_kind kind, const struct rbp_applicant *applicant,
			const struct rbp_invocation *invocation, struct rbp_pods *pods)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	int pid = applicant->pid;
	uid_t user;

	switch (kind) {
	case RBP_RULE_COMMAND:
		return !rbp_proc_read(pid, "cmdline", &text) && passes_command(rules, text.data, text.size, invocation);
	case RBP_RULE_CGROUP:
		return !rbp_proc_read(pid, "cgroup", &text) && passes(rules, kind, text.data);
	case RBP_RULE_USER:
		return rbp_proc_effective_user(pid, &user) && passes_user(rules, user);
	case RBP_RULE_NAMESPACE:
		return !rbp_proc_read(pid, "cgroup", &text) && passes_pod(rules, text.data, pods);
	default:
		return judge(rules, kind, (struct candidate){ .pid = pid }) == INCLUDED;
	}
}

/* By the record where that tells, as the process may have changed again, or gone. What has not changed passes. */
static bool passes_change(const struct rbp_rules *rules, enum rbp_rule_kind kind, const struct rbp_applicant *applicant,
			  const struct rbp_invocation *invocation, struct rbp_pods *pods)
{
	const struct rbp_change_record *change = applicant->change;

	switch (kind) {
	case RBP_RULE_COMMAND:
		if (change->command_bytes)
			return passes_command(rules, change->command, change->command_bytes, invocation);
		return !(change->flags & RBP_CHANGE_UNREAD) || passes_kind(rules, kind, applicant, invocation, pods);
	case RBP_RULE_USER:
		return !(change->flags & RBP_CHANGE_USER) || passes_user(rules, change->user);
	case RBP_RULE_CGROUP:
	case RBP_RULE_NAMESPACE:
		return !(change->flags & RBP_CHANGE_MOVED) || passes_kind(rules, kind, applicant, invocation, pods);
	default:
		return true;
	}
}

bool rbp_rules_admit(const struct rbp_rules *rules, const struct rbp_applicant *applicant,
		     const struct rbp_invocation *invocation, struct rbp_pods *pods)
{
	for (enum rbp_rule_kind kind = 0; kind < RBP_RULE_KINDS; kind++)
		if (rbp_rules_have(rules, kind) &&
		    !(applicant->change ? passes_change : passes_kind)(rules, kind, applicant, invocation, pods))
			return false;
	return true;
}

uint32_t rbp_rules_select_by(const struct rbp_rules *rules)
{
	static const uint32_t by[RBP_RULE_KINDS] = {
		[RBP_RULE_COMMAND] = RBP_BY_COMMAND,
		[RBP_RULE_CGROUP] = RBP_BY_CGROUP,
		[RBP_RULE_USER] = RBP_BY_USER,
		[RBP_RULE_NAMESPACE] = RBP_BY_CGROUP,
	};
	uint32_t all = 0;

	RBP_VEC_EACH(rule, &rules->list)
		all |= by[rule->kind];
	return all;
}
