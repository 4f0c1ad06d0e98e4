#include "export/protocol.h"

#include <string.h>

void rbp_split(struct rbp_slice slice, rbp_slice_encoder *encode, void *context)
{
	size_t half = slice.count / 2;

	if (!slice.count || encode(&slice, !half, context))
		return;
	rbp_split((struct rbp_slice){ slice.period, slice.samples, half }, encode, context);
	rbp_split((struct rbp_slice){ slice.period, slice.samples + half, slice.count - half }, encode, context);
}

void rbp_requests_clear(struct rbp_requests *requests)
{
	RBP_VEC_EACH(request, requests) {
		free(request->headers);
		rbp_bytes_free(&request->body);
	}
	RBP_VEC_FREE(requests);
}
