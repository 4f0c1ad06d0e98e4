#include "snapshot/heap.h"

#include "base/text.h"
#include "base/units.h"

#define TOP_CLASSES 30
#define NAME_WIDTH 64
#define ROW "%12s %10s %12s  %s\n"

static void write_row(const struct rbp_class_count *count, FILE *out)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_text_fit(count->name, NAME_WIDTH);

	fprintf(out, ROW, rbp_count_text(count->objects).text, rbp_size_text(count->bytes).text,
		rbp_count_text(count->old_objects).text, name);
}

void rbp_heap_census_write(const struct rbp_heap_census *census, FILE *out)
{
	struct rbp_class_count rest = census->total;

	fprintf(out, "Heap: %s objects in %s of slots, %s free slots, %s pages\n", rbp_count_text(rest.objects).text,
		rbp_size_text(rest.bytes).text, rbp_count_text(census->free_slots).text,
		rbp_count_text(census->pages).text);
	if (census->collections)
		fprintf(out, "The collector ran %u time%s during the count, so young objects are approximate\n",
			census->collections, census->collections == 1 ? "" : "s");
	fprintf(out, "\n" ROW, "objects", "slots", "old", "class");
	for (size_t i = 0; i < RBP_MIN(census->classes.count, TOP_CLASSES); i++) {
		const struct rbp_class_count *count = &census->classes.items[i];

		write_row(count, out);
		rest.objects -= count->objects;
		rest.bytes -= count->bytes;
		rest.old_objects -= count->old_objects;
	}
	if (census->classes.count <= TOP_CLASSES)
		return;
	RBP_CLEANUP(rbp_free)
	char *name = rbp_format("%s more (--json has all)", rbp_count_text(census->classes.count - TOP_CLASSES).text);

	rest.name = name;
	write_row(&rest, out);
}

/* A name of NULL is left out. */
static json_t *count_json(const struct rbp_class_count *count)
{
	return json_pack("{s:s*, s:I, s:I, s:I, s:I}", "name", count->name, "objects", (json_int_t)count->objects,
			 "slot_bytes", (json_int_t)count->bytes, "old_objects", (json_int_t)count->old_objects,
			 "old_slot_bytes", (json_int_t)count->old_bytes);
}

json_t *rbp_heap_census_json(const struct rbp_heap_census *census)
{
	json_t *heap = count_json(&census->total), *classes = json_array();

	RBP_VEC_EACH(count, &census->classes)
		json_array_append_new(classes, count_json(count));
	json_object_update_new(heap, json_pack("{s:I, s:I, s:I, s:I, s:o}", "free_slots",
					       (json_int_t)census->free_slots, "pages", (json_int_t)census->pages,
					       "unread_pages", (json_int_t)census->unread_pages, "collections",
					       (json_int_t)census->collections, "classes", classes));
	return heap;
}
