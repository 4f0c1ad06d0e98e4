/* One output's thread, which takes periods from its spool and delivers them, in order. */
#pragma once
#include "export/options.h"
#include "store/spool.h"

struct rbp_sender;

/* `options` and `spool` are borrowed. Nothing is sent before rbp_sender_start(). */
int rbp_sender_new(const struct rbp_output_options *options, struct rbp_spool *spool, struct rbp_sender **out,
		   struct rbp_error *err);
void rbp_sender_start(struct rbp_sender *sender);
/* Puts a copy in the spool, as rbp_spool_push() does. */
void rbp_sender_push(struct rbp_sender *sender, const struct rbp_bytes *period, uint64_t duration_ns,
		     uint64_t max_bytes);
/* Has a piece of the next period kept on disk: in the output's directory, or else in its spool. */
void rbp_sender_save_piece(struct rbp_sender *sender, const struct rbp_piece *piece);
/* Asks it to end: after the request under way, or with `drain` when the spool is empty or a request fails. */
void rbp_sender_stop(struct rbp_sender *sender, bool drain);
/* Hangs up if it has not ended by the deadline. */
void rbp_sender_join(struct rbp_sender *sender, uint64_t deadline_ns);
void rbp_sender_free(struct rbp_sender **sender);
