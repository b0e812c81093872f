#include "viewer/export/export.h"

#include "trace/model/activity.h"
#include "viewer/cli/cli.h"
#include "viewer/cli/output.h"

enum { NANOSECONDS = 1000000000 };

trace_status export_load(const struct export_request *request, unsigned wanted,
                         struct exported_trace *trace)
{
    struct analysis_request analysis = {request->input, .wanted = wanted};
    *trace = (struct exported_trace){0};
    struct model *model = &trace->model;
    TRACE_TRY(analysis_run(&analysis, model, &trace->results));
    trace->zero = earlier(model->defs.origin, model->first_event);
    if (model->is_totalled)
        cli_note("parts of this run are totalled, and have sums in place of calls and messages%s",
                 !model->cuts_totals   ? ""
                 : model->detail.ticks ? "; in this window those are estimates"
                                       : "; this window has only their time in MPI");
    return selection_make(request->ranks, model->defs.ranks.count, &trace->selection);
}

void export_unload(struct exported_trace *trace)
{
    selection_free(&trace->selection);
    analysis_free(&trace->model, &trace->results);
}

trace_status export_run(const struct export_format *format, const struct export_request *request)
{
    if (format->write)
        return format->write(request);
    struct output output;
    struct exported_trace trace;
    TRACE_TRY(output_open(&output, request->output));
    trace_status status = export_load(request, format->needs, &trace);
    if (status == TRACE_OK)
        status = format->print(&trace, output.stream);
    export_unload(&trace);
    return output_close(&output, status);
}

uint64_t export_nanoseconds(const struct exported_trace *trace, uint64_t time)
{
    uint64_t ticks = time - trace->zero, rate = trace->model.defs.ticks_per_second;
    return rate == NANOSECONDS ? ticks : (uint64_t)((unsigned __int128)ticks * NANOSECONDS / rate);
}

bool export_thread_span(const struct exported_trace *trace, uint32_t location, uint64_t *begin,
                        uint64_t *end)
{
    const struct model *model = &trace->model;
    bool exists = location_life(model, location, begin, end);
    *begin = later(*begin, model->from);
    *end = earlier(*end, model->to);
    return exists && *begin <= *end;
}

struct words export_thread_note(const struct exported_trace *trace, uint32_t location)
{
    const struct definitions *defs = &trace->model.defs;
    const struct timeline *line = model_timeline(&trace->model, location);
    uint32_t first = defs->ranks.items[defs->locations.items[location].rank].first_location;
    if (line->is_listener)
        return words_format(" (listener)");
    if (line->spans.count && line->team_index != NONE && line->team_index != location - first)
        return words_format(" (OpenMP's %u)", line->team_index);
    return (struct words){""};
}

trace_status export_totalled_sends(const struct exported_trace *trace, uint32_t location,
                                   send_totals *sends)
{
    ARRAY_EACH (row, model_timeline(&trace->model, location)->totals.peers) {
        struct send_total *sum;
        if (row->key == NONE || trace->selection.number[row->key] == NONE)
            continue;
        TRY_KEYED_ITEM(sum, sends, row->key, (struct send_total){.key = row->key});
        sum->messages += row->messages;
        sum->bytes += row->bytes;
    }
    size_t kept = 0;
    ARRAY_EACH (sum, *sends)
        if ((int64_t)sum->messages > 0 && (int64_t)sum->bytes >= 0) /* the rest was cancelled */
            sends->items[kept++] = *sum;
    sends->count = kept;
    return TRACE_OK;
}

bool export_message(const struct exported_trace *trace, uint32_t rank, uint32_t end,
                    struct message *message)
{
    return model_message(&trace->model, rank, end, message) && message->receive_location != NONE &&
           trace->selection.number[message->to] != NONE;
}
