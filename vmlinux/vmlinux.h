/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few kernel types that the BPF programs use. libbpf finds each member's real offset in the running kernel. */
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

/* From uapi/linux/bpf.h. */
enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_RINGBUF = 27,
};

enum {
	BPF_ANY = 0,
	BPF_NOEXIST = 1,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_RB_AVAIL_DATA = 0,
	BPF_RB_RING_SIZE = 1,
	BPF_RB_CONS_POS = 2,
	BPF_RB_PROD_POS = 3,
};

enum bpf_func_id {
	BPF_FUNC_task_pt_regs = 175,
};

enum cgroup_subsys_id {
	freezer_cgrp_id,
};

#define PF_EXITING 0x4
#define PF_SIGNALED 0x400
#define PF_FROZEN 0x10000 /* before Linux 6.1 */
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_FROZEN 0x8000 /* from Linux 6.1 */
#define JOBCTL_TRAP_FREEZE (1 << 23)
#define CGROUP_FREEZING 0x6
#define SIGNAL_GROUP_EXIT 0x4
#define FAMILY_UNIX 1 /* AF_UNIX */
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define SOCKET_DATAGRAM 2 /* SOCK_DGRAM */
#define PROTOCOL_TCP 6
#define SOCKET_CLOSED 7 /* TCP_CLOSE */
#define SOCKET_LISTENS 10 /* TCP_LISTEN */

/* The part that is ABI. */
struct pt_regs {
#ifdef __TARGET_ARCH_arm64
	unsigned long regs[31], sp, ip, pstate;
#else
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
#endif
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period, addr;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct mm_struct {
	unsigned long exec_vm, start_stack, arg_start, arg_end;
	struct file *exe_file;
};

typedef struct {
	unsigned int val;
} kuid_t;

struct cred {
	kuid_t euid;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct signal_struct {
	atomic_t live;
	unsigned int flags;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct css_set {
	void *subsys[1];
};

struct freezer {
	unsigned int state;
};

/* For its size. */
struct pt_regs___kernel {
	unsigned long sp;
};

struct task_struct {
	unsigned int __state, flags;
	int tgid, on_cpu, exit_code;
	unsigned long jobctl;
	unsigned int frozen : 1;
	struct css_set *cgroups;
	const struct cred *real_cred;
	void *stack;
	struct sched_entity se;
	struct mm_struct *mm;
	struct files_struct *files;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct thread_struct thread;
	__u64 start_time;
	char comm[16];
};

/* Before Linux 5.14. */
struct task_struct___old {
	long state;
};

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct sock_common {
	__be32 skc_daddr;
	unsigned int skc_hash;
	__be16 skc_dport;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr;
};

typedef struct {
	int owned;
} socket_lock_t;

struct sk_buff_head {
	__u32 qlen;
};

struct sock {
	struct sock_common __sk_common;
	socket_lock_t sk_lock;
	__u32 sk_max_ack_backlog;
	__u16 sk_type, sk_protocol;
	struct sk_buff_head sk_receive_queue;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct sockaddr_un {
	unsigned short sun_family;
	char sun_path[108];
};

struct unix_address {
	int len; /* of the family and the path */
	struct sockaddr_un name[1];
};

struct unix_sock {
	struct sock sk;
	struct unix_address *addr;
	struct sock *peer;
};

struct inet_bind_bucket {
	signed char fastreuse;
};

struct inet_connection_sock {
	struct sock sk;
	struct inet_bind_bucket *icsk_bind_hash;
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	__u64 tcp_mstamp, delivered_mstamp;
	__u64 bytes_sent, bytes_retrans, bytes_acked;
	__u32 snd_nxt, snd_una;
};

struct sk_buff {
	struct sock *sk;
	unsigned int data_len;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
