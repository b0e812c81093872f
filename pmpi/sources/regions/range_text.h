/* The name under which a range is recorded. */
#ifndef MPITRACE_SOURCES_REGIONS_RANGE_TEXT_H
#define MPITRACE_SOURCES_REGIONS_RANGE_TEXT_H

#include "pmpi/front/backend.h"

/* The names of types are long, and differ at their ends. */
enum { RANGE_LONGEST_LABEL = 4096 };

/* In a section. `without_numbers` puts # for each number. */
void range_text(const struct mark_range *range, bool without_numbers,
                char text[MARK_LONGEST_NAME + 1]);

#endif
