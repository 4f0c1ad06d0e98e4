/* With --heap: how the classes of one process grew between censuses. */
#pragma once
#include "profile/profile.h"
#include "ruby/heap/census.h"

/* Zeroed, it has had no census. */
struct growth {
	struct rbp_heap_census *first, *last, *current;
	uint64_t first_ns, last_ns; /* when they were complete; the latter also when one was found to be current */
	uint32_t counted_at; /* the count of collections throughout the latest; 0 if it changed */
	uint64_t cost_ns; /* of the current one, or else of the latest */
	uint64_t ended_ns; /* of the latest, complete or not */
	struct rbp_error error; /* has a cause once a census has failed */
};

/* They recur, because nothing tells when a process is about to exit, and may take this share of the time. */
bool rbp_growth_is_due(const struct growth *growth, double share);
/* Goes on with a census, or begins one, until a time of rbp_now_ns(). Returns the CPU time that it took. */
uint64_t rbp_growth_step(struct growth *growth, const struct rbp_ruby *ruby, uint64_t until_ns);
/* Likewise takes a last census, however long that needs. */
uint64_t rbp_growth_finish(struct growth *growth, const struct rbp_ruby *ruby);
/* Adds the growth from the first census to the last to the profile's statistics. */
void rbp_growth_write(const struct growth *growth, int pid, struct rbp_profile *profile);
/* The last census becomes the first. */
void rbp_growth_restart(struct growth *growth);
void rbp_growth_free(struct growth *growth);
