/* Holds the requests that keep their stacks, by the rule in profile/kept.h. Forks of one program share their places. */
#pragma once
#include "features/requests/tallies.h"
#include "profile/kept.h"

struct rbp_keeper {
	struct rbp_table shelves; /* one for each endpoint */
	size_t count; /* of requests */
	uint64_t taken; /* how many it has kept at some time */
	uint64_t refused; /* for want of room */
};

/* Who offers a request. */
struct rbp_offer {
	uint64_t target;
	uint32_t family;
	struct rbp_request_names names;
	bool root_differs; /* from that of others with its own name, so that it belongs with other requests */
};

struct rbp_keeper rbp_keeper_new(void);
/* Returns NULL unless it keeps a copy of the request. Then it returns that copy, for the caller to add the steps to. */
struct rbp_kept_request *rbp_keeper_offer(struct rbp_keeper *keeper, const struct rbp_offer *offer,
					  const struct rbp_kept_request *request);
/* Replaces a stand-in (RBP_NAME_TO_COME) among the holders. */
void rbp_keeper_name_holder(struct rbp_keeper *keeper, uint32_t stand_in, uint32_t endpoint);
/* Writes those of the target that no earlier call has. */
void rbp_keeper_save(struct rbp_keeper *keeper, uint64_t target, const struct rbp_sink *sink);
/* Gives up all those of the target. Unless `sink` is NULL, it writes them first. */
void rbp_keeper_flush(struct rbp_keeper *keeper, uint64_t target, const struct rbp_sink *sink);
