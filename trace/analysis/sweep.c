#include "trace/analysis/sweep.h"

#include "trace/base/spill/spill.h"

/* A slice fits the cache, unless there are so many locations that visiting them all would dominate.
 */
enum { SAMPLE_STRIDE = 128, ITEMS_PER_SLICE = 1 << 15, ITEMS_PER_LOCATION = 16 };

/* Items are in a growing buffer, which may take half of what can be mapped. In a team, in two. */
enum { ROOM_PER_BYTE = 3, ROOM_PER_BYTE_IN_TEAM = 9 };

struct remainder {
    uint32_t first, end;
};

/* Parts, each followed by its items. It shares no cache line with another thread's. */
struct packed_parts {
    _Alignas(64) byte_array bytes;
};

struct sweep_state {
    const struct study *study;
    const struct sweep *sweep;
    struct remainder *remainders; /* for each of this member's locations */
    byte_array edges;             /* times at which a new slice starts */
    size_t slices_at_once;        /* that are packed in one visit to each location */
    bool stays_on_heap;
    size_t first_slice, end_slice;
    ARRAY(struct slice_part) parts;
    struct packed_parts *packed; /* by thread; in a team, all arrive in the first */
};

static trace_status sample_rank(void *context, uint32_t rank, unsigned worker)
{
    struct sweep_state *state = context;
    const struct sweep *sweep = state->sweep;
    RANK_EACH_LOCATION (at, &state->study->model->defs, rank) {
        struct remainder *rest = &state->remainders[at - state->study->first_location];
        sweep->range(state->study, sweep->context, at, &rest->first, &rest->end);
        for (uint32_t i = rest->first + hash_combine(0, at) % SAMPLE_STRIDE; i < rest->end;
             i += SAMPLE_STRIDE) {
            uint64_t time = sweep->time(state->study, sweep->context, at, i);
            TRACE_TRY(batch_send(state->study->batch, worker, 0, &time, sizeof time));
        }
    }
    return TRACE_OK;
}

static trace_status take_sample(void *context, const void *item)
{
    return bytes_append(&((struct sweep_state *)context)->edges, item, sizeof(uint64_t));
}

/* The items of one instant are in one slice, however many they are. */
static bool has_oversized_slice(const byte_array *edges)
{
    const uint64_t *times = (void *)edges->items;
    for (size_t i = 1; i < edges->count / sizeof *times; i++)
        if (times[i] == times[i - 1])
            return true;
    return false;
}

static trace_status plan_slices(struct sweep_state *state)
{
    const struct study *study = state->study;
    TRACE_TRY(study_each_rank(study, sample_rank, state));
    TRACE_TRY(batch_deliver(state->study->batch, take_sample, state));
    uint64_t *times = (void *)state->edges.items;
    size_t samples = state->edges.count / sizeof *times, kept = 0;
    size_t step = later(ITEMS_PER_SLICE, ITEMS_PER_LOCATION * study->model->defs.locations.count) /
                  SAMPLE_STRIDE;
    size_t room = study->team->size > 1 ? ROOM_PER_BYTE_IN_TEAM : ROOM_PER_BYTE;
    uint64_t items = study_items_at_once(study, room * state->sweep->item_size);
    state->slices_at_once = later(1, items / SAMPLE_STRIDE / step);
    if (samples > step)
        qsort(times, samples, sizeof *times, compare_keys);
    for (size_t i = step; i < samples; i += step)
        times[kept++] = times[i];
    state->edges.count = kept * sizeof *times;
    TRACE_TRY(team_broadcast(study->team, 0, &state->edges));
    state->stays_on_heap = items >= SAMPLE_STRIDE * step && !has_oversized_slice(&state->edges);
    return TRACE_OK;
}

/* The first of the remaining items that is not before the edge. It is near one end of them. */
static uint32_t find_edge(const struct sweep_state *state, uint32_t location, struct remainder rest,
                          uint64_t edge)
{
    const struct sweep *sweep = state->sweep;
    for (uint32_t jump = 1; rest.first < rest.end;
         jump = earlier(2 * (uint64_t)jump, LIMIT_RECORDS)) {
        uint32_t reach = earlier(jump, (rest.end - rest.first) / 2);
        uint32_t probe = sweep->backward ? rest.end - 1 - reach : rest.first + reach;
        if (sweep->time(state->study, sweep->context, location, probe) < edge)
            rest.first = probe + 1;
        else
            rest.end = probe;
    }
    return rest.first;
}

/* Without a team, a part is packed where it will be processed. NULL if memory ran out. */
static struct slice_part *add_part(struct sweep_state *state, unsigned worker, size_t size)
{
    if (state->study->team->size > 1)
        return batch_write(state->study->batch, worker, 0, size);
    byte_array *bytes = &state->packed[worker].bytes;
    if (array_reserve(bytes, bytes->count + size) != TRACE_OK)
        return NULL;
    bytes->count += size;
    return (void *)(bytes->items + bytes->count - size);
}

static size_t size_with_items(const struct sweep *sweep, const struct slice_part *part)
{
    return sizeof *part + (part->end - part->first) * sweep->item_size;
}

/* While a part travels, its `left` says which of the slices it is in. */
static trace_status pack_slice(struct sweep_state *state, uint32_t location, size_t slice,
                               unsigned worker)
{
    const struct sweep *sweep = state->sweep;
    const uint64_t *edges = (void *)state->edges.items;
    size_t last = state->edges.count / sizeof *edges;
    struct remainder *rest = &state->remainders[location - state->study->first_location];
    struct slice_part part = {location, rest->first, rest->end, slice - state->first_slice, NULL};
    if (slice < last && sweep->backward)
        rest->end = part.first = find_edge(state, location, *rest, edges[last - 1 - slice]);
    else if (slice < last)
        rest->first = part.end = find_edge(state, location, *rest, edges[slice]);
    if (part.first == part.end)
        return TRACE_OK;
    struct slice_part *item = add_part(state, worker, size_with_items(sweep, &part));
    if (!item)
        return TRACE_NO_MEMORY;
    *item = part;
    part.items = item + 1;
    sweep->pack(sweep->context, &part);
    return TRACE_OK;
}

static trace_status pack_rank(void *context, uint32_t rank, unsigned worker)
{
    struct sweep_state *state = context;
    RANK_EACH_LOCATION (at, &state->study->model->defs, rank)
        for (size_t slice = state->first_slice; slice < state->end_slice; slice++)
            TRACE_TRY(pack_slice(state, at, slice, worker));
    return TRACE_OK;
}

static trace_status take_part(void *context, const void *item)
{
    struct sweep_state *state = context;
    return bytes_append(&state->packed->bytes, item, state->study->batch->item_size);
}

/* The buffers are written again and again, which costs far more in scratch. */
static trace_status collect_slices(struct sweep_state *state)
{
    if (state->stays_on_heap)
        spill_pause();
    trace_status status = study_each_rank(state->study, pack_rank, state);
    if (status == TRACE_OK)
        status = batch_deliver(state->study->batch, take_part, state);
    if (state->stays_on_heap)
        spill_resume();
    return status;
}

static int compare_parts(const void *left, const void *right)
{
    const struct slice_part *a = left, *b = right;
    return a->left != b->left ? COMPARE(a->left, b->left) : COMPARE(a->location, b->location);
}

/* The buffer counts as empty afterwards, but keeps its bytes. */
static trace_status list_parts(struct sweep_state *state, byte_array *bytes)
{
    for (size_t at = 0; at < bytes->count;) {
        struct slice_part *part = (void *)(bytes->items + at);
        TRACE_TRY(array_push(&state->parts, *part));
        state->parts.items[state->parts.count - 1].items = part + 1;
        at += size_with_items(state->sweep, part);
    }
    bytes->count = 0;
    return TRACE_OK;
}

static trace_status process_slices(struct sweep_state *state)
{
    const struct sweep *sweep = state->sweep;
    state->parts.count = 0;
    for (unsigned i = 0; i < state->study->threads; i++)
        TRACE_TRY(list_parts(state, &state->packed[i].bytes));
    struct slice_part *parts = state->parts.items;
    array_sort(&state->parts, compare_parts);
    for (size_t first = 0, end = 0; first < state->parts.count; first = end) {
        for (uint32_t slice = parts[first].left;
             end < state->parts.count && parts[end].left == slice; end++)
            parts[end].left = parts[end].end - parts[end].first;
        TRACE_TRY(sweep->process(sweep->context, parts + first, end - first));
    }
    return TRACE_OK;
}

static trace_status sweep_slices(struct sweep_state *state)
{
    const struct study *study = state->study;
    const struct sweep *sweep = state->sweep;
    TRACE_TRY(plan_slices(state));
    size_t count = state->edges.count / sizeof(uint64_t) + 1;
    for (; state->first_slice < count; state->first_slice = state->end_slice) {
        state->end_slice = earlier(state->first_slice + state->slices_at_once, count);
        TRACE_TRY(collect_slices(state));
        TRACE_TRY(team_agree(study->team, process_slices(state)));
        if (sweep->answer)
            TRACE_TRY(batch_deliver(state->study->batch, sweep->answer, sweep->context));
    }
    return TRACE_OK;
}

trace_status sweep_run(const struct study *study, const struct sweep *sweep)
{
    struct sweep_state state = {.study = study, .sweep = sweep};
    state.remainders = study_allocate(study, study->locations, sizeof *state.remainders);
    state.packed = study_allocate(study, study->threads, sizeof *state.packed);
    trace_status status = state.remainders && state.packed ? sweep_slices(&state) : TRACE_NO_MEMORY;
    for (unsigned i = 0; state.packed && i < study->threads; i++)
        array_free(&state.packed[i].bytes);
    free(state.packed);
    free(state.remainders);
    array_free(&state.edges);
    array_free(&state.parts);
    return status;
}

static void wait_range(const struct study *study, void *context, uint32_t location, uint32_t *first,
                       uint32_t *end)
{
    (void)context;
    *first = model_timeline(study->model, location)->first_wait;
    *end = model_timeline(study->model, location)->end_wait;
}

static uint64_t wait_time(const struct study *study, void *context, uint32_t location,
                          uint32_t index)
{
    (void)context;
    return study_rank_at(study, location)->waits.items[index].until;
}

trace_status sweep_waits(const struct study *study, struct sweep sweep)
{
    sweep.backward = true;
    sweep.range = wait_range;
    sweep.time = wait_time;
    return sweep_run(study, &sweep);
}
