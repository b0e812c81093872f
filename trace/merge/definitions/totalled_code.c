#include "trace/merge/definitions/totalled_code.h"

static const struct entered_code UNKNOWN_CODE = {LOCAL_UNDEFINED, LOCAL_UNDEFINED};

static trace_status find_record(struct site_finder *finder, unsigned kind, uint64_t first,
                                uint64_t address, uint64_t path, uint64_t tick,
                                struct entered_code *code)
{
    const struct journal_record record = {.kind = kind, .fields = {first, address, path}};
    return sites_find_code_at(finder, &record, tick, code);
}

/* `key` starts with a site, or with the same of a FILE_CALL. */
static trace_status find_call(struct site_finder *finder, unsigned kind, const uint64_t *key,
                              uint64_t tick, struct entered_code *code)
{
    return key[0] ? find_record(finder, kind, key[0] - 1, key[1], key[2], tick, code) : TRACE_OK;
}

trace_status totalled_find_call(struct site_finder *finder, const struct totals_site *site,
                                uint64_t tick, struct entered_code *code)
{
    *code = UNKNOWN_CODE;
    return find_call(finder, JOURNAL_ENTER,
                     (const uint64_t[]){site->function, site->address, site->path}, tick, code);
}

static trace_status find_region(struct site_finder *finder, const uint64_t *key, uint64_t tick,
                                struct entered_code *code)
{
    bool is_known = key[1] && (key[0] == JOURNAL_REGION_ENTER || key[0] == JOURNAL_FUNCTION_ENTER);
    return is_known ? find_record(finder, key[0], key[1] - 1, 0, 0, tick, code) : TRACE_OK;
}

static trace_status find_construct(struct site_finder *finder, const uint64_t *key, uint64_t tick,
                                   struct totalled_code *code)
{
    uint64_t kind = key[0], around = key[TOTALS_CONSTRUCT_AROUND];
    if (kind <= UINT8_MAX && journal_opens_construct(kind) && (key[1] || key[2]))
        TRACE_TRY(find_record(finder, kind, key[1], key[2], key[3], tick, &code->own));
    return around ? sites_find_construct(finder->defs, CONSTRUCT_PARALLEL, around, tick,
                                         &code->from.region)
                  : TRACE_OK;
}

static trace_status find_stack(struct site_finder *finder, const uint64_t *key, size_t keys,
                               uint64_t tick, uint32_t *site)
{
    const struct journal_record sample = {.kind = JOURNAL_SAMPLE, .fields = {key[1]}};
    struct site_frames callers;
    callers.count = 0;
    for (size_t i = 2; i < keys; i++)
        site_frames_add(&callers, key[i]);
    return key[1] ? sites_find(finder, &sample, &callers, tick, site) : TRACE_OK;
}

trace_status totalled_find_code(struct site_finder *finder, enum totals_kind kind,
                                const uint64_t *key, size_t keys, const uint64_t *values,
                                uint64_t tick, struct totalled_code *code)
{
    const struct totals_shape *shape = &totals_shapes[kind];
    if (shape->has_longest && values[shape->values - 2])
        tick = values[shape->values - 1];
    *code = (struct totalled_code){UNKNOWN_CODE, UNKNOWN_CODE};
    switch (kind) {
    case TOTALS_CALLS:
    case TOTALS_HANDLES:
        return find_call(finder, JOURNAL_ENTER, key, tick, &code->own);
    case TOTALS_SEGMENT:
    case TOTALS_USAGE:
        TRACE_TRY(find_call(finder, JOURNAL_ENTER, key, tick, &code->from));
        return find_call(finder, JOURNAL_ENTER, key + 3, tick, &code->own);
    case TOTALS_COLLECTIVE:
        return find_call(finder, JOURNAL_ENTER, (const uint64_t[]){key[0], 0, 0}, tick, &code->own);
    case TOTALS_FILE_CALLS:
        return find_call(finder, JOURNAL_FILE_CALL, key, tick, &code->own);
    case TOTALS_REGION:
        TRACE_TRY(find_region(finder, key + 2, tick, &code->from));
        return find_region(finder, key, tick, &code->own);
    case TOTALS_CONSTRUCT:
        return find_construct(finder, key, tick, code);
    case TOTALS_COUNTER:
        return find_region(finder, key + 2, tick, &code->own);
    case TOTALS_SAMPLES:
        return find_stack(finder, key, keys, tick, &code->own.site);
    default:
        return TRACE_OK;
    }
}

struct row_collector {
    struct site_finder *finder;
    uint64_t tick;
    trace_status status;
};

static void collect_row(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                        const uint64_t *values)
{
    struct row_collector *collector = context;
    if (collector->status == TRACE_OK)
        collector->status = totalled_find_code(collector->finder, kind, key, keys, values,
                                               collector->tick, &(struct totalled_code){0});
}

static trace_status collect_state(struct site_finder *finder, const struct totals_state *state)
{
    struct entered_code code;
    for (size_t i = 0; i < state->depth; i++) {
        const struct totals_frame *frame = &state->frames[i];
        if (frame->kind)
            TRACE_TRY(find_record(finder, frame->kind, frame->fields[0], frame->fields[1],
                                  frame->fields[2], frame->entered, &code));
    }
    for (size_t i = 0; i < state->request_count; i++)
        TRACE_TRY(
            totalled_find_call(finder, &state->requests[i].site, state->requests[i].posted, &code));
    return totalled_find_call(finder, &state->last_call, state->time, &code);
}

static trace_status collect_stream(struct site_finder *finder, const struct journal_stream *stream,
                                   struct totals_state *state, byte_array *bytes)
{
    for (size_t i = 0; i < stream->stretches.count; i++) {
        TRACE_TRY(
            journal_read_bytes(finder->journal, stream, stream->stretches.items[i].edge, bytes));
        totals_state_clear(state);
        totals_state_decode(state, span_of(bytes));
        TRACE_TRY(collect_state(finder, state));
    }
    struct row_collector collector = {
        finder, stream->stretches.items[stream->stretches.count - 1].end, TRACE_OK};
    TRACE_TRY(journal_read_bytes(finder->journal, stream, stream->totals, bytes));
    totals_read(&(struct totals_reader){&collector, collect_row, NULL, 0}, span_of(bytes));
    return collector.status;
}

trace_status totalled_collect(struct site_finder *finder, const struct journal_stream *stream)
{
    if (!stream->stretches.count)
        return TRACE_OK;
    struct totals_state *state = malloc(sizeof *state);
    byte_array bytes = {0};
    trace_status status = state ? collect_stream(finder, stream, state, &bytes) : trace_no_memory();
    array_free(&bytes);
    free(state);
    return status;
}
