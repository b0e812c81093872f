#include "trace/base/order.h"
#include "viewer/export/export.h"

enum { NANOSECONDS = 1000000000 };

trace_status excerpt_open(const struct export_request *request, unsigned wanted,
                          struct excerpt *excerpt)
{
    struct analysis_request analysis = {request->input, .wanted = wanted};
    *excerpt = (struct excerpt){0};
    struct model *model = &excerpt->model;
    TRACE_TRY(analysis_run(&analysis, model, &excerpt->results));
    excerpt->zero = earlier(model->defs.origin, model->first_event);
    return selection_make(request->ranks, model->defs.ranks.count, &excerpt->selection);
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
