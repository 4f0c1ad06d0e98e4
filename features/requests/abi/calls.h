/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How a call to a dependency is told on a stack, and what the kernel reports of it. */
#pragma once
#include "abi/kinds.h"
#include "features/requests/abi/thread.h"

#define RBP_CLIENTS 8

/* What the first argument of a client's method is. */
enum rbp_client_kind {
	RBP_NO_CLIENT,
	RBP_CLIENT_LOG, /* a statement. However often it sends, one activation is one call */
	RBP_CLIENT_SQL, /* a statement */
	RBP_CLIENT_INNER_SQL, /* the same, unless one of those two has called it */
	RBP_CLIENT_COMMAND, /* an Array that begins with the command's name */
	RBP_CLIENT_PIPELINE, /* an Array of those */
	RBP_CLIENT_VERB, /* the name alone */
	RBP_CLIENT_HTTP, /* a request of Net::HTTP */
	RBP_CLIENT_KINDS,
};

RBP_INLINE bool rbp_client_has_sql(__u32 kind)
{
	return kind >= RBP_CLIENT_LOG && kind <= RBP_CLIENT_INNER_SQL;
}

/* A client is a library's method that runs once for each call. Like a marker, it is known by its instructions. */
struct rbp_client {
	__u64 code;
	__u32 code_bytes;
	__u16 argument; /* its first, in bytes below the environment pointer */
	__u8 kind;
	__u8 method; /* for user space */
};

struct rbp_calls_vm {
	__u32 client_count;
	__u16 scale; /* if over 1, the calls of only one request in so many are counted */
	__u16 salt; /* with a new one, the kernel tells of each site and peer again */
	__u64 old; /* the flags of an object of the old generation */
	struct rbp_client clients[RBP_CLIENTS];
};

/* The peer of a wait on an accepted socket. Its address is a user's, and is never read. */
#define RBP_PEER_CLIENT 1

#define RBP_PEER_BYTES 112 /* hold the path of a unix socket */

/* The other end of an outgoing socket. It is told once, before the first record that has its id. */
struct rbp_peer_record {
	struct rbp_record header;
	__u64 id;
	__u16 family, port; /* the port is in network order */
	__u32 is_datagram;
	__u64 address[RBP_PEER_BYTES / 8];
};

/* More time for the thread's latest call. */
struct rbp_call_time_record {
	struct rbp_record header;
	__u64 ns[RBP_CALL_STATES];
};

#define RBP_CALL_TEXT_BYTES 4096

enum {
	RBP_CALL_GOES_ON = 1 << 0, /* this is more time for one that is counted elsewhere */
	RBP_CALL_TEXT_IS_CUT = 1 << 1,
	RBP_CALL_IN_PROCESS = 1 << 2, /* the probe saw it */
};

/* A call has begun. The record ends with the bytes of `text` that are in use. */
struct rbp_call_record {
	struct rbp_call_time_record before; /* the rest of the time of the call before it */
	__u64 request_ns; /* the start of its request, or 0 */
	__u64 site; /* a hash of its stack. Each is told once, by a walk that comes next to the record */
	__u64 peer;
	/* What only user space can name: a static Symbol; or a request and its Net::HTTP, if there is no text. */
	__u64 objects[2];
	__u32 batch;
	__u16 weight; /* it stands for this many */
	__u16 bytes;
	__u8 kind, flags; /* an enum rbp_client_kind */
	__u8 method_bytes; /* for HTTP, the text is the method and then the host */
	__u8 reserved[5];
	char text[RBP_CALL_TEXT_BYTES];
};

/* What the walker has found of a call. */
struct rbp_call_scratch {
	__u64 hash; /* of the frames so far */
	__u64 slot, pc, self, arguments[4]; /* of the innermost client's frame */
	struct rbp_peer_record peer;
	struct rbp_call_record record;
};
