/*
 * Corrects the weights of successive allocation samples. Each has a `number`: the VM's count of objects when it was
 * made. The numbers tell how many objects lie between two samples and, in a loop, from which of its lines each came.
 */
#pragma once
#include "base/util.h"

#define RBP_WEIGHTS_BATCH 1024

/* What made an object, and of which class and slot size. */
struct rbp_site {
	uint32_t stack, class;
};

struct rbp_weighed {
	uint64_t number;
	double weight;
	struct rbp_site site;
	bool in_loop; /* see loops.h */
};

/* The samples are in the order of their numbers. */
void rbp_weights_fit(struct rbp_weighed *samples, size_t count);
/* For at most a batch, from loops whose order varies or that no run has shown. */
void rbp_weights_even_out(struct rbp_weighed *samples, size_t count);
