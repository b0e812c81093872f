/*
 * Moves nodes forward in time until the clock condition holds. A shift spreads along a rank's
 * nodes, and through their links to other ranks, in rounds until no member has any left to make.
 */
#include "trace/merge/causality/pass.h"

static trace_status queue_bound(void *context, const void *item)
{
    struct causality_pass *pass = context;
    const struct time_bound *bound = item;
    const struct event_node *node = paged_read(&pass->result->nodes, node_index(bound->address));
    if (node->time < bound->time)
        *(struct time_bound *)paged_append(&pass->bounds) = *bound;
    return pass_status(pass);
}

/* The writer cannot tell events of the same time apart, so their nodes move together. */
static void shift_nodes(struct causality_pass *pass, struct batch_stream *stream,
                        struct time_bound bound)
{
    struct paged_array *nodes = &pass->result->nodes;
    uint64_t index = node_index(bound.address);
    struct event_node node = *(const struct event_node *)paged_read(nodes, index);
    while (node.time < bound.time && index > 0 &&
           ((const struct event_node *)paged_read(nodes, index - 1))->original == node.original)
        index--;
    for (; index < nodes->count; index++) {
        node = *(const struct event_node *)paged_read(nodes, index);
        if (node.time >= bound.time || nodes->status != TRACE_OK)
            return;
        ((struct event_node *)paged_change(nodes, index))->time = bound.time;
        if (node.link != NODE_NONE)
            batch_stream_send(stream, node_member(node.link),
                              &(struct time_bound){node.link, bound.time});
    }
}

static struct time_bound bound_at(struct causality_pass *pass, uint64_t index)
{
    return *(const struct time_bound *)paged_read(&pass->bounds, index);
}

/* Late bounds go first, so that the shift for an earlier one stops where they begin. */
trace_status shifts_propagate(struct causality_pass *pass)
{
    struct batch_stream stream =
        batch_stream_start(pass->team, sizeof(struct time_bound), queue_bound, pass);
    uint64_t done = pass->bounds.count;
    for (uint64_t i = done; i-- > 0;) {
        struct time_bound bound = bound_at(pass, i);
        batch_stream_send(&stream, node_member(bound.address), &bound);
    }
    for (;;) {
        TRACE_TRY(batch_stream_finish(&stream, pass_status(pass)));
        uint64_t waiting = pass->bounds.count - done;
        team_reduce(pass->team, &waiting, 1, TEAM_MAX);
        if (waiting == 0)
            return TRACE_OK;
        while (done < pass->bounds.count && stream.status == TRACE_OK)
            shift_nodes(pass, &stream, bound_at(pass, done++));
    }
}
