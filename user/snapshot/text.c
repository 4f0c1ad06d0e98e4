#include "snapshot/text.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/names.h"
#include "profile/states.h"
#include "ruby/layout/file.h"
#include "snapshot/steady.h"

#define PLAIN_WIDTH 100
#define THREAD_NAME_WIDTH 60
#define FRAME_NAME_WIDTH 200
#define FOLDED_REPEATS 3 /* a frame that calls itself this often is printed once */

struct page {
	const struct rbp_snapshot *snapshot;
	const struct rbp_profile *profile;
	FILE *out;
};

static void put_text(const struct page *page, uint32_t string, size_t width)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(rbp_profile_text(page->profile, string), width);

	fputs(text, page->out);
}

static void put_thread(const struct page *page, const struct rbp_snapshot_thread *thread)
{
	fprintf(page->out, "#%u ", thread->number);
	put_text(page, thread->name, THREAD_NAME_WIDTH);
}

static void put_ractor(const struct page *page, uint32_t id, uint32_t name)
{
	fprintf(page->out, "Ractor %u%s", id, name ? " (" : "");
	if (name) {
		put_text(page, name, THREAD_NAME_WIDTH);
		fputc(')', page->out);
	}
}

static const struct rbp_location *location_of(const struct page *page, uint32_t stack)
{
	return rbp_profile_location_at(page->profile, rbp_profile_stack_at(page->profile, stack)->location);
}

static uint32_t caller_of(const struct page *page, uint32_t stack)
{
	return rbp_profile_stack_at(page->profile, stack)->parent;
}

static void put_frame(const struct page *page, uint32_t stack)
{
	const struct rbp_location *location = location_of(page, stack);
	const struct rbp_function *function = rbp_profile_function_at(page->profile, location->function);

	put_text(page, function->name, FRAME_NAME_WIDTH);
	if (!function->file || strcmp(rbp_profile_text(page->profile, function->file), RBP_FILE_VM) == 0)
		return;
	fputs("  ", page->out);
	put_text(page, function->file, SIZE_MAX);
	if (location->line)
		fprintf(page->out, ":%d", location->line);
}

/* The innermost frame that has a line in a file, if there is one. */
static void put_place(const struct page *page, const struct rbp_snapshot_thread *thread)
{
	for (uint32_t stack = thread->stack; stack; stack = caller_of(page, stack)) {
		const struct rbp_location *location = location_of(page, stack);
		uint32_t file = rbp_profile_function_at(page->profile, location->function)->file;

		if (location->line && !rbp_starts_with(rbp_profile_text(page->profile, file), "<internal:")) {
			fputs(", in ", page->out);
			put_frame(page, stack);
			return;
		}
	}
}

/* Writes `prefix` and whom the thread waits for, or nothing. */
static void put_wait(const struct page *page, const struct rbp_snapshot_thread *thread, const char *prefix)
{
	static const char *const locks[] = { [RBP_LOCK_MUTEX] = "a lock that is written in Ruby",
					     [RBP_LOCK_AUTOLOAD] = "an autoload",
					     [RBP_LOCK_VM] = "the VM lock",
					     [RBP_LOCK_NATIVE] = "a native lock",
					     [RBP_LOCK_FILE] = "a file's lock" };

	if (rbp_snapshot_awaits_mutex(thread))
		fprintf(page->out, "%sfor Mutex 0x%" PRIx64 ", %s", prefix, thread->awaited_lock,
			thread->blocker ? "held by " : "whose holder was not seen");
	else if (thread->state == RBP_LOCK)
		fprintf(page->out, "%sfor %s%s", prefix, locks[thread->lock], thread->blocker ? " by " : "");
	else if (thread->blocker)
		fprintf(page->out, "%sfor %s", prefix,
			thread->state == RBP_GVL_WAIT ? "the GVL, held by " : "the end of ");
	if (thread->blocker)
		put_thread(page, thread->blocker);
}

static void write_heading(const struct page *page)
{
	const struct rbp_snapshot *snapshot = page->snapshot;
	RBP_CLEANUP(rbp_free) char *name = rbp_text_printable(snapshot->process.name);
	size_t counts[RBP_STATES] = { 0 };
	const char *separator = ": ";

	fprintf(page->out, "PID %d (%s), Ruby %s, %s thread%s", snapshot->process.pid, name,
		rbp_version_text(snapshot->version).text, rbp_count_text(snapshot->threads.count).text,
		snapshot->threads.count == 1 ? "" : "s");
	RBP_VEC_EACH(thread, &snapshot->threads)
		counts[thread->state]++;
	for (size_t state = 0; state < RBP_STATES; state++) {
		if (!counts[state])
			continue;
		fprintf(page->out, "%s%s %s", separator, rbp_count_text(counts[state]).text, rbp_state_names[state]);
		separator = ", ";
	}
	fputc('\n', page->out);
	if (snapshot->stopped)
		fputs("The process is stopped. Each thread is shown as it was at that moment.\n", page->out);
	if (!snapshot->consistent)
		fputs("Threads or locks changed while they were read: each thread is right, but not all at one "
		      "moment.\n",
		      page->out);
}

static void write_gvl(const struct page *page, const struct rbp_snapshot_gvl *gvl)
{
	fputs("GVL", page->out);
	if (page->snapshot->gvls.count > 1) {
		fputs(" of ", page->out);
		put_ractor(page, gvl->ractor, gvl->ractor_name);
	}
	if (gvl->holder) {
		fputs(": held by ", page->out);
		put_thread(page, gvl->holder);
		put_place(page, gvl->holder);
	} else if (!page->snapshot->has_states) {
		fputs(": unknown, as it is not where the layout says", page->out);
	} else {
		fputs(gvl->holders || gvl->waiters ? ": changing hands" : ": free", page->out);
	}
	if (gvl->waiters)
		fprintf(page->out, "; %s waiting", rbp_count_text(gvl->waiters).text);
	fputc('\n', page->out);
}

static void write_deadlock(const struct page *page, const struct rbp_snapshot_thread *first)
{
	const struct rbp_snapshot_thread *thread = first;

	fputs("\nDeadlock:\n", page->out);
	do {
		fputs("  ", page->out);
		put_thread(page, thread);
		put_wait(page, thread, " waits ");
		put_place(page, thread);
		fputc('\n', page->out);
	} while ((thread = thread->blocker) != first);
}

static char *identity_of(const struct page *page, const struct rbp_snapshot_thread *thread)
{
	RBP_CLEANUP(rbp_free)
	char *name = rbp_text_fit(rbp_profile_text(page->profile, thread->name), THREAD_NAME_WIDTH);

	if (!thread->tid)
		return rbp_format("#%u %s%s", thread->number, name, thread->mn ? " (M:N)" : "");
	return rbp_format("#%u %s (%stid %d)", thread->number, name, thread->mn ? "M:N, " : "", thread->tid);
}

static void write_members(const struct page *page, const struct rbp_snapshot_group *group)
{
	size_t columns = (size_t)rbp_terminal_width(fileno(page->out)), used = 0;

	for (size_t i = 0; i < group->count; i++) {
		RBP_CLEANUP(rbp_free) char *identity = identity_of(page, group->threads[i]);
		size_t width = rbp_text_width(identity) + 2;

		if (used && used + width >= (columns ? columns : PLAIN_WIDTH)) {
			fputs(",\n", page->out);
			used = 0;
		}
		fprintf(page->out, "%s%s", used ? ", " : "  ", identity);
		used += width;
	}
	fputc('\n', page->out);
}

static void write_stack(const struct page *page, uint32_t stack)
{
	while (stack) {
		uint32_t next = caller_of(page, stack), repeats = 0;

		for (; next && location_of(page, next) == location_of(page, stack); next = caller_of(page, next))
			repeats++;
		fputs("    ", page->out);
		put_frame(page, stack);
		if (repeats >= FOLDED_REPEATS)
			fprintf(page->out, "  (%s times)", rbp_count_text(repeats + 1).text);
		fputc('\n', page->out);
		stack = repeats >= FOLDED_REPEATS ? next : caller_of(page, stack);
	}
}

static void write_group(const struct page *page, const struct rbp_snapshot_group *group)
{
	const struct rbp_snapshot_thread *thread = group->threads[0];
	RBP_CLEANUP(rbp_free) char *identity = identity_of(page, thread);

	if (group->count == 1)
		fprintf(page->out, "\n%s", identity);
	else
		fprintf(page->out, "\n%s threads", rbp_count_text(group->count).text);
	if (thread->ractor != 1) {
		fputs(" of ", page->out);
		put_ractor(page, thread->ractor, thread->ractor_name);
	}
	fprintf(page->out, ": %s", rbp_state_names[thread->state]);
	put_wait(page, thread, ", waiting ");
	fprintf(page->out, "%s%s\n", thread->holds_gvl ? "; has the GVL" : "",
		thread->awaited ? "; has a Mutex that others wait for" : "");
	if (group->count > 1)
		write_members(page, group);
	if (!thread->complete)
		fputs("    " RBP_FRAME_CHANGING "  its innermost calls changed faster than they could be read\n",
		      page->out);
	if (!thread->leaf_certain)
		fputs("    (On this Ruby, the first frame may be a call that has just returned.)\n", page->out);
	write_stack(page, thread->complete ? thread->stack : caller_of(page, thread->stack));
}

void rbp_snapshot_write(const struct rbp_snapshot *snapshot, FILE *out)
{
	const struct page page = { snapshot, snapshot->profile, out };

	write_heading(&page);
	RBP_TABLE_EACH(struct rbp_snapshot_gvl, gvl, &snapshot->gvls)
		write_gvl(&page, gvl);
	RBP_VEC_EACH(first, &snapshot->deadlocks)
		write_deadlock(&page, *first);
	RBP_VEC_EACH(group, &snapshot->groups)
		write_group(&page, group);
}
