#include "trace/analysis/analysis.h"

#include "trace/analysis/study.h"
#include "trace/read/memory.h"

/* In the order in which they run. */
#define ANALYSES(X)                                                                                \
    X(balance)                                                                                     \
    X(calls)                                                                                       \
    X(segments)                                                                                    \
    X(traffic)                                                                                     \
    X(io)                                                                                          \
    X(loose_ends)                                                                                  \
    X(over_time)                                                                                   \
    X(quality)

#define DECLARE(name) extern const struct analysis name##_analysis;
#define LIST(name) &name##_analysis,

ANALYSES(DECLARE)

static const struct analysis *const analyses[] = {ANALYSES(LIST)};

static unsigned with_needs(unsigned wanted)
{
    for (size_t i = COUNT_OF(analyses); i-- > 0;)
        if (wanted & analyses[i]->flags)
            wanted |= analyses[i]->needs;
    return wanted;
}

trace_status analysis_run(const struct analysis_request *request, struct model *model,
                          struct results *results)
{
    const struct read_request *input = &request->input;
    *results = (struct results){.analysed = with_needs(request->wanted)};
    trace_status status = read_trace(input, model);
    unsigned threads = clamped(input->threads, 1, later(model->end_rank - model->first_rank, 1));
    struct study study = {request, input->team, threads, model, results, NULL};
    for (size_t i = 0; i < COUNT_OF(analyses) && status == TRACE_OK; i++) {
        if (results->analysed & analyses[i]->flags)
            status = team_agree(input->team, analyses[i]->run(&study));
        if (input->progress && input->team->member == 0)
            input->progress("analysing", i + 1, COUNT_OF(analyses));
    }
    return memory_advise(status);
}

void analysis_free(struct model *model, struct results *results)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (analyses[i]->release)
            analyses[i]->release(results);
    model_free(model);
}
