/*
 * Hands the cost of each wait on to the waits of its cause, from the last wait back to the first.
 * A wait lays a rate, its cost for each explained tick, on its cause's span; each of the cause's
 * waits then collects the rates that cover it. The order of the sums depends on the trace alone.
 */
#include <string.h>

#include "trace/analysis/delays.h"
#include "trace/analysis/relay.h"

struct charge {
    uint64_t until, begin, end;
    struct blame blame;
    uint32_t cause;
};

struct heap_item {
    uint64_t time;
    union {
        double rate;
        struct run *run;
    };
};

/* The latest time is first. */
typedef ARRAY(struct heap_item) heap;

struct burden {
    heap layers; /* by the time back to which each rate reaches */
    double rate;
};

struct layer {
    struct heap_item item;
    uint32_t location;
};

struct spread {
    const struct study *study;
    struct location_blames *each;
    struct burden *burdens; /* by location, on member 0 */
    heap runs;
    uint64_t now;
    ARRAY(struct layer) fresh; /* from the waits that end now; they do not cover each other */
};

static inline trace_status heap_push(heap *heap, struct heap_item item)
{
    TRACE_TRY(array_reserve(heap, heap->count + 1));
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].time < item.time; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
    return TRACE_OK;
}

static inline void heap_replace_first(heap *heap, struct heap_item item)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && heap->items[child + 1].time > heap->items[child].time;
        if (heap->items[child].time <= item.time)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = item;
}

static inline void heap_pop(heap *heap)
{
    heap->count--;
    heap_replace_first(heap, heap->items[heap->count]);
}

static struct blame *blames_of(const struct spread *spread, const struct run *run)
{
    const struct study *study = spread->study;
    uint32_t first_wait = model_timeline(study->model, run->location)->first_wait;
    return &spread->each[run->location - study->first_location].blames[run->first - first_wait];
}

static void pack_charges(void *context, const struct run *run)
{
    const struct spread *spread = context;
    const struct rank *rank = study_rank_at(spread->study, run->location);
    const struct blame *blame = blames_of(spread, run);
    struct charge *charge = run->items;
    for (uint32_t i = run->first; i < run->end; i++) {
        const struct wait_state *wait = &rank->waits.items[i];
        const struct call *call = &rank->calls.items[wait->call];
        *charge++ = (struct charge){wait->until, call->enter, earlier(wait->until, call->leave),
                                    *blame++, wait->cause};
    }
}

static double collect(struct burden *burden, uint64_t begin, uint64_t end)
{
    double carried = 0;
    while (burden->layers.count && burden->layers.items->time >= begin) {
        struct heap_item layer = *burden->layers.items;
        carried += layer.rate * (double)overlap(begin, end, layer.time, end);
        heap_pop(&burden->layers);
        burden->rate =
            burden->layers.count && burden->rate > layer.rate ? burden->rate - layer.rate : 0;
    }
    return carried + burden->rate * (double)(end - begin);
}

static trace_status lay_fresh_rates(struct spread *spread)
{
    for (size_t i = 0; i < spread->fresh.count; i++) {
        struct heap_item layer = spread->fresh.items[i].item;
        struct burden *burden = &spread->burdens[spread->fresh.items[i].location];
        burden->rate += layer.rate;
        if (burden->layers.count && burden->layers.items->time == layer.time)
            burden->layers.items->rate += layer.rate;
        else
            TRACE_TRY(heap_push(&burden->layers, layer));
    }
    spread->fresh.count = 0;
    return TRACE_OK;
}

static trace_status hand_on(struct spread *spread, uint32_t location, struct charge *charge)
{
    if (charge->until != spread->now)
        TRACE_TRY(lay_fresh_rates(spread));
    spread->now = charge->until;
    uint64_t explained = charge->blame.explained;
    double carried = collect(&spread->burdens[location], charge->begin, charge->end);
    charge->blame.carried = delay_round(carried);
    if (explained == 0)
        return TRACE_OK;
    double rate = (carried + (double)(charge->end - charge->begin)) / (double)explained;
    return array_push(&spread->fresh, (struct layer){{charge->blame.since, {rate}}, charge->cause});
}

static void store_carried(const struct spread *spread, const struct run *run,
                          const struct charge *charges)
{
    struct blame *blames = blames_of(spread, run);
    for (uint32_t i = 0; i < run->end - run->first; i++)
        blames[i].carried = charges[i].blame.carried;
}

static trace_status take_carried(void *context, const void *letter)
{
    const struct run *run = letter;
    store_carried(context, run, (const void *)(run + 1));
    return TRACE_OK;
}

static trace_status return_run(const struct spread *spread, const struct run *run)
{
    uint32_t rank = spread->study->model->defs.locations.items[run->location].rank;
    if (model_owns(spread->study->model, rank)) {
        store_carried(spread, run, run->items);
        return TRACE_OK;
    }
    size_t size = (run->end - run->first) * sizeof(struct charge);
    struct run *letter =
        batch_write(spread->study->batch, 0, study_owner(spread->study, rank), sizeof *run + size);
    if (!letter)
        return TRACE_NO_MEMORY;
    *letter = *run;
    memcpy(letter + 1, run->items, size);
    return TRACE_OK;
}

static struct charge *last_left(const struct run *run)
{
    return (struct charge *)run->items + run->left - 1;
}

static trace_status spread_slice(void *context, struct run *runs, size_t count)
{
    struct spread *spread = context;
    for (struct run *run = runs; run < runs + count; run++)
        TRACE_TRY(heap_push(&spread->runs, (struct heap_item){last_left(run)->until, .run = run}));
    while (spread->runs.count) {
        struct run *run = spread->runs.items->run;
        TRACE_TRY(hand_on(spread, run->location, last_left(run)));
        if (--run->left)
            heap_replace_first(&spread->runs,
                               (struct heap_item){last_left(run)->until, .run = run});
        else
            heap_pop(&spread->runs);
    }
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(return_run(spread, &runs[i]));
    return TRACE_OK;
}

trace_status delay_spread(const struct study *study, struct location_blames *each)
{
    size_t locations = study->team->member == 0 ? study->model->defs.locations.count : 0;
    struct spread spread = {study, each,
                            .burdens = study_allocate(study, locations, sizeof(struct burden))};
    if (!spread.burdens)
        return TRACE_NO_MEMORY;
    trace_status status = relay_waits(
        study, (struct relay){&spread, .item_size = sizeof(struct charge), .pack = pack_charges,
                              .sweep = spread_slice, .answer = take_carried});
    for (size_t i = 0; i < locations; i++)
        array_free(&spread.burdens[i].layers);
    free(spread.burdens);
    array_free(&spread.runs);
    array_free(&spread.fresh);
    return status;
}
