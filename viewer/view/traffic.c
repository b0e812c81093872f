/*
 * The messages in a summary, added up by everything that the page can filter by. Where that gives
 * too many rows, tags go and sizes become powers of two; then neighbouring ranks are merged. The
 * "grain" table says so, and the page asks the tile's children when it needs more.
 */
#include <string.h>

#include "viewer/view/tile_table.h"
#include "viewer/view/tiles.h"

enum { MOST_ROWS = 1 << 17 };

/* How finely messages are told apart. */
struct grain {
    bool coarse;
    uint32_t block; /* of ranks */
};

struct flow_key {
    uint64_t size;
    uint32_t from, to, comm, tag;
    struct end_functions send, receive;
};

/* The sum of the messages with one key. */
struct flow {
    struct flow_key key;
    uint64_t count, bytes, wait;
};

struct flows {
    ARRAY(struct flow) list;
    struct map by_hash; /* of one block of senders, so that it stays in the cache */
};

static struct flow_key key_of(const struct lanes *lanes, const struct lane_message *message,
                              struct grain grain)
{
    uint32_t from = lanes_rank(lanes, message->from), to = lanes_rank(lanes, message->to);
    bool rounded = grain.coarse && message->size;
    return (struct flow_key){.size = rounded ? UINT64_C(1) << (63 - __builtin_clzll(message->size))
                                             : message->size,
                             .from = lanes_first(lanes, from & -grain.block),
                             .to = lanes_first(lanes, to & -grain.block),
                             .comm = message->comm,
                             .tag = grain.coarse ? 0 : message->tag,
                             .send = message->send,
                             .receive = message->receive};
}

static trace_status add_message(struct flows *flows, struct flow_key key,
                                const struct lane_message *message)
{
    uint64_t hash = hash_bytes(0, &key, sizeof key), index = map_get(&flows->by_hash, hash);
    if (index == MAP_ABSENT || memcmp(&flows->list.items[index].key, &key, sizeof key) != 0) {
        index = flows->list.count;
        TRACE_TRY(array_push(&flows->list, (struct flow){.key = key}));
        TRACE_TRY(map_put(&flows->by_hash, hash, index));
    }
    struct flow *flow = &flows->list.items[index];
    flow->count++;
    flow->bytes += message->size;
    flow->wait += message->wait;
    return TRACE_OK;
}

/* Gives up once there are more than `most` rows. */
static trace_status add_up(const struct lanes *lanes, const struct tile *tile, struct grain grain,
                           size_t most, struct flows *flows)
{
    flows->list.count = 0;
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        const struct rank_communication *own = &lanes->communication[rank];
        struct index_range range = lanes_timed(&own->sent, tile->span);
        if (rank == tile->first_rank || rank % grain.block == 0)
            map_free(&flows->by_hash);
        for (size_t i = range.first; i < range.end && flows->list.count <= most; i++) {
            const struct lane_message *message = &own->sent.items[i];
            TRACE_TRY(add_message(flows, key_of(lanes, message, grain), message));
        }
    }
    return TRACE_OK;
}

static trace_status find_grain(const struct lanes *lanes, const struct tile *tile,
                               struct grain *grain, struct flows *flows)
{
    for (;; *grain = (struct grain){true, grain->coarse ? 2 * grain->block : 1}) {
        bool last = grain->coarse && lanes->model->defs.ranks.count / grain->block <= SUMMARY_LANES;
        TRACE_TRY(add_up(lanes, tile, *grain, last ? SIZE_MAX : MOST_ROWS, flows));
        if (last || flows->list.count <= MOST_ROWS)
            return TRACE_OK;
    }
}

trace_status summary_traffic(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct flows flows = {0};
    struct grain grain = {.block = 1};
    trace_status status = find_grain(lanes, tile, &grain, &flows);
    struct tile_table table = TILE_TABLE(
        "messages", {"from", CODING_32 + CODING_DELTA}, {"to", CODING_32 + CODING_DELTA},
        {"comm", CODING_32}, {"tag", CODING_32 + CODING_DELTA}, {"size", CODING_64},
        END_FUNCTION_FIELDS, {"count", CODING_64}, {"bytes", CODING_64}, {"wait", CODING_64});
    for (size_t i = 0; i < flows.list.count; i++) {
        const struct flow *flow = &flows.list.items[i];
        const struct flow_key *key = &flow->key;
        table_row(&table, key->from, key->to, key->comm, key->tag, key->size,
                  END_FUNCTION_VALUES(key), flow->count, flow->bytes, flow->wait);
    }
    array_free(&flows.list);
    map_free(&flows.by_hash);
    struct tile_table grains = TILE_TABLE("grain", {"coarse", CODING_16}, {"block", CODING_32});
    table_row(&grains, grain.coarse, grain.block);
    return table_close(&grains, table_close(&table, status, out), out);
}
