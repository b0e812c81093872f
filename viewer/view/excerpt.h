/* The sections of the report that the page embeds, with the longest tables cut short. */
#ifndef MPITRACE_VIEW_EXCERPT_H
#define MPITRACE_VIEW_EXCERPT_H

#include "viewer/sections/report.h"

/* Gives compressed JSON. */
trace_status excerpt_pack(const struct report *report, byte_array *packed);

#endif
