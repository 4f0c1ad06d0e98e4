#include "store/unfinished.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "format/pprof.h"
#include "store/disk.h"

#define MAX_PIECES 100000 /* far more than a period has */

struct file_name {
	char text[64];
};

static struct file_name file_name(uint64_t number, uint32_t index)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%012" PRIu64 "-%03" PRIu32 ".piece", number, index);
	return name;
}

/* Piece 0, or a piece of another period, replaces all before it. */
static void note(struct rbp_unfinished *unfinished, int directory, uint64_t number, uint32_t index)
{
	if (!index || number != unfinished->number)
		rbp_unfinished_remove(unfinished, directory);
	*unfinished = (struct rbp_unfinished){ .number = number, .count = RBP_MAX(unfinished->count, index + 1) };
}

int rbp_unfinished_write(struct rbp_unfinished *unfinished, int directory, uint64_t number,
			 const struct rbp_piece *piece)
{
	note(unfinished, directory, number, piece->index);
	return rbp_disk_write(directory, file_name(number, piece->index).text, &piece->file, false);
}

void rbp_unfinished_adopt(struct rbp_unfinished *unfinished, int directory, const char *name)
{
	uint64_t number;
	uint32_t index;

	if (sscanf(name, "%" SCNu64 "-%" SCNu32, &number, &index) == 2 && index < MAX_PIECES &&
	    strcmp(file_name(number, index).text, name) == 0)
		note(unfinished, directory, number, index);
}

uint32_t rbp_unfinished_read(const struct rbp_unfinished *unfinished, int directory, struct rbp_pieces *pieces)
{
	uint32_t damaged = 0;

	for (uint32_t i = 0; i < unfinished->count; i++) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *piece = NULL;
		struct rbp_error err;

		if (rbp_disk_read(directory, file_name(unfinished->number, i).text, &file) ||
		    rbp_pprof_read(&file, "a piece", &piece, &err))
			damaged++;
		else
			rbp_pieces_add(pieces, piece);
	}
	return damaged;
}

void rbp_unfinished_remove(struct rbp_unfinished *unfinished, int directory)
{
	while (unfinished->count)
		unlinkat(directory, file_name(unfinished->number, --unfinished->count).text, 0);
}
