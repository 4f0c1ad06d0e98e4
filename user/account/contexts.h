/* What each row was for: an endpoint, and perhaps a span. A root span's last resource names all of its samples. */
#pragma once
#include "account/state.h"

void rbp_contexts_init(struct rbp_account *account);
uint32_t rbp_context_of(struct rbp_account *account, const struct rbp_context *seen);
bool rbp_context_has_root(const struct rbp_account *account, uint32_t context);
/* The same endpoint, with no ids among its labels. */
uint32_t rbp_context_without_span(struct rbp_account *account, uint32_t context);
/* "" for none. */
const char *rbp_context_endpoint(const struct rbp_account *account, uint32_t context);
void rbp_context_labels(const struct rbp_account *account, uint32_t context, struct rbp_profile *to,
			struct rbp_labels *labels);
/* As for thread labels. */
uint32_t rbp_context_keep(struct rbp_account *account, uint32_t context);
void rbp_contexts_turn_over(struct rbp_account *account);
void rbp_contexts_renew(struct rbp_account *account, struct rbp_copier *copier);
