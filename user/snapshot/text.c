#include "snapshot/text.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/names.h"
#include "profile/states.h"
#include "ruby/layout/version.h"
#include "snapshot/steady.h"

#define PLAIN_WIDTH 100
#define THREAD_NAME_WIDTH 60
#define FRAME_NAME_WIDTH 200
#define FOLDED_REPEATS 3 /* a frame that calls itself this often is printed once */

struct printer {
	const struct rbp_snapshot *snapshot;
	const struct rbp_profile *profile;
	FILE *out;
};

static void put_text(const struct printer *printer, uint32_t string, size_t width)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(rbp_profile_text(printer->profile, string), width);

	fputs(text, printer->out);
}

static void put_thread(const struct printer *printer, const struct rbp_snapshot_thread *thread)
{
	fprintf(printer->out, "#%u ", thread->number);
	put_text(printer, thread->name, THREAD_NAME_WIDTH);
}

static void put_ractor(const struct printer *printer, uint32_t id, uint32_t name)
{
	fprintf(printer->out, "Ractor %u%s", id, name ? " (" : "");
	if (name) {
		put_text(printer, name, THREAD_NAME_WIDTH);
		fputc(')', printer->out);
	}
}

static const struct rbp_location *location_of(const struct printer *printer, uint32_t stack)
{
	return rbp_profile_location_at(printer->profile, rbp_profile_stack_at(printer->profile, stack)->location);
}

static uint32_t caller_of(const struct printer *printer, uint32_t stack)
{
	return rbp_profile_stack_at(printer->profile, stack)->parent;
}

static void put_frame(const struct printer *printer, uint32_t stack)
{
	const struct rbp_location *location = location_of(printer, stack);
	const struct rbp_function *function = rbp_profile_function_at(printer->profile, location->function);

	put_text(printer, function->name, FRAME_NAME_WIDTH);
	if (!function->file || strcmp(rbp_profile_text(printer->profile, function->file), RBP_FILE_VM) == 0)
		return;
	fputs("  ", printer->out);
	put_text(printer, function->file, SIZE_MAX);
	if (location->line)
		fprintf(printer->out, ":%d", location->line);
}

/* The innermost frame that has a line in a file, if there is one. */
static void put_place(const struct printer *printer, const struct rbp_snapshot_thread *thread)
{
	for (uint32_t stack = thread->stack; stack; stack = caller_of(printer, stack)) {
		const struct rbp_location *location = location_of(printer, stack);
		uint32_t file = rbp_profile_function_at(printer->profile, location->function)->file;

		if (location->line && !rbp_starts_with(rbp_profile_text(printer->profile, file), "<internal:")) {
			fputs(", in ", printer->out);
			put_frame(printer, stack);
			return;
		}
	}
}

/* Writes `prefix` and whom the thread waits for, or nothing. */
static void put_wait(const struct printer *printer, const struct rbp_snapshot_thread *thread, const char *prefix)
{
	static const char *const locks[] = { [RBP_LOCK_MUTEX] = "a lock that is written in Ruby",
					     [RBP_LOCK_AUTOLOAD] = "an autoload",
					     [RBP_LOCK_VM] = "the VM lock",
					     [RBP_LOCK_NATIVE] = "a native lock",
					     [RBP_LOCK_FILE] = "a file's lock" };

	if (rbp_snapshot_awaits_mutex(thread))
		fprintf(printer->out, "%sfor Mutex 0x%" PRIx64 ", %s", prefix, thread->awaited_lock,
			thread->blocker ? "held by " : "whose holder was not seen");
	else if (thread->state == RBP_LOCK)
		fprintf(printer->out, "%sfor %s%s", prefix, locks[thread->lock], thread->blocker ? " by " : "");
	else if (thread->blocker)
		fprintf(printer->out, "%sfor %s", prefix,
			thread->state == RBP_GVL_WAIT ? "the GVL, held by " : "the end of ");
	if (thread->blocker)
		put_thread(printer, thread->blocker);
}

static void write_heading(const struct printer *printer)
{
	const struct rbp_snapshot *snapshot = printer->snapshot;
	RBP_CLEANUP(rbp_free) char *name = rbp_text_printable(snapshot->process.name);
	size_t counts[RBP_STATES] = { 0 };
	const char *separator = ": ";

	fprintf(printer->out, "PID %d (%s), Ruby %s, %s thread%s", snapshot->process.pid, name,
		rbp_version_text(snapshot->version).text, rbp_count_text(snapshot->threads.count).text,
		snapshot->threads.count == 1 ? "" : "s");
	RBP_VEC_EACH(thread, &snapshot->threads)
		counts[thread->state]++;
	for (size_t state = 0; state < RBP_STATES; state++) {
		if (!counts[state])
			continue;
		fprintf(printer->out, "%s%s %s", separator, rbp_count_text(counts[state]).text, rbp_state_names[state]);
		separator = ", ";
	}
	fputc('\n', printer->out);
	if (snapshot->stopped)
		fputs("The process is stopped. Each thread is shown as it was at that moment.\n", printer->out);
	if (!snapshot->consistent)
		fputs("Threads or locks changed while they were read: each thread is right, but not all at one "
		      "moment.\n",
		      printer->out);
}

static void write_gvl(const struct printer *printer, const struct rbp_snapshot_gvl *gvl)
{
	fputs("GVL", printer->out);
	if (printer->snapshot->gvls.count > 1) {
		fputs(" of ", printer->out);
		put_ractor(printer, gvl->ractor, gvl->ractor_name);
	}
	if (gvl->holder) {
		fputs(": held by ", printer->out);
		put_thread(printer, gvl->holder);
		put_place(printer, gvl->holder);
	} else if (!printer->snapshot->has_states) {
		fputs(": unknown, as it is not where the layout says", printer->out);
	} else {
		fputs(gvl->holders || gvl->waiters ? ": changing hands" : ": free", printer->out);
	}
	if (gvl->waiters)
		fprintf(printer->out, "; %s waiting", rbp_count_text(gvl->waiters).text);
	fputc('\n', printer->out);
}

static void write_deadlock(const struct printer *printer, const struct rbp_snapshot_thread *first)
{
	const struct rbp_snapshot_thread *thread = first;

	fputs("\nDeadlock:\n", printer->out);
	do {
		fputs("  ", printer->out);
		put_thread(printer, thread);
		put_wait(printer, thread, " waits ");
		put_place(printer, thread);
		fputc('\n', printer->out);
	} while ((thread = thread->blocker) != first);
}

static char *identity_of(const struct printer *printer, const struct rbp_snapshot_thread *thread)
{
	RBP_CLEANUP(rbp_free)
	char *name = rbp_text_fit(rbp_profile_text(printer->profile, thread->name), THREAD_NAME_WIDTH);

	if (!thread->tid)
		return rbp_format("#%u %s%s", thread->number, name, thread->mn ? " (M:N)" : "");
	return rbp_format("#%u %s (%stid %d)", thread->number, name, thread->mn ? "M:N, " : "", thread->tid);
}

static void write_members(const struct printer *printer, const struct rbp_snapshot_group *group)
{
	size_t columns = (size_t)rbp_terminal_width(fileno(printer->out)), used = 0;

	for (size_t i = 0; i < group->count; i++) {
		RBP_CLEANUP(rbp_free) char *identity = identity_of(printer, group->threads[i]);
		size_t width = rbp_text_width(identity) + 2;

		if (used && used + width >= (columns ? columns : PLAIN_WIDTH)) {
			fputs(",\n", printer->out);
			used = 0;
		}
		fprintf(printer->out, "%s%s", used ? ", " : "  ", identity);
		used += width;
	}
	fputc('\n', printer->out);
}

static void write_stack(const struct printer *printer, uint32_t stack)
{
	while (stack) {
		uint32_t next = caller_of(printer, stack), repeats = 0;

		for (; next && location_of(printer, next) == location_of(printer, stack);
		     next = caller_of(printer, next))
			repeats++;
		fputs("    ", printer->out);
		put_frame(printer, stack);
		if (repeats >= FOLDED_REPEATS)
			fprintf(printer->out, "  (%s times)", rbp_count_text(repeats + 1).text);
		fputc('\n', printer->out);
		stack = repeats >= FOLDED_REPEATS ? next : caller_of(printer, stack);
	}
}

static void write_group(const struct printer *printer, const struct rbp_snapshot_group *group)
{
	const struct rbp_snapshot_thread *thread = group->threads[0];
	RBP_CLEANUP(rbp_free) char *identity = identity_of(printer, thread);

	if (group->count == 1)
		fprintf(printer->out, "\n%s", identity);
	else
		fprintf(printer->out, "\n%s threads", rbp_count_text(group->count).text);
	if (thread->ractor != 1) {
		fputs(" of ", printer->out);
		put_ractor(printer, thread->ractor, thread->ractor_name);
	}
	fprintf(printer->out, ": %s", rbp_state_names[thread->state]);
	put_wait(printer, thread, ", waiting ");
	fprintf(printer->out, "%s%s", thread->holds_gvl ? "; has the GVL" : "",
		thread->awaited ? "; has a Mutex that others wait for" : "");
	if (thread->endpoint) {
		fputs("; endpoint ", printer->out);
		put_text(printer, thread->endpoint, FRAME_NAME_WIDTH);
	}
	fputc('\n', printer->out);
	if (group->count > 1)
		write_members(printer, group);
	if (!thread->complete)
		fputs("    " RBP_FRAME_CHANGING "  its innermost calls changed faster than they could be read\n",
		      printer->out);
	if (!thread->leaf_certain)
		fputs("    (On this Ruby, the first frame may be a call that has just returned.)\n", printer->out);
	write_stack(printer, thread->complete ? thread->stack : caller_of(printer, thread->stack));
}

void rbp_snapshot_write(const struct rbp_snapshot *snapshot, FILE *out)
{
	const struct printer printer = { .snapshot = snapshot, .profile = snapshot->profile, .out = out };

	write_heading(&printer);
	RBP_TABLE_EACH(struct rbp_snapshot_gvl, gvl, &snapshot->gvls)
		write_gvl(&printer, gvl);
	RBP_VEC_EACH(first, &snapshot->deadlocks)
		write_deadlock(&printer, *first);
	RBP_VEC_EACH(group, &snapshot->groups)
		write_group(&printer, group);
}
