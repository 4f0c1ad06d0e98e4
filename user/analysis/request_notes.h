/* The summary's notes on what could not be seen of requests, jobs and calls. */
#pragma once
#include "analysis/analysis.h"
#include "analysis/notes.h"

void rbp_request_notes_add(rbp_notes *notes, const struct rbp_analysis *analysis);
/* For a table of calls alone: those on calls, after the profile's own. */
rbp_notes rbp_call_notes_of(const struct rbp_analysis *analysis);
