/* Follows a location's regions, and builds its calls and visits. */
#include "trace/read/scan.h"

bool scan_attribute(const struct scan *scan, const OTF2_AttributeList *list, enum attribute which,
                    OTF2_AttributeValue *value)
{
    uint32_t wanted = scan->globals->attributes[which], found;
    OTF2_Type type;
    /* Asking for an absent attribute by its id would raise one of OTF2's slow errors. */
    for (uint32_t i = list && wanted != NONE ? OTF2_AttributeList_GetNumberOfElements(list) : 0;
         i-- > 0;)
        if (OTF2_AttributeList_GetAttributeByIndex(list, i, &found, &type, value) == OTF2_SUCCESS &&
            found == wanted)
            return true;
    return false;
}

static uint64_t cut_to_window(const struct scan *scan, uint64_t time)
{
    return clamped(time, scan->model->from, scan->model->to);
}

/* Starts a call in `scan->pair`. One that ends before the window is taken back. */
static inline trace_status open_piece(struct scan *scan, uint64_t time, bool continued)
{
    struct rank *rank = scan->rank;
    scan->call = time < scan->model->to ? rank->calls.count : NONE;
    if (scan->call == NONE) {
        if (scan->line->last_pair == NONE)
            scan->line->last_pair = scan->pair;
        return TRACE_OK;
    }
    return array_push(&rank->calls, (struct call){.enter = later(time, scan->model->from),
                                                  .pair = scan->pair,
                                                  .continued = continued,
                                                  .wait = NONE});
}

/* Returns the piece, or NULL if it is not kept. */
static inline struct call *close_piece(struct scan *scan, uint64_t time)
{
    uint32_t call = scan->call;
    scan->idle_since = time;
    scan->call = NONE;
    if (call == NONE)
        return NULL;
    if (time < scan->model->from) {
        scan->rank->calls.count--;
        return NULL;
    }
    scan->line->uncut_leave = time;
    scan->rank->calls.items[call].leave = earlier(time, scan->model->to);
    return &scan->rank->calls.items[call];
}

trace_status scan_add_pause(struct scan *scan, uint32_t region, uint64_t begin, uint64_t end)
{
    TRACE_TRY(site_table_advance(scan->site_table, scan->globals,
                                 site_table_key(region, NONE, NONE), &scan->pair));
    TRACE_TRY(open_piece(scan, begin, false));
    close_piece(scan, end);
    return TRACE_OK;
}

static inline trace_status push_frame(struct scan *scan, uint32_t id, uint32_t region,
                                      struct frame **frame)
{
    size_t count = scan->stack.count;
    if (count == LIMIT_NESTING)
        return trace_fail("regions on rank %u nest more than %d deep, which is the limit",
                          scan->rank_number, LIMIT_NESTING);
    TRACE_TRY(array_reserve(&scan->stack, count + 1));
    *frame = &scan->stack.items[scan->stack.count++];
    **frame = (struct frame){scan->now,
                             id,
                             region,
                             NONE,
                             NONE,
                             scan->open_call,
                             count ? (*frame)[-1].caller : NONE,
                             count ? (*frame)[-1].depth : 0};
    return TRACE_OK;
}

static inline trace_status open_call(struct scan *scan, uint32_t id, uint32_t region,
                                     uint32_t context)
{
    struct frame *frame;
    if (scan->open_call != NONE)
        close_piece(scan, scan->now);
    else if (scan->paused || scan->knows_switches)
        TRACE_TRY(scan_pass_gaps(scan));
    TRACE_TRY(push_frame(scan, id, region, &frame));
    uint64_t key = site_table_key(region, context, frame->caller);
    if (__builtin_expect(scan->teams.stack.count != 0, 0)) {
        uint64_t in_team = key; /* so that the key can stay in a register */
        TRACE_TRY(site_table_key_in_team(scan->site_table, scan->globals,
                                         team_scan_part(&scan->teams), &in_team));
        key = in_team;
    }
    TRACE_TRY(site_table_advance(scan->site_table, scan->globals, key, &scan->pair));
    TRACE_TRY(open_piece(scan, scan->now, false));
    struct known_pair *pair = &scan->site_table->pairs.items[scan->pair];
    pair->use.visits++;
    pair->use.ticks += scan->now - earlier(scan->idle_since, scan->now);
    frame->site = pair->to;
    frame->index = scan->call;
    scan->open_call = scan->stack.count - 1;
    scan->completed = scan->has_send = false;
    scan->tests.count = 0;
    return TRACE_OK;
}

trace_status scan_open_unknown_call(struct scan *scan)
{
    return open_call(scan, NONE, scan->globals->unknown_region, NONE);
}

static trace_status resume_outer_call(struct scan *scan)
{
    struct frame *outer = &scan->stack.items[scan->open_call];
    TRACE_TRY(site_table_go_to(scan->site_table, outer->site, &scan->pair));
    TRACE_TRY(open_piece(scan, scan->now, true));
    if (outer->enter < scan->model->from) /* its first piece may have been taken back */
        outer->index = scan->call;
    scan->has_send = false;
    return TRACE_OK;
}

trace_status scan_interrupt_call(struct scan *scan, uint64_t begin)
{
    /* Records that came while recording was off may name the open piece, so that has to stay. */
    begin = later(begin, scan->stack.items[scan->open_call].enter);
    if (scan->now >= scan->model->from)
        begin = later(begin, scan->model->from);
    close_piece(scan, begin);
    TRACE_TRY(scan_add_pause(scan, scan->globals->pause_region, begin, scan->now));
    return resume_outer_call(scan);
}

/* Notes what matching must know of the calls at the window's edges. Out of line, for speed. */
__attribute__((noinline)) static void follow_edges(struct scan *scan, const struct call *kept,
                                                   enum mpi_group group)
{
    const struct frame *frame = &scan->stack.items[scan->open_call];
    if (kept && frame->enter < scan->model->from) {
        scan->line->early_call = frame->index;
        scan->line->uncut_enter = frame->enter;
    }
    bool is_idle = group == GROUP_IPROBE || (group == GROUP_TEST && !scan->completed);
    uint32_t index = kept ? kept - scan->rank->calls.items : NONE;
    if (kept || !is_idle)
        scan->last_poll = is_idle ? index : NONE;
    if (group == GROUP_PROBE || group == GROUP_IPROBE) {
        scan->last_probe = kept ? index : scan->last_poll;
        scan->probe_calls = scan->line->calls;
        scan->probe_is_later = !kept;
    }
}

/* `cut_off` is for a call that the trace never leaves. */
static inline trace_status close_call(struct scan *scan, const OTF2_AttributeList *attributes,
                                      bool cut_off)
{
    const struct frame *frame = &scan->stack.items[scan->open_call];
    const struct region *function = &scan->model->defs.regions.items[frame->region];
    enum mpi_group group = function->group;
    OTF2_AttributeValue count = {.uint64 = 1}, mark;
    bool annotated = attributes && OTF2_AttributeList_GetNumberOfElements(attributes);
    bool unfinished =
        cut_off || (annotated && scan_attribute(scan, attributes, ATTRIBUTE_UNFINISHED, &mark));
    bool folded = annotated && scan_attribute(scan, attributes, ATTRIBUTE_CALLS, &count);
    bool unmatched = annotated && scan_has(scan, attributes, ATTRIBUTE_TOTALLED);
    if (scan->has_send && scan->send.is_request)
        TRACE_TRY(scan_complete_early_send(scan));
    if (group == GROUP_FILE && scan->file_handle != NONE)
        TRACE_TRY(scan_end_file_call(scan, unfinished));
    if (unfinished)
        TRACE_TRY(scan_describe_unfinished(scan, attributes));
    struct call *call = close_piece(scan, scan->now);
    if (call) {
        call->unfinished = unfinished;
        call->folded = folded;
        call->idle_poll =
            group == GROUP_IPROBE || (group == GROUP_TEST && !scan->completed && !unmatched);
        if (unmatched)
            TRACE_TRY(array_push(&scan->line->totals.unmatched, call - scan->rank->calls.items));
        if (folded)
            TRACE_TRY(array_push(&scan->rank->folds,
                                 (struct fold){call - scan->rank->calls.items, count.uint64}));
    }
    if (scan->model->windowed)
        follow_edges(scan, call, group);
    if (group == GROUP_INIT || group == GROUP_FINALIZE)
        run_note_milestone(&scan->milestones, function, frame->enter, scan->now, unfinished);
    scan->line->calls++;
    scan->line->longest_call = later(scan->line->longest_call, scan->now - frame->enter);
    if (!scan->line->unfinished) {
        scan->line->last_site = frame->site;
        scan->line->last_enter = frame->enter;
        scan->line->last_leave = scan->now;
        scan->line->unfinished = unfinished;
    }
    scan->open_call = frame->outer_call;
    scan->stack.count--;
    return scan->open_call == NONE ? TRACE_OK : resume_outer_call(scan);
}

trace_status scan_close_unknown_call(struct scan *scan)
{
    return close_call(scan, NULL, false);
}

static bool makes_spans(const struct scan *scan, const struct region *region)
{
    return region_is_construct(region) && !scan->teams.is_off;
}

static bool is_visited(const struct scan *scan, const struct region *region)
{
    return region->kind == REGION_FILE
               ? scan_visits_file_calls(scan)
               : !makes_spans(scan, region) || region->kind == REGION_PARALLEL;
}

static bool has_detail(const struct region *region)
{
    return region->kind == REGION_COPY || region->kind == REGION_DEVICE_WAIT;
}

static trace_status open_visit(struct scan *scan, uint32_t id, uint32_t region, uint32_t context)
{
    const struct region *entered = &scan->model->defs.regions.items[region];
    struct frame *frame;
    TRACE_TRY(push_frame(scan, id, region, &frame));
    if (entered->kind == REGION_FILE) {
        TRACE_TRY(scan_enter_file_call(scan, context));
        if (!scan_visits_file_calls(scan))
            return TRACE_OK;
    }
    scan->last_visit = scan->now;
    if (makes_spans(scan, entered))
        TRACE_TRY(scan_enter_construct(scan, region, context));
    if (!region_is_construct(entered))
        frame->caller = region;
    if (!is_visited(scan, entered))
        return TRACE_OK;
    frame->depth++;
    if (scan->now >= scan->model->to)
        return TRACE_OK;
    frame->index = scan->line->visits.count;
    TRACE_TRY(
        array_push(&scan->line->visits, (struct visit){cut_to_window(scan, scan->now), 0, region,
                                                       frame->depth - 1, scan->enters_totalled}));
    return has_detail(entered) ? scan_detail_visit(scan, context) : TRACE_OK;
}

trace_status scan_open_visit(struct scan *scan, uint32_t region)
{
    return open_visit(scan, NONE, region, NONE);
}

/* Steps keep their numbers in a window. */
static trace_status drop_visit(struct scan *scan, uint32_t region)
{
    scan->line->visits.count--;
    scan->line->device_details.count -= has_detail(&scan->model->defs.regions.items[region]);
    if (scan->model->defs.regions.items[region].kind != REGION_STEP ||
        scan->line->visits.items[scan->line->visits.count].continued)
        return TRACE_OK;
    uint64_t steps = map_get(&scan->line->steps_before, region);
    return map_put(&scan->line->steps_before, region, steps == MAP_ABSENT ? 1 : steps + 1);
}

static trace_status close_frame(struct scan *scan, const OTF2_AttributeList *attributes,
                                bool cut_off)
{
    const struct frame *frame = &scan->stack.items[scan->stack.count - 1];
    if (frame->site != NONE)
        return close_call(scan, attributes, cut_off);
    const struct region *left = &scan->model->defs.regions.items[frame->region];
    OTF2_AttributeValue mark;
    if (makes_spans(scan, left))
        TRACE_TRY(scan_leave_construct(
            scan, cut_off || scan_attribute(scan, attributes, ATTRIBUTE_UNFINISHED, &mark)));
    if (left->kind == REGION_FILE)
        TRACE_TRY(scan_leave_file_call(scan, attributes, cut_off));
    if (!cut_off && (left->kind != REGION_FILE || scan_visits_file_calls(scan)))
        scan->last_visit = scan->now;
    if (scan->now < scan->model->from && is_visited(scan, left))
        TRACE_TRY(drop_visit(scan, frame->region));
    else if (frame->index != NONE)
        scan->line->visits.items[frame->index].leave = cut_to_window(scan, scan->now);
    scan->stack.count--;
    return TRACE_OK;
}

static inline trace_status enter_region(struct scan *scan, uint32_t id, uint32_t region,
                                        uint32_t context)
{
    if (region == NONE || region == RUN_REGION) {
        scan->flaws[FLAW_UNDEFINED] += region == NONE;
        return TRACE_OK;
    }
    return scan->model->defs.regions.items[region].kind == REGION_MPI
               ? open_call(scan, id, region, context)
               : open_visit(scan, id, region, context);
}

trace_status scan_enter(struct scan *scan, uint32_t id)
{
    return enter_region(scan, id, global_defs_index(scan->globals, DEF_REGION, id), NONE);
}

trace_status scan_leave_down_to(struct scan *scan, uint32_t depth)
{
    while (scan->stack.count > depth)
        TRACE_TRY(close_frame(scan, NULL, false));
    return TRACE_OK;
}

/* Regions that were entered since, and not left, end here too. */
static trace_status leave_unbalanced(struct scan *scan, uint32_t region,
                                     const OTF2_AttributeList *attributes)
{
    size_t count = scan->stack.count, above = 0;
    while (above < earlier(count, LIMIT_UNBALANCED) &&
           scan->stack.items[count - 1 - above].region != region)
        above++;
    bool found = above < earlier(count, LIMIT_UNBALANCED);
    if (region != NONE && region != RUN_REGION)
        scan->flaws[FLAW_UNBALANCED] += found ? above : 1;
    for (size_t i = 0; found && i <= above; i++)
        TRACE_TRY(close_frame(scan, i == above ? attributes : NULL, false));
    return TRACE_OK;
}

static OTF2_CallbackCode on_enter_at(void *context, uint64_t time, uint32_t id, uint32_t site)
{
    struct scan *scan = context;
    scan_clock(scan, time);
    return scan_proceed(
        scan, enter_region(scan, id, global_defs_index(scan->globals, DEF_REGION, id), site));
}

static OTF2_CallbackCode on_enter(EVENT_PARAMETERS, OTF2_RegionRef id)
{
    struct scan *scan = context;
    OTF2_AttributeValue site, bytes;
    bool has_site = scan_attribute(scan, attributes, ATTRIBUTE_SITE, &site);
    scan->copied_bytes =
        scan_attribute(scan, attributes, ATTRIBUTE_BYTES, &bytes) ? bytes.uint64 : 0;
    scan_clock(scan, later(time, scan->now));
    if (attributes && scan_keep_usage(scan, attributes) != TRACE_OK)
        return scan_proceed(scan, TRACE_NO_MEMORY);
    scan->enters_totalled = scan_has(scan, attributes, ATTRIBUTE_TOTALLED);
    OTF2_CallbackCode code =
        on_enter_at(context, time, id, has_site ? site.callingContextRef : NONE);
    scan->enters_totalled = false;
    return code;
}

static OTF2_CallbackCode on_leave(EVENT_PARAMETERS, OTF2_RegionRef id)
{
    struct scan *scan = context;
    scan_clock(scan, time);
    if (attributes && scan_keep_usage(scan, attributes) != TRACE_OK)
        return scan_proceed(scan, TRACE_NO_MEMORY);
    if (scan->stack.count && scan->stack.items[scan->stack.count - 1].id == id)
        return scan_proceed(scan, close_frame(scan, attributes, false));
    return scan_proceed(
        scan, leave_unbalanced(scan, global_defs_index(scan->globals, DEF_REGION, id), attributes));
}

/*
 * With unwinding on, Score-P enters and leaves calling contexts in place of regions, and a call's
 * site is the parent. So does our cut of a sampled trace, but it keeps the site as an attribute.
 */
static OTF2_CallbackCode on_context_enter(EVENT_PARAMETERS, OTF2_CallingContextRef id,
                                          uint32_t distance)
{
    (void)distance;
    struct scan *scan = context;
    const struct global_def *entry = global_defs_find(scan->globals, DEF_CONTEXT, id);
    uint32_t parent = entry ? entry->context.parent : NONE;
    OTF2_AttributeValue site;
    if (!scan_attribute(scan, attributes, ATTRIBUTE_SITE, &site))
        site.callingContextRef =
            global_defs_context_region(scan->globals, parent) == RUN_REGION ? NONE : parent;
    scan_clock(scan, time);
    if (attributes && scan_keep_usage(scan, attributes) != TRACE_OK)
        return scan_proceed(scan, TRACE_NO_MEMORY);
    return scan_proceed(scan,
                        enter_region(scan, NONE, global_defs_context_region(scan->globals, id),
                                     site.callingContextRef));
}

static OTF2_CallbackCode on_context_leave(EVENT_PARAMETERS, OTF2_CallingContextRef id)
{
    struct scan *scan = context;
    scan_clock(scan, time);
    if (attributes && scan_keep_usage(scan, attributes) != TRACE_OK)
        return scan_proceed(scan, TRACE_NO_MEMORY);
    return scan_proceed(
        scan, leave_unbalanced(scan, global_defs_context_region(scan->globals, id), attributes));
}

static OTF2_CallbackCode on_flush(EVENT_PARAMETERS, OTF2_TimeStamp stop)
{
    struct scan *scan = context;
    scan->line->flush_ticks +=
        overlap(scan_clock(scan, time), stop, scan->model->from, scan->model->to);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_program_begin(EVENT_PARAMETERS, OTF2_StringRef name, uint32_t count,
                                          const OTF2_StringRef *arguments)
{
    (void)name, (void)count, (void)arguments;
    scan_clock(context, time);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_program_end(EVENT_PARAMETERS, int64_t exit_status)
{
    (void)exit_status;
    scan_clock(context, time);
    return OTF2_CALLBACK_SUCCESS;
}

void scan_register_calls(struct event_callbacks *callbacks)
{
    callbacks->Enter = on_enter;
    callbacks->enter_at = on_enter_at;
    callbacks->Leave = on_leave;
    callbacks->CallingContextEnter = on_context_enter;
    callbacks->CallingContextLeave = on_context_leave;
    callbacks->BufferFlush = on_flush;
    callbacks->ProgramBegin = on_program_begin;
    callbacks->ProgramEnd = on_program_end;
}

void scan_begin_location(struct scan *scan, uint32_t location)
{
    scan->location = location;
    scan->line = model_timeline(scan->model, location);
    *scan->line = (struct timeline){.first_call = scan->rank->calls.count,
                                    .last_pair = NONE,
                                    .early_call = NONE,
                                    .first_event = UINT64_MAX,
                                    .last_site = NONE};
    scan->now = scan->idle_since = scan->last_visit = scan->stack.count = 0;
    scan->files.frame = NONE;
    scan->open_call = scan->call = scan->pair = scan->file_handle = NONE;
    scan->last_poll = scan->last_probe = NONE;
    scan->next_switch = scan->paused = 0;
    scan->stretches.samples = scan->stretches.samples_inside = 0;
    scan->stretches.records.count = scan->stretches.bins.count = scan->stretches.calls = 0;
    scan_begin_thread(scan);
}

trace_status scan_end_location(struct scan *scan)
{
    struct timeline *line = scan->line;
    scan->flaws[FLAW_UNBALANCED] += scan->stack.count;
    while (scan->stack.count)
        TRACE_TRY(close_frame(scan, NULL, true));
    TRACE_TRY(scan_end_gaps(scan));
    TRACE_TRY(file_calls_finish(&line->file_calls));
    line->end_call = scan->rank->calls.count;
    line->last_event = later(scan->now, line->ends_unrecorded ? 0 : line->unrecorded_until);
    line->first_event = earlier(line->first_event, line->last_event);
    if (line->last_pair == NONE) {
        line->last_pair = scan->pair;
        TRACE_TRY(site_table_go_to(scan->site_table, NONE, &line->last_pair));
    }
    return scan_finish_stretches(scan);
}
