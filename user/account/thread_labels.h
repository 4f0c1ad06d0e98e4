/* Who each row is about: see struct thread_label. */
#pragma once
#include "account/state.h"

void rbp_thread_labels_init(struct rbp_account *account);
uint32_t rbp_thread_label_of(struct rbp_account *account, struct thread *thread,
			     const struct rbp_observation *observation);
/* The thread label of all threads with this one's name; and that of the threads for whose names there is no room. */
uint32_t rbp_thread_label_shared(struct rbp_account *account, uint32_t thread_label);
uint32_t rbp_thread_label_others(struct rbp_account *account);
/* Moves the thread's unnamed rows among its others, as those of `thread_label`. */
void rbp_thread_label_name_rows(struct rbp_account *account, struct thread *thread, uint32_t thread_label);
/* Its id in the next period, which begins with the turn-over. */
uint32_t rbp_thread_label_keep(struct rbp_account *account, uint32_t thread_label);
void rbp_thread_labels_turn_over(struct rbp_account *account);
void rbp_thread_labels_renew(struct rbp_account *account, struct rbp_copier *copier);
