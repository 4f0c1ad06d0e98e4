/* What happens on sockets, and the programs that run when it does. */
#include <sys/syscall.h>

#include "tasks.h"

/* The descriptors of real files are lower. */
#define FIRST_DESCRIPTOR 512
#define DESCRIPTORS 1024

struct kernel_socket {
	union {
		struct sock sock;
		struct tcp_sock tcp;
		struct unix_sock local;
	};
	struct socket socket;
	struct sk_buff packet;
	struct file file;
	struct unix_address address;
	int descriptor; /* 0 until it is waited on */
};

static struct descriptors {
	struct files_struct files;
	struct fdtable table;
	struct file *open[DESCRIPTORS];
	int count;
} * descriptors;

void kernel_reset_sockets(void)
{
	descriptors = kernel_memory(sizeof(*descriptors));
	descriptors->files.fdt = &descriptors->table;
	descriptors->table = (struct fdtable){ DESCRIPTORS, descriptors->open };
}

struct files_struct *kernel_files(void)
{
	return &descriptors->files;
}

static bool is_tcp(const struct kernel_socket *socket)
{
	return socket->sock.__sk_common.skc_family != FAMILY_UNIX;
}

static void hook(const char *section, struct kernel_task *task, const void *argument)
{
	if (strstr(kernel.hooks, section))
		kernel_trace(section, task, argument, 1); /* a byte */
}

static struct kernel_socket *new_end(bool is_unix, bool accepted)
{
	struct kernel_socket *socket = kernel_memory(sizeof(*socket));

	socket->socket.sk = socket->packet.sk = &socket->sock;
	socket->socket.file = &socket->file;
	socket->file.private_data = &socket->socket;
	socket->packet.data_len = socket->sock.sk_receive_queue.qlen = 1;
	socket->sock.sk_lock.owned = true;
	socket->sock.__sk_common.skc_family = is_unix ? FAMILY_UNIX : FAMILY_INET;
	/* Every unix socket has a backlog. */
	socket->sock.sk_max_ack_backlog = is_unix || accepted;
	if (is_unix && accepted)
		socket->local.addr = &socket->address;
	return socket;
}

struct kernel_socket *kernel_socket(bool is_unix, bool accepted)
{
	struct kernel_socket *socket = new_end(is_unix, accepted);

	if (is_unix) {
		socket->local.peer = &new_end(true, !accepted)->sock;
		((struct kernel_socket *)socket->local.peer)->local.peer = &socket->sock;
	}
	return socket;
}

struct kernel_socket *kernel_connection(uint16_t port, bool is_datagram)
{
	struct kernel_socket *socket = kernel_socket(false, false);

	socket->sock.__sk_common.skc_daddr = __builtin_bswap32(0x7f000001);
	socket->sock.__sk_common.skc_dport = __builtin_bswap16(port);
	socket->sock.sk_type = is_datagram ? SOCKET_DATAGRAM : 1;
	return socket;
}

struct kernel_socket *kernel_unix_connection(const char *path)
{
	struct kernel_socket *socket = kernel_socket(true, false);
	struct unix_address *address = &((struct kernel_socket *)socket->local.peer)->address;

	/* The length takes in the family, which comes first. */
	address->len = 2 + sprintf((char *)address->name + 2, "%s", path) + 1;
	return socket;
}

int kernel_descriptor(struct kernel_socket *socket)
{
	if (!socket->descriptor) {
		socket->descriptor = FIRST_DESCRIPTOR + descriptors->count++;
		EXPECT(socket->descriptor < DESCRIPTORS, "too many sockets have been waited on");
		descriptors->open[socket->descriptor] = &socket->file;
	}
	return socket->descriptor;
}

void kernel_wait_on(struct kernel_task *task, struct kernel_socket *socket, bool to_write)
{
	struct rbp_user_registers before = task->registers;

	kernel_set_call(task, to_write ? SYS_write : SYS_read, kernel_descriptor(socket), 0, 0);
	kernel_leave(task, KERNEL_ASLEEP);
	task->registers = before;
}

void kernel_arrive(struct kernel_socket *socket)
{
	if (!is_tcp(socket)) {
		kernel_send(NULL, (struct kernel_socket *)socket->local.peer);
		return;
	}
	socket->tcp.inet_conn.icsk_ack.lrcvtime = helper_jiffies();
	socket->tcp.delivered_mstamp = kernel.now_ns / 1000;
	kernel_acknowledge(socket);
}

void kernel_acknowledge(struct kernel_socket *socket)
{
	socket->tcp.tcp_mstamp = kernel.now_ns / 1000;
}

void kernel_read(struct kernel_task *task, struct kernel_socket *socket)
{
	hook("fentry/security_socket_recvmsg", task, &socket->socket);
	if (is_tcp(socket))
		hook("raw_tp/tcp_rcv_space_adjust", task, socket);
	hook("tp_btf/sock_recv_length", task, socket);
}

void kernel_send(struct kernel_task *task, struct kernel_socket *socket)
{
	hook("fentry/security_socket_sendmsg", task, &socket->socket);
	if (is_tcp(socket))
		hook("raw_tp/net_dev_queue", task, &socket->packet);
	hook("tp_btf/sock_send_length", task, socket);
}
