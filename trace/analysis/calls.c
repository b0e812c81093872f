/* The MPI calls by site, by function and by call path. */
#include "trace/analysis/tally.h"
#include "trace/model/operation.h"

static void fold_calls(void *into, const void *from)
{
    struct call_row *row = into;
    const struct call_row *other = from;
    row->calls += other->calls;
    row->ticks += other->ticks;
    row->wait += other->wait;
    row->messages += other->messages;
    row->bytes += other->bytes;
    instance_offer(&row->longest, other->longest);
    instance_offer(&row->worst_wait, other->worst_wait);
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
        if (call->wait != NONE) {
            uint64_t waiting = call_waiting(rank, call);
            row->wait += waiting;
            instance_offer(&row->worst_wait,
                           (struct instance){call->enter, call->enter + waiting, location});
        }
    }
    return TRACE_OK;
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
    RANK_EACH_LOCATION (at, &tally->study->model->defs, number)
        TRACE_TRY(count_calls(tally, worker, at));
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

static void add_path(struct path_row *row, uint64_t calls, uint64_t ticks, uint64_t wait)
{
    row->calls += calls;
    row->ticks += ticks;
    row->wait += wait;
}

/* Each context passes its totals up once its last child has. */
static void pass_up(const struct definitions *defs, struct path_row *rows, uint32_t *children)
{
    for (size_t i = 0; i < defs->contexts.count; i++)
        if (defs->contexts.items[i].parent != NONE)
            children[defs->contexts.items[i].parent]++;
    for (uint32_t leaf = 0; leaf < defs->contexts.count; leaf++) {
        for (uint32_t at = leaf; at != NONE && children[at] == 0;
             at = defs->contexts.items[at].parent) {
            uint32_t parent = defs->contexts.items[at].parent;
            children[at] = NONE;
            rows[at].context = at;
            if (parent != NONE) {
                add_path(&rows[parent], rows[at].calls, rows[at].ticks, rows[at].wait);
                children[parent]--;
            }
        }
    }
}

static trace_status sum_paths(const struct model *model, struct results *results)
{
    const struct definitions *defs = &model->defs;
    struct path_row *rows = results->paths.items = calloc(defs->contexts.count + 1, sizeof *rows);
    uint32_t *children = calloc(defs->contexts.count + 1, sizeof *children);
    bool deep = false;
    for (size_t i = 0; rows && children && i < results->sites.count; i++) {
        const struct call_row *site = &results->sites.items[i];
        uint32_t context = model->sites.items[site->site].context;
        if (context != NONE) {
            add_path(&rows[context], site->calls, site->ticks, site->wait);
            deep |= defs->contexts.items[context].parent != NONE;
        }
    }
    if (deep)
        pass_up(defs, rows, children);
    for (size_t i = 0; deep && i < defs->contexts.count; i++)
        if (rows[i].calls || rows[i].ticks)
            rows[results->paths.count++] = rows[i];
    trace_status status = rows && children ? TRACE_OK : trace_no_memory();
    free(children);
    return status;
}

static trace_status run(struct study *study)
{
    TRACE_TRY(tally_ranks(study, &study->results->sites, fold_calls, count_rank));
    TRACE_TRY(sum_functions(study->model, study->results));
    return sum_paths(study->model, study->results);
}

static void release(struct results *results)
{
    array_free(&results->sites);
    array_free(&results->functions);
    array_free(&results->paths);
}

const struct analysis calls_analysis = {ANALYSE_SUMMARY, 0, run, release};
