/* A snapshot for programs. docs/live.md describes the keys. */
#pragma once
#include <jansson.h>

#include "snapshot/snapshot.h"

/* A new reference. */
json_t *rbp_snapshot_json(const struct rbp_snapshot *snapshot);
