/* What each row was for: an endpoint, and perhaps a span and a dependency. A root span's last resource names all of its
 * samples. */
#pragma once
#include "account/state.h"

void rbp_contexts_init(struct rbp_account *account);
uint32_t rbp_context_of(struct rbp_account *account, const struct rbp_context *seen);
bool rbp_context_has_root(const struct rbp_account *account, uint32_t context);
/* The same endpoint, with no ids among its labels. */
uint32_t rbp_context_without_span(struct rbp_account *account, uint32_t context);
/* The same but for its endpoint, unless the user chose that. */
uint32_t rbp_context_renamed(struct rbp_account *account, uint32_t context, uint32_t endpoint);
/* What a pending one stands for so far; any other is itself. The rest of this file does this first. */
uint32_t rbp_context_so_far(const struct rbp_account *account, uint32_t context);
/* A string of the profile, or 0. */
uint32_t rbp_context_endpoint(const struct rbp_account *account, uint32_t context);
void rbp_context_labels(const struct rbp_account *account, uint32_t context, struct rbp_profile *to,
			struct rbp_labels *labels);
/* As for thread labels. */
uint32_t rbp_context_keep(struct rbp_account *account, uint32_t context);
void rbp_contexts_turn_over(struct rbp_account *account);
void rbp_contexts_renew(struct rbp_account *account, struct rbp_copier *copier);
