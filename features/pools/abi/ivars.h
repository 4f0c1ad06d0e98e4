/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The instance variables that lead to the holders of a pool's connections, and to its name and size. */
#pragma once

#define RBP_IVARS_OF_pools(F) \
	F(POOL_CONNECTIONS, "@connections") \
	F(POOL_OWNER, "@owner") \
	F(POOL_KEY, "@key") \
	F(POOL_SIZE, "@size") \
	F(POOL_MAX_CONNECTIONS, "@max_connections") \
	F(POOL_MAX_SIZE, "@max_size") \
	F(POOL_DB_CONFIG, "@db_config") \
	F(POOL_NAME, "@name") \
	F(POOL_AVAILABLE, "@available") \
	F(POOL_CREATE_BLOCK, "@create_block")
