/*
 * Walks the exported time of a thread or a stream in pieces, within each of which the open regions,
 * the call and the activity stay the same.
 */
#ifndef MPITRACE_EXPORT_PIECES_H
#define MPITRACE_EXPORT_PIECES_H

#include "trace/model/activity.h"
#include "viewer/export/export.h"

struct piece {
    uint32_t location;
    uint32_t depth;           /* how many visits are open */
    const struct call *call;  /* or NULL */
    struct activity activity; /* within a call, only its times are set */
};

struct piece_visitor {
    /* May be NULL. `depth` visits are open around the one that is entered, in `task` or NONE. */
    trace_status (*enter)(void *context, const struct visit *visit, uint32_t depth, uint32_t task);
    trace_status (*piece)(void *context, const struct piece *piece);
    void *context;
};

trace_status pieces_visit(const struct exported_trace *trace, uint32_t location,
                          struct piece_visitor visitor);

#endif
