/*
 * Passes a byte to and fro between the two ends of a connection, in one thread, so that nothing waits or switches.
 * Prints the time of one send and one receive in the best of many batches, and how many such pairs it made.
 * Usage: socket_cost tcp|unix
 */
#include <err.h>
#include <math.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "base/util.h"

#define BATCHES 200
#define ROUND_TRIPS 100

struct connection {
	int client, server;
};

/* The kernel picks the address: a free port of 127.0.0.1, or an abstract name. */
static int listen_somewhere(int family)
{
	struct sockaddr_in address = { .sin_family = family, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = family == AF_UNIX ? sizeof(sa_family_t) : sizeof(address);
	int listener = socket(family, SOCK_STREAM, 0);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1))
		err(1, "cannot listen");
	return listener;
}

/* Not a socketpair, because rbperf does more for a socket that was accepted. */
static struct connection connect_to_self(int family)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	int listener = listen_somewhere(family), client = socket(family, SOCK_STREAM, 0);

	if (client < 0 || getsockname(listener, (struct sockaddr *)&address, &size) ||
	    connect(client, (struct sockaddr *)&address, size))
		err(1, "cannot connect");
	int server = accept(listener, NULL, NULL);

	if (server < 0)
		err(1, "cannot accept");
	return (struct connection){ client, server };
}

static void pass_byte(int from, int to)
{
	char byte = 0;

	if (send(from, &byte, 1, 0) != 1 || recv(to, &byte, 1, 0) != 1)
		err(1, "cannot pass a byte");
}

static double time_pair(struct connection connection)
{
	uint64_t start = rbp_now_ns();

	for (int i = 0; i < ROUND_TRIPS; i++) {
		pass_byte(connection.client, connection.server);
		pass_byte(connection.server, connection.client);
	}
	return (double)(rbp_now_ns() - start) / (2 * ROUND_TRIPS);
}

int main(int argc, char **argv)
{
	if (argc != 2 || (strcmp(argv[1], "tcp") != 0 && strcmp(argv[1], "unix") != 0))
		errx(2, "usage: socket_cost tcp|unix");
	struct connection connection = connect_to_self(strcmp(argv[1], "tcp") == 0 ? AF_INET : AF_UNIX);
	double best = INFINITY;

	for (int batch = 0; batch < BATCHES; batch++)
		best = fmin(best, time_pair(connection));
	printf("{\"ns\": %.1f, \"pairs\": %d}\n", best, BATCHES * 2 * ROUND_TRIPS);
	return 0;
}
