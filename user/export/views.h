/* A period as the profiles of Go's runtime, one kind in each, which is what Pyroscope, Parca and Alloy expect. */
#pragma once
#include "export/slice.h"

enum rbp_view_kind {
	RBP_VIEW_CPU,
	RBP_VIEW_WALL,
	RBP_VIEW_BLOCK,
	RBP_VIEW_MUTEX,
	RBP_VIEW_MEMORY,
	RBP_VIEWS
};

/* A zeroed one keeps everything. */
struct rbp_view_limits {
	rbp_label_test *keep_label;
	size_t label_bytes, depth; /* a deeper stack keeps both ends */
};

/* Pyroscope's name for it. */
const char *rbp_view_name(enum rbp_view_kind view);
/* An empty profile with the view's sample types, and the period's times. */
struct rbp_profile *rbp_view_new(enum rbp_view_kind view, const struct rbp_profile *period);
void rbp_view_add(struct rbp_profile *to, enum rbp_view_kind view, const struct rbp_slice *slice,
		  const struct rbp_view_limits *limits);
