/* Gives requests their names, as strings of the profile. A client chooses a path, so the names have a limit. */
#pragma once
#include "features/requests/state.h"

#define MAX_REQUEST_NAMES 4096

void rbp_endpoints_init(struct requests_target *own);
/* 0 if the name cannot be read. */
uint32_t rbp_endpoints_name(struct requests_target *own, const struct rbp_request_name *name);
/* At the end of a period. */
void rbp_endpoints_clear(struct requests_target *own);
