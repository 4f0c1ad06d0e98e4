/* From what was copied of a request's env, or a job's Hash, to its name and the time that it was enqueued. */
#pragma once
#include "features/requests/abi/records.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/lookup.h"

/* One process's. All but the table is borrowed. */
struct rbp_namer {
	const struct rbp_ruby *ruby;
	uint64_t target;
	struct rbp_lookup *lookup;
	struct rbp_reader *reader;
	struct rbp_table routes; /* of Grape's, by address */
};

struct rbp_namer rbp_namer_new(const struct rbp_ruby *ruby, uint64_t target, struct rbp_lookup *lookup,
			       struct rbp_reader *reader);
/* It can be used again. */
void rbp_namer_clear(struct rbp_namer *namer);

/* Are its source and its lengths in bounds? The rest need that. */
bool rbp_name_is_valid(const struct rbp_request_name *name);
/* The same for any two that have the same text. */
uint64_t rbp_name_hash(const struct rbp_request_name *name);
/* NULL if it cannot be read. The caller frees it. */
char *rbp_name_resolve(struct rbp_namer *namer, const struct rbp_request_name *name);
/* When a job became due, since the Unix epoch; or 0 if that is not known to the millisecond. */
int64_t rbp_name_due_ns(const struct rbp_request_name *name);
