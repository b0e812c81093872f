#include "trace/base/order.h"
#include "viewer/cli/cli.h"
#include "viewer/export/export.h"

enum { NANOSECONDS = 1000000000 };

trace_status excerpt_open(const struct export_request *request, unsigned wanted,
                          struct excerpt *excerpt)
{
    struct analysis_request analysis = {
        .input = {request->anchor, &team_alone, request->threads, request->window, cli_progress},
        .wanted = wanted};
    *excerpt = (struct excerpt){0};
    struct model *model = &excerpt->model;
    TRACE_TRY(analysis_run(&analysis, model, &excerpt->results));
    excerpt->zero = earlier(model->defs.origin, model->first_event);
    return selection_make(&request->ranks, model->defs.ranks.count, &excerpt->selection);
}

void excerpt_close(struct excerpt *excerpt)
{
    selection_free(&excerpt->selection);
    analysis_free(&excerpt->model, &excerpt->results);
}

uint64_t excerpt_nanoseconds(const struct excerpt *excerpt, uint64_t time)
{
    uint64_t ticks = time - excerpt->zero, rate = excerpt->model.defs.ticks_per_second;
    return rate == NANOSECONDS ? ticks : (uint64_t)((unsigned __int128)ticks * NANOSECONDS / rate);
}

bool excerpt_span(const struct excerpt *excerpt, uint32_t location, uint64_t *begin, uint64_t *end)
{
    const struct model *model = &excerpt->model;
    const struct timeline *line = model_timeline(model, location);
    *begin = later(line->first_event, model->from);
    *end = earlier(line->last_event, model->to);
    return line->events && *begin <= *end;
}

bool excerpt_message(const struct excerpt *excerpt, uint32_t rank, uint32_t end,
                     struct message *message)
{
    return model_message(&excerpt->model, rank, end, message) &&
           message->receive_location != NONE && excerpt->selection.number[message->to] != NONE;
}

static int compare_deeds(const void *left, const void *right)
{
    const struct deed *a = left, *b = right;
    return a->call != b->call   ? COMPARE(a->call, b->call)
           : a->kind != b->kind ? COMPARE(a->kind, b->kind)
                                : COMPARE(a->index, b->index);
}

static trace_status add_deed(deed_array *deeds, struct deed deed)
{
    return deed.call == NONE ? TRACE_OK : array_push(deeds, deed);
}

trace_status excerpt_deeds(const struct rank *rank, deed_array *deeds)
{
    deeds->count = 0;
    for (size_t i = 0; i < rank->messages.ends.count; i++)
        TRACE_TRY(
            add_deed(deeds, (struct deed){rank->messages.ends.items[i].post, i, DEED_MESSAGE}));
    for (size_t i = 0; i < rank->collectives.count; i++)
        TRACE_TRY(
            add_deed(deeds, (struct deed){rank->collectives.items[i].post, i, DEED_COLLECTIVE}));
    for (size_t i = 0; i < rank->one_sided.count; i++)
        TRACE_TRY(add_deed(deeds, (struct deed){rank->one_sided.items[i].call, i, DEED_ACCESS}));
    for (size_t i = 0; i < rank->io.count; i++)
        TRACE_TRY(add_deed(deeds, (struct deed){rank->io.items[i].call, i, DEED_IO}));
    array_sort(deeds, compare_deeds);
    return TRACE_OK;
}
