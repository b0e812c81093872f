/* The tables of a leaf. An interval that crosses leaves is in each of them, whole. */
#include "viewer/view/tile_table.h"
#include "viewer/view/tiles.h"

#define INTERVAL_FIELDS                                                                            \
    {"start", CODING_64 + CODING_DELTA}, {"length", CODING_64},                                    \
    {                                                                                              \
        "what", CODING_32                                                                          \
    }
#define INTERVAL_VALUES(interval)                                                                  \
    (interval)->begin, (interval)->end - (interval)->begin, (interval)->what

/* Ticks that are compute and OpenMP's waiting, and the state of the others. */
#define SHARE_FIELDS                                                                               \
    {"work", CODING_64}, {"waiting", CODING_64},                                                   \
    {                                                                                              \
        "state", CODING_32                                                                         \
    }

static struct tile_table table_of(enum track track)
{
    const char *name = track_names[track];
    switch (track) {
    case TRACK_MPI:
        return TILE_TABLE(name, INTERVAL_FIELDS, {"calls", CODING_64}, {"wait", CODING_64},
                          {"bytes", CODING_64}, {"unfinished", CODING_16}, {"comm", CODING_32},
                          {"instance", CODING_32}, {"root", CODING_32}, {"unmatched", CODING_16});
    case TRACK_REGIONS:
        return TILE_TABLE(name, INTERVAL_FIELDS, {"calls", CODING_64}, {"before", CODING_64},
                          {"whole", CODING_64});
    case TRACK_SAMPLES:
        return TILE_TABLE(name, INTERVAL_FIELDS, {"weight", CODING_64});
    case TRACK_TOTALLED:
        return TILE_TABLE(name, INTERVAL_FIELDS, {"mpi", CODING_64});
    case TRACK_ACTIVITIES:
        return TILE_TABLE(name, INTERVAL_FIELDS, SHARE_FIELDS, {"kind", CODING_16},
                          {"within", CODING_32}, {"threads", CODING_32}, {"bytes", CODING_64},
                          {"file", CODING_32}, {"calls", CODING_64});
    case TRACK_TEAM:
        return TILE_TABLE(name, INTERVAL_FIELDS, SHARE_FIELDS);
    default:
        return TILE_TABLE(name, INTERVAL_FIELDS);
    }
}

/* The communicator and the root are 1 more than their numbers, so that 0 can be none. */
static void put_call(const struct lanes *lanes, uint32_t lane, const struct track_interval *call,
                     struct tile_table *table)
{
    uint32_t number = lanes_rank(lanes, lane), comm = 0, root = 0;
    const struct rank *rank = model_rank(lanes->model, number);
    struct call_collective part = lanes->communication[number].collectives[call->source];
    const struct thread_totals *totals =
        &model_timeline(lanes->model, lanes->items[lane].location)->totals;
    bool is_unmatched = totals->unmatched.count &&
                        bsearch(&call->source, totals->unmatched.items, totals->unmatched.count,
                                sizeof call->source, compare_indexes);
    if (part.instance) {
        const struct collective *collective = &rank->collectives.items[part.collective];
        comm = lanes->names.comms.number_of[collective->comm] + 1;
        if (collective_root(collective) != NONE)
            root = collective->root + 1;
    }
    table_row(table, INTERVAL_VALUES(call), call->calls, call->wait, call->bytes,
              rank->calls.items[call->source].unfinished, comm, part.instance, root, is_unmatched);
}

/*
 * Constructs and files are 1 more than their numbers, so that 0 can be none. Only totals of file
 * I/O have calls. Where the kind tells the shares they are left at 0, which packs to nothing.
 */
static void put_activity(const struct lanes *lanes, uint32_t lane,
                         const struct track_interval *activity, struct tile_table *table)
{
    const struct rank *rank = model_rank(lanes->model, lanes_rank(lanes, lane));
    const struct timeline *timeline = model_timeline(lanes->model, lanes->items[lane].location);
    const struct fork *fork = NULL;
    uint64_t bytes = 0, calls = 0;
    uint32_t file = 0;
    if (activity->kind == ACTIVITY_FILE_IO) {
        const struct file_call *call = &timeline->file_calls.items[activity->source];
        uint64_t length = activity->end - activity->begin;
        uint64_t whole = call->is_total ? call->room : call->ticks;
        bytes = ticks_share(call->bytes, length, whole);
        calls = call->is_total ? later(ticks_share(call->count, length, whole), 1) : 0;
        file = call->file == NONE ? 0 : lanes->names.files.number_of[call->file] + 1;
    } else if (activity->source != NONE && lanes->items[lane].role == LANE_STREAM)
        bytes = timeline->device_details.items[activity->source].bytes;
    else if (activity->source != NONE)
        fork = &rank->forks.items[activity->source];
    uint32_t what = activity->what + 1;
    uint32_t within = fork ? names_construct(&lanes->names, fork->region, fork->context) + 1 : 0;
    bool totalled = activity->kind == ACTIVITY_TOTALLED;
    bool waits = activity->kind == ACTIVITY_WAIT || activity->kind == ACTIVITY_LOCK_WAIT;
    table_row(table, activity->begin, activity->end - activity->begin, what,
              totalled || calls ? activity->work : 0, totalled ? activity->waiting : 0,
              waits ? lanes_state(lanes, STATE_THREAD_WAIT) : activity->state, activity->kind,
              within, fork ? fork->size : 0, bytes, file, calls);
}

static void put_interval(const struct lanes *lanes, uint32_t lane, enum track track,
                         const struct track_interval *interval, struct tile_table *table)
{
    if (track == TRACK_MPI) {
        put_call(lanes, lane, interval, table);
    } else if (track == TRACK_ACTIVITIES) {
        put_activity(lanes, lane, interval, table);
    } else if (track == TRACK_TOTALLED) {
        table_row(table, INTERVAL_VALUES(interval), interval->mpi);
    } else if (track == TRACK_TEAM) {
        table_row(table, INTERVAL_VALUES(interval), interval->work, interval->waiting,
                  interval->state);
    } else if (track == TRACK_REGIONS) {
        const struct timeline *timeline = model_timeline(lanes->model, lanes->items[lane].location);
        const struct visit *visit = &timeline->visits.items[interval->source];
        table_row(table, INTERVAL_VALUES(interval), interval->calls,
                  interval->begin - lanes_time(lanes, visit->enter), visit->leave - visit->enter);
    } else {
        table_row(table, INTERVAL_VALUES(interval), lanes->model->defs.sample_period);
    }
}

trace_status leaf_tracks(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    uint32_t first = lanes_first(lanes, tile->first_rank), end = lanes_first(lanes, tile->end_rank);
    enum track tracks = lanes->has_activities ? TRACK_COUNT : TRACK_ACTIVITIES;
    for (enum track track = 0; track < tracks; track++) {
        struct tile_table table = table_of(track);
        struct tile_table offsets =
            TILE_TABLE(track_names[track], {"offset", CODING_32 + CODING_DELTA});
        table_row(&offsets, 0);
        for (uint32_t lane = first; lane < end; lane++) {
            struct index_range range = lanes_intervals(&lanes->items[lane], track, tile->span);
            for (size_t i = range.first; i < range.end; i++)
                put_interval(lanes, lane, track, &lanes->items[lane].tracks[track].items[i],
                             &table);
            table_row(&offsets, table.rows);
        }
        TRACE_TRY(table_close(&offsets, table_close(&table, TRACE_OK, out), out));
    }
    struct tile_table lives =
        TILE_TABLE("lives", {"born", CODING_64}, {"died", CODING_64 + CODING_DELTA});
    for (uint32_t lane = first; lane < end; lane++)
        table_row(&lives, lanes->items[lane].first_event, lanes->items[lane].last_event);
    return table_close(&lives, TRACE_OK, out);
}

static void put_message(const struct lane_message *message, bool own, struct tile_table *table)
{
    table_row(table, message->sent, message->flight, message->size, message->wait, message->from,
              message->to, message->comm, message->tag, END_FUNCTION_VALUES(message), own,
              message->send_calls, message->receive_calls);
}

/* Says where to look for a call's message: at the same end, unless the receive never completes. */
static void put_request(const struct lane_message *message, uint32_t lane, size_t call, bool sends,
                        struct tile_table *table)
{
    bool at_send = sends || !message->flight;
    table_row(table, lane, call, sends, sends ? message->send_calls : message->receive_calls,
              at_send, at_send ? message->from : message->to,
              at_send ? message->sent : message->sent + message->flight - 1);
}

/*
 * The page finds most messages of a call such as MPI_Irecv by counting calls from the one that
 * completes it. This adds the others, for which that call is in another leaf or lane, or in none.
 */
static void put_far_requests(const struct lanes *lanes, const struct tile *tile, uint32_t lane,
                             struct tile_table *table)
{
    uint32_t number = lanes_rank(lanes, lane);
    const struct rank *rank = model_rank(lanes->model, number);
    const struct rank_communication *own = &lanes->communication[number];
    const struct timeline *timeline = model_timeline(lanes->model, lanes->items[lane].location);
    const struct track_interval *calls = lanes->items[lane].tracks[TRACK_MPI].items;
    struct index_range range = lanes_intervals(&lanes->items[lane], TRACK_MPI, tile->span);
    for (size_t i = range.first; i < range.end; i++) {
        uint32_t link = own->first_request[timeline->first_call + i];
        for (; link; link = own->next_request[link - 1]) {
            const struct message_end *end = &rank->messages.ends.items[link - 1];
            bool sends = rank->messages.channels.items[end->channel].sends;
            uint32_t other = sends ? end->post : end->done;
            if (other >= timeline->first_call && other < timeline->end_call) {
                const struct track_interval *call = &calls[other - timeline->first_call];
                uint64_t time = sends ? call->begin : call->end;
                if (time >= tile->span.from && time < tile->span.to)
                    continue;
            }
            struct lane_message message;
            if (communication_message(lanes, number, link - 1, &message))
                put_request(&message, lane, i - range.first, sends, table);
        }
    }
}

trace_status leaf_requests(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct tile_table table = TILE_TABLE(
        "requests", {"location", CODING_32 + CODING_DELTA}, {"call", CODING_32 + CODING_DELTA},
        {"outgoing", CODING_16}, {"calls", CODING_32 + CODING_DELTA}, {"atSend", CODING_16},
        {"endLocation", CODING_32 + CODING_DELTA}, {"endTime", CODING_64 + CODING_DELTA});
    uint32_t end = lanes_first(lanes, tile->end_rank);
    for (uint32_t lane = lanes_first(lanes, tile->first_rank); lane < end; lane++)
        put_far_requests(lanes, tile, lane, &table);
    return table_close(&table, TRACE_OK, out);
}

/* Whether the message of a receive is sent in the tile that receives it. */
static bool is_sent_in(const struct lanes *lanes, const struct tile *tile, uint32_t rank,
                       uint32_t end)
{
    const struct traffic *traffic = &model_rank(lanes->model, rank)->messages;
    const struct message_end *receive = &traffic->ends.items[end];
    uint32_t peer = traffic->channels.items[receive->channel].peer;
    if (receive->partner == NONE || peer < tile->first_rank || peer >= tile->end_rank)
        return false;
    const struct rank *sender = model_rank(lanes->model, peer);
    uint32_t post = sender->messages.ends.items[receive->partner].post;
    return post != NONE && lanes_time(lanes, sender->calls.items[post].enter) >= tile->span.from;
}

/* A message is its sender's leaf's own. The receiver's has a copy, to draw its arrow. */
trace_status leaf_messages(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct tile_table table = TILE_TABLE(
        "messages", {"sent", CODING_64 + CODING_DELTA}, {"flight", CODING_64}, {"size", CODING_64},
        {"wait", CODING_64}, {"from", CODING_32 + CODING_DELTA}, {"to", CODING_32 + CODING_DELTA},
        {"comm", CODING_32}, {"tag", CODING_32 + CODING_DELTA}, END_FUNCTION_FIELDS,
        {"own", CODING_16}, {"sendCalls", CODING_32 + CODING_DELTA},
        {"receiveCalls", CODING_32 + CODING_DELTA});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        const struct rank_communication *own = &lanes->communication[rank];
        struct index_range range = lanes_timed(&own->sent, tile->span);
        for (size_t i = range.first; i < range.end; i++)
            put_message(&own->sent.items[i], true, &table);
        range = lanes_timed(&own->received, tile->span);
        for (size_t i = range.first; i < range.end; i++) {
            struct lane_message message;
            uint32_t end = own->received.items[i].end;
            if (!is_sent_in(lanes, tile, rank, end) &&
                communication_message(lanes, rank, end, &message))
                put_message(&message, false, &table);
        }
    }
    return table_close(&table, TRACE_OK, out);
}
