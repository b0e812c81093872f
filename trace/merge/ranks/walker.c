#include "trace/merge/ranks/walker.h"

#include <string.h>

#include "trace/base/order.h"

#define OUT_OF_LINE __attribute__((noinline))

enum { SKIP = 512, FIRST_CLOSING = JOURNAL_RECV, MOST_NOTED_CHANNELS = 1 << 17 };

/* A rank that has not polled for this long has gone on to something else. */
static const uint64_t POLLING_TIMEOUT_NS = 500000000;

/* Which fields of a record name what. They count from 1; zero is none. */
static const struct record_shape {
    uint8_t definition, handle, peer, request;
    bool known;
} shapes[JOURNAL_FUNCTION] = {
    [JOURNAL_SEND] = {JOURNAL_COMM, 1, 2, 0, true},
    [JOURNAL_ISEND] = {JOURNAL_COMM, 1, 2, 0, true},
    [JOURNAL_IRECV] = {JOURNAL_COMM, 1, 0, 0, true},
    [JOURNAL_EXPECT] = {JOURNAL_COMM, 1, 0, 0, true},
    [JOURNAL_COLLECTIVE] = {.known = true},
    [JOURNAL_ICOLLECTIVE] = {JOURNAL_COMM, 2, 0, 0, true},
    [JOURNAL_RMA_PUT] = {JOURNAL_WINDOW, 1, 2, 0, true},
    [JOURNAL_RMA_GET] = {JOURNAL_WINDOW, 1, 2, 0, true},
    [JOURNAL_RMA_ATOMIC] = {JOURNAL_WINDOW, 1, 2, 0, true},
    [JOURNAL_RMA_LOCK] = {JOURNAL_WINDOW, 1, 0, 0, true},
    [JOURNAL_RMA_COLLECTIVE] = {.known = true},
    [JOURNAL_IO_BEGIN] = {JOURNAL_FILE, 1, 0, 0, true},
    [JOURNAL_RECV] = {JOURNAL_COMM, 1, 2, 0, true},
    [JOURNAL_ISEND_DONE] = {0, 0, 0, 1, true},
    [JOURNAL_IRECV_DONE] = {JOURNAL_COMM, 2, 3, 1, true},
    [JOURNAL_ICOLLECTIVE_DONE] = {JOURNAL_COMM, 3, 0, 1, true},
    [JOURNAL_CANCELLED] = {0, 0, 0, 1, true},
    [JOURNAL_ABANDONED] = {0, 0, 0, 1, true},
    [JOURNAL_COMM_CREATE] = {JOURNAL_COMM, 1, 0, 0, true},
    [JOURNAL_COMM_DESTROY] = {JOURNAL_COMM, 1, 0, 0, true},
    [JOURNAL_RMA_DONE] = {JOURNAL_WINDOW, 2, 0, 1, true},
    [JOURNAL_RMA_COMPLETE] = {JOURNAL_WINDOW, 1, 0, 0, true},
    [JOURNAL_RMA_UNLOCK] = {JOURNAL_WINDOW, 1, 0, 0, true},
    [JOURNAL_RMA_GROUP_SYNC] = {JOURNAL_WINDOW, 1, 0, 0, true},
    [JOURNAL_RMA_SYNC] = {JOURNAL_WINDOW, 1, 0, 0, true},
    [JOURNAL_IO_DONE] = {JOURNAL_FILE, 2, 0, 1, true},
    [JOURNAL_IO_OPEN] = {JOURNAL_FILE, 1, 0, 0, true},
    [JOURNAL_IO_CLOSE] = {JOURNAL_FILE, 1, 0, 0, true},
    [JOURNAL_IO_SEEK] = {JOURNAL_FILE, 1, 0, 0, true},
    [JOURNAL_IO_DELETE] = {JOURNAL_FILE, 1, 0, 0, true},
};

void walker_start(struct walker *walker, struct recorded_rank *rank, uint32_t thread,
                  uint64_t job_end)
{
    *walker = (struct walker){
        .rank = rank, .thread_bits = (uint64_t)thread << JOURNAL_REQUEST_BITS, .job_end = job_end};
    size_t index = rank_find_thread(rank, thread);
    walker->marks.first = index < rank->threads.count ? rank->threads.items[index].first_mark : 0;
    journal_cursor_start(&walker->cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_CALLS, thread));
}

trace_status walker_finish(struct walker *walker)
{
    walker->rank->malformed |= walker->cursor.malformed;
    trace_status reading = journal_cursor_finish(&walker->cursor);
    array_free(&walker->stack);
    array_free(&walker->reading);
    map_free(&walker->failed_requests);
    array_free(&walker->marks.words);
    stretch_free(walker->stretch);
    walker->stretch = NULL;
    return walker->status == TRACE_OK ? reading : walker->status;
}

static unsigned fail(struct walker *walker, trace_status status)
{
    walker->status = status;
    walker->phase = WALKER_CLOSING;
    walker->stack.count = 0;
    return WALKER_END;
}

static void advance_to(struct walker *walker, uint64_t time)
{
    if (time > walker->time)
        walker->time = time;
}

static uint64_t ns_of(const struct walker *walker, uint64_t tick)
{
    return clock_to_ns(&walker->rank->clock, tick);
}

/* The usual case of look_ahead(): only repeats of untimed records lie before the LEAVE. */
static inline bool look_ahead_fast(const struct walker *walker, struct walker_frame *frame)
{
    const struct journal_cursor *cursor = &walker->cursor;
    for (const uint8_t *at = cursor->position.at; at < cursor->end;) {
        uint64_t head = varint_read_padded(&at);
        if (head & 1) {
            frame->ending = ENDING_RETURNED;
            frame->other_comm = JOURNAL_ANY;
            frame->left = ns_of(walker, cursor->position.time + (head >> 1));
            return at <= cursor->end;
        }
        unsigned kind = head / 2 - 1 < cursor->position.literals
                            ? cursor->literals.items[head / 2 - 1].kind
                            : 0;
        if (kind < JOURNAL_FIRST_UNTIMED || kind == JOURNAL_FAILED || kind == JOURNAL_COLLECTIVE_ON)
            break;
    }
    return false;
}

/* Reads on to the end of the innermost call, because its records come before its result and end
 * time. */
static OUT_OF_LINE void look_ahead(struct walker *walker, struct walker_frame *frame)
{
    struct journal_cursor *cursor = &walker->cursor;
    const struct journal_position start = cursor->position;
    size_t literal = walker->record - cursor->literals.items;
    frame->ending = ENDING_RETURNED;
    frame->other_comm = JOURNAL_ANY;
    for (size_t depth = 0;;) {
        struct journal_record *record;
        enum journal_step step = journal_next(cursor, &record);
        if (step == JOURNAL_STEP_RECORD) {
            if (journal_opens_frame(record->kind))
                depth++;
            else if (record->kind == JOURNAL_FAILED && depth == 0)
                frame->ending = ENDING_FAILED;
            else if (record->kind == JOURNAL_COLLECTIVE_ON && depth == 0)
                frame->other_comm = record->fields[0];
        } else if (step != JOURNAL_STEP_LEAVE) {
            /* Closing records without a LEAVE happened at an unknown time. */
            frame->ending = frame->ending == ENDING_FAILED ? ENDING_FAILED : ENDING_CUT;
            frame->left = UINT64_MAX;
            break;
        } else if (depth-- == 0) {
            frame->left = ns_of(walker, cursor->position.time);
            break;
        }
    }
    if (cursor->position.next_block == start.next_block && !cursor->broken)
        cursor->position = start;
    else
        journal_cursor_rewind(cursor, &start);
    walker->record = cursor->status == TRACE_OK ? &cursor->literals.items[literal] : NULL;
}

static bool is_defined(struct walker *walker, uint32_t local)
{
    walker->rank->malformed |= local == LOCAL_UNDEFINED;
    return local < LOCAL_FOREIGN_COMM;
}

/* `fields` are a message's communicator, peer and tag. */
static void note_channel(struct walker *walker, const uint64_t *fields, bool sends)
{
    struct recorded_rank *rank = walker->rank;
    if (rank->threads.count == 1 || rank->needs_matching)
        return;
    uint64_t key = hash_combine(2 * fields[0] + sends, fields[1] << 32 | fields[2]);
    uint64_t user = map_get(&rank->channel_threads, key);
    if (user != MAP_ABSENT)
        rank->needs_matching = user != walker->thread_bits;
    else /* With too many channels to note, only the causality pass can tell. */
        rank->needs_matching =
            rank->channel_threads.count == MOST_NOTED_CHANNELS ||
            map_put(&rank->channel_threads, key, walker->thread_bits) != TRACE_OK;
}

/* Finds out whether the order and the sizes of the rank's messages can be taken as they stand. */
static void check_message(struct walker *walker, const struct journal_record *record)
{
    unsigned kind = record->kind;
    const uint64_t *fields = record->fields + (kind == JOURNAL_IRECV_DONE);
    bool completes = kind == JOURNAL_RECV || kind == JOURNAL_IRECV_DONE;
    if (kind == JOURNAL_ABANDONED || (completes && fields[4]))
        walker->rank->needs_matching = true;
    else if (completes || (kind >= JOURNAL_SEND && kind <= JOURNAL_IRECV))
        note_channel(walker, fields, kind <= JOURNAL_ISEND);
}

/* Returns the local number of what the record names plus one, or zero if it is unusable. */
static OUT_OF_LINE uint32_t check_record(struct walker *walker, const struct journal_record *record)
{
    const struct record_shape *shape = &shapes[record->kind];
    const struct local_defs *defs = &walker->rank->defs;
    check_message(walker, record);
    if (!shape->handle)
        return 1;
    uint32_t local = local_find(defs, shape->definition, record->fields[shape->handle - 1]);
    if (!is_defined(walker, local))
        return 0;
    bool is_valid = true;
    if (shape->peer) {
        uint32_t comm = shape->definition == JOURNAL_COMM ? local : defs->window_comms.items[local];
        const struct unified_def *peers = defs->comms.items[comm].peers;
        is_valid = record->fields[shape->peer - 1] < (peers ? peers->fields[0] : 1);
    } else if (shape->definition == JOURNAL_FILE && record->kind != JOURNAL_IO_DELETE) {
        is_valid = defs->tables[TABLE_FILES].items[local] != UNIFIED_NONE;
    } else if (record->kind == JOURNAL_RMA_GROUP_SYNC) {
        is_valid = map_get(&defs->groups, record->fields[2]) != MAP_ABSENT;
    }
    walker->rank->malformed |= !is_valid;
    return is_valid ? local + 1 : 0;
}

/* A collective that did not return stays in its frame, to say what the call waits in. */
static unsigned open_collective(struct walker *walker, struct walker_frame *frame)
{
    struct journal_record *record = walker->record;
    const struct local_defs *defs = &walker->rank->defs;
    bool returned = frame->ending == ENDING_RETURNED;
    if (frame->collective)
        return SKIP;
    if (record->kind == JOURNAL_RMA_COLLECTIVE) {
        frame->handle = returned ? local_find(defs, JOURNAL_WINDOW, record->fields[1])
                                 : local_find(defs, JOURNAL_COMM, record->fields[3]);
    } else if (returned && frame->other_comm != JOURNAL_ANY) {
        frame->handle = local_find(defs, JOURNAL_COMM, frame->other_comm);
    } else {
        if (!record->memo[0])
            record->memo[0] = local_find(defs, JOURNAL_COMM, record->fields[1]) + 1;
        frame->handle = record->memo[0] - 1;
    }
    if (returned && record->fields[1] != JOURNAL_ANY && !is_defined(walker, frame->handle))
        return SKIP;
    if (returned && frame->handle >= LOCAL_FOREIGN_COMM)
        return SKIP;
    frame->collective = record->kind;
    for (size_t i = 0; i < COUNT_OF(frame->fields); i++)
        frame->fields[i] = record->fields[i];
    walker->handle = frame->handle;
    return returned ? record->kind : SKIP;
}

/* If the record that starts a request is left out, its completion must be too. */
static unsigned skip_record(struct walker *walker)
{
    if (walker->record->posts && map_put(&walker->failed_requests, walker->request, 0) != TRACE_OK)
        return fail(walker, TRACE_NO_MEMORY);
    return SKIP;
}

static inline unsigned take_call_record(struct walker *walker)
{
    struct walker_frame *frame =
        walker->stack.count ? &walker->stack.items[walker->stack.count - 1] : NULL;
    if (!frame || frame->kind != JOURNAL_ENTER) {
        walker->rank->malformed |= !frame || frame->kind;
        return SKIP;
    }
    if (frame->ending == ENDING_UNKNOWN) {
        if (walker->skips_call_records)
            return SKIP;
        if (!look_ahead_fast(walker, frame))
            look_ahead(walker, frame);
    }
    struct journal_record *record = walker->record;
    if (!record)
        return fail(walker, walker->cursor.status);
    unsigned kind = record->kind;
    uint64_t posted = walker->cursor.position.requests;
    walker->frame = frame;
    walker->request = walker->thread_bits | posted;
    if (kind < FIRST_CLOSING && frame->ending == ENDING_FAILED)
        return skip_record(walker);
    if (kind == JOURNAL_COLLECTIVE || kind == JOURNAL_RMA_COLLECTIVE)
        return open_collective(walker, frame);
    if (!record->memo[0] && !(record->memo[0] = check_record(walker, record)))
        return skip_record(walker);
    walker->handle = record->memo[0] - 1;
    if (kind == JOURNAL_EXPECT || (kind == JOURNAL_SEND && !frame->expects)) {
        frame->comm = walker->handle;
        frame->peer = record->fields[1];
        frame->tag = record->fields[2];
        frame->expects = kind == JOURNAL_EXPECT;
    }
    if (kind < FIRST_CLOSING)
        return kind == JOURNAL_EXPECT ? SKIP : kind;
    if (frame->left == UINT64_MAX)
        return SKIP;
    advance_to(walker, frame->left);
    if (shapes[kind].request) {
        uint64_t field = record->fields[0];
        walker->request = record->has_delta
                              ? walker->cursor.position.completed[kind - JOURNAL_ISEND_DONE]
                          : field & 1 ? field >> 1
                                      : walker->thread_bits | (posted - field / 2);
        if (walker->failed_requests.count &&
            map_take(&walker->failed_requests, walker->request) != MAP_ABSENT)
            return SKIP;
    }
    return kind;
}

bool walker_block_has_marks(struct walker *walker)
{
    trace_status status =
        walker->marks.loaded == walker->cursor.position.next_block
            ? TRACE_OK
            : marks_load(&walker->marks, walker->rank->edges.marks, &walker->cursor);
    if (status != TRACE_OK)
        fail(walker, status);
    return walker->marks.words.count || status != TRACE_OK;
}

/* For an item of a call, in a run with stretches. */
static OUT_OF_LINE unsigned check_partner(struct walker *walker, unsigned kind)
{
    struct walker_frame *frame = walker->frame;
    if (kind == SKIP || kind == WALKER_END)
        return kind;
    bool is_left_out =
        walker_block_has_marks(walker) && marks_test(&walker->marks, &walker->cursor);
    if (walker->status != TRACE_OK)
        return WALKER_END;
    is_left_out |= kind == JOURNAL_RMA_GROUP_SYNC && walker->rank->edges.leaves_out_epochs;
    is_left_out |=
        frame->lacks_collective && (kind == JOURNAL_COMM_CREATE || kind == JOURNAL_COMM_DESTROY);
    if (!is_left_out)
        return kind;
    frame->lacks_records = true;
    if (kind == JOURNAL_COLLECTIVE || kind == JOURNAL_RMA_COLLECTIVE) {
        frame->lacks_collective = true;
        frame->collective = 0;
    }
    return WALKER_LEFT_OUT;
}

static unsigned push_frame(struct walker *walker, unsigned kind)
{
    if (walker->stack.count == WALKER_MAX_DEPTH)
        return fail(walker, trace_fail("rank %u nests calls and regions more than %d deep, which "
                                       "is the limit: is a region never ended?",
                                       walker->rank->number, WALKER_MAX_DEPTH));
    if (array_reserve(&walker->stack, walker->stack.count + 1) != TRACE_OK)
        return fail(walker, TRACE_NO_MEMORY);
    struct walker_frame *frame = walker->frame = &walker->stack.items[walker->stack.count++];
    frame->kind = kind;
    frame->ending = ENDING_UNKNOWN;
    frame->collective = 0;
    frame->expects = frame->lacks_records = frame->lacks_collective = false;
    frame->comm = LOCAL_UNDEFINED;
    frame->enter_tick = walker->cursor.position.time;
    frame->polls = 0;
    return kind;
}

static unsigned pop_frame(struct walker *walker, enum call_ending ending)
{
    if (walker->stack.count == 0)
        return SKIP;
    walker->frame = &walker->stack.items[--walker->stack.count];
    walker->frame->ending = ending;
    return walker->frame->kind ? WALKER_LEAVE : SKIP;
}

static void forget_attachments(struct walker *walker)
{
    walker->callers.count = 0;
    walker->has_reading = walker->has_usage = false;
}

static OUT_OF_LINE unsigned take_other_record(struct walker *walker,
                                              const struct journal_record *record)
{
    if (journal_opens_frame(record->kind)) {
        advance_to(walker, ns_of(walker, walker->cursor.position.time));
        unsigned kind = push_frame(walker, record->kind);
        if (kind != WALKER_END)
            memcpy(walker->frame->fields, record->fields, sizeof walker->frame->fields);
        return kind;
    }
    if (record->kind == JOURNAL_FRAME) {
        site_frames_add(&walker->callers, record->fields[0]);
    } else if (record->kind == JOURNAL_READING) {
        walker->reading.count = 0;
        walker->reading_set = record->fields[0];
        walker->has_reading = true;
        if (bytes_append(&walker->reading, record->data.at, record->data.end - record->data.at))
            return fail(walker, TRACE_NO_MEMORY);
    } else if (record->kind == JOURNAL_USAGE) {
        memcpy(walker->usage, record->fields, sizeof walker->usage);
        walker->has_usage = true;
    } else if (record->kind == JOURNAL_POLLS && walker->stack.count) {
        walker->stack.items[walker->stack.count - 1].polls = record->fields[0];
    } else if (record->kind == JOURNAL_PAUSE || record->kind == JOURNAL_RESUME) {
        walker->rank->paused = true;
        walker->is_paused = record->kind == JOURNAL_PAUSE;
        advance_to(walker, ns_of(walker, walker->cursor.position.time));
        return record->kind;
    } else if (record->kind == JOURNAL_LOCK_RELEASE || journal_is_file_io(record->kind) ||
               (record->kind == JOURNAL_TOTALS && sites_can_be_totalled(record->fields[0]))) {
        advance_to(walker, ns_of(walker, walker->cursor.position.time));
        return record->kind;
    } else if (record->kind < JOURNAL_FIRST_UNTIMED) {
        forget_attachments(walker);
    }
    return SKIP;
}

static bool is_region(const struct walker_frame *frame)
{
    return frame->kind == JOURNAL_FUNCTION_ENTER || frame->kind == JOURNAL_REGION_ENTER;
}

/* Regions that were open on both sides of a gap are taken to be the same ones; nothing else is. */
static OUT_OF_LINE unsigned start_gap(struct walker *walker)
{
    uint32_t depth = journal_cursor_block(&walker->cursor)->depth;
    size_t kept = 0;
    while (kept < depth && kept < walker->stack.count && is_region(&walker->stack.items[kept]))
        kept++;
    walker->kept_depth = kept;
    walker->phase = WALKER_AT_GAP;
    forget_attachments(walker);
    return SKIP;
}

static OUT_OF_LINE unsigned cross_gap(struct walker *walker)
{
    if (walker->stack.count > walker->kept_depth)
        return pop_frame(walker, ENDING_CUT);
    uint32_t depth = journal_cursor_block(&walker->cursor)->depth;
    while (walker->stack.count < depth && walker->stack.count < WALKER_MAX_DEPTH / 2)
        if (push_frame(walker, 0), walker->status != TRACE_OK)
            return WALKER_END;
    walker->phase = WALKER_READING;
    advance_to(walker, ns_of(walker, walker->cursor.position.time));
    return WALKER_GAP;
}

static bool is_same_frame(const struct walker_frame *frame, const struct totals_frame *listed)
{
    return frame->kind == listed->kind && frame->kind != JOURNAL_ENTER &&
           (!frame->kind || frame->enter_tick == listed->entered);
}

static OUT_OF_LINE unsigned start_stretch(struct walker *walker)
{
    trace_status status = stretch_read(&walker->cursor, &walker->stretch);
    if (status != TRACE_OK)
        return fail(walker, status);
    const struct totals_state *state = &walker->stretch->state;
    size_t kept = 0;
    walker->deeper = 0;
    while (kept < state->depth && kept < walker->stack.count && !walker->deeper &&
           is_same_frame(&walker->stack.items[kept], &state->frames[kept]))
        walker->deeper = state->frames[kept++].deeper;
    walker->kept_depth = walker->next_frame = kept;
    walker->posted_before = walker->cursor.position.requests;
    walker->cursor.position.requests = state->posted;
    walker->rank->malformed |= walker->stretch->is_malformed;
    walker->rank->paused |= walker->stretch->sums.pauses > 0;
    walker->phase = WALKER_BEFORE_STRETCH;
    forget_attachments(walker);
    /* A thread's first block has no time before it. */
    uint64_t begin = walker->stretch->sums.begin;
    advance_to(walker, ns_of(walker, begin ? begin : walker->rank->measured.first.ticks));
    return SKIP;
}

/* The counters of a region that is entered again go on from the stretch's last reading. */
static trace_status repeat_reading(struct walker *walker, const struct totals_state *state)
{
    walker->has_reading = true;
    walker->reading_set = state->reading.set;
    walker->reading.count = 0;
    for (size_t i = 0; i < state->reading.count; i++)
        TRACE_TRY(varint_append(&walker->reading, state->reading.values[i]));
    return TRACE_OK;
}

static unsigned reenter_frame(struct walker *walker, const struct totals_frame *listed)
{
    /* No stretch ends in a call, unless that was cut by a loss. */
    unsigned kind =
        journal_opens_frame(listed->kind) && listed->kind != JOURNAL_ENTER ? listed->kind : 0;
    walker->deeper = listed->deeper;
    if (push_frame(walker, kind), walker->status != TRACE_OK)
        return WALKER_END;
    walker->entry = (struct journal_record){.kind = kind};
    memcpy(walker->entry.fields, listed->fields, sizeof listed->fields);
    memcpy(walker->frame->fields, listed->fields, sizeof walker->frame->fields);
    walker->record = &walker->entry;
    walker->frame->enter_tick = listed->entered;
    const struct totals_state *state = &walker->stretch->state;
    if (is_region(walker->frame) && state->reading.count && repeat_reading(walker, state))
        return fail(walker, TRACE_NO_MEMORY);
    advance_to(walker, ns_of(walker, earlier(listed->entered, walker->stretch->sums.end)));
    return kind ? kind : SKIP;
}

static unsigned end_stretch(struct walker *walker)
{
    bool is_paused = walker->stretch->state.is_paused;
    if (is_paused != walker->is_paused) {
        walker->is_paused = is_paused;
        return is_paused ? JOURNAL_PAUSE : JOURNAL_RESUME;
    }
    stretch_free(walker->stretch);
    walker->stretch = NULL;
    walker->is_reissued = false;
    walker->phase = WALKER_READING;
    return SKIP;
}

static OUT_OF_LINE unsigned cross_stretch(struct walker *walker)
{
    const struct totals_state *state = &walker->stretch->state;
    if (walker->phase == WALKER_AFTER_STRETCH)
        return end_stretch(walker);
    walker->is_reissued = true;
    if (walker->phase == WALKER_BEFORE_STRETCH) {
        if (walker->stack.count > walker->kept_depth)
            return pop_frame(walker, ENDING_CUT);
        walker->phase = WALKER_IN_STRETCH;
        return WALKER_STRETCH;
    }
    for (; walker->deeper && walker->stack.count < WALKER_MAX_DEPTH / 2; walker->deeper--)
        if (push_frame(walker, 0), walker->status != TRACE_OK)
            return WALKER_END;
    if (walker->next_frame < state->depth)
        return reenter_frame(walker, &state->frames[walker->next_frame++]);
    walker->phase = WALKER_AFTER_STRETCH;
    advance_to(walker, ns_of(walker, walker->stretch->sums.end));
    return WALKER_DETAIL;
}

static const struct journal_slot *own_slot(const struct walker *walker)
{
    return walker->cursor.stream && !walker->cursor.broken ? walker->cursor.stream->slot : NULL;
}

static bool is_cut(const struct walker *walker)
{
    return walker->rank->end == RANK_STOPPED || walker->cursor.broken ||
           rank_lost_tail(walker->rank, walker->cursor.stream);
}

/* Without its slot, the stream of a rank that was killed may have gone on. */
bool walker_lacks_end(const struct walker *walker)
{
    return is_cut(walker) || (walker->rank->end == RANK_KILLED && !own_slot(walker));
}

bool walker_lasts_until_stop(const struct walker *walker)
{
    return !walker->ends_in_call && !walker->cursor.broken &&
           rank_kept_until_stop(walker->rank, walker->cursor.stream);
}

/* Returns whether the innermost call stands for polls that have ended, and then moves to there. */
static bool close_polls(struct walker *walker, struct walker_frame *frame, uint64_t last_seen)
{
    const struct journal_slot *slot = own_slot(walker);
    if (!slot || !slot->polls || frame->polls || slot->polls_end < frame->enter_tick)
        return false;
    bool in_poll = slot->poll_begin > slot->polls_end;
    uint64_t ended = ns_of(walker, slot->polls_end);
    frame->polls = slot->polls + in_poll;
    bool went_on =
        !in_poll && (ended + POLLING_TIMEOUT_NS < last_seen || walker->rank->end < RANK_KILLED);
    advance_to(walker, ended);
    return went_on;
}

static OUT_OF_LINE unsigned close_open_frame(struct walker *walker)
{
    const struct recorded_rank *rank = walker->rank;
    if (walker->stack.count == 0)
        return WALKER_END;
    struct walker_frame *frame = &walker->stack.items[walker->stack.count - 1];
    uint64_t last_seen = ns_of(walker, rank->last_tick);
    bool innermost = walker->stack.count == walker->kept_depth;
    walker->ends_in_call |= frame->kind == JOURNAL_ENTER;
    if (innermost && frame->kind == JOURNAL_ENTER && close_polls(walker, frame, last_seen))
        return pop_frame(walker, ENDING_RETURNED);
    bool cut = is_cut(walker);
    if (!cut)
        advance_to(walker, rank->end == RANK_FINALIZED ? last_seen : walker->job_end);
    bool is_construct = journal_opens_construct(frame->kind);
    /* The threads of a team must end together, so each goes on for as long as it is known to. */
    if (is_construct && walker_lasts_until_stop(walker))
        advance_to(walker, ns_of(walker, rank->stop_tick));
    cut |= is_region(frame) || (is_construct && rank->end == RANK_FINALIZED);
    return pop_frame(walker, cut ? ENDING_CUT : ENDING_UNFINISHED);
}

static inline unsigned step(struct walker *walker)
{
    if (__builtin_expect(walker->phase != WALKER_READING, 0))
        return walker->phase == WALKER_AT_GAP    ? cross_gap(walker)
               : walker->phase == WALKER_CLOSING ? close_open_frame(walker)
                                                 : cross_stretch(walker);
    switch (journal_next(&walker->cursor, &walker->record)) {
    case JOURNAL_STEP_RECORD:
        break;
    case JOURNAL_STEP_LEAVE:
        advance_to(walker, ns_of(walker, walker->cursor.position.time));
        return pop_frame(walker, ENDING_RETURNED);
    case JOURNAL_STEP_GAP:
        return start_gap(walker);
    case JOURNAL_STEP_TOTALLED:
        return start_stretch(walker);
    case JOURNAL_STEP_END:
        walker->phase = WALKER_CLOSING;
        walker->kept_depth = walker->stack.count;
        forget_attachments(walker);
        return SKIP;
    }
    unsigned kind = walker->record->kind;
    if (kind == JOURNAL_ENTER) {
        advance_to(walker, ns_of(walker, walker->cursor.position.time));
        return push_frame(walker, kind);
    }
    if (kind >= COUNT_OF(shapes) || !shapes[kind].known)
        return take_other_record(walker, walker->record);
    kind = take_call_record(walker);
    return __builtin_expect(walker->rank->edges.marks != NULL, 0) ? check_partner(walker, kind)
                                                                  : kind;
}

unsigned walker_next(struct walker *walker)
{
    unsigned kind;
    if (walker->attachments_used)
        forget_attachments(walker);
    while ((kind = step(walker)) == SKIP)
        continue;
    walker->attachments_used = kind < JOURNAL_FIRST_UNTIMED || kind == WALKER_LEAVE;
    walker->ordinal++;
    return kind;
}

uint64_t walker_find_end(struct walker *walker)
{
    if (walker->is_reissued)
        return walker->time;
    look_ahead(walker, walker->frame);
    if (!walker->record)
        fail(walker, walker->cursor.status);
    return walker->frame->left;
}

size_t walker_awaited(const struct walker *walker, const uint64_t **requests)
{
    const struct journal_slot *slot = own_slot(walker);
    if (!slot || walker->frame->kind != JOURNAL_ENTER ||
        slot->awaited_at != walker->frame->enter_tick)
        return 0;
    *requests = slot->awaited;
    return slot->awaited_count < JOURNAL_MAX_AWAITED ? slot->awaited_count : JOURNAL_MAX_AWAITED;
}
