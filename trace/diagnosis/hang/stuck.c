/* Ranks that do not come back from an MPI call, although they wait for nobody. */
#include "trace/diagnosis/hang/graph.h"
#include "trace/diagnosis/place.h"
#include "trace/diagnosis/remedies.h"

/* No rank has progressed for so many seconds, and so many times as long as the call ever took. */
static const double SHORTEST_STANDSTILL = 1, LONGER_THAN_BEFORE = 3;

/* Nor could a slow network or disk still be moving the largest message or block. */
static const double LEAST_BYTES_A_SECOND = 10 << 20;

/* A healthy call is not expected to take so many seconds, whatever it does. */
static const double BEYOND_DOUBT = 600;

/* A hang lasts until the job is ended, and so is seldom a smaller part of the run than this. */
static const double LEAST_SHARE = 0.1;

enum { REQUESTS_KNOWN = 64, GROUPS_SHOWN = 2 };

/* What holds for the whole job. */
struct standstill {
    uint64_t ticks, most_bytes;
    bool on_one_line;      /* all ranks are blocked there */
    bool open_collectives; /* so a rank may only seem to have joined a nonblocking one */
};

/* Its ticks are 0 if a rank is gone or unknown, which explains the others. */
static struct standstill find_standstill(const struct wait_graph *graph)
{
    const struct model *model = graph->model;
    const struct stop *stops = graph->evidence->stops.items;
    struct standstill still = {.on_one_line = true};
    uint64_t latest = 0;
    for (size_t rank = 0; rank < graph->evidence->stops.count; rank++) {
        const struct stop *stop = &stops[rank];
        if (stop->state > STATE_OUTSIDE_MPI && stop->state != STATE_FINISHED)
            return (struct standstill){0};
        latest = later(latest, stop->since);
        still.most_bytes = later(still.most_bytes, stop->most_bytes);
        still.open_collectives |= stop->open_collectives;
        still.on_one_line &= stop->state == STATE_BLOCKED &&
                             site_of_line(model, stop->site) == site_of_line(model, stops->site);
    }
    latest += clock_error_of_spans(&model->clock_error, 1);
    still.ticks = model->last_event - earlier(latest, model->last_event);
    return still;
}

/* Making a communicator looks local only if the trace does not know its parent. */
static bool needs_no_partner(const struct model *model, const struct last_call *call)
{
    const struct region *function = site_region(model, call->site);
    return (call->state == STATE_IN_CALL &&
            traits_object(function->traits) != OBJECT_COMMUNICATOR) ||
           (function->group == GROUP_FILE && !(function->traits & TRAIT_FILE_COLLECTIVE));
}

static bool waits_for_nobody(const struct wait_graph *graph, const struct last_call *call,
                             const struct stop *stop, struct standstill still)
{
    const struct region *function = site_region(graph->model, call->site);
    if (call->awaited || function->traits & TRAIT_HIDDEN_PARTNER)
        return false;
    if (needs_no_partner(graph->model, call) ||
        (function->group == GROUP_FILE && still.on_one_line))
        return true;
    return call->known && stop->awaited && !graph->model->unrecorded_until &&
           !stop->awaits_totalled && stop->awaited < REQUESTS_KNOWN &&
           !(function->group == GROUP_WAIT && still.open_collectives && stop->awaits_collective);
}

void graph_find_stuck(const struct wait_graph *graph, struct hang *hang)
{
    struct standstill still = find_standstill(graph);
    if (model_seconds(graph->model, still.ticks) <
        SHORTEST_STANDSTILL + still.most_bytes / LEAST_BYTES_A_SECOND)
        return;
    for (size_t rank = 0; rank < hang->last_calls.count; rank++) {
        struct last_call *call = &hang->last_calls.items[rank];
        const struct stop *stop = &graph->evidence->stops.items[rank];
        call->stuck = (call->state == STATE_BLOCKED || call->state == STATE_IN_CALL) &&
                      still.ticks > LONGER_THAN_BEFORE * stop->longest_before &&
                      waits_for_nobody(graph, call, stop, still);
    }
}

static uint32_t first_rank_outside_mpi(const struct hang *hang)
{
    for (uint32_t rank = 0; rank < hang->last_calls.count; rank++)
        if (hang->last_calls.items[rank].state == STATE_OUTSIDE_MPI ||
            hang->last_calls.items[rank].state == STATE_IN_OPENMP)
            return rank;
    return NONE;
}

/* The trace has no size for a collective that never ended, nor for what a file has yet to store. */
static bool may_move_much(const struct model *model, const struct last_call *call,
                          const struct stop *stop)
{
    const struct region *function = site_region(model, call->site);
    if (function->group == GROUP_FILE)
        return true;
    return stop->awaits_collective && !traits_object(function->traits) &&
           !(function->traits & TRAIT_MOVES_NO_DATA) && !stop->longest_before;
}

/* Whether a healthy job that met its time limit in a long call would look the same. */
static bool may_be_at_work(const struct wait_graph *graph, const struct hang *hang, uint32_t rank)
{
    const struct model *model = graph->model;
    uint64_t ticks = model->last_event - hang->since;
    return model_seconds(model, ticks) < BEYOND_DOUBT &&
           (ticks < LEAST_SHARE * (model->last_event - model->first_event) ||
            may_move_much(model, &hang->last_calls.items[rank],
                          &graph->evidence->stops.items[rank]));
}

static trace_status explain_group(const struct wait_graph *graph, struct hang *hang,
                                  const struct hang_group *group)
{
    const struct model *model = graph->model;
    const struct last_call *call = &hang->last_calls.items[group->ranks.items[0]];
    bool one = group->ranks.count == 1,
         alone = needs_no_partner(model, call) || hang->last_calls.count == 1;
    uint32_t outside = alone ? NONE : first_rank_outside_mpi(hang);
    struct words progress = {""};
    if (outside != NONE)
        progress = words_format("MPI may need a partner to call it again, and rank %u is outside "
                                "MPI: if that is one, let it call MPI_Test or MPI_Wait sooner. ",
                                outside);
    enum problem problem =
        site_region(model, call->site)->group == GROUP_FILE ? PROBLEM_STUCK_IN_IO : PROBLEM_STUCK;
    bool unsure = may_be_at_work(graph, hang, group->ranks.items[0]);
    const char *doubt = !unsure         ? ""
                        : hang->running ? "The call may just be long: run this again to see "
                                          "whether it returns. "
                                        : "The call may just have been long, and cut off by a "
                                          "time limit. ";
    return texts_append(&hang->explanation, "%s %s %sinside %s for %s, %s. %s%s%s%s",
                        words_capital(words_ranks(group->ranks.items, group->ranks.count)).text,
                        hang->running ? (one ? "has been" : "have been") : (one ? "was" : "were"),
                        unsure ? "" : "stuck ", place_call_words(model, call->site).text,
                        words_seconds(model_seconds(model, model->last_event - hang->since)).text,
                        alone ? "though that call needs no other rank"
                              : "though every partner had arrived",
                        doubt, progress.text, remedy_for(model, call->site, problem),
                        remedy_place_words(model, call->site).text);
}

trace_status graph_explain_stuck(const struct wait_graph *graph, struct hang *hang)
{
    for (size_t i = 0, shown = 0; i < hang->groups.count && shown < GROUPS_SHOWN; i++) {
        const struct hang_group *group = &hang->groups.items[i];
        if (!hang->last_calls.items[group->ranks.items[0]].stuck)
            continue;
        TRACE_TRY(explain_group(graph, hang, group));
        shown++;
    }
    return TRACE_OK;
}
