/* Finds the methods that run once for each request or job, and makes the VM's markers of them. */
#pragma once
#include "engine/feature.h"
#include "features/requests/abi/records.h"
#include "ruby/objects/lookup.h"

/* The feature's tags from 1 to this are those of markers. */
#define RBP_MARKER_TAGS 224

/* One process's. */
struct rbp_markers {
	const struct rbp_needs *needs; /* borrowed */
	struct rbp_lookup lookup;
	uint64_t iseqs[RBP_MARKERS]; /* that each was last made from */
};

/* `parent` is that of the process which this one was forked from, or NULL. */
struct rbp_markers rbp_markers_new(const struct rbp_needs *needs, const struct rbp_markers *parent);
void rbp_markers_clear(struct rbp_markers *markers);

/* These two change the VM's generation if they find a new one. This looks for each method by its name. */
void rbp_markers_seek(struct rbp_markers *markers, struct rbp_ruby *ruby);
/* This takes them from a stack, for those that have been aliased or replaced. Returns whether the stack has any. */
bool rbp_markers_take(struct rbp_markers *markers, struct rbp_ruby *ruby, const struct rbp_tagged_frame *tagged,
		      size_t count);
/* The feature's tag for this code, or 0. */
uint8_t rbp_markers_tag(const struct rbp_needs *needs, const struct rbp_code *code);

bool rbp_markers_have(const struct rbp_ruby *ruby, enum rbp_marker_kind kind);

/* What a marker's method is. */
struct rbp_marked_method {
	const char *name;
	const char *server; /* NULL for a wrapper, and for one that the user chose */
	const char *identity, *subject; /* names of its locals; NULL stands for the first */
	enum rbp_marker_kind kind;
	bool hides_queue; /* requests wait in another process, before they reach this one's socket */
};

struct rbp_marked_method rbp_marked_method(const struct rbp_needs *needs, const struct rbp_marker *marker);
