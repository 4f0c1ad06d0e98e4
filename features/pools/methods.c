#include "features/pools/methods.h"

/* In the order of rbp_pools_vm's `methods`. A tag is an index plus one. */
static const struct {
	const char *name;
	enum rbp_pool_library library;
} methods[RBP_POOL_METHODS] = {
	{ "ActiveRecord::ConnectionAdapters::ConnectionPool#acquire_connection", RBP_POOL_OF_ACTIVE_RECORD },
	{ "ConnectionPool#checkout", RBP_POOL_OF_GEM },
	{ "Sequel::TimedQueueConnectionPool#acquire", RBP_POOL_OF_SEQUEL },
	{ "Sequel::ThreadedConnectionPool#acquire", RBP_POOL_OF_SEQUEL },
	[RBP_POOL_ASKING_METHODS] = { "Sequel::TimedQueueConnectionPool#hold", RBP_POOL_OF_SEQUEL },
	{ "Sequel::ThreadedConnectionPool#hold", RBP_POOL_OF_SEQUEL },
};

uint8_t rbp_pool_method_tag(const struct rbp_code *code)
{
	for (size_t i = 0; code->is_def && i < RBP_POOL_METHODS; i++)
		if (strcmp(methods[i].name, code->defined_as ?: code->name) == 0)
			return i + 1;
	return 0;
}

/* A wrapper can have its method's name. The innermost is the library's own. */
bool rbp_pool_methods_take(struct rbp_ruby *ruby, const struct rbp_tagged_frame *tagged, size_t count)
{
	struct rbp_pools_vm *vm = &ruby->vm.pools, before = *vm;

	for (size_t i = 0; i < count; i++) {
		uint8_t tag = tagged[i].tags[RBP_FEATURE_pools];

		if (tag) {
			vm->methods[tag - 1] = tagged[i].iseq;
			vm->has_methods = true;
		}
	}
	return memcmp(vm->methods, before.methods, sizeof(vm->methods)) != 0;
}

enum rbp_pool_library rbp_pool_methods_asked(const struct rbp_tagged_frame *tagged, size_t count)
{
	while (count--) {
		uint8_t tag = tagged[count].tags[RBP_FEATURE_pools];

		if (tag && tag <= RBP_POOL_ASKING_METHODS)
			return methods[tag - 1].library;
	}
	return RBP_NO_POOL;
}
