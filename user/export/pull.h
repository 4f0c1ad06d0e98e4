/* Profiles on request, made of the cuts that the capture thread submits. Thread-safe. */
#pragma once
#include "export/views.h"

struct rbp_pull;

/* Writes to the eventfd `cut_fd` to ask for a cut. */
struct rbp_pull *rbp_pull_new(int cut_fd);
/* `cut_ns` is when it was submitted. */
void rbp_pull_add(struct rbp_pull *pull, const struct rbp_profile *cut, uint64_t cut_ns);
/*
 * These three block, and return -EBUSY when too many already do, or -EAGAIN when no cut comes or they are interrupted.
 *
 * The period of the next `duration_ns`. `scrape_key` stands for what is asked for. If a window with the same key and
 * duration has just ended, this one begins at its end instead, so that a scraper misses nothing.
 */
int rbp_pull_window(struct rbp_pull *pull, const char *scrape_key, uint64_t duration_ns, struct rbp_profile **out);
/* A view's totals since it was first asked for: those of one service, or of all for NULL. */
int rbp_pull_totals(struct rbp_pull *pull, enum rbp_view_kind view, const char *service, struct rbp_profile **out);
/* Returns -ENOENT if that sample type is not being recorded. */
int rbp_pull_check_type(struct rbp_pull *pull, enum rbp_type_id type);
/* NULL if the last cut had the service. Otherwise a sentence, which the caller frees, that names those that it had. */
char *rbp_pull_absence(struct rbp_pull *pull, const char *service);
/* While interrupted, no call waits. */
void rbp_pull_interrupt(struct rbp_pull *pull, bool interrupted);
void rbp_pull_free(struct rbp_pull **pull);
