#include "trace/read/operations.h"

#include <string.h>

#include "trace/base/order.h"
#include "trace/rules/collectives.h"

/* A rank may wait for one that is some collectives behind it, as at a Bcast after a Reduce. */
enum { COLLECTIVES_AFTER = 16 };

/* Of a rank. Each takes a pass over its ends. */
enum { MOST_LATE_RECEIPTS = 64 };

static bool before_window(const struct operation_builder *builder, const struct pending *what)
{
    return what->time < builder->model->from;
}

static trace_status find_channel(struct operation_builder *builder, bool is_epoch,
                                 const struct pending *what, uint32_t *number)
{
    struct traffic *traffic = is_epoch ? &builder->rank->epochs : &builder->rank->messages;
    struct channel wanted = {what->peer, what->comm, what->tag, what->kind == PENDING_SEND, 0, 0};
    for (uint64_t key = channel_hash(&wanted);; key++) {
        uint64_t found = map_get(&builder->channels[is_epoch], key);
        *number = found == MAP_ABSENT ? traffic->channels.count : found;
        if (found == MAP_ABSENT) {
            TRACE_TRY(array_push(&traffic->channels, wanted));
            return map_put(&builder->channels[is_epoch], key, *number);
        }
        if (channel_equals(&traffic->channels.items[found], &wanted))
            return TRACE_OK;
    }
}

static trace_status count_outside(const struct operation_builder *builder, struct traffic *traffic,
                                  uint32_t number, const struct pending *start, uint64_t posted)
{
    struct channel *channel = &traffic->channels.items[number];
    if (before_window(builder, start)) {
        channel->before++;
        return channel->sends ? map_put(&traffic->last_sends, number, posted) : TRACE_OK;
    }
    channel->after++;
    return channel->sends || map_get(&traffic->next_receives, number) <= posted
               ? TRACE_OK
               : map_put(&traffic->next_receives, number, posted);
}

/* Comes before the receive is counted. Those of a channel are taken to complete in order. */
static trace_status add_late_receipt(const struct operation_builder *builder,
                                     const struct operation_event *receive, uint32_t channel)
{
    struct traffic *traffic = &builder->rank->messages;
    if (traffic->late_receipts.count == MOST_LATE_RECEIPTS)
        return TRACE_OK;
    uint64_t number =
        traffic->channels.items[channel].before + traffic->channels.items[channel].after;
    ARRAY_EACH (end, traffic->ends)
        number += end->channel == channel;
    ARRAY_EACH (early, builder->early_starts)
        number += !early->is_collective && early->end.channel == channel;
    return array_push(
        &traffic->late_receipts,
        (struct late_receipt){number, channel, receive->awaited_in, receive->loop_goes_on});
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

static trace_status add_early_start(struct operation_builder *builder,
                                    const struct open_request *request, uint64_t bytes,
                                    uint32_t done, uint32_t channel)
{
    struct early_start early_start = {.serial = request->serial};
    set_end(&early_start.end, bytes, NONE, done, channel);
    return array_push(&builder->early_starts, early_start);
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
                               .nonblocking = operation->phase != PHASE_BLOCKING,
                               .neighbourhood = operation->neighbourhood};
}

static trace_status add_end(struct operation_builder *builder,
                            const struct operation_event *operation, uint32_t done)
{
    struct traffic *traffic =
        operation->is_epoch ? &builder->rank->epochs : &builder->rank->messages;
    uint32_t channel;
    TRACE_TRY(find_channel(builder, operation->is_epoch, &operation->what, &channel));
    if (operation->call != NONE)
        return push_end(traffic, operation->what.bytes, operation->first_call, done, channel);
    if (operation->awaited_in != NONE)
        TRACE_TRY(add_late_receipt(builder, operation, channel));
    return count_outside(builder, traffic, channel, &operation->what, operation->posted);
}

static trace_status count_collective_outside(struct operation_builder *builder,
                                             const struct operation_event *operation,
                                             const struct pending *start, uint64_t posted)
{
    uint32_t comm = operation->what.comm;
    uint64_t number;
    if (before_window(builder, start))
        return collective_take_number(&builder->rank->collectives_before, comm, &number);
    TRACE_TRY(collective_take_number(&builder->comms_after, comm, &number));
    if (number >= COLLECTIVES_AFTER)
        return TRACE_OK;
    if (posted < map_get(&builder->rank->collectives_after, comm))
        TRACE_TRY(map_put(&builder->rank->collectives_after, comm, posted));
    return array_push(&builder->rank->collectives, make_collective(operation, NONE));
}

/* Bytes count in the window in which the operation starts. */
static trace_status add_io(struct operation_builder *builder, const struct pending *start,
                           uint32_t call, const struct pending *end, uint32_t done)
{
    uint64_t from = builder->model->from, to = builder->model->to;
    if (start->time >= to || end->time < from)
        return TRACE_OK;
    return array_push(&builder->rank->io,
                      (struct io_operation){start->time < from ? 0 : end->bytes,
                                            later(start->time, from), earlier(end->time, to), call,
                                            start->peer, start->operation, done});
}

static trace_status add_blocking(struct operation_builder *builder,
                                 const struct operation_event *operation)
{
    if (operation->what.kind != PENDING_COLLECTIVE)
        return add_end(builder, operation, operation->call);
    if (operation->call == NONE)
        return count_collective_outside(builder, operation, &operation->what, operation->posted);
    return array_push(&builder->rank->collectives,
                      make_collective(operation, operation->first_call));
}

/* A receive or a collective says what it is only when it completes, but keeps its position in the
 * order of posting. */
static trace_status reserve_position(struct operation_builder *builder,
                                     const struct operation_event *operation, uint32_t *index)
{
    struct rank *rank = builder->rank;
    enum pending_kind kind = operation->what.kind;
    if (kind == PENDING_IO && operation->what.comm != NONE)
        kind = PENDING_COLLECTIVE;
    bool inside = operation->call != NONE && kind != PENDING_IO;
    *index = !inside                      ? NONE
             : kind == PENDING_COLLECTIVE ? rank->collectives.count
                                          : rank->messages.ends.count;
    if (kind == PENDING_SEND)
        return add_end(builder, operation, NONE);
    if (!inside)
        return TRACE_OK;
    return kind == PENDING_RECEIVE
               ? push_end(&rank->messages, 0, operation->call, NONE, NONE)
               : array_push(&rank->collectives, (struct collective){.comm = NONE});
}

static trace_status add_start(struct operation_builder *builder,
                              const struct operation_event *operation)
{
    struct map *open = &builder->open[operation->what.kind == PENDING_IO];
    map_prefetch(open, operation->request + MAP_KEYS_AHEAD);
    uint64_t place = map_get(open, operation->request);
    if (place != MAP_ABSENT) {
        builder->flaws[FLAW_UNKNOWN_REQUEST]++;
        builder->has_gaps = true;
    } else {
        if (builder->free_requests.count) {
            place = builder->free_requests.items[--builder->free_requests.count];
        } else {
            place = builder->requests.count;
            TRACE_TRY(array_push(&builder->requests, (struct open_request){0}));
        }
        TRACE_TRY(map_put(open, operation->request, place));
    }
    struct open_request *request = &builder->requests.items[place];
    *request = (struct open_request){
        operation->what, builder->started++, operation->posted, operation->call, NONE, true};
    return operation->phase == PHASE_LEFT_OPEN
               ? TRACE_OK
               : reserve_position(builder, operation, &request->index);
}

static trace_status complete_send(struct operation_builder *builder,
                                  const struct open_request *request,
                                  const struct operation_event *operation)
{
    struct traffic *traffic = &builder->rank->messages;
    if (request->index != NONE) {
        traffic->ends.items[request->index].done = operation->call;
        return TRACE_OK;
    }
    if (operation->call == NONE)
        return TRACE_OK;
    uint32_t channel;
    TRACE_TRY(find_channel(builder, false, &request->what, &channel));
    traffic->channels.items[channel].before--;
    return add_early_start(builder, request, request->what.bytes, operation->call, channel);
}

static trace_status complete_receive(struct operation_builder *builder,
                                     const struct open_request *request,
                                     const struct operation_event *operation)
{
    struct traffic *traffic = &builder->rank->messages;
    uint32_t channel;
    TRACE_TRY(find_channel(builder, false, &operation->what, &channel));
    if (operation->awaited_in != NONE)
        TRACE_TRY(add_late_receipt(builder, operation, channel));
    if (request->index != NONE)
        set_end(&traffic->ends.items[request->index], operation->what.bytes, request->call,
                operation->call, channel);
    else if (operation->call != NONE)
        return add_early_start(builder, request, operation->what.bytes, operation->call, channel);
    else
        return count_outside(builder, traffic, channel, &request->what, request->posted);
    return TRACE_OK;
}

static trace_status complete_collective(struct operation_builder *builder,
                                        const struct open_request *request,
                                        const struct operation_event *operation)
{
    struct collective collective = make_collective(operation, request->call);
    if (request->index != NONE) {
        builder->rank->collectives.items[request->index] = collective;
        return TRACE_OK;
    }
    if (operation->call == NONE)
        return count_collective_outside(builder, operation, &request->what, request->posted);
    return array_push(&builder->early_starts,
                      (struct early_start){request->serial, true, .collective = collective});
}

static trace_status complete_io(struct operation_builder *builder,
                                const struct open_request *request,
                                const struct operation_event *operation)
{
    TRACE_TRY(add_io(builder, &request->what, request->call, &operation->what, operation->call));
    if (request->what.comm == NONE)
        return TRACE_OK;
    struct operation_event collective = {
        .what = {.comm = request->what.comm, .operation = COLLECTIVE_ON_FILE, .root = NONE},
        .call = operation->call,
        .phase = PHASE_COMPLETE};
    return complete_collective(builder, request, &collective);
}

static trace_status cancel(struct operation_builder *builder, const struct open_request *request)
{
    struct traffic *traffic = &builder->rank->messages;
    builder->has_gaps = true;
    if (request->what.kind != PENDING_SEND)
        return TRACE_OK;
    if (request->index != NONE) {
        traffic->ends.items[request->index].channel = NONE;
        return TRACE_OK;
    }
    uint32_t number;
    TRACE_TRY(find_channel(builder, false, &request->what, &number));
    struct channel *channel = &traffic->channels.items[number];
    --*(before_window(builder, &request->what) ? &channel->before : &channel->after);
    return TRACE_OK;
}

/* Without its start, a receive or a collective is taken to be posted where it completes. */
static trace_status add_without_start(struct operation_builder *builder,
                                      const struct operation_event *operation)
{
    enum pending_kind kind = operation->what.kind;
    builder->flaws[FLAW_UNKNOWN_REQUEST]++;
    bool described = kind == PENDING_RECEIVE || kind == PENDING_COLLECTIVE;
    return described && operation->phase == PHASE_COMPLETE ? add_blocking(builder, operation)
                                                           : TRACE_OK;
}

static trace_status add_request_end(struct operation_builder *builder,
                                    const struct operation_event *operation)
{
    struct map *open = &builder->open[operation->what.kind == PENDING_IO];
    /* Requests are numbered as they start, and mostly end in that order or its reverse. */
    map_prefetch(open, operation->request + MAP_KEYS_AHEAD);
    map_prefetch(open, operation->request - MAP_KEYS_AHEAD);
    uint64_t place = map_take(open, operation->request);
    if (place == MAP_ABSENT || builder->requests.items[place].what.is_totalled)
        return add_without_start(builder, operation);
    struct open_request *request = &builder->requests.items[place];
    request->open = false;
    TRACE_TRY(array_push(&builder->free_requests, place));
    if (operation->phase == PHASE_CANCEL)
        return cancel(builder, request);
    if (request->what.kind != operation->what.kind) {
        builder->has_gaps = true;
        return add_without_start(builder, operation);
    }
    switch (request->what.kind) {
    case PENDING_SEND:
        return complete_send(builder, request, operation);
    case PENDING_RECEIVE:
        return complete_receive(builder, request, operation);
    case PENDING_COLLECTIVE:
        return complete_collective(builder, request, operation);
    default:
        return complete_io(builder, request, operation);
    }
}

static trace_status add_unfinished(struct operation_builder *builder,
                                   const struct operation_event *operation)
{
    const struct pending *described = &operation->what;
    uint64_t place =
        described->is_request ? map_get(&builder->open[0], operation->request) : MAP_ABSENT;
    if (place == MAP_ABSENT)
        return array_push(&builder->rank->pending, *described);
    struct pending *what = &builder->requests.items[place].what;
    what->awaited = true;
    what->location = described->location;
    if (what->kind != PENDING_SEND) {
        what->comm = described->comm;
        what->peer = described->peer;
        what->tag = described->tag;
        what->operation = described->operation;
        what->root = described->root;
    }
    return TRACE_OK;
}

trace_status operations_add(struct operation_builder *builder,
                            const struct operation_event *operation)
{
    switch (operation->phase) {
    case PHASE_BLOCKING:
        return add_blocking(builder, operation);
    case PHASE_START:
    case PHASE_LEFT_OPEN:
        return add_start(builder, operation);
    case PHASE_UNFINISHED:
        return add_unfinished(builder, operation);
    default:
        return add_request_end(builder, operation);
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

static trace_status put_early_starts_first(struct operation_builder *builder)
{
    struct rank *rank = builder->rank;
    size_t collectives = 0;
    array_sort(&builder->early_starts, compare_keys);
    for (size_t i = 0; i < builder->early_starts.count; i++)
        collectives += builder->early_starts.items[i].is_collective;
    size_t ends = builder->early_starts.count - collectives;
    TRACE_TRY(array_reserve(&rank->messages.ends, rank->messages.ends.count + ends));
    TRACE_TRY(array_reserve(&rank->collectives, rank->collectives.count + collectives));
    OPEN_FRONT(&rank->messages.ends, ends);
    OPEN_FRONT(&rank->collectives, collectives);
    for (size_t i = builder->early_starts.count; i-- > 0;) {
        const struct early_start *early_start = &builder->early_starts.items[i];
        if (early_start->is_collective)
            rank->collectives.items[--collectives] = early_start->collective;
        else
            rank->messages.ends.items[--ends] = early_start->end;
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

/* A call that also completes a message may have taken its time for either. */
static trace_status find_io_waits(struct rank *rank)
{
    for (size_t i = 0; i < rank->io.count; i++) {
        const struct io_operation *io = &rank->io.items[i];
        if (io->done != NONE && io->done != io->call)
            TRACE_TRY(map_put(&rank->io_waits, io->done, 0));
    }
    for (size_t i = 0; rank->io_waits.count && i < rank->messages.ends.count; i++)
        map_take(&rank->io_waits, rank->messages.ends.items[i].done);
    for (size_t i = 0; rank->io_waits.count && i < rank->collectives.count; i++)
        if (!collective_is_on_file(&rank->collectives.items[i]))
            map_take(&rank->io_waits, rank->collectives.items[i].done);
    return TRACE_OK;
}

trace_status operations_finish(struct operation_builder *builder)
{
    struct rank *rank = builder->rank;
    for (size_t i = 0; i < builder->requests.count; i++) {
        struct pending *what = &builder->requests.items[i].what;
        if (!builder->requests.items[i].open)
            continue;
        if (what->kind == PENDING_IO)
            what->comm = what->peer = what->operation = NONE;
        TRACE_TRY(array_push(&rank->pending, *what));
        builder->has_gaps = true;
    }
    array_sort(&rank->pending, compare_pending);
    array_sort(&rank->io, compare_io);
    if (builder->has_gaps)
        close_gaps(rank);
    TRACE_TRY(put_early_starts_first(builder));
    TRACE_TRY(find_io_waits(rank));
    return rank_number_collectives(rank);
}

void operations_free(struct operation_builder *builder)
{
    array_free(&builder->requests);
    array_free(&builder->free_requests);
    array_free(&builder->early_starts);
    map_free(&builder->comms_after);
    for (int i = 0; i < 2; i++) {
        map_free(&builder->open[i]);
        map_free(&builder->channels[i]);
    }
}
