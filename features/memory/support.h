/* Whether a host and a Ruby have what --alloc and --heap need. */
#pragma once
#include "engine/feature.h"

int rbp_memory_check(const struct rbp_engine_options *options, const struct rbp_ruby *ruby, struct rbp_error *err);
void rbp_memory_diagnose(const struct rbp_ruby *ruby, rbp_diagnosis *say);
