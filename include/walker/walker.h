/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The walker's working memory, and the few things that it needs from where it runs. The other files here are
 * written against these, and compile both to BPF (bpf/walker_host.h) and for user space (user/ruby/frames/reader.c).
 */
#pragma once
#include "abi/records.h"
#include "cruby/structs.h"

#define RBP_WINDOW_BYTES 16384
#define RBP_CHUNK_FRAMES 64
#define RBP_TEXT_BYTES 128 /* of a String */
#define RBP_FIELDS 48 /* an object's first, which are read together */
#define RBP_WIDE_SLOT_WORDS 20 /* where slots differ in size, an object is read with what may be embedded in it */

/* An object whose instance variables are being read. */
struct rbp_open_object {
	__u64 value;
	struct rbp_slot slot; /* its own, or that of the object which holds them for it */
	__u64 fields, table; /* where they are, if in an array; and if not */
	__u32 count, copied; /* of the array's words: all, if known, and those in `copy` */
	__u64 copy[RBP_FIELDS];
};

/* What view.h has read of the thread in view, beyond what its record has. */
struct rbp_walker_thread {
	__u64 stack, stack_end, cfp; /* values grow up from `stack`; control frames grow down from `stack_end` */
	__u64 fiber, locals; /* of the ec */
	__u64 serial, ensure; /* likewise, in the releases that have them */
	__u64 self; /* the Thread */
	__u64 pthread; /* the thread's pthread id, or the rb_native_thread that has it */
};

/* How far walk.h has come. */
struct rbp_walker_progress {
	__u64 next_cfp;
	__u32 depth, left; /* frames in all, and yet to be walked */
	__u32 cut; /* how many are left when the marker for the missing ones is due; or 0 */
	__u32 reusable; /* how many frames, from the root, the last walk left */
	__u32 unchanged; /* and how many of those this one found again */
	__u32 unseen; /* frames found that user space may not know */
	__u32 leaf_is_jit;
	__u64 window_start, window_size; /* the part of the value stack that is in the walker's `window` */
	struct rbp_env env; /* these two are of the frame at hand */
	struct rbp_method_entry entry;
};

/* Where values.h and tables.h leave what they read of objects. */
struct rbp_walker_values {
	union {
		struct rbp_slot slot;
		__u64 slot_words[RBP_WIDE_SLOT_WORDS];
	};
	__u64 slot_bytes; /* how much of that was read */
	struct rbp_open_object object;
	struct rbp_st_table table;
	__u64 text[RBP_TEXT_BYTES / 8];
	struct rbp_pair pairs[RBP_SMALL_TABLE];
	union {
		struct rbp_st_entry entries[RBP_SMALL_TABLE];
		__u64 more_fields[3 * RBP_SMALL_TABLE];
	};
	bool missed; /* an ivar or a key may be there, but could not be found. Whoever reads them clears this first */
};

/* In BPF, of a thread that leaves its CPU. */
struct rbp_walker_wait {
	struct rbp_system_call call; /* its number is -1 if it was not read */
	__u64 place; /* the same for waits that tend to be equally long */
	__u32 needs_walk, reserved; /* whatever its chance */
};

struct rbp_walker {
	__u32 busy, sent; /* in BPF: whether it is in use, and how many records it has sent since the last whole one */
	__u64 read_errors; /* in BPF: not 0 once a read has failed. Whoever looks at this clears it first */
	struct rbp_vm vm;
	struct rbp_walker_thread thread;
	struct rbp_walker_progress walk;
	struct rbp_walker_wait wait;
	__u64 salts[2]; /* see rbp_walk_set_salts() */
	struct rbp_walk_record record; /* its frames are below */
	struct rbp_walker_values values;
#define RBP_MEMBER_OF(name) struct rbp_##name##_scratch name;
	RBP_FEATURES_WITH_ABI_WALK(RBP_MEMBER_OF)
#undef RBP_MEMBER_OF
	__u8 block[RBP_THREAD_BYTES + 8]; /* one struct of the VM's at a time */
	__u8 cfps[RBP_CHUNK_FRAMES * RBP_CFP_BYTES + RBP_CFP_BYTES];
	__u8 window[RBP_WINDOW_BYTES + sizeof(struct rbp_env)];
	__u8 room[sizeof(struct rbp_walk_record)]; /* for a copy of the record just before the leaf */
	struct rbp_frame frames[]; /* the root last */
};

/* One more than the limit, for the marker. The verifier needs as much again to see that a record ends in time. */
#define RBP_WALKER_BYTES(max_frames) (sizeof(struct rbp_walker) + 2 * ((max_frames) + 1) * sizeof(struct rbp_frame))

#ifdef __bpf__
/* A global function is verified once rather than at each call, but before Linux 5.12 it takes no pointer. */
typedef __u32 rbp_walker_ref;
#define RBP_STEP __attribute__((noinline))
/* Keeps the compiler from moving a bound out of the verifier's sight. */
#define RBP_OPAQUE(variable) asm volatile("" : "+r"(variable))
#else
typedef struct rbp_walker *rbp_walker_ref;
#define RBP_STEP static __attribute__((unused))
#define RBP_OPAQUE(variable) ((void)0)
#endif

#ifdef RBP_WALKER_HOST
RBP_INLINE struct rbp_walker *walker_at(rbp_walker_ref ref);
/* Returns whether all of it could be read. */
RBP_INLINE bool walker_read(struct rbp_walker *walker, void *to, __u32 size, __u64 from);
RBP_INLINE __u64 walker_known(struct rbp_walker *walker, __u32 word);
RBP_INLINE __u32 walker_max_frames(struct rbp_walker *walker);
RBP_INLINE __u64 walker_ivar_cache(struct rbp_walker *walker, __u32 index);
/* Given what the cache says of an ivar of the open object, may know better. */
RBP_INLINE __u32 walker_learn(struct rbp_walker *walker, __u32 ivar, __u32 place);

/* 0 when unreadable. */
RBP_INLINE __u64 walker_word(struct rbp_walker *walker, __u64 address)
{
	__u64 word = 0;

	return walker_read(walker, &word, sizeof(word), address) ? word : 0;
}

/* The Ractor of the thread in view, if the release has Ractors. */
RBP_INLINE __u64 rbp_view_ractor(const struct rbp_walker *walker)
{
	return walker->record.view.gvl - walker->vm.layout.gvl_owner;
}

/* A word of the struct that was last read into `block`. */
RBP_INLINE __u64 walker_field(const struct rbp_walker *walker, __u32 offset)
{
	return *(const __u64 *)(walker->block + (offset & (RBP_THREAD_BYTES - 8)));
}
#endif

/*
 * Tells objects apart that took turns at the same addresses. Ruby never gives an ID to a second name, so this is
 * certain for a method's name; without a method entry it is only likely.
 */
RBP_INLINE __u32 rbp_identity(const struct rbp_method_entry *entry, __u64 body, __u64 path, __u64 label)
{
	const __u64 odd = 0x9e3779b97f4a7c15ULL;
	__u64 hash = ((entry->definition * odd + entry->called_id) * odd + entry->owner) * odd;

	return (((hash + body) * odd + path) * odd + label) * odd >> 32 | 1;
}
