/*
 * One thing that is worth the user's attention, in words and in figures. The words are printable. Names among the
 * figures are raw, and are borrowed from the analysis, as all pointers to const are.
 */
#pragma once
#include "analysis/analysis.h"
#include "analysis/app_line.h"
#include "analysis/findings/kinds.h"
#include "analysis/place.h"

/* What a detail tells. */
enum rbp_role {
	RBP_ROLE_HOLDER,
	RBP_ROLE_CAUSE,
	RBP_ROLE_ALSO,
	RBP_ROLE_VICTIM,
	RBP_ROLE_DOUBT,
	RBP_ROLE_SLOWEST,
	RBP_ROLE_TRY,
	RBP_ROLES,
};

extern const char *const rbp_role_names[RBP_ROLES];

/* A line below the title. */
struct rbp_detail {
	enum rbp_role role;
	char *text;
};

struct rbp_group_time {
	const struct rbp_group *group;
	int64_t ns;
};

typedef RBP_VEC(struct rbp_group_time) rbp_group_times;

/* A method that caused a part of the loss, at the line where it caused most. */
struct rbp_culprit {
	struct rbp_place place;
	const char *call; /* the method that it called there, or NULL */
	int64_t ns;
	rbp_group_times groups; /* that it ran for, the largest first */
	const struct rbp_group *sole_group; /* the first of them if it has nearly all; else NULL */
};

/* A number that only some kinds of finding have. */
struct rbp_finding_figure {
	const char *key; /* in the JSON */
	int64_t value;
};

struct rbp_finding {
	enum rbp_finding_kind kind;
	int64_t lost_ns;
	char *title;
	char *arguments; /* those that make `rbperf report` show more of it */
	RBP_VEC(struct rbp_detail) details;
	RBP_VEC(struct rbp_culprit) culprits;
	rbp_group_times victims; /* with the time that each lost, the most first */
	RBP_VEC(struct rbp_finding_figure) figures;
	struct rbp_place site; /* where the time was lost, if that is one place; else its name is NULL */
	const struct rbp_call *call; /* the call to a dependency that it is about, or NULL */
	const struct rbp_memory_site *memory_culprit; /* or NULL */
	const struct rbp_capacity *capacity; /* whose advice it gives, or NULL */
};

typedef RBP_VEC(struct rbp_finding) rbp_findings;

/* Returns the new finding, for the caller to fill in. The pointer is good until the next is added. */
struct rbp_finding *rbp_finding_add(rbp_findings *findings, enum rbp_finding_kind kind, int64_t lost_ns,
				    const char *arguments, const char *title, ...) RBP_PRINTF(5, 6);
void rbp_finding_add_detail(struct rbp_finding *finding, enum rbp_role role, const char *format, ...) RBP_PRINTF(3, 4);
void rbp_finding_add_figure(struct rbp_finding *finding, const char *key, int64_t value);
/* Adds one line as a culprit. The group is the one that it ran for, or NULL if there are several. */
void rbp_finding_add_line(struct rbp_finding *finding, const struct rbp_profile *profile, struct rbp_app_line line,
			  struct rbp_group_time time);
/* The one of this kind that was added first, or NULL. */
struct rbp_finding *rbp_finding_of(const rbp_findings *findings, enum rbp_finding_kind kind);
void rbp_finding_remove(rbp_findings *findings, struct rbp_finding *finding);
void rbp_findings_free(rbp_findings *findings);

/* A group as a sentence names it, such as `thread "main"`. The caller frees it. */
char *rbp_group_text(const struct rbp_group *group);
