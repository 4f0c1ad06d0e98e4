/* How the agent takes part in a recording: it selects the processes, and gets each one's profile by itself. */
#pragma once
#include "abi/records.h"
#include "profile/profile.h"

struct rbp_ruby;

/* A process that is up for selection. */
struct rbp_applicant {
	int pid;
	const struct rbp_change_record *change; /* if not NULL, only what this tells of has changed */
	void *tag; /* if it has been selected so far */
};

/* For a caller that deals with processes one by one. Any of these may be NULL. */
struct rbp_watcher {
	/*
	 * With `discover`: asked before anything of a process is read, and again when something in `selects_by` has
	 * changed. A fork starts with its parent's answer.
	 */
	bool (*admit)(void *context, const struct rbp_applicant *applicant);
	/* A process runs Ruby, from now until it exits or execs. `parent` is the tag of a fork's original, or NULL. */
	void *(*tag)(void *context, const struct rbp_ruby *ruby, void *parent);
	/*
	 * Its samples and statistics, at each cut and when it ends. The engine's own profiles then have neither. With
	 * `discover`, returning false brings the end soon: the process is followed no further.
	 */
	bool (*deliver)(void *context, void *tag, const struct rbp_profile *profile, bool last);
	/*
	 * With RBP_BY_COMMAND: the process is a fork of `parent`, or with 0 runs a new program. If that is named like
	 * Ruby, a second call has its command line in `exec`.
	 */
	void (*begin)(void *context, int pid, int parent, const struct rbp_change_record *exec);
	void *context;
	uint32_t selects_by; /* RBP_BY_USER and so on */
};
