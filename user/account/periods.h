/*
 * Ending a period while the account goes on. Thread labels and contexts that are still in use move to new tables, and
 * the rest are freed with the old ones.
 */
#pragma once
#include "account/state.h"

/* Writes the threads that were cut or have ended, and starts the figures afresh. Thread labels and contexts stay. */
struct rbp_account_summary rbp_account_flush(struct rbp_account *account);
