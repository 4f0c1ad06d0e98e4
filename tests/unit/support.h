/* What the unit tests share. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "profile/profile.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka leaves a failed test by longjmp, which the compiler and the analyzer cannot see. */
#define EXPECT(condition, ...) \
	do { \
		if (!(condition)) { \
			fail_msg(__VA_ARGS__); \
			abort(); \
		} \
	} while (0)

#define EXPECT_OK(call, err) EXPECT((call) == 0, "%s", (err).cause)
#define EXPECT_CONTAINS(text, part) EXPECT(strstr(text, part) != NULL, "'%s' lacks '%s'", text, part)

/* The same numbers for the same seed, on every machine. */
uint64_t random_next(uint64_t *seed);
uint32_t random_below(uint64_t *seed, uint32_t bound);

/* A group's set-up and tear-down: its tests run in an empty directory of their own. */
int enter_scratch_directory(void **state);
int leave_scratch_directory(void **state);
void write_file(const char *path, const void *bytes, size_t size);

/* The stack "root;caller;leaf". */
uint32_t stack_of(struct rbp_profile *profile, const char *names);
/* Appends a statistic, given as its comment. */
void add_comment(struct rbp_profile *profile, const char *format, ...) RBP_PRINTF(2, 3);
/* The value of the first comment with this key, such as "process.7.ruby"; or NULL. It lasts as long as the profile. */
const char *comment_value(const struct rbp_profile *profile, const char *key);
/* All the comments, joined. The caller frees them. */
char *comments_text(const struct rbp_profile *profile, const char *separator);
/* The caller frees these. The first has three types, and the labels thread_id (-1 to 1) and, in half, state. */
struct rbp_profile *random_profile(uint64_t seed, uint32_t samples);
char *folded_text(const struct rbp_profile *profile, uint32_t type);
struct rbp_bytes pprof_bytes(const struct rbp_profile *profile);
