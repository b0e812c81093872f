/*
 * The body of the .prv, which is in order of time across all threads. It is made in slices of time:
 * workers write each thread's steps into buffers, and a radix sort orders them. So a step costs the
 * same for any number of ranks.
 */
#include "trace/base/order.h"
#include "trace/base/spill/spill.h"
#include "viewer/cli/cli.h"
#include "viewer/export/paraver/records.h"

/* A slice fits the cache, unless threads are so many that visiting them all would dominate. */
enum { SAMPLE_STRIDE = 64, ITEMS_PER_SLICE = 1 << 13, ITEMS_PER_THREAD = 8 };
/* With the model in scratch, each visit maps a thread again, so a slice is as large as fits. */
enum { BYTES_PER_ITEM = 2048 };
enum { RANGES_PER_WORKER = 4, DIGIT_BITS = 11, STEPS_FETCHED_AHEAD = 8 };

struct written_step {
    uint64_t time;
    uint64_t offset : 48, buffer : 16;
    uint64_t size;
};

typedef ARRAY(struct written_step) step_array;

/* Tasks whose text one worker writes at a time. */
struct task_range {
    struct prv_buffer buffer;
    step_array steps;
    uint32_t first_task, end_task;
};

struct prv_body {
    struct paraver *paraver;
    const struct exported_trace *trace;
    FILE *stream;
    unsigned workers;
    struct prv_thread *threads;  /* by location */
    operation_array *operations; /* by task */
    struct task_range *ranges;
    size_t range_count;
    ARRAY(uint64_t) slice_ends;
    uint64_t slice_end; /* the last time of the current slice */
    step_array steps, spare;
};

static trace_status start_range(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct prv_body *body = context;
    struct task_range *range = &body->ranges[index];
    uint64_t tasks = body->trace->selection.count;
    *range = (struct task_range){.buffer = {.paraver = body->paraver, .threads = body->threads},
                                 .first_task = tasks * index / body->range_count,
                                 .end_task = tasks * (index + 1) / body->range_count};
    for (uint32_t task = range->first_task; task < range->end_task; task++)
        records_start_task(&range->buffer, task, &body->operations[task]);
    return range->buffer.status;
}

/* Takes the time of every so many items, which lie `stride` bytes apart. */
static trace_status sample_times(struct prv_body *body, const void *items, size_t stride,
                                 size_t first, size_t end, uint32_t location)
{
    for (size_t i = first + hash_combine(0, location) % SAMPLE_STRIDE; i < end; i += SAMPLE_STRIDE)
        TRACE_TRY(
            array_push(&body->slice_ends, *(const uint64_t *)((const char *)items + i * stride)));
    return TRACE_OK;
}

/* Each of these structures starts with its time. */
#define SAMPLE_TIMES(array, first, end)                                                            \
    sample_times(body, (array).items, sizeof *(array).items, first, end, thread->location)

static trace_status choose_slices(struct prv_body *body)
{
    size_t locations = body->paraver->defs->locations.count, kept = 0, threads = 0;
    for (const struct prv_thread *thread = body->threads; thread < body->threads + locations;
         thread++) {
        const struct timeline *line = thread->line;
        if (!thread->has_step)
            continue;
        threads++;
        TRACE_TRY(SAMPLE_TIMES(thread->rank->calls, line->first_call, line->end_call));
        TRACE_TRY(SAMPLE_TIMES(line->visits, 0, line->visits.count));
        TRACE_TRY(SAMPLE_TIMES(line->spans, 0, line->spans.count));
        TRACE_TRY(SAMPLE_TIMES(line->samples, 0, line->samples.count));
        TRACE_TRY(SAMPLE_TIMES(line->readings, 0, line->readings.count));
    }
    array_sort(&body->slice_ends, compare_keys);
    size_t least = later(ITEMS_PER_SLICE, ITEMS_PER_THREAD * threads);
    size_t step = later(least, spill_working_set() / BYTES_PER_ITEM) / SAMPLE_STRIDE;
    for (size_t i = step; i < body->slice_ends.count; i += step)
        body->slice_ends.items[kept++] = body->slice_ends.items[i];
    body->slice_ends.count = kept;
    return array_push(&body->slice_ends, UINT64_MAX);
}

static trace_status write_thread(struct prv_body *body, struct task_range *range,
                                 struct prv_thread *thread)
{
    while (thread->has_step && thread->due <= body->slice_end) {
        struct written_step step = {thread->due, range->buffer.text.count, range - body->ranges, 0};
        records_take_step(&range->buffer, thread);
        TRACE_TRY(range->buffer.status);
        step.size = range->buffer.text.count - step.offset;
        TRACE_TRY(array_push(&range->steps, step));
    }
    return TRACE_OK;
}

static trace_status write_range(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct prv_body *body = context;
    struct task_range *range = &body->ranges[index];
    range->buffer.text.count = range->steps.count = 0;
    for (uint32_t task = range->first_task; task < range->end_task; task++)
        RANK_EACH_LOCATION (location, body->paraver->defs, body->trace->selection.ranks[task])
            TRACE_TRY(write_thread(body, range, &body->threads[location]));
    return TRACE_OK;
}

static void sort_by_digit(const step_array *from, step_array *to, uint64_t earliest, unsigned shift)
{
    enum { DIGITS = 1 << DIGIT_BITS };
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < from->count; i++)
        starts[((from->items[i].time - earliest) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < from->count; i++)
        to->items[starts[((from->items[i].time - earliest) >> shift) % DIGITS]++] = from->items[i];
    to->count = from->count;
}

/* Steps at one time keep their order, which is that of the threads. */
static trace_status sort_steps(struct prv_body *body)
{
    uint64_t earliest = UINT64_MAX, latest = 0;
    body->steps.count = 0;
    for (const struct task_range *range = body->ranges; range < body->ranges + body->range_count;
         range++) {
        for (size_t i = 0; i < range->steps.count; i++) {
            earliest = earlier(earliest, range->steps.items[i].time);
            latest = later(latest, range->steps.items[i].time);
            TRACE_TRY(array_push(&body->steps, range->steps.items[i]));
        }
    }
    TRACE_TRY(array_reserve(&body->spare, body->steps.count));
    for (unsigned shift = 0; shift < 64 && (latest - earliest) >> shift; shift += DIGIT_BITS) {
        step_array unsorted = body->steps;
        sort_by_digit(&unsorted, &body->spare, earliest, shift);
        body->steps = body->spare;
        body->spare = unsorted;
    }
    return TRACE_OK;
}

static const uint8_t *text_of(const struct prv_body *body, size_t index)
{
    const struct written_step *step = &body->steps.items[index];
    return body->ranges[step->buffer].buffer.text.items + step->offset;
}

static trace_status write_slice(struct prv_body *body)
{
    TRACE_TRY(workers_run(body->workers, body->range_count, write_range, body));
    TRACE_TRY(sort_steps(body));
    for (size_t i = 0; i < body->steps.count; i++) {
        if (i + STEPS_FETCHED_AHEAD < body->steps.count) {
            __builtin_prefetch(text_of(body, i + STEPS_FETCHED_AHEAD));
            __builtin_prefetch(text_of(body, i + STEPS_FETCHED_AHEAD) + 64);
        }
        fwrite_unlocked(text_of(body, i), 1, body->steps.items[i].size, body->stream);
    }
    return TRACE_OK;
}

static trace_status write_body(struct prv_body *body)
{
    TRACE_TRY(allocate_items(body->threads, body->paraver->defs->locations.count));
    TRACE_TRY(allocate_items(body->operations, body->trace->selection.count));
    if (!(body->ranges = array_allocate_aligned(body->range_count, sizeof *body->ranges)))
        return trace_no_memory();
    TRACE_TRY(workers_run(body->workers, body->range_count, start_range, body));
    for (const struct task_range *range = body->ranges; range < body->ranges + body->range_count;
         range++)
        if (range->buffer.text.count)
            fwrite_unlocked(range->buffer.text.items, 1, range->buffer.text.count, body->stream);
    TRACE_TRY(choose_slices(body));
    for (size_t i = 0; i < body->slice_ends.count && !ferror_unlocked(body->stream); i++) {
        cli_progress("writing", i, body->slice_ends.count);
        body->slice_end = body->slice_ends.items[i];
        TRACE_TRY(write_slice(body));
    }
    return TRACE_OK;
}

static void free_body(struct prv_body *body)
{
    for (size_t i = 0; body->threads && i < body->paraver->defs->locations.count; i++) {
        array_free(&body->threads[i].open);
        free(body->threads[i].activities);
        map_free(&body->threads[i].totals);
    }
    for (size_t i = 0; body->operations && i < body->trace->selection.count; i++)
        array_free(&body->operations[i]);
    for (size_t i = 0; body->ranges && i < body->range_count; i++) {
        array_free(&body->ranges[i].buffer.text);
        array_free(&body->ranges[i].steps);
    }
    free(body->threads);
    free(body->operations);
    free(body->ranges);
    array_free(&body->slice_ends);
    array_free(&body->steps);
    array_free(&body->spare);
}

trace_status paraver_write_body(struct paraver *paraver, unsigned workers, FILE *stream)
{
    size_t tasks = paraver->trace.selection.count;
    size_t ranges = clamped((uint64_t)workers * RANGES_PER_WORKER, 1, earlier(tasks, UINT16_MAX));
    struct prv_body body = {paraver, &paraver->trace, stream, workers, .range_count = ranges};
    trace_status status = write_body(&body);
    for (size_t i = 0; status == TRACE_OK && i < ranges; i++) {
        paraver->caller_frames = later(paraver->caller_frames, body.ranges[i].buffer.caller_frames);
        paraver->sample_frames = later(paraver->sample_frames, body.ranges[i].buffer.sample_frames);
    }
    free_body(&body);
    return status;
}
