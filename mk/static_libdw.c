/* The static libraries of elfutils 0.192, as in Debian 13, call these and lack them. A tree begins with its root. */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192
typedef int order_fn(const void *, const void *);
typedef void release_fn(void *);

void *eu_tsearch(const void *key, void **root, order_fn *order);
void *eu_tfind(const void *key, void **root, order_fn *order);
void *eu_tdelete(const void *key, void **root, order_fn *order);
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, release_fn *release);
void eu_tdestroy(void **root, release_fn *release) __attribute__((alias("eu_search_tree_fini")));

void *eu_tsearch(const void *key, void **root, order_fn *order)
{
	return tsearch(key, root, order);
}

void *eu_tfind(const void *key, void **root, order_fn *order)
{
	return tfind(key, root, order);
}

void *eu_tdelete(const void *key, void **root, order_fn *order)
{
	return tdelete(key, root, order);
}

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, release_fn *release)
{
	tdestroy(*root, release);
	*root = NULL;
}
#endif
