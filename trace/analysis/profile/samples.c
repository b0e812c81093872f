/* The sampled stacks by function, by rank, by caller and callee, and by line. */
#include <string.h>

#include "trace/analysis/tally.h"

/* Of a deeper stack, only the innermost frames count. */
enum { DEEPEST_STACK = 1024 };

struct summary {
    const struct model *model;
    struct tally hotspots, shares, arcs, lines;
};

struct stack {
    uint32_t context;
    uint64_t compute, mpi;
};

struct function {
    uint32_t region;
    uint32_t last_stack; /* that counted, so that a recursion counts once */
    uint64_t self, total, mpi;
};

/* One rank's samples. The first two maps give positions in the arrays. */
struct sampling {
    struct summary *summary;
    unsigned worker;
    struct map stack_at, function_at, last_stack_of_arc;
    ARRAY(struct stack) stacks;
    ARRAY(struct function) functions;
};

const struct call *sample_call(const struct rank *rank, const struct timeline *line,
                               const struct sample *sample, uint32_t *hint)
{
    *hint = timeline_find(rank, line, sample->time, *hint);
    return *hint < line->end_call && rank->calls.items[*hint].enter <= sample->time
               ? &rank->calls.items[*hint]
               : NULL;
}

/* Leaves out the frames inside the MPI library. */
static uint32_t calling_frame(const struct model *model, const struct call *call, uint32_t context)
{
    const struct site *site = &model->sites.items[call_site(model, call)];
    const struct context *contexts = model->defs.contexts.items;
    for (uint32_t at = context, depth = 0; at != NONE && depth < DEEPEST_STACK;
         at = contexts[at].parent, depth++)
        if (contexts[at].region == site->caller)
            return at;
    return site->context == NONE ? context : site->context;
}

static trace_status count_stacks(struct sampling *sampling, const struct rank *rank,
                                 const struct timeline *line)
{
    const struct model *model = sampling->summary->model;
    uint32_t hint = 0;
    for (size_t i = 0; i < line->samples.count; i++) {
        const struct sample *sample = &line->samples.items[i];
        const struct call *call = sample_call(rank, line, sample, &hint);
        if (call && call_region(model, call)->kind == REGION_PAUSE)
            continue;
        uint32_t context = call ? calling_frame(model, call, sample->context) : sample->context;
        uint64_t at = map_get(&sampling->stack_at, context);
        if (at == MAP_ABSENT) {
            at = sampling->stacks.count;
            TRACE_TRY(array_push(&sampling->stacks, (struct stack){.context = context}));
            TRACE_TRY(map_put(&sampling->stack_at, context, at));
        }
        sampling->stacks.items[at].compute += !call;
        sampling->stacks.items[at].mpi += !!call;
    }
    return TRACE_OK;
}

static trace_status charge_function(struct sampling *sampling, uint32_t stack, uint32_t region,
                                    uint64_t self)
{
    uint64_t at = map_get(&sampling->function_at, region);
    if (at == MAP_ABSENT) {
        at = sampling->functions.count;
        TRACE_TRY(array_push(&sampling->functions,
                             (struct function){.region = region, .last_stack = NONE}));
        TRACE_TRY(map_put(&sampling->function_at, region, at));
    }
    struct function *function = &sampling->functions.items[at];
    if (function->last_stack == stack)
        return TRACE_OK;
    function->last_stack = stack;
    function->self += self;
    function->total += sampling->stacks.items[stack].compute;
    function->mpi += sampling->stacks.items[stack].mpi;
    return TRACE_OK;
}

static void fold_arcs(void *into, const void *from)
{
    struct arc_row *row = into;
    const struct arc_row *other = from;
    *row = (struct arc_row){other->caller, other->callee, row->self + other->self,
                            row->total + other->total, row->mpi + other->mpi};
}

static trace_status charge_arc(struct sampling *sampling, uint32_t stack, struct arc_row arc)
{
    uint64_t key = tally_key(arc.caller, arc.callee);
    if (map_get(&sampling->last_stack_of_arc, key) == stack)
        return TRACE_OK;
    struct arc_row *row = tally_row(&sampling->summary->arcs, sampling->worker, key);
    if (!row)
        return TRACE_NO_MEMORY;
    fold_arcs(row, &arc);
    return map_put(&sampling->last_stack_of_arc, key, stack);
}

static void fold_lines(void *into, const void *from)
{
    struct line_row *row = into;
    const struct line_row *other = from;
    *row = (struct line_row){other->context, row->self + other->self};
}

static trace_status charge_stack(struct sampling *sampling, uint32_t number)
{
    const struct context *contexts = sampling->summary->model->defs.contexts.items;
    const struct stack *stack = &sampling->stacks.items[number];
    for (uint32_t at = stack->context, depth = 0; at != NONE && depth < DEEPEST_STACK;
         at = contexts[at].parent, depth++) {
        uint64_t self = depth ? 0 : stack->compute;
        uint32_t region = contexts[at].region, parent = contexts[at].parent;
        TRACE_TRY(charge_function(sampling, number, region, self));
        if (parent != NONE)
            TRACE_TRY(charge_arc(sampling, number,
                                 (struct arc_row){contexts[parent].region, region, self,
                                                  stack->compute, stack->mpi}));
    }
    if (stack->compute == 0)
        return TRACE_OK;
    struct line_row *row = tally_row(&sampling->summary->lines, sampling->worker, stack->context);
    if (!row)
        return TRACE_NO_MEMORY;
    fold_lines(row, &(struct line_row){stack->context, stack->compute});
    return TRACE_OK;
}

static void fold_hotspots(void *into, const void *from)
{
    struct hotspot_row *row = into;
    const struct hotspot_row *other = from;
    row->region = other->region;
    spread_fold(&row->self, other->self);
    row->total += other->total;
    row->mpi += other->mpi;
}

static trace_status add_to_tallies(struct sampling *sampling, uint32_t rank,
                                   const struct function *function)
{
    struct summary *summary = sampling->summary;
    struct hotspot_row *row = tally_row(&summary->hotspots, sampling->worker, function->region);
    if (!row)
        return TRACE_NO_MEMORY;
    fold_hotspots(row, &(struct hotspot_row){function->region, spread_of(rank, function->self),
                                             function->total, function->mpi});
    if (function->total == 0)
        return TRACE_OK;
    struct share_row *share =
        tally_row(&summary->shares, sampling->worker, tally_key(function->region, rank));
    if (!share)
        return TRACE_NO_MEMORY;
    *share = (struct share_row){function->region, rank, function->self, function->total};
    return TRACE_OK;
}

static trace_status sample_rank(struct sampling *sampling, uint32_t number)
{
    const struct model *model = sampling->summary->model;
    const struct rank *rank = model_rank(model, number);
    for (uint32_t i = 0; i < model->defs.ranks.items[number].locations; i++)
        TRACE_TRY(count_stacks(sampling, rank, &rank->timelines[i]));
    for (uint32_t i = 0; i < sampling->stacks.count; i++)
        TRACE_TRY(charge_stack(sampling, i));
    for (size_t i = 0; i < sampling->functions.count; i++)
        TRACE_TRY(add_to_tallies(sampling, number, &sampling->functions.items[i]));
    return TRACE_OK;
}

static trace_status summarise_rank(void *summary, uint32_t number, unsigned worker)
{
    struct sampling sampling = {.summary = summary, .worker = worker};
    trace_status status = sample_rank(&sampling, number);
    map_free(&sampling.stack_at);
    map_free(&sampling.function_at);
    map_free(&sampling.last_stack_of_arc);
    array_free(&sampling.stacks);
    array_free(&sampling.functions);
    return status;
}

static int compare_lines(const void *left, const void *right, void *contexts)
{
    const struct context *a = (struct context *)contexts + ((const struct line_row *)left)->context;
    const struct context *b =
        (struct context *)contexts + ((const struct line_row *)right)->context;
    int order = strcmp(a->file, b->file);
    order = order ? order : COMPARE(a->line, b->line);
    order = order ? order : COMPARE(a->region, b->region);
    return order ? order : strcmp(a->offset, b->offset);
}

/* Joins the rows of contexts that differ only in their callers. */
static void join_lines(const struct model *model, struct profile *profile)
{
    struct line_row *rows = profile->lines.items;
    size_t kept = 0;
    if (!rows)
        return;
    qsort_r(rows, profile->lines.count, sizeof *rows, compare_lines, model->defs.contexts.items);
    for (size_t i = 0; i < profile->lines.count; i++) {
        profile->compute_samples += rows[i].self;
        if (kept && compare_lines(&rows[kept - 1], &rows[i], model->defs.contexts.items) == 0)
            fold_lines(&rows[kept - 1], &rows[i]);
        else
            rows[kept++] = rows[i];
    }
    profile->lines.count = kept;
}

static trace_status summarise(struct study *study, struct summary *summary)
{
    struct profile *profile = &study->results->profile;
    TRACE_TRY(tally_open(&summary->hotspots, study, sizeof(struct hotspot_row), fold_hotspots));
    TRACE_TRY(tally_open(&summary->shares, study, sizeof(struct share_row), NULL));
    TRACE_TRY(tally_open(&summary->arcs, study, sizeof(struct arc_row), fold_arcs));
    TRACE_TRY(tally_open(&summary->lines, study, sizeof(struct line_row), fold_lines));
    TRACE_TRY(study_each_rank(study, summarise_rank, summary));
    TRACE_TRY(tally_gather(&summary->hotspots, &profile->hotspots));
    TRACE_TRY(tally_gather(&summary->shares, &profile->sample_shares));
    TRACE_TRY(tally_gather(&summary->arcs, &profile->arcs));
    TRACE_TRY(tally_gather(&summary->lines, &profile->lines));
    join_lines(study->model, profile);
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    if (study->model->defs.sample_period == 0)
        return TRACE_OK;
    struct summary summary = {.model = study->model};
    trace_status status = summarise(study, &summary);
    tally_close(&summary.hotspots);
    tally_close(&summary.shares);
    tally_close(&summary.arcs);
    tally_close(&summary.lines);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->profile.hotspots);
    array_free(&results->profile.sample_shares);
    array_free(&results->profile.arcs);
    array_free(&results->profile.lines);
}

const struct analysis samples_analysis = {ANALYSE_SAMPLES, 0, run, release};
