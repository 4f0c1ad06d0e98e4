/* A snapshot for people. */
#pragma once
#include "snapshot/snapshot.h"

void rbp_snapshot_write(const struct rbp_snapshot *snapshot, FILE *out);
