#include "trace/merge/output/location.h"

#include "trace/merge/output/globals.h"

static void add_attribute(struct location_writer *writer, enum attribute attribute, uint64_t value)
{
    event_add_attribute(&writer->file, attribute, value);
}

static void add_comm(struct location_writer *writer, uint32_t comm)
{
    if (comm < LOCAL_FOREIGN_COMM)
        add_attribute(writer, ATTRIBUTE_COMM, comm);
}

static void write_walker_reading(struct location_writer *writer)
{
    const struct walker *walker = &writer->walker;
    if (walker->reading.count)
        location_write_reading(writer, walker->reading_set, span_of(&walker->reading), false);
}

static void add_usage(struct location_writer *writer)
{
    const uint64_t *usage = writer->walker.usage;
    unsigned end = usage[JOURNAL_USAGE_IO_CALLS] ? JOURNAL_USAGE_FIELDS : JOURNAL_USAGE_BYTES_READ;
    for (unsigned field = 0; field < end; field++)
        add_attribute(writer, ATTRIBUTE_OFF_CPU + field,
                      usage[field] - (field == JOURNAL_USAGE_IO_CALLS));
}

static void write_enter(struct location_writer *writer)
{
    struct walker *walker = &writer->walker;
    struct entered_code code;
    location_check(writer, sites_find_code(writer->sites, walker->record, &walker->callers,
                                           &walker->cursor, &code));
    walker->frame->region = code.region;
    walker->frame->mark = walker->has_reading;
    const uint64_t *fields = walker->record->fields;
    walker->frame->site = (struct totals_site){fields[0] + 1, fields[1], fields[2]};
    if (walker->has_reading)
        write_walker_reading(writer);
    bool has_attributes = walker->has_usage || walker->is_reissued;
    if (walker->is_reissued)
        add_attribute(writer, ATTRIBUTE_TOTALLED, 1);
    if (has_attributes && code.site != LOCAL_UNDEFINED)
        add_attribute(writer, ATTRIBUTE_SITE, code.site);
    if (walker->has_usage)
        add_usage(writer);
    uint8_t *at = event_begin(&writer->file, writer->now, 0);
    if (code.site != LOCAL_UNDEFINED && !has_attributes)
        at = event_put_only_attribute(at, ATTRIBUTE_SITE, code.site);
    writer->file.chunks.at = EVENT_PUT(at, Enter, code.region);
}

static void write_awaited_request(struct location_writer *writer,
                                  const struct awaited_request *wait)
{
    add_comm(writer, wait->comm);
    if (wait->kind == JOURNAL_IRECV) {
        add_attribute(writer, ATTRIBUTE_SOURCE, wait->peer);
        add_attribute(writer, ATTRIBUTE_TAG, wait->tag);
    } else if (wait->kind == JOURNAL_ICOLLECTIVE) {
        add_attribute(writer, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)wait->tag);
        add_attribute(writer, ATTRIBUTE_ROOT, wait->peer);
    }
    LOCATION_WRITE(writer, MpiRequestTest, wait->request);
}

static bool find_awaited(struct location_writer *writer, uint64_t request,
                         struct awaited_request *wait)
{
    const struct awaited_request *kept = corrections_find_request(&writer->corrections, request);
    if (kept)
        *wait = *kept;
    return kept || location_find_awaited(writer, request, wait);
}

static bool are_from_one_peer(struct location_writer *writer, const uint64_t *requests,
                              size_t count)
{
    struct awaited_request first, wait;
    if (!count || count == JOURNAL_MAX_AWAITED || !find_awaited(writer, requests[0], &first))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!find_awaited(writer, requests[i], &wait) || wait.kind != JOURNAL_IRECV ||
            wait.comm != first.comm || wait.peer != first.peer)
            return false;
    return true;
}

/* A receive that may have its message names no source, or a reader would blame that rank. */
static void write_awaited_requests(struct location_writer *writer)
{
    const uint64_t *requests;
    size_t count = walker_awaited(&writer->walker, &requests);
    bool is_sole = are_from_one_peer(writer, requests, count);
    location_write_open_ends(writer);
    for (size_t i = 0; i < count; i++) {
        struct awaited_request wait;
        if (!find_awaited(writer, requests[i], &wait))
            continue;
        if (wait.kind == JOURNAL_IRECV &&
            location_may_have_message(writer, wait.comm, wait.peer, is_sole))
            wait = (struct awaited_request){requests[i], .comm = LOCAL_UNDEFINED};
        write_awaited_request(writer, &wait);
    }
}

static void describe_unfinished(struct location_writer *writer, const struct walker_frame *frame)
{
    add_attribute(writer, ATTRIBUTE_UNFINISHED, 1);
    if (frame->expects && location_may_have_message(writer, frame->comm, frame->peer, true))
        return;
    add_comm(writer, frame->collective ? frame->handle : frame->comm);
    if (frame->collective) {
        add_attribute(writer, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)frame->fields[0]);
        add_attribute(writer, ATTRIBUTE_ROOT,
                      frame->collective == JOURNAL_COLLECTIVE ? frame->fields[2]
                                                              : OTF2_COLLECTIVE_ROOT_NONE);
    } else if (frame->expects) {
        add_attribute(writer, ATTRIBUTE_SOURCE, frame->peer);
        add_attribute(writer, ATTRIBUTE_TAG, frame->tag);
    }
}

static void add_sources(struct location_writer *writer, uint32_t comm)
{
    uint32_t sources = writer->rank->defs.comms.items[comm].sources;
    if (sources != LOCAL_UNDEFINED)
        add_attribute(writer, ATTRIBUTE_SOURCES, sources);
}

static void end_collective(struct location_writer *writer, const struct walker_frame *frame)
{
    const uint64_t *fields = frame->fields;
    if (frame->collective == JOURNAL_RMA_COLLECTIVE) {
        location_end_rma_collective(writer, frame);
        return;
    }
    if (fields[0] & JOURNAL_NEIGHBOURHOOD)
        add_sources(writer, frame->handle);
    LOCATION_WRITE(writer, MpiCollectiveEnd, fields[0], frame->handle, fields[2], fields[3],
                   fields[4]);
}

static void write_leave(struct location_writer *writer)
{
    const struct walker *walker = &writer->walker;
    const struct walker_frame *frame = walker->frame;
    if (frame->collective && frame->ending == ENDING_RETURNED)
        end_collective(writer, frame);
    if (frame->ending == ENDING_UNFINISHED)
        write_awaited_requests(writer);
    /* A Leave that was not recorded repeats the last reading. */
    if (walker->has_reading || frame->mark)
        write_walker_reading(writer);
    if (frame->ending == ENDING_UNFINISHED)
        describe_unfinished(writer, frame);
    if (frame->lacks_records || walker->is_reissued)
        add_attribute(writer, ATTRIBUTE_TOTALLED, 1);
    if (frame->polls > 1)
        add_attribute(writer, ATTRIBUTE_CALLS, frame->polls);
    if (walker->has_usage)
        add_usage(writer);
    LOCATION_WRITE(writer, Leave, frame->region);
}

/* A send whose receive was lost gets a tag that no receive has, so that no reader matches it. */
static void write_unmatched_send(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    const uint64_t *fields = walker->record->fields;
    add_attribute(writer, ATTRIBUTE_TAG, fields[2]);
    if (kind == JOURNAL_SEND)
        LOCATION_WRITE(writer, MpiSend, fields[1], walker->handle, JOURNAL_ANY, fields[3]);
    else
        LOCATION_WRITE(writer, MpiIsend, fields[1], walker->handle, JOURNAL_ANY, fields[3],
                       walker->request);
}

static void write_unmatched(struct location_writer *writer, unsigned kind)
{
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND)
        write_unmatched_send(writer, kind);
    else if (kind == JOURNAL_COLLECTIVE)
        writer->walker.frame->collective = 0;
    else if (kind == WALKER_LEAVE)
        write_leave(writer);
    corrections_pass_unmatched(&writer->corrections);
}

static void write_message(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    writer->file.chunks.at =
        location_put_message(event_begin(&writer->file, writer->now, 0), kind,
                             walker->record->fields, walker->handle, walker->request);
}

static void write_record(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    const uint64_t *fields = walker->record->fields;
    uint32_t comm = walker->handle;
    switch (kind) {
    case JOURNAL_COLLECTIVE:
        LOCATION_WRITE(writer, MpiCollectiveBegin);
        break;
    case JOURNAL_ICOLLECTIVE:
        LOCATION_WRITE(writer, NonBlockingCollectiveRequest, walker->request);
        break;
    case JOURNAL_ICOLLECTIVE_DONE:
        if (fields[1] & JOURNAL_NEIGHBOURHOOD)
            add_sources(writer, comm);
        LOCATION_WRITE(writer, NonBlockingCollectiveComplete, fields[1], comm, fields[3], fields[4],
                       fields[5], walker->request);
        break;
    case JOURNAL_CANCELLED:
        if (!location_cancel_rma_or_io(writer))
            LOCATION_WRITE(writer, MpiRequestCancelled, walker->request);
        break;
    case JOURNAL_ABANDONED:
        if (fields[1] == JOURNAL_ABANDONED_DOUBTFUL)
            LOCATION_WRITE(writer, MpiRequestCancelled, walker->request);
        break;
    case JOURNAL_COMM_CREATE:
        LOCATION_WRITE(writer, CommCreate, comm);
        break;
    case JOURNAL_COMM_DESTROY:
        LOCATION_WRITE(writer, CommDestroy, comm);
        break;
    case JOURNAL_PAUSE:
    case JOURNAL_RESUME:
        LOCATION_WRITE(writer, MeasurementOnOff,
                       kind == JOURNAL_PAUSE ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON);
        break;
    default:
        location_write_rma_or_io(writer, kind);
    }
}

/* A loss before the thread's first record has no start. */
static void write_loss(struct location_writer *writer, OTF2_MeasurementMode mode)
{
    if (mode == OTF2_MEASUREMENT_OFF && writer->now == 0)
        return;
    add_attribute(writer, ATTRIBUTE_LOST, 1);
    LOCATION_WRITE(writer, MeasurementOnOff, mode);
}

/* A thread that had nothing more to record lost nothing until its rank stopped recording. */
static void write_lost_end(struct location_writer *writer)
{
    const struct recorded_rank *rank = writer->rank;
    if (writer->now == 0 && writer->samples.time != UINT64_MAX)
        location_reach(writer, writer->samples.time); /* samples alone would pass for computation */
    else if (writer->now && walker_lasts_until_stop(&writer->walker))
        location_reach(writer,
                       later(writer->walker.time, clock_to_ns(&rank->clock, rank->stop_tick)));
    write_loss(writer, OTF2_MEASUREMENT_OFF);
}

/* For a blocking receive that is written as a request. No thread posts that many. */
static uint64_t spare_request(const struct walker *walker)
{
    return walker->thread_bits | ((UINT64_C(1) << JOURNAL_REQUEST_BITS) - 1);
}

/* Moves to the item's time, past a post that is due before it. */
static void reach_amended(struct location_writer *writer, unsigned kind)
{
    struct corrections *corrections = &writer->corrections;
    struct walker *walker = &writer->walker;
    if (corrections->post == POST_DUE &&
        (corrections->post_time <= walker->time || kind == JOURNAL_RECV)) {
        location_reach(writer, corrections->post_time);
        LOCATION_WRITE(writer, MpiIrecvRequest, spare_request(walker));
        corrections->post = POST_WRITTEN;
        walker->time = later(walker->time, corrections->post_time);
    }
    location_reach(writer, walker->time);
}

static void write_amended_receive(struct location_writer *writer, unsigned kind, uint64_t bytes)
{
    struct corrections *corrections = &writer->corrections;
    const struct walker *walker = &writer->walker;
    const uint64_t *fields = walker->record->fields + (kind == JOURNAL_IRECV_DONE);
    bool is_posted = kind == JOURNAL_RECV && corrections->post == POST_WRITTEN;
    bytes = bytes == UINT64_MAX ? fields[3] : bytes;
    if (walker->ordinal == corrections->next_unmatched) {
        if (is_posted)
            LOCATION_WRITE(writer, MpiRequestCancelled, spare_request(walker));
        corrections_pass_unmatched(corrections);
    } else if (is_posted || kind == JOURNAL_IRECV_DONE) {
        LOCATION_WRITE(writer, MpiIrecv, fields[1], walker->handle, fields[2], bytes,
                       is_posted ? spare_request(walker) : walker->request);
    } else {
        LOCATION_WRITE(writer, MpiRecv, fields[1], walker->handle, fields[2], bytes);
    }
    if (is_posted)
        corrections->post = POST_NONE;
}

/* Applies the item's amendments. Returns whether that has dealt with the item. */
static __attribute__((noinline)) bool write_amended(struct location_writer *writer, unsigned kind)
{
    struct corrections *corrections = &writer->corrections;
    struct walker *walker = &writer->walker;
    uint64_t bytes = UINT64_MAX;
    bool is_completed = false;
    for (const struct amendment *change;
         (change = corrections_take_amendment(corrections, walker->ordinal));) {
        if (change->kind == AMEND_DELAY) {
            walker->time = later(walker->time, change->time);
        } else if (change->kind == AMEND_POST) {
            corrections->post = POST_DUE;
            corrections->post_time = later(walker->time, change->time);
            return false; /* the call is entered first */
        } else if (change->kind == AMEND_SIZE) {
            bytes = change->bytes;
        } else {
            location_reach(writer, walker->time);
            if (change->is_freed)
                add_attribute(writer, ATTRIBUTE_FREED, 1);
            LOCATION_WRITE(writer, MpiIrecv, change->peer, change->comm, change->tag, change->bytes,
                           change->request);
            is_completed = true;
        }
    }
    reach_amended(writer, kind);
    if (kind != JOURNAL_RECV && kind != JOURNAL_IRECV_DONE)
        return is_completed && kind == JOURNAL_ABANDONED;
    write_amended_receive(writer, kind, bytes);
    return true;
}

static void write_events(struct location_writer *writer)
{
    struct walker *walker = &writer->walker;
    for (unsigned kind; !writer->file.chunks.error && (kind = walker_next(walker));) {
        if (__builtin_expect(writer->file_call.is_open, 0) && !journal_is_file_io(kind))
            location_end_file_call(writer);
        if (__builtin_expect(writer->openmp.is_started || journal_is_openmp(kind), 0) &&
            location_write_openmp(writer, kind))
            continue;
        if (__builtin_expect(journal_is_file_io(kind), 0)) {
            location_write_file_io(writer, kind);
            continue;
        }
        if (__builtin_expect(kind >= WALKER_STRETCH, 0)) {
            location_write_edge(writer, kind);
            continue;
        }
        if (__builtin_expect(kind == WALKER_GAP, 0))
            write_loss(writer, OTF2_MEASUREMENT_OFF);
        if (__builtin_expect(walker->ordinal >= writer->corrections.next_amended ||
                                 writer->corrections.post != POST_NONE,
                             0) &&
            write_amended(writer, kind))
            continue;
        location_reach(writer, walker->time);
        if (__builtin_expect(walker->ordinal == writer->corrections.next_unmatched, 0))
            write_unmatched(writer, kind);
        else if (kind == WALKER_LEAVE)
            write_leave(writer);
        else if (journal_opens_frame(kind))
            write_enter(writer);
        else if (location_is_message(kind))
            write_message(writer, kind);
        else if (kind == WALKER_GAP)
            write_loss(writer, OTF2_MEASUREMENT_ON);
        else
            write_record(writer, kind);
        if (kind == WALKER_LEAVE)
            location_write_repeated_calls(writer);
    }
    location_end_file_call(writer);
    location_finish_openmp(writer);
    location_write_open_ends(writer);
    if (walker_lacks_end(walker))
        write_lost_end(writer);
}

static trace_status write_file(struct location_writer *writer, const struct merge_output *output,
                               size_t thread_index)
{
    struct recorded_rank *rank = writer->rank;
    const struct recorded_thread *thread = &rank->threads.items[thread_index];
    TRACE_TRY(event_file_open(&writer->file, output->archive.folder, thread->location));
    writer->file.chunks.will_be_synced = output->survey->will_sync;
    walker_start(&writer->walker, rank, thread->number, output->survey->last_time);
    location_check(writer,
                   corrections_start(&writer->corrections, output->causality,
                                     survey_index_of(output->survey, rank->number), thread_index));
    location_start_streams(writer, thread->number);
    write_events(writer);
    location_finish_streams(writer);
    location_check(writer, corrections_finish(&writer->corrections));
    location_check(writer, walker_finish(&writer->walker));
    TRACE_TRY(chunk_file_close(&writer->file.chunks));
    return writer->status;
}

trace_status location_write(const struct merge_output *output, struct rank_teams *teams,
                            size_t thread_index, struct event_totals *totals)
{
    struct recorded_rank *rank = teams->rank;
    struct location_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return trace_no_memory();
    writer->rank = rank;
    writer->sites = teams->sites;
    writer->openmp =
        (struct location_openmp){.until = UINT64_MAX,
                                 .teams = teams,
                                 .thread_index = thread_index,
                                 .totalled_parameter = globals_totalled_parameter(output->survey)};
    trace_status status = write_file(writer, output, thread_index);
    if (thread_index + 1 == rank->threads.count)
        map_free(&rank->channel_threads);
    rank->threads.items[thread_index].events = writer->file.chunks.events;
    *totals = writer->totals;
    array_free(&writer->encoded);
    array_free(&writer->rma_open);
    map_free(&writer->rma_indexes);
    map_free(&writer->other_requests);
    array_free(&writer->edges.requests);
    map_free(&writer->edges.indexes);
    free(writer);
    return status;
}
