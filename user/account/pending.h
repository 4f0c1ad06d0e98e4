/*
 * Contexts of requests that have no name yet. To give each request rows of its own, and name them at the end, would
 * make an account grow with every request. So a pending context lasts only until its request is named. All that has it
 * by then gets an ordinary one in its place, and its number is used again.
 */
#pragma once
#include "account/state.h"

/* As rbp_context_of(), but a pending one if `seen` asks for that. */
uint32_t rbp_pending_context(struct rbp_account *account, const struct rbp_context *seen);
/* As rbp_context_without_span(), but a pending one stays pending. */
uint32_t rbp_pending_without_span(struct rbp_account *account, uint32_t context);
/* The request that a context waits for, or 0. */
uint64_t rbp_pending_request(const struct rbp_account *account, uint32_t context);
/* Before the contexts are turned over. */
void rbp_pending_keep(struct rbp_account *account);
