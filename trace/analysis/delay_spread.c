/*
 * Propagates the cost of each wait to the waits of its cause, from the last wait back to the first.
 * A wait adds a rate, its cost for each explained tick, over its cause's span; each of the cause's
 * waits then collects the rates that cover it. The order of the sums depends on the trace alone.
 */
#include <string.h>

#include "trace/analysis/delays.h"
#include "trace/analysis/sweep.h"

struct charge {
    uint64_t until, begin, end, ticks;
    struct wait_cost cost;
    uint32_t cause;
};

struct heap_item {
    uint64_t time;
    union {
        double rate;
        struct slice_part *part;
    };
};

/* The latest time is first. */
typedef ARRAY(struct heap_item) heap;

struct location_rates {
    heap by_start; /* by the time back to which each rate reaches */
    double rate;
};

struct new_rate {
    struct heap_item item;
    uint32_t location;
};

struct spread {
    const struct study *study;
    struct location_costs *each;
    struct location_rates *rates; /* by location, on member 0 */
    heap parts;
    uint64_t now;
    ARRAY(struct new_rate) fresh; /* from the waits that end now; they do not cover each other */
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

static struct wait_cost *costs_of(const struct spread *spread, const struct slice_part *part)
{
    const struct study *study = spread->study;
    uint32_t first_wait = model_timeline(study->model, part->location)->first_wait;
    return &spread->each[part->location - study->first_location].costs[part->first - first_wait];
}

static void pack_charges(void *context, const struct slice_part *part)
{
    const struct spread *spread = context;
    const struct rank *rank = study_rank_at(spread->study, part->location);
    const struct timeline *line = model_timeline(spread->study->model, part->location);
    const struct wait_cost *cost = costs_of(spread, part);
    struct charge *charge = part->items;
    for (uint32_t i = part->first; i < part->end; i++) {
        const struct wait_state *wait = &rank->waits.items[i];
        const struct call *call = &rank->calls.items[wait->call];
        struct instance waiting =
            delay_instance(spread->study->model, call, wait->until, line, part->location);
        *charge++ = (struct charge){wait->until, waiting.begin,
                                    waiting.end, delay_ticks(spread->study->model, call, waiting),
                                    *cost++,     wait->cause};
    }
}

static double collect(struct location_rates *rates, uint64_t begin, uint64_t end)
{
    double carried = 0;
    while (rates->by_start.count && rates->by_start.items->time >= begin) {
        struct heap_item added = *rates->by_start.items;
        carried += added.rate * (double)overlap(begin, end, added.time, end);
        heap_pop(&rates->by_start);
        rates->rate =
            rates->by_start.count && rates->rate > added.rate ? rates->rate - added.rate : 0;
    }
    return carried + rates->rate * (double)(end - begin);
}

static trace_status add_fresh_rates(struct spread *spread)
{
    for (size_t i = 0; i < spread->fresh.count; i++) {
        struct heap_item added = spread->fresh.items[i].item;
        struct location_rates *rates = &spread->rates[spread->fresh.items[i].location];
        rates->rate += added.rate;
        if (rates->by_start.count && rates->by_start.items->time == added.time)
            rates->by_start.items->rate += added.rate;
        else
            TRACE_TRY(heap_push(&rates->by_start, added));
    }
    spread->fresh.count = 0;
    return TRACE_OK;
}

static trace_status propagate(struct spread *spread, uint32_t location, struct charge *charge)
{
    if (charge->until != spread->now)
        TRACE_TRY(add_fresh_rates(spread));
    spread->now = charge->until;
    uint64_t explained = charge->cost.explained;
    double carried = collect(&spread->rates[location], charge->begin, charge->end);
    charge->cost.carried = delay_round(carried);
    if (explained == 0)
        return TRACE_OK;
    double rate = (carried + (double)charge->ticks) / (double)explained;
    return array_push(&spread->fresh,
                      (struct new_rate){{charge->cost.since, {rate}}, charge->cause});
}

static void store_carried(const struct spread *spread, const struct slice_part *part,
                          const struct charge *charges)
{
    struct wait_cost *costs = costs_of(spread, part);
    for (uint32_t i = 0; i < part->end - part->first; i++)
        costs[i].carried = charges[i].cost.carried;
}

static trace_status take_carried(void *context, const void *item)
{
    const struct slice_part *part = item;
    store_carried(context, part, (const void *)(part + 1));
    return TRACE_OK;
}

static trace_status return_part(const struct spread *spread, const struct slice_part *part)
{
    uint32_t rank = spread->study->model->defs.locations.items[part->location].rank;
    if (model_owns(spread->study->model, rank)) {
        store_carried(spread, part, part->items);
        return TRACE_OK;
    }
    size_t size = (part->end - part->first) * sizeof(struct charge);
    struct slice_part *item =
        batch_write(spread->study->batch, 0, study_owner(spread->study, rank), sizeof *part + size);
    if (!item)
        return TRACE_NO_MEMORY;
    *item = *part;
    memcpy(item + 1, part->items, size);
    return TRACE_OK;
}

static struct charge *last_left(const struct slice_part *part)
{
    return (struct charge *)part->items + part->left - 1;
}

static trace_status spread_slice(void *context, struct slice_part *parts, size_t count)
{
    struct spread *spread = context;
    for (struct slice_part *part = parts; part < parts + count; part++)
        TRACE_TRY(
            heap_push(&spread->parts, (struct heap_item){last_left(part)->until, .part = part}));
    while (spread->parts.count) {
        struct slice_part *part = spread->parts.items->part;
        TRACE_TRY(propagate(spread, part->location, last_left(part)));
        if (--part->left)
            heap_replace_first(&spread->parts,
                               (struct heap_item){last_left(part)->until, .part = part});
        else
            heap_pop(&spread->parts);
    }
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(return_part(spread, &parts[i]));
    return TRACE_OK;
}

trace_status delay_spread(const struct study *study, struct location_costs *each)
{
    size_t locations = study->team->member == 0 ? study->model->defs.locations.count : 0;
    struct spread spread = {
        study, each, .rates = study_allocate(study, locations, sizeof(struct location_rates))};
    if (!spread.rates)
        return TRACE_NO_MEMORY;
    trace_status status = sweep_waits(
        study, (struct sweep){&spread, .item_size = sizeof(struct charge), .pack = pack_charges,
                              .process = spread_slice, .answer = take_carried});
    for (size_t i = 0; i < locations; i++)
        array_free(&spread.rates[i].by_start);
    free(spread.rates);
    array_free(&spread.parts);
    array_free(&spread.fresh);
    return status;
}
