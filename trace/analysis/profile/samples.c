/* The sampled stacks by function, by rank, by caller and callee, and by line. */
#include <string.h>

#include "trace/analysis/tally.h"
#include "trace/base/keyed_array.h"

/* Of a deeper stack, only the innermost frames count. */
enum { DEEPEST_STACK = 1024 };

struct sample_tallies {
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

/* One rank's samples.  */
struct sampling {
    struct sample_tallies *tallies;
    unsigned worker;
    struct map last_stack_of_arc;
    KEYED_ARRAY(struct stack) stacks;       /* by context */
    KEYED_ARRAY(struct function) functions; /* by region */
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

/* The same without the call: the caller of the outermost frame of MPI's. */
static uint32_t frame_outside_mpi(const struct model *model, uint32_t context)
{
    const struct context *contexts = model->defs.contexts.items;
    for (uint32_t at = context, depth = 0; at != NONE && depth < DEEPEST_STACK;
         at = contexts[at].parent, depth++)
        if (contexts[at].module_kind == MODULE_KIND_MPI && contexts[at].parent != NONE)
            context = contexts[at].parent;
    return context;
}

static trace_status count_stack(struct sampling *sampling, uint32_t context, bool in_mpi,
                                uint64_t count)
{
    struct stack *stack;
    TRY_KEYED_ITEM(stack, &sampling->stacks, context, (struct stack){.context = context});
    *(in_mpi ? &stack->mpi : &stack->compute) += count;
    return TRACE_OK;
}

static trace_status count_without_call(struct sampling *sampling, struct sample_total samples)
{
    if (samples.context == NONE || samples.count == 0)
        return TRACE_OK;
    return count_stack(sampling,
                       samples.in_mpi ? frame_outside_mpi(sampling->tallies->model, samples.context)
                                      : samples.context,
                       samples.in_mpi, samples.count);
}

static trace_status count_stacks(struct sampling *sampling, const struct rank *rank,
                                 const struct timeline *line)
{
    const struct model *model = sampling->tallies->model;
    ARRAY_EACH (total, line->totals.samples)
        TRACE_TRY(count_without_call(sampling, *total));
    uint32_t hint = 0;
    ARRAY_EACH (sample, line->samples) {
        const struct call *call = sample_call(rank, line, sample, &hint);
        if (!call || call_is_totalled(model, call))
            TRACE_TRY(count_without_call(
                sampling, (struct sample_total){sample->context, call && sample->in_mpi, 1}));
        else if (call_region(model, call)->kind != REGION_PAUSE)
            TRACE_TRY(count_stack(sampling, calling_frame(model, call, sample->context), true, 1));
    }
    return TRACE_OK;
}

static trace_status charge_function(struct sampling *sampling, uint32_t stack, uint32_t region,
                                    uint64_t self)
{
    struct function *function;
    TRY_KEYED_ITEM(function, &sampling->functions, region,
                   (struct function){.region = region, .last_stack = NONE});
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
    TRACE_TRY(tally_add(&sampling->tallies->arcs, sampling->worker, key, &arc));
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
    const struct context *contexts = sampling->tallies->model->defs.contexts.items;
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
    return tally_add(&sampling->tallies->lines, sampling->worker, stack->context,
                     &(struct line_row){stack->context, stack->compute});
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
    struct sample_tallies *tallies = sampling->tallies;
    struct hotspot_row row = {function->region, spread_of(rank, function->self), function->total,
                              function->mpi};
    TRACE_TRY(tally_add(&tallies->hotspots, sampling->worker, function->region, &row));
    if (function->total == 0)
        return TRACE_OK;
    struct share_row share = {function->region, rank, function->self, function->total};
    return tally_add(&tallies->shares, sampling->worker, tally_key(function->region, rank), &share);
}

static trace_status sample_rank(struct sampling *sampling, uint32_t number)
{
    const struct model *model = sampling->tallies->model;
    const struct rank *rank = model_rank(model, number);
    for (uint32_t i = 0; i < model->defs.ranks.items[number].locations; i++)
        TRACE_TRY(count_stacks(sampling, rank, &rank->timelines[i]));
    for (uint32_t i = 0; i < sampling->stacks.count; i++)
        TRACE_TRY(charge_stack(sampling, i));
    for (size_t i = 0; i < sampling->functions.count; i++)
        TRACE_TRY(add_to_tallies(sampling, number, &sampling->functions.items[i]));
    return TRACE_OK;
}

static trace_status summarise_rank(void *tallies, uint32_t number, unsigned worker)
{
    struct sampling sampling = {.tallies = tallies, .worker = worker};
    trace_status status = sample_rank(&sampling, number);
    map_free(&sampling.last_stack_of_arc);
    keyed_free(&sampling.stacks);
    keyed_free(&sampling.functions);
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

static trace_status run(struct study *study)
{
    if (study->model->defs.sample_period == 0)
        return TRACE_OK;
    struct profile *profile = &study->results->profile;
    struct sample_tallies tallies = {study->model, TALLY(&profile->hotspots, fold_hotspots),
                                     TALLY(&profile->sample_shares, NULL),
                                     TALLY(&profile->arcs, fold_arcs),
                                     TALLY(&profile->lines, fold_lines)};
    TRACE_TRY(tally_fill(study, summarise_rank, &tallies, &tallies.hotspots, &tallies.shares,
                         &tallies.arcs, &tallies.lines));
    join_lines(study->model, profile);
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->profile.hotspots);
    array_free(&results->profile.sample_shares);
    array_free(&results->profile.arcs);
    array_free(&results->profile.lines);
}

const struct analysis samples_analysis = {ANALYSE_SAMPLES, 0, run, release};
