#include "trace/merge/causality/shared_channels.h"

enum { MOST_CHANNELS = 1 << 15, USE_CELLS = 1 << 12 };
enum { MEMORY_FOR_PIECES = 1 << 20, LEAST_PIECE_SIZE = 128 };

/* The store has this group, and one for each side of each channel, with a list for each thread. */
#define ORDERED_GROUP UINT64_MAX

/*
 * Until when threads have been posting on one side of the channels with some hash. Channels that
 * share a cell may seem to overlap, which costs only time.
 */
struct channel_use {
    uint64_t posted, others_posted; /* by `thread`, which is the latest, and by any other */
    uint32_t rank, thread;
};

struct channel_finder;
typedef trace_status end_visitor(struct channel_finder *finder, const struct endpoint *end,
                                 unsigned side);

struct channel_finder {
    struct shared_channels *shared;
    struct receiver *receiver;
    struct channel_use (*uses)[USE_CELLS]; /* by side */
    bool lacks_channels;                   /* MOST_CHANNELS were too few */
    /* For visit_ends(). */
    end_visitor *visit;
    struct map senders;
};

static uint64_t channel_of(const struct endpoint *end, unsigned side)
{
    return channel_key(end->comm, side == SENDS ? end->rank : end->peer, end->tag);
}

static uint32_t side_number(size_t channel, unsigned side)
{
    return channel * SIDES + side;
}

/* Only calls that overlap leave their order open. */
static trace_status note_use(struct channel_finder *finder, const struct endpoint *end,
                             unsigned side)
{
    struct shared_channels *shared = finder->shared;
    uint64_t channel = channel_of(end, side), posted = endpoint_posted_by(end, side);
    struct channel_use *use = &finder->uses[side][channel % USE_CELLS];
    if (use->rank != end->rank)
        *use = (struct channel_use){.rank = end->rank};
    uint64_t others = use->thread == end->thread_index ? use->others_posted : use->posted;
    if (posted >= use->posted)
        *use = (struct channel_use){posted, others, end->rank, end->thread_index};
    else if (use->thread != end->thread_index)
        use->others_posted = later(use->others_posted, posted);
    if (!others || end->begin > others || map_get(&shared->channels.indexes, channel) != MAP_ABSENT)
        return TRACE_OK;
    finder->lacks_channels = shared->channels.count == MOST_CHANNELS;
    return finder->lacks_channels ||
                   keyed_item(&shared->channels, channel, (struct shared_channel){0})
               ? TRACE_OK
               : TRACE_NO_MEMORY;
}

static trace_status set_aside(struct channel_finder *finder, const struct endpoint *end,
                              unsigned side)
{
    struct shared_channels *shared = finder->shared;
    uint64_t index = map_get(&shared->channels.indexes, channel_of(end, side));
    if (index != MAP_ABSENT)
        store_add(&shared->store, 0, side_number(index, side), end->thread_index, end);
    return shared->store.status;
}

static trace_status visit_send(void *context, const struct endpoint *send)
{
    struct channel_finder *finder = context;
    return finder->visit(finder, send, SENDS);
}

static trace_status visit_receive(void *context, struct endpoint *receive, uint64_t position)
{
    (void)position;
    struct channel_finder *finder = context;
    uint64_t seen;
    if (!endpoint_takes_message(receive))
        return TRACE_OK;
    TRACE_TRY(map_increment(&finder->senders, receive->peer, &seen));
    if (!seen)
        TRACE_TRY(receiver_visit_sends(finder->receiver, receive->peer, visit_send, finder));
    return finder->visit(finder, receive, RECEIVES);
}

/* Visits the receives, and all that their senders sent the rank. */
static trace_status visit_ends(struct channel_finder *finder, end_visitor *visit)
{
    finder->visit = visit;
    trace_status status = receiver_visit_receives(finder->receiver, visit_receive, finder);
    map_free(&finder->senders);
    return status;
}

static trace_status move_record(struct causality_pass *pass, struct endpoint *end, uint64_t time)
{
    end->begin = time;
    if (end->flags & ENDPOINT_BLOCKING)
        return amendments_add(pass, end->rank,
                              (struct item_place){end->thread_index, end->enter_ordinal},
                              (struct amendment){.time = time, .kind = AMEND_POST});
    updates_send(pass, UPDATE_DELAY, end->rank, end->begin_item, time);
    return TRACE_OK;
}

/* Replaces each turn's time by the least of those that follow it. */
static void find_earliest_after(struct paged_array *order)
{
    for (uint64_t i = order->count, earliest = UINT64_MAX; i-- > 0;) {
        struct placed_turn *placed = paged_change(order, i);
        uint64_t time = placed->time;
        placed->time = earliest;
        earliest = earlier(earliest, time);
    }
}

/* Stores the endpoints in their new order, and gives their records that order. */
static trace_status move_records(struct channel_finder *finder, struct paged_array *order,
                                 struct endpoint_reader *threads, uint32_t list)
{
    struct endpoint_store *store = &finder->shared->store;
    find_earliest_after(order);
    for (uint64_t i = 0, last = 0, last_thread = 0; i < order->count; i++) {
        struct placed_turn placed = *(const struct placed_turn *)paged_read(order, i);
        struct endpoint end;
        TRACE_TRY(order->status);
        if (!endpoint_read(&threads[placed.thread], &end))
            break;
        end.flags |= ENDPOINT_SHARED;
        uint64_t earliest = last + (end.thread_index != last_thread);
        last = endpoint_usual_time(&end);
        last_thread = end.thread_index;
        if (last < earliest || (end.flags & ENDPOINT_BLOCKING && last >= placed.time)) {
            last = later(end.begin, earliest);
            TRACE_TRY(move_record(finder->receiver->pass, &end, last));
        }
        store_add(store, 0, ORDERED_GROUP, list, &end);
    }
    return store_flush(store);
}

static trace_status apply_order(struct channel_finder *finder, struct channel_side *side,
                                const struct endpoint_group *group, uint32_t list)
{
    struct endpoint_reader *threads;
    TRACE_TRY(allocate_items(threads, side->threads.count));
    for (size_t i = 0; i < side->threads.count; i++)
        threads[i] = group_read_list(group, side->threads.items[i].thread_index);
    trace_status status = move_records(finder, &side->order, threads, list);
    for (size_t i = 0; i < side->threads.count; i++)
        endpoint_reader_free(&threads[i]);
    free(threads);
    return status;
}

static trace_status order_channel(struct channel_finder *finder, struct channel_order *order,
                                  struct endpoint_group groups[SIDES], size_t index)
{
    for (unsigned side = 0; side < SIDES; side++)
        TRACE_TRY(group_open(&groups[side], &finder->shared->store, side_number(index, side)));
    TRACE_TRY(channel_order_find(order, groups, finder->receiver->rank->number));
    for (unsigned side = 0; side < SIDES; side++)
        TRACE_TRY(
            apply_order(finder, &order->sides[side], &groups[side], side_number(index, side)));
    return TRACE_OK;
}

static trace_status order_channels(struct channel_finder *finder)
{
    struct shared_channels *shared = finder->shared;
    shared->store.piece_size =
        clamped(MEMORY_FOR_PIECES / shared->channels.count, LEAST_PIECE_SIZE, STORE_PIECE_SIZE);
    TRACE_TRY(visit_ends(finder, set_aside));
    trace_status status = store_flush(&shared->store);
    struct endpoint_group groups[SIDES] = {0};
    struct channel_order order;
    channel_order_start(&order, finder->receiver->pass);
    for (size_t i = 0; i < shared->channels.count && status == TRACE_OK; i++)
        status = order_channel(finder, &order, groups, i);
    channel_order_free(&order);
    for (unsigned side = 0; side < SIDES; side++)
        group_close(&groups[side]);
    return status == TRACE_OK ? group_open(&shared->ordered, &shared->store, ORDERED_GROUP)
                              : status;
}

trace_status shared_channels_order(struct shared_channels *shared, struct receiver *receiver)
{
    struct causality_pass *pass = receiver->pass;
    struct channel_finder finder = {shared, receiver, .uses = calloc(SIDES, sizeof *finder.uses)};
    store_start(&shared->store, &team_alone, pass->survey->ranks, pass->folder);
    trace_status status = finder.uses ? visit_ends(&finder, note_use) : trace_no_memory();
    free(finder.uses);
    if (status != TRACE_OK || shared->channels.count == 0)
        return status;
    TRACE_TRY(order_channels(&finder));
    return finder.lacks_channels
               ? pass_add_note(pass, receiver->rank->number,
                               "threads share too many peers and tags to follow: some of their "
                               "messages may be paired wrongly")
               : TRACE_OK;
}

static void free_reader(struct endpoint_reader **reader)
{
    if (*reader)
        endpoint_reader_free(*reader);
    free(*reader);
    *reader = NULL;
}

trace_status shared_channels_reorder(struct shared_channels *shared, unsigned side,
                                     struct endpoint *end)
{
    uint64_t index = map_get(&shared->channels.indexes, channel_of(end, side));
    if (index == MAP_ABSENT)
        return TRACE_OK;
    struct endpoint_reader **reader = &shared->channels.items[index].readers[side];
    if (!*reader) {
        if (!(*reader = malloc(sizeof **reader)))
            return trace_no_memory();
        **reader = group_read_list(&shared->ordered, side_number(index, side));
    }
    endpoint_read(*reader, end);
    if (endpoint_reader_is_done(*reader))
        free_reader(reader);
    return shared->store.status;
}

void shared_channels_free(struct shared_channels *shared)
{
    for (size_t i = 0; i < shared->channels.count; i++)
        for (unsigned side = 0; side < SIDES; side++)
            free_reader(&shared->channels.items[i].readers[side]);
    keyed_free(&shared->channels);
    group_close(&shared->ordered);
    store_free(&shared->store);
}
