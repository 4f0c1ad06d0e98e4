/* The /debug/pprof/ routes, and the token that guards them. */
#pragma once
#include "export/pull.h"
#include "http/server.h"

/* Answers any path but /metrics, /healthz and /livez. */
struct rbp_answer rbp_routes_answer(struct rbp_pull *pull, const struct rbp_query *query);
/* False, too, if the file cannot be read. */
bool rbp_routes_authorized(const char *token_file, const struct rbp_query *query);
