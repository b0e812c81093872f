/*
 * The time in calls with processes of another MPI_COMM_WORLD, such as spawned ones. Such calls have
 * no records of their messages, so their waiting would pass for transfer.
 */
#include <math.h>

#include "trace/analysis/tally.h"

/* With more of the run than one of so many parts, there is no telling what a network would save. */
enum { TOLERATED_PARTS = 10 };

struct outside_row {
    uint64_t ticks;
    uint32_t site;
};

static bool communicates(const struct region *region)
{
    return region->kind == REGION_MPI &&
           (region->traits & TRAIT_JOINS_WORLDS ||
            (region->group >= GROUP_POINT_TO_POINT && region->group <= GROUP_NEIGHBOURHOOD));
}

static void mark(bool *has_record, uint32_t post, uint32_t done)
{
    if (post != NONE)
        has_record[post] = true;
    if (done != NONE)
        has_record[done] = true;
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    bool *has_record;
    TRACE_TRY(allocate_items(has_record, rank->calls.count));
    for (size_t i = 0; i < rank->messages.ends.count; i++)
        mark(has_record, rank->messages.ends.items[i].post, rank->messages.ends.items[i].done);
    for (size_t i = 0; i < rank->collectives.count; i++)
        mark(has_record, rank->collectives.items[i].post, rank->collectives.items[i].done);
    struct outside_row row = {.site = NONE};
    uint64_t longest = 0;
    for (uint32_t i = rank_leader(rank)->first_call; i < rank_leader(rank)->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        const struct region *region = call_region(model, call);
        if (!communicates(region) ||
            (!(region->traits & TRAIT_JOINS_WORLDS) && (has_record[i] || call->wait != NONE)))
            continue;
        uint64_t ticks =
            rank_judged(model, rank, call->enter + call_waiting(rank, call), call->leave);
        row.ticks += ticks;
        if (ticks > longest) {
            longest = ticks;
            row.site = call_site(model, call);
        }
    }
    free(has_record);
    return tally_add(tally, worker, number, &row);
}

static trace_status run(struct study *study)
{
    const struct model *model = study->model;
    struct results *results = study->results;
    struct other_worlds *found = &results->other_worlds;
    for (uint32_t site = 0; site < model->sites.count; site++)
        found->spawns |= site_region(model, site)->traits & TRAIT_SPAWNS;
    if (!found->spawns && !definitions_property(&model->defs, NONE, PROPERTY_OTHER_WORLDS))
        return TRACE_OK;
    ARRAY(struct outside_row) rows = {0};
    trace_status status = tally_ranks(study, &rows, NULL, measure_rank);
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i].ticks > found->most_ticks)
            *found = (struct other_worlds){rows.items[i].ticks, rows.items[i].site, found->spawns};
    array_free(&rows);
    if (found->most_ticks > results->judged_ticks / TOLERATED_PARTS)
        results->efficiency.serialization = results->efficiency.transfer = NAN;
    return status;
}

const struct analysis other_worlds_analysis = {ANALYSE_IDEAL, ANALYSE_SUMMARY, run, NULL};
