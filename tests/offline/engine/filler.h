/*
 * A puppet that fills whole pages of its real heap, and hits the probes of --heap for them. A puppet cannot stop inside
 * its allocator or collector, so for each hit its memory is briefly changed to what it was at that moment. Its count of
 * allocated objects is kept at a page for each refill, so one sample stands for exactly PAGE objects.
 */
#pragma once
#include "offline/host/host.h"

#define FILLER_PAGES 64
/* The objects of 40 bytes in a page. */
#define PAGE ((int64_t)filler_page_slots)

extern uint64_t filler_page_slots;

struct filler {
	struct puppet *puppet;
	int pid;
	uint64_t count; /* of allocated objects */
	size_t page_count;
	struct filled_page {
		uint64_t object; /* the first */
		int age; /* the collections since; at 3 it is old */
		bool is_garbage; /* collections do not mark it; but the puppet holds on to it, so that the page stays */
	} pages[FILLER_PAGES];
};

enum filler_collection {
	FILLER_MINOR,
	FILLER_MAJOR,
};

/*
 * Starts a puppet, with the class Item, whose code can call `fill(PAGES) { OBJECT }`. That adds an array of objects
 * for each page to $pages, and pauses. The puppet collects only when told to. Sets the options of --heap in `host`.
 */
struct filler filler_start(const char *code);
/* Likewise, and records it. */
struct filler filler_record(const char *code);
struct filler filler_fork(struct filler *parent);
/* It runs for one tick first, at which the kernel reads its count. */
void filler_exit(struct filler *filler);
/* As puppet_run(), for code that is not to count as allocating. */
const char *filler_run(struct filler *filler, const char *code);

/* Runs code that calls `fill` once, and leaves it paused there. Returns the first of the new pages. */
struct filled_page *filler_fill(struct filler *filler, const char *code);
/* The allocator takes that page, hitting the probe if it is in, and uses it up in a millisecond. */
void filler_refill(struct filler *filler, const struct filled_page *page);
void filler_resume(struct filler *filler);
/* All three, with a refill for each new page. */
struct filled_page *filler_make(struct filler *filler, const char *code);

/* A collection that takes no time, with a hit of the probes at its start and at its sweep if they are in. */
void filler_collect(struct filler *filler, enum filler_collection kind);
/* One that hits no probe. */
void filler_collect_unseen(struct filler *filler, enum filler_collection kind);
/* Just the hit at the sweep. */
void filler_hit_gc_sweep(struct filler *filler);
/* A compaction ends. To the probe it has moved the first object of one page to the first slot of the other. */
void filler_move(struct filler *filler, const struct filled_page *from, const struct filled_page *to);

/* The entry of the process in one of the kernel's maps by target. */
void *filler_entry(const struct filler *filler, const char *map);
/* The number process.PID.KEY of the profile; -1 if it has none. */
int64_t filler_statistic(const struct filler *filler, const struct rbp_profile *profile, const char *key);
