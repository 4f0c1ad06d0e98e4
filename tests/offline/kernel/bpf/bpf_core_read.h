/* Stands in for libbpf's header when the programs are compiled for the host. The kernel is just as vmlinux.h says. */
#pragma once
#include "bpf_helpers.h"

#define bpf_core_field_exists(field) true
#define bpf_core_type_exists(type) true
#define bpf_core_enum_value_exists(type, value) true
#define bpf_core_enum_value(type, value) (value)
#define bpf_core_type_size(type) sizeof(type)
/* An expression does not name its struct, so the member is told by its type. */
#define bpf_core_field_offset(field) \
	_Generic((field), \
		struct upid *: __builtin_offsetof(struct pid, numbers), \
		const struct sockaddr_un *: __builtin_offsetof(struct unix_address, name), \
		void *const *: __builtin_offsetof(struct css_set, subsys))

#define bpf_core_read helper_read_kernel
/* As in the kernel, a null pointer on the way gives zero. */
#define CORE_READ_1(from, field) \
	({ \
		typeof(((void)0, (from)->field)) value_; \
		helper_read_kernel(&value_, sizeof(value_), CORE_ADDRESS(from, field)); \
		value_; \
	})
#define CORE_ADDRESS(from, field) ((const void *)((__u64)(from) + __builtin_offsetof(typeof(*(from)), field)))
#define CORE_READ_2(from, a, b) CORE_READ_1(CORE_READ_1(from, a), b)
#define CORE_READ_3(from, a, b, c) CORE_READ_1(CORE_READ_2(from, a, b), c)
#define CORE_READ_4(from, a, b, c, d) CORE_READ_1(CORE_READ_3(from, a, b, c), d)
#define CORE_FIFTH(a, b, c, d, fifth, ...) fifth

#define BPF_CORE_READ(from, ...) \
	CORE_FIFTH(__VA_ARGS__, CORE_READ_4, CORE_READ_3, CORE_READ_2, CORE_READ_1, )(from, __VA_ARGS__)
#define BPF_CORE_READ_BITFIELD_PROBED(from, field) ((from)->field)
#define BPF_CORE_READ_STR_INTO(to, from, field) \
	helper_read_string(helper_read_kernel, *(to), sizeof(*(to)), CORE_ADDRESS(from, field))
