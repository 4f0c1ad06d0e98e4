#include "agent/rules.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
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

/* `pattern` is as a link in /proc/PID/ns reads: "pid:[4026531836]". */
static bool is_in_namespace(const char *directory, const char *pattern)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format("%s/ns/%.*s", directory, (int)strcspn(pattern, ":"), pattern);
	char link[64] = "";

	return readlink(path, link, sizeof(link) - 1) > 0 && strcmp(link, pattern) == 0;
}

static uint32_t matches_of(const struct rbp_rules *rules, enum rbp_rule_kind kind, const char *fact)
{
	uint32_t found = 0;
	bool limited = false;

	RBP_VEC_EACH(rule, &rules->list) {
		if (rule->kind != kind)
			continue;
		bool matches = kind == RBP_RULE_CGROUP		   ? rbp_cgroup_matches(fact, rule->pattern)
			       : kind == RBP_RULE_KERNEL_NAMESPACE ? is_in_namespace(fact, rule->pattern)
								   : !fnmatch(rule->pattern, fact, 0);

		if (matches)
			found |= rule->excludes ? EXCLUDED : INCLUDED;
		limited |= !rule->excludes;
	}
	return limited ? found : found | INCLUDED;
}

static bool passes(const struct rbp_rules *rules, enum rbp_rule_kind kind, const char *fact)
{
	return matches_of(rules, kind, fact) == INCLUDED;
}

bool rbp_rules_admit_namespace(const struct rbp_rules *rules, const char *name)
{
	return passes(rules, RBP_RULE_NAMESPACE, name);
}

bool rbp_rules_exclude_script(const struct rbp_rules *rules, const char *path)
{
	return path && (matches_of(rules, RBP_RULE_COMMAND, path) & EXCLUDED);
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
			   const struct rbp_origin *origin)
{
	char line[RBP_COMMAND_BYTES + 1];

	if (!origin->command || rbp_rules_exclude_script(rules, origin->script))
		return false;
	uint32_t first = matches_of(rules, RBP_RULE_COMMAND, origin->command);

	rbp_command_join(arguments, size, line);
	return (matches_of(rules, RBP_RULE_COMMAND, line) | (origin->is_title ? first & INCLUDED : first)) == INCLUDED;
}

static bool passes_kind(const struct rbp_rules *rules, enum rbp_rule_kind kind, const struct rbp_applicant *applicant,
			const struct rbp_origin *origin, struct rbp_pods *pods)
{
	static const char *const files[] = { "cmdline", "cgroup", "status", "cgroup" };
	RBP_CLEANUP(rbp_free) char *directory = rbp_format("/proc/%d", applicant->pid);
	char user[16] = "";

	if (kind == RBP_RULE_KERNEL_NAMESPACE)
		return passes(rules, kind, directory);
	RBP_CLEANUP(rbp_free) char *path = rbp_format("%s/%s", directory, files[kind]);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_error ignored;

	if (rbp_file_read(path, 8 << 20, &text, &ignored))
		return false;
	if (kind == RBP_RULE_COMMAND)
		return passes_command(rules, text.data, text.size, origin);
	if (kind == RBP_RULE_NAMESPACE)
		return passes_pod(rules, text.data, pods);
	if (kind == RBP_RULE_CGROUP)
		return passes(rules, kind, text.data);
	/* The effective one. */
	const char *line = strstr(text.data, "\nUid:");
	return line && sscanf(line, "\nUid: %*s %15s", user) == 1 && passes(rules, kind, user);
}

/* By the record where that tells, as the process may have changed again, or gone. */
static bool passes_change(const struct rbp_rules *rules, enum rbp_rule_kind kind, const struct rbp_applicant *applicant,
			  const struct rbp_origin *origin, struct rbp_pods *pods)
{
	const struct rbp_change_record *change = applicant->change;
	char user[16];

	if (kind == RBP_RULE_USER) {
		snprintf(user, sizeof(user), "%u", change->user);
		return !(change->flags & RBP_CHANGE_USER) || passes(rules, kind, user);
	}
	if (kind == RBP_RULE_COMMAND && change->command_bytes)
		return passes_command(rules, change->command, change->command_bytes, origin);
	return kind == RBP_RULE_KERNEL_NAMESPACE ||
	       !(change->flags & (kind == RBP_RULE_COMMAND ? RBP_CHANGE_UNREAD : RBP_CHANGE_MOVED)) ||
	       passes_kind(rules, kind, applicant, origin, pods);
}

bool rbp_rules_admit(const struct rbp_rules *rules, const struct rbp_applicant *applicant,
		     const struct rbp_origin *origin, struct rbp_pods *pods)
{
	for (enum rbp_rule_kind kind = 0; kind < RBP_RULE_KINDS; kind++)
		if (rbp_rules_have(rules, kind) &&
		    !(applicant->change ? passes_change : passes_kind)(rules, kind, applicant, origin, pods))
			return false;
	return true;
}

uint32_t rbp_rules_select_by(const struct rbp_rules *rules)
{
	static const uint32_t by[RBP_RULE_KINDS] = { RBP_BY_COMMAND, RBP_BY_CGROUP, RBP_BY_USER, RBP_BY_CGROUP };
	uint32_t all = 0;

	RBP_VEC_EACH(rule, &rules->list)
		all |= by[rule->kind];
	return all;
}
