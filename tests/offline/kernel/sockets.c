/* What happens on sockets, and the programs that run when it does. */
#include "tasks.h"

struct kernel_socket {
	union {
		struct sock sock;
		struct tcp_sock tcp;
		struct unix_sock local;
	};
	struct socket socket;
	struct sk_buff packet;
};

static bool is_tcp(const struct kernel_socket *socket)
{
	return socket->sock.__sk_common.skc_family != FAMILY_UNIX;
}

static void hook(const char *section, struct kernel_task *task, const void *argument)
{
	if (strstr(kernel.hooks, section))
		kernel_trace(section, task, argument);
}

static struct kernel_socket *new_end(bool is_unix, bool accepted)
{
	struct kernel_socket *socket = kernel_memory(sizeof(*socket));

	socket->socket.sk = socket->packet.sk = &socket->sock;
	socket->packet.data_len = 1;
	socket->sock.sk_lock.owned = true;
	socket->sock.__sk_common.skc_family = is_unix ? FAMILY_UNIX : 2;
	/* Every unix socket has a backlog. */
	socket->sock.sk_max_ack_backlog = is_unix || accepted;
	if (is_unix && accepted)
		socket->local.addr = (void *)socket;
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

void kernel_arrive(struct kernel_socket *socket)
{
	if (!is_tcp(socket)) {
		kernel_send(NULL, (struct kernel_socket *)socket->local.peer);
		return;
	}
	socket->tcp.inet_conn.icsk_ack.lrcvtime = helper_jiffies();
	kernel_acknowledge(socket);
}

void kernel_acknowledge(struct kernel_socket *socket)
{
	socket->tcp.tcp_mstamp = kernel.now_ns / 1000;
}

void kernel_read(struct kernel_task *task, struct kernel_socket *socket)
{
	if (is_tcp(socket))
		hook("raw_tp/tcp_rcv_space_adjust", task, socket);
}

void kernel_send(struct kernel_task *task, struct kernel_socket *socket)
{
	hook("fentry/security_socket_sendmsg", task, &socket->socket);
	if (is_tcp(socket))
		hook("raw_tp/net_dev_queue", task, &socket->packet);
	hook("tp_btf/sock_send_length", task, socket);
}
