/* The life of an image: heard of, recognised as Ruby or not, ended, closed. */
#include <errno.h>

#include "engine/internal.h"
#include "proc/identity.h"
#include "ruby/vm/sites.h"

/* A new program needs a moment to map libruby and start its VM. */
#define FIRST_RETRY_NS RBP_MS
#define MAX_RETRY_STEP_NS (8 * RBP_MS)
#define LOAD_PATIENCE_NS (5 * RBP_SECOND)
/* Of the programs that are not named like Ruby, most are gone before their first look, and the rest get a few. */
#define UNLIKELY_DELAY_NS (20 * RBP_MS)
#define DISCOVERED_DELAY_NS (100 * RBP_MS)
#define UNLIKELY_PATIENCE_NS (2 * RBP_SECOND)
#define GVL_PATIENCE_NS (200 * RBP_MS)
#define BOOT_PATIENCE_NS (2 * RBP_SECOND)
#define BOOT_NS (200 * RBP_MS) /* a VM that fails its check for longer has not been starting all that time */
#define MAX_CODE_LOOK_STEP_NS RBP_SECOND
/* A probe is not worth its removal in a process that is about to exec or exit. */
#define FORK_PROBE_DELAY_NS (20 * RBP_MS)
/* Among all of a host's Rubies many are short scripts, and a probe costs more the more processes share its file. */
#define DISCOVERED_PROBE_DELAY_NS RBP_SECOND
#define LOOKS_PER_TICK 8

/* On a whole host, a VM that starts is watched only as closely as the sampling rate makes worthwhile. */
static uint64_t retry_step(const struct rbp_engine *engine)
{
	uint64_t step_ns = RBP_SECOND / engine->options.frequency_hz / LOOKS_PER_TICK;

	return engine->options.discover ? RBP_MIN(RBP_MAX(step_ns, FIRST_RETRY_NS), MAX_RETRY_STEP_NS) : FIRST_RETRY_NS;
}

static uint64_t unlikely_delay(const struct rbp_engine *engine)
{
	return engine->options.discover ? DISCOVERED_DELAY_NS : UNLIKELY_DELAY_NS;
}

struct image *rbp_image_get(struct rbp_engine *engine, uint64_t id)
{
	struct image_entry *entry = rbp_table_get(&engine->images, &id, NULL);

	if (!entry->image) {
		uint64_t now = rbp_capture_now(engine->capture);

		entry->image = rbp_alloc(1, sizeof(*entry->image));
		*entry->image = (struct image){ .id = id,
						.pid = (int)rbp_image_pid(id),
						.names = rbp_resolver_cache(),
						.thread_names = rbp_sighting_names(),
						.unlikely = engine->options.discover,
						.seen_ns = now,
						.parked_swept_ns = now,
						.retry_ns = now };
		engine->next_retry_ns = now;
	}
	return entry->image;
}

static void warn_of_limits(struct rbp_engine *engine, const struct image *image)
{
	static const char fix[] = "install this Ruby's debug symbols, or pass --layout";

	if (!(image->ruby->vm.flags & RBP_VM_STATES) && first_warning(engine, WARNED_STATES))
		rbp_warn(fix, "the GVL of PID %d is not where the layout says: its waits are `unknown`, with no blame",
			 image->pid);
	if (!image->ruby->vm.gc_minor && first_warning(engine, WARNED_GC))
		rbp_warn("upgrade rbperf",
			 "the GC counters of PID %d failed their check: its collections have no gc_type", image->pid);
}

/* `original` is the image whose present state this one has a copy of, or NULL. */
static void adopt(struct rbp_engine *engine, struct image *image, const struct image *original, struct rbp_ruby *ruby,
		  const struct rbp_gc *gc)
{
	const struct image *parent = rbp_fork_parent(engine, image);

	engine->rubies++;
	image->ruby = ruby;
	image->instance = rbp_identity_of_process(&ruby->process, image->id);
	image->retry_ns = 0;
	image->account = rbp_account_new(&engine->books, image->pid, gc);
	image->timer.sought_ns = rbp_capture_now(engine->capture);
	image->timer.pointer = original ? original->timer.pointer : 0;
	rbp_account_set_timer(image->account, image->timer.pointer);
	if (rbp_sites_handoff_needed(ruby))
		ruby->vm.flags |= RBP_VM_SCAN_QUEUE;
	if (engine->options.watcher.tag)
		image->tag =
			engine->options.watcher.tag(engine->options.watcher.context, ruby, parent ? parent->tag : NULL);
	EACH_FEATURE(engine, adopt, image, original);
	ruby->vm.flags &= ~RBP_VM_SPAWNING;
	engine->refused -= image->refused && engine->refused;
	image->refused = image->crowded_out = false;
	image->lacks.vm = !rbp_capture_set_vm(engine->capture, image->id, &ruby->vm);
	warn_of_limits(engine, image);
	/* Its threads may have fallen asleep before it was recognised. */
	engine->censuses_due = 2;
}

static void refuse(struct rbp_engine *engine, struct image *image, const struct rbp_error *why)
{
	if (image->refused)
		return;
	image->refused = true;
	if (!engine->refused++ || engine->options.discover)
		rbp_warn(why->fix, "%s; it is left out", why->cause);
	engine->last_refusal = *why;
}

static void recognise(struct rbp_engine *engine, struct image *image, uint64_t now)
{
	struct rbp_ruby *ruby = NULL;
	struct rbp_error err;
	uint64_t age = now - image->seen_ns;

	if (image->crowded_out && !rbp_shares_admit(engine, image, now))
		return;
	int ret = rbp_selection_admits_image(engine, image) ? rbp_ruby_attach(image->pid, engine->binaries, &ruby, &err)
							    : -ESRCH;

	if (!ret && !rbp_shares_admit(engine, image, now)) {
		rbp_ruby_free(&ruby);
		return;
	}
	/* In 2.x the GVL is the last thing that a starting VM sets up. */
	if (!ret && image->from_exec && !(ruby->vm.flags & RBP_VM_STATES) && age < GVL_PATIENCE_NS) {
		rbp_ruby_free(&ruby);
		image->retry_ns = now + retry_step(engine);
		return;
	}
	image->retry_ns = 0;
	image->looked_ns = now;
	if (!ret) {
		struct rbp_gc gc = rbp_ruby_gc(ruby);

		rbp_debug("PID %d is Ruby, with the layout from %s", image->pid, ruby->binary->layout_source);
		/* Its collections so far are part of the recording, but no tick of them is. */
		if (image->from_exec)
			gc.count = gc.major_count = 0;
		adopt(engine, image, NULL, ruby, &gc);
		rbp_probes_update(engine, image, now);
	} else if (ret == -ENOEXEC && image->unlikely) {
		image->retry_ns = age < UNLIKELY_PATIENCE_NS ? now + RBP_MAX(4 * age, unlikely_delay(engine)) : 0;
	} else if (ret == -ENOEXEC && age < LOAD_PATIENCE_NS) {
		image->retry_ns = now + retry_step(engine) + age / 2;
	} else if (ret == -EAGAIN && (!image->failing_ns || now - image->failing_ns < BOOT_PATIENCE_NS)) {
		image->failing_ns = image->failing_ns ? image->failing_ns : now;
		image->retry_ns = now + retry_step(engine) + (now - image->failing_ns) / 8;
		image->failure = image->failure ? image->failure : rbp_alloc(1, sizeof(err));
		*image->failure = err;
	} else if (ret != -ENOEXEC && ret != -ESRCH) {
		refuse(engine, image, &err);
	}
}

void rbp_images_recognise(struct rbp_engine *engine, uint64_t now)
{
	engine->next_retry_ns = UINT64_MAX;
	RBP_TABLE_EACH(struct image_entry, entry, &engine->images) {
		struct image *image = entry->image;

		if (image->retry_ns && image->retry_ns <= now)
			recognise(engine, image, now);
		if (image->retry_ns)
			engine->next_retry_ns = RBP_MIN(engine->next_retry_ns, image->retry_ns);
	}
}

void rbp_image_announced(struct rbp_engine *engine, const struct rbp_image_record *record)
{
	struct image *image = rbp_image_get(engine, record->header.image);
	const struct image_entry *parent = rbp_table_find(&engine->images, &record->parent);

	image->from_exec = !record->parent;
	image->parent = record->parent;
	image->family = record->family;
	image->launched = image->from_exec && engine->options.launching;
	image->unlikely = !record->likely;
	image->named_ruby = record->is_ruby;
	if (image->unlikely && image->retry_ns)
		image->retry_ns =
			(engine->options.discover ? image->seen_ns : record->header.time_ns) + unlikely_delay(engine);
	else if (engine->options.discover && image->retry_ns)
		image->retry_ns = image->seen_ns + retry_step(engine);
	if (engine->options.discover)
		image->probes[RBP_PROBE_GC].not_before_ns = image->probes[RBP_PROBE_HANDOFF].not_before_ns =
			record->header.time_ns + DISCOVERED_PROBE_DELAY_NS;
	rbp_selection_announced(engine, image, parent ? parent->image : NULL);
	if (image->ruby || image->left_out || !parent)
		return;
	if ((record->is_ruby || parent->image->crowded_out) && !rbp_shares_admit(engine, image, image->seen_ns))
		return;
	if (!parent->image->ruby) {
		/* The copy of a program that is known not to be Ruby is not Ruby either, until it maps more code. */
		image->retry_ns = parent->image->retry_ns || parent->image->refused ? image->retry_ns : 0;
		return;
	}
	if (!record->is_ruby && (parent->image->ruby->vm.flags & RBP_VM_SPAWNING))
		return;
	image->names = rbp_table_copy(&parent->image->names);
	adopt(engine, image, parent->image, rbp_ruby_fork(parent->image->ruby, image->pid), &record->gc);
	for (int kind = 0; kind < RBP_PROBE_KINDS; kind++)
		image->probes[kind].not_before_ns =
			RBP_MAX(image->probes[kind].not_before_ns, record->header.time_ns + FORK_PROBE_DELAY_NS);
}

void rbp_image_code_changed(struct rbp_engine *engine, uint64_t id)
{
	struct image *image = rbp_image_get(engine, id);
	uint64_t step_ns = RBP_MIN(rbp_excess(image->looked_ns, image->seen_ns) / 8, MAX_CODE_LOOK_STEP_NS);
	uint64_t due_ns = RBP_MAX(image->looked_ns + step_ns,
				  image->seen_ns + (engine->options.discover ? DISCOVERED_DELAY_NS : 0));

	if (image->left_out) {
		rbp_selection_hint(engine, image->pid);
		return;
	}
	/* A program can load libruby long before it starts the VM, which loads more. */
	if (image->ruby || (image->refused && !image->failure) || image->ended_ns)
		return;
	image->failing_ns = image->refused ? 0 : image->failing_ns;
	image->retry_ns = image->retry_ns ? RBP_MIN(image->retry_ns, due_ns) : due_ns;
	engine->next_retry_ns = RBP_MIN(engine->next_retry_ns, image->retry_ns);
}

/* The image or the recording ends while it may still have turned out to be Ruby. */
static void count_unrecognised(struct rbp_engine *engine, struct image *image)
{
	if (image->ruby || image->refused || image->only_spawned || image->left_out)
		return;
	if (image->failure && image->looked_ns - image->failing_ns >= BOOT_NS) {
		refuse(engine, image, image->failure);
	} else if (image->failure || (image->retry_ns && image->named_ruby)) {
		/* Any check can fail while a VM starts or shuts down, so only a failure that lasts is told. */
		engine->missed++;
		if (!engine->last_refusal.cause[0])
			rbp_error_set(&engine->last_refusal, "see the command's own output, or give it more to do",
				      "PID %d ran Ruby too briefly to be read", image->pid);
	}
}

void rbp_image_thread_ended(struct rbp_engine *engine, const struct rbp_thread *thread, uint64_t end_ns)
{
	struct image *image = rbp_image_get(engine, thread->image);

	RBP_VEC_EACH(listed, &engine->totals.threads)
		if (listed->image == thread->image && listed->tid == thread->tid)
			listed->image = 0;
	if (image->account)
		rbp_account_thread_end(image->account, thread, end_ns);
	if (thread->tid == image->timer.tid)
		image->timer.tid = 0;
	if (!(thread->flags & RBP_THREAD_LAST))
		return;
	rbp_fork_ended(engine, image, thread);
	count_unrecognised(engine, image);
	image->ended_ns = rbp_capture_now(engine->capture);
	image->retry_ns = 0;
	rbp_probes_release(engine, image);
	RBP_VEC_EACH(root, &engine->roots)
		if (*root == image->pid && !(thread->flags & RBP_THREAD_EXECS))
			*root = engine->roots.items[--engine->roots.count];
}

static void close_ruby(struct rbp_engine *engine, struct image *image)
{
	if (image->account)
		rbp_period_settle(engine, image, true);
	rbp_probes_release(engine, image);
	EACH_FEATURE(engine, drop, image);
	if (image->ruby)
		rbp_capture_set_vm(engine->capture, image->id, NULL);
	engine->rubies -= image->ruby != NULL;
	rbp_account_free(&image->account);
	rbp_ruby_free(&image->ruby);
	rbp_table_clear(&image->names);
	rbp_table_clear(&image->thread_names);
}

void rbp_image_end_ruby(struct rbp_engine *engine, struct image *image)
{
	/* While it is settled nothing more is read from it. But the kernel has yet to let it go. */
	image->ended_ns = rbp_capture_now(engine->capture);
	close_ruby(engine, image);
	image->ended_ns = 0;
}

static void close_image(struct rbp_engine *engine, struct image *image)
{
	if (!image->ended_ns)
		count_unrecognised(engine, image);
	close_ruby(engine, image);
	rbp_table_remove(&engine->images, &image->id);
	free(image->failure);
	free(image);
}

void rbp_images_reap(struct rbp_engine *engine, uint64_t ended_by_ns)
{
	for (uint32_t i = engine->images.count; i--;) {
		struct image *image = ((struct image_entry *)rbp_table_at(&engine->images, i))->image;

		if (ended_by_ns == UINT64_MAX || (image->ended_ns && image->ended_ns <= ended_by_ns))
			close_image(engine, image);
	}
}
