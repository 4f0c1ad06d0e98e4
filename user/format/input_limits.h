/* What one input file may hold. docs/report.md and the readers' messages spell these out. */
#pragma once
#include "base/log.h"
#include "profile/profile.h"

#define RBP_INPUT_MAX_BYTES 1000000000 /* before and after decompression */
#define RBP_INPUT_MAX_DEPTH 65536
#define RBP_INPUT_MAX_NODES 30000000
#define RBP_INPUT_MAX_SAMPLES 16000000
#define RBP_INPUT_MAX_COMMENTS 8000000

/* Refuses a profile of a newer format, or one with numbers from which something could overflow. */
int rbp_input_check(const struct rbp_profile *profile, const char *name, struct rbp_error *err);
