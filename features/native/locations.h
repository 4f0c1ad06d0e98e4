/* Spells native and kernel frames as a profile's locations. docs/native.md describes the names. */
#pragma once
#include "features/native/kernel.h"
#include "features/native/unwind.h"
#include "profile/profile.h"

#define RBP_FRAME_COMPILED "[jit]"
#define RBP_FRAME_UNWIND_CUT "[unwind cut]"
#define RBP_FRAME_UNWIND_FAILED "[unwind failed]"
#define RBP_FRAME_NATIVE_LOST "[native lost]"

/* The cache holds ids of one profile. */
struct rbp_native_locations {
	struct rbp_profile *profile; /* borrowed */
	const struct rbp_kernel *kernel; /* borrowed */
	struct rbp_table cache;
};

struct rbp_native_locations rbp_native_locations_new(const struct rbp_kernel *kernel);

uint32_t rbp_native_location(struct rbp_native_locations *locations, const struct rbp_native_frame *frame);
/* For one of the names above. It has a mapping, like every native frame. */
uint32_t rbp_native_location_marker(struct rbp_native_locations *locations, const char *name);
uint32_t rbp_native_location_kernel(struct rbp_native_locations *locations, uint64_t address);
uint32_t rbp_native_location_kernel_name(struct rbp_native_locations *locations, const char *name);
