#include "features/requests/roots.h"

#define MAX_ROOTS 16384

struct root {
	struct root_key {
		uint32_t family, own;
	} key;
	uint32_t name;
	bool differs;
};

struct rbp_table rbp_roots_new(void)
{
	return RBP_TABLE(struct root, key);
}

void rbp_roots_note(struct rbp_table *roots, uint32_t family, struct rbp_request_names names)
{
	if (!names.own || !names.root)
		return;
	if (roots->count >= MAX_ROOTS)
		rbp_table_clear(roots);
	struct root *root = rbp_table_get(roots, &(struct root_key){ family, names.own }, NULL);

	root->differs |= root->name && root->name != names.root;
	root->name = names.root;
}

uint32_t rbp_roots_endpoint(const struct rbp_table *roots, uint32_t family, struct rbp_request_names names)
{
	const struct root *root = names.root ? NULL : rbp_table_find(roots, &(struct root_key){ family, names.own });

	if (root && !root->differs)
		return root->name;
	return names.root ? names.root : names.own;
}

bool rbp_roots_differ(const struct rbp_table *roots, uint32_t family, uint32_t own)
{
	const struct root *root = rbp_table_find(roots, &(struct root_key){ family, own });

	return root && root->differs;
}

void rbp_roots_renew(struct rbp_table *roots, struct rbp_copier *copier)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table old = *roots;

	*roots = rbp_roots_new();
	RBP_TABLE_EACH(struct root, root, &old) {
		root->key.own = rbp_copy_string(copier, root->key.own);
		root->name = rbp_copy_string(copier, root->name);
		*(struct root *)rbp_table_get(roots, &root->key, NULL) = *root;
	}
}
