/*
 * Chrome's trace JSON, as Perfetto reads it: a process for each rank, a slice for each call and
 * region, and a flow for each message. It is written as it is made, an event a line.
 */
#include <jansson.h>
#include <math.h>

#include "viewer/cli/cli.h"
#include "viewer/cli/escape.h"
#include "viewer/export/destination.h"
#include "viewer/export/export.h"
#include "viewer/export/pen.h"

struct writer {
    const struct excerpt *excerpt;
    const struct definitions *defs;
    FILE *stream;
    struct map quoted; /* texts of the definitions in JSON, by their address */
    operation_array operations;
    size_t next_operation;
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
static void put_text(struct writer *writer, const char *text)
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

static void put_string(struct writer *writer, const char *key, const char *text)
{
    pen_text(writer->stream, key);
    putc_unlocked('"', writer->stream);
    put_text(writer, text);
    putc_unlocked('"', writer->stream);
}

static void put_microseconds(FILE *stream, const char *key, uint64_t nanoseconds)
{
    unsigned rest = nanoseconds % 1000;
    pen_number(stream, key, nanoseconds / 1000);
    pen_number(stream, rest < 10 ? ".00" : rest < 100 ? ".0" : ".", rest);
}

static uint64_t moment(const struct writer *writer, uint64_t time)
{
    return excerpt_nanoseconds(writer->excerpt, time);
}

/* Perfetto takes process and thread 0 for the kernel's, so both count from 1. */
static void begin_event(struct writer *writer, const char *phase, uint32_t location, uint64_t when)
{
    pen_text(writer->stream, ",\n{\"ph\":\"");
    pen_text(writer->stream, phase);
    pen_number(writer->stream, "\",\"pid\":", writer->defs->locations.items[location].rank + 1);
    pen_number(writer->stream, ",\"tid\":", location + 1);
    put_microseconds(writer->stream, ",\"ts\":", when);
}

static void begin_slice(struct writer *writer, uint32_t location, const struct region *region,
                        uint64_t enter, uint64_t leave)
{
    enter = moment(writer, enter);
    begin_event(writer, "X", location, enter);
    put_microseconds(writer->stream, ",\"dur\":", moment(writer, leave) - enter);
    pen_text(writer->stream, region->kind == REGION_MPI     ? ",\"cat\":\"mpi\""
                             : region->kind == REGION_PAUSE ? ",\"cat\":\"pause\""
                                                            : ",\"cat\":\"region\"");
    put_string(writer, ",\"name\":", region->name);
}

static const char *region_name(const struct writer *writer, uint32_t region)
{
    return region == NONE ? "" : writer->defs->regions.items[region].name;
}

static void put_source(struct writer *writer, const struct context *context)
{
    if (!context->line)
        return;
    put_string(writer, ",\"file\":", context->file);
    pen_number(writer->stream, ",\"line\":", context->line);
}

static void put_partner(struct writer *writer, const struct rank *rank,
                        const struct operation *operation)
{
    uint32_t comm = NONE;
    if (operation->kind == OPERATION_MESSAGE) {
        const struct channel *channel =
            &rank->messages.channels.items[rank->messages.ends.items[operation->index].channel];
        pen_number(writer->stream, channel->sends ? ",\"to\":" : ",\"from\":", channel->peer);
        pen_number(writer->stream, ",\"tag\":", channel->tag);
        comm = channel->comm;
    } else if (operation->kind == OPERATION_COLLECTIVE) {
        const struct collective *collective = &rank->collectives.items[operation->index];
        if (collective_root(collective) != NONE)
            pen_number(writer->stream, ",\"root\":", collective->root);
        comm = collective->comm;
    } else if (operation->kind == OPERATION_ONE_SIDED) {
        pen_number(writer->stream, ",\"target\":", rank->one_sided.items[operation->index].target);
    } else {
        put_string(writer,
                   ",\"path\":", writer->defs->files.items[rank->io.items[operation->index].file]);
    }
    if (comm != NONE && *writer->defs->comms.items[comm].name)
        put_string(writer, ",\"communicator\":", writer->defs->comms.items[comm].name);
}

/* A call that started several operations shows their bytes, and leaves the rest to its flows. */
static void put_operations(struct writer *writer, const struct rank *rank, uint32_t call)
{
    size_t first = writer->next_operation, *at = &writer->next_operation;
    uint64_t bytes = 0;
    for (; *at < writer->operations.count && writer->operations.items[*at].call == call; ++*at)
        bytes += operation_bytes(rank, writer->operations.items[*at]);
    if (*at > first)
        pen_number(writer->stream, ",\"bytes\":", bytes);
    if (*at == first + 1)
        put_partner(writer, rank, &writer->operations.items[first]);
}

static void write_call(struct writer *writer, uint32_t location, const struct rank *rank,
                       uint32_t index)
{
    const struct model *model = &writer->excerpt->model;
    const struct call *call = &rank->calls.items[index];
    const struct site *site = &model->sites.items[call_site(model, call)];
    begin_slice(writer, location, call_region(model, call), call->enter, call->leave);
    pen_number(writer->stream, ",\"args\":{\"calls\":", call_count(rank, index));
    put_operations(writer, rank, index);
    if (call->wait != NONE) {
        put_microseconds(writer->stream, ",\"wait_us\":",
                         moment(writer, call->enter + call_waiting(rank, call)) -
                             moment(writer, call->enter));
        put_string(writer, ",\"pattern\":", pattern_name(call->pattern));
    }
    if (site->context != NONE) {
        put_string(writer, ",\"caller\":", region_name(writer, site->caller));
        put_source(writer, &writer->defs->contexts.items[site->context]);
    }
    pen_text(writer->stream, call->unfinished ? ",\"unfinished\":true}}" : "}}");
}

static void write_sample(struct writer *writer, uint32_t location, const struct sample *sample)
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
    pen_text(writer->stream, "}}");
}

/* Counter tracks belong to processes, so those of further threads say whose they are. */
static void write_reading(struct writer *writer, uint32_t location, uint32_t thread,
                          const struct reading *reading)
{
    const struct metric *metric = &writer->defs->metrics.items[reading->metric];
    double value = reading_value(&writer->excerpt->model, reading);
    if (!isfinite(value))
        return;
    begin_event(writer, "C", location, moment(writer, reading->time));
    pen_text(writer->stream, ",\"name\":\"");
    put_text(writer, metric->name);
    if (thread)
        pen_number(writer->stream, " of thread ", thread);
    put_string(writer, "\",\"args\":{", *metric->unit ? metric->unit : "value");
    fprintf(writer->stream, ":%.16g}}", value);
}

/* Regions come first, since of two slices with the same times the first is drawn outside. */
static void write_thread(struct writer *writer, uint32_t location, uint32_t thread)
{
    const struct model *model = &writer->excerpt->model;
    const struct location *place = &writer->defs->locations.items[location];
    const struct timeline *line = model_timeline(model, location);
    begin_event(writer, "M", location, 0);
    put_string(writer, ",\"name\":\"thread_name\",\"args\":{\"name\":", place->name);
    pen_text(writer->stream, "}}");
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        begin_slice(writer, location, &writer->defs->regions.items[visit->region], visit->enter,
                    visit->leave);
        pen_text(writer->stream, "}");
    }
    for (uint32_t i = line->first_call; i < line->end_call && !ferror_unlocked(writer->stream); i++)
        write_call(writer, location, model_rank(model, place->rank), i);
    for (size_t i = 0; i < line->samples.count; i++)
        write_sample(writer, location, &line->samples.items[i]);
    for (size_t i = 0; i < line->readings.count; i++)
        write_reading(writer, location, thread, &line->readings.items[i]);
}

static trace_status write_rank(struct writer *writer, uint32_t rank)
{
    const struct process *process = &writer->defs->ranks.items[rank];
    begin_event(writer, "M", process->first_location, 0);
    pen_number(writer->stream, ",\"name\":\"process_name\",\"args\":{\"name\":\"rank ", rank);
    pen_text(writer->stream, " on ");
    put_text(writer, writer->defs->hosts.items[process->host]);
    pen_text(writer->stream, "\"}}");
    begin_event(writer, "M", process->first_location, 0);
    pen_number(writer->stream, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":", rank);
    pen_text(writer->stream, "}}");
    writer->next_operation = 0;
    TRACE_TRY(rank_list_operations(model_rank(&writer->excerpt->model, rank), &writer->operations));
    for (uint32_t i = 0; i < process->locations; i++)
        write_thread(writer, process->first_location + i, i);
    return writer->status;
}

/* An arrow's ends hold on to the slices around them, so it ends just inside the receiving call. */
static void write_flows(struct writer *writer, uint32_t rank)
{
    static const char label[] = ",\"cat\":\"message\",\"name\":\"message\",\"id\":";
    const struct model *model = &writer->excerpt->model;
    const struct traffic *traffic = &model_rank(model, rank)->messages;
    for (size_t i = 0; i < traffic->ends.count; i++) {
        struct message message;
        if (!excerpt_message(writer->excerpt, rank, i, &message))
            continue;
        const struct rank *peer = model_rank(model, message.to);
        const struct call *receiving =
            &peer->calls.items[peer->messages.ends.items[traffic->ends.items[i].partner].done];
        uint64_t sent = moment(writer, message.sent), received = moment(writer, message.received);
        begin_event(writer, "s", message.send_location, sent);
        pen_number(writer->stream, label, ++writer->flows);
        pen_number(writer->stream, ",\"args\":{\"bytes\":", message.bytes);
        pen_number(writer->stream, ",\"tag\":", message.tag);
        pen_text(writer->stream, "}}");
        begin_event(writer, "f", message.receive_location,
                    received - (received > moment(writer, receiving->enter)));
        pen_number(writer->stream, label, writer->flows);
        pen_text(writer->stream, ",\"bp\":\"e\"}");
    }
}

static trace_status write_events(struct writer *writer)
{
    const struct selection *selection = &writer->excerpt->selection;
    /* A first event that is always there lets every other start with a comma. */
    pen_text(writer->stream, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                             "{\"ph\":\"M\",\"name\":\"mpitrace\",\"args\":{}}");
    for (uint32_t i = 0; i < selection->count && !ferror(writer->stream); i++) {
        TRACE_TRY(write_rank(writer, selection->ranks[i]));
        cli_progress("writing calls", i + 1, selection->count);
    }
    for (uint32_t i = 0; i < selection->count && !ferror(writer->stream); i++) {
        write_flows(writer, selection->ranks[i]);
        cli_progress("writing messages", i + 1, selection->count);
    }
    pen_text(writer->stream, "\n]}\n");
    return TRACE_OK;
}

trace_status export_perfetto(const struct export_request *request)
{
    struct output output;
    struct excerpt excerpt;
    TRACE_TRY(destination_open(&output, request->output, false));
    struct writer writer = {&excerpt, &excerpt.model.defs, .stream = output.stream};
    trace_status status = excerpt_open(request, ANALYSE_WAITS, &excerpt);
    if (status == TRACE_OK)
        status = write_events(&writer);
    for (size_t i = 0; i < writer.quoted.capacity; i++)
        if (writer.quoted.cells[i].value != MAP_ABSENT)
            free((char *)(uintptr_t)writer.quoted.cells[i].value);
    map_free(&writer.quoted);
    array_free(&writer.operations);
    excerpt_close(&excerpt);
    return output_close(&output, status);
}
