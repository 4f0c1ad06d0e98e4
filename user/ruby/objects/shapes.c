#include "ruby/objects/shapes.h"

#include <string.h>

#include "ruby/objects/objects.h"

#define MAX_DEPTH 4096
#define SHAPE_IVAR 1 /* in enum shape_type */
#define NO_PARENT UINT32_MAX

static uint64_t low_bits(uint64_t value, uint32_t bits)
{
	return value & ((1ULL << bits) - 1);
}

static bool read_shape(const struct rbp_ruby *ruby, uint64_t list, uint32_t index, struct rbp_shape *shape)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint8_t bytes[RBP_SHAPE_BYTES] = { 0 };

	if (!rbp_ruby_read(ruby, list + (uint64_t)index * layout->shape_size, bytes, layout->shape_size))
		return false;
	uint8_t type = bytes[layout->shape_type];

	*shape = (struct rbp_shape){
		.name = rbp_word_in(bytes, layout->shape_name),
		.next_index = low_bits(rbp_word_in(bytes, layout->shape_next_index), layout->shape_next_index_bits),
		.parent = (uint32_t)rbp_word_in(bytes, layout->shape_parent),
		.is_ivar = type == SHAPE_IVAR,
		.too_complex = layout->shape_too_complex_type && type == layout->shape_too_complex_type,
	};
	return true;
}

struct rbp_shape_cursor rbp_shapes_begin(const struct rbp_ruby *ruby, uint64_t list, uint64_t flags)
{
	uint32_t id = rbp_shape_id(flags);

	return (struct rbp_shape_cursor){ .list = list,
					  .index = NO_PARENT,
					  .shape = { .parent = low_bits(id, ruby->layout.shape_id_bits),
						     .too_complex = id & ruby->layout.shape_too_complex_flag } };
}

bool rbp_shapes_next(const struct rbp_ruby *ruby, struct rbp_shape_cursor *cursor)
{
	/* A shape is made after its parent, so the indexes must fall. */
	if (cursor->shape.parent >= cursor->index || cursor->depth++ >= MAX_DEPTH)
		return false;
	cursor->index = cursor->shape.parent;
	cursor->failed = !cursor->list || !read_shape(ruby, cursor->list, cursor->index, &cursor->shape);
	return !cursor->failed;
}

/* rb_shape_tree_t begins with the array and its root, which is the same address twice. */
static bool is_tree(const struct rbp_ruby *ruby, const uint64_t words[2])
{
	struct rbp_shape root;

	return rbp_is_pointer(words[0]) && words[0] == words[1] && read_shape(ruby, words[0], 0, &root) && !root.name &&
	       root.parent == NO_PARENT && !root.next_index;
}

static bool take_tree(const struct rbp_ruby *ruby, const uint64_t *words, void *list)
{
	uint64_t tree[2];

	if (ruby->layout.shape_list == RBP_SHAPE_TREE_IN_VARIABLE)
		memcpy(tree, words, sizeof(tree));
	else if (!rbp_is_pointer(words[0]) || !rbp_ruby_read(ruby, words[0], tree, sizeof(tree)))
		return false;
	if (!is_tree(ruby, tree))
		return false;
	*(uint64_t *)list = tree[0];
	return true;
}

uint64_t rbp_shapes_find(const struct rbp_ruby *ruby)
{
	uint64_t list = 0;

	rbp_variables_search(ruby, take_tree, &list);
	return list;
}
