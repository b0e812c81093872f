/*
 * Numbers what the page names: only the functions, communicators and counters that the trace uses,
 * and the trees of regions and of sampled frames. Sites keep the model's numbers.
 */
#ifndef MPITRACE_VIEW_NAMES_H
#define MPITRACE_VIEW_NAMES_H

#include "trace/model/call_tree.h"
#include "trace/model/model.h"

/* Dense numbers for some of a kind of definition. */
struct dense_numbers {
    uint32_t *number_of;     /* by definition; NONE if unused */
    ARRAY(uint32_t) defined; /* by number */
};

struct page_names {
    struct dense_numbers functions, comms, counters;
    struct call_tree regions, frames;
};

/* Call names_free() whatever the status. */
trace_status names_build(const struct model *model, struct page_names *names);

void names_free(struct page_names *names);

#endif
