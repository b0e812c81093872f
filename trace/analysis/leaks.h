/*
 * MPI's objects that a rank made in great numbers and never freed. The trace names each
 * communicator, window, file and active request. Of datatypes, groups and persistent requests it
 * has only the calls that make and free them, so those are counted.
 */
#ifndef MPITRACE_ANALYSIS_LEAKS_H
#define MPITRACE_ANALYSIS_LEAKS_H

#include "trace/analysis/results.h"

/* The worst of a rank of this member. Its kind is OBJECT_NONE if there is none, or no telling. */
trace_status leak_find(const struct model *model, uint32_t number, struct leak *leak);

#endif
