/* What calls are labelled with: their peers, operations and statements. Nothing else of a call is ever stored. */
#pragma once
#include "features/requests/calls/state.h"

void rbp_texts_init(struct rbp_calls *calls);
/* A period has ended: there is room for new ones again. */
void rbp_texts_flush(struct rbp_calls *calls);
void rbp_texts_renew(struct rbp_calls *calls, struct rbp_copier *copier);
void rbp_texts_clear(struct rbp_calls *calls);

void rbp_peer_take(struct rbp_calls *calls, const struct rbp_peer_record *record);
/* NULL for 0, and for one that is not known. */
struct peer *rbp_peer_find(struct rbp_calls *calls, uint64_t id);
/* Of a call or a wait that this library made. `peer` may be NULL. */
enum rbp_dependency rbp_peer_dependency(struct peer *peer, enum rbp_dependency library);

/* Strings of the profile, or 0. */
struct rbp_call_texts {
	uint32_t operation, statement;
};

struct rbp_call_texts rbp_call_texts_of(struct rbp_calls *calls, const struct rbp_call_record *record,
					enum rbp_dependency library);
