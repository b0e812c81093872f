#include "pmpi/job/nodes.h"

#include <string.h>

#include "trace/base/map.h"

/* Replaces a hash of each rank's host by the number of its node, in half the space. */
static trace_status number_nodes(byte_array *table)
{
    struct map numbers = {0};
    trace_status status = TRACE_OK;
    size_t ranks = table->count / sizeof(uint64_t);
    for (size_t rank = 0; rank < ranks && status == TRACE_OK; rank++) {
        uint64_t host;
        memcpy(&host, table->items + rank * sizeof host, sizeof host);
        if (map_get(&numbers, host) == MAP_ABSENT)
            status = map_put(&numbers, host, numbers.count);
        uint32_t node = map_get(&numbers, host);
        memcpy(table->items + rank * sizeof node, &node, sizeof node);
    }
    table->count = ranks * sizeof(uint32_t);
    map_free(&numbers);
    return status;
}

static trace_status find_own_place(const struct team *team, const uint32_t *nodes,
                                   struct node_place *place, byte_array *start)
{
    struct node_header *header = &place->header;
    header->node = nodes[team->member];
    for (uint32_t rank = 0; rank < team->size; rank++) {
        header->nodes += nodes[rank] == header->nodes;
        header->ranks += nodes[rank] == header->node;
        place->index += nodes[rank] == header->node && rank < team->member;
    }
    if (place->index)
        return TRACE_OK;
    TRACE_TRY(bytes_append(start, header, sizeof *header));
    for (uint32_t rank = team->member; rank < team->size; rank++)
        if (nodes[rank] == header->node)
            TRACE_TRY(
                bytes_append(start, &(struct node_entry){rank, 0}, sizeof(struct node_entry)));
    return TRACE_OK;
}

trace_status nodes_find_place(const struct team *team, const char *host, uint64_t room,
                              struct node_place *place, byte_array *start)
{
    byte_array table = {0};
    uint64_t own = hash_bytes(0, host, strlen(host));
    *place = (struct node_place){.header = {.version = NODE_VERSION, .room = room}};
    memcpy(place->header.magic, NODE_MAGIC, sizeof place->header.magic);
    trace_status status = team_agree(team, bytes_append(&table, &own, sizeof own));
    if (status == TRACE_OK)
        status = team_gather_bytes(team, &table);
    if (status == TRACE_OK)
        status = team_agree(team, team->member == 0 ? number_nodes(&table) : TRACE_OK);
    if (status == TRACE_OK)
        status = team_broadcast(team, 0, &table);
    if (status == TRACE_OK)
        status = team_agree(team, find_own_place(team, (const void *)table.items, place, start));
    array_free(&table);
    return status;
}
