/*
 * Following every Ruby of a host. The kernel follows each exec, so that a Ruby's time counts from its first
 * instruction. It wakes user space only for a program that is named like Ruby. The others are looked at if they last,
 * and let go. Such a process is looked at again when it maps more code, which may be a libruby.
 */
#pragma once
#include "engine/state.h"

/* Starts to follow execs, and lists the running processes that are Ruby or may be about to be. */
int rbp_discovery_start(struct rbp_engine *engine, rbp_pids *pids, struct rbp_error *err);
/* It need not have been started. */
void rbp_discovery_free(struct rbp_engine *engine);

/* A process that is not followed has mapped more code, or changed otherwise. */
void rbp_discovery_changed(struct rbp_engine *engine, int pid);
/* Lets go of the targets that are not Ruby or are left out, and follows processes that are newly Ruby or selected. */
void rbp_discovery_poll(struct rbp_engine *engine, uint64_t now);
/* Closes the files of Rubies that no process runs any more. */
void rbp_discovery_prune(struct rbp_engine *engine);
