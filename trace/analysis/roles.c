/* What each rank does in a collective, and when it may be said to wait there. */
#include <otf2/OTF2_Events.h>

#include "trace/analysis/meetings.h"

static struct role window_role(unsigned operation)
{
    switch (operation) {
    case OTF2_COLLECTIVE_OP_BARRIER:
        return (struct role){PATTERN_WAIT_AT_FENCE, .brings = true, .takes = true};
    case OTF2_COLLECTIVE_OP_CREATE_HANDLE:
    case OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE:
        return (struct role){PATTERN_WAIT_AT_CREATE, .brings = true, .takes = true};
    case OTF2_COLLECTIVE_OP_DESTROY_HANDLE:
    case OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE:
        return (struct role){PATTERN_WAIT_AT_FREE, .brings = true, .takes = true};
    default:
        return (struct role){.pattern = PATTERN_NONE};
    }
}

static struct role blocking_role(unsigned operation, bool is_root, bool is_other)
{
    switch (operation) {
    case OTF2_COLLECTIVE_OP_BARRIER:
        return (struct role){PATTERN_WAIT_AT_BARRIER, true, true, .strict = true};
    case OTF2_COLLECTIVE_OP_ALLREDUCE:
    case OTF2_COLLECTIVE_OP_ALLGATHER:
    case OTF2_COLLECTIVE_OP_ALLGATHERV:
    case OTF2_COLLECTIVE_OP_ALLTOALL:
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER:
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK:
        return (struct role){PATTERN_WAIT_AT_NXN, true, true, .strict = true};
    case OTF2_COLLECTIVE_OP_ALLTOALLV:
    case OTF2_COLLECTIVE_OP_ALLTOALLW:
        return (struct role){PATTERN_WAIT_AT_ALLTOALLV, .brings = true, .takes = true};
    case OTF2_COLLECTIVE_OP_CREATE_HANDLE:
        return (struct role){PATTERN_WAIT_AT_COMM_CREATE, .brings = true, .takes = true};
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV:
        return (struct role){PATTERN_LATE_BROADCAST, is_root, is_other, .strict = true};
    case OTF2_COLLECTIVE_OP_REDUCE:
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
        return (struct role){PATTERN_EARLY_REDUCE, is_other, is_root, .strict = true};
    case OTF2_COLLECTIVE_OP_SCAN:
    case OTF2_COLLECTIVE_OP_EXSCAN:
        return (struct role){PATTERN_EARLY_SCAN, .pairwise = true, .strict = true};
    default:
        return (struct role){.pattern = PATTERN_NONE};
    }
}

struct role collective_role(const struct model *model, uint32_t rank,
                            const struct collective *collective)
{
    if (is_solitary(&model->defs, collective->comm))
        return (struct role){.pattern = PATTERN_NONE};
    struct role role;
    if (collective->neighbourhood)
        role = (struct role){PATTERN_WAIT_AT_NEIGHBOURHOOD, .pairwise = true};
    else if (model->defs.comms.items[collective->comm].is_window)
        role = window_role(collective->operation);
    else
        role = blocking_role(collective->operation, collective->root == rank,
                             collective->root != rank && collective->root != ROOT_BYSTANDER);
    if (collective->nonblocking) {
        role.pattern = PATTERN_WAIT_AT_NONBLOCKING;
        role.strict = false;
    }
    return role;
}

struct arrival collective_arrival(const struct model *model, uint32_t rank,
                                  const struct collective *collective)
{
    if (collective->post == NONE)
        return (struct arrival){collective->done == NONE ? model->to : 0,
                                model->defs.ranks.items[rank].first_location};
    return (struct arrival){model_rank(model, rank)->calls.items[collective->post].enter,
                            call_location(model, rank, collective->post)};
}

trace_status collective_claim(const struct model *model, uint32_t rank,
                              const struct collective *collective, struct role role,
                              struct arrival awaited)
{
    uint64_t leave = model_rank(model, rank)->calls.items[collective->done].leave;
    if (awaited.time > leave && !role.strict)
        return TRACE_OK;
    return wait_claim(model, rank, collective->done, role.pattern, earlier(awaited.time, leave),
                      awaited.location);
}
