/* The ranks that --ranks names. They keep their order, and are numbered again from 0. */
#ifndef MPITRACE_EXPORT_SELECTION_H
#define MPITRACE_EXPORT_SELECTION_H

#include <stdbool.h>

#include "trace/base/array.h"

struct selection {
    uint32_t count;
    uint32_t *ranks;  /* the trace's ranks, by their new numbers */
    uint32_t *number; /* the reverse; NONE for a rank that is left out */
};

bool rank_list_is_valid(const char *list);

/* Without a list it takes all ranks. Free the selection whatever the status. */
trace_status selection_make(const char *list, uint32_t ranks, struct selection *selection);
void selection_free(struct selection *selection);

#endif
