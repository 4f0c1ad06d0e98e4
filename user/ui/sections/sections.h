/* The sections of the text summary, each in the file of its name. ui/summary.c puts them in order. */
#pragma once
#include "analysis/summary.h"
#include "ui/sheet.h"

/* Any section but the first begins with an empty line. One that has nothing to say writes nothing. */
typedef void rbp_section_writer(const struct rbp_sheet *sheet, const struct rbp_summary *summary);

rbp_section_writer rbp_section_heading;
rbp_section_writer rbp_section_states;
rbp_section_writer rbp_section_groups;
rbp_section_writer rbp_section_methods;
rbp_section_writer rbp_section_waits;
rbp_section_writer rbp_section_memory;
rbp_section_writer rbp_section_findings;
