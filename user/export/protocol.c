#include "export/protocol.h"

void rbp_split(struct rbp_slice slice, rbp_slice_encoder *encode, void *context)
{
	size_t half = slice.count / 2;

	if (!slice.count || encode(&slice, half > 0, context))
		return;
	struct rbp_slice first = slice, second = slice;

	first.count = half;
	second.samples += half;
	second.count -= half;
	rbp_split(first, encode, context);
	rbp_split(second, encode, context);
}

void rbp_http_requests_clear(struct rbp_http_requests *requests)
{
	RBP_VEC_EACH(request, requests) {
		free(request->headers);
		rbp_bytes_free(&request->body);
	}
	RBP_VEC_FREE(requests);
}
