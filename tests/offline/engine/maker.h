/*
 * Plays Ruby's allocator in a puppet, whose own allocations a test could not count to the object. It fills pages of its
 * own in the puppet's memory with copies of real objects, adds them to the VM's count, and hits whatever probes are
 * there.
 */
#pragma once
#include "features/memory/abi/buffers.h"
#include "offline/host/host.h"

struct maker {
	struct puppet *ruby;
	struct kernel_task *task; /* of the thread "maker" */
	uint32_t page_slots; /* a multiple of six */
	uint64_t page_ns; /* the time that a page takes to fill. At first 5 ms, so that each is sampled */
	uint64_t refill_hits, watchpoint_hits; /* so far */

	uint64_t pages, leaf_at, leaf; /* addresses: its pages, ec->cfp, and the thread's innermost frame */
	uint32_t page_bytes, frame_bytes;
};

/* Where an object is made, and what it looks like. */
struct site {
	uint32_t frame; /* of the thread's, the innermost being 0 */
	struct rbp_slot object;
};

/* Starts the thread, which runs the code up to a `sleep`. It never runs again. */
struct maker maker_start(struct puppet *ruby, const char *code);
/* The object is the value of the expression. */
struct site maker_site(const struct maker *maker, uint32_t frame, const char *expression);

/* Fills pages, by going round the sites from the first. Time passes. */
void make_pages(struct maker *maker, uint32_t pages, const struct site *sites, size_t count);
/* Only adds to the VM's count. */
void make_unseen(const struct maker *maker, uint64_t objects);
/* Ruby calls malloc(), or realloc() if the block had bytes. No time passes. */
void make_buffer(const struct maker *maker, uint32_t frame, uint64_t old_bytes, uint64_t bytes);
/* A minor collection starts, and is counted. */
void make_collection(const struct maker *maker, uint32_t frame);
/* Runs code in the puppet, and takes the objects that it made off the count. */
void maker_run(const struct maker *maker, const char *code);
/* Hits the refill probe, if it is there, as for a page with this first free slot. */
bool maker_refill(struct maker *maker, uint64_t slot);

/* What user space has put in a map for the maker's process, by target. Fails the test if there is nothing. */
void *maker_settings(const struct maker *maker, const char *map);
const struct rbp_window *maker_window(const struct maker *maker, enum rbp_alloc_probe_kind kind);
/* Adds to a word of the puppet's memory. */
void maker_add(const struct maker *maker, uint64_t address, uint64_t amount);
