/* A tape as a gzipped file: a title, the moments, the questions. Each list has its count first, each item its size. */
#include <errno.h>
#include <string.h>

#include "abi/machine.h"
#include "format/gzip.h"
#include "tape.h"

#define KIND "rbperf capture"
#define MAX_BYTES ((size_t)2 << 30)

/* Records have the processor's registers in them. */
static const char *title(void)
{
	return RBP_ARM64 ? KIND " 1 arm64\n" : KIND " 1 x86_64\n";
}

static void put_count(FILE *out, size_t count)
{
	fwrite(&(uint32_t){ count }, sizeof(uint32_t), 1, out);
}

static void put_item(FILE *out, const void *bytes, size_t size)
{
	put_count(out, size);
	fwrite(bytes, 1, size, out);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(((const struct question *)left)->text, ((const struct question *)right)->text);
}

void tape_write(const struct tape *tape, FILE *out)
{
	RBP_CLEANUP(rbp_fclose) FILE *zip = rbp_gzip_open(out);
	size_t count = tape->questions.count;
	RBP_CLEANUP(rbp_free)
	struct question *sorted = (void *)copy_of(tape->questions.items, count * sizeof(*sorted)).data;

	fputs(title(), zip);
	put_count(zip, tape->moments.count);
	RBP_VEC_EACH(moment, &tape->moments) {
		fwrite(&moment->head, sizeof(moment->head), 1, zip);
		put_count(zip, moment->records.count);
		RBP_VEC_EACH(record, &moment->records)
			put_item(zip, record->data, record->size);
	}
	/* What forks have at one address is much alike, and side by side it takes little room. */
	qsort(sorted, count, sizeof(*sorted), by_text);
	put_count(zip, count);
	for (const struct question *question = sorted; question < sorted + count; question++) {
		put_item(zip, question->text, strlen(question->text));
		put_count(zip, question->answers.count);
		RBP_VEC_EACH(answer, &question->answers) {
			fwrite(&answer->since, sizeof(answer->since), 1, zip);
			put_item(zip, answer->bytes.data, answer->bytes.size);
		}
	}
}

/* Past its end it gives zeros, which end every list. */
struct input {
	const char *at;
	size_t left;
	bool overrun;
};

static const char *take(struct input *in, size_t size)
{
	if ((in->overrun |= size > in->left))
		return NULL;
	in->left -= size;
	in->at += size;
	return in->at - size;
}

static void get(struct input *in, void *to, size_t size)
{
	const char *bytes = take(in, size);

	if (bytes)
		memcpy(to, bytes, size);
}

static uint32_t get_count(struct input *in)
{
	uint32_t count = 0;

	get(in, &count, sizeof(count));
	return count;
}

static struct rbp_bytes get_item(struct input *in)
{
	uint32_t size = get_count(in);
	const char *bytes = take(in, size);

	return copy_of(bytes, bytes ? size : 0);
}

static void get_moment(struct input *in, struct tape *tape)
{
	struct moment moment = { 0 };

	get(in, &moment.head, sizeof(moment.head));
	for (uint32_t left = get_count(in); left && !in->overrun; left--)
		RBP_VEC_PUSH(&moment.records, get_item(in));
	RBP_VEC_PUSH(&tape->moments, moment);
}

static void get_question(struct input *in, struct tape *tape)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = get_item(in);
	struct question *question = tape_question(tape, text.data);

	for (uint32_t left = get_count(in); left && !in->overrun; left--) {
		struct when since = { 0 };

		get(in, &since, sizeof(since));
		RBP_VEC_PUSH(&question->answers, { since, get_item(in) });
	}
}

int tape_read(struct tape *tape, const char *path, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
	int ret = rbp_file_read(path, MAX_BYTES, &file, err);

	if (ret || (rbp_gzip_detect(&file) && (ret = rbp_gzip_read(&file, path, MAX_BYTES, &plain, err))))
		return ret;
	if (plain.size < strlen(KIND) || memcmp(plain.data, KIND, strlen(KIND)) != 0)
		return rbp_fail(err, -EINVAL, "pass a file that `rbperf-replay save` wrote",
				"%s is not a saved capture", path);
	struct input in = { plain.data, plain.size, false };
	const char *found = take(&in, strlen(title()));

	if (!found || memcmp(found, title(), strlen(title())) != 0)
		return rbp_fail(err, -ENOTSUP, FIX_SAVE_ANEW,
				"%s was saved by another version, or on another processor", path);
	for (uint32_t left = get_count(&in); left && !in.overrun; left--)
		get_moment(&in, tape);
	for (uint32_t left = get_count(&in); left && !in.overrun; left--)
		get_question(&in, tape);
	return in.overrun || in.left ? rbp_fail(err, -EBADMSG, FIX_SAVE_ANEW, "%s is damaged", path) : 0;
}
