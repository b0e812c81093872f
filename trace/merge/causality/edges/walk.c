/*
 * Lists a rank's operations in the order in which they were posted. A stretch's counts stand at its
 * begin, followed by the requests that it left open. A request with one end in a stretch has its
 * other end left out here.
 *
 * A stretch counts sends and collectives where they are posted, and receives where they complete.
 */
#include <otf2/OTF2_Events.h>

#include "trace/merge/causality/edges/pairing.h"
#include "trace/merge/causality/open_endpoints.h"
#include "trace/rules/functions.h"

enum { SENDS, RECEIVES };

/* Requests of one thread that ended in a stretch whose state did not have them. */
struct stray_range {
    uint64_t first, last, until;
    bool has_receives, is_foreign;
};

struct operation_lister {
    struct edge_pairing *pairing;
    struct recorded_rank *rank;
    struct rank_operations *listed;
    struct rank_walker walk;
    struct open_endpoints open;
    struct object_keys keys;
    struct edge_counts *edge; /* of the present stretch */
    struct map requests;      /* those that are open, to their number in `open` */
    ARRAY(struct stray_range) strays;
    ARRAY(uint64_t) ended;
    uint64_t created; /* the mark of the last COMM_CREATE */
    uint32_t pauses;
    bool has_loss, lacks[2];
    struct {
        uint64_t first, end;
    } unknown_on[EDGE_ON_FILE + 1]; /* the numbers of objects whose counts may be too low */
};

static uint64_t mark_of_record(const struct operation_lister *lister)
{
    struct walker *walker = lister->walk.walker;
    return marks_bit(&walker->marks, &walker->cursor);
}

static struct endpoint start_operation(const struct operation_lister *lister, uint32_t flags,
                                       bool is_in_doubt)
{
    is_in_doubt |= lister->has_loss || rank_is_malformed(lister->rank);
    return (struct endpoint){.begin = lister->walk.walker->time,
                             .count = 1,
                             .rank = lister->rank->number,
                             .pauses = lister->pauses,
                             .flags = flags | (is_in_doubt ? OPERATION_UNCOUNTED_BEFORE : 0)};
}

static const struct local_comm *find_comm(const struct operation_lister *lister, uint64_t number)
{
    const struct local_defs *defs = &lister->rank->defs;
    uint32_t local = local_find(defs, JOURNAL_COMM, number);
    return local < LOCAL_FOREIGN_COMM ? &defs->comms.items[local] : NULL;
}

/* `fields` are a communicator, a peer, a tag and a size. Without a definition it has no partner. */
static void set_channel(struct operation_lister *lister, struct endpoint *message,
                        const uint64_t *fields)
{
    const struct local_comm *comm = find_comm(lister, fields[0]);
    uint64_t key = object_keys_find(&lister->keys, EDGE_ON_COMM, fields[0]).key;
    uint64_t size = comm && comm->peers ? comm->peers->fields[0] : 1;
    message->comm = edge_comm_key(fields[0], key);
    message->tag = fields[2];
    message->bytes = fields[3];
    if (!comm || !key || (fields[1] >= size && fields[1] != JOURNAL_ANY))
        message->flags |= OPERATION_ALONE | OPERATION_COUNTED;
    else
        message->peer = fields[1] == JOURNAL_ANY ? JOURNAL_ANY
                        : comm->peers            ? group_rank_at(comm->peers, fields[1])
                                                 : lister->rank->number;
}

static struct endpoint start_message(struct operation_lister *lister, unsigned side,
                                     const uint64_t *fields)
{
    /* Threads that share a channel may have taken their turns in any order. */
    uint32_t flags = (side == SENDS ? OPERATION_SEND : 0) |
                     (lister->rank->threads.count > 1 ? ENDPOINT_UNSIZED : 0);
    struct endpoint message = start_operation(lister, flags, lister->lacks[side]);
    set_channel(lister, &message, fields);
    return message;
}

static struct endpoint start_part(struct operation_lister *lister, enum edge_kind kind,
                                  uint64_t number)
{
    struct object_key object = object_keys_find(&lister->keys, kind, number);
    const struct local_comm *comm = object.key ? find_comm(lister, object.comm) : NULL;
    struct endpoint part = start_operation(
        lister, ENDPOINT_COLLECTIVE | (kind == EDGE_ON_COMM ? OPERATION_OF_COMM : 0),
        number >= lister->unknown_on[kind].first && number < lister->unknown_on[kind].end);
    part.comm = object.key;
    part.local_comm = number;
    if (!comm)
        part.flags |= OPERATION_ALONE | OPERATION_COUNTED;
    else if (!comm->group)
        part.flags |= OPERATION_ALONE;
    else
        part.peer =
            comm->group->fields[0] + (comm->peers == comm->group ? 0 : comm->peers->fields[0]);
    return part;
}

/* For a record that posts a request. */
static struct endpoint start_request(struct operation_lister *lister, unsigned kind,
                                     const uint64_t *fields)
{
    if (kind == JOURNAL_ISEND || kind == JOURNAL_IRECV)
        return start_message(lister, kind == JOURNAL_ISEND ? SENDS : RECEIVES, fields);
    if (kind == JOURNAL_ICOLLECTIVE)
        return start_part(lister, EDGE_ON_COMM, fields[1]);
    return edge_is_file_collective(kind, fields) ? start_part(lister, EDGE_ON_FILE, fields[0])
                                                 : start_operation(lister, OPERATION_ALONE, false);
}

static bool is_receive(const struct endpoint *operation)
{
    return !(operation->flags & (OPERATION_SEND | OPERATION_ALONE | ENDPOINT_COLLECTIVE));
}

static trace_status add_whole(struct operation_lister *lister, struct endpoint operation)
{
    uint64_t number;
    operation.flags |= ENDPOINT_COMPLETE;
    return open_endpoints_add(&lister->open, &operation, &number);
}

static trace_status add_request(struct operation_lister *lister, uint64_t request,
                                struct endpoint operation)
{
    uint64_t number;
    TRACE_TRY(open_endpoints_add(&lister->open, &operation, &number));
    return map_put(&lister->requests, request, number);
}

/* Returns NULL if it is not open. */
static struct endpoint *close_request(struct operation_lister *lister, uint64_t request)
{
    uint64_t number = map_take(&lister->requests, request);
    struct endpoint *operation =
        number == MAP_ABSENT ? NULL : open_endpoints_close(&lister->open, number);
    if (operation)
        operation->flags |= ENDPOINT_COMPLETE;
    return operation;
}

/* For the walker's record, which opens its call. */
static struct endpoint with_record(const struct operation_lister *lister, struct endpoint operation)
{
    operation.begin_item = mark_of_record(lister);
    if (lister->walk.walker->frame->left == UINT64_MAX)
        operation.flags |= OPERATION_AWAITED;
    return operation;
}

/* Receives that were posted later may have been given the number of one that no state lists. */
static void note_stray_receive(struct operation_lister *lister, uint64_t request, uint64_t until)
{
    for (size_t i = 0; i < lister->listed->stretches.count; i++) {
        struct listed_stretch *stretch = &lister->listed->stretches.items[i];
        if (stretch->posted >= request && !((stretch->posted ^ request) >> JOURNAL_REQUEST_BITS)) {
            stretch->blind_until = later(stretch->blind_until, until);
            return;
        }
    }
}

/* For a receive whose message is not known. Only one without wildcards has a sure channel. */
static void take_unseen_message(struct endpoint *receive)
{
    receive->flags |= ENDPOINT_UNSIZED;
    receive->count = receive->peer != JOURNAL_ANY && receive->tag != JOURNAL_ANY;
    if (receive->count)
        return;
    receive->flags |= OPERATION_MISPLACED;
    receive->end = UINT64_MAX;
}

/* `fields` are a JOURNAL_RECV's. */
static void complete_receive(struct operation_lister *lister, struct endpoint *receive,
                             const uint64_t *fields)
{
    set_channel(lister, receive, fields);
    receive->count = 1;
    receive->flags |= fields[4] ? ENDPOINT_UNSIZED : 0;
}

static trace_status add_stray(struct operation_lister *lister, unsigned kind)
{
    const struct walker *walker = lister->walk.walker;
    const uint64_t *fields = walker->record->fields;
    marks_set(lister->pairing->marks, mark_of_record(lister));
    if (kind == JOURNAL_ICOLLECTIVE_DONE && fields[1] == OTF2_COLLECTIVE_OP_CREATE_HANDLE)
        marks_set(lister->pairing->marks, lister->created);
    lister->lacks[RECEIVES] |= kind == JOURNAL_ABANDONED && fields[1] != JOURNAL_ABANDONED_DOUBTFUL;
    if (kind != JOURNAL_IRECV_DONE)
        return TRACE_OK;
    note_stray_receive(lister, walker->request, walker->time + 1);
    struct endpoint receive = start_message(lister, RECEIVES, fields + 1);
    receive.flags |= OPERATION_COUNTED;
    return add_whole(lister, receive);
}

/* Only the sums of a peer can be taken from, if its stretch has counted the send. */
static void cancel(struct endpoint *operation)
{
    if (operation->flags & OPERATION_SEND && !operation->count) {
        operation->flags |= OPERATION_COARSE;
        operation->count = UINT64_MAX;
        operation->sum = -edge_hash(operation->comm, operation->tag);
    } else if (!(operation->flags & ENDPOINT_COLLECTIVE)) {
        operation->flags |= OPERATION_ALONE;
    }
}

static trace_status end_request(struct operation_lister *lister, unsigned kind)
{
    const uint64_t *fields = lister->walk.walker->record->fields;
    struct endpoint *operation = close_request(lister, lister->walk.walker->request);
    if (!operation)
        return add_stray(lister, kind);
    operation->end_item = mark_of_record(lister);
    operation->flags &= ~(uint32_t)OPERATION_AWAITED;
    if (kind == JOURNAL_CANCELLED ||
        (kind == JOURNAL_ABANDONED && fields[1] == JOURNAL_ABANDONED_DOUBTFUL))
        cancel(operation);
    else if (kind == JOURNAL_ABANDONED && is_receive(operation))
        take_unseen_message(operation);
    else if (kind == JOURNAL_IRECV_DONE && is_receive(operation))
        complete_receive(lister, operation, fields + 1);
    else if (kind == JOURNAL_ICOLLECTIVE_DONE && fields[1] == OTF2_COLLECTIVE_OP_CREATE_HANDLE)
        operation->created_item = lister->created;
    return TRACE_OK;
}

/* For a request that ended in a stretch, by `until`. */
static void end_in_stretch(struct operation_lister *lister, uint64_t request, uint64_t until,
                           bool may_be_cancelled)
{
    struct endpoint *operation = close_request(lister, request);
    operation->flags |= OPERATION_COUNTED;
    if (is_receive(operation))
        operation->count = 0;
    if (is_receive(operation) || (operation->flags & OPERATION_SEND && may_be_cancelled)) {
        operation->flags |= OPERATION_MISPLACED;
        operation->end = until;
    }
}

static trace_status end_absent_requests(struct operation_lister *lister, uint64_t until)
{
    const struct walker *walker = lister->walk.walker;
    lister->ended.count = 0;
    for (size_t i = 0; i < lister->requests.capacity; i++) {
        struct map_cell cell = lister->requests.cells[i];
        uint64_t number = cell.key ^ walker->thread_bits;
        if (cell.value != MAP_ABSENT && !(number >> JOURNAL_REQUEST_BITS) &&
            !totals_state_find(&walker->stretch->state, number))
            TRACE_TRY(array_push(&lister->ended, cell.key));
    }
    for (size_t i = 0; i < lister->ended.count; i++)
        end_in_stretch(lister, lister->ended.items[i], until,
                       lister->edge->flags & EDGE_CANCELS_SENDS);
    return TRACE_OK;
}

/* Takes what holds for all that follows, the stretch's own counts included. */
static trace_status take_doubts(struct operation_lister *lister, uint64_t until)
{
    const struct walker *walker = lister->walk.walker;
    const struct edge_counts *edge = lister->edge;
    lister->pauses += walker->stretch->sums.pauses;
    lister->has_loss |= walker->stretch->sums.losses > 0;
    lister->lacks[SENDS] |= (edge->flags & EDGE_LACKS_SENDS) != 0;
    lister->lacks[RECEIVES] |= (edge->flags & EDGE_LACKS_RECEIVES) != 0;
    lister->rank->edges.has_forgotten |= walker->stretch->state.forgotten_requests > 0;
    lister->pairing->has_epochs |= (edge->flags & EDGE_HAS_EPOCHS) != 0;
    for (const struct edge_row *row = edge->rows; row < edge->rows + edge->count; row++) {
        uint64_t thread = (uint64_t)row->peer << JOURNAL_REQUEST_BITS;
        if (row->kind == EDGE_STRAYS)
            TRACE_TRY(array_push(&lister->strays,
                                 (struct stray_range){thread | row->count, thread | row->sum, until,
                                                      row->tag, thread != walker->thread_bits}));
        if (row->kind != EDGE_UNKNOWN_ON || row->tag >= COUNT_OF(lister->unknown_on))
            continue;
        __auto_type unknown = &lister->unknown_on[row->tag];
        unknown->first = unknown->end ? earlier(unknown->first, row->count) : row->count;
        unknown->end = later(unknown->end, row->sum + 1);
    }
    return TRACE_OK;
}

static trace_status add_counts(struct operation_lister *lister, const struct edge_row *row,
                               uint64_t until)
{
    struct endpoint counts;
    if (row->kind <= EDGE_RECEIVED_FROM) {
        bool sends = row->kind == EDGE_SENT || row->kind == EDGE_SENT_TO;
        counts = start_operation(lister,
                                 (sends ? OPERATION_SEND : 0) |
                                     (row->kind >= EDGE_SENT_TO ? OPERATION_COARSE : 0),
                                 lister->lacks[sends ? SENDS : RECEIVES]);
        counts.comm = local_correct_key(&lister->rank->defs, row->key);
        counts.peer = row->peer == JOURNAL_ANY ? lister->rank->number : row->peer;
        counts.tag = row->tag;
        counts.sum = row->sum;
        if (counts.peer >= lister->pairing->survey->ranks)
            return TRACE_OK;
    } else if (row->kind <= EDGE_ON_FILE) {
        counts = start_part(lister, row->kind, row->peer);
    } else {
        return TRACE_OK;
    }
    counts.flags |= OPERATION_COUNTED;
    counts.count = row->count;
    counts.end = until;
    return add_whole(lister, counts);
}

/* An open collective is listed by itself, since a hang may lie in it. Returns whether it can be. */
static bool take_from_counts(struct edge_counts *edge, const struct totals_request *request)
{
    for (struct edge_row *row = edge->rows; row < edge->rows + edge->count; row++)
        if (row->kind == EDGE_ON_COMM && row->peer == request->fields[1] && row->count)
            return row->count--;
    return false;
}

static trace_status take_stretch(struct operation_lister *lister)
{
    const struct walker *walker = lister->walk.walker;
    const struct passed_stretch *stretch = walker->stretch;
    const struct totals_request *requests = stretch->state.requests;
    uint64_t until = later(walker->time, clock_to_ns(&lister->rank->clock, stretch->sums.end));
    if (!lister->edge && !(lister->edge = malloc(sizeof *lister->edge)))
        return trace_no_memory();
    edge_start(lister->edge, NULL);
    lister->has_loss |= !edge_decode(lister->edge, span_of(&stretch->bytes));
    TRACE_TRY(array_push(
        &lister->listed->stretches,
        (struct listed_stretch){walker->time, walker->thread_bits | stretch->state.posted, 0}));
    TRACE_TRY(take_doubts(lister, until));
    TRACE_TRY(end_absent_requests(lister, until));
    size_t first = 0;
    while (first < stretch->state.request_count && requests[first].number <= walker->posted_before)
        first++;
    lister->ended.count = 0; /* now the count of each request that is new */
    for (size_t i = first; i < stretch->state.request_count; i++)
        TRACE_TRY(array_push(&lister->ended, requests[i].kind == JOURNAL_ICOLLECTIVE &&
                                                 take_from_counts(lister->edge, &requests[i])));
    for (size_t i = 0; i < lister->edge->count; i++)
        TRACE_TRY(add_counts(lister, &lister->edge->rows[i], until));
    for (size_t i = first; i < stretch->state.request_count; i++) {
        struct endpoint operation = start_request(lister, requests[i].kind, requests[i].fields);
        operation.flags |= OPERATION_COUNTED;
        operation.count = lister->ended.items[i - first];
        TRACE_TRY(add_request(lister, walker->thread_bits | requests[i].number, operation));
    }
    return TRACE_OK;
}

static trace_status take_unfinished_call(struct operation_lister *lister)
{
    const struct walker_frame *frame = lister->walk.walker->frame;
    const uint64_t *requests;
    size_t count = walker_awaited(lister->walk.walker, &requests);
    for (size_t i = 0; i < count; i++) {
        uint64_t number = map_get(&lister->requests, requests[i]);
        if (number != MAP_ABSENT)
            open_endpoints_at(&lister->open, number)->flags |=
                OPERATION_AWAITED | (count == 1 ? OPERATION_SOLE : 0);
    }
    if (frame->kind != JOURNAL_ENTER || !frame->collective)
        return TRACE_OK;
    struct endpoint part =
        start_part(lister, frame->collective == JOURNAL_COLLECTIVE ? EDGE_ON_COMM : EDGE_ON_WINDOW,
                   frame->fields[1]);
    part.flags |= OPERATION_AWAITED;
    return add_whole(lister, part);
}

/* No stretch can tell MPI_File_seek_shared from another seek, so it has no number. */
static trace_status take_seek(struct operation_lister *lister)
{
    struct local_defs *defs = &lister->rank->defs;
    uint32_t region;
    TRACE_TRY(local_find_region(defs, JOURNAL_FUNCTION, lister->walk.walker->frame->mark, &region));
    const char *name = unified_at(defs->unified, defs->tables[TABLE_REGIONS].items[region])->data;
    if (function_traits(name).traits & TRAIT_FILE_COLLECTIVE)
        marks_set(lister->pairing->marks, mark_of_record(lister));
    return TRACE_OK;
}

static trace_status take_record(struct operation_lister *lister, unsigned kind)
{
    const struct walker *walker = lister->walk.walker;
    const uint64_t *fields = walker->record->fields;
    struct endpoint operation;
    if (walker->record->posts)
        return add_request(lister, walker->request,
                           with_record(lister, start_request(lister, kind, fields)));
    if (kind == JOURNAL_SEND) {
        operation = start_message(lister, SENDS, fields);
        operation.flags |= ENDPOINT_BLOCKING;
    } else if (kind == JOURNAL_RECV) {
        operation = start_message(lister, RECEIVES, fields);
        operation.begin = clock_to_ns(&lister->rank->clock, walker->frame->enter_tick);
        operation.flags |= fields[4] ? ENDPOINT_UNSIZED : 0;
    } else if (kind == JOURNAL_COLLECTIVE) {
        uint32_t other = walker->frame->other_comm;
        operation = start_part(lister, EDGE_ON_COMM, other == JOURNAL_ANY ? fields[1] : other);
    } else if (kind == JOURNAL_RMA_COLLECTIVE) {
        operation = start_part(lister, EDGE_ON_WINDOW, fields[1]);
    } else if (edge_is_file_collective(kind, fields)) {
        operation = start_part(lister, EDGE_ON_FILE, fields[0]);
    } else {
        lister->created = kind == JOURNAL_COMM_CREATE ? mark_of_record(lister) : lister->created;
        return kind == JOURNAL_IO_SEEK ? take_seek(lister) : TRACE_OK;
    }
    return add_whole(lister, with_record(lister, operation));
}

static trace_status take_item(struct operation_lister *lister, unsigned kind)
{
    struct walker *walker = lister->walk.walker;
    switch (kind) {
    case JOURNAL_ENTER:
        walker->frame->mark = walker->record->fields[0];
        return TRACE_OK;
    case WALKER_LEAVE:
        return walker->frame->ending == ENDING_UNFINISHED ? take_unfinished_call(lister) : TRACE_OK;
    case WALKER_STRETCH:
        return take_stretch(lister);
    case WALKER_GAP:
        lister->has_loss = true;
        return TRACE_OK;
    case JOURNAL_PAUSE:
    case JOURNAL_RESUME:
        lister->pauses += !walker->is_reissued;
        return TRACE_OK;
    default:
        return walker_ends_request(kind)                         ? end_request(lister, kind)
               : kind >= JOURNAL_SEND && kind < JOURNAL_FUNCTION ? take_record(lister, kind)
                                                                 : TRACE_OK;
    }
}

/* A thread's state keeps the requests that other threads have ended. */
static const struct stray_range *find_foreign_end(const struct operation_lister *lister,
                                                  uint64_t request)
{
    for (size_t i = 0; i < lister->strays.count; i++) {
        const struct stray_range *range = &lister->strays.items[i];
        if (range->is_foreign && request >= range->first && request <= range->last)
            return range;
    }
    return NULL;
}

static trace_status settle_open_request(struct operation_lister *lister, struct map_cell request)
{
    bool is_awaited = open_endpoints_at(&lister->open, request.value)->flags & OPERATION_AWAITED;
    const struct stray_range *range = is_awaited ? NULL : find_foreign_end(lister, request.key);
    if (range) {
        end_in_stretch(lister, request.key, range->until, false);
        return TRACE_OK;
    }
    struct endpoint *operation = close_request(lister, request.key);
    operation->flags |= OPERATION_OPEN;
    if (is_receive(operation))
        take_unseen_message(operation);
    else if (operation->flags & ENDPOINT_COLLECTIVE && !is_awaited)
        operation->flags |= OPERATION_COUNTED; /* no record would name its communicator */
    return map_put(&lister->rank->edges.open_requests, request.key, 0);
}

static trace_status settle_open_requests(struct operation_lister *lister)
{
    for (size_t i = 0; i < lister->strays.count; i++)
        if (lister->strays.items[i].has_receives)
            note_stray_receive(lister, lister->strays.items[i].first,
                               lister->strays.items[i].until);
    lister->ended.count = 0;
    for (size_t i = 0; i < lister->requests.capacity; i++)
        if (lister->requests.cells[i].value != MAP_ABSENT)
            TRACE_TRY(array_push(&lister->ended, lister->requests.cells[i].key));
    for (size_t i = 0; i < lister->ended.count; i++) {
        uint64_t request = lister->ended.items[i];
        TRACE_TRY(settle_open_request(
            lister, (struct map_cell){request, map_get(&lister->requests, request)}));
    }
    return TRACE_OK;
}

static trace_status take_items(struct operation_lister *lister)
{
    struct edge_pairing *pairing = lister->pairing;
    struct recorded_rank *rank = lister->rank;
    TRACE_TRY(object_keys_read(&lister->keys, rank, pairing->folder));
    TRACE_TRY(rank_walker_start(&lister->walk, rank, pairing->survey->last_time));
    for (unsigned kind; (kind = rank_walker_next(&lister->walk));)
        TRACE_TRY(take_item(lister, kind));
    pairing->lacks_receives[survey_index_of(pairing->survey, rank->number)] =
        lister->lacks[RECEIVES] || lister->has_loss;
    TRACE_TRY(settle_open_requests(lister));
    return lister->keys.objects.status;
}

trace_status operations_list(struct edge_pairing *pairing, struct recorded_rank *rank,
                             struct rank_operations *operations)
{
    struct operation_lister lister = {
        .pairing = pairing, .rank = rank, .listed = operations, .open.pass = &operations->queued};
    trace_status status = take_items(&lister);
    trace_status walking = rank_walker_finish(&lister.walk);
    trace_status storing = open_endpoints_finish(&lister.open);
    object_keys_free(&lister.keys);
    map_free(&rank->channel_threads);
    map_free(&lister.requests);
    array_free(&lister.strays);
    array_free(&lister.ended);
    free(lister.edge);
    TRACE_TRY(status);
    TRACE_TRY(walking);
    TRACE_TRY(storing);
    return store_flush(&operations->queued.store);
}
