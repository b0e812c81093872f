/* The MPI calls by site, by the user's line and by function. */
#include "trace/analysis/tally.h"
#include "trace/model/operation.h"
#include "trace/model/scaling.h"

struct call_tallies {
    const struct model *model;
    struct tally sites, lines, functions;
};

typedef KEYED_ARRAY(struct call_row) keyed_calls;

/* One rank's calls. They are summed before ranks are compared. */
struct rank_calls {
    const struct model *model;
    uint32_t rank;
    keyed_calls sites, lines, functions;
};

static void fold_calls(void *into, const void *from)
{
    struct call_row *row = into;
    const struct call_row *other = from;
    row->region = other->region;
    row->site = other->site;
    row->calls += other->calls;
    row->ticks += other->ticks;
    row->wait += other->wait;
    row->unjudged_ticks += other->unjudged_ticks;
    row->unjudged_wait += other->unjudged_wait;
    row->unsampled_ticks += other->unsampled_ticks;
    row->io_wait_ticks += other->io_wait_ticks;
    row->tiny_messages += other->tiny_messages;
    row->bytes += other->bytes;
    instance_offer(&row->longest, other->longest);
    spread_fold(&row->spread, other->spread);
}

static trace_status count_calls(struct rank_calls *counted, const struct rank *rank,
                                uint32_t location)
{
    const struct model *model = counted->model;
    const struct timeline *line = model_timeline(model, location);
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        uint32_t site = call_site(model, call);
        struct call_row *row;
        TRY_KEYED_ITEM(row, &counted->sites, site,
                       (struct call_row){.region = model->sites.items[site].region, .site = site});
        row->calls += call->folded ? call_count(rank, i) : !call->continued;
        row->ticks += call->leave - call->enter;
        instance_offer(&row->longest, (struct instance){call->enter, call->leave, location});
        row->wait += model->is_totalled ? call_scale_waiting(model, rank, line, call).all
                                        : call_waiting(rank, call);
    }
    return TRACE_OK;
}

static trace_status count_totals(struct rank_calls *counted, uint32_t location)
{
    const struct model *model = counted->model;
    const struct timeline *line = model_timeline(model, location);
    ARRAY_EACH (total, line->totals.sites) {
        struct call_row *row;
        TRY_KEYED_ITEM(row, &counted->sites, total->site, (struct call_row){0});
        uint64_t judged = line->is_listener ? 0 : thread_totals_judged(&line->totals, total->ticks);
        fold_calls(row, &(struct call_row){
                            model->sites.items[total->site].region, total->site, total->calls,
                            total->ticks, .unjudged_ticks = total->ticks - judged,
                            .unsampled_ticks = site_total_unsampled(model, total),
                            .io_wait_ticks = total->io_wait, .tiny_messages = total->tiny_messages,
                            .bytes = total->bytes,
                            .longest = {total->longest_begin, total->longest_end, location}});
    }
    return TRACE_OK;
}

/* Estimates are rounded one by one. */
static void limit_waiting(struct call_row *row)
{
    uint64_t judged = earlier(call_row_judged_wait(row), call_row_judged(row));
    row->wait = clamped(row->wait, judged, row->ticks);
    row->unjudged_wait = row->wait - judged;
}

/* Of a call that was counted. */
static inline struct call_row *row_of(const struct rank_calls *counted, const struct call *call)
{
    return &counted->sites.items[map_get(&counted->sites.indexes, call_site(counted->model, call))];
}

/* Without gaps, only the calls around the run have such time, and a listener's, which hold nothing
 * up. */
static void count_unjudged(struct rank_calls *counted, const struct rank *rank, uint32_t location)
{
    const struct model *model = counted->model;
    const struct timeline *line = model_timeline(model, location);
    uint32_t after_run = timeline_find(rank, line, rank->end, line->end_call);
    bool is_judged = !line->is_listener;
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        if (is_judged && model->gaps.count == 0 && call->enter >= rank->begin && i < after_run) {
            i = after_run - 1;
            continue;
        }
        struct call_row *row = row_of(counted, call);
        struct scaled_ticks waiting = call_scale_waiting(model, rank, line, call);
        row->unjudged_ticks += call->leave - call->enter -
                               is_judged * rank_recorded(model, rank, call->enter, call->leave);
        row->unjudged_wait += waiting.all - is_judged * waiting.judged;
    }
}

static void count_io_waits(struct rank_calls *counted, const struct rank *rank)
{
    for (size_t i = 0; i < rank->io_waits.capacity; i++) {
        if (rank->io_waits.cells[i].value == MAP_ABSENT)
            continue;
        const struct call *call = &rank->calls.items[rank->io_waits.cells[i].key];
        row_of(counted, call)->io_wait_ticks += call->leave - call->enter;
    }
}

static inline trace_status count_bytes(void *context, const struct rank *rank,
                                       struct operation operation)
{
    const struct rank_calls *counted = context;
    if (call_began_before(counted->model, counted->rank, operation.call))
        return TRACE_OK;
    struct call_row *row = row_of(counted, &rank->calls.items[operation.call]);
    uint64_t bytes = operation_bytes(rank, operation);
    row->tiny_messages += operation.kind == OPERATION_MESSAGE && bytes < TINY_BELOW;
    row->bytes += bytes;
    return TRACE_OK;
}

static trace_status add_to_row(keyed_calls *rows, uint32_t site, struct call_row added)
{
    struct call_row *row;
    added.site = site;
    TRY_KEYED_ITEM(row, rows, site == NONE ? added.region : site, (struct call_row){0});
    fold_calls(row, &added);
    return TRACE_OK;
}

/* Pauses are no calls, and go. */
static trace_status add_to_tally(struct tally *tally, unsigned worker, uint32_t rank,
                                 const keyed_calls *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        struct call_row row = rows->items[i];
        row.spread = spread_of(rank, row.ticks);
        if (tally->study->model->defs.regions.items[row.region].kind == REGION_MPI)
            TRACE_TRY(tally_add(tally, worker, tally_key(row.region, row.site), &row));
    }
    return TRACE_OK;
}

static trace_status count_rank(struct rank_calls *counted, uint32_t number)
{
    const struct rank *rank = model_rank(counted->model, number);
    RANK_EACH_LOCATION (at, &counted->model->defs, number) {
        TRACE_TRY(count_calls(counted, rank, at));
        count_unjudged(counted, rank, at);
        TRACE_TRY(count_totals(counted, at));
    }
    count_io_waits(counted, rank);
    TRACE_TRY(rank_visit_operations(rank, count_bytes, counted));
    for (size_t i = 0; i < counted->sites.count; i++) {
        if (counted->model->is_totalled)
            limit_waiting(&counted->sites.items[i]);
        struct call_row row = counted->sites.items[i];
        TRACE_TRY(add_to_row(&counted->lines, site_of_line(counted->model, row.site), row));
        TRACE_TRY(add_to_row(&counted->functions, NONE, row));
    }
    return TRACE_OK;
}

static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct call_tallies *tallies = context;
    struct rank_calls counted = {.model = tallies->model, .rank = number};
    trace_status status = count_rank(&counted, number);
    struct tally *each[] = {&tallies->sites, &tallies->lines, &tallies->functions};
    keyed_calls *rows[] = {&counted.sites, &counted.lines, &counted.functions};
    for (size_t i = 0; i < COUNT_OF(each); i++) {
        if (status == TRACE_OK)
            status = add_to_tally(each[i], worker, number, rows[i]);
        keyed_free(rows[i]);
    }
    return status;
}

static trace_status run(struct study *study)
{
    struct results *results = study->results;
    struct call_tallies tallies = {study->model, TALLY(&results->sites, fold_calls),
                                   TALLY(&results->lines, fold_calls),
                                   TALLY(&results->functions, fold_calls)};
    return tally_fill(study, summarise_rank, &tallies, &tallies.sites, &tallies.lines,
                      &tallies.functions);
}

static void release(struct results *results)
{
    array_free(&results->sites);
    array_free(&results->lines);
    array_free(&results->functions);
}

const struct analysis calls_analysis = {ANALYSE_SUMMARY, 0, run, release};
