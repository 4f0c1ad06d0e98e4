/*
 * Puts a profile in an order that depends only on what it holds. Rankings break their ties by ids, so a sum that was
 * made in another order would otherwise give another report.
 */
#pragma once
#include "profile/profile.h"

/*
 * Copies the samples of `from` into `to`, which has its types and nothing else yet. `without` says for each label set
 * whether it loses that label.
 */
void rbp_profile_copy_in_order(struct rbp_profile *to, const struct rbp_profile *from, enum rbp_label_id label,
			       const bool *without);
