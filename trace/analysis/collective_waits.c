/* Which wait state a collective can cause, and when a rank may be said to wait there. */
#include "trace/analysis/matching.h"
#include "trace/rules/collectives.h"

static enum pattern pattern_of(enum collective_flow flow, bool on_window)
{
    /* Freeing a communicator waits for nobody. Freeing a window does. */
    static const enum pattern of_comms[FLOW_COUNT] = {[FLOW_BARRIER] = PATTERN_WAIT_AT_BARRIER,
                                                      [FLOW_ALL_TO_ALL] = PATTERN_WAIT_AT_NXN,
                                                      [FLOW_PAIRS] = PATTERN_WAIT_AT_ALLTOALLV,
                                                      [FLOW_ONE_TO_ALL] = PATTERN_LATE_BROADCAST,
                                                      [FLOW_ALL_TO_ONE] = PATTERN_EARLY_REDUCE,
                                                      [FLOW_PREFIX] = PATTERN_EARLY_SCAN,
                                                      [FLOW_NEIGHBOURHOOD] =
                                                          PATTERN_WAIT_AT_NEIGHBOURHOOD,
                                                      [FLOW_CREATE] = PATTERN_WAIT_AT_COMM_CREATE,
                                                      [FLOW_FILE] = PATTERN_WAIT_AT_FILE};
    static const enum pattern of_windows[FLOW_COUNT] = {[FLOW_BARRIER] = PATTERN_WAIT_AT_FENCE,
                                                        [FLOW_CREATE] = PATTERN_WAIT_AT_CREATE,
                                                        [FLOW_FREE] = PATTERN_WAIT_AT_FREE};
    return (on_window ? of_windows : of_comms)[flow];
}

struct wait_role collective_wait_role(const struct model *model, uint32_t rank,
                                      const struct collective *collective)
{
    bool on_window = model->defs.comms.items[collective->comm].is_window;
    struct collective_role role =
        collective_role((struct collective_part){.operation = collective->operation,
                                                 .is_neighbourhood = collective->neighbourhood,
                                                 .is_nonblocking = collective->nonblocking,
                                                 .is_root = collective->root == rank,
                                                 .is_bystander = collective->root == ROOT_BYSTANDER,
                                                 .lacks_sizes = !model->has_collective_sizes,
                                                 .sent = collective->sent,
                                                 .received = collective->received});
    enum pattern pattern = pattern_of(role.flow, on_window);
    if (pattern == PATTERN_NONE || is_solitary(&model->defs, collective->comm))
        return (struct wait_role){.pattern = PATTERN_NONE};
    bool pairwise = role.flow == FLOW_PREFIX || role.flow == FLOW_NEIGHBOURHOOD;
    /* A fence need not synchronise, and the call that completes a request may serve others too. */
    return (struct wait_role){
        .pattern = collective->nonblocking && role.flow != FLOW_FILE ? PATTERN_WAIT_AT_NONBLOCKING
                                                                     : pattern,
        .gives = !pairwise && role.gives != DEPENDENCY_NONE,
        .takes = !pairwise && role.takes != DEPENDENCY_NONE,
        .is_empty =
            role.gives == DEPENDENCY_POSSIBLE && !collective->sent && model->has_collective_sizes,
        .pairwise = pairwise,
        .strict = role.takes == DEPENDENCY_CERTAIN && !on_window && !collective->nonblocking};
}

struct arrival collective_arrival(const struct model *model, uint32_t rank,
                                  const struct collective *collective)
{
    if (collective->post == NONE)
        return (struct arrival){
            collective->done == NONE
                ? map_get(&model_rank(model, rank)->collectives_after, collective->comm)
                : 0,
            model->defs.ranks.items[rank].first_location};
    return (struct arrival){model_rank(model, rank)->calls.items[collective->post].enter,
                            call_location(model, rank, collective->post)};
}

uint64_t collective_clock_error(const struct study *study, uint32_t rank,
                                const struct collective *collective)
{
    const struct model *model = study->model;
    const bool *spans_hosts = study->matches->spans_hosts;
    const struct communicator *comm = &model->defs.comms.items[collective->comm];
    if (!spans_hosts || (comm->remote_group == NONE && !spans_hosts[comm->group]))
        return 0;
    return clock_error_around(&model->clock_error, &model->defs, rank);
}

trace_status collective_propose_wait(const struct model *model, uint32_t rank,
                                     const struct collective *collective, struct wait_role role,
                                     struct arrival awaited)
{
    uint64_t leave = model_rank(model, rank)->calls.items[collective->done].leave;
    if (awaited.time > call_uncut_leave(model, rank, collective->done) && !role.strict)
        return TRACE_OK;
    return wait_propose(model, rank, collective->done, role.pattern, earlier(awaited.time, leave),
                        awaited.location);
}
