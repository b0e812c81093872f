#include "trace/merge/definitions/sites.h"

#include "trace/base/order.h"

static int compare_modules(const void *left, const void *right)
{
    const struct loaded_module *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->time, b->time);
}

void sites_sort_modules(struct local_defs *defs)
{
    const struct loaded_module *modules = defs->modules.items;
    array_sort(&defs->modules, compare_modules);
    for (size_t i = 1; i < defs->modules.count; i++)
        defs->modules_overlap |= modules[i].start < modules[i - 1].end;
}

/* After dlclose() an address can be reused: take the last module loaded by then, or the first. */
static const struct loaded_module *find_reused(const struct local_defs *defs, uint64_t address,
                                               uint64_t tick)
{
    const struct loaded_module *best = NULL;
    for (size_t i = 0; i < defs->modules.count; i++) {
        const struct loaded_module *module = &defs->modules.items[i];
        if (address < module->start || address >= module->end)
            continue;
        if (!best || (best->time > tick ? module->time < best->time
                                        : module->time <= tick && module->time > best->time))
            best = module;
    }
    return best;
}

static const struct loaded_module *find_module(const struct local_defs *defs, uint64_t address,
                                               uint64_t tick)
{
    if (defs->modules_overlap)
        return find_reused(defs, address, tick);
    for (size_t low = 0, high = defs->modules.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct loaded_module *module = &defs->modules.items[middle];
        if (address < module->start)
            high = middle;
        else if (address >= module->end)
            low = middle + 1;
        else
            return module;
    }
    return NULL;
}

static struct unified_def def_at_address(enum unified_kind kind, const struct loaded_module *module,
                                         uint64_t address)
{
    return (struct unified_def){
        kind, 0, {module ? module->hash : 0, address - (module ? module->bias : 0)}};
}

/* `known` maps the hashes of entries to local numbers, which spares the lock of the unified
 * definitions. */
static trace_status find_or_add(struct local_defs *defs, const struct unified_def *head,
                                struct map *known, enum local_table table, uint64_t *hash,
                                uint32_t *local)
{
    *hash = hash_bytes(0, head, sizeof *head);
    *local = map_get(known, *hash);
    if (*local != LOCAL_UNDEFINED)
        return TRACE_OK;
    struct unified_reference added;
    TRACE_TRY(local_define(defs, head, NULL, &added));
    TRACE_TRY(local_list(defs, table, added.index, local));
    return map_put(known, *hash, *local);
}

/* A return address is after its call, possibly on the next line. */
static uint64_t address_of(const struct journal_record *record, const struct site_frames *callers,
                           uint32_t depth)
{
    if (depth > 0)
        return callers->addresses[depth - 1] - 1;
    return record->kind == JOURNAL_SAMPLE ? record->fields[0] : record->fields[1] - 1;
}

/* A call that came through a language binding belongs to the first frame outside the MPI. */
static uint32_t first_frame_of_user(const struct local_defs *defs,
                                    const struct journal_record *record,
                                    const struct site_frames *callers, uint64_t tick)
{
    for (uint32_t depth = 0; depth <= callers->count; depth++) {
        const struct loaded_module *module =
            find_module(defs, address_of(record, callers, depth), tick);
        if (!module || !(module->flags & (JOURNAL_MODULE_MPI | JOURNAL_MODULE_TRACER)))
            return depth;
    }
    return 0;
}

trace_status sites_find(struct local_defs *defs, const struct journal_record *record,
                        const struct site_frames *callers, uint64_t tick, uint32_t *site)
{
    uint32_t innermost =
        record->kind == JOURNAL_ENTER ? first_frame_of_user(defs, record, callers, tick) : 0;
    uint64_t caller = 0;
    *site = LOCAL_UNDEFINED;
    for (uint32_t depth = callers->count + 1; depth-- > innermost;) {
        uint64_t address = address_of(record, callers, depth);
        const struct loaded_module *module = find_module(defs, address, tick);
        if (address == UINT64_MAX || (module && module->flags & JOURNAL_MODULE_TRACER))
            continue;
        struct unified_def head = def_at_address(UNIFIED_SITE, module, address);
        head.fields[2] = caller;
        TRACE_TRY(find_or_add(defs, &head, &defs->sites, TABLE_SITES, &caller, site));
    }
    return TRACE_OK;
}

static trace_status find_function(struct local_defs *defs, uint64_t address, uint64_t tick,
                                  uint64_t *hash, uint32_t *region)
{
    struct unified_def head =
        def_at_address(UNIFIED_FUNCTION, find_module(defs, address, tick), address);
    return find_or_add(defs, &head, &defs->functions, TABLE_REGIONS, hash, region);
}

trace_status sites_find_region(struct local_defs *defs, const struct journal_record *record,
                               uint64_t tick, uint32_t *region)
{
    uint64_t hash;
    if (record->kind == JOURNAL_FUNCTION_ENTER)
        return find_function(defs, record->fields[0], tick, &hash, region);
    enum journal_kind kind = record->kind == JOURNAL_ENTER ? JOURNAL_FUNCTION : JOURNAL_REGION;
    return local_find_region(defs, kind, record->fields[0], region);
}

trace_status sites_define_throttled(struct local_defs *defs, uint64_t address, uint64_t tick,
                                    uint64_t calls)
{
    struct unified_def head = {UNIFIED_THROTTLED, 0, {defs->rank, 0, calls}};
    uint32_t region;
    TRACE_TRY(find_function(defs, address, tick, &head.fields[1], &region));
    return local_define(defs, &head, NULL, NULL);
}

static trace_status collect_record(struct local_defs *defs, struct journal_record *record,
                                   struct site_frames *callers, uint64_t tick)
{
    uint32_t local;
    if (record->kind == JOURNAL_FRAME)
        site_frames_add(callers, record->fields[0]);
    if (record->kind >= JOURNAL_FIRST_UNTIMED)
        return TRACE_OK;
    bool alone = callers->count == 0 && !defs->modules_overlap;
    trace_status status = TRACE_OK;
    if (alone && record->memo[0])
        return TRACE_OK;
    if (record->kind == JOURNAL_ENTER || record->kind == JOURNAL_SAMPLE)
        status = sites_find(defs, record, callers, tick, &local);
    else if (record->kind == JOURNAL_FUNCTION_ENTER)
        status = sites_find_region(defs, record, tick, &local);
    record->memo[0] = alone;
    callers->count = 0;
    return status;
}

trace_status sites_collect(struct local_defs *defs, const struct journal *journal,
                           bool samples_only)
{
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < journal->streams.count && status == TRACE_OK; i++) {
        const struct journal_stream *stream = &journal->streams.items[i];
        if (stream->kind != JOURNAL_STREAM_SAMPLES &&
            (samples_only || stream->kind != JOURNAL_STREAM_CALLS))
            continue;
        struct journal_cursor cursor;
        struct journal_record *record;
        struct site_frames callers = {0};
        journal_cursor_start(&cursor, journal, stream);
        for (enum journal_step step;
             status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;) {
            if (step == JOURNAL_STEP_RECORD)
                status = collect_record(defs, record, &callers, cursor.position.time);
            else
                callers.count = 0;
        }
        trace_status reading = journal_cursor_finish(&cursor);
        status = status == TRACE_OK ? reading : status;
    }
    return status;
}
