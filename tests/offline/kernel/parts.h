/* What the simulator's files need of each other. */
#pragma once
#include <stdlib.h>

#include "helpers.h"
#include "programs.h"
#include "unit/support.h"

void kernel_reset_maps(void);
void kernel_reset_ring(void);
void kernel_reset_memory(void);
void kernel_reset_tasks(void);

/* Zeroed, until the next reset. The programs can read no other kernel memory, but for the values of maps. */
void *kernel_memory(size_t size);
/* Is that the whole of a value in a hash map? */
bool kernel_is_map_value(const void *address, size_t size);
/* The descriptors that all tasks share. */
struct files_struct *kernel_files(void);
void kernel_reset_sockets(void);
const struct kernel_task *kernel_current(void);
