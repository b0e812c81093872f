#include "trace/merge/causality/pass.h"

#include <string.h>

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
    return pass->bounds.status;
}

void pass_mark_unmatched(struct causality_pass *pass, uint64_t address)
{
    if (address == NODE_NONE)
        return;
    ((struct event_node *)paged_change(&pass->result->nodes, node_index(address)))->unmatched =
        true;
    pass->result->has_unmatched = true;
}

uint64_t pass_end_of_rank(struct causality_pass *pass, uint64_t first)
{
    uint32_t rank = ((const struct endpoint *)paged_read(&pass->own, first))->rank;
    uint64_t low = first + 1, high = pass->own.count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (((const struct endpoint *)paged_read(&pass->own, middle))->rank == rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

trace_status pass_add_note(struct causality_pass *pass, uint32_t rank, const char *text)
{
    struct local_defs *defs = &pass->survey->own.items[survey_index_of(pass->survey, rank)].defs;
    return local_define(defs, &(struct unified_def){.kind = UNIFIED_NOTE, .size = strlen(text)},
                        text, NULL);
}
