/* Runs the shared walker in user space, on threads that are not running. */
#pragma once
#include "proc/elf_file.h"
#include "ruby/vm/ruby.h"

struct rbp_reader;

/* `known` is the filter of known frames, which is borrowed; or NULL. */
struct rbp_reader *rbp_reader_new(uint32_t max_frames, const __u64 *known);
void rbp_reader_free(struct rbp_reader **reader);

/*
 * Each gives a record that is good until the reader's next use, with the header that was passed. Whether the thread
 * stayed still meanwhile is for the caller to check.
 */
struct rbp_walk_record *rbp_reader_walk_native(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					       struct rbp_record header, uint64_t thread_pointer);
/* NULL unless the thread's view has all of `view_flags`. */
struct rbp_walk_record *rbp_reader_walk_thread(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					       struct rbp_record header, uint64_t thread, uint32_t view_flags);

/* Likewise for the fiber with this ec, whichever one its thread runs. */
struct rbp_walk_record *rbp_reader_walk_fiber(struct rbp_reader *reader, const struct rbp_ruby *ruby,
					      struct rbp_record header, uint64_t ec);

/* Reads the objects that features would for this thread, only so that the cache of ivars learns of them. */
void rbp_reader_learn(struct rbp_reader *reader, const struct rbp_ruby *ruby, struct rbp_record header,
		      uint64_t thread);

/* Corrects the state of a blocked thread by its system call. */
void rbp_ruby_classify_call(const struct rbp_ruby *ruby, int tid, struct rbp_view *view);

/* The value for an integer key, or 0. */
uint64_t rbp_ruby_st_lookup(const struct rbp_ruby *ruby, uint64_t table, uint64_t key);
/* The collector's state now. Its flags are 0 if it could not be read. */
struct rbp_gc rbp_ruby_gc(const struct rbp_ruby *ruby);
