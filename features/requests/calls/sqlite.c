#include "features/requests/calls/sqlite.h"

#include "features/requests/calls/state.h"
#include "machine/code.h"
#include "proc/maps.h"
#include "ruby/objects/methods.h"

#define MAX_FILES 64
/* A probe that was asked for in a file has long been set or dropped by then. */
#define UNUSED_FILE_NS (60 * RBP_SECOND)

/* Each statement begins with one of two: a reset if it was kept prepared, and else the method that prepares it. */
#define METHODS 2

/* One build of the gem. */
struct sqlite_file {
	struct rbp_elf *elf;
	uint64_t addresses[METHODS]; /* in it */
	struct rbp_probe_place place;
	uint32_t users;
	uint64_t left_ns; /* when the last of those went */
};

static const struct rbp_probe_type probe = { .program = "on_statement",
					     .name = "SQLite",
					     .loss = "its statements are timed, but not counted",
					     .fix = "--no-probes does without and is silent" };

static const struct rbp_probe_place nowhere = { .file = -1 };

/* Today's gem is stripped, and has SQLite inside it. But a method's entry has the address of its C function. */
static uint64_t function_of(struct rbp_calls *calls, const char *method)
{
	struct rbp_definition definition;
	bool is_found = rbp_lookup_method(calls->lookup, calls->target->ruby, method, &definition);

	return is_found && definition.type == RBP_METHOD_C ? definition.code : 0;
}

static bool find_functions(struct rbp_calls *calls, uint64_t addresses[METHODS])
{
	addresses[0] = function_of(calls, "SQLite3::Statement#reset!");
	addresses[1] = !addresses[0] ? 0
				     : function_of(calls, "SQLite3::Statement#prepare")
					       ?: function_of(calls, "SQLite3::Statement#initialize"); /* up to 1.6 */
	return addresses[1];
}

static void free_file(struct sqlite_file *file)
{
	rbp_elf_free(&file->elf);
	free(file);
}

static void close_unused(struct rbp_all_calls *all)
{
	for (size_t i = all->sqlite_files.count; i--;) {
		struct sqlite_file *file = all->sqlite_files.items[i];

		if (file->users || rbp_engine_now(all->engine) < file->left_ns + UNUSED_FILE_NS)
			continue;
		free_file(file);
		all->sqlite_files.items[i] = all->sqlite_files.items[--all->sqlite_files.count];
	}
}

static void count_user(struct rbp_calls *calls, int change)
{
	RBP_VEC_EACH(file, &calls->all->sqlite_files) {
		if (&(*file)->place != calls->sqlite.place)
			continue;
		(*file)->users += change;
		(*file)->left_ns = rbp_engine_now(calls->engine);
	}
	close_unused(calls->all);
}

/* Takes over file.elf. */
static const struct rbp_probe_place *place_in(struct rbp_all_calls *all, struct sqlite_file file)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = file.elf;
	struct rbp_elf_file_id id = rbp_elf_file_id(elf);

	RBP_VEC_EACH(known, &all->sqlite_files) {
		struct rbp_elf_file_id known_id = rbp_elf_file_id((*known)->elf);

		if (memcmp(&id, &known_id, sizeof(id)) == 0 &&
		    memcmp(file.addresses, (*known)->addresses, sizeof(file.addresses)) == 0)
			return &(*known)->place;
	}
	file.place = (struct rbp_probe_place){ .file = elf->fd, .sites.count = METHODS };
	for (size_t i = 0; i < METHODS; i++)
		if (all->sqlite_files.count >= MAX_FILES ||
		    !rbp_code_entry_site(elf, file.addresses[i], &file.place.sites.offsets[i]))
			return &nowhere;
	struct sqlite_file *kept = rbp_alloc(1, sizeof(*kept));

	rbp_elf_trim(elf);
	file.elf = RBP_TAKE(elf);
	*kept = file;
	RBP_VEC_PUSH(&all->sqlite_files, kept);
	return &kept->place;
}

static const struct rbp_probe_place *place_of(struct rbp_calls *calls, const uint64_t addresses[METHODS])
{
	const struct rbp_process *process = &calls->target->ruby->process;
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };
	const struct rbp_mapping *mapping = rbp_maps_read(process, &maps) ? NULL : rbp_maps_find(&maps, addresses[0]);
	int descriptor = mapping && mapping->inode ? rbp_mapping_open(process, mapping) : -1;
	struct sqlite_file file = { 0 };
	uint64_t bias;

	if (descriptor < 0 || rbp_elf_new(descriptor, &file.elf))
		return &nowhere;
	if (!rbp_elf_bias(file.elf, mapping->start, mapping->offset, &bias)) {
		rbp_elf_free(&file.elf);
		return &nowhere;
	}
	for (size_t i = 0; i < METHODS; i++)
		file.addresses[i] = addresses[i] - bias;
	return place_in(calls->all, file);
}

static void add_probe(struct rbp_calls *calls, const struct rbp_probe_place *place)
{
	calls->sqlite.place = place;
	count_user(calls, 1);
	rbp_engine_add_probe_at(calls->target, &probe, place);
}

bool rbp_sqlite_seek(struct rbp_calls *calls)
{
	uint64_t addresses[METHODS];

	if (calls->sqlite.place || calls->target->ended_ns || !find_functions(calls, addresses))
		return false;
	add_probe(calls, rbp_engine_options(calls->engine)->probes ? place_of(calls, addresses) : &nowhere);
	return true;
}

void rbp_sqlite_inherit(struct rbp_calls *calls, const struct rbp_calls *parent)
{
	if (parent->sqlite.place)
		add_probe(calls, parent->sqlite.place);
}

void rbp_sqlite_leave(struct rbp_calls *calls)
{
	count_user(calls, -1);
}

void rbp_sqlite_pause(struct rbp_calls *calls, uint64_t now)
{
	if (!calls->sqlite.place || now < calls->sqlite.paused_until_ns)
		return;
	calls->sqlite.paused_until_ns = rbp_engine_back_off_probe(calls->engine, calls->target, &probe, now);
	calls->sqlite.was_paused = true;
	if (rbp_is_first_time(&calls->all->warned.paused))
		rbp_warn("raise --overhead to count them all",
			 "PID %d runs too many statements for SQLite's probe to stay in: some are not counted",
			 calls->target->pid);
}

const char *rbp_sqlite_unseen(const struct rbp_calls *calls)
{
	if (!calls->sqlite.is_used)
		return NULL;
	if (!rbp_engine_options(calls->engine)->probes || rbp_engine_probe_has_failed(calls->target, &probe))
		return "no_probe";
	return calls->sqlite.was_paused ? "probe_paused" : NULL;
}

void rbp_sqlite_files_free(struct rbp_all_calls *all)
{
	RBP_VEC_EACH(file, &all->sqlite_files)
		free_file(*file);
	RBP_VEC_FREE(&all->sqlite_files);
}
