#include "trace/analysis/relay.h"

/* A slice fits the cache, unless there are so many locations that visiting them all would dominate.
 */
enum { SAMPLE_STRIDE = 128, ITEMS_PER_SLICE = 1 << 15, ITEMS_PER_LOCATION = 16 };

struct remainder {
    uint32_t first, end;
};

struct stream {
    const struct study *study;
    const struct relay *relay;
    struct remainder *remainders; /* for each of this member's locations */
    byte_array edges;             /* times at which a new slice starts */
    uint64_t edge;                /* of the current slice */
    bool is_last;
    ARRAY(struct run) runs;
    byte_array items;
};

static trace_status sample_rank(void *context, uint32_t rank, unsigned worker)
{
    struct stream *stream = context;
    const struct relay *relay = stream->relay;
    const struct process *process = &stream->study->model->defs.ranks.items[rank];
    for (uint32_t at = process->first_location; at < process->first_location + process->locations;
         at++) {
        struct remainder *rest = &stream->remainders[at - stream->study->first_location];
        relay->range(stream->study, relay->context, at, &rest->first, &rest->end);
        for (uint32_t i = rest->first + hash_combine(0, at) % SAMPLE_STRIDE; i < rest->end;
             i += SAMPLE_STRIDE) {
            uint64_t time = relay->time(stream->study, relay->context, at, i);
            TRACE_TRY(batch_send(stream->study->batch, worker, 0, &time, sizeof time));
        }
    }
    return TRACE_OK;
}

static trace_status take_sample(void *context, const void *letter)
{
    return bytes_append(&((struct stream *)context)->edges, letter, sizeof(uint64_t));
}

static trace_status plan_slices(struct stream *stream)
{
    const struct study *study = stream->study;
    TRACE_TRY(study_each_rank(study, sample_rank, stream));
    TRACE_TRY(batch_deliver(stream->study->batch, take_sample, stream));
    uint64_t *times = (void *)stream->edges.items;
    size_t samples = stream->edges.count / sizeof *times, kept = 0;
    size_t step = later(ITEMS_PER_SLICE, ITEMS_PER_LOCATION * study->model->defs.locations.count) /
                  SAMPLE_STRIDE;
    if (samples > step)
        qsort(times, samples, sizeof *times, compare_keys);
    for (size_t i = step; i < samples; i += step)
        times[kept++] = times[i];
    stream->edges.count = kept * sizeof *times;
    return team_broadcast(study->team, 0, &stream->edges);
}

/* The first of the remaining items that is not before the edge. It is near one end of them. */
static uint32_t find_edge(const struct stream *stream, uint32_t location, struct remainder rest)
{
    const struct relay *relay = stream->relay;
    for (uint32_t jump = 1; rest.first < rest.end;
         jump = earlier(2 * (uint64_t)jump, LIMIT_RECORDS)) {
        uint32_t reach = earlier(jump, (rest.end - rest.first) / 2);
        uint32_t probe = relay->backward ? rest.end - 1 - reach : rest.first + reach;
        if (relay->time(stream->study, relay->context, location, probe) < stream->edge)
            rest.first = probe + 1;
        else
            rest.end = probe;
    }
    return rest.first;
}

static trace_status pack_rank(void *context, uint32_t rank, unsigned worker)
{
    struct stream *stream = context;
    const struct relay *relay = stream->relay;
    const struct process *process = &stream->study->model->defs.ranks.items[rank];
    for (uint32_t at = process->first_location; at < process->first_location + process->locations;
         at++) {
        struct remainder *rest = &stream->remainders[at - stream->study->first_location];
        struct run run = {at, rest->first, rest->end, 0, NULL};
        if (!stream->is_last && relay->backward)
            rest->end = run.first = find_edge(stream, at, *rest);
        else if (!stream->is_last)
            rest->first = run.end = find_edge(stream, at, *rest);
        if (run.first == run.end)
            continue;
        struct run *letter = batch_write(stream->study->batch, worker, 0,
                                         sizeof run + (run.end - run.first) * relay->item_size);
        if (!letter)
            return TRACE_NO_MEMORY;
        *letter = run;
        run.items = letter + 1;
        relay->pack(relay->context, &run);
    }
    return TRACE_OK;
}

static trace_status take_run(void *context, const void *letter)
{
    struct stream *stream = context;
    const struct run *run = letter;
    TRACE_TRY(array_push(&stream->runs, *run));
    return bytes_append(&stream->items, run + 1, stream->study->batch->item_size - sizeof *run);
}

static trace_status sweep_slice(struct stream *stream)
{
    const struct relay *relay = stream->relay;
    uint8_t *items = stream->items.items;
    for (size_t i = 0; i < stream->runs.count; i++) {
        stream->runs.items[i].items = items;
        stream->runs.items[i].left = stream->runs.items[i].end - stream->runs.items[i].first;
        items += stream->runs.items[i].left * relay->item_size;
    }
    array_sort(&stream->runs, compare_indexes);
    return stream->runs.count ? relay->sweep(relay->context, stream->runs.items, stream->runs.count)
                              : TRACE_OK;
}

static trace_status stream_slices(struct stream *stream)
{
    const struct study *study = stream->study;
    const struct relay *relay = stream->relay;
    TRACE_TRY(plan_slices(stream));
    const uint64_t *edges = (void *)stream->edges.items;
    size_t count = stream->edges.count / sizeof *edges;
    for (size_t i = 0; i <= count; i++) {
        stream->is_last = i == count;
        if (!stream->is_last)
            stream->edge = edges[relay->backward ? count - 1 - i : i];
        stream->runs.count = stream->items.count = 0;
        TRACE_TRY(study_each_rank(study, pack_rank, stream));
        TRACE_TRY(batch_deliver(stream->study->batch, take_run, stream));
        TRACE_TRY(team_agree(study->team, sweep_slice(stream)));
        if (relay->answer)
            TRACE_TRY(batch_deliver(stream->study->batch, relay->answer, relay->context));
    }
    return TRACE_OK;
}

trace_status relay_run(const struct study *study, const struct relay *relay)
{
    struct stream stream = {.study = study, .relay = relay};
    stream.remainders = study_allocate(study, study->locations, sizeof *stream.remainders);
    trace_status status = stream.remainders ? stream_slices(&stream) : TRACE_NO_MEMORY;
    free(stream.remainders);
    array_free(&stream.edges);
    array_free(&stream.runs);
    array_free(&stream.items);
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

trace_status relay_waits(const struct study *study, struct relay relay)
{
    relay.backward = true;
    relay.range = wait_range;
    relay.time = wait_time;
    return relay_run(study, &relay);
}
