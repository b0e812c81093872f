/* Finds which ranks share a node, and so a file (trace/journal/node_format.h). */
#ifndef MPITRACE_JOB_NODES_H
#define MPITRACE_JOB_NODES_H

#include "trace/journal/node_format.h"
#include "trace/team/team.h"

struct node_place {
    struct node_header header;
    uint32_t index; /* among the node's ranks; the first makes and removes the file */
};

/*
 * Collective, and the status is agreed. On a node's first rank, `start` gets what its file begins
 * with.
 */
trace_status nodes_find_place(const struct team *team, const char *host, uint64_t room,
                              struct node_place *place, byte_array *start);

#endif
