/*
 * Numbers what the page names: only the functions, communicators and counters that the trace uses,
 * and the trees of regions and of sampled frames. Sites keep the model's numbers.
 */
#ifndef MPITRACE_VIEW_NAMES_H
#define MPITRACE_VIEW_NAMES_H

#include "trace/model/model.h"

/* Dense numbers for some of a kind of definition. */
struct dense_numbers {
    uint32_t *number_of;     /* by definition; NONE if unused */
    ARRAY(uint32_t) defined; /* by number */
};

struct call_node {
    uint32_t region;
    uint32_t parent; /* an earlier node, or NONE */
    uint32_t depth;
};

struct call_tree {
    ARRAY(struct call_node) nodes;
    struct map children; /* by parent and region */
};

struct page_names {
    struct dense_numbers functions, comms, counters;
    struct call_tree regions, frames;
    uint32_t *frame_of; /* by context; NONE if it is in no sample */
};

/* Call names_free() whatever the status. */
trace_status names_build(const struct model *model, struct page_names *names);

/* The node of a region that names_build() saw entered inside `parent`. */
uint32_t names_region_node(const struct page_names *names, uint32_t parent, uint32_t region);

void names_free(struct page_names *names);

#endif
