#include "trace/analysis/analysis.h"

#include "trace/analysis/matching.h"
#include "trace/base/spill/pager.h"

/* In the order in which they run. */
#define ANALYSES(X)                                                                                \
    X(waits)                                                                                       \
    X(uncertainty)                                                                                 \
    X(ideal)                                                                                       \
    X(balance)                                                                                     \
    X(calls)                                                                                       \
    X(segments)                                                                                    \
    X(off_cpu)                                                                                     \
    X(traffic)                                                                                     \
    X(programs)                                                                                    \
    X(groups)                                                                                      \
    X(calibration)                                                                                 \
    X(communication)                                                                               \
    X(other_worlds)                                                                                \
    X(io)                                                                                          \
    X(file_io)                                                                                     \
    X(leaks)                                                                                       \
    X(incomplete)                                                                                  \
    X(critical_path)                                                                               \
    X(delays)                                                                                      \
    X(over_time)                                                                                   \
    X(threads)                                                                                     \
    X(samples)                                                                                     \
    X(top_down)                                                                                    \
    X(regions)                                                                                     \
    X(steps)                                                                                       \
    X(counters)                                                                                    \
    X(resources)                                                                                   \
    X(devices)                                                                                     \
    X(far_ends)                                                                                    \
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

static uint32_t first_location_of(const struct definitions *defs, uint32_t rank)
{
    return rank < defs->ranks.count ? defs->ranks.items[rank].first_location
                                    : defs->locations.count;
}

trace_status analysis_run(const struct analysis_request *request, struct model *model,
                          struct results *results)
{
    const struct read_request *input = &request->input;
    *results = (struct results){.analysed = with_needs(request->wanted)};
    TRACE_TRY(read_trace(input, model));
    if (model->is_totalled && results->analysed & ANALYSE_IDEAL) /* calibration.c asks for them */
        results->analysed |= ANALYSE_GROUPS;
    uint32_t first = first_location_of(&model->defs, model->first_rank);
    struct batch batch;
    struct study study = {
        .request = request,
        .team = input->team,
        .threads = clamped(input->threads, 1, later(model->end_rank - model->first_rank, 1)),
        .batch = &batch,
        .model = model,
        .first_location = first,
        .locations = first_location_of(&model->defs, model->end_rank) - first,
        .results = results};
    trace_status status = team_agree(input->team, batch_open(&batch, input->team, study.threads));
    for (size_t i = 0; i < COUNT_OF(analyses) && status == TRACE_OK; i++) {
        if (results->analysed & analyses[i]->flags)
            status = team_agree(input->team, analyses[i]->run(&study));
        batch_clear(&batch);
        if (input->progress && input->team->member == 0)
            input->progress("analysing", i + 1, COUNT_OF(analyses));
    }
    batch_close(&batch);
    matches_free(&study);
    return status == TRACE_OK ? team_agree(input->team, pager_check()) : status;
}

void analysis_free(struct model *model, struct results *results)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (analyses[i]->release)
            analyses[i]->release(results);
    model_free(model);
}
