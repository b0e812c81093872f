#include "trace/merge/location.h"

#include <string.h>

static void add_attribute(struct location *location, enum attribute attribute, uint64_t value)
{
    event_add_attribute(&location->file, attribute, value);
}

static void add_comm(struct location *location, uint32_t comm)
{
    if (comm < RANK_FOREIGN_COMM)
        add_attribute(location, ATTRIBUTE_COMM, comm);
}

static void write_walker_reading(struct location *location)
{
    const struct walker *walker = &location->walker;
    if (walker->reading.count)
        location_write_reading(
            location, walker->reading_set,
            (struct span){walker->reading.items, walker->reading.items + walker->reading.count},
            false);
}

/* Stands in for a function or region whose definition was lost. */
static trace_status define_unknown(struct rank *rank, enum journal_kind kind, uint64_t number,
                                   uint32_t *region)
{
    bool is_call = kind == JOURNAL_FUNCTION;
    const char *name = is_call ? "MPI_(unknown)" : "(unknown)";
    struct catalog_entry head = {
        CATALOG_REGION,
        strlen(name),
        {is_call ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_USER, OTF2_REGION_ROLE_FUNCTION}};
    struct catalog_reference added;
    rank->malformed = true;
    TRACE_TRY(rank_define(rank, &head, name, &added));
    TRACE_TRY(rank_list(rank, TABLE_REGIONS, added.index, region));
    return map_put(&rank->locals, (uint64_t)kind << 32 | (uint32_t)number, *region);
}

static trace_status look_up_region(struct rank *rank, const struct journal_record *record,
                                   uint64_t tick, uint32_t *region)
{
    if (record->kind == JOURNAL_FUNCTION_ENTER)
        return sites_find_function(rank, record->fields[0], tick, region);
    enum journal_kind kind = record->kind == JOURNAL_ENTER ? JOURNAL_FUNCTION : JOURNAL_REGION;
    *region = rank_local(rank, kind, (uint32_t)record->fields[0]);
    return *region == RANK_UNDEFINED ? define_unknown(rank, kind, record->fields[0], region)
                                     : TRACE_OK;
}

/* A record remembers its region, and its site if no FRAME or reused address can change that. */
static void write_enter(struct location *location)
{
    struct walker *walker = &location->walker;
    struct journal_record *record = walker->record;
    struct rank *rank = location->rank;
    uint32_t region = record->memo[0] - 1, site = record->memo[1];
    if (!record->memo[0] || walker->callers.count) {
        uint64_t tick = walker->frame->enter_tick;
        site = RANK_UNDEFINED;
        location_note(location, look_up_region(rank, record, tick, &region));
        if (record->kind == JOURNAL_ENTER)
            location_note(location, sites_find(rank, record, &walker->callers, tick, &site));
        if (!walker->callers.count && !rank->modules_overlap) {
            record->memo[0] = region + 1;
            record->memo[1] = site;
        }
    }
    walker->frame->region = region;
    walker->frame->mark = walker->has_reading;
    if (walker->has_reading)
        write_walker_reading(location);
    uint8_t *at = event_begin(&location->file, location->now, 0);
    if (site != RANK_UNDEFINED)
        at = event_put_only_attribute(at, ATTRIBUTE_SITE, site);
    location->file.chunks.at = EVENT_PUT(at, Enter, region);
}

static void write_awaited_request(struct location *location, const struct rank_wait *wait)
{
    add_comm(location, wait->comm);
    if (wait->kind == JOURNAL_IRECV) {
        add_attribute(location, ATTRIBUTE_SOURCE, wait->peer);
        add_attribute(location, ATTRIBUTE_TAG, wait->tag);
    } else if (wait->kind == JOURNAL_ICOLLECTIVE) {
        add_attribute(location, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)wait->tag);
        add_attribute(location, ATTRIBUTE_ROOT, wait->peer);
    }
    LOCATION_WRITE(location, MpiRequestTest, wait->request);
}

static void write_awaited_requests(struct location *location)
{
    const struct rank *rank = location->rank;
    const uint64_t *requests;
    size_t count = walker_awaited(&location->walker, &requests);
    for (size_t i = 0; i < count; i++)
        for (size_t known = 0; known < rank->waits.count; known++)
            if (rank->waits.items[known].request == requests[i]) {
                write_awaited_request(location, &rank->waits.items[known]);
                break;
            }
}

static void describe_unfinished(struct location *location, const struct walker_frame *frame)
{
    add_attribute(location, ATTRIBUTE_UNFINISHED, 1);
    add_comm(location, frame->collective ? frame->handle : frame->comm);
    if (frame->collective) {
        add_attribute(location, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)frame->fields[0]);
        add_attribute(location, ATTRIBUTE_ROOT,
                      frame->collective == JOURNAL_COLLECTIVE ? frame->fields[2]
                                                              : OTF2_COLLECTIVE_ROOT_NONE);
    } else if (frame->expects) {
        add_attribute(location, ATTRIBUTE_SOURCE, frame->peer);
        add_attribute(location, ATTRIBUTE_TAG, frame->tag);
    }
}

static void add_sources(struct location *location, uint32_t comm)
{
    uint32_t sources = location->rank->comms.items[comm].sources;
    if (sources != RANK_UNDEFINED)
        add_attribute(location, ATTRIBUTE_SOURCES, sources);
}

static void end_collective(struct location *location, const struct walker_frame *frame)
{
    const uint64_t *fields = frame->fields;
    if (frame->collective == JOURNAL_RMA_COLLECTIVE) {
        location_end_rma_collective(location, frame);
        return;
    }
    if (fields[0] & JOURNAL_NEIGHBOURHOOD)
        add_sources(location, frame->handle);
    LOCATION_WRITE(location, MpiCollectiveEnd, fields[0], frame->handle, fields[2], fields[3],
                   fields[4]);
}

static void write_leave(struct location *location)
{
    const struct walker *walker = &location->walker;
    const struct walker_frame *frame = walker->frame;
    if (frame->collective && frame->outcome == CALL_RETURNED)
        end_collective(location, frame);
    if (frame->outcome == CALL_UNFINISHED)
        write_awaited_requests(location);
    /* A Leave that the merger makes up repeats the last reading. */
    if (walker->has_reading || frame->mark)
        write_walker_reading(location);
    if (frame->outcome == CALL_UNFINISHED)
        describe_unfinished(location, frame);
    if (frame->polls > 1)
        add_attribute(location, ATTRIBUTE_CALLS, frame->polls);
    LOCATION_WRITE(location, Leave, frame->region);
}

/* Under a tag that no receive has, a send whose receive was lost cannot be mistaken for a later. */
static void write_unmatched_send(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    const uint64_t *fields = walker->record->fields;
    add_attribute(location, ATTRIBUTE_TAG, fields[2]);
    if (kind == JOURNAL_SEND)
        LOCATION_WRITE(location, MpiSend, fields[1], walker->handle, JOURNAL_ANY, fields[3]);
    else
        LOCATION_WRITE(location, MpiIsend, fields[1], walker->handle, JOURNAL_ANY, fields[3],
                       walker->request);
}

static void write_unmatched(struct location *location, unsigned kind)
{
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND)
        write_unmatched_send(location, kind);
    else if (kind == JOURNAL_COLLECTIVE)
        location->walker.frame->collective = 0;
    else if (kind == WALKER_LEAVE)
        write_leave(location);
    location_find_verdict(location);
}

static void write_message(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    location->file.chunks.at =
        location_put_message(event_begin(&location->file, location->now, 0), kind,
                             walker->record->fields, walker->handle, walker->request);
}

static void write_record(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    const uint64_t *fields = walker->record->fields;
    uint32_t comm = walker->handle;
    switch (kind) {
    case JOURNAL_COLLECTIVE:
        LOCATION_WRITE(location, MpiCollectiveBegin);
        break;
    case JOURNAL_ICOLLECTIVE:
        LOCATION_WRITE(location, NonBlockingCollectiveRequest, walker->request);
        break;
    case JOURNAL_ICOLLECTIVE_DONE:
        if (fields[1] & JOURNAL_NEIGHBOURHOOD)
            add_sources(location, comm);
        LOCATION_WRITE(location, NonBlockingCollectiveComplete, fields[1], comm, fields[3],
                       fields[4], fields[5], walker->request);
        break;
    case JOURNAL_CANCELLED:
        if (!location_cancel_rma_or_io(location))
            LOCATION_WRITE(location, MpiRequestCancelled, walker->request);
        break;
    case JOURNAL_COMM_CREATE:
        LOCATION_WRITE(location, CommCreate, comm);
        break;
    case JOURNAL_COMM_DESTROY:
        LOCATION_WRITE(location, CommDestroy, comm);
        break;
    case JOURNAL_PAUSE:
    case JOURNAL_RESUME:
        LOCATION_WRITE(location, MeasurementOnOff,
                       kind == JOURNAL_PAUSE ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON);
        break;
    default:
        location_write_rma_or_io(location, kind);
    }
}

static void write_events(struct location *location)
{
    struct walker *walker = &location->walker;
    for (unsigned kind; !location->file.chunks.error && (kind = walker_next(walker));) {
        if (__builtin_expect(walker->time >= location->next_duty, 0))
            location_catch_up(location, walker->time);
        else
            location->now = walker->time;
        if (__builtin_expect(walker->ordinal == location->next_verdict, 0))
            write_unmatched(location, kind);
        else if (kind <= JOURNAL_FUNCTION_ENTER)
            write_enter(location);
        else if (kind == WALKER_LEAVE)
            write_leave(location);
        else if (location_is_message(kind))
            write_message(location, kind);
        else if (kind != WALKER_GAP)
            write_record(location, kind);
        if (kind == WALKER_LEAVE)
            location_write_plain_calls(location);
    }
}

void location_totals_add(struct location_totals *totals, const struct location_totals *more)
{
    totals->shifted += more->shifted;
    for (size_t i = 0; i < COUNT_OF(totals->maxima); i++)
        if (more->maxima[i] > totals->maxima[i])
            totals->maxima[i] = more->maxima[i];
}

static trace_status write_file(struct location *location, const char *folder)
{
    struct rank *rank = location->rank;
    size_t index = location->thread_index;
    TRACE_TRY(event_file_open(&location->file, folder, rank_location(rank, index)));
    walker_start(&location->walker, rank, rank->threads.items[index], location->run->last_moment);
    location_start_sides(location);
    write_events(location);
    location_finish_sides(location);
    location_note(location, walker_finish(&location->walker));
    rank->event_counts.items[index] = location->file.chunks.events;
    TRACE_TRY(chunk_file_close(&location->file.chunks));
    return location->status;
}

trace_status location_write(struct run *run, struct rank *rank, size_t thread_index,
                            const char *folder, struct location_totals *totals)
{
    struct location *location = calloc(1, sizeof *location);
    if (!location)
        return trace_no_memory();
    location->run = run;
    location->rank = rank;
    location->thread_index = thread_index;
    trace_status status = write_file(location, folder);
    location_totals_add(totals, &location->totals);
    array_free(&location->rma_open);
    map_free(&location->rma_places);
    map_free(&location->other_requests);
    free(location);
    return status;
}
