#include "trace/merge/causality/pass.h"

trace_status pass_add_arrival(struct causality_pass *pass, uint64_t key,
                              const struct endpoint *endpoint)
{
    uint64_t index = pass->arrivals.count;
    struct endpoint *added = paged_append(&pass->arrivals);
    *added = *endpoint;
    added->next = NODE_NONE;
    struct endpoint_list *list;
    TRY_KEYED_ITEM(list, &pass->lists, key, (struct endpoint_list){index, index});
    if (list->tail != index)
        ((struct endpoint *)paged_change(&pass->arrivals, list->tail))->next = index;
    list->tail = index;
    return pass->arrivals.status;
}

trace_status pass_add_dependency(struct causality_pass *pass, const struct endpoint *cause,
                                 const struct endpoint *effect)
{
    /* At the same nanosecond a reader may see the receive first, and ViTE then aborts. */
    bool is_message = !(cause->flags & ENDPOINT_COLLECTIVE) && cause->rank != effect->rank;
    uint64_t earliest = cause->begin + is_message;
    if (earliest > effect->end)
        *(struct time_bound *)paged_append(&pass->bounds) =
            (struct time_bound){effect->end_node, earliest};
    return pass->estimates_drift ? drift_observe(pass, cause, effect) : TRACE_OK;
}

void pass_mark_unmatched(struct causality_pass *pass, uint64_t address)
{
    if (address == NODE_NONE)
        return;
    ((struct event_node *)paged_change(&pass->result->nodes, node_index(address)))->unmatched =
        true;
    pass->result->has_unmatched = true;
}
