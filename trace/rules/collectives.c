#include "trace/rules/collectives.h"

#include <otf2/OTF2_Events.h>

#include "trace/base/array.h"

static const struct {
    enum collective_flow flow;
    bool skips_empty; /* when it blocks, the root skips a rank whose count is zero */
} operations[] = {
    [OTF2_COLLECTIVE_OP_BARRIER] = {.flow = FLOW_BARRIER},
    [OTF2_COLLECTIVE_OP_BCAST] = {.flow = FLOW_ONE_TO_ALL},
    [OTF2_COLLECTIVE_OP_SCATTER] = {.flow = FLOW_ONE_TO_ALL},
    [OTF2_COLLECTIVE_OP_SCATTERV] = {.flow = FLOW_ONE_TO_ALL, .skips_empty = true},
    [OTF2_COLLECTIVE_OP_GATHER] = {.flow = FLOW_ALL_TO_ONE},
    [OTF2_COLLECTIVE_OP_GATHERV] = {.flow = FLOW_ALL_TO_ONE, .skips_empty = true},
    [OTF2_COLLECTIVE_OP_REDUCE] = {.flow = FLOW_ALL_TO_ONE},
    [OTF2_COLLECTIVE_OP_ALLGATHER] = {.flow = FLOW_ALL_TO_ALL},
    [OTF2_COLLECTIVE_OP_ALLGATHERV] = {.flow = FLOW_ALL_TO_ALL},
    [OTF2_COLLECTIVE_OP_ALLTOALL] = {.flow = FLOW_ALL_TO_ALL},
    [OTF2_COLLECTIVE_OP_ALLREDUCE] = {.flow = FLOW_ALL_TO_ALL},
    [OTF2_COLLECTIVE_OP_REDUCE_SCATTER] = {.flow = FLOW_ALL_TO_ALL},
    [OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK] = {.flow = FLOW_ALL_TO_ALL},
    [OTF2_COLLECTIVE_OP_ALLTOALLV] = {.flow = FLOW_PAIRS},
    [OTF2_COLLECTIVE_OP_ALLTOALLW] = {.flow = FLOW_PAIRS},
    [OTF2_COLLECTIVE_OP_SCAN] = {.flow = FLOW_PREFIX},
    [OTF2_COLLECTIVE_OP_EXSCAN] = {.flow = FLOW_PREFIX},
    [OTF2_COLLECTIVE_OP_CREATE_HANDLE] = {.flow = FLOW_CREATE},
    [OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE] = {.flow = FLOW_CREATE},
    [OTF2_COLLECTIVE_OP_DESTROY_HANDLE] = {.flow = FLOW_FREE},
    [OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE] = {.flow = FLOW_FREE},
    [OTF2_COLLECTIVE_OP_ALLOCATE] = {.flow = FLOW_NONE},
    [OTF2_COLLECTIVE_OP_DEALLOCATE] = {.flow = FLOW_NONE},
    [COLLECTIVE_ON_FILE] = {.flow = FLOW_FILE},
};

enum collective_flow collective_flow(unsigned operation)
{
    return operation < COUNT_OF(operations) ? operations[operation].flow : FLOW_NONE;
}

bool collective_communicates(unsigned operation)
{
    enum collective_flow flow = collective_flow(operation);
    return flow != FLOW_NONE && flow != FLOW_CREATE && flow != FLOW_FREE && flow != FLOW_FILE;
}

/* Only data forces an order. Without it, MPI may still synchronise. */
static enum dependency through_data(struct collective_part part, uint64_t bytes)
{
    if (bytes)
        return DEPENDENCY_CERTAIN;
    /* In the nonblocking forms, Open MPI exchanges empty messages. */
    bool is_skipped = operations[part.operation].skips_empty && !part.is_nonblocking;
    return is_skipped && !part.lacks_sizes ? DEPENDENCY_NONE : DEPENDENCY_POSSIBLE;
}

struct collective_role collective_role(struct collective_part part)
{
    enum collective_flow flow =
        part.is_neighbourhood ? FLOW_NEIGHBOURHOOD : collective_flow(part.operation);
    bool gives = true, takes = true, is_leaf = !part.is_root && !part.is_bystander;
    switch (flow) {
    case FLOW_NONE:
        return (struct collective_role){flow, DEPENDENCY_NONE, DEPENDENCY_NONE};
    case FLOW_BARRIER:
        return (struct collective_role){flow, DEPENDENCY_CERTAIN, DEPENDENCY_CERTAIN};
    case FLOW_PAIRS: /* the sums of bytes do not say which pairs exchange any */
    case FLOW_NEIGHBOURHOOD:
    case FLOW_CREATE:
    case FLOW_FREE:
    case FLOW_FILE:
        return (struct collective_role){flow, DEPENDENCY_POSSIBLE, DEPENDENCY_POSSIBLE};
    case FLOW_ONE_TO_ALL:
        gives = part.is_root, takes = is_leaf;
        break;
    case FLOW_ALL_TO_ONE:
        gives = is_leaf, takes = part.is_root;
        break;
    default:
        break;
    }
    return (struct collective_role){flow, gives ? through_data(part, part.sent) : DEPENDENCY_NONE,
                                    takes ? through_data(part, part.received) : DEPENDENCY_NONE};
}
