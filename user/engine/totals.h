/* Gives the accounts the kernel's and the VM's totals as they stand, at a cut or a checkpoint. */
#pragma once
#include "engine/state.h"

/* Gives each account its collector's figures. */
void rbp_totals_note_gc(struct rbp_engine *engine);
/* That, and hands each live thread's totals to its account through `give`. Returns the time of those. */
uint64_t rbp_totals_read(struct rbp_engine *engine,
			 void (*give)(struct rbp_account *, const struct rbp_thread *, uint64_t));
