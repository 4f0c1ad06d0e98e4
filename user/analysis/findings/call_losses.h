/* Time that is lost to calls at one line: what the findings on calls have in common. */
#pragma once
#include "analysis/findings/call_costs.h"
#include "analysis/findings/finding.h"

/* That of one endpoint, or of the threads of one name. */
struct rbp_call_loss {
	const struct rbp_call_cost *cost;
	const struct rbp_call *call; /* the one to name */
	struct rbp_call_sum named; /* the calls that are like it */
	struct rbp_call_sum all; /* those, and any others that the loss is of */
	int64_t requests; /* that made them; 0 outside requests */
	double part; /* of the endpoint's time that those requests took, up to 1 */
	int64_t ns;
	int64_t gvl_wait_ns; /* besides */
	/* The rest is only for an N+1. */
	bool is_few; /* a request makes the calls only a few times */
	uint32_t loop; /* see rbp_call_loop_line() */
	const struct rbp_call_loss *next; /* the next line of its loop, the costliest first */
	struct rbp_call_sum joined; /* the named calls of those lines, with all that the lines add to `ns` */
};

typedef RBP_VEC(struct rbp_call_loss) rbp_call_losses;

/* The losses of one line. */
struct rbp_line_loss {
	uint32_t location;
	const struct rbp_call_loss *largest;
	int64_t ns;
	struct rbp_tally victims;
	struct rbp_call_sum named, all, joined;
	int64_t requests, gvl_wait_ns;
};

typedef RBP_VEC(struct rbp_line_loss) rbp_line_losses;

#define RBP_FEW_CALLS 3 /* the least that can be a loop's */

/* Whether calls like this one are, on average, slow for their dependency. */
bool rbp_calls_are_long(const struct rbp_call *call, struct rbp_call_sum calls);

void rbp_call_losses_free(rbp_call_losses *losses);
/* The largest first. They borrow from `losses`. */
rbp_line_losses rbp_line_losses_of(const rbp_call_losses *losses);
void rbp_line_losses_free(rbp_line_losses *lines);
/* Its named calls, and those of the other lines of its loop. */
int64_t rbp_line_loss_trips(const struct rbp_line_loss *line);

/* Adds a finding with its cause and figures. Its title goes on with whose time it was. */
struct rbp_finding *rbp_finding_add_calls(rbp_findings *findings, enum rbp_finding_kind kind,
					  const struct rbp_analysis *analysis, const struct rbp_line_loss *line,
					  const char *title);
/* Adds that of its call, if it is known. */
void rbp_finding_add_statement(struct rbp_finding *finding, const struct rbp_profile *profile);
/* Adds the waits for the GVL after the calls, if they matter, and the victims. */
void rbp_finding_add_call_details(struct rbp_finding *finding, const struct rbp_analysis *analysis,
				  const struct rbp_line_loss *line);

/* "PostgreSQL 127.0.0.1:5432"; and " (SELECT journals)" or "". Both are printable, and the caller frees them. */
char *rbp_called_text(const struct rbp_profile *profile, const struct rbp_call *call);
char *rbp_operation_aside(const struct rbp_profile *profile, const struct rbp_call *call);
/* "query" or "queries", "command" and so on. */
const char *rbp_call_noun(const struct rbp_call *call, int64_t count);

static inline bool rbp_call_is_sql(const struct rbp_call *call)
{
	return call->dependency == RBP_POSTGRES || call->dependency == RBP_MYSQL || call->dependency == RBP_SQLITE;
}
