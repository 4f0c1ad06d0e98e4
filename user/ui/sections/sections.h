/* The sections of the text summary, each in the file of its name. ui/summary.c puts them in order. */
#pragma once
#include "analysis/summary.h"
#include "ui/sheet.h"

/* The most that each part of the summary may list. */
struct rbp_room {
	size_t groups, calls, methods, waits, sites;
	size_t findings, detailed_findings, details; /* the last is for each role in a finding */
	size_t notes;
};

/* Any section but the first begins with an empty line. One that has nothing to say writes nothing. */
typedef void rbp_section_writer(const struct rbp_sheet *sheet, const struct rbp_summary *summary,
				const struct rbp_room *room);

rbp_section_writer rbp_section_heading;
rbp_section_writer rbp_section_states;
rbp_section_writer rbp_section_groups;
rbp_section_writer rbp_section_calls;
rbp_section_writer rbp_section_capacity;
rbp_section_writer rbp_section_methods;
rbp_section_writer rbp_section_waits;
rbp_section_writer rbp_section_memory;
rbp_section_writer rbp_section_findings;
