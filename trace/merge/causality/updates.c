/*
 * Takes the results of matching to the member that has the item. They come in no order, so those
 * that need a node wait in a spool, and are made for one range of nodes at a time.
 */
#include "trace/merge/causality/pass.h"

enum { NODES_PER_RANGE = 16384, SPOOL_MEMORY = 1 << 20 };

struct update {
    uint64_t item, value, rank, kind;
};

static trace_status apply(struct causality_pass *pass, const struct update *update)
{
    struct causality *result = pass->result;
    if (update->kind == UPDATE_LINK) {
        ((struct event_node *)paged_change(&result->nodes, node_index(update->item)))->link =
            update->value;
        return result->nodes.status;
    }
    struct item_place place = pass_find_item(pass, update->rank, update->item);
    if (update->kind == UPDATE_DELAY)
        return amendments_add(pass, update->rank, place,
                              (struct amendment){.time = update->value, .kind = AMEND_DELAY});
    struct rank_graph *graph = pass_graph_of(pass, update->rank);
    uint64_t bit = graph->first_bits[place.thread_index] + place.ordinal;
    *(uint64_t *)paged_change(&result->unmatched, bit / WORD_BITS) |= UINT64_C(1)
                                                                      << bit % WORD_BITS;
    graph->has_unmatched = true;
    return result->unmatched.status;
}

static trace_status receive_update(void *context, const void *item)
{
    struct causality_pass *pass = context;
    const struct update *update = item;
    if (!pass->has_nodes)
        return apply(pass, update);
    uint8_t record[4 * VARINT_MAX_SIZE], *at = varint_put(record, update->item % NODES_PER_RANGE);
    at = varint_put(varint_put(varint_put(at, update->value), update->rank), update->kind);
    spool_append(&pass->node_updates, update->item / NODES_PER_RANGE, record, at - record);
    return pass->node_updates.status;
}

void updates_start(struct causality_pass *pass)
{
    pass->updates = batch_stream_start(pass->team, sizeof(struct update), receive_update, pass);
    spool_start(&pass->node_updates, SPOOL_MEMORY, pass->folder);
}

void updates_send(struct causality_pass *pass, enum update_kind kind, uint32_t rank, uint64_t item,
                  uint64_t value)
{
    if (item != ITEM_NONE && (pass->has_nodes || kind != UPDATE_LINK))
        batch_stream_send(&pass->updates, team_owner(pass->team, pass->survey->ranks, rank),
                          &(struct update){item, value, rank, kind});
}

void updates_send_unmatched(struct causality_pass *pass, const struct endpoint *endpoint)
{
    updates_send(pass, UPDATE_UNMATCHED, endpoint->rank, endpoint->begin_item, 0);
    updates_send(pass, UPDATE_UNMATCHED, endpoint->rank, endpoint->end_item, 0);
}

trace_status updates_apply(struct causality_pass *pass)
{
    struct spool *spool = &pass->node_updates;
    struct spool_reader reader = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < spool->logs.count && status == TRACE_OK; i++) {
        uint64_t range = spool->logs.items[i].key;
        spool_read_start(&reader, spool, range);
        for (struct update update; status == TRACE_OK && spool_read_more(&reader);) {
            varint_read(&reader.records, &update.item);
            varint_read(&reader.records, &update.value);
            varint_read(&reader.records, &update.rank);
            varint_read(&reader.records, &update.kind);
            update.item += range * NODES_PER_RANGE;
            status = apply(pass, &update);
        }
    }
    spool_read_finish(&reader);
    status = status == TRACE_OK ? spool->status : status;
    spool_free(spool);
    return status;
}
