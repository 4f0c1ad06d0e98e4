/*
 * A tracer's root span outranks an action or a route as a request's name. But a span is read only in a sample, and
 * most short requests have none. So those take the name that the root spans of their action have had, if all had one.
 */
#pragma once
#include "profile/copy.h"

/* A request's two names, as strings of the profile. */
struct rbp_request_names {
	uint32_t own; /* its action, route, path or job */
	uint32_t root; /* 0 if no sample showed one */
};

/* For all processes. Forks of one program share what any of them has shown. */
struct rbp_table rbp_roots_new(void);
void rbp_roots_note(struct rbp_table *roots, uint32_t family, struct rbp_request_names names);
/* The endpoint of a request with these names, by what is known so far. */
uint32_t rbp_roots_endpoint(const struct rbp_table *roots, uint32_t family, struct rbp_request_names names);
/*
 * Have requests with this name of their own had several root names? Then each of those has only some of its requests.
 */
bool rbp_roots_differ(const struct rbp_table *roots, uint32_t family, uint32_t own);
/* Moves to the copier's new profile. */
void rbp_roots_renew(struct rbp_table *roots, struct rbp_copier *copier);
