/* One cause is one finding: tests of whether an earlier finding has told a line. */
#pragma once
#include "analysis/findings/finding.h"

struct rbp_told {
	const struct rbp_analysis *analysis;
	const rbp_findings *findings;
	struct rbp_table lock_holders;
};

/* It borrows both. */
struct rbp_told rbp_told_new(const struct rbp_analysis *analysis, const rbp_findings *findings);
void rbp_told_clear(struct rbp_told *told);
/*
 * Whether the time that a group lost at a line is told: as an N+1, a slow call, the cause of a tail, or the holder of
 * what others waited for. The line alone does not decide, as it may be a wrapper's, through which all calls go.
 */
bool rbp_loss_is_told(const struct rbp_told *told, uint32_t location, struct rbp_group_time loss);

bool rbp_is_same_line(struct rbp_place one, struct rbp_place other);
/* Whether any of its frames is at that location's file and line, in a block or not. */
bool rbp_stack_has_line(const struct rbp_profile *profile, uint32_t stack, uint32_t location);
