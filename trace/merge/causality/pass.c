#include "trace/merge/causality/pass.h"

#include <string.h>

uint64_t pass_name_item(struct causality_pass *pass, uint32_t rank, struct item_place place,
                        uint64_t time)
{
    struct paged_array *nodes = &pass->result->nodes;
    uint64_t number = place.ordinal * pass_rank(pass, rank)->threads.count + place.thread_index;
    if (!pass->has_nodes)
        return number;
    *(struct event_node *)paged_append(nodes) = (struct event_node){time, time, NODE_NONE, number};
    return node_address(pass->team->member, nodes->count - 1);
}

struct item_place pass_find_item(struct causality_pass *pass, uint32_t rank, uint64_t item)
{
    size_t threads = pass_rank(pass, rank)->threads.count;
    if (pass->has_nodes)
        item =
            ((const struct event_node *)paged_read(&pass->result->nodes, node_index(item)))->item;
    return (struct item_place){item % threads, item / threads};
}

void pass_store_own(struct causality_pass *pass, unsigned group, const struct endpoint *endpoint)
{
    store_add(&pass->store, pass->team->member, rank_group_key(group, endpoint->rank), 0, endpoint);
}

/* What stands in its place resembles its neighbours, and so takes little room. */
void pass_hold(struct causality_pass *pass, unsigned group, const struct endpoint *endpoint,
               uint64_t index)
{
    struct endpoint reference = *endpoint;
    reference.flags |= ENDPOINT_HELD;
    *(struct endpoint *)paged_change(&pass->held, index) = reference;
    reference.held_index = index;
    pass_store_own(pass, group, &reference);
}

bool pass_read_own(struct causality_pass *pass, struct endpoint_reader *reader,
                   struct endpoint *endpoint, uint64_t *index)
{
    if (!endpoint_read(reader, endpoint))
        return false;
    if (endpoint->flags & ENDPOINT_HELD) {
        *index = endpoint->held_index;
        *endpoint = *(const struct endpoint *)paged_read(&pass->held, *index);
    }
    return pass->held.status == TRACE_OK;
}

void pass_add_dependency(struct causality_pass *pass, const struct endpoint *cause,
                         const struct endpoint *effect)
{
    /* At the same nanosecond a reader may see the receive first, and ViTE then aborts. */
    bool is_message = !(cause->flags & ENDPOINT_COLLECTIVE) && cause->rank != effect->rank;
    uint64_t earliest = cause->begin + is_message;
    if (earliest <= effect->end)
        return;
    pass->early_effects++;
    if (pass->has_nodes)
        *(struct time_bound *)paged_append(&pass->bounds) =
            (struct time_bound){effect->end_item, earliest};
}

trace_status pass_add_note(struct causality_pass *pass, uint32_t rank, const char *text)
{
    return local_define(&pass_rank(pass, rank)->defs,
                        &(struct unified_def){.kind = UNIFIED_NOTE, .size = strlen(text)}, text,
                        NULL);
}
