#include "analysis/findings/finding.h"

#include <string.h>

#include "analysis/wording.h"

const char *const rbp_role_names[RBP_ROLES] = {
	[RBP_ROLE_HOLDER] = "holder", [RBP_ROLE_CAUSE] = "cause",     [RBP_ROLE_VICTIM] = "victim",
	[RBP_ROLE_DOUBT] = "doubt",   [RBP_ROLE_SLOWEST] = "slowest", [RBP_ROLE_TRY] = "try",
	[RBP_ROLE_ALSO] = "also",
};

struct rbp_finding *rbp_finding_add(rbp_findings *findings, enum rbp_finding_kind kind, int64_t lost_ns,
				    const char *arguments, const char *title, ...)
{
	struct rbp_finding finding = { .kind = kind, .lost_ns = lost_ns, .arguments = rbp_format("%s", arguments) };
	va_list values;

	va_start(values, title);
	finding.title = rbp_sentence_new(title, values);
	va_end(values);
	RBP_VEC_PUSH(findings, finding);
	return &findings->items[findings->count - 1];
}

void rbp_finding_add_detail(struct rbp_finding *finding, enum rbp_role role, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	RBP_VEC_PUSH(&finding->details, { .role = role, .text = rbp_sentence_new(format, values) });
	va_end(values);
}

void rbp_finding_add_figure(struct rbp_finding *finding, const char *key, int64_t value)
{
	RBP_VEC_PUSH(&finding->figures, { .key = key, .value = value });
}

void rbp_finding_add_line(struct rbp_finding *finding, const struct rbp_profile *profile, struct rbp_app_line line,
			  struct rbp_group_time time)
{
	struct rbp_culprit culprit = { .place = rbp_place_of(profile, line.location),
				       .call = rbp_app_line_call(profile, line),
				       .ns = time.ns,
				       .sole_group = time.group };

	if (time.group)
		RBP_VEC_PUSH(&culprit.groups, time);
	RBP_VEC_PUSH(&finding->culprits, culprit);
}

struct rbp_finding *rbp_finding_of(const rbp_findings *findings, enum rbp_finding_kind kind)
{
	RBP_VEC_EACH(finding, findings)
		if (finding->kind == kind)
			return finding;
	return NULL;
}

static void finding_clear(struct rbp_finding *finding)
{
	free(finding->title);
	free(finding->arguments);
	RBP_VEC_EACH(detail, &finding->details)
		free(detail->text);
	RBP_VEC_FREE(&finding->details);
	RBP_VEC_EACH(culprit, &finding->culprits)
		RBP_VEC_FREE(&culprit->groups);
	RBP_VEC_FREE(&finding->culprits);
	RBP_VEC_FREE(&finding->victims);
	RBP_VEC_FREE(&finding->figures);
}

void rbp_finding_remove(rbp_findings *findings, struct rbp_finding *finding)
{
	finding_clear(finding);
	findings->count--;
	memmove(finding, finding + 1, (size_t)(findings->items + findings->count - finding) * sizeof(*finding));
}

void rbp_findings_free(rbp_findings *findings)
{
	RBP_VEC_EACH(finding, findings)
		finding_clear(finding);
	RBP_VEC_FREE(findings);
}

char *rbp_group_text(const struct rbp_group *group)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_name_text(group->name);

	switch (group->key.kind) {
	case RBP_GROUP_STACKLESS:
		return rbp_format("time without a stack");
	case RBP_GROUP_THREAD:
		return *name ? rbp_format("thread%s \"%s\"", group->is_pool ? "s" : "", name)
			     : rbp_format("an unknown thread");
	default:
		return RBP_TAKE(name);
	}
}
