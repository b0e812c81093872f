/* The MPI calls by site and by function. */
#include "trace/analysis/tally.h"
#include "trace/model/operation.h"

static void fold_calls(void *into, const void *from)
{
    struct call_row *row = into;
    const struct call_row *other = from;
    row->calls += other->calls;
    row->ticks += other->ticks;
    row->wait += other->wait;
    row->unjudged_ticks += other->unjudged_ticks;
    row->unjudged_wait += other->unjudged_wait;
    row->messages += other->messages;
    row->bytes += other->bytes;
    instance_offer(&row->longest, other->longest);
}

static trace_status count_calls(struct tally *tally, unsigned worker, uint32_t location)
{
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, model->defs.locations.items[location].rank);
    const struct timeline *line = model_timeline(model, location);
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        uint32_t site = call_site(model, call);
        struct call_row *row = tally_row(tally, worker, site);
        if (!row)
            return TRACE_NO_MEMORY;
        row->site = site;
        row->calls += call->folded ? call_count(rank, i) : !call->continued;
        row->ticks += call->leave - call->enter;
        instance_offer(&row->longest, (struct instance){call->enter, call->leave, location});
        row->wait += call_waiting(rank, call);
    }
    return TRACE_OK;
}

/* Without gaps, only the calls around the run have such time. Their rows exist already. */
static void count_unjudged(struct tally *tally, unsigned worker, uint32_t location)
{
    const struct model *model = tally->study->model;
    const struct rank *rank = study_rank_at(tally->study, location);
    const struct timeline *line = model_timeline(model, location);
    uint32_t after_run = timeline_find(rank, line, rank->end, line->end_call);
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        if (model->gaps.count == 0 && call->enter >= rank->begin && i < after_run) {
            i = after_run - 1;
            continue;
        }
        struct call_row *row = tally_row(tally, worker, call_site(model, call));
        uint64_t waiting = call_waiting(rank, call);
        row->unjudged_ticks +=
            call->leave - call->enter - rank_judged(model, rank, call->enter, call->leave);
        row->unjudged_wait += waiting - model_judged(model, call->enter, call->enter + waiting);
    }
}

struct byte_count {
    struct tally *tally;
    unsigned worker;
};

/* The call's row exists already. */
static inline trace_status count_bytes(void *context, const struct rank *rank,
                                       struct operation operation)
{
    const struct byte_count *count = context;
    uint32_t site = call_site(count->tally->study->model, &rank->calls.items[operation.call]);
    struct call_row *row = tally_row(count->tally, count->worker, site);
    row->messages += operation.kind == OPERATION_MESSAGE;
    row->bytes += operation_bytes(rank, operation);
    return TRACE_OK;
}

static trace_status count_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct rank *rank = model_rank(tally->study->model, number);
    RANK_EACH_LOCATION (at, &tally->study->model->defs, number) {
        TRACE_TRY(count_calls(tally, worker, at));
        count_unjudged(tally, worker, at);
    }
    return rank_visit_operations(rank, count_bytes, &(struct byte_count){tally, worker});
}

/* Sites are in the order of their regions. Pauses are no calls, and go. */
static trace_status sum_functions(const struct model *model, struct results *results)
{
    size_t kept = 0;
    for (size_t i = 0; i < results->sites.count; i++) {
        struct call_row row = results->sites.items[i];
        if (site_region(model, row.site)->kind != REGION_MPI)
            continue;
        row.region = model->sites.items[row.site].region;
        results->sites.items[kept++] = row;
        size_t count = results->functions.count;
        row.site = NONE;
        if (count && results->functions.items[count - 1].region == row.region)
            fold_calls(&results->functions.items[count - 1], &row);
        else
            TRACE_TRY(array_push(&results->functions, row));
    }
    results->sites.count = kept;
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    TRACE_TRY(tally_ranks(study, &study->results->sites, fold_calls, count_rank));
    return sum_functions(study->model, study->results);
}

static void release(struct results *results)
{
    array_free(&results->sites);
    array_free(&results->functions);
}

const struct analysis calls_analysis = {ANALYSE_SUMMARY, 0, run, release};
