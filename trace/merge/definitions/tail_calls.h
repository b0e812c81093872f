/*
 * Chooses, among the routes from a call, the functions that had left the stack by tail calls
 * between a site and the next frame.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_TAIL_CALLS_H
#define MPITRACE_MERGE_DEFINITIONS_TAIL_CALLS_H

#include "trace/merge/definitions/source_lines.h"

struct missing_frames {
    const struct symbol_frame *frames; /* outermost first, and in the site's module */
    uint32_t count;
    const struct symbol_frame *elsewhere; /* a function of another module that follows, or NULL */
};

/* `next` is the function of the next frame, or NULL for one of MPI or OpenMP, by its role. */
struct missing_frames tail_calls_find(const struct source_lines *lines,
                                      const struct unified_def *site,
                                      const struct symbol_frame *next);

#endif
