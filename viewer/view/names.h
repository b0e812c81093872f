/*
 * Numbers what the page names: only the functions, communicators and counters that the trace uses,
 * its constructs, and the trees of regions and of sampled frames. Sites keep the model's numbers.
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

/* A parallel region, a task, a wait, a kernel, a copy or a call of file I/O, with the path to it or
 * NONE. */
struct named_construct {
    uint32_t region, context;
};

struct page_names {
    KEYED_ARRAY(struct named_construct) constructs;
    struct dense_numbers functions, comms, counters, files;
    struct call_tree regions, frames;
};

/* Call names_free() whatever the status. */
trace_status names_build(const struct model *model, struct page_names *names);

/* NONE if there is no region. */
static inline uint32_t names_construct(const struct page_names *names, uint32_t region,
                                       uint32_t context)
{
    return (uint32_t)map_get(&names->constructs.indexes, call_tree_key(context, region));
}

void names_free(struct page_names *names);

#endif
