/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The instance variables that lead from one of Grape's routes to its path, and those of Net::HTTP. */
#pragma once

#define RBP_IVARS_OF_requests(F) \
	F(PATTERN, "@pattern") \
	F(ORIGIN, "@origin") \
	F(METHOD, "@method") \
	F(ADDRESS, "@address")
