/* What `rbperf doctor` says of requests. */
#pragma once
#include "engine/feature.h"

void rbp_requests_diagnose(const struct rbp_ruby *ruby, rbp_diagnosis *say);
