/* Small helpers that every folder uses. Allocation failure ends the program: all sizes are bounded by their callers. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define RBP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RBP_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, as qsort() wants. */
#define RBP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define RBP_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

#define RBP_US 1000ULL
#define RBP_MS 1000000ULL
#define RBP_SECOND 1000000000ULL

/* Initialize such a variable where it is declared. */
#define RBP_CLEANUP(fn) __attribute__((cleanup(fn)))
/* Moves a pointer out of a cleanup variable. */
#define RBP_TAKE(pointer) \
	({ \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

/* Likewise a descriptor. */
static inline int rbp_take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

void rbp_close(int *fd);
void rbp_fclose(FILE **file);
/*
 * Takes the address of a pointer of any type, frees the pointer and clears it. Only `void *` can take all those, and it
 * would take the pointer itself too. So the macro checks each call; RBP_CLEANUP(rbp_free) names the function.
 */
void rbp_free(void *address);
#define rbp_free(address) \
	({ \
		_Static_assert(__builtin_types_compatible_p(__typeof__(*(address)), __typeof__(&**(address))), \
			       "rbp_free() takes the address of a pointer"); \
		rbp_free(address); \
	})

/* Gives back what an allocating call returned, unless that is NULL. */
__attribute__((returns_nonnull)) void *rbp_allocated(void *memory);
/* Zeroed. */
__attribute__((returns_nonnull)) void *rbp_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *rbp_realloc(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *rbp_format(const char *format, ...) RBP_PRINTF(1, 2);

uint64_t rbp_clock_ns(int clock);
/* CLOCK_MONOTONIC. */
uint64_t rbp_now_ns(void);

bool rbp_starts_with(const char *text, const char *prefix);
bool rbp_ends_with(const char *text, const char *suffix);

/* a - b, or 0 where that would be negative. */
static inline uint64_t rbp_excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}
