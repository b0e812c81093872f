/* For the sections whose figures rest on call paths. */
#ifndef MPITRACE_SECTIONS_PATHS_H
#define MPITRACE_SECTIONS_PATHS_H

#include "viewer/sections/section.h"

/* Says so if the trace's paths do not reach `main`, and how to get whole ones. */
struct words paths_depth_words(const struct report *report);
void paths_hint_at_depth(const struct report *report, struct printer *printer);

/* Whether the run set MPITRACE_CALLERS. */
bool paths_are_limited(const struct report *report);

#endif
