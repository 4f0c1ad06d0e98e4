/*
 * Made-up processes of Ruby 3.4, whose memory is a buffer of the test's. Their stacks are walked by the real walker,
 * with the resolver's own filter, and named by one resolver.
 */
#pragma once
#include "ruby/frames/resolver.h"
#include "unit/imemos.h"
#include "unit/support.h"

#define RESOLVER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#define MAX_FRAMES 8
#define METHOD_LINES 8
#define MAX_LINES 140000
#define VM_CODE 0x10000 /* where the VM's machine code is mapped */
#define LIBRARY_CODE 0x20000 /* and that of /lib/json.so */

struct vm {
	struct rbp_ruby ruby;
	struct rbp_table names;
	uint64_t target;
	char *memory;
	uint64_t used, symbols;
	bool has_ended;
	uint64_t unreadable; /* a read that starts here fails */
	uint32_t reads; /* of the latest resolve() */
	void (*before_read)(void); /* during resolve(); or NULL */
};

/* A frame. Each line of its code is one word of instructions. */
struct call {
	uint64_t magic, iseq, method, pc;
	bool is_compiled;
};

extern struct vm *vm; /* the process that all of this acts on */
extern struct rbp_resolver resolver;
extern uint64_t now_ns;

/* Starts with one process, and a resolver that knows nothing. */
int set_up(void **state);
int tear_down(void **state);
/* A copy of the process, with no names. */
struct vm *fork_vm(void);
uint64_t *word_at(uint64_t address);

void name_class(uint64_t class, const char *name);
/* `name` is like "Shop#price", or has no class for an anonymous one. Each is in /app/shop.rb, and at its first line. */
struct call def(const char *name, int line);
struct call def_long(const char *name, int line, uint32_t lines);
struct call def_c(const char *name, uint64_t function);
/* Code outside any method. */
struct call top_level(const char *label, int line);
struct call block_in(struct call method, int line);
struct call rescue_in(struct call method, int line);
/* The same method through another entry, which is a new frame to the resolver. */
struct call copy_entry(struct call method);
struct call lines_on(struct call call, int lines);
uint64_t class_of(struct call method);

/* Puts other code at every address that this one has. `name` is as for def(), or a label. */
void reuse(struct call call, const char *name);
/* Moves an object to the old generation. */
void promote(uint64_t object);
struct call old(struct call call);

enum collection {
	MINOR,
	MAJOR,
};

/* Up to the end of each of these phases the program runs, unless the collector compacts. */
void start_marking(enum collection kind);
void start_sweeping(void);
void start_compacting(void);
void finish_collection(void);
void collect(enum collection kind);

/* The walker's record of a tick on this stack, root first. It lasts for 63 more. */
#define SAMPLE(...) sample((struct call[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct call[]){ __VA_ARGS__ })))
struct rbp_walk_record *sample(const struct call *calls, size_t count);
/* Does the filter tell the walker that this frame has a name? */
bool is_known(struct call call);
/* As "root:line;leaf:line", until the next call. A frame with no line has only its name. */
const char *resolve(const struct rbp_walk_record *record);
/* The function at the leaf of the latest stack. */
const struct rbp_function *leaf_function(void);

#define EXPECT_STACK(record, text) assert_string_equal(resolve(record), text)
#define EXPECT_COUNTS(...) \
	assert_memory_equal(&resolver.counts, (&(struct rbp_resolver_counts){ __VA_ARGS__ }), sizeof(resolver.counts))
