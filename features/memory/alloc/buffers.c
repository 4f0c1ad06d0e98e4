#include "features/memory/alloc/buffers.h"

#include <errno.h>
#include <sys/stat.h>

#include "ruby/layout/version.h"

#define MAX_FILES 256
#define MOST_BYTES (1ULL << 40)
/* Past this load a window shows a process that does little but trap, and samples of objects meet enough buffers. */
#define CROWDED_LOAD 0.5
#define CYCLES_TO_JUDGE 2

/* A Ruby, or a library with a malloc(). */
struct file {
	struct file_key {
		int64_t device, inode, changed_s, changed_ns;
	} key;
	bool has_mallocs; /* they have been searched for */
	uint64_t searched_at; /* the offset of what the last process called as malloc() */
	struct rbp_mallocs mallocs;
	struct rbp_glibc_sites glibc;
	uint64_t entry, medium_offset, large_offset; /* malloc()'s address; 0 unless it is glibc's */
};

struct rbp_table rbp_buffer_files_new(void)
{
	return RBP_TABLE(struct file, key);
}

static struct file *file_of(struct rbp_table *files, int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	if (files->count >= MAX_FILES)
		rbp_table_clear(files);
	return rbp_table_get(files,
			     &(struct file_key){ .device = (int64_t)status.st_dev,
						 .inode = (int64_t)status.st_ino,
						 .changed_s = status.st_ctim.tv_sec,
						 .changed_ns = status.st_ctim.tv_nsec },
			     NULL);
}

/* From fresh maps: a fork has none yet, and those of a program that was starting may lack its libraries. */
static int open_at(const struct rbp_ruby *ruby, uint64_t address, struct rbp_mapping *place)
{
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };
	const struct rbp_mapping *mapping = rbp_maps_read(&ruby->process, &maps) ? NULL : rbp_maps_find(&maps, address);

	if (!mapping || !mapping->inode)
		return -ENOENT;
	*place = (struct rbp_mapping){ .start = mapping->start, .offset = mapping->offset };
	return rbp_mapping_open(&ruby->process, mapping);
}

static void search_glibc(struct file *file, int fd, const struct rbp_mapping *mapping, uint64_t entry)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = NULL;
	uint64_t bias;

	file->entry = 0;
	file->glibc = (struct rbp_glibc_sites){ 0 };
	if (!rbp_elf_new(fd, &elf) && rbp_elf_bias(elf, mapping->start, mapping->offset, &bias) &&
	    rbp_glibc_find_sites(elf, entry - bias, &file->glibc) &&
	    rbp_elf_file_offset(elf, file->glibc.medium, &file->medium_offset) &&
	    rbp_elf_file_offset(elf, file->glibc.large, &file->large_offset))
		file->entry = entry - bias;
}

/* `entry` is the malloc() that the Ruby calls. */
static void use_glibc(struct rbp_buffers *buffers, const struct rbp_ruby *ruby, struct rbp_table *files, uint64_t entry)
{
	struct rbp_buffer_settings *settings = &buffers->settings;
	struct rbp_mapping place;
	RBP_CLEANUP(rbp_close) int fd = open_at(ruby, entry, &place);

	if (fd < 0)
		return;
	struct file *file = file_of(files, fd);
	uint64_t offset = entry - place.start + place.offset;

	if (file->searched_at != offset)
		search_glibc(file, rbp_take_fd(&fd), &place, entry);
	file->searched_at = offset;
	if (!file->entry)
		return;
	uint64_t bias = entry - file->entry;
	struct rbp_buffer_probe probe = { .size_registers = { file->glibc.size_register }, .in_malloc = true };

	buffers->glibc_address = entry;
	settings->frames = file->glibc.frames;
	for (int i = 0; i < RBP_MALLOC_CALLERS; i++)
		settings->frames.callers[i].address += settings->frames.callers[i].address ? bias : 0;
	settings->probes[RBP_PROBE_OF_MEDIUM] = settings->probes[RBP_PROBE_OF_LARGE] = probe;
	settings->probes[RBP_PROBE_OF_MEDIUM].sites[0] = bias + file->glibc.medium;
	settings->probes[RBP_PROBE_OF_LARGE].sites[0] = bias + file->glibc.large;
	buffers->probes[RBP_PROBE_OF_MEDIUM].sites =
		(struct rbp_sites){ .count = 1, .offsets = { file->medium_offset } };
	buffers->probes[RBP_PROBE_OF_LARGE].sites = (struct rbp_sites){ .count = 1, .offsets = { file->large_offset } };
}

static void use_calls(struct rbp_buffers *buffers, enum rbp_alloc_probe_kind kind, const struct rbp_ruby *ruby,
		      const struct rbp_malloc_calls *calls)
{
	struct rbp_buffer_probe *probe = &buffers->settings.probes[kind];
	struct rbp_sites *sites = &buffers->probes[kind].sites;

	for (size_t i = 0; i < calls->count; i++) {
		probe->sites[i] = ruby->bias + calls->addresses[i];
		probe->size_registers[i] = calls->size_registers[i];
		probe->old_size_registers[i] = calls->old_size_registers[i];
		sites->count +=
			rbp_elf_file_offset(ruby->binary->elf, calls->addresses[i], &sites->offsets[sites->count]);
	}
}

static void set_sizes(struct rbp_buffers *buffers)
{
	struct rbp_buffer_probe *probes = buffers->settings.probes;
	uint32_t least = rbp_buffers_small_limit(buffers, UINT64_MAX);

	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++) {
		probes[kind].least_bytes =
			kind == RBP_PROBE_OF_LARGE && buffers->glibc_address ? RBP_LARGE_BUFFER : least;
		probes[kind].most_bytes = kind == RBP_PROBE_OF_MEDIUM ? RBP_LARGE_BUFFER - 1 : MOST_BYTES;
	}
}

int rbp_buffers_learn(struct rbp_buffers *buffers, uint64_t target, const struct rbp_ruby *ruby,
		      struct rbp_table *files, struct rbp_error *err)
{
	struct file *file = file_of(files, ruby->binary->elf->fd);

	if (!file->has_mallocs)
		file->mallocs = rbp_mallocs_find(ruby);
	/* For a modular collector the search may read the process, and so fail only because that has ended. */
	file->has_mallocs = file->mallocs.new.count || !ruby->layout.may_have_modular_gc;
	const struct rbp_mallocs mallocs = file->mallocs;

	*buffers = (struct rbp_buffers){ .target = target };
	if (!mallocs.new.count)
		return rbp_fail(
			err, -ENOTSUP, "use a GCC or clang build of Ruby 2.6 to 4.0 with the default collector",
			"the malloc calls of PID %d (Ruby %s) have no place for a probe that is sure to be right",
			ruby->process.pid, rbp_version_text(ruby->binary->version).text);
	for (size_t i = 0; i < mallocs.new.count; i++) {
		buffers->settings.xmallocs[i].start = ruby->bias + mallocs.new.functions[i].start;
		buffers->settings.xmallocs[i].bytes = mallocs.new.functions[i].bytes;
	}
	use_calls(buffers, RBP_PROBE_OF_GROWTH, ruby, &mallocs.resized);
	if (mallocs.malloc_slot)
		use_glibc(buffers, ruby, files, rbp_ruby_word(ruby, ruby->bias + mallocs.malloc_slot));
	if (!buffers->glibc_address)
		use_calls(buffers, RBP_PROBE_OF_LARGE, ruby, &mallocs.new);
	rbp_debug("the buffers of PID %d are probed in %s", ruby->process.pid,
		  buffers->glibc_address ? "glibc" : "Ruby");
	return 0;
}

struct rbp_buffers rbp_buffers_fork(const struct rbp_buffers *parent, uint64_t target)
{
	struct rbp_buffers buffers = { .target = target,
				       .settings = parent->settings,
				       .glibc_address = parent->glibc_address };

	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++)
		buffers.probes[kind].sites = parent->probes[kind].sites;
	return buffers;
}

/* Each probe may have what the others leave of their thirds. */
static struct rbp_pace pace_of(struct rbp_buffers *buffers, int kind, uint64_t now, double limit)
{
	struct rbp_buffer_pacing *own = &buffers->probes[kind];
	uint64_t hits = buffers->totals[kind].scaled_hits;
	double left = limit;

	if (own->pacing.in_windows && now < own->pacing.last_ns + CYCLES_TO_JUDGE * own->pace.cycle_ns)
		return own->pace;
	for (int other = 0; other < RBP_BUFFER_PROBES; other++)
		if (other != kind && buffers->probes[other].probe)
			left -= rbp_pacing_need(&buffers->probes[other].pacing, limit / RBP_BUFFER_PROBES);
	own->pace = rbp_pacing_update(&own->pacing, (double)(hits - own->paced_hits) / RBP_ALLOC_UNIT, RBP_JUMP_TRAP_NS,
				      now, left);
	own->paced_hits = hits;
	/* The program makes up for the time that its traps take. */
	own->pace.load = 0;
	return own->pace;
}

void rbp_buffers_start(struct rbp_buffers *buffers, const struct rbp_capture *capture, struct rbp_pacer *pacer,
		       const struct rbp_ruby *ruby, uint32_t family, double limit)
{
	RBP_CLEANUP(rbp_close)
	int glibc = buffers->glibc_address ? open_at(ruby, buffers->glibc_address, &(struct rbp_mapping){ 0 }) : -1;

	set_sizes(buffers);
	rbp_capture_buffers_set(capture, buffers->target, &buffers->settings);
	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++) {
		struct rbp_buffer_pacing *own = &buffers->probes[kind];
		struct rbp_uprobe_plan plan = { .program = "on_buffer",
						.pid = ruby->process.pid,
						.family = family,
						.file = buffers->settings.probes[kind].in_malloc
								? glibc
								: ruby->binary->elf->fd,
						.sites = own->sites };

		/* A process that has ended has no files to open. */
		if (own->sites.count && (plan.file >= 0 || rbp_ruby_word(ruby, ruby->vm.address)))
			own->probe = rbp_pacer_start(pacer, (struct rbp_window_key){ buffers->target, kind }, &plan,
						     pace_of(buffers, kind, rbp_capture_now(capture), limit));
	}
}

void rbp_buffers_wait(struct rbp_buffers *buffers, struct rbp_pacer *pacer)
{
	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++)
		if (buffers->probes[kind].probe)
			rbp_pacer_wait(pacer, buffers->probes[kind].probe);
}

int rbp_buffers_steer(struct rbp_buffers *buffers, const struct rbp_capture *capture, struct rbp_pacer *pacer,
		      uint64_t now, double limit)
{
	const struct rbp_buffer_pacing *medium =
		&buffers->probes[buffers->glibc_address ? RBP_PROBE_OF_MEDIUM : RBP_PROBE_OF_LARGE];
	int error = 0;

	for (int kind = 0; !error && kind < RBP_BUFFER_PROBES; kind++)
		if (buffers->probes[kind].probe)
			error = rbp_pacer_steer(pacer, buffers->probes[kind].probe, pace_of(buffers, kind, now, limit));
	buffers->had_windows |= buffers->probes[RBP_PROBE_OF_LARGE].pacing.in_windows;
	if (!buffers->crowded_ns && medium->pacing.in_windows && medium->pacing.load > CROWDED_LOAD) {
		buffers->crowded_ns = now;
		set_sizes(buffers);
		rbp_capture_buffers_set(capture, buffers->target, &buffers->settings);
		rbp_pacer_release(pacer, &buffers->probes[RBP_PROBE_OF_MEDIUM].probe);
	}
	return error;
}

void rbp_buffers_release(struct rbp_buffers *buffers, struct rbp_pacer *pacer)
{
	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++)
		rbp_pacer_release(pacer, &buffers->probes[kind].probe);
}

uint32_t rbp_buffers_small_limit(const struct rbp_buffers *buffers, uint64_t time_ns)
{
	return buffers->crowded_ns && time_ns >= buffers->crowded_ns ? RBP_LARGE_BUFFER : RBP_MEDIUM_BUFFER;
}
