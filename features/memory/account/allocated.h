/*
 * What one process allocated. The VM counts objects, for each slot size or for all together. Slots checked at random
 * divide each count among classes, and samples divide each class among stacks. Larger buffers are samples of their own.
 */
#pragma once
#include "account/account.h"
#include "features/memory/abi/allocator.h"

/* Of all processes. Past this many rows, a new one has no thread or endpoint; past twice as many, it is [unsampled]. */
#define RBP_MAX_ALLOCATION_ROWS 200000

/* The figures of a period. */
struct rbp_allocation_figures {
	uint64_t samples, buffer_samples;
	uint64_t samples_cut_short; /* for want of rows */
	uint64_t objects, unsampled, after_gc, in_windows, unknown_class;
	uint64_t first_pages; /* objects in the first pages after collections, that were given to later sites */
	uint64_t bytes, buffer_bytes_in_windows;
	double bytes_variance; /* that the samples of buffers bring */
};

/* Shared by the processes of one recording. */
struct rbp_allocation_accounting {
	struct rbp_accounting *accounting;
	uint32_t objects_type, space_type;
	uint64_t rows;
	struct rbp_allocation_figures figures;
};

/* The objects of one class and slot size. */
struct rbp_class_group {
	uint32_t class_key; /* 0 if not known */
	uint32_t size; /* its index */
};

struct rbp_allocated_key {
	struct rbp_attribution attribution;
	uint32_t stack;
	uint32_t class_name, vm_type; /* strings of the profile; 0 if not known */
	uint32_t group; /* from rbp_allocated_group() */
	uint32_t after_gc;
};

struct rbp_allocated {
	struct rbp_allocation_accounting *shared;
	struct rbp_account *account;
	int pid;
	bool counter_for_each_size;
	struct rbp_alloc_totals flushed;
	struct rbp_table rows, groups;
	struct rbp_table scales; /* the groups as they were last calibrated */
	struct rbp_counter_weights {
		double in_windows, parallel;
	} weights[RBP_SLOT_SIZES]; /* by counter */
	struct {
		struct rbp_alloc_totals totals;
		struct rbp_table groups;
		struct rbp_counter_weights weights[RBP_SLOT_SIZES];
	} saved; /* as of the last checkpoint */
};

/* Adds the sample types to the profile. */
struct rbp_allocation_accounting rbp_allocation_accounting_new(struct rbp_accounting *accounting);

/* `start` has the counts as the process's part in the recording begins. */
struct rbp_allocated rbp_allocated_new(struct rbp_allocation_accounting *shared, struct rbp_account *account, int pid,
				       bool counter_for_each_size, const struct rbp_alloc_totals *start);
void rbp_allocated_free(struct rbp_allocated *allocated);

/* The numbers of groups and rows last until the next flush. No group's is 0. */
uint32_t rbp_allocated_group(struct rbp_allocated *allocated, struct rbp_class_group group);
/* Adds to the objects that the group is estimated to have, and to the number of checked slots that say so. */
void rbp_allocated_count(struct rbp_allocated *allocated, uint32_t group, double objects, uint32_t slots);
/* Returns the row, which may have no weight yet. `sample` is NULL for a site that none fell on. */
uint32_t rbp_allocated_row(struct rbp_allocated *allocated, struct rbp_allocated_key key,
			   const struct rbp_memory_sample *sample, double weight);
/* Each of these objects has small buffers of so many bytes. */
void rbp_allocated_weigh(struct rbp_allocated *allocated, uint32_t row, double objects, uint32_t buffer_bytes);
/* A stack of 0 is [lost]. `sample` may then be NULL. */
void rbp_allocated_buffer(struct rbp_allocated *allocated, struct rbp_attribution attribution, uint32_t stack,
			  uint64_t weight, const struct rbp_memory_sample *sample);

/* Works out by how much each weight would be scaled, were these the final totals. */
void rbp_allocated_calibrate(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals);
/* As of the last calibration or flush. */
double rbp_allocated_scale(const struct rbp_allocated *allocated, struct rbp_class_group group, bool after_gc);
/* Writes the rows to the profile, scaled to what the counts have grown by since the last time. */
void rbp_allocated_flush(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals);
/* Likewise to another accounting, for what came since the last checkpoint. The rows stay, and are calibrated. */
void rbp_allocated_checkpoint(struct rbp_allocated *allocated, const struct rbp_alloc_totals *totals,
			      struct rbp_allocation_accounting *unsaved);
