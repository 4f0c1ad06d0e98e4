#include "export/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "store/disk.h"

#define DRAIN_NS (5 * RBP_SECOND)
/* A reload holds up capture, so a request under way gets little time. It is then sent again. */
#define RELOAD_GRACE_NS (200 * RBP_MS)

void rbp_outputs_clear(struct rbp_outputs *outputs)
{
	RBP_VEC_EACH(output, outputs) {
		rbp_sender_free(&output->sender);
		if (!output->borrows_spool)
			rbp_spool_free(&output->spool);
	}
	RBP_VEC_FREE(outputs);
}

void rbp_outputs_stop(struct rbp_outputs *outputs, bool drain)
{
	uint64_t deadline_ns = rbp_now_ns() + (drain ? DRAIN_NS : RELOAD_GRACE_NS);

	RBP_VEC_EACH(output, outputs)
		rbp_sender_stop(output->sender, drain);
	RBP_VEC_EACH(output, outputs)
		rbp_sender_join(output->sender, deadline_ns);
}

static struct rbp_running_output *namesake(const struct rbp_outputs *outputs, const struct rbp_output_options *options)
{
	RBP_VEC_EACH(output, outputs)
		if (strcmp(output->options->name, options->name) == 0)
			return output;
	return NULL;
}

/* A directory's lock keeps out only other processes. The directories must have been made. */
static int check_directories(const struct rbp_backend_options *options, struct rbp_error *err)
{
	RBP_VEC_EACH(output, &options->outputs) {
		RBP_CLEANUP(rbp_close)
		int fd = output->directory.path ? open(output->directory.path, O_PATH | O_CLOEXEC) : -1;

		for (const struct rbp_output_options *other = options->outputs.items; other < output; other++)
			if (other->directory.path && rbp_disk_is(fd, other->directory.path))
				return rbp_fail(err, -EINVAL, "remove one, or give it another path",
						"[%s] and [%s] both write to %s", other->section, output->section,
						output->directory.path);
	}
	return 0;
}

static int take_spool(struct rbp_running_output *output, const struct rbp_running_output *old, const char *root,
		      struct rbp_error *err)
{
	output->borrows_spool = old && rbp_spool_is(old->spool, root, output->options->name);
	if (!output->borrows_spool)
		return rbp_spool_open(root, output->options->name, &output->spool, err);
	output->spool = old->spool;
	return 0;
}

/* Only a path that the config names is worth refusing to start for. */
static int choose_spool(struct rbp_running_output *output, const struct rbp_running_output *old,
			const struct rbp_backend_options *options, struct rbp_error *err)
{
	int ret = take_spool(output, old, options->spool_path, err);

	output->spool_max_bytes = ret ? options->memory_spool_max_bytes : options->spool_max_bytes;
	if (!ret || !options->spool_by_default)
		return ret;
	if (output->options->kind != RBP_OUTPUT_DIRECTORY)
		rbp_warn("in [spool], set path to a directory of this agent's own, or in_memory = yes",
			 "output %s: %s; periods wait in memory, and a restart loses them", output->options->name,
			 err->cause);
	return take_spool(output, old, NULL, err);
}

int rbp_outputs_prepare(const struct rbp_outputs *current, const struct rbp_backend_options *options,
			struct rbp_outputs *next, struct rbp_error *err)
{
	RBP_VEC_EACH(wanted, &options->outputs) {
		struct rbp_running_output output = { .options = wanted };
		int ret = choose_spool(&output, namesake(current, wanted), options, err);

		if (!ret)
			ret = rbp_sender_new(wanted, output.spool, &output.sender, err);
		RBP_VEC_PUSH(next, output);
		if (ret)
			return ret;
	}
	return check_directories(options, err);
}

void rbp_outputs_swap(struct rbp_outputs *current, struct rbp_outputs *next)
{
	struct rbp_outputs old = *current;

	rbp_outputs_stop(&old, false);
	RBP_VEC_EACH(output, next) {
		struct rbp_running_output *before = namesake(&old, output->options);

		if (before && !output->borrows_spool)
			rbp_spool_move(output->spool, before->spool);
		if (before)
			before->borrows_spool = output->borrows_spool;
		output->borrows_spool = false;
		rbp_sender_start(output->sender);
	}
	*current = *next;
	*next = old;
}
