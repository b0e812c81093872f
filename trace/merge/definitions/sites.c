#include "trace/merge/definitions/sites.h"

#include "trace/base/order.h"
#include "trace/merge/definitions/modules.h"
#include "trace/merge/definitions/totalled_code.h"

#define UNKNOWN_FUNCTION "(unknown)"

#define NO_ADDRESS UINT64_MAX

/* What a record says of where it was made. */
struct recorded_place {
    uint64_t address, path;
    uint64_t body; /* of a construct, within that address */
    uint16_t role;
};

void sites_start(struct site_finder *finder, struct local_defs *defs, const struct journal *journal)
{
    *finder = (struct site_finder){.defs = defs, .journal = journal, .as_paths = true};
    defs->tables[TABLE_SITES].count = 0;
}

void sites_finish(struct site_finder *finder)
{
    paths_free(&finder->paths);
    map_free(&finder->sites);
    map_free(&finder->calls);
    map_free(&finder->addresses);
}

static trace_status read_paths_once(struct site_finder *finder)
{
    if (finder->has_read_paths)
        return TRACE_OK;
    finder->has_read_paths = true;
    return paths_read(&finder->paths, finder->journal);
}

static trace_status note_lost_paths(struct site_finder *finder)
{
    if (finder->has_lost_paths)
        return TRACE_OK;
    finder->has_lost_paths = true;
    return local_add_note(finder->defs, "rank %u lost the callers of some calls or samples",
                          finder->defs->rank);
}

static struct unified_def def_at_address(enum unified_kind kind, const struct loaded_module *module,
                                         uint64_t address)
{
    return (struct unified_def){
        kind, 0, {module ? module->hash : 0, address - (module ? module->bias : 0)}};
}

static trace_status find_script_function(struct site_finder *finder, uint64_t number,
                                         uint64_t *hash)
{
    TRACE_TRY(read_paths_once(finder));
    struct script_function *function = paths_find_function(&finder->paths, number);
    struct unified_reference added;
    if (!function) {
        struct unified_def head = {UNIFIED_SCRIPT_FUNCTION, sizeof UNKNOWN_FUNCTION - 1, {0}};
        TRACE_TRY(local_define(finder->defs, &head, UNKNOWN_FUNCTION, &added));
        *hash = added.hash;
        return note_lost_paths(finder);
    }
    if (!function->hash && !local_is_out_of_memory(finder->defs)) {
        struct unified_def head = {UNIFIED_SCRIPT_FUNCTION, function->size, {function->first_line}};
        TRACE_TRY(
            local_define(finder->defs, &head, finder->paths.texts.items + function->text, &added));
        function->hash = added.hash;
    }
    *hash = function->hash;
    return TRACE_OK;
}

static enum code_kind kind_of(const struct loaded_module *module)
{
    return !module                                  ? MODULE_KIND_UNKNOWN
           : module->flags & JOURNAL_MODULE_PROGRAM ? MODULE_KIND_PROGRAM
           : module->flags & JOURNAL_MODULE_MPI     ? MODULE_KIND_MPI
                                                    : MODULE_KIND_LIBRARY;
}

static trace_status describe_site(struct site_finder *finder, const struct stack_frame *frame,
                                  uint64_t caller, struct unified_def *head)
{
    *head = def_at_address(UNIFIED_SITE, frame->module, frame->address);
    head->fields[2] = finder->as_paths ? caller : 0;
    head->fields[3] = kind_of(frame->module) + frame->role;
    if (!stack_frame_is_script(frame))
        return TRACE_OK;
    uint64_t place = frame->address & ~JOURNAL_SCRIPT_FRAME;
    head->fields[1] = place & ((1 << JOURNAL_SCRIPT_LINE_BITS) - 1);
    head->fields[3] = MODULE_KIND_SCRIPT;
    return find_script_function(finder, place >> JOURNAL_SCRIPT_LINE_BITS, &head->fields[0]);
}

/* Sets `hash` to zero if there is no room. The map spares the lock of the unified definitions. */
static trace_status define_site(struct site_finder *finder, const struct stack_frame *frame,
                                uint64_t caller, uint64_t *hash)
{
    struct unified_def head;
    struct unified_reference added;
    TRACE_TRY(describe_site(finder, frame, caller, &head));
    *hash = hash_bytes(0, &head, sizeof head);
    if (map_get(&finder->sites, *hash) != MAP_ABSENT)
        return TRACE_OK;
    size_t count = finder->sites.count;
    if (finder->defs->budget->is_in_job) {
        /* It has room for more sites than other definitions only if they do share addresses. */
        if (finder->addresses.count < finder->defs->budget->per_rank)
            TRACE_TRY(map_put(&finder->addresses, hash_combine(head.fields[0], head.fields[1]), 0));
        count = later(count * UNIFIED_SITE_COST / UNIFIED_ENTRY_COST +
                          (caller ? finder->addresses.count : 0),
                      finder->addresses.count);
    }
    if (!local_has_room(finder->defs, DETAIL_CALL_PATHS, count)) {
        *hash = 0;
        return TRACE_OK;
    }
    TRACE_TRY(local_define(finder->defs, &head, NULL, &added));
    return map_put(&finder->sites, *hash, (uint64_t)LOCAL_UNDEFINED << 32 | added.index);
}

/* Only a site that an event names gets a local number, and a place in the mapping table. */
static trace_status list_site(struct site_finder *finder, uint64_t hash, uint32_t *site)
{
    struct map_cell *cell = map_probe(&finder->sites, hash);
    uint32_t index = cell->value;
    *site = cell->value >> 32;
    if (*site == LOCAL_UNDEFINED) {
        TRACE_TRY(local_list(finder->defs, TABLE_SITES, index, site));
        cell->value = (uint64_t)*site << 32 | index;
    }
    return TRACE_OK;
}

static bool is_same_frame(const struct stack_frame *a, const struct stack_frame *b)
{
    return a->address == b->address && a->module == b->module && a->role == b->role;
}

static trace_status define_path(struct site_finder *finder, const struct call_stack *stack,
                                uint32_t *site)
{
    uint32_t depth = 0;
    while (depth < stack->count && depth < finder->last_count &&
           is_same_frame(&stack->frames[depth], &finder->last_frames[depth]))
        depth++;
    uint64_t hash = depth ? finder->last_hashes[depth - 1] : 0;
    for (; depth < stack->count; depth++) {
        finder->last_count = depth;
        TRACE_TRY(define_site(finder, &stack->frames[depth], hash, &hash));
        if (!hash)
            return TRACE_OK;
        finder->last_frames[depth] = stack->frames[depth];
        finder->last_hashes[depth] = hash;
        finder->last_count++;
    }
    return hash ? list_site(finder, hash, site) : TRACE_OK;
}

/* A return address is after its call, possibly on the next line. */
static uint64_t address_of_call(uint64_t returned_to)
{
    return returned_to - !(returned_to & JOURNAL_SCRIPT_FRAME);
}

/* A TOTALS record starts with the kind and the fields of what it stands for. */
static const uint64_t *fields_of(const struct journal_record *record, unsigned *kind)
{
    bool is_total = record->kind == JOURNAL_TOTALS;
    *kind = is_total ? record->fields[0] : record->kind;
    return record->fields + is_total;
}

static struct recorded_place place_of(const struct journal_record *record)
{
    unsigned kind;
    const uint64_t *fields = fields_of(record, &kind);
    uint64_t call = address_of_call(fields[1]);
    switch (kind) {
    case JOURNAL_ENTER:
        return (struct recorded_place){call, fields[2], NO_ADDRESS, SITE_CALLS_MPI};
    case JOURNAL_REGION_ENTER:
        return (struct recorded_place){NO_ADDRESS, 0, NO_ADDRESS, 0};
    case JOURNAL_FILE_CALL:
    case JOURNAL_FILE_TOTALS:
        return (struct recorded_place){call, fields[2], NO_ADDRESS, 0};
    case JOURNAL_SAMPLE:
        return (struct recorded_place){fields[0], 0, NO_ADDRESS, SITE_IS_SAMPLED};
    case JOURNAL_FORK:
        return (struct recorded_place){call, fields[2], fields[0], SITE_CALLS_OPENMP};
    case JOURNAL_WAIT_BEGIN:
        return (struct recorded_place){call, 0, NO_ADDRESS, SITE_CALLS_OPENMP};
    default: /* a part, a task or an instrumented function */
        return (struct recorded_place){NO_ADDRESS, 0, fields[0], 0};
    }
}

/* Leaves out a frame whose address is unknown, and the tracer's. */
static void push_frame(const struct local_defs *defs, struct call_stack *stack, uint64_t address,
                       uint64_t tick)
{
    const struct loaded_module *module =
        stack->count ? stack->frames[stack->count - 1].module : NULL;
    if (address & JOURNAL_SCRIPT_FRAME)
        module = NULL;
    else if (!module || module->is_reused || address < module->start || address >= module->end)
        module = modules_find(defs, address, tick);
    if (address != NO_ADDRESS && !(module && module->flags & JOURNAL_MODULE_TRACER))
        stack->frames[stack->count++] = (struct stack_frame){address, module, 0};
}

/* A call that came through a language binding belongs to the first frame outside the MPI. */
static void pop_frames_of_mpi(struct call_stack *stack)
{
    uint32_t count = stack->count;
    while (count && kind_of(stack->frames[count - 1].module) == MODULE_KIND_MPI)
        count--;
    if (count) {
        stack->count = count;
        stack->frames[count - 1].role = SITE_CALLS_MPI;
    }
}

static trace_status find_stack(struct site_finder *finder, const struct recorded_place *place,
                               const struct site_frames *callers, uint64_t tick, uint32_t *site)
{
    struct local_defs *defs = finder->defs;
    struct call_stack stack;
    stack.count = 0;
    for (uint32_t i = callers->count; i-- > 0;)
        push_frame(defs, &stack, address_of_call(callers->addresses[i]), tick);
    push_frame(defs, &stack, place->address, tick);
    if (place->role == SITE_CALLS_MPI)
        pop_frames_of_mpi(&stack);
    else if (stack.count)
        stack.frames[stack.count - 1].role = place->role;
    local_give_up(defs, DETAIL_CALL_PATHS,
                  stack_reduce(&stack, defs->budget->levels[DETAIL_CALL_PATHS]));
    if (!(place->body & JOURNAL_SCRIPT_FRAME))
        stack.frames[stack.count++] =
            (struct stack_frame){place->body, modules_find(defs, place->body, tick), SITE_IS_BODY};
    return define_path(finder, &stack, site);
}

static trace_status find_path(struct site_finder *finder, const struct recorded_place *place,
                              uint64_t tick, uint32_t *site)
{
    uint64_t key =
        hash_combine(hash_combine(place->address, place->path), place->body + place->role);
    if (finder->defs->modules_overlap) {
        const struct loaded_module *module = modules_find(finder->defs, place->address, tick);
        key = hash_combine(key, module ? module->hash + module->bias : 0);
    }
    uint64_t known = map_get(&finder->calls, key);
    if (known != MAP_ABSENT) {
        *site = known;
        return TRACE_OK;
    }
    struct site_frames callers;
    callers.count = 0;
    TRACE_TRY(read_paths_once(finder));
    if (!paths_expand(&finder->paths, place->path, &callers))
        TRACE_TRY(note_lost_paths(finder));
    TRACE_TRY(find_stack(finder, place, &callers, tick, site));
    /* Once paths are cut, any number of them can share the sites that there is room for. */
    if (finder->calls.count == finder->defs->budget->per_rank)
        map_free(&finder->calls);
    return map_put(&finder->calls, key, *site);
}

trace_status sites_find(struct site_finder *finder, const struct journal_record *record,
                        const struct site_frames *callers, uint64_t tick, uint32_t *site)
{
    *site = LOCAL_UNDEFINED;
    if (record->kind == JOURNAL_FUNCTION_ENTER || record->kind == JOURNAL_REGION_ENTER)
        return TRACE_OK;
    const struct recorded_place place = place_of(record);
    return place.path && !callers->count ? find_path(finder, &place, tick, site)
                                         : find_stack(finder, &place, callers, tick, site);
}

static bool address_lasts(const struct local_defs *defs, uint64_t address,
                          const struct journal_cursor *cursor)
{
    const struct loaded_module *module = modules_find(defs, address, cursor->position.time);
    return (module && !module->is_reused) ||
           module == modules_find(defs, address, journal_cursor_latest(cursor));
}

/*
 * Whether the cursor's record, without FRAME records, means the same code to the end of its block.
 * A path always does, but the addresses that go with it need not.
 */
static bool is_lasting(const struct local_defs *defs, const struct journal_record *record,
                       const struct journal_cursor *cursor)
{
    if (!defs->modules_overlap)
        return true;
    const struct recorded_place place = place_of(record);
    return address_lasts(defs, place.address, cursor) && address_lasts(defs, place.body, cursor);
}

trace_status sites_find_function(struct local_defs *defs, uint64_t address, uint64_t tick,
                                 uint64_t *hash, uint32_t *region)
{
    struct unified_def head =
        def_at_address(UNIFIED_FUNCTION, modules_find(defs, address, tick), address);
    return local_find_or_add(defs, TABLE_REGIONS, &head, NULL, hash, region);
}

trace_status sites_find_construct(struct local_defs *defs, enum merged_construct construct,
                                  uint64_t address, uint64_t tick, uint32_t *region)
{
    uint64_t hash;
    struct unified_def head =
        def_at_address(UNIFIED_CONSTRUCT, modules_find(defs, address, tick), address);
    head.fields[2] = construct;
    head.fields[3] = construct >= CONSTRUCT_FIRST_WAIT ? SITE_CALLS_OPENMP : SITE_IS_BODY;
    return local_find_or_add(defs, TABLE_REGIONS, &head, NULL, &hash, region);
}

static trace_status find_region(struct local_defs *defs, const struct journal_record *record,
                                uint64_t tick, uint32_t *region)
{
    unsigned kind;
    const uint64_t *fields = fields_of(record, &kind);
    uint64_t hash;
    switch (kind) {
    case JOURNAL_ENTER:
        return local_find_region(defs, JOURNAL_FUNCTION, fields[0], region);
    case JOURNAL_REGION_ENTER:
    case JOURNAL_FILE_CALL:
    case JOURNAL_FILE_TOTALS:
        return local_find_region(defs, JOURNAL_REGION, fields[0], region);
    case JOURNAL_FUNCTION_ENTER:
        return sites_find_function(defs, fields[0], tick, &hash, region);
    case JOURNAL_WAIT_BEGIN:
        return sites_find_construct(defs, CONSTRUCT_FIRST_WAIT + earlier(fields[0], UINT8_MAX),
                                    address_of_call(fields[1]), tick, region);
    default:
        return sites_find_construct(
            defs, kind == JOURNAL_TASK_BEGIN ? CONSTRUCT_TASK : CONSTRUCT_PARALLEL, fields[0], tick,
            region);
    }
}

trace_status sites_look_up_code(struct site_finder *finder, struct journal_record *record,
                                const struct site_frames *callers,
                                const struct journal_cursor *cursor, struct entered_code *code)
{
    *code = (struct entered_code){0, LOCAL_UNDEFINED};
    TRACE_TRY(find_region(finder->defs, record, cursor->position.time, &code->region));
    TRACE_TRY(sites_find(finder, record, callers, cursor->position.time, &code->site));
    if (!callers->count && is_lasting(finder->defs, record, cursor)) {
        record->memo[0] = code->region + 1;
        record->memo[1] = code->site;
    }
    return TRACE_OK;
}

trace_status sites_find_code_at(struct site_finder *finder, const struct journal_record *record,
                                uint64_t tick, struct entered_code *code)
{
    static const struct site_frames no_callers;
    *code = (struct entered_code){LOCAL_UNDEFINED, LOCAL_UNDEFINED};
    TRACE_TRY(find_region(finder->defs, record, tick, &code->region));
    return sites_find(finder, record, &no_callers, tick, &code->site);
}

static trace_status collect_record(struct site_finder *finder, struct journal_record *record,
                                   struct site_frames *callers, const struct journal_cursor *cursor)
{
    uint64_t tick = cursor->position.time;
    uint32_t local;
    unsigned kind = record->kind;
    if (kind == JOURNAL_FRAME)
        site_frames_add(callers, record->fields[0]);
    if (kind >= JOURNAL_FIRST_UNTIMED)
        return TRACE_OK;
    bool alone = callers->count == 0;
    if (alone && record->memo[0])
        return TRACE_OK;
    bool is_construct = journal_opens_construct(kind) ||
                        (kind == JOURNAL_TOTALS && sites_can_be_totalled(record->fields[0]));
    if (is_construct || kind == JOURNAL_FUNCTION_ENTER)
        TRACE_TRY(find_region(finder->defs, record, tick, &local));
    if (is_construct || kind <= JOURNAL_SAMPLE || kind == JOURNAL_FILE_CALL ||
        kind == JOURNAL_FILE_TOTALS)
        TRACE_TRY(sites_find(finder, record, callers, tick, &local));
    record->memo[0] = alone && is_lasting(finder->defs, record, cursor);
    callers->count = 0;
    return TRACE_OK;
}

trace_status sites_collect(struct local_defs *defs, const struct journal *journal, bool as_paths)
{
    struct site_finder finder;
    sites_start(&finder, defs, journal);
    finder.as_paths = as_paths;
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < journal->streams.count && status == TRACE_OK; i++) {
        const struct journal_stream *stream = &journal->streams.items[i];
        if (!journal_stream_is_of_thread(stream))
            continue;
        struct journal_cursor cursor;
        struct journal_record *record;
        struct site_frames callers = {0};
        journal_cursor_start(&cursor, journal, stream);
        for (enum journal_step step;
             status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;) {
            if (step == JOURNAL_STEP_RECORD)
                status = collect_record(&finder, record, &callers, &cursor);
            else
                callers.count = 0;
        }
        trace_status reading = journal_cursor_finish(&cursor);
        status = status == TRACE_OK ? reading : status;
        if (status == TRACE_OK)
            status = totalled_collect(&finder, stream);
    }
    sites_finish(&finder);
    return status;
}
