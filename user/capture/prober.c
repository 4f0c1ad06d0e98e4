#include "capture/prober.h"

#include <pthread.h>

/* Probes that wait for their removal count too, so that processes coming and going cannot pile them up. */
#define MAX_PROBES 512
#define CLOSERS 32

struct rbp_probe {
	struct rbp_uprobe_plan plan;
	struct rbp_uprobe uprobe;
	enum rbp_probe_status status;
	int error;
	bool released, attaching;
};

struct rbp_prober {
	const struct rbp_capture *capture;
	pthread_t thread;
	pthread_mutex_t lock; /* for what follows, and for each probe's status and flags */
	pthread_cond_t changed;
	RBP_VEC(struct rbp_probe *) probes;
	bool started, ending;
};

static struct rbp_probe *find_pending(const struct rbp_prober *prober)
{
	RBP_VEC_EACH(probe, &prober->probes)
		if ((*probe)->status == RBP_PROBE_PENDING && (!(*probe)->released || (*probe)->attaching))
			return *probe;
	return NULL;
}

static struct rbp_probe *take_released(struct rbp_prober *prober)
{
	RBP_VEC_EACH(slot, &prober->probes) {
		struct rbp_probe *probe = *slot;

		if (probe->released && !probe->attaching) {
			*slot = prober->probes.items[--prober->probes.count];
			return probe;
		}
	}
	return NULL;
}

static void *work(void *argument)
{
	struct rbp_prober *prober = argument;
	struct rbp_probe *probe;

	pthread_mutex_lock(&prober->lock);
	for (;;) {
		if ((probe = find_pending(prober))) {
			probe->attaching = true;
			pthread_mutex_unlock(&prober->lock);
			int error = -rbp_uprobe_attach(&probe->uprobe,
						       rbp_capture_program(prober->capture, probe->plan.program),
						       &probe->plan);
			pthread_mutex_lock(&prober->lock);
			probe->attaching = false;
			probe->error = error;
			probe->status = error ? RBP_PROBE_FAILED : RBP_PROBE_ATTACHED;
			pthread_cond_broadcast(&prober->changed);
		} else if ((probe = take_released(prober))) {
			pthread_mutex_unlock(&prober->lock);
			rbp_uprobe_detach(&probe->uprobe);
			free(probe);
			pthread_mutex_lock(&prober->lock);
		} else if (prober->ending) {
			break;
		} else {
			pthread_cond_wait(&prober->changed, &prober->lock);
		}
	}
	pthread_mutex_unlock(&prober->lock);
	return NULL;
}

struct rbp_prober *rbp_prober_new(const struct rbp_capture *capture)
{
	struct rbp_prober *prober = rbp_alloc(1, sizeof(*prober));

	prober->capture = capture;
	pthread_mutex_init(&prober->lock, NULL);
	pthread_cond_init(&prober->changed, NULL);
	prober->started = !pthread_create(&prober->thread, NULL, work, prober);
	return prober;
}

void rbp_prober_wait(struct rbp_prober *prober)
{
	pthread_mutex_lock(&prober->lock);
	while (find_pending(prober))
		pthread_cond_wait(&prober->changed, &prober->lock);
	pthread_mutex_unlock(&prober->lock);
}

void rbp_prober_free(struct rbp_prober **pointer)
{
	struct rbp_prober *prober = *pointer;
	pthread_t closers[CLOSERS];
	size_t count = 0;

	if (!prober)
		return;
	rbp_prober_wait(prober);
	pthread_mutex_lock(&prober->lock);
	RBP_VEC_EACH(probe, &prober->probes)
		(*probe)->released = true;
	prober->ending = true;
	/* Most of a removal is waiting, which threads can do side by side. */
	while (count < RBP_MIN(prober->probes.count, CLOSERS) && !pthread_create(&closers[count], NULL, work, prober))
		count++;
	pthread_cond_broadcast(&prober->changed);
	pthread_mutex_unlock(&prober->lock);
	work(prober);
	while (count)
		pthread_join(closers[--count], NULL);
	if (prober->started)
		pthread_join(prober->thread, NULL);
	RBP_VEC_FREE(&prober->probes);
	rbp_free(pointer);
}

static bool has_room(const struct rbp_prober *prober, uint32_t family)
{
	uint64_t held = 0;

	RBP_VEC_EACH(probe, &prober->probes)
		held += (*probe)->plan.family == family;
	return rbp_uprobe_has_room(MAX_PROBES, prober->probes.count, held);
}

struct rbp_probe *rbp_probe_request(struct rbp_prober *prober, const struct rbp_uprobe_plan *plan)
{
	struct rbp_probe *probe = NULL;

	pthread_mutex_lock(&prober->lock);
	if (prober->started && has_room(prober, plan->family)) {
		probe = rbp_alloc(1, sizeof(*probe));
		probe->plan = *plan;
		RBP_VEC_PUSH(&prober->probes, probe);
		pthread_cond_broadcast(&prober->changed);
	}
	pthread_mutex_unlock(&prober->lock);
	return probe;
}

enum rbp_probe_status rbp_probe_status(struct rbp_prober *prober, const struct rbp_probe *probe, int *error)
{
	pthread_mutex_lock(&prober->lock);
	enum rbp_probe_status status = probe->status;
	*error = probe->error;
	pthread_mutex_unlock(&prober->lock);
	return status;
}

void rbp_probe_release(struct rbp_prober *prober, struct rbp_probe **probe)
{
	if (!*probe)
		return;
	pthread_mutex_lock(&prober->lock);
	(*probe)->released = true;
	pthread_cond_broadcast(&prober->changed);
	pthread_mutex_unlock(&prober->lock);
	*probe = NULL;
}
