#include "trace/merge/definitions/sites.h"

#include <string.h>

#include "trace/base/order.h"

static int compare_modules(const void *left, const void *right)
{
    const struct loaded_module *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
}

static bool is_same_module(const struct loaded_module *a, const struct loaded_module *b)
{
    return a->start == b->start && a->end == b->end && a->bias == b->bias && a->hash == b->hash;
}

void sites_sort_modules(struct local_defs *defs)
{
    struct loaded_module *modules = defs->modules.items;
    array_sort(&defs->modules, compare_modules);
    for (size_t i = 0, first = 0; i < defs->modules.count; i++) {
        if (modules[i].start != modules[first].start)
            first = i;
        modules[first].next_start = i + 1;
        modules[first].highest_end = later(modules[first].highest_end, modules[i].end);
        defs->modules_overlap |= i > 0 && modules[i].start < modules[i - 1].end &&
                                 !is_same_module(&modules[i], &modules[i - 1]);
    }
}

/* Of the modules that share a start with the one at `first`, the first that came after a tick. */
static size_t first_loaded_after(const struct loaded_module *modules, size_t first, uint64_t tick)
{
    size_t low = first, high = modules[first].next_start;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (modules[middle].time <= tick)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * After dlclose() an address can be reused. It is in the last module that was loaded there by then,
 * or else in the next, since the tracer may notice a module late.
 */
static const struct loaded_module *find_reused(const struct local_defs *defs, uint64_t address,
                                               uint64_t tick)
{
    const struct loaded_module *modules = defs->modules.items, *last = NULL, *next = NULL;
    for (size_t first = 0; first < defs->modules.count && modules[first].start <= address;
         first = modules[first].next_start) {
        if (address >= modules[first].highest_end)
            continue;
        const struct loaded_module *after = modules + first_loaded_after(modules, first, tick);
        if (after > modules + first && address < after[-1].end &&
            (!last || after[-1].order > last->order))
            last = after - 1;
        if (after < modules + modules[first].next_start && address < after->end &&
            (!next || after->order < next->order))
            next = after;
    }
    return last ? last : next;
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
    if (*local != LOCAL_UNDEFINED ||
        (table == TABLE_SITES && !local_has_room(defs, DETAIL_CALL_PATHS, known->count)))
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

/* The depths of the frames that a path keeps, outermost first. */
struct kept_frames {
    uint32_t count;
    unsigned level_used; /* the highest that took a frame away */
    uint16_t depths[SITES_MAX_FRAMES + 1];
};

static void choose_frames(unsigned level, const struct journal_record *record,
                          const struct site_frames *callers, uint32_t innermost,
                          struct kept_frames *kept)
{
    kept->count = 0;
    for (uint32_t depth = callers->count + 1; depth-- > innermost;) {
        /* Going back to an address's first frame leaves only calls that did happen. */
        for (uint32_t i = 0; level >= PATHS_WITHOUT_RECURSION && i < kept->count; i++)
            if (address_of(record, callers, kept->depths[i]) == address_of(record, callers, depth))
                kept->count = i;
        kept->depths[kept->count++] = depth;
    }
    kept->level_used = kept->count < callers->count + 1 - innermost ? PATHS_WITHOUT_RECURSION : 0;
    uint32_t most = level == PATHS_INNERMOST ? 1 : SHORT_PATH_FRAMES;
    if (level >= PATHS_SHORT && kept->count > most) {
        memmove(kept->depths, kept->depths + kept->count - most, most * sizeof *kept->depths);
        kept->count = most;
        kept->level_used = level;
    }
}

static trace_status find_path(struct local_defs *defs, const struct journal_record *record,
                              const struct site_frames *callers, uint64_t tick, bool as_path,
                              uint32_t *site)
{
    unsigned level = defs->budget->levels[DETAIL_CALL_PATHS];
    struct kept_frames kept;
    choose_frames(level, record, callers,
                  record->kind == JOURNAL_ENTER ? first_frame_of_user(defs, record, callers, tick)
                                                : 0,
                  &kept);
    local_give_up(defs, DETAIL_CALL_PATHS, kept.level_used);
    uint64_t caller = 0;
    *site = LOCAL_UNDEFINED;
    for (uint32_t i = 0; i < kept.count; i++) {
        uint64_t address = address_of(record, callers, kept.depths[i]);
        const struct loaded_module *module = find_module(defs, address, tick);
        if (address == UINT64_MAX || (module && module->flags & JOURNAL_MODULE_TRACER))
            continue;
        /* Code that is generated as the program runs has addresses without end. */
        if (!module && level == PATHS_INNERMOST) {
            address = 0;
            local_give_up(defs, DETAIL_CALL_PATHS, level);
        }
        struct unified_def head = def_at_address(UNIFIED_SITE, module, address);
        head.fields[2] = as_path ? caller : 0;
        TRACE_TRY(find_or_add(defs, &head, &defs->sites, TABLE_SITES, &caller, site));
        if (*site == LOCAL_UNDEFINED)
            break;
    }
    return TRACE_OK;
}

trace_status sites_find(struct local_defs *defs, const struct journal_record *record,
                        const struct site_frames *callers, uint64_t tick, uint32_t *site)
{
    return find_path(defs, record, callers, tick, true, site);
}

trace_status sites_find_function(struct local_defs *defs, uint64_t address, uint64_t tick,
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
        return sites_find_function(defs, record->fields[0], tick, &hash, region);
    enum journal_kind kind = record->kind == JOURNAL_ENTER ? JOURNAL_FUNCTION : JOURNAL_REGION;
    return local_find_region(defs, kind, record->fields[0], region);
}

static trace_status collect_record(struct local_defs *defs, struct journal_record *record,
                                   struct site_frames *callers, uint64_t tick, bool as_paths)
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
        status = find_path(defs, record, callers, tick, as_paths, &local);
    else if (record->kind == JOURNAL_FUNCTION_ENTER)
        status = sites_find_region(defs, record, tick, &local);
    record->memo[0] = alone;
    callers->count = 0;
    return status;
}

trace_status sites_collect(struct local_defs *defs, const struct journal *journal, bool as_paths)
{
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < journal->streams.count && status == TRACE_OK; i++) {
        const struct journal_stream *stream = &journal->streams.items[i];
        if (stream->kind != JOURNAL_STREAM_SAMPLES && stream->kind != JOURNAL_STREAM_CALLS)
            continue;
        struct journal_cursor cursor;
        struct journal_record *record;
        struct site_frames callers = {0};
        journal_cursor_start(&cursor, journal, stream);
        for (enum journal_step step;
             status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;) {
            if (step == JOURNAL_STEP_RECORD)
                status = collect_record(defs, record, &callers, cursor.position.time, as_paths);
            else
                callers.count = 0;
        }
        trace_status reading = journal_cursor_finish(&cursor);
        status = status == TRACE_OK ? reading : status;
    }
    return status;
}
