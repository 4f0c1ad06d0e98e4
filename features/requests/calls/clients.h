/* The methods of libraries that run once for each call, and the VM's clients that are made of them. */
#pragma once
#include "engine/feature.h"
#include "features/requests/abi/records.h"

struct rbp_calls;

enum rbp_client_family {
	RBP_SPEAKS_SQL,
	RBP_SPEAKS_REDIS,
	RBP_SPEAKS_MEMCACHED,
	RBP_SPEAKS_HTTP,
};

struct rbp_client_method {
	const char *name;
	const char *argument; /* the name of its first; NULL for any */
	enum rbp_client_kind kind;
	enum rbp_client_family family;
};

/* The feature's tag for this code, or 0. */
uint8_t rbp_clients_tag(const struct rbp_code *code);
/* NULL for a frame that is no client's. */
const struct rbp_client_method *rbp_client_of(const struct rbp_tagged_frame *frame);

/* These two change the VM's generation if they find a new one. This looks for each method by its name. */
void rbp_clients_seek(struct rbp_calls *calls);
/* This takes them from a stack, for those that have been aliased or replaced. */
void rbp_clients_take(struct rbp_calls *calls, const struct rbp_observation *observation);
bool rbp_clients_have(const struct rbp_calls *calls, enum rbp_client_family family);
