/* Tells waits apart that look the same in the VM's thread struct, by the methods that they happen in. */
#pragma once
#include "abi/records.h"
#include "profile/profile.h"

/* The state of a thread that the VM says is in `state`. */
enum rbp_state rbp_wait_refine(const struct rbp_profile *profile, uint32_t stack, enum rbp_state state);

/* For a wait inside a lock that is written in Ruby, the part of the stack that called that lock; else 0. */
uint32_t rbp_wait_lock_caller(const struct rbp_profile *profile, uint32_t stack);

/* The part of the stack that ends in the call of ConditionVariable#wait or its like; or 0 if it waits otherwise. */
uint32_t rbp_wait_condition(const struct rbp_profile *profile, uint32_t stack);

/*
 * Steps from a frame to the method whose code it is: from a block, past whatever yielded to it. Gives the frame itself
 * if it is a method, and the outermost block of a method that is not on the stack.
 */
uint32_t rbp_wait_method_of(const struct rbp_profile *profile, uint32_t stack);

/* Is this one of the words, between underscores, of the method in a name such as "Pool#wait_for_work"? */
bool rbp_method_has_word(const char *name, const char *word);
