/*
 * Chrome's trace JSON, as Perfetto reads it: a process for each rank, a slice for each call and
 * region, and a flow for each message. OpenMP's threads also have a slice for what they do at any
 * other time. It is written as it is made, an event a line.
 *
 * Perfetto binds each end of a flow to the slice that began last on that thread, even if that is a
 * sample, and draws the arrow from the end of the first slice to the start of the second. So a flow
 * ends on a marker, a slice of 1 ns at the end of the receiving call. It also starts on one if the
 * sending call outlasts that. Events of equal time keep the file's order, so instants come last.
 */
#include <jansson.h>
#include <math.h>

#include "trace/diagnosis/place.h"
#include "viewer/cli/cli.h"
#include "viewer/cli/escape.h"
#include "viewer/cli/text.h"
#include "viewer/export/pieces.h"

/* One marker serves all the messages of a call: equal slices would nest. */
struct markers {
    bool at_start, at_end;
};

struct json_writer {
    const struct exported_trace *trace;
    const struct definitions *defs;
    FILE *stream;
    struct map quoted; /* texts of the definitions in JSON, by their address */
    operation_array operations;
    size_t next_operation;
    struct markers *markers; /* by call of the current rank */
    uint64_t flows;
    trace_status status;
};

static char *quote(const char *text)
{
    json_t *string = escape_json(text, ESCAPE_INVALID);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
    return quoted;
}

/* Writes the inside of a JSON string. The text must last as long as the writer. */
static void put_text(struct json_writer *writer, const char *text)
{
    uint64_t known = map_get(&writer->quoted, (uintptr_t)text);
    char *quoted = known == MAP_ABSENT ? quote(text) : (char *)(uintptr_t)known;
    if (known == MAP_ABSENT &&
        (!quoted || map_put(&writer->quoted, (uintptr_t)text, (uintptr_t)quoted) != TRACE_OK)) {
        free(quoted);
        writer->status = TRACE_NO_MEMORY;
        return;
    }
    fwrite_unlocked(quoted + 1, 1, strlen(quoted) - 2, writer->stream);
}

static void put_string(struct json_writer *writer, const char *key, const char *text)
{
    text_put(writer->stream, key);
    putc_unlocked('"', writer->stream);
    put_text(writer, text);
    putc_unlocked('"', writer->stream);
}

static void put_microseconds(FILE *stream, const char *key, uint64_t nanoseconds)
{
    text_decimal(stream, key, nanoseconds, 1000);
}

static uint64_t moment(const struct json_writer *writer, uint64_t time)
{
    return export_nanoseconds(writer->trace, time);
}

/* Perfetto takes process and thread 0 for the kernel's, so both count from 1. */
static void begin_event(struct json_writer *writer, const char *phase, uint32_t location,
                        uint64_t when)
{
    text_put(writer->stream, ",\n{\"ph\":\"");
    text_put(writer->stream, phase);
    text_number(writer->stream, "\",\"pid\":", writer->defs->locations.items[location].rank + 1);
    text_number(writer->stream, ",\"tid\":", location + 1);
    put_microseconds(writer->stream, ",\"ts\":", when);
}

static void begin_named_slice(struct json_writer *writer, uint32_t location, const char *category,
                              const char *name, uint64_t enter, uint64_t leave)
{
    enter = moment(writer, enter);
    begin_event(writer, "X", location, enter);
    put_microseconds(writer->stream, ",\"dur\":", moment(writer, leave) - enter);
    text_put(writer->stream, ",\"cat\":\"");
    text_put(writer->stream, category);
    put_string(writer, "\",\"name\":", name);
}

static void begin_slice(struct json_writer *writer, uint32_t location, const struct region *region,
                        uint64_t enter, uint64_t leave)
{
    static const char *const categories[REGION_OTHER + 1] = {
        [REGION_MPI] = "mpi",       [REGION_PAUSE] = "pause", [REGION_PARALLEL] = "parallel",
        [REGION_KERNEL] = "kernel", [REGION_COPY] = "copy",   [REGION_DEVICE_WAIT] = "device_wait"};
    const char *category = categories[region->kind];
    begin_named_slice(writer, location, category ? category : "region", region->name, enter, leave);
}

static const char *region_name(const struct json_writer *writer, uint32_t region)
{
    return region == NONE ? "" : writer->defs->regions.items[region].name;
}

static void put_source(struct json_writer *writer, const struct context *context)
{
    if (!context->line)
        return;
    put_string(writer, ",\"file\":", context->file);
    text_number(writer->stream, ",\"line\":", context->line);
}

static void put_own_line(struct json_writer *writer, uint32_t site)
{
    const struct model *model = &writer->trace->model;
    struct place place = place_of_site(model, site);
    put_string(writer, ",\"caller\":", place.caller ? place.caller : "");
    put_source(writer, &writer->defs->contexts.items[model->sites.items[site].own]);
    if (place.via)
        put_string(writer, ",\"via\":", place.via);
    if (place.via && place.library)
        put_string(writer, ",\"library\":", place.library);
}

static void put_partner(struct json_writer *writer, const struct rank *rank,
                        const struct operation *operation)
{
    uint32_t comm = NONE;
    if (operation->kind == OPERATION_MESSAGE) {
        const struct channel *channel =
            &rank->messages.channels.items[rank->messages.ends.items[operation->index].channel];
        text_number(writer->stream, channel->sends ? ",\"to\":" : ",\"from\":", channel->peer);
        text_number(writer->stream, ",\"tag\":", channel->tag);
        comm = channel->comm;
    } else if (operation->kind == OPERATION_COLLECTIVE) {
        const struct collective *collective = &rank->collectives.items[operation->index];
        if (collective_root(collective) != NONE)
            text_number(writer->stream, ",\"root\":", collective->root);
        comm = collective->comm;
    } else if (operation->kind == OPERATION_ONE_SIDED) {
        text_number(writer->stream, ",\"target\":", rank->one_sided.items[operation->index].target);
    } else {
        put_string(writer, ",\"path\":",
                   writer->defs->files.items[rank->io.items[operation->index].file].name);
    }
    if (comm != NONE && *writer->defs->comms.items[comm].name)
        put_string(writer, ",\"communicator\":", writer->defs->comms.items[comm].name);
}

/* A call that started several operations shows their bytes, and leaves the rest to its flows. */
static void put_operations(struct json_writer *writer, uint32_t number, uint32_t call)
{
    const struct rank *rank = model_rank(&writer->trace->model, number);
    size_t first = writer->next_operation, *at = &writer->next_operation;
    uint64_t bytes = 0;
    for (; *at < writer->operations.count && writer->operations.items[*at].call == call; ++*at)
        bytes += operation_bytes(rank, writer->operations.items[*at]);
    if (*at > first && !call_began_before(&writer->trace->model, number, call))
        text_number(writer->stream, ",\"bytes\":", bytes);
    if (*at == first + 1)
        put_partner(writer, rank, &writer->operations.items[first]);
}

static void write_marker(struct json_writer *writer, uint32_t location, const char *name,
                         uint64_t when, uint64_t duration)
{
    begin_event(writer, "X", location, when);
    put_microseconds(writer->stream, ",\"dur\":", duration);
    put_string(writer, ",\"cat\":\"message\",\"name\":", name);
    text_put(writer->stream, "}");
}

/* The last nanosecond of a receiving call. */
static uint64_t arrival(const struct json_writer *writer, uint64_t enter, uint64_t leave)
{
    leave = moment(writer, leave);
    return leave - (leave > moment(writer, enter));
}

static void write_mpi_share(struct json_writer *writer, uint32_t location, uint64_t time,
                            double percent)
{
    uint32_t rank = writer->defs->locations.items[location].rank;
    uint32_t thread = location - writer->defs->ranks.items[rank].first_location;
    begin_event(writer, "C", location, moment(writer, time));
    text_put(writer->stream, ",\"name\":\"MPI while totalled");
    if (thread)
        text_number(writer->stream, " of thread ", thread);
    fprintf(writer->stream, "\",\"args\":{\"%%\":%.6g}}", percent);
}

static void write_stretch(struct json_writer *writer, uint32_t location, uint64_t begin,
                          uint64_t end)
{
    const struct model *model = &writer->trace->model;
    const struct thread_totals *totals = &model_timeline(model, location)->totals;
    struct stretch_time time = thread_totals_between(totals, begin, end);
    begin_named_slice(writer, location, "stretch", region_name(writer, model->defs.totalled_region),
                      begin, end);
    put_microseconds(writer->stream,
                     ",\"args\":{\"mpi_us\":", export_duration(writer->trace, begin, time.mpi));
    put_microseconds(writer->stream,
                     ",\"unrecorded_us\":", export_duration(writer->trace, begin, time.unrecorded));
    text_put(writer->stream, "}}");
}

/* A counter track shows how the thread's time in MPI is spread over its stretches. */
static void write_parts(struct json_writer *writer, uint32_t location)
{
    const struct model *model = &writer->trace->model;
    const struct thread_totals *totals = &model_timeline(model, location)->totals;
    if (!thread_totals_between(totals, model->from, model->to).mpi)
        return;
    ARRAY_EACH (part, totals->parts) {
        if (!overlap(part->begin, part->end, model->from, model->to))
            continue;
        write_mpi_share(writer, location, later(part->begin, model->from),
                        100.0 * part->mpi / (part->end - part->begin));
        if (part->end >= model->to || part + 1 == totals->parts.items + totals->parts.count ||
            part[1].begin > part->end)
            write_mpi_share(writer, location, earlier(part->end, model->to), 0);
    }
}

static void begin_totals(struct json_writer *writer, uint32_t location, const char *category,
                         const char *name)
{
    const struct model *model = &writer->trace->model;
    const gap_array *stretches = &model_timeline(model, location)->totals.stretches;
    uint64_t time = stretches->count ? stretches->items->begin : model->begin;
    begin_event(writer, "i", location, moment(writer, clamped(time, model->from, model->to)));
    text_put(writer->stream, ",\"s\":\"t\",\"cat\":\"");
    text_put(writer->stream, category);
    put_string(writer, "\",\"name\":", name);
    text_put(writer->stream, model->cuts_totals ? ",\"args\":{\"estimated\":true"
                                                : ",\"args\":{\"estimated\":false");
}

/* The sums of all a thread's stretches are instants at the start of the first. */
static trace_status write_totals(struct json_writer *writer, uint32_t location)
{
    const struct exported_trace *trace = writer->trace;
    const struct thread_totals *totals = &model_timeline(&trace->model, location)->totals;
    ARRAY_EACH (total, totals->sites) {
        if (!total->calls && !total->ticks && !total->bytes)
            continue;
        begin_totals(writer, location, "mpi_totals", site_region(&trace->model, total->site)->name);
        text_number(writer->stream, ",\"calls\":", total->calls);
        put_microseconds(writer->stream,
                         ",\"time_us\":", export_duration(trace, trace->zero, total->ticks));
        text_number(writer->stream, ",\"bytes\":", total->bytes);
        if (trace->model.sites.items[total->site].context != NONE)
            put_own_line(writer, total->site);
        text_put(writer->stream, "}}");
    }
    ARRAY_EACH (total, totals->visits) {
        begin_totals(writer, location, "region_totals", region_name(writer, total->region));
        text_number(writer->stream, ",\"calls\":", total->visits);
        put_microseconds(writer->stream,
                         ",\"time_us\":", export_duration(trace, trace->zero, total->all.ticks));
        text_put(writer->stream, "}}");
    }
    ARRAY_EACH (total, totals->samples) {
        uint32_t context = total->context;
        begin_totals(writer, location, "sample_totals",
                     region_name(writer, context == NONE
                                             ? NONE
                                             : writer->defs->contexts.items[context].region));
        text_number(writer->stream, ",\"samples\":", total->count);
        text_put(writer->stream, "}}");
    }
    send_totals sends = {0};
    trace_status status = export_totalled_sends(trace, location, &sends);
    ARRAY_EACH (sum, sends) {
        begin_totals(writer, location, "message_totals", "sent");
        text_number(writer->stream, ",\"to\":", sum->key);
        text_number(writer->stream, ",\"messages\":", sum->messages);
        text_number(writer->stream, ",\"bytes\":", sum->bytes);
        text_put(writer->stream, "}}");
    }
    keyed_free(&sends);
    return status;
}

static void write_call(struct json_writer *writer, uint32_t location, const struct rank *rank,
                       uint32_t index)
{
    const struct model *model = &writer->trace->model;
    const struct call *call = &rank->calls.items[index];
    const struct site *site = &model->sites.items[call_site(model, call)];
    if (call_is_totalled(model, call)) {
        write_stretch(writer, location, call->enter, call->leave);
        return;
    }
    begin_slice(writer, location, call_region(model, call), call->enter, call->leave);
    text_number(writer->stream, ",\"args\":{\"calls\":", call_count(rank, index));
    put_operations(writer, writer->defs->locations.items[location].rank, index);
    if (call->pattern != PATTERN_NONE) {
        put_microseconds(writer->stream, ",\"wait_us\":",
                         export_duration(writer->trace, call->enter, call_waiting(rank, call)));
        put_string(writer, ",\"pattern\":", pattern_name(call->pattern));
    }
    if (site->context != NONE)
        put_own_line(writer, call_site(model, call));
    text_put(writer->stream, call->unfinished ? ",\"unfinished\":true}}" : "}}");
    bool has_duration = moment(writer, call->leave) > moment(writer, call->enter);
    if (writer->markers[index].at_start)
        write_marker(writer, location, "sent", moment(writer, call->enter), has_duration);
    if (writer->markers[index].at_end)
        write_marker(writer, location, "received", arrival(writer, call->enter, call->leave),
                     has_duration);
}

/* Adds arguments after a first one. Other tools give a construct's line in its region alone. */
static void put_construct(struct json_writer *writer, uint32_t index, uint32_t context)
{
    const struct region *region = &writer->defs->regions.items[index];
    if (region->line && *region->file)
        put_source(writer, &(struct context){.file = region->file, .line = region->line});
    else if (context != NONE)
        put_source(writer, &writer->defs->contexts.items[context]);
}

static void write_visit(struct json_writer *writer, uint32_t location, const struct visit *visit)
{
    const struct region *region = &writer->defs->regions.items[visit->region];
    begin_slice(writer, location, region, visit->enter, visit->leave);
    const struct model *model = &writer->trace->model;
    const struct device_detail *detail = visit_detail(model_timeline(model, location), visit);
    if (detail && region->kind == REGION_COPY) {
        text_number(writer->stream, ",\"args\":{\"bytes\":", detail->bytes);
        text_put(writer->stream, "}");
    } else if (detail || region->kind == REGION_PARALLEL) {
        put_string(writer, ",\"args\":{\"construct\":", region->name);
        put_construct(writer, visit->region,
                      detail ? construct_frame(model, detail->context) : NONE);
        text_put(writer->stream, "}");
    }
    text_put(writer->stream, "}");
}

static void put_mix(struct json_writer *writer, const struct activity *activity)
{
    static const char *const keys[THREAD_STATES] = {
        ",\"work_us\":", ",\"wait_us\":", ",\"idle_us\":"};
    uint64_t begin = activity->begin;
    for (enum thread_state state = 0; state < THREAD_STATES; begin += activity->ticks[state++])
        put_microseconds(writer->stream, keys[state],
                         export_duration(writer->trace, begin, activity->ticks[state]));
}

/* Where calls were totalled, the slice has their share of its length, and the costliest's name. */
static void write_file_piece(struct json_writer *writer, const struct piece *piece)
{
    const struct model *model = &writer->trace->model;
    const struct activity *activity = &piece->activity;
    const struct file_call *call =
        &model_timeline(model, piece->location)->file_calls.items[activity->file_call];
    uint64_t length = activity->end - activity->begin;
    uint64_t whole = call->is_total ? call->room : call->ticks;
    begin_named_slice(writer, piece->location, call->is_total ? "file_totalled" : "file",
                      site_region(model, call->site)->name, activity->begin, activity->end);
    put_microseconds(writer->stream, ",\"args\":{\"io_us\":",
                     export_duration(writer->trace, activity->begin, activity->file_ticks));
    text_number(writer->stream, ",\"calls\":", ticks_share(call->count, length, whole));
    text_number(writer->stream, ",\"bytes\":", ticks_share(call->bytes, length, whole));
    if (call->file != NONE)
        put_string(writer, ",\"path\":", writer->defs->files.items[call->file].name);
    if (model->sites.items[call->site].context != NONE)
        put_own_line(writer, call->site);
    text_put(writer->stream, "}}");
}

/* These slices hold no others, so that they nest in any region, and add up with the calls. */
static trace_status write_piece(void *context, const struct piece *piece)
{
    static const struct {
        const char *category, *name;
    } kinds[] = {[ACTIVITY_WORK] = {"work", "compute"},
                 [ACTIVITY_WAIT] = {"openmp_wait", "waiting"},
                 [ACTIVITY_LOCK_WAIT] = {"lock_wait", "waiting"},
                 [ACTIVITY_IDLE] = {"idle", "idle"},
                 [ACTIVITY_TOTALLED] = {"totalled", "totalled"}};
    struct json_writer *writer = context;
    const struct activity *activity = &piece->activity;
    if (!piece->call && activity->kind == ACTIVITY_UNRECORDED) {
        begin_named_slice(writer, piece->location, "pause", "(not recorded)", activity->begin,
                          activity->end);
        text_put(writer->stream, "}");
    }
    if (activity->kind == ACTIVITY_STRETCH)
        write_stretch(writer, piece->location, activity->begin, activity->end);
    if (activity->kind == ACTIVITY_FILE_IO)
        write_file_piece(writer, piece);
    if (piece->call || activity->kind >= COUNT_OF(kinds) ||
        !model_timeline(&writer->trace->model, piece->location)->spans.count ||
        location_is_stream(&writer->trace->model, piece->location))
        return writer->status;
    const struct region *region =
        activity->region == NONE ? NULL : &writer->defs->regions.items[activity->region];
    bool is_named = region && region->kind != REGION_PARALLEL && activity->kind < ACTIVITY_IDLE;
    begin_named_slice(writer, piece->location, kinds[activity->kind].category,
                      is_named ? region->name : kinds[activity->kind].name, activity->begin,
                      activity->end);
    if (region || activity->kind == ACTIVITY_TOTALLED) {
        put_string(writer, ",\"args\":{\"construct\":", region ? region->name : "");
        if (region)
            put_construct(writer, activity->region,
                          construct_frame(&writer->trace->model, activity->context));
        if (activity->kind == ACTIVITY_TOTALLED)
            put_mix(writer, activity);
        text_put(writer->stream, "}");
    }
    text_put(writer->stream, "}");
    return writer->status;
}

static void write_sample(struct json_writer *writer, uint32_t location, const struct sample *sample)
{
    const struct context *contexts = writer->defs->contexts.items,
                         *context = &contexts[sample->context];
    begin_event(writer, "i", location, moment(writer, sample->time));
    put_string(writer,
               ",\"s\":\"t\",\"cat\":\"sample\",\"name\":", region_name(writer, context->region));
    put_string(writer, ",\"args\":{\"caller\":",
               context->parent == NONE ? ""
                                       : region_name(writer, contexts[context->parent].region));
    put_source(writer, context);
    uint32_t own = context_own_frame(&writer->trace->model, sample->context);
    if (own != NONE && own != sample->context && contexts[own].line) {
        put_string(writer, ",\"own_file\":", contexts[own].file);
        text_number(writer->stream, ",\"own_line\":", contexts[own].line);
    }
    text_put(writer->stream, "}}");
}

/* Counter tracks belong to processes, so those of further threads say whose they are. */
static void write_reading(struct json_writer *writer, uint32_t location, uint32_t thread,
                          const struct reading *reading)
{
    const struct metric *metric = &writer->defs->metrics.items[reading->metric];
    double value = reading_value(&writer->trace->model, reading);
    if (!isfinite(value))
        return;
    begin_event(writer, "C", location, moment(writer, reading->time));
    text_put(writer->stream, ",\"name\":\"");
    put_text(writer, metric->name);
    if (thread)
        text_number(writer->stream, " of thread ", thread);
    put_string(writer, "\",\"args\":{", *metric->unit ? metric->unit : "value");
    fprintf(writer->stream, ":%.16g}}", value);
}

static void name_thread(struct json_writer *writer, uint32_t location)
{
    const struct location *place = &writer->defs->locations.items[location];
    begin_event(writer, "M", location, 0);
    text_put(writer->stream, ",\"name\":\"thread_name\",\"args\":{\"name\":\"");
    if (place->device != NONE) {
        put_text(writer, writer->defs->devices.items[place->device].name);
        text_put(writer->stream, ", ");
    }
    put_text(writer, place->name);
    text_put(writer->stream, export_thread_note(writer->trace, location).text);
    text_put(writer->stream, "\"}}");
}

/* Regions come first, since of two slices with the same times the first is drawn outside. */
static trace_status write_thread(struct json_writer *writer, uint32_t location, uint32_t thread)
{
    const struct model *model = &writer->trace->model;
    const struct location *place = &writer->defs->locations.items[location];
    const struct timeline *line = model_timeline(model, location);
    if (!location_has_only_metrics(model, location))
        name_thread(writer, location);
    for (size_t i = 0; i < line->visits.count; i++)
        write_visit(writer, location, &line->visits.items[i]);
    if (line->spans.count || line->file_calls.count || place->device != NONE)
        TRACE_TRY(pieces_visit(writer->trace, location,
                               (struct piece_visitor){.piece = write_piece, .context = writer}));
    for (uint32_t i = line->first_call; i < line->end_call && !ferror_unlocked(writer->stream); i++)
        write_call(writer, location, model_rank(model, place->rank), i);
    write_parts(writer, location);
    for (size_t i = 0; i < line->readings.count; i++)
        write_reading(writer, location, thread, &line->readings.items[i]);
    return TRACE_OK;
}

static trace_status place_markers(struct json_writer *writer, uint32_t number)
{
    const struct exported_trace *trace = writer->trace;
    const struct rank *rank = model_rank(&trace->model, number);
    free(writer->markers);
    TRACE_TRY(allocate_items(writer->markers, rank->calls.count));
    for (size_t i = 0; i < rank->messages.ends.count; i++) {
        const struct message_end *end = &rank->messages.ends.items[i];
        const struct channel *channel = &rank->messages.channels.items[end->channel];
        struct message message;
        if (end->partner == NONE || trace->selection.number[channel->peer] == NONE)
            continue;
        bool is_exported_send = export_message(trace, number, i, &message);
        if (!channel->sends && message.send_location != NONE && end->done != NONE)
            writer->markers[end->done].at_end = true;
        if (is_exported_send && rank->calls.items[end->post].leave >= message.received)
            writer->markers[end->post].at_start = true;
    }
    return TRACE_OK;
}

static trace_status write_rank(struct json_writer *writer, uint32_t rank)
{
    const struct process *process = &writer->defs->ranks.items[rank];
    begin_event(writer, "M", process->first_location, 0);
    text_number(writer->stream, ",\"name\":\"process_name\",\"args\":{\"name\":\"rank ", rank);
    text_put(writer->stream, " on ");
    put_text(writer, writer->defs->hosts.items[process->host]);
    text_put(writer->stream, "\"}}");
    begin_event(writer, "M", process->first_location, 0);
    text_number(writer->stream, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":", rank);
    text_put(writer->stream, "}}");
    writer->next_operation = 0;
    TRACE_TRY(rank_list_operations(model_rank(&writer->trace->model, rank), &writer->operations));
    TRACE_TRY(place_markers(writer, rank));
    for (uint32_t i = 0; i < process->locations; i++)
        TRACE_TRY(write_thread(writer, process->first_location + i, i));
    return writer->status;
}

static void write_flows(struct json_writer *writer, uint32_t rank)
{
    static const char label[] = ",\"cat\":\"message\",\"name\":\"message\",\"id\":";
    for (size_t i = 0; i < model_rank(&writer->trace->model, rank)->messages.ends.count; i++) {
        struct message message;
        if (!export_message(writer->trace, rank, i, &message))
            continue;
        uint64_t sent = moment(writer, message.sent),
                 received = arrival(writer, message.receiving, message.received);
        begin_event(writer, "s", message.send_location, sent);
        text_number(writer->stream, label, ++writer->flows);
        text_number(writer->stream, ",\"args\":{\"bytes\":", message.bytes);
        text_number(writer->stream, ",\"tag\":", message.tag);
        text_put(writer->stream, "}}");
        /* Coarse or skewed clocks can put the end first, and Perfetto would drop the flow. */
        if (received < sent)
            write_marker(writer, message.receive_location, "received", received = sent, 0);
        begin_event(writer, "f", message.receive_location, received);
        text_number(writer->stream, label, writer->flows);
        text_put(writer->stream, ",\"bp\":\"e\"}");
    }
}

static trace_status write_instants(struct json_writer *writer, uint32_t rank)
{
    const struct process *process = &writer->defs->ranks.items[rank];
    for (uint32_t thread = 0; thread < process->locations; thread++) {
        uint32_t location = process->first_location + thread;
        const struct timeline *line = model_timeline(&writer->trace->model, location);
        for (size_t i = 0; i < line->samples.count; i++)
            write_sample(writer, location, &line->samples.items[i]);
        TRACE_TRY(write_totals(writer, location));
    }
    return TRACE_OK;
}

static trace_status write_events(struct json_writer *writer)
{
    const struct selection *selection = &writer->trace->selection;
    /* A first event that is always there lets every other start with a comma. */
    text_put(writer->stream, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                             "{\"ph\":\"M\",\"name\":\"mpitrace\",\"args\":{}}");
    for (uint32_t i = 0; i < selection->count && !ferror(writer->stream); i++) {
        TRACE_TRY(write_rank(writer, selection->ranks[i]));
        cli_progress("writing calls", i + 1, selection->count);
    }
    for (uint32_t i = 0; i < selection->count && !ferror(writer->stream); i++) {
        write_flows(writer, selection->ranks[i]);
        cli_progress("writing messages", i + 1, selection->count);
    }
    for (uint32_t i = 0; i < selection->count && !ferror(writer->stream); i++)
        TRACE_TRY(write_instants(writer, selection->ranks[i]));
    text_put(writer->stream, "\n]}\n");
    return TRACE_OK;
}

static trace_status print(const struct exported_trace *trace, FILE *stream)
{
    struct json_writer writer = {trace, &trace->model.defs, .stream = stream};
    trace_status status = write_events(&writer);
    for (size_t i = 0; i < writer.quoted.capacity; i++)
        if (writer.quoted.cells[i].value != MAP_ABSENT)
            free((char *)(uintptr_t)writer.quoted.cells[i].value);
    map_free(&writer.quoted);
    array_free(&writer.operations);
    free(writer.markers);
    return status;
}

const struct export_format export_perfetto = {"perfetto", "Chrome trace JSON", ANALYSE_MESSAGES,
                                              .print = print};
