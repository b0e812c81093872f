/*
 * Writes what happens at the edges of totalled stretches. The records that are left out go into the
 * totals. Requests that have no records and never ended, and the rank's findings, come at the end,
 * where they explain a hang or a leak.
 */
#include <string.h>

#include "trace/merge/definitions/totalled_code.h"
#include "trace/merge/output/location.h"

static void add_attribute(struct location_writer *writer, enum attribute attribute, uint64_t value)
{
    event_add_attribute(&writer->file, attribute, value);
}

static struct totals_request *find_request(const struct location_writer *writer, uint64_t request)
{
    uint64_t index = map_get(&writer->edges.indexes, request);
    return index == MAP_ABSENT ? NULL : &writer->edges.requests.items[index];
}

static void add_request(struct location_writer *writer, const struct totals_request *request)
{
    struct location_edges *edges = &writer->edges;
    trace_status status = array_push(&edges->requests, *request);
    if (status == TRACE_OK)
        status = map_put(&edges->indexes, writer->walker.thread_bits | request->number,
                         edges->requests.count - 1);
    location_check(writer, status);
}

static void remove_request(struct location_writer *writer, struct totals_request *request)
{
    struct location_edges *edges = &writer->edges;
    uint64_t thread = writer->walker.thread_bits;
    map_take(&edges->indexes, thread | request->number);
    *request = edges->requests.items[--edges->requests.count];
    size_t index = request - edges->requests.items;
    if (index < edges->requests.count)
        location_check(writer, map_put(&edges->indexes, thread | request->number, index));
}

static void take_state(struct location_writer *writer)
{
    const struct walker *walker = &writer->walker;
    const struct totals_state *state = &walker->stretch->state;
    writer->edges.has_forgotten |= state->forgotten_requests > 0;
    for (size_t i = writer->edges.requests.count; i-- > 0;)
        if (!totals_state_find(state, writer->edges.requests.items[i].number))
            remove_request(writer, &writer->edges.requests.items[i]);
    for (size_t i = 0; i < state->request_count; i++)
        if (state->requests[i].number > walker->posted_before &&
            map_get(&writer->edges.indexes, walker->thread_bits | state->requests[i].number) ==
                MAP_ABSENT)
            add_request(writer, &state->requests[i]);
}

static void leave_out_record(struct location_writer *writer)
{
    const struct walker *walker = &writer->walker;
    const struct journal_record *record = walker->record;
    if (walker_ends_request(record->kind)) {
        struct totals_request *posted = find_request(writer, walker->request);
        location_total_record(writer, record->kind, &walker->frame->site, posted);
        if (posted)
            remove_request(writer, posted);
        return;
    }
    location_total_record(writer, record->kind, &walker->frame->site, NULL);
    if (record->kind == JOURNAL_RMA_COLLECTIVE)
        location_complete_window(writer, walker->handle);
    if (!record->posts)
        return;
    struct totals_request request = {walker->request ^ walker->thread_bits,
                                     walker->frame->enter_tick, walker->frame->site,
                                     .kind = record->kind};
    memcpy(request.fields, record->fields, sizeof request.fields);
    add_request(writer, &request);
}

void location_write_edge(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    /* A thread that starts with a stretch and has not called MPI is taken for OpenMP's worker. */
    if (kind == WALKER_STRETCH && !writer->run.is_open && walker->thread_bits)
        writer->run.is_left_out |= !walker->stretch->state.last_call.function;
    location_reach(writer, walker->time);
    if (kind == WALKER_STRETCH) {
        location_begin_stretch(writer);
        take_state(writer);
    } else if (kind == WALKER_DETAIL) {
        location_end_stretch(writer, &walker->stretch->sums, &walker->stretch->state);
    } else {
        leave_out_record(writer);
    }
}

bool location_find_awaited(const struct location_writer *writer, uint64_t id,
                           struct awaited_request *awaited)
{
    const struct totals_request *request = find_request(writer, id);
    *awaited = (struct awaited_request){id, .comm = LOCAL_UNDEFINED};
    /* Another thread's writer has the details of that thread's. */
    if (!request)
        return writer->edges.has_forgotten ||
               map_get(&writer->rank->edges.open_requests, id) != MAP_ABSENT;
    if (request->kind > JOURNAL_ICOLLECTIVE)
        return false;
    const uint64_t *fields = request->fields;
    bool is_collective = request->kind == JOURNAL_ICOLLECTIVE;
    *awaited = (struct awaited_request){
        id, request->kind, local_find(&writer->rank->defs, JOURNAL_COMM, fields[is_collective]),
        fields[1 + is_collective], fields[is_collective ? 0 : 2]};
    return true;
}

bool location_may_have_message(const struct location_writer *writer, uint32_t comm, uint32_t peer,
                               bool is_sole)
{
    enum { LONGEST_TRANSFER_NS = 1000000000 };
    const struct recorded_rank *rank = writer->rank;
    const struct map *senders = &rank->edges.unknown_senders;
    if (!senders->count || comm >= LOCAL_FOREIGN_COMM)
        return false;
    uint64_t entered = clock_to_ns(&rank->clock, writer->walker.frame->enter_tick);
    if (is_sole && clock_to_ns(&rank->clock, rank->last_tick) > entered + LONGEST_TRANSFER_NS)
        return false;
    const struct unified_def *peers = rank->defs.comms.items[comm].peers;
    return peer >= (peers ? peers->fields[0] : 1) ||
           map_get(senders, peers ? group_rank_at(peers, peer) : rank->number) != MAP_ABSENT;
}

/* Returns false if its communicator or its peer is not defined. */
static bool describe_send(struct location_writer *writer, const uint64_t *fields)
{
    const struct local_defs *defs = &writer->rank->defs;
    uint32_t comm = local_find(defs, JOURNAL_COMM, fields[0]);
    const struct unified_def *peers =
        comm < LOCAL_FOREIGN_COMM ? defs->comms.items[comm].peers : NULL;
    if (comm >= LOCAL_FOREIGN_COMM || fields[1] >= (peers ? peers->fields[0] : 1))
        return false;
    add_attribute(writer, ATTRIBUTE_COMM, comm);
    add_attribute(writer, ATTRIBUTE_PEER, peers ? group_rank_at(peers, fields[1]) : defs->rank);
    add_attribute(writer, ATTRIBUTE_TAG, fields[2]);
    add_attribute(writer, ATTRIBUTE_BYTES, fields[3]);
    return true;
}

static void write_open_request(struct location_writer *writer, const struct totals_request *request)
{
    struct entered_code code;
    location_check(writer,
                   totalled_find_call(writer->sites, &request->site, request->posted, &code));
    if (writer->status != TRACE_OK ||
        (request->kind == JOURNAL_ISEND && !describe_send(writer, request->fields)))
        return;
    location_add_local(writer, ATTRIBUTE_REGION, code.region);
    location_add_local(writer, ATTRIBUTE_SITE, code.site);
    location_add_time(writer, ATTRIBUTE_FIRST, request->posted);
    add_attribute(writer, ATTRIBUTE_OPERATION,
                  request->kind == JOURNAL_ISEND         ? TOTALS_OPEN_SEND
                  : request->kind == JOURNAL_IRECV       ? TOTALS_OPEN_RECEIVE
                  : request->kind == JOURNAL_ICOLLECTIVE ? TOTALS_OPEN_COLLECTIVE
                                                         : TOTALS_OPEN_IO);
    location_write_parameter(writer, PARAMETER_OPEN_REQUEST,
                             writer->walker.thread_bits | request->number);
}

static void write_finding(struct location_writer *writer, const struct edge_finding *finding)
{
    uint32_t comm = local_find(&writer->rank->defs, JOURNAL_COMM, finding->comm);
    if (comm >= LOCAL_FOREIGN_COMM)
        return;
    add_attribute(writer, ATTRIBUTE_COMM, comm);
    if (finding->kind == FINDING_UNRECEIVED) {
        add_attribute(writer, ATTRIBUTE_PEER, finding->receiver);
        add_attribute(writer, ATTRIBUTE_TAG, finding->tag);
    }
    location_write_parameter(
        writer, finding->kind == FINDING_UNRECEIVED ? PARAMETER_UNRECEIVED : PARAMETER_AHEAD,
        finding->count);
}

void location_write_open_ends(struct location_writer *writer)
{
    const struct rank_edges *found = &writer->rank->edges;
    if (!found->marks || writer->edges.has_ended || !writer->now)
        return;
    writer->edges.has_ended = true;
    for (size_t i = 0; i < writer->edges.requests.count; i++) {
        const struct totals_request *request = &writer->edges.requests.items[i];
        bool is_one_sided = request->kind >= JOURNAL_RMA_PUT && request->kind <= JOURNAL_RMA_ATOMIC;
        if (!is_one_sided && map_get(&found->open_requests,
                                     writer->walker.thread_bits | request->number) != MAP_ABSENT)
            write_open_request(writer, request);
    }
    for (size_t i = 0; i < found->findings.count && !writer->walker.thread_bits; i++)
        write_finding(writer, &found->findings.items[i]);
}
