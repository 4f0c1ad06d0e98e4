/* The summary's notes on what could not be seen of requests and jobs. */
#pragma once
#include "analysis/analysis.h"
#include "analysis/notes.h"

void rbp_request_notes_add(rbp_notes *notes, const struct rbp_analysis *analysis);
