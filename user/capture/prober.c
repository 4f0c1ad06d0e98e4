#include "capture/prober.h"

#include <errno.h>
#include <pthread.h>

#include "capture/room.h"
#include "capture/uprobe.h"
#include "rbperf.skel.h"

/* Probes that wait for their removal count too, so that processes coming and going cannot pile them up. */
#define MAX_PROBES 512
#define DESCRIPTORS_PER_PROBE 16 /* it needs one for each site, and must leave most to the processes */
#define CLOSERS 32

struct rbp_probe {
	const struct bpf_program *program;
	int pid, file;
	uint32_t family;
	const struct rbp_sites *sites;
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
			int error = -rbp_uprobe_attach(&probe->uprobe, probe->program, probe->pid, probe->file,
						       probe->sites);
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
		held += (*probe)->family == family;
	return rbp_share_allows(rbp_within_descriptors(MAX_PROBES, DESCRIPTORS_PER_PROBE), prober->probes.count, held,
				1);
}

struct rbp_probe *rbp_probe_request(struct rbp_prober *prober, enum rbp_probe_kind kind, int pid, uint32_t family,
				    const struct rbp_binary *binary, const struct rbp_sites *sites)
{
	struct rbp_probe *probe = NULL;

	pthread_mutex_lock(&prober->lock);
	if (prober->started && has_room(prober, family)) {
		probe = rbp_alloc(1, sizeof(*probe));
		*probe = (struct rbp_probe){ rbp_probe_program(rbp_capture_bpf(prober->capture), kind), pid,
					     binary->elf->fd, family, .sites = sites };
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

struct bpf_program *rbp_probe_program(const struct rbperf_bpf *bpf, enum rbp_probe_kind kind)
{
	if (kind == RBP_PROBE_GC_SWEEP)
		return bpf->progs.on_sweep_start;
	return kind == RBP_PROBE_GC ? bpf->progs.on_gc_start : bpf->progs.on_gvl_handoff;
}
