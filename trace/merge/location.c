#include "trace/merge/location.h"

#include <string.h>

static void add_uint32(struct location *location, enum archive_attribute attribute, uint32_t value)
{
    ARCHIVE_WRITE(location->code,
                  OTF2_AttributeList_AddUint32(location->attributes, attribute, value));
}

static void add_comm(struct location *location, uint32_t comm)
{
    if (comm < RANK_FOREIGN_COMM)
        ARCHIVE_WRITE(location->code,
                      OTF2_AttributeList_AddCommRef(location->attributes, ATTRIBUTE_COMM, comm));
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
    if (site == RANK_UNDEFINED) {
        LOCATION_WRITE(location, Enter, region);
        return;
    }
    ARCHIVE_WRITE(location->code,
                  OTF2_AttributeList_AddAttribute(
                      location->attributes, ATTRIBUTE_SITE, OTF2_TYPE_CALLING_CONTEXT,
                      (OTF2_AttributeValue){.callingContextRef = site}));
    LOCATION_WRITE_WITH(location, Enter, region);
}

static void write_awaited_request(struct location *location, const struct rank_wait *wait)
{
    add_comm(location, wait->comm);
    if (wait->kind == JOURNAL_IRECV) {
        add_uint32(location, ATTRIBUTE_SOURCE, wait->peer);
        add_uint32(location, ATTRIBUTE_TAG, wait->tag);
    } else if (wait->kind == JOURNAL_ICOLLECTIVE) {
        add_uint32(location, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)wait->tag);
        add_uint32(location, ATTRIBUTE_ROOT, wait->peer);
    }
    LOCATION_WRITE_WITH(location, MpiRequestTest, wait->request);
}

/* Writes the requests that a call waits for, and adds the attributes of its Leave. */
static void describe_unfinished(struct location *location, const struct walker_frame *frame)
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
    ARCHIVE_WRITE(location->code,
                  OTF2_AttributeList_AddUint8(location->attributes, ATTRIBUTE_UNFINISHED, 1));
    add_comm(location, frame->collective ? frame->handle : frame->comm);
    if (frame->collective) {
        add_uint32(location, ATTRIBUTE_OPERATION, (OTF2_CollectiveOp)frame->fields[0]);
        add_uint32(location, ATTRIBUTE_ROOT,
                   frame->collective == JOURNAL_COLLECTIVE ? frame->fields[2]
                                                           : OTF2_COLLECTIVE_ROOT_NONE);
    } else if (frame->expects) {
        add_uint32(location, ATTRIBUTE_SOURCE, frame->peer);
        add_uint32(location, ATTRIBUTE_TAG, frame->tag);
    }
}

static void add_sources(struct location *location, uint32_t comm)
{
    uint32_t sources = location->rank->comms.items[comm].sources;
    if (sources != RANK_UNDEFINED)
        ARCHIVE_WRITE(location->code, OTF2_AttributeList_AddGroupRef(location->attributes,
                                                                     ATTRIBUTE_SOURCES, sources));
}

static void end_collective(struct location *location, const struct walker_frame *frame)
{
    const uint64_t *fields = frame->fields;
    if (frame->collective == JOURNAL_RMA_COLLECTIVE) {
        location_end_rma_collective(location, frame);
    } else if (fields[0] & JOURNAL_NEIGHBOURHOOD) {
        add_sources(location, frame->handle);
        LOCATION_WRITE_WITH(location, MpiCollectiveEnd, fields[0], frame->handle, fields[2],
                            fields[3], fields[4]);
    } else {
        LOCATION_WRITE(location, MpiCollectiveEnd, fields[0], frame->handle, fields[2], fields[3],
                       fields[4]);
    }
}

static void write_leave(struct location *location)
{
    const struct walker *walker = &location->walker;
    const struct walker_frame *frame = walker->frame;
    if (frame->collective && frame->outcome == CALL_RETURNED)
        end_collective(location, frame);
    if (frame->outcome == CALL_UNFINISHED)
        describe_unfinished(location, frame);
    /* A Leave that the merger makes up repeats the last reading. */
    if (walker->has_reading || frame->mark)
        write_walker_reading(location);
    if (frame->polls > 1)
        ARCHIVE_WRITE(location->code, OTF2_AttributeList_AddUint64(location->attributes,
                                                                   ATTRIBUTE_CALLS, frame->polls));
    if (frame->polls > 1 || frame->outcome == CALL_UNFINISHED)
        LOCATION_WRITE_WITH(location, Leave, frame->region);
    else
        LOCATION_WRITE(location, Leave, frame->region);
}

/* Under a tag that no receive has, a send whose receive was lost cannot be mistaken for a later. */
static void write_unmatched_send(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    const uint64_t *fields = walker->record->fields;
    add_uint32(location, ATTRIBUTE_TAG, fields[2]);
    if (kind == JOURNAL_SEND)
        LOCATION_WRITE_WITH(location, MpiSend, fields[1], walker->handle, JOURNAL_ANY, fields[3]);
    else
        LOCATION_WRITE_WITH(location, MpiIsend, fields[1], walker->handle, JOURNAL_ANY, fields[3],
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

static void write_record(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    const uint64_t *fields = walker->record->fields;
    uint32_t comm = walker->handle;
    switch (kind) {
    case JOURNAL_SEND:
        LOCATION_WRITE(location, MpiSend, fields[1], comm, fields[2], fields[3]);
        break;
    case JOURNAL_ISEND:
        LOCATION_WRITE(location, MpiIsend, fields[1], comm, fields[2], fields[3], walker->request);
        break;
    case JOURNAL_IRECV:
        LOCATION_WRITE(location, MpiIrecvRequest, walker->request);
        break;
    case JOURNAL_COLLECTIVE:
        LOCATION_WRITE(location, MpiCollectiveBegin);
        break;
    case JOURNAL_ICOLLECTIVE:
        LOCATION_WRITE(location, NonBlockingCollectiveRequest, walker->request);
        break;
    case JOURNAL_RECV:
        LOCATION_WRITE(location, MpiRecv, fields[1], comm, fields[2], fields[3]);
        break;
    case JOURNAL_ISEND_DONE:
        LOCATION_WRITE(location, MpiIsendComplete, walker->request);
        break;
    case JOURNAL_IRECV_DONE:
        LOCATION_WRITE(location, MpiIrecv, fields[2], comm, fields[3], fields[4], walker->request);
        break;
    case JOURNAL_ICOLLECTIVE_DONE:
        if (fields[1] & JOURNAL_NEIGHBOURHOOD)
            add_sources(location, comm);
        LOCATION_WRITE_WITH(location, NonBlockingCollectiveComplete, fields[1], comm, fields[3],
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
    for (unsigned kind; location->code == OTF2_SUCCESS && (kind = walker_next(walker));) {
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
        else if (kind != WALKER_GAP)
            write_record(location, kind);
    }
}

void location_totals_add(struct location_totals *totals, const struct location_totals *more)
{
    totals->shifted += more->shifted;
    for (size_t i = 0; i < COUNT_OF(totals->maxima); i++)
        if (more->maxima[i] > totals->maxima[i])
            totals->maxima[i] = more->maxima[i];
}

trace_status location_write(struct run *run, struct rank *rank, size_t thread_index,
                            const struct archive *archive, struct location_totals *totals)
{
    struct location *location = calloc(1, sizeof *location);
    if (!location)
        return trace_no_memory();
    location->run = run;
    location->rank = rank;
    location->thread_index = thread_index;
    OTF2_Archive *part = archive_begin_part(archive, &location->code);
    ARCHIVE_WRITE(location->code, OTF2_Archive_OpenEvtFiles(part));
    if (location->code == OTF2_SUCCESS)
        location->writer = OTF2_Archive_GetEvtWriter(part, rank_location(rank, thread_index));
    location->attributes = OTF2_AttributeList_New();
    if (!location->writer || !location->attributes)
        location->code = OTF2_ERROR_MEM_ALLOC_FAILED;
    walker_start(&location->walker, rank, rank->threads.items[thread_index], run->last_moment);
    location_start_sides(location);
    write_events(location);
    location_finish_sides(location);
    location_note(location, walker_finish(&location->walker));
    ARCHIVE_WRITE(location->code, OTF2_EvtWriter_GetNumberOfEvents(
                                      location->writer, &rank->event_counts.items[thread_index]));
    ARCHIVE_WRITE(location->code, OTF2_Archive_CloseEvtWriter(part, location->writer));
    ARCHIVE_WRITE(location->code, OTF2_Archive_CloseEvtFiles(part));
    trace_status status = archive_end(part, location->code);
    status = status == TRACE_OK ? location->status : status;
    location_totals_add(totals, &location->totals);
    if (location->attributes)
        OTF2_AttributeList_Delete(location->attributes);
    array_free(&location->rma_open);
    map_free(&location->rma_places);
    map_free(&location->other_requests);
    free(location);
    return status;
}
