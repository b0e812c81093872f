#include "trace/read/ledger.h"

#include <string.h>

#include "trace/base/order.h"
#include "trace/rules/collectives.h"

static bool before_window(const struct ledger *ledger, const struct pending *what)
{
    return what->time < ledger->model->from;
}

static trace_status find_channel(struct ledger *ledger, bool is_epoch, const struct pending *what,
                                 uint32_t *number)
{
    struct traffic *traffic = is_epoch ? &ledger->rank->epochs : &ledger->rank->messages;
    struct channel wanted = {what->peer, what->comm, what->tag, what->kind == PENDING_SEND, 0, 0};
    for (uint64_t key = channel_hash(&wanted);; key++) {
        uint64_t found = map_get(&ledger->channels[is_epoch], key);
        *number = found == MAP_ABSENT ? traffic->channels.count : found;
        if (found == MAP_ABSENT) {
            TRACE_TRY(array_push(&traffic->channels, wanted));
            return map_put(&ledger->channels[is_epoch], key, *number);
        }
        if (channel_equals(&traffic->channels.items[found], &wanted))
            return TRACE_OK;
    }
}

static void count_outside(const struct ledger *ledger, struct channel *channel,
                          const struct pending *start)
{
    if (before_window(ledger, start))
        channel->before++;
    else
        channel->after++;
}

/* In place, field by field: building an end elsewhere and copying it stalls the processor. */
static inline void set_end(struct message_end *end, uint64_t bytes, uint32_t post, uint32_t done,
                           uint32_t channel)
{
    memset(end, 0, sizeof *end);
    end->bytes = bytes;
    end->post = post;
    end->done = done;
    end->channel = channel;
    end->partner = NONE;
}

static inline trace_status push_end(struct traffic *traffic, uint64_t bytes, uint32_t post,
                                    uint32_t done, uint32_t channel)
{
    TRACE_TRY(array_reserve(&traffic->ends, traffic->ends.count + 1));
    set_end(&traffic->ends.items[traffic->ends.count++], bytes, post, done, channel);
    return TRACE_OK;
}

static trace_status add_straggler(struct ledger *ledger, const struct open_request *request,
                                  uint64_t bytes, uint32_t done, uint32_t channel)
{
    struct straggler straggler = {.serial = request->serial};
    set_end(&straggler.end, bytes, NONE, done, channel);
    return array_push(&ledger->stragglers, straggler);
}

static struct collective make_collective(const struct operation_event *operation, uint32_t post)
{
    return (struct collective){.sent = operation->what.bytes,
                               .received = operation->received,
                               .post = post,
                               .done = operation->call,
                               .comm = operation->what.comm,
                               .root = earlier(operation->what.root, ROOT_NONE),
                               .operation = earlier(operation->what.operation, 63),
                               .nonblocking = operation->step != STEP_WHOLE,
                               .neighbourhood = operation->neighbourhood};
}

static trace_status add_end(struct ledger *ledger, const struct operation_event *operation,
                            uint32_t done)
{
    struct traffic *traffic = operation->is_epoch ? &ledger->rank->epochs : &ledger->rank->messages;
    uint32_t channel;
    TRACE_TRY(find_channel(ledger, operation->is_epoch, &operation->what, &channel));
    if (operation->call != NONE)
        return push_end(traffic, operation->what.bytes, operation->first_call, done, channel);
    count_outside(ledger, &traffic->channels.items[channel], &operation->what);
    return TRACE_OK;
}

static trace_status count_collective_outside(struct ledger *ledger,
                                             const struct operation_event *operation,
                                             const struct pending *start)
{
    uint32_t comm = operation->what.comm;
    uint64_t number;
    if (before_window(ledger, start))
        return collective_take_number(&ledger->rank->collectives_before, comm, &number);
    if (map_get(&ledger->comms_after, comm) != MAP_ABSENT)
        return TRACE_OK;
    TRACE_TRY(map_put(&ledger->comms_after, comm, 0));
    return array_push(&ledger->rank->collectives, make_collective(operation, NONE));
}

/* Bytes count in the window in which the operation starts. */
static trace_status add_io(struct ledger *ledger, const struct pending *start, uint32_t call,
                           const struct pending *end)
{
    uint64_t from = ledger->model->from, to = ledger->model->to;
    if (start->time >= to || end->time < from)
        return TRACE_OK;
    return array_push(&ledger->rank->io,
                      (struct io_operation){start->time < from ? 0 : end->bytes,
                                            later(start->time, from), earlier(end->time, to), call,
                                            start->peer, start->operation});
}

static trace_status enter_whole(struct ledger *ledger, const struct operation_event *operation)
{
    if (operation->what.kind != PENDING_COLLECTIVE)
        return add_end(ledger, operation, operation->call);
    if (operation->call == NONE)
        return count_collective_outside(ledger, operation, &operation->what);
    return array_push(&ledger->rank->collectives,
                      make_collective(operation, operation->first_call));
}

/* A receive or a collective says what it is only when it completes, but keeps its place in line. */
static trace_status take_place(struct ledger *ledger, const struct operation_event *operation,
                               uint32_t *index)
{
    struct rank *rank = ledger->rank;
    enum pending_kind kind = operation->what.kind;
    bool inside = operation->call != NONE && kind != PENDING_IO;
    *index = !inside                      ? NONE
             : kind == PENDING_COLLECTIVE ? rank->collectives.count
                                          : rank->messages.ends.count;
    if (kind == PENDING_SEND)
        return add_end(ledger, operation, NONE);
    if (!inside)
        return TRACE_OK;
    return kind == PENDING_RECEIVE
               ? push_end(&rank->messages, 0, operation->call, NONE, NONE)
               : array_push(&rank->collectives, (struct collective){.comm = NONE});
}

static trace_status enter_start(struct ledger *ledger, const struct operation_event *operation)
{
    struct map *open = &ledger->open[operation->what.kind == PENDING_IO];
    map_prefetch(open, operation->request + MAP_KEYS_AHEAD);
    uint64_t place = map_get(open, operation->request);
    if (place != MAP_ABSENT) {
        ledger->flaws[FLAW_UNKNOWN_REQUEST]++;
        ledger->has_gaps = true;
    } else {
        if (ledger->free_requests.count) {
            place = ledger->free_requests.items[--ledger->free_requests.count];
        } else {
            place = ledger->requests.count;
            TRACE_TRY(array_push(&ledger->requests, (struct open_request){0}));
        }
        TRACE_TRY(map_put(open, operation->request, place));
    }
    struct open_request *request = &ledger->requests.items[place];
    *request =
        (struct open_request){operation->what, ledger->started++, operation->call, NONE, true};
    return take_place(ledger, operation, &request->index);
}

static trace_status complete_send(struct ledger *ledger, const struct open_request *request,
                                  const struct operation_event *operation)
{
    struct traffic *traffic = &ledger->rank->messages;
    if (request->index != NONE) {
        traffic->ends.items[request->index].done = operation->call;
        return TRACE_OK;
    }
    if (operation->call == NONE)
        return TRACE_OK;
    uint32_t channel;
    TRACE_TRY(find_channel(ledger, false, &request->what, &channel));
    traffic->channels.items[channel].before--;
    return add_straggler(ledger, request, request->what.bytes, operation->call, channel);
}

static trace_status complete_receive(struct ledger *ledger, const struct open_request *request,
                                     const struct operation_event *operation)
{
    struct traffic *traffic = &ledger->rank->messages;
    uint32_t channel;
    TRACE_TRY(find_channel(ledger, false, &operation->what, &channel));
    if (request->index != NONE)
        set_end(&traffic->ends.items[request->index], operation->what.bytes, request->call,
                operation->call, channel);
    else if (operation->call != NONE)
        return add_straggler(ledger, request, operation->what.bytes, operation->call, channel);
    else
        count_outside(ledger, &traffic->channels.items[channel], &request->what);
    return TRACE_OK;
}

static trace_status complete_collective(struct ledger *ledger, const struct open_request *request,
                                        const struct operation_event *operation)
{
    struct collective collective = make_collective(operation, request->call);
    if (request->index != NONE) {
        ledger->rank->collectives.items[request->index] = collective;
        return TRACE_OK;
    }
    if (operation->call == NONE)
        return count_collective_outside(ledger, operation, &request->what);
    return array_push(&ledger->stragglers,
                      (struct straggler){request->serial, true, .collective = collective});
}

static trace_status cancel(struct ledger *ledger, const struct open_request *request)
{
    struct traffic *traffic = &ledger->rank->messages;
    ledger->has_gaps = true;
    if (request->what.kind != PENDING_SEND)
        return TRACE_OK;
    if (request->index != NONE) {
        traffic->ends.items[request->index].channel = NONE;
        return TRACE_OK;
    }
    uint32_t number;
    TRACE_TRY(find_channel(ledger, false, &request->what, &number));
    struct channel *channel = &traffic->channels.items[number];
    --*(before_window(ledger, &request->what) ? &channel->before : &channel->after);
    return TRACE_OK;
}

/* Without its start, a receive or a collective is taken to be posted where it completes. */
static trace_status enter_orphan(struct ledger *ledger, const struct operation_event *operation)
{
    enum pending_kind kind = operation->what.kind;
    ledger->flaws[FLAW_UNKNOWN_REQUEST]++;
    bool described = kind == PENDING_RECEIVE || kind == PENDING_COLLECTIVE;
    return described && operation->step == STEP_COMPLETE ? enter_whole(ledger, operation)
                                                         : TRACE_OK;
}

static trace_status enter_end(struct ledger *ledger, const struct operation_event *operation)
{
    struct map *open = &ledger->open[operation->what.kind == PENDING_IO];
    /* Requests are numbered as they start, and mostly end in that order or its reverse. */
    map_prefetch(open, operation->request + MAP_KEYS_AHEAD);
    map_prefetch(open, operation->request - MAP_KEYS_AHEAD);
    uint64_t place = map_take(open, operation->request);
    if (place == MAP_ABSENT)
        return enter_orphan(ledger, operation);
    struct open_request *request = &ledger->requests.items[place];
    request->open = false;
    TRACE_TRY(array_push(&ledger->free_requests, place));
    if (operation->step == STEP_CANCEL)
        return cancel(ledger, request);
    if (request->what.kind != operation->what.kind) {
        ledger->has_gaps = true;
        return enter_orphan(ledger, operation);
    }
    switch (request->what.kind) {
    case PENDING_SEND:
        return complete_send(ledger, request, operation);
    case PENDING_RECEIVE:
        return complete_receive(ledger, request, operation);
    case PENDING_COLLECTIVE:
        return complete_collective(ledger, request, operation);
    default:
        return add_io(ledger, &request->what, request->call, &operation->what);
    }
}

static trace_status enter_stuck(struct ledger *ledger, const struct operation_event *operation)
{
    const struct pending *told = &operation->what;
    uint64_t place = told->is_request ? map_get(&ledger->open[0], operation->request) : MAP_ABSENT;
    if (place == MAP_ABSENT)
        return array_push(&ledger->rank->pending, *told);
    struct pending *what = &ledger->requests.items[place].what;
    what->awaited = true;
    what->location = told->location;
    if (what->kind != PENDING_SEND) {
        what->comm = told->comm;
        what->peer = told->peer;
        what->tag = told->tag;
        what->operation = told->operation;
        what->root = told->root;
    }
    return TRACE_OK;
}

trace_status ledger_enter(struct ledger *ledger, const struct operation_event *operation)
{
    switch (operation->step) {
    case STEP_WHOLE:
        return enter_whole(ledger, operation);
    case STEP_START:
        return enter_start(ledger, operation);
    case STEP_STUCK:
        return enter_stuck(ledger, operation);
    default:
        return enter_end(ledger, operation);
    }
}

static void close_gaps(struct rank *rank)
{
    size_t kept = 0;
    for (size_t i = 0; i < rank->messages.ends.count; i++)
        if (rank->messages.ends.items[i].channel != NONE)
            rank->messages.ends.items[kept++] = rank->messages.ends.items[i];
    rank->messages.ends.count = kept;
    kept = 0;
    for (size_t i = 0; i < rank->collectives.count; i++)
        if (rank->collectives.items[i].comm != NONE)
            rank->collectives.items[kept++] = rank->collectives.items[i];
    rank->collectives.count = kept;
}

/* The caller has reserved the room. */
#define OPEN_FRONT(array, more)                                                                    \
    ((more)                                                                                        \
     ? memmove((array)->items + (more), (array)->items, (array)->count * sizeof *(array)->items),  \
     (array)->count += (more) : 0)

static trace_status put_stragglers_first(struct ledger *ledger)
{
    struct rank *rank = ledger->rank;
    size_t collectives = 0;
    array_sort(&ledger->stragglers, compare_keys);
    for (size_t i = 0; i < ledger->stragglers.count; i++)
        collectives += ledger->stragglers.items[i].is_collective;
    size_t ends = ledger->stragglers.count - collectives;
    TRACE_TRY(array_reserve(&rank->messages.ends, rank->messages.ends.count + ends));
    TRACE_TRY(array_reserve(&rank->collectives, rank->collectives.count + collectives));
    OPEN_FRONT(&rank->messages.ends, ends);
    OPEN_FRONT(&rank->collectives, collectives);
    for (size_t i = ledger->stragglers.count; i-- > 0;) {
        const struct straggler *straggler = &ledger->stragglers.items[i];
        if (straggler->is_collective)
            rank->collectives.items[--collectives] = straggler->collective;
        else
            rank->messages.ends.items[--ends] = straggler->end;
    }
    return TRACE_OK;
}

static int compare_pending(const void *left, const void *right)
{
    const struct pending *a = left, *b = right;
    return a->time != b->time   ? COMPARE(a->time, b->time)
           : a->kind != b->kind ? COMPARE(a->kind, b->kind)
           : a->peer != b->peer ? COMPARE(a->peer, b->peer)
                                : COMPARE(a->tag, b->tag);
}

static int compare_io(const void *left, const void *right)
{
    const struct io_operation *a = left, *b = right;
    return a->begin != b->begin ? COMPARE(a->begin, b->begin) : COMPARE(a->end, b->end);
}

trace_status ledger_close(struct ledger *ledger)
{
    struct rank *rank = ledger->rank;
    for (size_t i = 0; i < ledger->requests.count; i++) {
        struct pending *what = &ledger->requests.items[i].what;
        if (!ledger->requests.items[i].open)
            continue;
        if (what->kind == PENDING_IO)
            what->peer = what->operation = NONE;
        TRACE_TRY(array_push(&rank->pending, *what));
        ledger->has_gaps = true;
    }
    array_sort(&rank->pending, compare_pending);
    array_sort(&rank->io, compare_io);
    if (ledger->has_gaps)
        close_gaps(rank);
    TRACE_TRY(put_stragglers_first(ledger));
    return rank_number_collectives(rank);
}

void ledger_free(struct ledger *ledger)
{
    array_free(&ledger->requests);
    array_free(&ledger->free_requests);
    array_free(&ledger->stragglers);
    map_free(&ledger->comms_after);
    for (int i = 0; i < 2; i++) {
        map_free(&ledger->open[i]);
        map_free(&ledger->channels[i]);
    }
}
