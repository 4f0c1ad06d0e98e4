/* Reads requests from user space, with the code that the kernel runs. */
#pragma once
#include "features/requests/abi/records.h"
#include "ruby/frames/reader.h"

/*
 * Finds the request of a fiber that stands still, and copies its name. Returns the index of its marker, or -1 if it is
 * in none. `target` tells the process from the others that share its cache of ivars.
 */
int rbp_request_read(struct rbp_reader *reader, const struct rbp_ruby *ruby, uint64_t target, uint64_t ec,
		     struct rbp_request_name *name);
/* The path of one of Grape's routes, or NULL. The caller frees it. */
char *rbp_grape_route_read(struct rbp_reader *reader, const struct rbp_ruby *ruby, uint64_t target, uint64_t route);
/*
 * For a call of Net::HTTP whose ivars the kernel could not find. It gives a copy of the record with the method and the
 * host, which is good until the reader's next use. The kernel can find them from then on.
 */
const struct rbp_call_record *rbp_http_call_read(struct rbp_reader *reader, const struct rbp_ruby *ruby,
						 uint64_t target, const struct rbp_call_record *record);
