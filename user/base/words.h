/* A list of strings that owns them. It works with the macros of vec.h. */
#pragma once
#include "base/vec.h"

struct rbp_words {
	char **items;
	size_t count, capacity;
};

static inline void rbp_words_clear(struct rbp_words *words)
{
	RBP_VEC_EACH(word, words)
		free(*word);
	RBP_VEC_FREE(words);
}
