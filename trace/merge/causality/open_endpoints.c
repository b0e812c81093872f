#include "trace/merge/causality/open_endpoints.h"

#include <string.h>

/* The queue has room for an exchange with every rank, and this many more. */
enum { SPARE_ROOM = 4096 };

static trace_status store_next(struct open_endpoints *open)
{
    struct causality_pass *pass = open->pass;
    uint64_t number = open->next_to_store++;
    const struct endpoint *endpoint = &open->queue.items[number - open->first_number];
    unsigned group = endpoint->flags & ENDPOINT_COLLECTIVE ? GROUP_PARTS : GROUP_RECEIVES;
    if (endpoint->flags & ENDPOINT_CANCELLED)
        return TRACE_OK;
    if (endpoint->flags & (ENDPOINT_COMPLETE | ENDPOINT_STRAY)) {
        pass_store_own(pass, group, endpoint);
        return TRACE_OK;
    }
    uint64_t index = pass->held.count++;
    pass_hold(pass, group, endpoint, index);
    return endpoint->flags & ENDPOINT_ABANDONED ? TRACE_OK
                                                : map_put(&open->held_indexes, number, index);
}

static bool has_ended(const struct endpoint *endpoint)
{
    return endpoint->flags &
           (ENDPOINT_COMPLETE | ENDPOINT_STRAY | ENDPOINT_CANCELLED | ENDPOINT_ABANDONED);
}

/* Leaves at most that many waiting. */
static trace_status store_ended(struct open_endpoints *open, size_t most)
{
    size_t done = open->next_to_store - open->first_number, count = open->queue.count;
    for (; done < count && (count - done > most || has_ended(&open->queue.items[done])); done++)
        TRACE_TRY(store_next(open));
    if (done > count / 2) {
        open->queue.count -= done;
        open->first_number += done;
        memmove(open->queue.items, open->queue.items + done,
                open->queue.count * sizeof *open->queue.items);
    }
    return TRACE_OK;
}

trace_status open_endpoints_add(struct open_endpoints *open, const struct endpoint *endpoint,
                                uint64_t *number)
{
    TRACE_TRY(store_ended(open, open->pass->survey->ranks + SPARE_ROOM));
    *number = open->first_number + open->queue.count;
    return array_push(&open->queue, *endpoint);
}

struct endpoint *open_endpoints_at(struct open_endpoints *open, uint64_t number)
{
    return number >= open->next_to_store
               ? &open->queue.items[number - open->first_number]
               : paged_change(&open->pass->held, map_get(&open->held_indexes, number));
}

struct endpoint *open_endpoints_close(struct open_endpoints *open, uint64_t number)
{
    struct endpoint *endpoint = open_endpoints_at(open, number);
    if (number < open->next_to_store)
        map_take(&open->held_indexes, number);
    return endpoint;
}

trace_status open_endpoints_finish(struct open_endpoints *open)
{
    trace_status status = store_ended(open, 0);
    array_free(&open->queue);
    map_free(&open->held_indexes);
    return status;
}
