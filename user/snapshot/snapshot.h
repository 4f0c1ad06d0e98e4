/*
 * Every thread of a Ruby process now: what it runs, and whom it waits for. Needs no BPF, and does not stop the process.
 *
 * So the threads are read one after another while they run, and a lock can change hands in between. A reading in which
 * a thread came or went, or a lock had no holder or two, is thrown away and made again, a few times at most.
 */
#pragma once
#include "snapshot/result.h"
#include "snapshot/steady.h"

/*
 * Fills a zeroed snapshot, which needs freeing also after a failure. Without `endpoint_of`, no thread has an endpoint.
 */
int rbp_snapshot_take(struct rbp_ruby *ruby, rbp_endpoint_reader *endpoint_of, struct rbp_snapshot *snapshot,
		      struct rbp_error *err);
void rbp_snapshot_free(struct rbp_snapshot *snapshot);
