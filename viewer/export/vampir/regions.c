/* The records of regions and samples, as Enter and Leave or as calling contexts. */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* The survey cannot know yet whether the copy will write call paths, and must define all it needs.
 */
static bool follows_paths(const struct event_pass *pass)
{
    const struct cut *cut = pass->cut;
    return pass->writer ? cut->writes_paths : cut->globals.sampler != NONE && !cut->is_plain;
}

static const struct open_frame *innermost(const struct event_pass *pass)
{
    return pass->stack.count ? &pass->stack.items[pass->stack.count - 1] : NULL;
}

static OTF2_CallingContextRef site_of(const struct event_pass *pass,
                                      const OTF2_AttributeList *attributes)
{
    OTF2_AttributeValue site;
    return pass_attribute(pass, attributes, ATTRIBUTE_SITE, &site) ? site.callingContextRef : NONE;
}

/* The open regions, and beneath them a context's frames. */
static uint32_t find_path(struct event_pass *pass, OTF2_CallingContextRef context)
{
    uint32_t path = innermost(pass) ? innermost(pass)->path : NONE;
    if (context == NONE || pass->status != TRACE_OK)
        return path;
    uint64_t key = (uint64_t)path << 32 | context, known = map_get(&pass->found_paths, key);
    if (known != MAP_ABSENT)
        return known;
    pass->status = call_path_add_context(&pass->plan->paths, &pass->cut->globals, context, &path);
    if (pass->status == TRACE_OK)
        pass->status = map_put(&pass->found_paths, key, path);
    return path;
}

static OTF2_CallingContextRef id_of_path(const struct event_pass *pass, uint32_t path)
{
    return pass->cut->layout.free_context + pass->plan->path_numbers[path];
}

/* Makes it the current path, and returns its unwind distance. */
static uint32_t move_to_path(struct event_pass *pass, uint32_t path)
{
    uint32_t distance = call_path_distance(&pass->plan->paths, pass->path, path);
    pass->path = path;
    return distance;
}

static uint32_t depth_of(const struct event_pass *pass, OTF2_CallingContextRef id)
{
    const struct cut *cut = pass->cut;
    uint32_t depth = 0;
    for (uint32_t at = global_defs_index(&cut->globals, DEF_CONTEXT, id); at != NONE; depth++)
        at = cut->model.defs.contexts.items[at].parent;
    return depth;
}

/* That of one of the original's contexts, if all is new beneath the first `open` frames of the
 * stack. */
static uint32_t distance_from(const struct event_pass *pass, size_t open, OTF2_CallingContextRef id)
{
    const struct open_frame *outer = open ? &pass->stack.items[open - 1] : NULL;
    uint32_t depth = depth_of(pass, id);
    return depth - (outer && outer->is_context ? earlier(depth_of(pass, outer->id), depth) : 0) + 1;
}

/* The original's distance counts from the record before, so it holds only if the cut has that. */
static uint32_t unwind_distance(struct event_pass *pass, OTF2_CallingContextRef id,
                                uint32_t distance)
{
    bool holds = !pass->lacks_previous_context;
    pass->lacks_previous_context = false;
    return holds ? distance : distance_from(pass, pass->stack.count, id);
}

static void write_enter(struct event_pass *pass, const struct open_frame *frame, uint32_t distance)
{
    if (pass->cut->writes_paths)
        PASS_WRITE(pass, CallingContextEnter, id_of_path(pass, frame->path),
                   move_to_path(pass, frame->path));
    else if (frame->is_context)
        PASS_WRITE(pass, CallingContextEnter, frame->id,
                   unwind_distance(pass, frame->id, distance));
    else
        PASS_WRITE(pass, Enter, frame->id);
}

void pass_write_enter(struct event_pass *pass, const struct open_frame *frame)
{
    write_enter(pass, frame, frame->is_context ? distance_from(pass, 0, frame->id) : 0);
}

void pass_write_leave(struct event_pass *pass, const struct open_frame *frame)
{
    if (pass->cut->writes_paths) {
        PASS_WRITE(pass, CallingContextLeave, id_of_path(pass, frame->path));
        pass->path = call_path_at(&pass->plan->paths, frame->path)->parent;
    } else if (frame->is_context) {
        PASS_WRITE(pass, CallingContextLeave, frame->id);
    } else {
        PASS_WRITE(pass, Leave, frame->id);
    }
}

void pass_enter_open_regions(struct event_pass *pass)
{
    bool lacks_previous = pass->lacks_previous_context;
    pass->lacks_previous_context = false;
    size_t team = 0;
    for (size_t i = 0; pass_begin_teams(pass, i, &team), i < pass->stack.count; i++) {
        const struct open_frame *frame = &pass->stack.items[i];
        if (frame->site != NONE)
            pass_add_attribute(pass, ATTRIBUTE_SITE, frame->site);
        if (frame->bytes)
            pass_add_attribute(pass, ATTRIBUTE_BYTES, frame->bytes);
        write_enter(pass, frame, frame->is_context ? distance_from(pass, i, frame->id) : 0);
    }
    pass->lacks_previous_context = lacks_previous;
}

void pass_leave_open_regions(struct event_pass *pass)
{
    for (;;) {
        pass_end_teams(pass, pass->stack.count);
        pass_write_late_totals(pass, pass->stack.count);
        if (pass->stack.count == 0)
            return;
        pass_write_leave(pass, &pass->stack.items[--pass->stack.count]);
    }
}

static uint32_t path_of_frame(struct event_pass *pass, const struct open_frame *frame,
                              const OTF2_AttributeList *attributes)
{
    uint32_t path = find_path(pass, pass->open_calls ? NONE : site_of(pass, attributes));
    uint32_t region =
        frame->is_context
            ? global_defs_find(&pass->cut->globals, DEF_CONTEXT, frame->id)->context.region
            : frame->id;
    if (pass->status == TRACE_OK)
        pass->status = call_path_add_frame(&pass->plan->paths, region, NONE, &path);
    return path;
}

static bool is_of_kind(const struct event_pass *pass, uint32_t region, enum region_kind kind)
{
    return region < RUN_REGION && pass->cut->model.defs.regions.items[region].kind == kind;
}

static OTF2_CallbackCode enter(struct event_pass *pass, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, struct open_frame frame,
                               uint32_t distance)
{
    if (frame.region == NONE)
        return OTF2_CALLBACK_SUCCESS;
    bool is_of_mpi = is_of_kind(pass, frame.region, REGION_MPI),
         is_of_file = is_of_kind(pass, frame.region, REGION_FILE);
    frame.is_call = is_of_mpi || is_of_file;
    frame.site = NONE;
    pass->plan->has_enter |= !frame.is_context;
    if (follows_paths(pass))
        frame.path = path_of_frame(pass, &frame, attributes);
    if (pass_accept(pass, RECORD)) {
        write_enter(pass, &frame, distance);
        if (is_of_mpi && !pass->has_reposted)
            pass_repost_requests(pass);
    } else {
        pass->lacks_previous_context = true;
    }
    OTF2_AttributeValue bytes;
    if (!frame.is_call && pass->writer && pass->phase == BEFORE_WINDOW) {
        frame.site = site_of(pass, attributes);
        frame.bytes = pass_attribute(pass, attributes, ATTRIBUTE_BYTES, &bytes) ? bytes.uint64 : 0;
    } else if (!pass->writer) {
        pass_survey_enter(pass, position);
    }
    if (is_of_file && !pass->writer)
        pass->file_total = (struct file_total){position,
                                               0,
                                               frame.id,
                                               frame.path,
                                               site_of(pass, attributes),
                                               .is_context = frame.is_context};
    if (frame.is_call && pass->open_calls++ == 0) {
        pass->call_start.time = pass->now;
        pass->call_start.position = position;
        pass->call_start.records = pass->records->count;
    }
    if (pass->stack.count == LIMIT_NESTING)
        pass->status = trace_fail("regions on rank %u nest more than %d deep, which is the limit",
                                  pass->rank, LIMIT_NESTING);
    if (pass->status == TRACE_OK)
        pass->status = array_push(&pass->stack, frame);
    return pass_callback_code(pass);
}

/* Regions that were entered since, and not left, end here too. */
static OTF2_CallbackCode leave(struct event_pass *pass, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, uint32_t region)
{
    bool accepted = pass_accept(pass, RECORD);
    pass->lacks_previous_context = !accepted;
    if (!pass->writer && is_of_kind(pass, region, REGION_FILE))
        pass_survey_file_call(pass, position, attributes);
    pass->threads.last_leave.time = pass->now;
    pass->threads.last_leave.position = position;
    size_t count = pass->stack.count, reach = earlier(count, LIMIT_UNBALANCED), above = 0;
    while (above < reach && pass->stack.items[count - 1 - above].region != region)
        above++;
    for (size_t i = 0; above < reach && i <= above; i++) {
        const struct open_frame *frame = &pass->stack.items[--pass->stack.count];
        if (accepted)
            pass_write_leave(pass, frame);
        if (frame->is_call && --pass->open_calls == 0 && !pass->writer)
            pass_survey_call(pass, position);
    }
    return pass_callback_code(pass);
}

static uint32_t region_of(const struct event_pass *pass, OTF2_RegionRef id)
{
    return global_defs_index(&pass->cut->globals, DEF_REGION, id);
}

static uint32_t region_of_context(const struct event_pass *pass, OTF2_CallingContextRef id)
{
    return global_defs_context_region(&pass->cut->globals, id);
}

static OTF2_CallbackCode on_Enter(RECORD_PARAMETERS, OTF2_RegionRef id)
{
    return enter(context, RECORD, (struct open_frame){id, .region = region_of(context, id)}, 0);
}

static OTF2_CallbackCode on_Leave(RECORD_PARAMETERS, OTF2_RegionRef id)
{
    return leave(context, RECORD, region_of(context, id));
}

static OTF2_CallbackCode on_CallingContextEnter(RECORD_PARAMETERS, OTF2_CallingContextRef id,
                                                uint32_t distance)
{
    struct open_frame frame = {id, region_of_context(context, id), .is_context = true};
    return enter(context, RECORD, frame, distance);
}

static OTF2_CallbackCode on_CallingContextLeave(RECORD_PARAMETERS, OTF2_CallingContextRef id)
{
    return leave(context, RECORD, region_of_context(context, id));
}

/*
 * Returns whether the sample is still to be written, in its original form. One in an MPI call stays
 * at that call, so that a viewer charges the time to MPI. Its site keeps what was sampled.
 */
static bool take_sample(struct event_pass *pass, uint64_t time, uint64_t position,
                        const OTF2_AttributeList *attributes, OTF2_CallingContextRef sampled,
                        OTF2_InterruptGeneratorRef generator)
{
    bool accepted = pass_accept(pass, RECORD);
    pass->lacks_previous_context |= !accepted || !pass_is_in_window(pass);
    if (!pass_is_in_window(pass) || !follows_paths(pass))
        return accepted && pass_is_in_window(pass);
    uint32_t site = pass->cut->globals.attributes[ATTRIBUTE_SITE];
    uint32_t path = find_path(pass, pass->open_calls && site != NONE ? NONE : sampled);
    pass->plan->has_samples = true;
    if (!accepted || path == NONE)
        return false;
    if (site != NONE && site_of(pass, attributes) == NONE)
        OTF2_AttributeList_AddCallingContextRef(pass->attributes, site, sampled);
    PASS_WRITE(pass, CallingContextSample, id_of_path(pass, path), move_to_path(pass, path),
               generator);
    return false;
}

static OTF2_CallbackCode on_CallingContextSample(RECORD_PARAMETERS, OTF2_CallingContextRef id,
                                                 uint32_t distance,
                                                 OTF2_InterruptGeneratorRef generator)
{
    struct event_pass *pass = context;
    if (take_sample(pass, RECORD, id, generator) && !pass->cut->has_enter)
        PASS_WRITE(pass, CallingContextSample, id, unwind_distance(pass, id, distance), generator);
    return pass_callback_code(pass);
}

static OTF2_CallbackCode on_ParameterString(RECORD_PARAMETERS, OTF2_ParameterRef id,
                                            OTF2_StringRef value)
{
    struct event_pass *pass = context;
    const struct global_defs *globals = &pass->cut->globals;
    if (id == globals->sample_parameter
            ? take_sample(pass, RECORD, site_of(pass, attributes), globals->sampler)
            : pass_accept(pass, RECORD))
        PASS_WRITE(pass, ParameterString, id, value);
    return pass_callback_code(pass);
}

void pass_register_regions(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(Enter);
    ON_RECORD(Leave);
    ON_RECORD(CallingContextEnter);
    ON_RECORD(CallingContextLeave);
    ON_RECORD(CallingContextSample);
    ON_RECORD(ParameterString);
}
