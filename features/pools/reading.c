#include "ruby/frames/walker_host.h"

#include "base/redact.h"
#include "features/pools/reading.h"
#include "ruby/frames/iseq.h"
#include "ruby/objects/objects.h"
#include "walker/feature.h"

#define MAX_SIZE 1000000

/* 0 for any value but a likely Integer. */
static uint32_t size_of(struct rbp_walker *walker, uint64_t pool, enum rbp_ivar ivar)
{
	uint64_t value = rbp_value_ivar(walker, pool, ivar);

	return (value & 1) && value >> 1 <= MAX_SIZE ? value >> 1 : 0;
}

/* The ID of a Symbol, or 0. RSymbol (symbol.h) has a hash, a String and the ID. */
static uint32_t id_of(const struct rbp_ruby *ruby, uint64_t value)
{
	struct rbp_slot symbol;

	if ((value & 0xff) == RBP_STATIC_SYMBOL)
		return value >> 8;
	return rbp_slot_read(ruby, value, RBP_T_SYMBOL, &symbol) ? symbol.words[2] : 0;
}

/* Its name in database.yml, or NULL. The caller frees it. */
static char *database_name(struct rbp_walker *walker, const struct rbp_ruby *ruby, uint64_t pool)
{
	uint64_t config = rbp_value_ivar(walker, pool, RBP_IVAR_POOL_DB_CONFIG);
	RBP_CLEANUP(rbp_free) char *name = rbp_string_read(ruby, rbp_value_ivar(walker, config, RBP_IVAR_POOL_NAME));

	return name ? rbp_redact_label(name) : NULL;
}

/* "redis.rb:12", where the block that makes its connections is written; or NULL. The caller frees it. */
static char *origin(struct rbp_walker *walker, const struct rbp_ruby *ruby, uint64_t pool)
{
	uint64_t stack = rbp_value_ivar(walker, pool, RBP_IVAR_POOL_AVAILABLE);
	uint64_t proc = rbp_value_ivar(walker, stack, RBP_IVAR_POOL_CREATE_BLOCK);
	RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
	struct rbp_block block;

	if (!rbp_ruby_read(ruby, rbp_data_struct(ruby, proc), &block, sizeof(block)) || block.type != RBP_BLOCK_RUBY ||
	    !rbp_iseq_read(ruby, block.code, NULL, &code))
		return NULL;
	const char *slash = strrchr(code.file, '/');

	return rbp_format("%s:%d", slash ? slash + 1 : code.file, code.first_line);
}

struct rbp_pool_facts rbp_pool_read(struct rbp_reader *reader, const struct rbp_ruby *ruby, uint64_t target,
				    enum rbp_pool_library library, uint64_t pool)
{
	struct rbp_walker *walker = reader_begin(reader, ruby, (struct rbp_record){ .target = target });
	struct rbp_pool_facts facts = { .watched.pool = pool };
	RBP_CLEANUP(rbp_free) char *which = NULL;

	walker->values.object.value = walker->salts[0] = walker->salts[1] = 0;
	if (library == RBP_POOL_OF_ACTIVE_RECORD) {
		facts.watched.test = RBP_HOLDER_IS_OWNER;
		facts.name.size = size_of(walker, pool, RBP_IVAR_POOL_MAX_CONNECTIONS)
					  ?: size_of(walker, pool, RBP_IVAR_POOL_SIZE); /* up to 8.0 */
		which = database_name(walker, ruby, pool);
	} else if (library == RBP_POOL_OF_GEM) {
		facts.watched.test = RBP_HOLDER_HAS_LOCAL;
		facts.watched.key = id_of(ruby, rbp_value_ivar(walker, pool, RBP_IVAR_POOL_KEY));
		facts.name.size = size_of(walker, pool, RBP_IVAR_POOL_SIZE);
		which = origin(walker, ruby, pool);
	} else {
		facts.watched.test = RBP_HOLDER_IS_IN_METHOD;
		facts.name.size = size_of(walker, pool, RBP_IVAR_POOL_MAX_SIZE);
	}
	snprintf(facts.name.text, sizeof(facts.name.text), "%s%s%s", rbp_pool_library_names[library], which ? " " : "",
		 which ?: "");
	return facts;
}
